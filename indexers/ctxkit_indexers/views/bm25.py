"""The lexical view: BM25 over units, their names, whole files and paths."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from ctxkit_indexers.arrays import Arrays, Bools, Floats, Ints, Keys, offsets_of, ranges
from ctxkit_indexers.phrases import counted
from ctxkit_indexers.views.postings import Bags, Matches, Postings, Rows, build_postings
from ctxkit_indexers.views.terms import packed_term_keys, words_of
from ctxkit_indexers.views.view import Segment, Stored, View

K1 = 1.2
B = 0.5
"""Below the usual 0.75: a long function is more often the one wanted than a long document is."""
NAME_WEIGHT = 3


def _build(segment: Segment) -> Arrays:
    """Index a segment. A unit's text is its body, its file's path and its name, weighted as in BM25F."""
    paths, unit_counts, unit_count = segment.paths, segment.unit_counts, segment.unit_count
    body, name = Rows.of(segment.body_terms), Rows.of(segment.name_terms)
    path = Rows.of([Bags.listed([packed_term_keys(words_of(path.rsplit(".", 1)[0])) for path in paths])])
    repeats = unit_counts[path.documents]
    path_of_units = Rows(
        np.repeat(path.keys, repeats),
        ranges(offsets_of(unit_counts)[path.documents], repeats),
        np.repeat(path.counts, repeats),
    )
    heavy_name = Rows(name.keys, name.documents, name.counts * NAME_WEIGHT)
    body_of_files = Rows(body.keys, np.repeat(np.arange(len(paths)), unit_counts)[body.documents], body.counts)
    return {
        **build_postings("text", body + path_of_units + heavy_name, unit_count),
        **build_postings("name", name, unit_count),
        **build_postings("file", body_of_files + path, len(paths)),
        **build_postings("path", path, len(paths)),
    }


class Found(Struct, frozen=True):
    """Where some keys stand in a field. Looked up once, it can be weighed in several ways."""

    matches: Matches
    saturated: Floats
    idf: Floats
    """For each key; 0 for one that stands nowhere."""
    lengths: Ints

    def scores(self, weights: Floats) -> Floats:
        """Every document's BM25 score, given each key's weight in the query."""
        found = self
        if 2 * np.count_nonzero(weights) < len(weights):  # Most weights are 0 when only a report's title is scored.
            found = self.where((weights != 0).take(self.matches.asked))
        gains = (self.idf * weights).take(found.matches.asked)
        gains *= found.saturated
        return np.bincount(found.matches.documents, gains, len(self.lengths)).astype(float, copy=False)

    def presence(self, weights: Floats) -> Floats:
        """For every document, the sum of the weights of the keys that it holds, however often."""
        return self._summed(weights.take(self.matches.asked))

    def share_matched(self) -> Floats:
        """For every document, about what share of its terms are among the keys."""
        return self._summed(self.matches.counts) / (self.lengths + 1)

    def where(self, kept: Bools) -> "Found":
        """Only some of the matches."""
        at, matches = np.flatnonzero(kept), self.matches
        some = Matches(matches.asked.take(at), matches.documents.take(at), matches.counts.take(at))
        return Found(some, self.saturated.take(at), self.idf, self.lengths)

    def _summed(self, values: Floats | Ints) -> Floats:
        return np.bincount(self.matches.documents, values, len(self.lengths)).astype(float, copy=False)


class Field:
    """BM25 with the IDF of Lv and Zhai (2011), ln((N + 1) / df), which is never negative.

    Statistics are taken from the live documents at query time, so an updated index scores as a fresh one does.
    """

    def __init__(self, postings: Postings) -> None:
        self._postings = postings
        lengths = postings.lengths()
        mean_length = max(int(lengths.sum()), 1) / max(len(lengths), 1)
        self._damping = K1 * (1 - B + B * lengths / mean_length)

    def find(self, keys: Keys) -> Found:
        matches = self._postings.find(keys)
        frequencies = np.bincount(matches.asked, minlength=len(keys))
        idf = np.log((len(self._damping) + 1) / np.maximum(frequencies, 1)) * (frequencies > 0)
        saturated = self._damping.take(matches.documents)
        saturated += matches.counts
        np.divide(matches.counts * (K1 + 1), saturated, out=saturated)
        return Found(matches, saturated, idf, self._postings.lengths())

    def scores(self, keys: Keys, weightings: Sequence[Floats]) -> list[Floats]:
        """Every document's score, once for each weighting of the same keys."""
        return list(map(self.find(keys).scores, weightings))

    def rarity(self, keys: Keys) -> Floats:
        """IDF on a scale from 0, in every document, to 1, in one or none."""
        size = self._postings.document_count
        rarity: Floats = np.log((size + 2) / np.maximum(self._postings.frequencies(keys), 1)) / np.log(size + 2)
        return rarity


class Bm25(Struct, frozen=True):
    text: Field
    name: Field
    file: Field
    path: Field
    unit_count: int


def _load(stored: Stored) -> Bm25:
    return Bm25(
        text=Field(Postings("text", stored.unit_shards, len(stored.units))),
        name=Field(Postings("name", stored.unit_shards, len(stored.units))),
        file=Field(Postings("file", stored.file_shards, len(stored.files))),
        path=Field(Postings("path", stored.file_shards, len(stored.files))),
        unit_count=len(stored.units),
    )


VIEW = View("bm25", _build, _load, describe=lambda bm25: counted(bm25.unit_count, "units"))

"""The default embedder: a vector is a weighted sum of rows from a table of terms that ships with ctxkit.

The table was distilled from all-MiniLM-L6-v2 (Reimers and others, Apache 2.0) and then trained to find code. See
docs/indexing.md. Its terms are those of the keyword view, so a unit's body is embedded without being read again.
"""

import bisect
import functools
import itertools
import zlib
from array import array
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctxkit_indexers.arrays import Floats, Ints, Keys, positions_in
from ctxkit_indexers.views.postings import Bags, Rows
from ctxkit_indexers.views.terms import key_of, parts_of, stem_of, term_keys, words_of

TABLE_FILE = Path(__file__).with_name("static.npy")
SPARE_ROWS = 1024
"""The table ends with rows that unknown terms share, so that a project's own word still meets itself."""

_RECIPE = 2
"""Part of the name. Raise it when the same table would give other vectors."""
_PATH_PARTS = 3
_SHORTEST_PIECE = 3
_LONGEST_SPLIT = 24
_MOST_COUNTED = 16
_WEIGHT_TOTAL = 1 << 16
"""A text's weights are rounded to whole numbers with about this sum. Every partial sum of products with 8-bit rows is
then a whole number below 2**24, which float32 holds exactly: no vector depends on its batch or on the processor."""


class Field(IntEnum):
    """Where a term stands. It has a weight of its own in each place."""

    BODY = 0
    NAME = 1
    SCOPE = 2
    """The file's path, and the names of the enclosing definitions."""
    TITLE = 3
    DETAILS = 4
    """What follows a query's first line."""


SHARES = np.array([1.0, 0.45, 0.7, 1.0, 0.9])
"""How much each field counts in a vector."""


def row_type(width: int) -> np.dtype[Any]:
    """A term's key, its weight in each field, and its vector, which is `scale` times `codes`."""
    return np.dtype([("key", "<u8"), ("weights", "<f2", len(Field)), ("scale", "<f4"), ("codes", "i1", width)])


class Vocabulary:
    """Turns units and texts into bags of terms, field by field, and terms into rows of the table."""

    def __init__(self, keys: Keys) -> None:
        """`keys` must be sorted."""
        self.keys = keys
        self._keys_of_part = functools.lru_cache(100_000)(self._with_pieces)

    def rows_of(self, keys: Keys) -> Ints:
        rows = positions_in(self.keys, keys)
        return np.where(rows >= 0, rows, len(self.keys) + (keys % np.uint64(SPARE_ROWS)).astype(np.intp))

    def unit_fields(self, paths: Sequence[str], names: Sequence[str], bodies: Sequence[Bags]) -> dict[Field, Rows]:
        places = {path: " ".join(path.rsplit(".", 1)[0].split("/")[-_PATH_PARTS:]) for path in set(paths)}
        split = [name.rpartition(".") for name in names]
        return {
            Field.BODY: Rows.of(bodies),
            Field.NAME: self._parts([name for _, _, name in split]),
            Field.SCOPE: self._parts([f"{places[path]} {name[0]}" for path, name in zip(paths, split, strict=True)]),
        }

    def text_fields(self, texts: Sequence[str]) -> dict[Field, Rows]:
        split = [text.partition("\n") for text in texts]
        return {
            Field.TITLE: Rows.of([Bags.of(self._terms(title) for title, _, _ in split)]),
            Field.DETAILS: Rows.of([Bags.of(self._terms(details) for _, _, details in split)]),
        }

    def _terms(self, text: str) -> Counter[int]:
        terms = Counter(term_keys(words_of(text)))
        terms.update(key for part in parts_of(text) for key in array("Q", self._keys_of_part(part))[1:])
        return terms

    def _parts(self, names: Sequence[str]) -> Rows:
        """Only single words, which are few and so quick to look up. A body has its name's joined pairs."""
        known = {name: b"".join(map(self._keys_of_part, parts_of(name))) for name in set(names)}
        return Rows.of([Bags.listed([known[name] for name in names])])

    def _with_pieces(self, part: str) -> bytes:
        """A word's key and, if it is unknown, those of the longest known words in it, packed. `urlresolver` has two."""
        keys, start = [key_of(stem_of(part))], 0
        if not self._knows(keys[0]) and len(part) <= _LONGEST_SPLIT and part.isalpha():
            while start + _SHORTEST_PIECE <= len(part):
                for end in range(len(part), start + _SHORTEST_PIECE - 1, -1):
                    if self._knows(key := key_of(stem_of(part[start:end]))):
                        keys.append(key)
                        start = end
                        break
                else:
                    start += 1
        return array("Q", keys).tobytes()

    def _knows(self, key: int) -> bool:
        keys = self.keys.data
        at = bisect.bisect_left(keys, key)
        return at < len(keys) and keys[at] == key


def damped(counts: Ints) -> Floats:
    """What a term's repeats are worth."""
    worth: Floats = np.sqrt(np.minimum(counts, _MOST_COUNTED))
    return worth


class StaticEmbedder:
    def __init__(self, table: NDArray[Any]) -> None:
        """`table` has a `row_type` for each known term, in order of key, and then the spare rows."""
        self.vocabulary = Vocabulary(table["key"][:-SPARE_ROWS].astype(np.uint64))
        self._table, self._weights = table, table["weights"]
        self._scales = np.ascontiguousarray(table["scale"])

    @functools.cached_property
    def name(self) -> str:
        """Any training changes the scales, which are quicker to read than the whole table."""
        return f"static:ctxkit@{zlib.crc32(self._scales.tobytes(), _RECIPE):08x}"

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row of length 1 for each text, or of zeros for a text without words."""
        sums = self.sum_fields(self.vocabulary.text_fields(texts), len(texts)).astype(float)
        return np.asarray(sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1), np.float32)

    def sum_fields(self, fields: dict[Field, Rows], count: int) -> NDArray[np.float32]:
        """A vector of any length for each of `count` documents."""
        rows = np.concatenate([self.vocabulary.rows_of(bags.keys) for bags in fields.values()])
        documents = np.concatenate([bags.documents for bags in fields.values()])
        places = np.repeat(list(fields), [len(bags.keys) for bags in fields.values()])
        weights = damped(np.concatenate([bags.counts for bags in fields.values()])) * self._weights[rows, places]
        # Each field's weights are brought to about length 1, so that a long body does not drown the name.
        groups = documents * len(Field) + places
        weights *= self._scales[rows] * SHARES[places] / np.sqrt(np.bincount(groups, weights * weights)[groups] + 1)
        weights = np.rint(weights * _WEIGHT_TOTAL / np.bincount(documents, weights)[documents])
        order = np.argsort(documents, kind="stable")
        rows, weights = rows[order], weights[order].astype(np.float32)
        offsets = np.searchsorted(documents[order], np.arange(count + 1)).tolist()
        sums = np.empty((count, self._table["codes"].shape[1]), np.float32)
        for vector, (start, end) in zip(sums, itertools.pairwise(offsets), strict=True):
            weights[start:end].dot(self._table.take(rows[start:end])["codes"], out=vector)
        return sums


@functools.cache
def static_embedder() -> StaticEmbedder:
    return StaticEmbedder(np.asarray(np.load(TABLE_FILE, mmap_mode="r")))

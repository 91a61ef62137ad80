"""The embeddings view: what is embedded for each unit, and cosine search over the vectors, kept as 8-bit integers.

Static vectors are so quick to make that each segment is built with them, from its units' whole bodies. A transformer
reads only a unit's *card*, a few words that stand in its place, since whole bodies would take several times as long.
A card depends on nothing but its own file, so its vector is reused across edits, branches and clones.
"""

import functools
import hashlib
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
import simsimd
from msgspec import Struct
from numpy.typing import NDArray

from ctxkit_indexers.arrays import Arrays, Bools, Floats, Ints, Keys, distinct, positions_in
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.models.static import static_embedder
from ctxkit_indexers.phrases import counted
from ctxkit_indexers.source.records import Role
from ctxkit_indexers.source.roles import role_of
from ctxkit_indexers.views.terms import key_of, parts_of, words_of
from ctxkit_indexers.views.view import Segment, Stored, View

if TYPE_CHECKING:  # Each process that parses would wait for it.
    from ctxkit_indexers.models.embedders import Embedder

NO_CARD = 0
EMBEDDING_ORDER = (Role.SOURCE, Role.CONFIG, Role.EXAMPLE, Role.DOC, Role.TEST)
"""Translations, fixtures and vendored code go without vectors; the other views find them."""

_VERSION = 1  # Part of every card's key: raise it when `card_text` changes.
_DOC_WORDS = 20
_SIGNATURE_WORDS = 6
_KEYWORDS = 14
_MOST_PARTS = {Role.SOURCE: 40, Role.TEST: 16}
_MOST_PARTS_ELSEWHERE = 28
_PATH_PARTS = 3
_FILES_TOGETHER = 200
"""Static vectors are made for this many files at a time, which bounds the memory that they take."""
_STOP_WORDS = frozenset(
    words_of(
        "self this that None null True true False false return else elif from import class const public private static "
        "void func function with while raise throw except catch args kwargs pass final string will have been which "
        "when then than also into their there these they your only must should would does each such used"
    )
)
_parts_of = functools.lru_cache(20_000)(parts_of)


def gist_of(signature: str, doc: str, words: Sequence[str]) -> str:
    """What a card takes from a unit's text: its doc line, then its parameters and its most used words."""
    counts = Counter(words)
    by_use = sorted(counts, key=counts.__getitem__, reverse=True)
    frequent = (word for word in by_use if len(word) > 3 and word not in _STOP_WORDS)
    parameters = [word for word in words_of(signature) if len(word) > 3 and word not in _STOP_WORDS]
    keywords = [*parameters[:_SIGNATURE_WORDS], *itertools.islice(frequent, _KEYWORDS)]
    return f"{' '.join(words_of(doc)[:_DOC_WORDS])}\n{' '.join(keywords)}"


def card_keys(path: str, role: Role, names: Sequence[str], gists: Sequence[str]) -> list[int]:
    if role not in EMBEDDING_ORDER:
        return [NO_CARD] * len(names)
    place = f"{_VERSION}\0{role}\0{_place(path)}"
    return [key_of(f"{place}\0{name}\0{gist}") for name, gist in zip(names, gists, strict=True)]


def card_text(path: str, role: Role, name: str, gist: str) -> str:
    """Plain words rather than code: a sentence model reads them better, and in fewer tokens."""
    doc, _, keywords = gist.partition("\n")
    clauses = [_plain(_place(path)), _plain(name), _plain(doc)]
    said = set(itertools.chain(*clauses))
    room = _MOST_PARTS.get(role, _MOST_PARTS_ELSEWHERE) - sum(map(len, clauses))
    new = [part for part in dict.fromkeys(_plain(keywords)) if part not in said and not part.isdigit()]
    return ". ".join(" ".join(clause) for clause in [*clauses, new[: max(room, 0)]] if clause)


def _place(path: str) -> str:
    return "/".join(path.rsplit(".", 1)[0].split("/")[-_PATH_PARTS:])


def _plain(text: str) -> list[str]:
    return [part for word in words_of(text) for part in _parts_of(word)]


Codes = NDArray[np.int8]

_SAMPLED_FOR_THE_MEAN = 4096
"""Keys are hashes, so a table's first rows are a random sample. This many give the mean cosine to about 0.001."""


def quantise(vectors: Floats) -> Codes:
    peaks = np.abs(vectors).max(axis=1, keepdims=True)
    codes: Codes = np.rint(vectors * (127 / np.where(peaks > 0, peaks, 1))).astype(np.int8, order="C")
    return codes


def _dots(rows: Codes, others: Codes) -> Floats:
    """Row by row, or each row with one vector. Summed as integers, so no result depends on the order or the machine."""
    return np.asarray(simsimd.dot(rows, others) if rows.size else (), np.float32).reshape(-1)


def norms_of(rows: Codes) -> Floats:
    norms: Floats = np.sqrt(np.maximum(_dots(rows, rows), 1))
    return norms


def cosines_to(rows: Codes, norms: Floats, query: Codes) -> Floats:
    vector = np.ascontiguousarray(query)[None]
    cosines: Floats = _dots(rows, vector) / norms / norms_of(vector)[0]
    return cosines


class VectorTable(Struct, frozen=True):
    """Vectors by card key."""

    keys: Keys
    codes: Codes
    norms: Floats

    @classmethod
    def of(cls, keys: Keys, codes: Codes) -> "VectorTable":
        """`keys` must be sorted."""
        return cls(keys, codes, norms_of(codes))

    def codes_of(self, keys: Keys) -> tuple[Keys, Codes]:
        rows = positions_in(self.keys, keys)
        return keys[rows >= 0], self.codes[rows[rows >= 0]]


NO_VECTORS = VectorTable.of(np.empty(0, np.uint64), np.empty((0, 0), np.int8))


class ApproximateIndex(Protocol):
    """An approximate index over some of the first table's vectors."""

    keys: Keys

    def near(self, query: Codes) -> Keys | None: ...


class Embeddings:
    """The vectors that exist so far for one snapshot's units."""

    def __init__(
        self, cards: Keys, tables: Sequence[VectorTable], approximate_index: ApproximateIndex | None = None
    ) -> None:
        self._tables = [table for table in tables if len(table.keys)]
        self.approximate_index = approximate_index
        self._rows = np.full(len(cards), -1)
        first_row = 0
        for table in self._tables:
            missing = np.flatnonzero(self._rows < 0)
            rows = positions_in(table.keys, cards[missing])
            self._rows[missing] = np.where(rows >= 0, first_row + rows, -1)
            first_row += len(table.keys)
        self.present: Bools = self._rows >= 0
        self.missing: Keys = distinct(cards[~self.present & (cards != NO_CARD)])
        self.card_count = int(np.count_nonzero(cards != NO_CARD))
        self.vector_count = int(np.count_nonzero(self.present))

    @property
    def coverage(self) -> float:
        return self.vector_count / self.card_count if self.card_count else 1.0

    def cosines(self, query: Codes) -> Floats:
        """Each unit's cosine to one vector; 0 for a unit without a vector."""
        vector = np.ascontiguousarray(query)[None]
        by_row = [_dots(table.codes, vector) / table.norms for table in self._tables]
        cosines: Floats = np.concatenate([*by_row, [0.0]]).take(self._rows) / norms_of(vector)[0]
        return cosines

    def above_mean(self, query: Codes) -> Floats:
        """How far each unit's cosine is above the mean. 0 below it, or without a vector."""
        cosines = self.cosines(query)
        above: Floats = np.maximum(cosines - cosines.sum() / self.vector_count, 0) * self.present
        return above

    def roughly_above_mean(self, query: Codes, favoured: Ints) -> Floats:
        """The same for the `favoured` units, those that the approximate index finds, and those it lacks. Else 0."""
        if self.approximate_index is None or (nearest := self.approximate_index.near(query)) is None:
            return self.above_mean(query)
        main, *others = self._tables
        chosen = self._not_in_approximate_index.copy()
        chosen[self._rows[favoured]] = chosen[positions_in(main.keys, nearest)] = True
        rows = np.flatnonzero(chosen[: len(main.keys)])
        mean = cosines_to(main.codes[:_SAMPLED_FOR_THE_MEAN], main.norms[:_SAMPLED_FOR_THE_MEAN], query).mean()
        by_row = np.zeros(len(chosen))
        by_row[rows] = np.maximum(cosines_to(main.codes.take(rows, axis=0), main.norms[rows], query) - mean, 0)
        rest = np.concatenate([[], *(cosines_to(table.codes, table.norms, query) for table in others)])
        by_row[len(main.keys) : -1] = np.maximum(rest - mean, 0)
        return by_row.take(self._rows)

    @cached_property
    def _not_in_approximate_index(self) -> Bools:
        """For each row, and then a spare place for the units that have none."""
        assert self.approximate_index
        unknown, keys = np.zeros(sum(len(table.keys) for table in self._tables) + 1, bool), self._tables[0].keys
        unknown[: len(keys)] = positions_in(self.approximate_index.keys, keys) < 0
        return unknown


class Int8Encoder:
    """Asks an embedder, which may be a user's, and turns what it returns into 8-bit vectors of one width."""

    def __init__(self, embedder: "Embedder") -> None:
        self._embedder = embedder
        self._width = 0

    def encode_cards(self, texts: Sequence[str], embedder: "Embedder") -> Codes:
        """`embedder` is this encoder's own, or one that runs the same model elsewhere."""
        return self.check_width(codes_from(embedder.name, embedder.embed, texts))

    def encode_queries(self, texts: Sequence[str]) -> Codes:
        embed = getattr(self._embedder, "embed_query", self._embedder.embed)
        return self.check_width(codes_from(self._embedder.name, embed, texts))

    def check_width(self, codes: Codes) -> Codes:
        """Return the vectors, new or stored, if they are as wide as the first that were seen."""
        if len(codes):
            self._width = self._width or codes.shape[1]
            if codes.shape[1] != self._width:
                raise CtxkitError(
                    f"the embedder {self._embedder.name} has given vectors of {self._width} and of {codes.shape[1]} "
                    "numbers. Vectors are cached under its name, so give each model a name of its own."
                )
        return codes


def codes_from(name: str, embed: Callable[[Sequence[str]], object], texts: Sequence[str]) -> Codes:
    vectors = embed(texts)
    try:
        matrix = np.asarray(vectors, np.float32)
    except (TypeError, ValueError):
        matrix = np.empty(0, np.float32)
    if matrix.ndim != 2 or len(matrix) != len(texts) or not matrix.size or not np.isfinite(matrix).all():
        raise malformed_vectors(name)
    return quantise(matrix)


def malformed_vectors(name: str) -> CtxkitError:
    return CtxkitError(f"the embedder {name} must return one row of finite numbers for each text.")


class UnitVectors(Struct, frozen=True):
    """What a snapshot holds for this view. Each array of keys has one for each unit, or `NO_CARD`."""

    cards: Keys
    """A transformer's vectors are stored apart from the snapshot, by these keys."""
    static_keys: Keys
    static_tables: Sequence[VectorTable]
    """One for each segment."""


def _build(segment: Segment) -> Arrays:
    roles = list(map(role_of, segment.paths))
    files = zip(segment.paths, roles, segment.names, segment.gists, strict=True)
    cards = np.array([key for file in files for key in card_keys(*file)], np.uint64)
    embedded = [file for file, role in enumerate(roles) if role in EMBEDDING_ORDER]
    batches = (embedded[at : at + _FILES_TOGETHER] for at in range(0, len(embedded) or 1, _FILES_TOGETHER))
    codes = np.concatenate([_static_codes(segment, batch) for batch in batches])
    static_keys = np.zeros(len(cards), np.uint64)
    static_keys[cards != NO_CARD] = np.frombuffer(
        b"".join(hashlib.blake2b(row.data, digest_size=8).digest() for row in codes), "<u8"
    )
    keys, rows = np.unique(static_keys[cards != NO_CARD], return_index=True)
    codes = codes[rows]
    return {"cards": cards, "static_keys": static_keys, "keys": keys, "codes": codes, "norms": norms_of(codes)}


def _static_codes(segment: Segment, files: Sequence[int]) -> Codes:
    embedder = static_embedder()
    names = [name for file in files for name in segment.names[file]]
    fields = embedder.vocabulary.unit_fields(
        paths=[segment.paths[file] for file in files for _ in segment.names[file]],
        names=names,
        bodies=[segment.body_terms[file] for file in files],
    )
    return quantise(embedder.sum_fields(fields, len(names)))


def _load(stored: Stored) -> UnitVectors:
    tables = [VectorTable(*(shard.arrays[name] for name in ("keys", "codes", "norms"))) for shard in stored.unit_shards]
    return UnitVectors(stored.per_unit("cards", np.uint64), stored.per_unit("static_keys", np.uint64), tables)


VIEW = View(
    "embeddings",
    _build,
    _load,
    describe=lambda vectors: f"{counted(int(np.count_nonzero(vectors.cards != NO_CARD)), 'units')} to embed",
)

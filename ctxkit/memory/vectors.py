"""What ranking needs of each memory, held as arrays and brought up to date before every query."""

import sqlite3
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctxkit.config.settings import EmbeddingSettings
from ctxkit.memory.database import Database
from ctxkit_indexers.arrays import Bools, Floats
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.models import Embedder, ModelUnavailable, load_embedder
from ctxkit_indexers.views import Codes, Int8Encoder, codes_from, cosines_to, norms_of

Rows = NDArray[np.int64]

_COLUMNS = np.dtype(
    [("row", np.int64), ("seen", float), ("until", float), ("length", float), ("kind", np.int64), ("has_vector", bool)]
)
_CHANGED = """
    SELECT m.row, seen, CASE WHEN superseded THEN -9e999 ELSE coalesce(expires, 9e999) END,
        length(title) + length(text), kind, vector
    FROM memories m LEFT JOIN vectors v ON v.row = m.row AND v.model = ?
    WHERE scope = ? AND tick > ?
"""
_SPARE = 1.25
"""Room for more vectors, so that one new memory does not copy all the others."""


def numbers(sql: sqlite3.Connection, statement: str, *values: object) -> Rows:
    """The result of a `group_concat`, which is several times quicker than fetching rows."""
    return np.fromstring(sql.execute(statement, values).fetchone()[0] or "", np.int64, sep=",")


class ScopeCache:
    """One scope's memories in the order of their rows, with one model's vectors."""

    def __init__(self, scope: int, model: str) -> None:
        self._scope, self._model = scope, model
        self._clear()

    def _clear(self) -> None:
        self._tick, self._removals = -1, 0
        self._kinds: dict[str, int] = {}
        self.columns = {name: np.empty(0, _COLUMNS[name]) for name in _COLUMNS.names or ()}
        self._codes: Codes = np.empty((0, 0), np.int8)
        self._norms: Floats = np.empty(0, np.float32)

    def refresh(self, sql: sqlite3.Connection) -> None:
        state = sql.execute("SELECT tick, removals FROM scopes WHERE scope = ?", (self._scope,)).fetchone()
        tick, removals = state or (-1, 0)
        if tick == self._tick:
            return
        try:
            if tick < self._tick or not self._take_changes(sql):
                self._clear()
                self._take_changes(sql)
            elif removals != self._removals and self._tick >= 0:
                left = numbers(sql, "SELECT group_concat(row) FROM memories WHERE scope = ?", self._scope)
                self._drop(~np.isin(self.columns["row"], left))
        except BaseException:
            self._clear()  # Ctrl-C may have left the arrays at odds with each other.
            raise
        self._tick, self._removals = tick, removals

    def recallable(self, now: float, kinds: Sequence[str]) -> Bools:
        live: Bools = self.columns["until"] > now
        return live & np.isin(self.columns["kind"], [self._kinds.get(kind, -1) for kind in kinds]) if kinds else live

    def without_vector(self, now: float, kinds: Sequence[str]) -> Rows:
        """The rows that could be recalled and have no vector."""
        rows: Rows = self.columns["row"][self.recallable(now, kinds) & ~self.columns["has_vector"]]
        return rows

    def cosines(self, query: Codes) -> Floats:
        """0 for a memory without a vector."""
        count = len(self.columns["row"])
        if not self._codes.size:
            return np.zeros(count, np.float32)
        self.check_width({len(query)})
        return cosines_to(self._codes[:count], self._norms[:count], query)

    def _take_changes(self, sql: sqlite3.Connection) -> bool:
        """False if a memory has come whose row is out of order, as when it was moved from another scope."""
        changed = sorted(sql.execute(_CHANGED, (self._model, self._scope, self._tick)))
        kinds, known = self._kinds, self.columns["row"]
        news = np.array(
            [(*each[:4], kinds.setdefault(each[4], len(kinds)), each[5] is not None) for each in changed], _COLUMNS
        )
        slots = np.searchsorted(known, news["row"])
        added = slots == len(known)
        if (known[slots[~added]] != news["row"][~added]).any():
            return False
        slots[added] += np.arange(added.sum())
        for name, column in self.columns.items():
            if added.any():
                self.columns[name] = np.concatenate([column, news[name][added]])
            self.columns[name][slots] = news[name]
        self._put_vectors(slots, news["has_vector"], [each[5] for each in changed if each[5] is not None])
        return True

    def _put_vectors(self, slots: NDArray[np.intp], given: Bools, vectors: Sequence[bytes]) -> None:
        width = self.check_width(set(map(len, vectors)))
        if not width:
            return
        if (count := len(self.columns["row"])) > (room := len(self._codes)):
            codes, norms = np.zeros((int(count * _SPARE), width), np.int8), np.ones(int(count * _SPARE), np.float32)
            if room:
                codes[:room], norms[:room] = self._codes, self._norms
            self._codes, self._norms = codes, norms
        block = np.frombuffer(b"".join(vectors), np.int8).reshape(-1, width)
        self._codes[slots[~given]] = 0
        self._codes[slots[given]], self._norms[slots[given]] = block, norms_of(block)

    def _drop(self, gone: Bools) -> None:
        """A forgotten memory keeps its slot, and nothing that came from its text."""
        self.columns["until"][gone], self.columns["length"][gone], self.columns["has_vector"][gone] = -np.inf, 0, False
        if self._codes.size:
            self._codes[np.flatnonzero(gone)] = 0

    def check_width(self, widths: set[int]) -> int:
        widths = (widths | {self._codes.shape[1]}) - {0}
        if len(widths) > 1:
            raise CtxkitError(
                f"the embedder {self._model} has given vectors of {min(widths)} and of {max(widths)} numbers. "
                "Vectors are kept under its name, so give each model a name of its own."
            )
        return max(widths, default=0)


class MemoryCandidates:
    """The memories that one query may return. Every statistic is taken from these alone."""

    def __init__(self, caches: Sequence[ScopeCache], now: float, kinds: Sequence[str]) -> None:
        self._caches = [(cache, cache.recallable(now, kinds)) for cache in caches]
        self.rows: Rows = self._column("row")
        self.seen: Floats = self._column("seen")
        self.lengths: Floats = self._column("length")
        self.has_vector: Bools = self._column("has_vector")
        # One more than the last row, where any later row lands and finds nothing.
        self._position = np.full(self.rows.max(initial=0) + 2, -1, np.int32)
        self._position[self.rows] = np.arange(len(self.rows), dtype=np.int32)

    def __len__(self) -> int:
        return len(self.rows)

    def positions(self, rows: Rows) -> NDArray[np.int32]:
        """Rows that are not candidates are left out."""
        positions = self._position.take(rows, mode="clip")
        return positions[positions >= 0]

    def cosines(self, query: Codes) -> Floats:
        return np.concatenate([cache.cosines(query)[kept] for cache, kept in self._caches])

    def _column(self, name: str) -> NDArray[Any]:
        return np.concatenate(
            [np.empty(0, _COLUMNS[name]), *(cache.columns[name][kept] for cache, kept in self._caches)]
        )


# Find the embedding model, and keep memories' vectors under its name.

_BATCH = 256
_WORDING = "CAST(title AS BLOB), CAST(text AS BLOB)"
"""As bytes, so that one damaged text does not fail its whole batch."""


class LazyEmbedder:
    """Looked for on first use, and once."""

    def __init__(self, source: Embedder | EmbeddingSettings) -> None:
        self._source: Embedder | EmbeddingSettings | str = source

    @property
    def name(self) -> str:
        """Empty until it is found."""
        return "" if isinstance(self._source, str | EmbeddingSettings) else self._source.name

    def find(self) -> Embedder:
        if isinstance(settings := self._source, EmbeddingSettings):
            if settings.prose_backend == "none":
                self._source = '[embeddings] backend is "none".'
            else:
                try:
                    self._source = load_embedder(settings.prose_backend, settings.model)
                except ModelUnavailable as error:
                    self._source = str(error)
        if isinstance(self._source, str | EmbeddingSettings):
            raise ModelUnavailable(self._source)
        return self._source


def embed_query(embedder: Embedder, query: str) -> Codes:
    codes: Codes = Int8Encoder(embedder).encode_queries([query])[0]
    return codes


def embed_memories(database: Database, embedder: Embedder, rows: Sequence[int]) -> None:
    """The model runs outside any transaction, so a memory that was reworded or forgotten meanwhile is passed over."""
    for start in range(0, len(rows), _BATCH):
        batch = rows[start : start + _BATCH]
        with database.reading() as sql:
            marks = ", ".join("?" * len(batch))
            found = sql.execute(f"SELECT row, {_WORDING} FROM memories WHERE row IN ({marks})", batch).fetchall()
        if not found:
            continue
        joined = (text if text.startswith(title) else title + b"\n" + text for _, title, text in found)
        texts = [text.decode(errors="replace") for text in joined]
        codes = codes_from(embedder.name, embedder.embed, texts)
        with database.writing() as sql:
            for memory, vector in zip(found, codes, strict=True):
                # It changes nothing but the tick, which tells every reader of the new vector.
                touch = f"UPDATE memories SET saves = saves WHERE row = ? AND ({_WORDING}) = (?, ?)"
                if sql.execute(touch, memory).rowcount:
                    sql.execute("REPLACE INTO vectors VALUES (?, ?, ?)", (memory[0], embedder.name, vector.tobytes()))

"""From a query to the best rows of some scopes."""

import contextlib
import posixpath
import sqlite3
import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ctxkit.config.settings import EmbeddingSettings
from ctxkit.memory.database import Database
from ctxkit.memory.vectors import LazyEmbedder, MemoryCandidates, ScopeCache, embed_memories, embed_query, numbers
from ctxkit.retrieve.query import STOP_WORDS
from ctxkit_indexers.arrays import Bools, Floats
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.models import Embedder, ModelUnavailable
from ctxkit_indexers.notices import warn
from ctxkit_indexers.views import Codes, parts_of, words_of

# Turn a query's signals into one score for each memory. Pure functions, whose weights were chosen, not fitted.

WORDS_SHARE = 0.5
RELATED_COSINE = 0.2
"""Some memory is always the nearest. Below this, one that shares no word with the query is noise."""
RECENCY_GAIN = 0.05
HALF_LIFE_SECONDS = 30 * 86_400
NEARNESS_GAIN = 0.25
STALE_FACTOR = 0.5


def relevance(bm25: Floats, cosines: Floats, has_vector: Bools) -> Floats:
    """A convex combination, each side scaled from 0 to its best. A side that is silent leaves all to the other."""
    words, meaning = share_of_best(bm25), share_of_best(cosines)
    # A memory still without a vector is judged on its words, and not punished for the wait.
    mixed: Floats = WORDS_SHARE * words + (1 - WORDS_SHARE) * np.where(has_vector, meaning, words)
    return mixed * ((bm25 > 0) | (cosines >= RELATED_COSINE))


def share_of_best(scores: Floats) -> Floats:
    shares: Floats = np.maximum(scores, 0) / (scores.max() if scores.max() > 0 else 1)
    return shares


def adjusted(relevance: Floats, ages: Floats, nearness: Floats | float) -> Floats:
    """Recency only settles near ties. Nearness adds, so a memory of the file in hand comes even with no word shared."""
    recency = np.exp2(np.maximum(ages, 0).astype(np.float32) / -HALF_LIFE_SECONDS)
    scores: Floats = (relevance + NEARNESS_GAIN * nearness) * (1 + RECENCY_GAIN * recency)
    return scores


# BM25 over FTS5's index.
#
# FTS5's own `bm25()` takes its statistics from every scope, and is several times slower on a common word. So only the
# postings are read from it. No `MATCH` is run, so nothing in a query can be syntax.

K1 = 1.2
B = 0.75
MOST_TERMS = 64
"""Each costs a read of its postings."""
TOKENIZER = "porter unicode61 remove_diacritics 2"
"""That of the schema's `words` table."""


def terms_in(query: str) -> list[str]:
    """Distinct and in order, as the index spells them. `parseDate` also asks for its parts."""
    words = words_of(query)
    keywords = [word for word in words if word.lower() not in STOP_WORDS] or words
    parts = [part for word in keywords if len(split := parts_of(word)) > 1 for part in split if part not in STOP_WORDS]
    with contextlib.closing(sqlite3.connect(":memory:")) as sql:
        sql.execute(f"CREATE VIRTUAL TABLE query USING fts5 (text, tokenize = '{TOKENIZER}')")
        sql.execute("CREATE VIRTUAL TABLE terms USING fts5vocab (query, instance)")
        sql.execute("INSERT INTO query VALUES (?)", (" ".join([*keywords, *parts]),))
        sql.text_factory = lambda term: term.decode(errors="ignore")  # The stemmer works on bytes.
        return list(dict.fromkeys(term for (term,) in sql.execute("SELECT term FROM terms ORDER BY offset")))


def bm25(sql: sqlite3.Connection, terms: list[str], candidates: MemoryCandidates) -> Floats:
    """With Lucene's IDF, which is never negative. Lengths are in characters."""
    sql.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.postings USING fts5vocab (main, words, instance)")
    scores, mean_length = np.zeros(len(candidates)), max(float(candidates.lengths.mean()), 1)
    for term in terms:
        rows = numbers(sql, "SELECT group_concat(doc) FROM temp.postings WHERE term = ?", term)
        holders, counts = np.unique(candidates.positions(rows), return_counts=True)
        idf = np.log(1 + (len(candidates) - len(holders) + 0.5) / (len(holders) + 0.5))
        damping = K1 * (1 - B + B * candidates.lengths[holders] / mean_length)
        scores[holders] += idf * counts * (K1 + 1) / (counts + damping)
    return scores


# How near each memory's anchors are to the files in hand.

SAME_FILE = 1.0
SAME_FOLDER = 0.3

_IN_FILE = "SELECT group_concat(row) FROM places WHERE path = ?"
# "0" is the character after "/".
_IN_FOLDER = """SELECT group_concat(row) FROM places
    WHERE path > ?1 || '/' AND path < ?1 || '0' AND NOT instr(substr(path, length(?1) + 2), '/')"""


def nearness(sql: sqlite3.Connection, paths: Sequence[str], candidates: MemoryCandidates) -> Floats:
    """Sharing the repository's top folder says nothing, so it does not count."""
    files = {posixpath.normpath(path.encode(errors="replace").decode()) for path in paths}
    near = np.zeros(len(candidates))
    for folder in set(map(posixpath.dirname, files)) - {""}:
        near[candidates.positions(numbers(sql, _IN_FOLDER, folder))] = SAME_FOLDER
    for file in files:
        near[candidates.positions(numbers(sql, _IN_FILE, file))] = SAME_FILE
    return near


Method = Literal["default", "bm25", "vectors"]
StaleAmong = Callable[[Sequence[int]], Collection[int]]

MOST_EMBEDDED = 256
"""Memories are embedded by the next call that needs their vectors. One call waits for no more than these."""
MOST_CHARACTERS = 20_000
_RESERVES = 50
"""How many memories past the limit may take the places of stale ones. Checking one reads its files."""


@dataclass(frozen=True, slots=True)
class ScoredRow:
    row: int
    score: float


class MemoryRanker:
    """Keep one for as long as the database is open, and call it outside any transaction."""

    def __init__(self, database: Database, model: Embedder | EmbeddingSettings) -> None:
        self._database, self._model = database, LazyEmbedder(model)
        self._caches: dict[tuple[int, str], ScopeCache] = {}
        self._lock = threading.Lock()

    def rank(
        self,
        scopes: Sequence[int],
        query: str,
        *,
        limit: int,
        now: float,
        kinds: Sequence[str] = (),
        near: Sequence[str] = (),
        stale_among: StaleAmong | None = None,
        method: Method = "default",
    ) -> list[ScoredRow]:
        """A blank query gives the nearest, then the newest. The other methods score by one signal alone."""
        terms = [] if method == "vectors" else terms_in(query[:MOST_CHARACTERS])
        if method != "vectors" and (len(terms) > MOST_TERMS or len(query) > MOST_CHARACTERS):
            warn("memory", "the query is long, so memories were matched with its start alone.")
        with self._lock:
            wants_vectors = method != "bm25" and bool(query.strip())
            vector = self._query_vector(scopes, query[:MOST_CHARACTERS], now, kinds) if wants_vectors else None
            with self._database.reading() as sql:
                candidates = self._candidates(scopes, now, kinds)
                if not candidates or limit < 1:
                    return []
                lexical = bm25(sql, terms[:MOST_TERMS], candidates)
                nearby = nearness(sql, near, candidates) if near else 0.0
            cosines = np.zeros(len(candidates)) if vector is None else candidates.cosines(vector)
        if vector is not None and (missing := np.count_nonzero(~candidates.has_vector)):
            warn(
                "memory",
                f"{missing:,} of {len(candidates):,} memories have no vector yet, so only their words can find them. "
                f"Each call makes {MOST_EMBEDDED} more, and `ctxkit memory index` makes them all.",
            )
        if method != "default":
            scored = lexical if method == "bm25" else (1 + cosines) * candidates.has_vector
        elif query.strip():
            relevant = relevance(lexical, cosines, candidates.has_vector & (vector is not None))
            scored = adjusted(relevant, now - candidates.seen, nearby)
        else:
            scored = adjusted(np.ones(len(candidates)), now - candidates.seen, nearby)
        hits = _best(candidates, scored, limit + (_RESERVES if stale_among else 0))
        return _stale_lowered(hits, limit, stale_among) if stale_among else hits

    def complete(self, scopes: Sequence[int], now: float) -> int:
        """Give every memory its vector, and count those that had none. Raises if there is no model."""
        with self._lock:
            embedder, candidates = self._model.find(), self._candidates(scopes, now, ())
            without_vector = candidates.rows[~candidates.has_vector].tolist() if candidates else []
            embed_memories(self._database, embedder, without_vector)
        return len(without_vector)

    def _query_vector(self, scopes: Sequence[int], query: str, now: float, kinds: Sequence[str]) -> Codes | None:
        """The query's vector, once the newest memories have theirs. An empty store loads no model."""
        with self._database.reading() as sql:
            if not any(sql.execute("SELECT 1 FROM memories WHERE scope = ?", (each,)).fetchone() for each in scopes):
                return None
        try:
            embedder = self._model.find()
            vector = embed_query(embedder, query)
        except ModelUnavailable as error:
            warn("memory", f"memories were recalled by their words alone, with no vectors. {error}")
            return None
        without_vector = []
        for cache in self._refreshed_caches(scopes):
            cache.check_width({len(vector)})  # Before any is stored beside another model's of the same name.
            without_vector += cache.without_vector(now, kinds)[-MOST_EMBEDDED:].tolist()
        try:
            embed_memories(self._database, embedder, sorted(without_vector)[-MOST_EMBEDDED:])
        except CtxkitError as error:
            warn("memory", f"new memories got no vectors: {error}")
        return vector

    def _candidates(self, scopes: Sequence[int], now: float, kinds: Sequence[str]) -> MemoryCandidates:
        return MemoryCandidates(self._refreshed_caches(scopes), now, kinds)

    def _refreshed_caches(self, scopes: Sequence[int]) -> list[ScopeCache]:
        keys = [(scope, self._model.name) for scope in dict.fromkeys(scopes)]
        self._caches = {key: self._caches.get(key) or ScopeCache(*key) for key in keys}
        with self._database.reading() as sql:
            for cache in self._caches.values():
                cache.refresh(sql)
        return list(self._caches.values())


def _best(candidates: MemoryCandidates, scored: Floats, count: int) -> list[ScoredRow]:
    """Ties go to the newer."""
    kept = np.flatnonzero(scored > 0)
    if len(kept) > count:
        kept = kept[scored[kept] >= np.partition(scored[kept], -count)[-count]]
    kept = kept[np.lexsort((-candidates.rows[kept], -candidates.seen[kept], -scored[kept]))[:count]]
    return list(map(ScoredRow, candidates.rows[kept].tolist(), scored[kept].tolist()))


def _stale_lowered(hits: list[ScoredRow], limit: int, stale_among: StaleAmong) -> list[ScoredRow]:
    """A check can only lower a score, so only memories that would be returned need one."""
    checked: set[int] = set()
    while unchecked := [hit.row for hit in hits[:limit] if hit.row not in checked]:
        checked.update(unchecked)
        stale = set(stale_among(unchecked))
        lowered = (ScoredRow(hit.row, hit.score * STALE_FACTOR) if hit.row in stale else hit for hit in hits)
        hits = sorted(lowered, key=lambda hit: -hit.score)
    return hits[:limit]

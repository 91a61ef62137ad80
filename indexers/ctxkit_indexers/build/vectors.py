"""A repository's vectors for one model: which are at hand, and how the rest are made.

LanceDB keeps every vector of a transformer, for all repositories. Importing it takes longer than a whole query, so
each index also has its own copy, read back from LanceDB: the `main` table. The few vectors that an edit needs are made
during the next query and wait in the `recent` table. A huge `main` table also gets an approximate index.
"""

import contextlib
import itertools
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ctxkit_indexers.arrays import Ints, Keys, Progress, positions_in
from ctxkit_indexers.chunking.analysis import digest_of
from ctxkit_indexers.folders import warn_unsaved
from ctxkit_indexers.models.embedders import Embedder
from ctxkit_indexers.source.records import Role
from ctxkit_indexers.store.index_folder import remove_unused_indexes
from ctxkit_indexers.store.nearest import NearestFile
from ctxkit_indexers.store.snapshot import Snapshot
from ctxkit_indexers.store.vector_cache import VectorCache
from ctxkit_indexers.store.vector_file import VectorFile
from ctxkit_indexers.system import DRAFTS
from ctxkit_indexers.views.embeddings import (
    EMBEDDING_ORDER,
    NO_CARD,
    NO_VECTORS,
    Codes,
    Embeddings,
    Int8Encoder,
    VectorTable,
    card_text,
)

MADE_DURING_A_QUERY = 64
"""The most missing vectors that a query waits for: a few edited files' worth."""
_FORMAT = 1
_SAVED_TOGETHER = 2048
_MOST_SAVES = 64
"""Reading a batch back scans all of LanceDB's keys, so a huge tree is saved in larger batches."""
_EMBEDDED_TOGETHER = 128


class VectorIndex:
    def __init__(self, index_folder: Path, cache_folder: Path, embedder: Embedder) -> None:
        self.embedder, self._encoder = embedder, Int8Encoder(embedder)
        self._folder = index_folder / f"vectors-v{_FORMAT}-{digest_of(embedder.name.encode()).hex()}"
        self._main, self._recent = VectorFile(self._folder / "main"), VectorFile(self._folder / "recent")
        self._nearest = NearestFile(self._folder)
        self._cache = VectorCache(cache_folder / "vectors", embedder.name)
        self._last: tuple[tuple[object, ...], Embeddings] | None = None
        with contextlib.suppress(OSError):
            os.utime(self._folder)  # Marks this model's vectors as still in use.

    def view(self, snapshot: Snapshot) -> Embeddings:
        main, recent = self._main.read(), self._recent.read()
        nearest = self._nearest.read(main)
        inputs, last = (snapshot, main, recent, nearest), self._last
        if last is None or any(now is not then for now, then in zip(inputs, last[0], strict=True)):
            self._encoder.check_width(main.codes)
            self._encoder.check_width(recent.codes)
            last = self._last = inputs, Embeddings(snapshot.cards, [main, recent], nearest)
        return last[1]

    def topped_up(self, snapshot: Snapshot) -> Embeddings:
        """The view, completed on the spot if little is missing."""
        view = self.view(snapshot)
        if not 0 < len(view.missing) <= MADE_DURING_A_QUERY:
            return view
        units = _in_embedding_order(snapshot, view.missing)
        still_used = self._recent.read().codes_of(snapshot.cards)
        made = snapshot.cards[units], self._embed_cards(self.embedder, snapshot, units)
        with contextlib.suppress(OSError):  # They stay in memory, and are quick to make again.
            self._recent.write([still_used, made])
        return self.view(snapshot)

    def embed_queries(self, texts: Sequence[str]) -> Codes:
        return self._encoder.encode_queries(texts)

    def complete(
        self,
        snapshot: Snapshot,
        progress: Progress,
        stop: threading.Event,
        remote: Embedder | None = None,
    ) -> None:
        """Give every card a vector, saving as it goes, until done or told to stop.

        A `remote` embedder runs the same model elsewhere, in batches of its `batch_size`. Queries never use it.
        """
        cards = _cards_of(snapshot)
        with self._build_lock(stop) as building:
            main = self._main.read()
            self._encoder.check_width(main.codes)
            missing = cards[positions_in(main.keys, cards) < 0]
            if not building or not len(missing):
                return
            pieces = [main.codes_of(cards), self._cached(missing)]
            units = _in_embedding_order(snapshot, np.setdiff1d(missing, pieces[-1][0], assume_unique=True))
            unsaved = len(pieces[-1][0])
            for keys, codes in self._embed_in_batches(remote, snapshot, units, progress, stop):
                with _warn_if_unsaved():
                    self._cache.put(keys, codes)
                read_back = self._cached(keys)
                pieces.append(read_back if len(read_back[0]) == len(keys) else (keys, codes))
                unsaved += len(keys)
                if 8 * unsaved >= len(cards):  # Often enough for queries to gain, without rewriting it for every batch.
                    with _warn_if_unsaved():
                        self._main.write(pieces)
                    unsaved = 0
            with _warn_if_unsaved():
                if unsaved:
                    self._main.write(pieces)
                if len(units) and not stop.is_set():
                    self._cache.tidy(cards)
                self._remove_leftovers()

    def index_approximately(self, progress: Progress) -> None:
        """Where exact search would be slow. It cannot be stopped part-way, so it is no work for the background."""
        if self._nearest.is_due(self._main.read()):
            with self._build_lock(threading.Event()), _warn_if_unsaved():
                if self._nearest.is_due(main := self._main.read()):
                    progress("indexing vectors", 0, len(main.keys))
                    self._nearest.build(main)
                    progress("indexing vectors", len(main.keys), len(main.keys))

    def in_pieces(self, snapshot: Snapshot) -> Iterator[tuple[Keys, Codes]]:
        """The snapshot's vectors that `complete` has saved, a few at a time."""
        return self._main.in_pieces(snapshot.cards)

    def adopt(self, snapshot: Snapshot, pieces: Iterable[tuple[Keys, Codes]], width: int) -> None:
        """Fill the snapshot's gaps with vectors from elsewhere. They stay out of LanceDB, which all indexes trust."""
        with self._build_lock(threading.Event()), _warn_if_unsaved():
            offered = itertools.chain(pieces, self.in_pieces(snapshot))
            checked = ((keys, self._encoder.check_width(codes)) for keys, codes in offered)
            self._main.write_streamed(_cards_of(snapshot), checked, width)

    @contextlib.contextmanager
    def _build_lock(self, stop: threading.Event) -> Iterator[bool]:
        lock = FileLock(self._folder / "lock")
        with contextlib.suppress(OSError):  # Nothing can be saved here either, and saving will say so.
            self._folder.mkdir(parents=True, exist_ok=True)
            while not lock.is_locked and not stop.is_set():
                with contextlib.suppress(Timeout):
                    lock.acquire(timeout=0.2)
        try:
            yield not stop.is_set()
        finally:
            lock.release()

    def _remove_leftovers(self) -> None:
        """What killed builds left, and the vectors of models that are no longer used."""
        for draft in self._folder.glob(DRAFTS):
            draft.unlink(missing_ok=True)
        remove_unused_indexes(set(self._folder.parent.glob("vectors-*")) - {self._folder})

    def _cached(self, keys: Keys) -> tuple[Keys, Codes]:
        with _warn_if_unsaved():
            found, codes = self._cache.get(keys)
            return keys[found], self._encoder.check_width(codes)
        return NO_VECTORS.codes_of(keys)

    def _embed_in_batches(
        self, remote: Embedder | None, snapshot: Snapshot, units: Ints, progress: Progress, stop: threading.Event
    ) -> Iterator[tuple[Keys, Codes]]:
        embedder, together = remote or self.embedder, getattr(remote, "batch_size", _EMBEDDED_TOGETHER)
        saved_together = max(together, _SAVED_TOGETHER, len(units) // _MOST_SAVES)
        for start in range(0, len(units), saved_together):
            batch, made = units[start : start + saved_together], []
            for at in range(0, len(batch), together):
                if stop.is_set():
                    break
                made.append(self._embed_cards(embedder, snapshot, batch[at : at + together]))
                progress("embedding", start + at + len(made[-1]), len(units))
            if made:
                codes = np.concatenate(made)
                yield snapshot.cards[batch[: len(codes)]], codes

    def _embed_cards(self, embedder: Embedder, snapshot: Snapshot, units: Ints) -> Codes:
        texts = [
            card_text(
                snapshot.path_of(unit),
                Role(snapshot.unit_roles[unit]),
                snapshot.units.name(unit),
                snapshot.units.gist(unit),
            )
            for unit in units.tolist()
        ]
        return self._encoder.encode_cards(texts, embedder)


class StaticVectorIndex(VectorIndex):
    """Static vectors come with the snapshot, so none is ever missing. Only a huge tree has a `main` table of them."""

    def view(self, snapshot: Snapshot) -> Embeddings:
        keys, tables = snapshot.vectors.static_keys, snapshot.vectors.static_tables
        main = self._main.read()
        nearest = self._nearest.read(main)
        inputs, last = (snapshot, main, nearest), self._last
        if last is None or any(now is not then for now, then in zip(inputs, last[0], strict=True)):
            if nearest:
                newer = np.setdiff1d(keys, main.keys)
                tables = [main, *(VectorTable.of(*table.codes_of(newer)) for table in tables)]
            last = self._last = inputs, Embeddings(keys, tables, nearest)
        return last[1]

    def complete(
        self, snapshot: Snapshot, progress: Progress, stop: threading.Event, remote: Embedder | None = None
    ) -> None:
        """Join the segments' vectors into one table, if there are enough for an approximate index."""
        keys = np.setdiff1d(snapshot.vectors.static_keys, np.array([NO_CARD], np.uint64))
        if self._nearest.suits(len(keys)) and (positions_in(self._main.read().keys, keys) < 0).any():
            with self._build_lock(stop), _warn_if_unsaved():
                tables = snapshot.vectors.static_tables
                pieces = ((table.keys, table.codes) for table in tables)
                self._main.write_streamed(keys, pieces, tables[0].codes.shape[1])
                self._remove_leftovers()


@contextlib.contextmanager
def _warn_if_unsaved() -> Iterator[None]:
    """Vectors that cannot be saved stay in memory."""
    try:
        yield
    except OSError as error:
        warn_unsaved("vectors", error)


def _cards_of(snapshot: Snapshot) -> Keys:
    return np.unique(snapshot.cards[snapshot.cards != NO_CARD])


def _in_embedding_order(snapshot: Snapshot, cards: Keys) -> Ints:
    """One unit for each of the sorted `cards`, source first."""
    units = np.flatnonzero(positions_in(cards, snapshot.cards) >= 0)
    units = np.sort(units[np.unique(snapshot.cards[units], return_index=True)[1]])
    return np.concatenate([units[snapshot.unit_roles[units] == role] for role in EMBEDDING_ORDER])

"""An open repository's vectors: find the model, complete them now or in the background, say what is missing."""

import contextlib
import os
import sys
import threading
import time

from ctxkit.config.settings import EmbeddingSettings
from ctxkit.retrieve.semantic import Vectors
from ctxkit_indexers.arrays import Progress
from ctxkit_indexers.build import Index, Machines, StaticVectorIndex, VectorIndex
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.models import Embedder, ModelUnavailable, load_embedder
from ctxkit_indexers.notices import Notice, gather, repeat, warn
from ctxkit_indexers.store import Snapshot
from ctxkit_indexers.views import Embeddings

_WITHOUT = "Results lean on names and keywords."
_NICENESS = 10
"""Not the lowest priority: a starved thread that holds the interpreter's lock would hold up queries."""
_QUIET_SECONDS = 0.25
"""Queries come in bursts, so background work rests this long after one."""


class VectorKeeper:
    def __init__(self, index: Index, settings: EmbeddingSettings, embedder: Embedder | None, background: bool) -> None:
        self._index, self._settings, self._background = index, settings, background
        self._vectors = None if embedder is None else VectorIndex(index.folder.path, index.cache_folder, embedder)
        self._is_static = embedder is None and settings.backend == "static"
        self._unavailable = ""
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._stop = threading.Event()
        self._from_background: list[Notice] = []
        self._background_failed = False
        self._last_query = float("-inf")

    @property
    def is_off(self) -> bool:
        return self._vectors is None and self._settings.backend == "none"

    @property
    def model(self) -> str:
        return self._vectors.embedder.name if self._vectors else ""

    def complete(self, snapshot: Snapshot, progress: Progress, cluster: Machines | None = None) -> None:
        self.pause()  # So that this call does the work, and reports its progress.
        self._background_failed = False
        if vectors := self._found(retry=True):
            with _remote_on(None if self._is_static else cluster, vectors.embedder) as remote:
                _complete(vectors, snapshot, progress, threading.Event(), remote)
            vectors.index_approximately(progress)

    def paused(self, retry: bool = False) -> VectorIndex | None:
        """To export or import, with no work in the background. None for static vectors, which are made anew."""
        self.pause()
        return None if self._is_static else self._found(retry)

    def at_hand(self, snapshot: Snapshot) -> Embeddings | None:
        vectors = self._found()
        return vectors.view(snapshot) if vectors else None

    def for_query(self, snapshot: Snapshot) -> Vectors | None:
        """Never waits for more than a few edited files' vectors."""
        self._last_query = time.monotonic()
        if not (vectors := self._found()):
            return None
        while self._from_background:
            repeat([self._from_background.pop()])
        view = vectors.topped_up(snapshot)
        if len(view.missing):
            remedy = "`ctxkit index` completes them"
            if self._background and not self._background_failed:
                remedy = "They are being made in the background, and `ctxkit index` waits for them"
            warn(
                "vectors",
                f"vectors are incomplete: {int(100 * view.coverage)}% of the code has them so far, "
                f"so results lean on names and keywords. {remedy}.",
            )
        return Vectors(view, vectors.embed_queries, self._is_static) if view.vector_count else None

    def resume(self, snapshot: Snapshot) -> None:
        """Complete the vectors in the background, if that is allowed and needed."""
        with self._lock:
            busy = self._thread is not None and self._thread.is_alive()
            if not self._background or self._background_failed or busy or not (vectors := self._vectors):
                return
            with gather() as notices:
                missing = vectors.view(snapshot).missing
            self._from_background += notices
            if len(missing):
                self._stop = threading.Event()
                self._thread = threading.Thread(
                    target=self._work, args=(vectors, snapshot, self._stop), name="ctxkit-vectors", daemon=True
                )
                self._thread.start()

    def pause(self) -> None:
        with self._lock:
            self._stop.set()
            if self._thread is not None:
                self._thread.join()

    def close(self) -> None:
        self._background = False
        self.pause()
        self._vectors = None  # Its files are mapped, and Windows cannot remove a mapped file.

    def _work(self, vectors: VectorIndex, snapshot: Snapshot, stop: threading.Event) -> None:
        def between_batches(*_: object) -> None:
            # Only now: queries wait on the locks under which the first batch loads the model and its libraries.
            _lower_this_thread()
            stop.wait(max(self._last_query + _QUIET_SECONDS - time.monotonic(), 0))

        with gather() as notices:
            try:
                finished = _complete(vectors, snapshot, between_batches, stop)
            except Exception as error:  # A user's embedder may raise anything, and no caller is here to catch it.
                warn("vectors", f"making vectors in the background failed: {error}")
                finished = False
        self._from_background += notices
        self._background_failed = not finished

    def _found(self, retry: bool = False) -> VectorIndex | None:
        backend = self._settings.backend
        with self._lock:
            if self._vectors is None and backend != "none" and (retry or not self._unavailable):
                try:
                    embedder = load_embedder(backend, self._settings.model, retry=retry)
                    kind = StaticVectorIndex if self._is_static else VectorIndex
                    self._vectors = kind(self._index.folder.path, self._index.cache_folder, embedder)
                    self._unavailable = ""
                except ModelUnavailable as error:
                    self._unavailable = without_vectors(error)
        if self._unavailable:
            warn("vectors", self._unavailable)
        return self._vectors


def without_vectors(error: CtxkitError) -> str:
    return f"there are no vectors. {error} {_WITHOUT}"


def _remote_on(cluster: Machines | None, embedder: Embedder) -> contextlib.AbstractContextManager[Embedder | None]:
    if not cluster:
        return contextlib.nullcontext()
    from ctxkit_indexers.build import ClusterEmbedder

    return contextlib.closing(ClusterEmbedder(embedder, cluster))


def _lower_this_thread() -> None:
    """Threads that it starts inherit the priority. Elsewhere than Linux this call would lower the whole process."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            main = os.getpriority(os.PRIO_PROCESS, os.getpid())
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), main + _NICENESS)


def _complete(
    vectors: VectorIndex,
    snapshot: Snapshot,
    progress: Progress,
    stop: threading.Event,
    remote: Embedder | None = None,
) -> bool:
    try:
        vectors.complete(snapshot, progress, stop, remote)
    except ModelUnavailable as error:
        warn("vectors", without_vectors(error))
    except OSError as error:
        warn("vectors", f"vectors could not be saved ({error.strerror or error}). Free space or set CTXKIT_CACHE_DIR.")
    else:
        return True
    return False

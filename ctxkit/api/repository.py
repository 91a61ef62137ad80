"""Open a repository, index it and describe it. The calls that it shares with a session are in `methods`."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ctxkit.api.methods import Methods, Project
from ctxkit.api.session import Session
from ctxkit.arguments import PathName, Paths
from ctxkit.config.roots import Roots
from ctxkit.engine import Engine
from ctxkit.plugins import Embedder, Ranker, Retriever
from ctxkit.records import Status
from ctxkit.retrieve.scope import skipped_files, why_empty
from ctxkit.retrieve.vectors import VectorKeeper
from ctxkit_indexers import build, store
from ctxkit_indexers.build import CurrentIndex
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.models import ModelUnavailable, prepare_tokenizer
from ctxkit_indexers.notices import Notice, messages, repeat
from ctxkit_indexers.store import Snapshot

if TYPE_CHECKING:
    from ctxkit_indexers.store import Archive


def open(
    path: Paths = ".",
    *,
    config: PathName | Mapping[str, object] | None = None,
    embedder: Embedder | None = None,
    retrievers: Sequence[Retriever] = (),
    ranker: Ranker | None = None,
    background: bool = True,
    progress: Callable[[str, int, int], None] | None = None,
) -> "Repository":
    """Open a folder, a git URL with an optional `#revision`, or a list of them. Nothing is ever written into a folder.

    With several, each path starts with its repository's name. A URL is fetched now; files are read at the first call.

    `config` is a TOML file, or a mapping of the same shape, laid over the other config files. With `background`, the
    tree is watched and missing vectors are made between calls, until `close`. `progress` is called during long work
    with a stage's name, the items done and their total.
    """
    engine = Engine(
        Roots(path, config),
        embedder=embedder,
        retrievers=retrievers,
        ranker=ranker,
        background=background,
        progress=progress,
    )
    return Repository(engine)


class Repository(Methods):
    """Made by `ctxkit.open`. Every call sees the files as they are on disk at that moment. Threads may share it.

    Each navigation method gives at most `budget` tokens. A reply that is cut ends with what was left out and how to
    get it.
    """

    def __init__(self, engine: Engine) -> None:
        super().__init__(Project(engine, self))

    def index(
        self, *, ray: str | None = None, import_from: PathName | None = None, export_to: PathName | None = None
    ) -> Status:
        """Complete all four views. Cheap when nothing has changed. `ray` is the HOST:PORT of a cluster to work on.

        `export_to` writes the finished index to a file. With that as `import_from`, on any machine and at any path,
        only what differs is parsed and embedded.
        """

        engine = self._engine
        sharing = Sharing(engine, import_from, export_to)
        # Vectors take minutes, so other calls go on meanwhile. Only `close` waits.
        with engine.build() as notices, build.connected(ray) as cluster:
            with self._engine.locked():
                sharing.before_parsing()
                fresh = engine.index.refresh(engine.progress, cluster=cluster)
            sharing.before_embedding(fresh.snapshot)
            engine.vectors.complete(fresh.snapshot, engine.progress, cluster)
            sharing.at_the_end(fresh.snapshot)
            repeat(Notice("tokenizer", text) for text in prepare_tokenizer(engine.config.pack.tokenizer))
            return _status_of(self.root, fresh, engine.vectors, notices)

    def session(self, *, refill: bool = False) -> Session:
        """The same calls for one agent, without repeating what it has. `refill` spends the saved room on more code."""
        with self._engine.running():
            return Session(self._project, refill)

    def status(self) -> Status:
        """Bring the three quick views up to date, and describe the index."""
        with self._engine.call() as notices:
            fresh = self._engine.refresh()
            return _status_of(self.root, fresh, self._engine.vectors, notices)

    def import_graph(self) -> Any:
        """A `networkx.DiGraph` of paths, with an edge to each imported file and a `centrality` on each node."""
        with self._engine.call():
            return self._engine.refresh().snapshot.imports.to_networkx()

    def close(self) -> None:
        """Waits for the calls that are running. Later ones fail."""
        self._project.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Sharing:
    """The steps that `import_from` and `export_to` add to a build. A wrong argument is refused before any work."""

    def __init__(self, engine: Engine, source: PathName | None, target: PathName | None) -> None:
        if (source or target) and engine.has_several_roots:
            raise UsageError("an index over several repositories cannot be exported or imported. Open one alone.")
        self._engine = engine
        self._source, self._target = _path(source), _path(target)
        self._archive: Archive | None = None
        if self._target:
            store.check_replaceable(self._target)

    def before_parsing(self) -> None:
        if self._source:
            self._archive = store.import_analyses(self._engine.index, self._source, self._engine.progress)

    def before_embedding(self, snapshot: Snapshot) -> None:
        if self._archive and (vectors := self._engine.vectors.paused(retry=True)):
            with contextlib.suppress(ModelUnavailable):  # The build goes on to meet it, and says so.
                store.import_vectors(self._archive, snapshot, vectors)

    def at_the_end(self, snapshot: Snapshot) -> None:
        if self._target:
            engine = self._engine
            vectors = engine.vectors.paused()
            store.write_archive(self._target, store.records_of(engine.index, snapshot, vectors, engine.progress))


def _path(given: PathName | None) -> Path | None:
    if given is None:
        return None
    if not isinstance(given, str | os.PathLike) or not os.fspath(given) or "\0" in os.fsdecode(given):
        raise UsageError("an index is imported from, and exported to, the path of a file.")
    return Path(os.path.expanduser(given)).absolute()


def _status_of(root: Path, fresh: CurrentIndex, keeper: VectorKeeper, notices: Sequence[Notice]) -> Status:
    """`notices` is the list in which the running call gathers its warnings."""
    snapshot = fresh.snapshot
    vectors = keeper.at_hand(snapshot)
    if vectors:
        embeddings = f"{vectors.vector_count:,} of {vectors.card_count:,} vectors, by {keeper.model}"
    else:
        embeddings = "turned off" if keeper.is_off else "no model"
    return Status(
        root=str(root),
        files=len(snapshot.files),
        units=len(snapshot.units),
        tokens=int(snapshot.units.tokens.sum(dtype=np.int64)),
        languages=dict(Counter(entry.language for entry in snapshot.entries).most_common()),
        views=snapshot.describe_views() | {"embeddings": embeddings},
        vector_coverage=vectors.coverage if vectors else 0.0,
        skipped=skipped_files(fresh),
        warnings=tuple(dict.fromkeys([*messages(notices), *why_empty(fresh)])),
    )

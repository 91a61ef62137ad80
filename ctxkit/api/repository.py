"""The Python API: open a repository, then index, pack and search it."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ctxkit.api.session import Session
from ctxkit.arguments import PathName, Paths, texts_of, whole_number
from ctxkit.config.roots import resolve
from ctxkit.config.settings import Format
from ctxkit.engine import Engine, Reading, attach
from ctxkit.navigate.code import Code, Plan
from ctxkit.navigate.files import plan_imports, plan_outline, plan_reading
from ctxkit.navigate.reply import Fitter
from ctxkit.pack.request import PackRequest, TokenizerChoice
from ctxkit.plugins import Embedder, Ranker, Retriever
from ctxkit.records import Hits, Pack, Status
from ctxkit.retrieve.scope import skipped_files, why_empty
from ctxkit.retrieve.vectors import VectorKeeper
from ctxkit_indexers.build.cluster import connected
from ctxkit_indexers.build.index import Fresh
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.models.embedders import ModelUnavailable
from ctxkit_indexers.models.tokenizers import load_tokenizer
from ctxkit_indexers.notices import Notice, gather, messages, repeat
from ctxkit_indexers.phrases import counted
from ctxkit_indexers.source.multi_root import JoinedRules
from ctxkit_indexers.store.archive import Archive, check_replaceable, write_archive
from ctxkit_indexers.store.export import records_of
from ctxkit_indexers.store.importing import import_analyses, import_vectors
from ctxkit_indexers.store.snapshot import Snapshot

if TYPE_CHECKING:
    from ctxkit.memory.api import Memory
    from ctxkit.traces.tracer import Tracer

LONGEST_DIFF = 20_000_000


# Describe an index.


def status_of(root: Path, fresh: Fresh, keeper: VectorKeeper, warnings: list[str]) -> Status:
    snapshot = fresh.snapshot
    with gather() as notices:
        vectors = keeper.at_hand(snapshot)
    warnings = [*warnings, *messages(notices)]
    if vectors:
        embeddings = f"{vectors.vector_count:,} of {vectors.card_count:,} vectors, by {keeper.model}"
    else:
        embeddings = "turned off" if keeper.is_off else "no model"
    definitions, references = (
        int(relation.lengths().sum()) for relation in (snapshot.symbols.defines, snapshot.symbols.references)
    )
    return Status(
        root=str(root),
        files=len(snapshot.files),
        units=len(snapshot.units),
        tokens=int(snapshot.units.tokens.sum(dtype=np.int64)),
        languages=dict(Counter(entry.language for entry in snapshot.entries).most_common()),
        views={
            "embeddings": embeddings,
            "bm25": counted(len(snapshot.units), "units"),
            "symbols": f"{counted(definitions, 'definitions')}, {counted(references, 'references')}",
            "imports": f"{counted(snapshot.imports.edge_count, 'edges')} between files",
        },
        vector_coverage=vectors.coverage if vectors else 0.0,
        skipped=skipped_files(fresh),
        warnings=tuple(dict.fromkeys([*warnings, *why_empty(fresh)])),
    )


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
    root, rules, settings, warnings = resolve(path, config)
    notices = [Notice("config", message) for message in warnings]
    if settings.traces.enabled and isinstance(rules, JoinedRules):
        notices.append(Notice("trace", "packs over several repositories are not traced. Open one alone to trace it."))
    engine = Engine(
        root,
        rules,
        settings,
        notices=notices,
        embedder=embedder,
        retrievers=retrievers,
        ranker=ranker,
        background=background,
        progress=progress,
    )
    return Repository(engine)


class Repository:
    """Made by `ctxkit.open`. Every call sees the files as they are on disk at that moment. Threads take turns.

    Each navigation method gives at most `budget` tokens. A reply that is cut ends with what was left out and how to
    get it.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        attach(self, engine)
        self._tracer: Tracer | None = None
        self._memory: Memory | None = None
        if engine.config.traces.enabled and not engine.has_several_roots:
            from ctxkit.traces import tracer

            self._tracer = tracer.Tracer(self.root, engine.index.rules)

    @property
    def root(self) -> Path:
        return self._engine.index.root

    def index(
        self, *, ray: str | None = None, import_from: PathName | None = None, export_to: PathName | None = None
    ) -> Status:
        """Complete all four views. Cheap when nothing has changed. `ray` is the HOST:PORT of a cluster to work on.

        `export_to` writes the finished index to a file. With that as `import_from`, on any machine and at any path,
        only what differs is parsed and embedded.
        """

        engine, warnings = self._engine, list[str]()
        sharing = Sharing(engine, import_from, export_to)
        # Vectors take minutes, so other calls go on meanwhile. Only `close` waits.
        with engine.build() as notices, connected(ray) as cluster:
            with self._engine.locked():
                sharing.before_parsing()
                fresh = engine.refresh(cluster=cluster)
            sharing.before_embedding(fresh.snapshot)
            engine.vectors.complete(fresh.snapshot, engine.progress, cluster)
            sharing.at_the_end(fresh.snapshot)
            warnings += load_tokenizer(engine.config.pack.tokenizer, retry=True)[1]
            return status_of(self.root, fresh, engine.vectors, [*messages(notices), *warnings])

    def session(self, *, refill: bool = False) -> Session:
        """The same calls for one agent, without repeating what it has. `refill` spends the saved room on more code."""
        with self._engine.locked():
            return Session(self, refill)

    def pack(
        self,
        query: str,
        budget: int | None = None,
        *,
        first: Paths = (),
        include: Paths = (),
        exclude: Paths = (),
        format: Format | None = None,
        strategy: str | None = None,
        tokenizer: TokenizerChoice | None = None,
        memories: "Memory | bool" = False,
    ) -> Pack:
        """The code that the query most likely needs, in at most `budget` tokens.

        The files in `first` get their room before all else, and stand first. `include` and `exclude` are globs, written
        as in a .gitignore. What is not given comes from the config. `memories` adds those that are anchored to the
        code shown, within the same budget: True for the project's, or a `Memory` of this repository.
        """
        paths = texts_of(first, "first"), texts_of(include, "include"), texts_of(exclude, "exclude")
        with self._engine.locked():
            pack = self._pack(PackRequest(query, budget, *paths, format, strategy, tokenizer), memories)
            return self._tracer.logged(pack) if self._tracer else pack

    def report_needed(self, places: str | Sequence[str], trace: str | None = None) -> str:
        """Log the code that a pack should have shown, as `path:10-25` or `path:Name`, and return the trace's id.

        `trace` is that pack's query or id. By default it is the last pack.
        """
        with self._engine.locked():
            if not self._tracer:
                raise UsageError("tracing is off. Set `enabled = true` under [traces] in your config; open one folder.")
            return self._tracer.report(places, trace).id

    def _pack(self, request: PackRequest, memories: "Memory | bool" = False) -> Pack:
        engine = self._engine
        if memories is not False and memories is not None:
            from ctxkit.memory.packing import with_memories

            budget = engine.budget(request.budget)
            memory = self._own_memory() if memories is True else memories
            count = load_tokenizer(request.tokenizer or engine.config.pack.tokenizer)[0].count
            return with_memories(engine, memory, lambda room: self._pack(replace(request, budget=room)), budget, count)
        result = engine.pack(request)
        if self._tracer:
            self._tracer.note(request.query, result)
        return result.pack

    def search(
        self, query: str, limit: int = 10, *, include: Paths = (), exclude: Paths = (), strategy: str | None = None
    ) -> Hits:
        """The units that the query most likely needs, best first."""
        return self._engine.search(query, limit, texts_of(include, "include"), texts_of(exclude, "exclude"), strategy)

    def symbol(self, name: str, budget: int | None = None) -> Pack:
        """Where a name such as `total` or `Cart.total` is defined, and the lines that use it."""
        from ctxkit.navigate.symbols import plan_symbol

        return self._reply(budget, lambda code, tokens, *_: plan_symbol(code, name, tokens))

    def outline(self, path: PathName = ".", budget: int | None = None) -> Pack:
        """A file's signatures, or a folder's entries and the top-level signatures of its files."""
        return self._reply(budget, lambda code, *_: plan_outline(code, code.path_of(path)))

    def read(self, path: PathName, start: int = 1, end: int | None = None, budget: int | None = None) -> Pack:
        """A file's lines from `start` to `end`, both included."""
        first, last = whole_number(start, "the start", 1), None if end is None else whole_number(end, "the end", 1)
        return self._reply(budget, lambda code, *_: plan_reading(code, code.path_of(path), first, last))

    def imports(self, path: PathName, budget: int | None = None) -> Pack:
        """The files that a file imports, and those that import it."""
        return self._reply(budget, lambda code, tokens, *_: plan_imports(code, code.path_of(path), tokens))

    def map(self, topic: str | None = None, budget: int | None = None) -> Pack:
        """The main folders, and the most used definitions of the most central files, perhaps around a topic."""
        from ctxkit.navigate.maps import chances_for, plan_map

        def planned(code: Code, tokens: int, reading: Reading, _: list[str]) -> Plan:
            chances = None if topic in (None, "") else chances_for(topic, reading, self._engine)
            return plan_map(code, chances, tokens)

        return self._reply(budget, planned)

    def diff(self, range: str | None = None, budget: int | None = None) -> Pack:
        """What changed, with its callers, its tests and what it calls.

        `range` is `A..B`, `A...B`, a revision to compare the working tree with, or the text of a unified diff. Without
        it, the working tree is compared with HEAD.
        """
        from ctxkit.navigate.diffs import plan_diff

        if self._engine.has_several_roots and "\n" not in str(range):
            raise UsageError(
                "several repositories share no history. Open one alone, or give a diff's text with prefixed paths."
            )
        if isinstance(range, str) and len(range) > LONGEST_DIFF:
            raise UsageError(f"the diff has over {LONGEST_DIFF:,} characters. Give a part of it, or a git range.")
        rules = self._engine.index.rules
        return self._reply(budget, lambda code, tokens, _, warnings: plan_diff(code, rules, range, tokens, warnings))

    def status(self) -> Status:
        """Bring the three quick views up to date, and describe the index."""
        with self._engine.call() as notices:
            fresh = self._engine.refresh()
            return status_of(self.root, fresh, self._engine.vectors, list(messages(notices)))

    def import_graph(self) -> Any:
        """A `networkx.DiGraph` of paths, with an edge to each imported file and a `centrality` on each node."""
        with self._engine.call():
            return self._engine.refresh().snapshot.imports.to_networkx()

    def _own_memory(self) -> "Memory":
        """The project's memories in the default scope, opened at their first use."""
        from ctxkit.memory.api import Memory

        if self._engine.has_several_roots:
            raise UsageError("memories belong to one project, and several repositories are open. Open one alone.")
        with self._engine.locked():
            self._memory = self._memory or Memory(self)
            return self._memory

    def _reply(self, budget: int | None, planned: Callable[[Code, int, Reading, list[str]], Plan]) -> Pack:
        tokens, format = self._engine.budget(budget), self._engine.config.pack.format

        def answer(reading: Reading) -> Pack:
            code, warnings = Code(reading.root, reading.fresh, reading.sources), list[str]()
            plan = planned(code, tokens, reading, warnings)
            repeat(Notice("files", message) for message in warnings)
            return Fitter(code, plan, tokens, format, reading.tokenizer).pack()

        return self._engine.reply(answer)

    def close(self) -> None:
        """Waits for the calls that are running. Later ones fail."""
        self._engine.close()
        if self._memory:
            self._memory.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


# What `Repository.index` does with `import_from` and `export_to`.


class Sharing:
    """Its steps stand around those of a build. Mistakes in the arguments are found before any of them."""

    def __init__(self, engine: Engine, source: PathName | None, target: PathName | None) -> None:
        if (source or target) and engine.has_several_roots:
            raise UsageError("an index over several repositories cannot be exported or imported. Open one alone.")
        self._engine = engine
        self._source, self._target = _path(source), _path(target)
        self._archive: Archive | None = None
        if self._target:
            check_replaceable(self._target)

    def before_parsing(self) -> None:
        if self._source:
            self._archive = import_analyses(self._engine.index, self._source, self._engine.progress)

    def before_embedding(self, snapshot: Snapshot) -> None:
        if self._archive and (vectors := self._engine.vectors.paused(retry=True)):
            with contextlib.suppress(ModelUnavailable):  # The build goes on to meet it, and says so.
                import_vectors(self._archive, snapshot, vectors)

    def at_the_end(self, snapshot: Snapshot) -> None:
        if self._target:
            engine = self._engine
            vectors = engine.vectors.paused()
            write_archive(self._target, records_of(engine.index, snapshot, vectors, engine.progress))


def _path(given: PathName | None) -> Path | None:
    if given is None:
        return None
    if not isinstance(given, str | os.PathLike) or not os.fspath(given) or "\0" in os.fsdecode(given):
        raise UsageError("an index is imported from, and exported to, the path of a file.")
    return Path(os.path.expanduser(given)).absolute()

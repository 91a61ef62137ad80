"""One open repository: analyse, retrieve, rank and pack, over one consistent read of its files.

The engine owns the lock, the config and the index. `Repository`, sessions, navigation and memory are its clients.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar, get_args
from weakref import WeakKeyDictionary

from ctxkit.arguments import whole_number
from ctxkit.config.load import strategy_named
from ctxkit.config.settings import Config, Format, Strategy
from ctxkit.pack.packer import PackOptions, fill_budget
from ctxkit.pack.request import PackRequest, TokenizerChoice
from ctxkit.pack.sources import Sources
from ctxkit.plugins import Embedder, Ranker, Retriever
from ctxkit.rank.ranking import Ranking, rank
from ctxkit.records import Hits, Pack
from ctxkit.retrieve.candidates import Candidates, retrieve
from ctxkit.retrieve.query import Query, analyse
from ctxkit.retrieve.scope import Scope, scope_of
from ctxkit.retrieve.vectors import VectorKeeper
from ctxkit_indexers.arrays import Progress
from ctxkit_indexers.build import CurrentIndex, Index, Machines
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.models import Tokenizer, load_tokenizer
from ctxkit_indexers.notices import Notice, gather, messages, repeat, warn
from ctxkit_indexers.phrases import show, suggest
from ctxkit_indexers.source import Disk, JoinedRules, MultiRoot, OneRoot, SourceRules
from ctxkit_indexers.store import Snapshot

T = TypeVar("T")

_ATTEMPTS = 3
"""A file that is still changing after this many readings is left out."""
_TOKENS_OF_A_HIT = 200
"""Turns a search's limit into the budget for which candidates are gathered."""


@dataclass(frozen=True, slots=True)
class Reading:
    """The repository at one moment. Whatever is read through `sources` is checked against the snapshot."""

    root: Path
    fresh: CurrentIndex
    sources: Sources
    tokenizer_choice: TokenizerChoice

    @property
    def snapshot(self) -> Snapshot:
        return self.fresh.snapshot

    @property
    def tokenizer(self) -> Tokenizer:
        """Loaded at its first use, so that a call which counts no tokens does not wait for it."""
        return load_tokenizer(self.tokenizer_choice)[0]


@dataclass(frozen=True, slots=True)
class PackResult:
    """A pack and how it was made, for traces and experiments."""

    pack: Pack
    ranking: Ranking
    strategy: str
    milliseconds: dict[str, float]
    """The time of each stage."""


class Engine:
    """Safe across threads: they take turns."""

    def __init__(
        self,
        root: Path,
        rules: SourceRules,
        config: Config,
        *,
        notices: Sequence[Notice] = (),
        embedder: Embedder | None = None,
        retrievers: Sequence[Retriever] = (),
        ranker: Ranker | None = None,
        background: bool = False,
        progress: Progress | None = None,
    ) -> None:
        disk: Disk = (
            MultiRoot(rules, watch=background)
            if isinstance(rules, JoinedRules)
            else OneRoot(root, rules, watch=background)
        )
        self.root, self.config = root, config
        self.standing_notices = tuple(notices)
        """What went wrong when the repository was opened. Every call repeats it."""
        self.has_several_roots = isinstance(rules, JoinedRules)
        self.index = Index(root, rules, disk)
        self.vectors = VectorKeeper(self.index, config.embeddings, embedder, background)
        self.progress: Progress = progress or (lambda *_: None)
        self._retrievers, self._ranker = tuple(retrievers), ranker
        self._lock, self._building, self._closed = threading.RLock(), threading.RLock(), False

    def pack(self, request: PackRequest) -> PackResult:
        """The code that the query most likely needs, within the budget."""
        with self.call() as notices:
            query = analyse(request.query)
            budget, format = self.budget(request.budget), self._format(request.format)
            strategy, stopwatch = self.strategy(request.strategy), _Stopwatch()

            def answer(reading: Reading) -> tuple[Pack, Ranking]:
                stopwatch.lap("index")
                scope = scope_of(reading.fresh, self.root, request.first, request.include, request.exclude)
                candidates = self.retrieve(query, scope, strategy, budget)
                ranking = rank(candidates, strategy, self._ranker)
                stopwatch.lap("rank")
                given = request.given(reading.snapshot, reading.sources) if request.given else None
                options = PackOptions(
                    budget, format, strategy, reading.tokenizer, scope.first, scope.allowed_files, given
                )
                pack = fill_budget(ranking, reading.sources, options)
                stopwatch.lap("pack")
                return pack, ranking

            pack, ranking = self.read_consistently(answer, request.tokenizer or self.config.pack.tokenizer)
            self.vectors.resume(ranking.snapshot)
        name = request.strategy or self.config.pack.strategy
        return PackResult(_with_warnings(pack, notices), ranking, name, stopwatch.milliseconds)

    def search(
        self, text: str, limit: int, include: Sequence[str], exclude: Sequence[str], strategy: str | None
    ) -> Hits:
        """The units that the query most likely needs, best first."""
        with self.call() as notices:
            query = analyse(text)
            limit, chosen = whole_number(limit, "the limit", 1), self.strategy(strategy)
            scope = scope_of(self.refresh(), self.root, (), include, exclude)
            candidates = self.retrieve(query, scope, chosen, limit * _TOKENS_OF_A_HIT)
            ranking = rank(candidates, chosen, self._ranker)
            self.vectors.resume(scope.snapshot)
        return Hits(map(ranking.hit, range(min(limit, len(ranking)))), messages(notices))

    def rank_topic(self, topic: str, reading: Reading, budget: int) -> Ranking:
        """The default strategy's ranking of the whole repository, for a call that already has a reading."""
        query, strategy = analyse(topic), self.strategy(None)
        candidates = self.retrieve(query, scope_of(reading.fresh, self.root), strategy, budget)
        ranking = rank(candidates, strategy, self._ranker)
        self.vectors.resume(reading.snapshot)
        return ranking

    def retrieve(self, query: Query, scope: Scope, strategy: Strategy, budget: int) -> Candidates:
        return retrieve(query, scope, strategy.views, budget, self.vectors.for_query, self._retrievers)

    def reply(self, answer: Callable[[Reading], Pack]) -> Pack:
        """A whole call that gives text: one consistent read, with every warning attached to the result."""
        with self.call() as notices:
            pack = self.read_consistently(answer, self.config.pack.tokenizer)
        return _with_warnings(pack, notices)

    def read_consistently(self, answer: Callable[[Reading], T], tokenizer: TokenizerChoice | None = None) -> T:
        """Answer from the files as they are now, and again if one of those that were read has changed meanwhile.

        The index's warnings and those of the last answer go to whoever gathers them, as `call` does. A `tokenizer`
        is loaded while workers parse, and warns if it is a stand-in.
        """
        meanwhile = [partial(load_tokenizer, tokenizer)] if tokenizer else []
        changed: list[str] = []
        with self.locked(), gather() as of_index:
            for _ in range(_ATTEMPTS):
                fresh = self.refresh(changed, meanwhile)
                sources = Sources(self.index.disk.read, fresh.snapshot)
                with gather() as of_answer:
                    result = answer(Reading(self.root, fresh, sources, tokenizer or self.config.pack.tokenizer))
                if not (changed := sources.changed):
                    break
        if tokenizer:
            repeat(Notice("tokenizer", message) for message in load_tokenizer(tokenizer)[1])
        repeat([*of_index, *of_answer])
        for path in changed:
            warn("files", f"{path} kept changing while it was read, and was left out. Ask again.")
        return result

    def refresh(
        self,
        suspects: Sequence[str] = (),
        meanwhile: Sequence[Callable[[], object]] = (),
        cluster: Machines | None = None,
    ) -> CurrentIndex:
        """Bring the index up to date with the disk, all but the vectors. The arguments are `Index.refresh`'s."""
        with self.locked():
            return self.index.refresh(self.progress, suspects, meanwhile, cluster)

    @contextlib.contextmanager
    def call(self) -> Iterator[list[Notice]]:
        """Hold the lock for one call of the user's, and gather its warnings after the standing ones."""
        with self.locked(), gather() as notices:
            repeat(self.standing_notices)
            yield notices

    @contextlib.contextmanager
    def build(self) -> Iterator[list[Notice]]:
        """As `call`, for work that may take minutes: other calls go on meanwhile, and only `close` waits."""
        with self._building, gather() as notices:
            repeat(self.standing_notices)
            yield notices

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other threads out. It may be nested, and fails once the engine is closed."""
        with self._lock:
            if self._closed:
                raise UsageError("this repository is closed. Open it again with ctxkit.open.")
            yield

    def close(self) -> None:
        """Waits for the calls that are running. Later ones fail."""
        with self._building, self._lock:
            self._closed = True
            self.vectors.close()
            self.index.close()

    def budget(self, given: int | None) -> int:
        """The caller's budget, checked, or else the config's."""
        return self.config.pack.budget if given is None else whole_number(given, "the budget", 0)

    def strategy(self, name: str | None) -> Strategy:
        return strategy_named(self.config, name or self.config.pack.strategy)

    def _format(self, given: Format | None) -> Format:
        format = given or self.config.pack.format
        if format not in get_args(Format):
            raise UsageError(f"there is no format {show(format)}. {suggest(format, get_args(Format))}")
        return format


_engines: WeakKeyDictionary[object, Engine] = WeakKeyDictionary()


def attach(client: object, engine: Engine) -> None:
    """Let `engine_of` find the engine behind a public object, which so needs no public attribute for it."""
    _engines[client] = engine


def engine_of(client: object) -> Engine:
    """The engine behind a `Repository` or a `Session`."""
    if client not in _engines:
        raise UsageError(f"a {type(client).__name__} is not an open repository. Give what ctxkit.open returns.")
    return _engines[client]


def _with_warnings(pack: Pack, notices: Sequence[Notice]) -> Pack:
    return replace(pack, warnings=tuple(dict.fromkeys([*messages(notices), *pack.warnings])))


class _Stopwatch:
    def __init__(self) -> None:
        self.milliseconds: dict[str, float] = {}
        self._since = time.perf_counter()

    def lap(self, stage: str) -> None:
        since, self._since = self._since, time.perf_counter()
        self.milliseconds[stage] = round(self.milliseconds.get(stage, 0) + 1000 * (self._since - since), 2)

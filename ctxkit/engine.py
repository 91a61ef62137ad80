"""One open repository: analyse, retrieve, rank and pack, over one consistent read of its files.

The engine owns the config and the index. `Repository`, sessions, navigation and memory are its clients.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar, get_args
from weakref import WeakKeyDictionary

from msgspec import Struct

from ctxkit.arguments import whole_number
from ctxkit.config.load import strategy_named
from ctxkit.config.roots import Roots, Settings
from ctxkit.config.settings import Config, Format, Strategy
from ctxkit.pack.packer import PackOptions, fill_budget
from ctxkit.pack.request import PackRequest, TokenizerChoice
from ctxkit.pack.sources import Sources
from ctxkit.plugins import Embedder, Ranker, Retriever
from ctxkit.rank.ranking import Ranking, across_files, rank
from ctxkit.records import Hits, Pack
from ctxkit.retrieve.candidates import Candidates, ViewEvidence, retrieve
from ctxkit.retrieve.history import history_of
from ctxkit.retrieve.query import Query, analyse
from ctxkit.retrieve.scope import Scope, scope_of
from ctxkit.retrieve.semantic import Vectors
from ctxkit.retrieve.vectors import VectorKeeper
from ctxkit_indexers.arrays import Progress
from ctxkit_indexers.build import CurrentIndex, Index
from ctxkit_indexers.cancellation import Cancellation, check_cancelled, holding
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.models import Tokenizer, load_tokenizer
from ctxkit_indexers.notices import Notice, gather, messages, repeat, warn
from ctxkit_indexers.phrases import show, suggest
from ctxkit_indexers.source import Disk, JoinedRules, MultiRoot, OneRoot
from ctxkit_indexers.store import Snapshot

T = TypeVar("T")

_ATTEMPTS = 3
"""A file that is still changing after this many readings is left out."""
_TOKENS_OF_A_HIT = 200
"""Turns a search's limit into the budget for which candidates are gathered."""


class Reading(Struct, frozen=True):
    """The repository at one moment. Whatever is read through `sources` is checked against the snapshot."""

    root: Path
    fresh: CurrentIndex
    sources: Sources
    load_tokenizer: Callable[[], tuple[Tokenizer, Sequence[str]]]

    @property
    def snapshot(self) -> Snapshot:
        return self.fresh.snapshot

    @property
    def tokenizer(self) -> Tokenizer:
        """Loaded at its first use, so that a call which counts no tokens does not wait for it."""
        return self.load_tokenizer()[0]


class PackResult(Struct, frozen=True):
    """A pack and how it was made, for traces and experiments."""

    pack: Pack
    ranking: Ranking
    strategy: str
    milliseconds: dict[str, float]
    """The time of each stage."""


class _Setup(Struct, frozen=True):
    """The settings, and the parts that were made for them. A call keeps one from its start to its end."""

    settings: Settings
    index: Index
    vectors: VectorKeeper


class _OfThread(threading.local):
    setup: _Setup | None = None


class Engine:
    """Safe across threads. Snapshots never change, so calls run side by side, and take turns only to refresh."""

    def __init__(
        self,
        roots: Roots,
        *,
        embedder: Embedder | None = None,
        retrievers: Sequence[Retriever] = (),
        ranker: Ranker | None = None,
        background: bool = False,
        progress: Progress | None = None,
    ) -> None:
        self.root, self._roots = roots.root, roots
        self._embedder, self._retrievers, self._ranker = embedder, tuple(retrievers), ranker
        self._background, self._progress = background, progress
        self._lock, self._building = threading.RLock(), threading.RLock()
        self._topping_up, self._in_plugins = threading.Lock(), threading.RLock()
        self._of_thread = _OfThread()
        self._state = threading.Condition()
        """Guards the fields below. Nothing slow is done under it."""
        self._calls, self._closed = 0, False
        self._replaced: list[Index | VectorKeeper] = []
        self._latest = self._set_up(roots.settings(), None)
        self.has_several_roots = isinstance(self._latest.index.rules, JoinedRules)

    @property
    def config(self) -> Config:
        return self._setup().settings.config

    @property
    def index(self) -> Index:
        return self._setup().index

    @property
    def vectors(self) -> VectorKeeper:
        return self._setup().vectors

    def pack(self, request: PackRequest) -> PackResult:
        """The code that the query most likely needs, within the budget."""
        with self.call() as notices:
            query = analyse(request.query)
            budget, format = self.budget(request.budget), self._format(request.format)
            strategy, stopwatch = self.strategy(request.strategy), _Stopwatch()

            def answer(reading: Reading) -> tuple[Pack, Ranking]:
                stopwatch.lap("index")
                scope = scope_of(reading.fresh, self.root, request.first, request.include, request.exclude)
                ranking, evidence = self._rank(query, scope, strategy, budget)
                stopwatch.lap("rank")
                given = request.given(reading.snapshot, reading.sources) if request.given else None
                options = PackOptions(
                    budget,
                    format,
                    strategy,
                    reading.tokenizer,
                    scope.first,
                    scope.allowed_files,
                    given,
                    request.leads,
                    bool(self._ranker),
                )
                pack = fill_budget(ranking, evidence, reading.sources, options)
                stopwatch.lap("pack")
                return pack, ranking

            pack, ranking = self.read_consistently(answer, request.tokenizer or self.config.pack.tokenizer)
            self.vectors.resume(ranking.snapshot)
            name = request.strategy or self.config.pack.strategy
        return PackResult(_with_warnings(pack, notices), ranking, name, stopwatch.milliseconds)

    def search(
        self, text: str, limit: int, include: Sequence[str], exclude: Sequence[str], strategy: str | None
    ) -> Hits:
        """The units that the query most likely needs, those of the likeliest files first."""
        with self.call() as notices:
            query = analyse(text)
            if query.is_short:  # A bare phrase could be a change to make, but whoever searches for it looks it up.
                query = replace(query, question_weight=1.0)
            limit, chosen = whole_number(limit, "the limit", 1), self.strategy(strategy)
            scope = scope_of(self.refresh(), self.root, (), include, exclude)
            ranking, _ = self._rank(query, scope, chosen, limit * _TOKENS_OF_A_HIT)
            if not self._ranker:  # A user's ranker has the last word.
                ranking = across_files(ranking, is_calibrated=chosen.ranker == "weighted")
            self.vectors.resume(scope.snapshot)
        return Hits(map(ranking.hit, range(min(limit, len(ranking)))), messages(notices))

    def rank_topic(self, topic: str, reading: Reading, budget: int) -> Ranking:
        """The default strategy's ranking of the whole repository, for a call that already has a reading."""
        query, strategy = analyse(topic), self.strategy(None)
        ranking, _ = self._rank(query, scope_of(reading.fresh, self.root), strategy, budget)
        self.vectors.resume(reading.snapshot)
        return ranking

    def retrieve(self, query: Query, scope: Scope, strategy: Strategy, budget: int) -> Candidates:
        def find_vectors(snapshot: Snapshot) -> Vectors | None:
            with holding(self._topping_up):  # Two at once would overwrite each other's new vectors.
                return self.vectors.for_query(snapshot)

        history = history_of(self.index, scope.snapshot)
        return retrieve(query, scope, strategy.views, budget, find_vectors, history, self._retrievers)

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
        load = partial(load_tokenizer, tokenizer or self.config.pack.tokenizer, lazy=not self._background)
        meanwhile = [load] if tokenizer else []
        changed: list[str] = []
        with self.running(), gather() as of_index:
            for _ in range(_ATTEMPTS):
                fresh = self.refresh(changed, meanwhile)
                sources = Sources(self.index.disk.read, fresh.snapshot)
                with gather() as of_answer:
                    result = answer(Reading(self.root, fresh, sources, load))
                if not (changed := sources.changed):
                    break
        repeat([*of_index, *of_answer])
        for path in changed:
            warn("files", f"{path} kept changing while it was read, and was left out. Ask again.")
        if tokenizer:  # Last, since a small reply has room only for the first warnings.
            repeat(Notice("tokenizer", message) for message in load()[1])
        return result

    def refresh(
        self,
        suspects: Sequence[str] = (),
        meanwhile: Sequence[Callable[[], object]] = (),
    ) -> CurrentIndex:
        """Bring the index up to date with the disk, all but the vectors. The arguments are `Index.refresh`'s.

        A cancelled call finishes this work before it stops, because the next call would only have to repeat it.
        """
        with self.locked():
            fresh = Cancellation().run(lambda: self.index.refresh(self.progress, suspects, meanwhile))
        check_cancelled()
        return fresh

    def progress(self, stage: str, done: int, total: int) -> None:
        check_cancelled()
        if self._progress:
            self._progress(stage, done, total)

    @contextlib.contextmanager
    def call(self) -> Iterator[list[Notice]]:
        """One call of the user's. Its warnings are gathered after those about the settings."""
        with self.running(), gather() as notices:
            repeat(self._setup().settings.notices)
            yield notices

    @contextlib.contextmanager
    def build(self) -> Iterator[list[Notice]]:
        """As `call`, for work that may take minutes. Builds take turns."""
        with self.call() as notices, holding(self._building):
            yield notices

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Keep the engine open, and this thread's settings as they are. It may be nested, and fails after `close`."""
        if self._of_thread.setup:
            yield
            return
        with self._state:
            if self._closed:
                raise UsageError("this repository is closed. Open it again with ctxkit.open.")
            self._of_thread.setup = self._setup()
            self._calls += 1
        try:
            yield
        finally:
            self._of_thread.setup = None
            with self._state:
                self._calls -= 1
                self._state.notify_all()
                is_awaited = self._closed  # Then `close` does the closing, so that it is done when that returns.
            if not is_awaited:
                self._close_replaced()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """As `running`, and keep out refreshes and other threads' locked blocks. So do only brief work in it."""
        with self.running(), holding(self._lock):
            yield

    def close(self) -> None:
        """Waits for the calls that are running on other threads. Later ones fail."""
        with self._state:
            if not self._closed:
                self._closed = True
                self._replaced += [self._latest.vectors, self._latest.index]
            self._state.wait_for(lambda: self._calls == bool(self._of_thread.setup))
        self._close_replaced()

    def budget(self, given: int | None) -> int:
        """The caller's budget, checked, or else the config's."""
        return self.config.pack.budget if given is None else whole_number(given, "the budget", 0)

    def strategy(self, name: str | None) -> Strategy:
        return strategy_named(self.config, name or self.config.pack.strategy)

    def _rank(self, query: Query, scope: Scope, strategy: Strategy, budget: int) -> tuple[Ranking, ViewEvidence]:
        known = [retriever.name for retriever in self._retrievers]
        for name in sorted(strategy.retrievers.keys() - known) if known else ():
            warn("config", f"the strategy weighs a retriever {show(name)}, but there is none. {suggest(name, known)}")
        # The user's own parts need not be safe across threads.
        with holding(self._in_plugins) if known or self._ranker or self._embedder else contextlib.nullcontext():
            candidates = self.retrieve(query, scope, strategy, budget)
            check_cancelled()
            ranking = rank(candidates, strategy, self._ranker)
        check_cancelled()
        return ranking, candidates.evidence

    def _setup(self) -> _Setup:
        """The running call's, or else one for the config files as they are now."""
        if self._of_thread.setup:
            return self._of_thread.setup
        with self._state:
            if not self._closed and (settings := self._roots.settings()) != self._latest.settings:
                self._latest = self._set_up(settings, self._latest)
            return self._latest

    def _set_up(self, settings: Settings, last: _Setup | None) -> _Setup:
        """Keeps those parts of the last setup that the change does not concern."""
        rules, embeddings, watch = settings.rules, settings.config.embeddings, self._background
        if last and rules == last.settings.rules:
            if embeddings == last.settings.config.embeddings:
                return _Setup(settings, last.index, last.vectors)
            index = last.index
        else:
            disk: Disk = (
                MultiRoot(rules, watch=watch)
                if isinstance(rules, JoinedRules)
                else OneRoot(self.root, rules, watch=watch)
            )
            index = Index(self.root, rules, disk)
        setup = _Setup(settings, index, VectorKeeper(index, embeddings, self._embedder, self._background))
        if last:
            self._replaced += [last.vectors] if index is last.index else [last.vectors, last.index]
        return setup

    def _close_replaced(self) -> None:
        """Only once no other thread's call might use them."""
        with self._state:
            if self._calls > bool(self._of_thread.setup):
                return
            unused, self._replaced = self._replaced, []
        for part in unused:
            part.close()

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

"""Ask providers and judge what they give, in one process."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ctxkit_evals.experiments.judge import Attempt, Judge, Verdict
from ctxkit_evals.providers import ProviderSpec, is_oracle, make_provider, oracle_context
from ctxkit_evals.records import Context, Located, Provider, Region, Task
from ctxkit_evals.tasks import locate
from ctxkit_evals.tasks.corpora import CorpusFolders
from ctxkit_evals.tasks.corpus_names import project_of
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.models.tokenizers import load_tokenizer


@dataclass(frozen=True, slots=True)
class Setup:
    providers: Mapping[str, ProviderSpec | Provider]
    ctxkit_config: str | None
    tokenizer: str


@dataclass(frozen=True, slots=True)
class Job:
    task: Task
    provider: str
    budgets: Sequence[int]


@dataclass(frozen=True, slots=True)
class Outcome:
    job: Job
    verdicts: Sequence[Verdict] = ()
    unscored: str = ""


class Worker:
    """Keeps one corpus in place, and its providers prepared, for as long as the jobs stay on it."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._count = setup, load_tokenizer(setup.tokenizer)[0].count
        self._closing = contextlib.ExitStack()
        self._folders = self._closing.enter_context(CorpusFolders())
        self._providers: dict[str, Provider] = {}
        self._corpus = ""
        self._root: Path
        self._judge: Judge
        self._facts: dict[str, list[Located]] = {}
        self._prepared: dict[str, str] = {}
        """By provider, what it raised while preparing this corpus, if anything."""

    def do(self, job: Job, root: Path | None = None) -> Outcome:
        """`root` holds the job's corpus, if another machine has put it in place."""
        task = job.task
        if task.corpus != self._corpus:
            self._move_to(task.corpus, root or self._folders.root_of(task.corpus))
        if task.id not in self._facts:
            self._facts[task.id] = locate(task, self._root)
        facts = self._facts[task.id]
        if problems := [fact.problem or "a fact is not in the corpus" for fact in facts if not fact.choices]:
            return Outcome(job, unscored="; ".join(problems))
        if not facts:
            return Outcome(job, unscored="it has no facts")
        attempts = (self._attempt(job, budget, facts) for budget in job.budgets)
        return Outcome(job, [self._judge.judge(task, facts, attempt) for attempt in attempts])

    def close(self) -> None:
        self._closing.close()

    def _move_to(self, corpus: str, root: Path) -> None:
        self._root = root
        self._judge = Judge(self._root, project_of(corpus), self._count)
        self._corpus, self._facts, self._prepared = corpus, {}, {}

    def _attempt(self, job: Job, budget: int, facts: Sequence[Located]) -> Attempt:
        name, source = job.provider, self._setup.providers[job.provider]
        if isinstance(source, ProviderSpec) and is_oracle(name, source):
            started = time.perf_counter()
            return Attempt(
                name, budget, oracle_context(self._root, facts, budget, self._setup.tokenizer), _since(started)
            )
        if error := self._prepare(name):
            return Attempt(name, budget, Context("", ()), error=error)
        started = time.perf_counter()
        try:
            given = self._providers[name].provide(job.task.query, budget)
            milliseconds = _since(started)
            return Attempt(name, budget, _checked(given), milliseconds)
        except Exception as raised:
            return Attempt(name, budget, Context("", ()), _since(started), _describe(raised))

    def _prepare(self, name: str) -> str:
        if name not in self._providers:
            source = self._setup.providers[name]
            made = (
                make_provider(name, source, self._setup.ctxkit_config) if isinstance(source, ProviderSpec) else source
            )
            self._providers[name] = made
            self._closing.callback(made.close)
        if name not in self._prepared:
            try:
                self._providers[name].prepare(self._root)
                self._prepared[name] = ""
            except Exception as raised:
                self._prepared[name] = _describe(raised)
        return self._prepared[name]


def _checked(given: object) -> Context:
    """A user's provider can return anything, and that must fail the provider, not the judge."""
    if not isinstance(given, Context) or not isinstance(given.text, str):
        raise CtxkitError(f"`provide` returned a {type(given).__name__}. Return a Context whose text is a str.")
    spans, ranked = (list(map(_region, regions)) for regions in (given.spans, given.ranked))
    return Context(given.text, spans, ranked, frozenset(map(str, given.unindexed)), list(map(str, given.warnings)))


def _region(given: Region) -> Region:
    path = given.path.as_posix() if isinstance(given.path, Path) else msgspec.convert(given.path, str)
    return Region(path, int(given.start_line), int(given.end_line), given.form)


def _describe(error: Exception) -> str:
    return " ".join((str(error) if isinstance(error, CtxkitError) else f"{type(error).__name__}: {error}").split())


def _since(started: float) -> float:
    return 1000 * (time.perf_counter() - started)


# The worker that lives in a pool's process, between the calls that reach it.

_worker: Worker | None = None


def start(setup: Setup) -> None:
    global _worker
    _worker = Worker(setup)


def do(job: Job, root: str = "") -> Outcome:
    assert _worker
    return _worker.do(job, Path(root) if root else None)


def close() -> None:
    if _worker:
        _worker.close()

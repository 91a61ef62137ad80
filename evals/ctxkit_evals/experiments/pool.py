"""Share jobs among processes, so that each project's index is built once and then only updated."""

import contextlib
import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import tomlkit

from ctxkit.config.roots import resolve
from ctxkit.config.settings import Config
from ctxkit_evals.experiments import worker
from ctxkit_evals.experiments import worker as resident
from ctxkit_evals.experiments.worker import Job, Outcome, Setup, Worker
from ctxkit_evals.providers import ProviderSpec
from ctxkit_evals.providers.choosing import spelled_out
from ctxkit_evals.records import Task
from ctxkit_evals.tasks import locate
from ctxkit_evals.tasks.corpora import Workspace
from ctxkit_evals.tasks.corpus_names import project_of
from ctxkit_indexers.build.cluster import Luggage, mirror
from ctxkit_indexers.build.workers import TRIES, Died, Machines, Pool, Process, ThisMachine
from ctxkit_indexers.chunking.analysis import digest_of
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.models.embedders import LocalModel, ModelUnavailable, load_embedder
from ctxkit_indexers.models.tokenizers import download_tokenizer
from ctxkit_indexers.source.clones import git_output
from ctxkit_indexers.source.read import read_bytes
from ctxkit_indexers.source.records import SourceRules
from ctxkit_indexers.source.scan import Scanner

# Take a worker on another machine through corpora. Only this machine fetches them, and reads settings and models.


class Supplies:
    """What all of a run's workers need, read once."""

    def __init__(self, setup: Setup, jobs: Iterable[Job]) -> None:
        self.setup = setup
        self.tasks: dict[str, dict[str, Task]] = {}
        for job in jobs:
            self.tasks.setdefault(job.task.corpus, {})[job.task.id] = job.task
        self._packed: dict[bytes, Luggage] = {}
        self._lock = threading.Lock()

    def luggage_for(self, settings: Config) -> Luggage:
        key = msgspec.json.encode([settings.embeddings, settings.pack.tokenizer, settings.strategies])
        with self._lock:
            if key not in self._packed:
                self._packed[key] = self._pack(settings)
            return self._packed[key]

    def _pack(self, settings: Config) -> Luggage:
        luggage = Luggage()
        for tokenizer in {self.setup.tokenizer, settings.pack.tokenizer}:
            if tokenizer.endswith(".json"):
                luggage.add_file(tokenizer)
            else:
                luggage.add_download(partial(download_tokenizer, tokenizer))
        specs = ((name, one) for name, one in self.setup.providers.items() if isinstance(one, ProviderSpec))
        named = {spelled_out(name, spec).strategy for name, spec in specs}
        strategies = [strategy for name, strategy in settings.strategies.items() if name in named]
        for weights in filter(os.path.isfile, {strategy.weights for strategy in strategies}):
            luggage.add_file(weights)
        if settings.embeddings.backend != "none" and any("embeddings" in strategy.views for strategy in strategies):
            with contextlib.suppress(ModelUnavailable):  # The node then tries, and its rows say what they lack.
                if isinstance(
                    model := load_embedder(settings.embeddings.backend, settings.embeddings.model), LocalModel
                ):
                    luggage.add_model(model.files)
        return luggage


class Visit:
    """One process's jobs. Before the first of each corpus, it is sent the corpus and the settings."""

    def __init__(self, supplies: Supplies, workspace: Workspace, process: Process) -> None:
        self._supplies, self._workspace, self._process = supplies, workspace, process
        self._corpus = self._root = ""
        self._luggage: Luggage | None = None
        self._places: dict[str, str] = {}

    def do(self, job: Job) -> Outcome:
        if job.task.corpus != self._corpus:
            self._move_to(job.task.corpus)
        return self._process.call(worker.do, job, self._root)

    def _move_to(self, corpus: str) -> None:
        setup, process = self._supplies.setup, self._process
        root, rules, settings, _ = resolve(self._workspace.root_of(corpus), setup.ctxkit_config)
        if (luggage := self._supplies.luggage_for(settings)) is not self._luggage:
            self._luggage, self._places = luggage, luggage.deliver(process)
        config = mirror(process, "settings", {"ctxkit.toml": _as_toml(settings, self._places)}) + "/ctxkit.toml"
        if not self._corpus:
            tokenizer = self._places.get(setup.tokenizer, setup.tokenizer)
            process.call(worker.start, replace(setup, ctxkit_config=config, tokenizer=tokenizer))
        self._root, self._corpus = _send(process, root, rules, self._supplies.tasks[corpus].values()), corpus


def _as_toml(settings: Config, places: Mapping[str, str]) -> bytes:
    """Every setting, so that none is left to the node's own config."""
    data = msgspec.to_builtins(settings)
    paths = [(data["embeddings"], "model"), (data["pack"], "tokenizer")]
    for table, key in (*paths, *((strategy, "weights") for strategy in data["strategies"].values())):
        table[key] = places.get(table[key], table[key])
    return tomlkit.dumps(data).encode()


def _send(process: Process, root: Path, rules: SourceRules, tasks: Iterable[Task]) -> str:
    """The files that ctxkit may read and those that hold facts. Returns the root there."""
    with contextlib.closing(Scanner(root, rules)) as scanner:
        listing = scanner.scan()
    seen = [*listing.files, *(path for path in listing.skipped if not (root / path).is_symlink())]
    files = {path: data for path in seen if isinstance(data := read_bytes(root, path, rules), bytes)}
    indexed = [path for path in listing.files if path in files]
    facts = (fact for task in tasks for fact in locate(task, root))
    needed = {region.path for fact in facts for choice in fact.choices for region in choice}
    files |= {path: (root / path).read_bytes() for path in needed - files.keys()}
    # A root here has one there, so a history's commits update one index as they do here.
    place = f"{digest_of(bytes(root)).hex()[:12]}/{root.name}"
    there = f"{mirror(process, 'corpus', {f'{place}/{path}': data for path, data in files.items()})}/{place}"
    process.call(_settle, there, rules, indexed, [path for path in seen if path in files])
    return there


def _settle(folder: str, rules: SourceRules, indexed: Collection[str], seen: Sequence[str]) -> None:
    """The copy lacks git's index and the ignore rules from outside the root. Where that matters, git is told."""

    def differences() -> list[str]:
        with contextlib.closing(Scanner(root, rules)) as scanner:
            return sorted(scanner.scan().files.keys() ^ set(indexed))

    def git(*arguments: str, stdin: bytes = b"") -> None:
        with git_output(folder, root, *arguments, stdin=stdin) as output:
            output.read()

    root = Path(folder)
    root.mkdir(parents=True, exist_ok=True)
    if not differences():
        return
    git("init", "--quiet", "--template=")
    git("update-index", "--add", "--info-only", "-z", "--stdin", stdin=b"".join(os.fsencode(p) + b"\0" for p in seen))
    (root / ".git" / "info").mkdir(exist_ok=True)
    (root / ".git" / "info" / "exclude").write_bytes(b"*\n")
    if paths := differences():
        raise CtxkitError(
            f"the copy of {root.name} is listed otherwise, at {paths[0]!r}. Exclude that, or run locally."
        )


_WORTH_SHARING = 6
"""Corpora left in a project. With fewer, a second checkout and index cost more than they save."""

Corpora = deque[deque[Job]]
StartWorker = Callable[[Workspace, Process], Callable[[Job], Outcome]]
"""Readies a new process, and returns the way to give it a job."""


def outcomes_of(
    jobs: Sequence[Job], setup: Setup, processes: int, cluster: Machines | None = None
) -> Generator[Outcome, None, None]:
    """Yields each outcome as it finishes."""
    projects = _by_project(jobs)
    if cluster:
        yield from _in_processes(projects, cluster, processes, partial(_start_worker_on_a_node, Supplies(setup, jobs)))
    elif processes > 1 and len({job.task.corpus for job in jobs}) > 1:
        yield from _in_processes(projects, ThisMachine(), processes, partial(_start_worker_here, setup))
    else:
        with contextlib.closing(Worker(setup)) as worker:
            yield from (worker.do(job) for corpora in projects for corpus in corpora for job in corpus)


def _by_project(jobs: Sequence[Job]) -> list[Corpora]:
    """The largest project first. Corpora keep the tasks' order, which for a history means short moves."""
    projects: dict[str, dict[str, deque[Job]]] = {}
    for job in jobs:
        projects.setdefault(project_of(job.task.corpus), {}).setdefault(job.task.corpus, deque()).append(job)
    return sorted((deque(corpora.values()) for corpora in projects.values()), key=lambda one: -sum(map(len, one)))


def _start_worker_here(setup: Setup, _: Workspace, process: Process) -> Callable[[Job], Outcome]:
    process.call(resident.start, setup)
    return lambda job: process.call(resident.do, job)


def _start_worker_on_a_node(supplies: Supplies, workspace: Workspace, process: Process) -> Callable[[Job], Outcome]:
    return Visit(supplies, workspace, process).do


class _Lane:
    """One process at a time, and the jobs that wait for it."""

    def __init__(self, machines: Machines, start_worker: StartWorker) -> None:
        self.corpora = Corpora()
        self.running: Future[Outcome | None] | None = None
        self.warm = False
        """Whether the caches hold its project yet. Until then, a second process would repeat its work."""
        self._machines, self._start_worker, self._workspace = machines, start_worker, Workspace()
        self._pool: Pool | None = None
        self._do: Callable[[Job], Outcome]

    def next_job(self) -> Job | None:
        if self.corpora and not self.corpora[0]:
            self.corpora.popleft()
            self.warm = True
        return self.corpora[0].popleft() if self.corpora else None

    def start(self, job: Job) -> None:
        self._pool = self._pool or Pool(self._machines, 1, self._prepare)
        self.running = self._pool.submit(lambda _: self._do(job), TRIES)

    def retire(self) -> None:
        """An idle process would hold a cluster's CPU, for which another lane may be waiting."""
        if self._pool:
            self.running = self._pool.submit(lambda process: process.call(resident.close), TRIES)

    def finish(self) -> Outcome | None:
        assert self.running
        outcome, self.running = self.running.result(), None
        if outcome is None:
            self.close()
        return outcome

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool = None
        self._workspace.close()

    def _prepare(self, process: Process) -> None:
        self._do = self._start_worker(self._workspace, process)


def _in_processes(
    projects: list[Corpora], machines: Machines, processes: int, start_worker: StartWorker
) -> Generator[Outcome, None, None]:
    lanes = [_Lane(machines, start_worker) for _ in range(processes)]
    try:
        while running := [future for lane in lanes if (future := lane.running or _feed(lane, lanes, projects))]:
            wait(running, return_when=FIRST_COMPLETED)
            for lane in lanes:
                if lane.running and lane.running.done() and (outcome := lane.finish()):
                    yield outcome
    except Died as death:
        raise CtxkitError(
            f"a worker process died at one job, {TRIES} times in a row, perhaps for lack of memory. "
            "Run again, with fewer jobs: the finished rows are kept."
        ) from death
    except pickle.PicklingError as error:
        raise UsageError("a provider cannot be pickled for another process. Use one job, or a factory.") from error
    finally:
        for lane in lanes:
            lane.close()


def _feed(lane: _Lane, lanes: Sequence[_Lane], projects: list[Corpora]) -> Future[Outcome | None] | None:
    """Give an idle process a job: its project's next, a new project's first, or one of another's later half."""
    if (job := lane.next_job()) is None:
        lane.corpora, lane.warm = projects.pop(0) if projects else _taken_over(lanes), False
        job = lane.next_job()
    if job:
        lane.start(job)
    else:
        lane.retire()
    return lane.running


def _taken_over(lanes: Sequence[_Lane]) -> Corpora:
    longest = max((lane.corpora for lane in lanes if lane.warm), key=len, default=Corpora())
    count = len(longest) // 2 if len(longest) >= _WORTH_SHARING else 0
    return deque(reversed([longest.pop() for _ in range(count)]))

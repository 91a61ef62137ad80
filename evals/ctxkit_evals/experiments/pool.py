"""Share jobs among processes, so that each project's index is built once and then only updated."""

import contextlib
import pickle
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial

from ctxkit_evals.experiments import worker
from ctxkit_evals.experiments.remote import RemoteInputs, RemoteSession
from ctxkit_evals.experiments.worker import Job, Outcome, Setup, Worker
from ctxkit_evals.tasks.corpora import CorpusFolders
from ctxkit_evals.tasks.corpus_names import project_of
from ctxkit_indexers.build.workers import TRIES, Died, Machines, Pool, Process, ThisMachine
from ctxkit_indexers.errors import CtxkitError, UsageError

_WORTH_SHARING = 6
"""Corpora left in a project. With fewer, a second checkout and index cost more than they save."""

Corpora = deque[deque[Job]]
StartWorker = Callable[[CorpusFolders, Process], Callable[[Job], Outcome]]
"""Readies a new process, and returns the way to give it a job."""


def outcomes_of(
    jobs: Sequence[Job], setup: Setup, processes: int, cluster: Machines | None = None
) -> Generator[Outcome, None, None]:
    """Yields each outcome as it finishes."""
    projects = _by_project(jobs)
    if cluster:
        yield from _in_processes(
            projects, cluster, processes, partial(_start_worker_on_a_node, RemoteInputs(setup, jobs))
        )
    elif processes > 1 and len({job.task.corpus for job in jobs}) > 1:
        yield from _in_processes(projects, ThisMachine(), processes, partial(_start_worker_here, setup))
    else:
        with contextlib.closing(Worker(setup)) as here:
            yield from (here.do(job) for corpora in projects for corpus in corpora for job in corpus)


def _by_project(jobs: Sequence[Job]) -> list[Corpora]:
    """The largest project first. Corpora keep the tasks' order, which for a history means short moves."""
    projects: dict[str, dict[str, deque[Job]]] = {}
    for job in jobs:
        projects.setdefault(project_of(job.task.corpus), {}).setdefault(job.task.corpus, deque()).append(job)
    return sorted((deque(corpora.values()) for corpora in projects.values()), key=lambda one: -sum(map(len, one)))


def _start_worker_here(setup: Setup, _: CorpusFolders, process: Process) -> Callable[[Job], Outcome]:
    process.call(worker.start, setup)
    return lambda job: process.call(worker.do, job)


def _start_worker_on_a_node(inputs: RemoteInputs, folders: CorpusFolders, process: Process) -> Callable[[Job], Outcome]:
    return RemoteSession(inputs, folders, process).do


class _Lane:
    """One process at a time, and the jobs that wait for it."""

    def __init__(self, machines: Machines, start_worker: StartWorker) -> None:
        self.corpora = Corpora()
        self.running: Future[Outcome | None] | None = None
        self.warm = False
        """Whether the caches hold its project yet. Until then, a second process would repeat its work."""
        self._machines, self._start_worker, self._folders = machines, start_worker, CorpusFolders()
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
            self.running = self._pool.submit(lambda process: process.call(worker.close), TRIES)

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
        self._folders.close()

    def _prepare(self, process: Process) -> None:
        self._do = self._start_worker(self._folders, process)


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

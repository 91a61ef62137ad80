"""Run functions in other processes, and outlive their deaths. The same pool serves this machine and a cluster."""

import gc
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, TypeVarTuple

from msgspec import Struct

from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.system import outlive

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

TRIES = 3
"""When this many processes in a row die at the same work, the work is taken to be the cause."""
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""At Python's 700, the collector goes through the modules and a large file's nodes again and again."""


class Died(Exception):
    """The process ended before it answered."""


class Process(Protocol):
    """It may be on another machine, which has none of this one's files."""

    def call(self, function: Callable[[*Arguments], T], /, *arguments: *Arguments) -> T:
        """Raises what the function raises, PicklingError or Died."""

    def wait_until_ready(self) -> None:
        """Returns once it answers, or raises Died."""

    def end(self) -> None:
        """At once, and from any thread."""


class Machines(Protocol):
    @property
    def cpus(self) -> int: ...

    def start(self) -> Process:
        """Does not wait for the process."""


class _Task(Struct, frozen=True):
    work: Callable[[Process], Any]
    result: Future[Any]
    tries: int


class Pool:
    """Up to `size` processes, started as work comes. Each has one piece of work at a time, so a death names its cause.

    A process takes work only once it is ready, so none is held by one for which a cluster has no room.
    """

    def __init__(self, machines: Machines, size: int, prepare: Callable[[Process], object] = lambda _: None) -> None:
        self._machines, self._size, self._prepare = machines, size, prepare
        self._changed = threading.Condition()
        self._waiting: deque[_Task] = deque()
        self._threads: list[threading.Thread] = []
        self._processes: set[Process] = set()
        self._closed = False

    def submit(self, work: Callable[[Process], T], tries: int) -> Future[T]:
        """`work` runs on a thread here, and calls its process. It fails with Died once `tries` processes have."""
        task = _Task(work, Future(), tries)
        with self._changed:
            self._waiting.append(task)
            if len(self._threads) < self._size:
                self._threads.append(threading.Thread(target=self._serve, name="ctxkit-pool", daemon=True))
                self._threads[-1].start()
            self._changed.notify_all()
        return task.result

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            processes, self._processes = self._processes, set()
        for process in processes:
            process.end()
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        failed_starts = 0
        while self._await_work():
            process = None
            try:
                if process := self._start():
                    process.wait_until_ready()
                    self._prepare(process)
                    failed_starts = 0
                    self._work_until_death(process)
            except Died:
                if (failed_starts := failed_starts + 1) >= TRIES:
                    self._fail_waiting(
                        CtxkitError("worker processes die as they start. Check the memory that is free.")
                    )
            except BaseException as error:
                self._fail_waiting(error)
            finally:
                self._end(process)

    def _work_until_death(self, process: Process) -> None:
        while self._await_work():
            process.wait_until_ready()  # Work is not to blame for a process that died while it was idle.
            if not (task := self._next()):
                continue
            try:
                task.result.set_result(task.work(process))
            except Died as death:
                if task.tries == 1:
                    task.result.set_exception(death)
                else:
                    with self._changed:
                        self._waiting.appendleft(_Task(task.work, task.result, task.tries - 1))
                        self._changed.notify_all()
                return
            except BaseException as error:
                task.result.set_exception(error)

    def _await_work(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            return not self._closed

    def _next(self) -> _Task | None:
        with self._changed:
            return self._waiting.popleft() if self._waiting else None

    def _start(self) -> Process | None:
        with self._changed:
            if self._closed:
                return None
            self._processes.add(process := self._machines.start())
            return process

    def _end(self, process: Process | None) -> None:
        with self._changed:
            if process is None or process not in self._processes:
                return
            self._processes.remove(process)
        process.end()

    def _fail_waiting(self, error: BaseException) -> None:
        with self._changed:
            while self._waiting:
                self._waiting.popleft().result.set_exception(error)


@dataclass(frozen=True, slots=True)
class ThisMachine:
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def cpus(self) -> int:
        import loky

        return int(loky.cpu_count())

    def start(self) -> Process:
        return _LocalProcess(self.environment)


class _LocalProcess:
    def __init__(self, environment: Mapping[str, str]) -> None:
        # Unlike multiprocessing, loky neither forks a threaded process nor runs the caller's script again.
        import loky

        self._executor = loky.ProcessPoolExecutor(
            1, initializer=_set_up_worker, initargs=(os.getpid(),), env=dict(environment)
        )

    def call(self, function: Callable[[*Arguments], T], /, *arguments: *Arguments) -> T:
        try:
            result: T = self._executor.submit(function, *arguments).result()
        except BrokenExecutor as error:
            raise Died from error
        return result

    def wait_until_ready(self) -> None:
        self.call(int)

    def end(self) -> None:
        self._executor.shutdown(kill_workers=True)


def _set_up_worker(parent: int) -> None:
    def watch() -> None:
        outlive(parent)
        os._exit(1)

    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C, and ends its workers.
    threading.Thread(target=watch, daemon=True).start()

"""Stop a call that nobody waits for. Long loops ask `check_cancelled`, and a wait on a process uses `on_cancel`.

The running call's `Cancellation` lives in a context variable, so no function has to pass it on.
"""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_SECONDS_BETWEEN_CHECKS = 0.05


class Cancelled(BaseException):
    """Like Ctrl-C, it passes through the handlers of ordinary errors."""


class Cancellation:
    """One thread does its work in `run`, and any other may `cancel` it."""

    def __init__(self) -> None:
        self.is_cancelled = False
        self._interrupts: list[Callable[[], object]] = []
        self._lock = threading.Lock()

    def run(self, work: Callable[[], T]) -> T:
        token = _current.set(self)
        try:
            check_cancelled()
            return work()
        finally:
            _current.reset(token)

    def cancel(self) -> None:
        with self._lock:
            self.is_cancelled = True
            for interrupt in self._interrupts:
                interrupt()


_current: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


def check_cancelled() -> None:
    """Cheap enough for every turn of a loop."""
    if (cancellation := _current.get()) and cancellation.is_cancelled:
        raise Cancelled


def until_cancelled(items: Iterable[T]) -> Iterator[T]:
    """The items, with a check before each."""
    for item in items:
        check_cancelled()
        yield item


@contextlib.contextmanager
def holding(lock: "threading.Lock | threading.RLock") -> Iterator[None]:
    """As `with lock`, but a cancelled call stops waiting for it."""
    while not lock.acquire(timeout=_SECONDS_BETWEEN_CHECKS):
        check_cancelled()
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def on_cancel(interrupt: Callable[[], object]) -> Iterator[None]:
    """For a block that waits, and so cannot check. `interrupt` is called from another thread to end the wait."""
    cancellation = _current.get() or Cancellation()
    with cancellation._lock:
        check_cancelled()
        cancellation._interrupts.append(interrupt)
    try:
        yield
    finally:
        with cancellation._lock:
            cancellation._interrupts.remove(interrupt)
    check_cancelled()

"""The Python API for asyncio. The work is done on other threads, so the loop never waits for it.

async with ctxkit.aio.open("path/to/repo") as repo:
    print((await repo.pack("Where is the tax rounded?", budget=8000)).text)
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial, wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from ctxkit.agent.async_guard import AsyncGuard
from ctxkit.api import repository
from ctxkit.api.methods import Navigation
from ctxkit.api.repository import Repository
from ctxkit.api.session import Session
from ctxkit.arguments import PathName
from ctxkit.records import Pack, Status
from ctxkit_indexers.cancellation import Cancellation
from ctxkit_indexers.errors import UsageError

__all__ = ["AsyncGuard", "AsyncRepository", "AsyncSession", "open"]

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _mirror(method: Callable[Concatenate[Any, _P], _T]) -> Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]]:
    """A coroutine with the name, arguments and documentation of a synchronous method."""

    @wraps(method)
    async def mirrored(self: Any, /, *arguments: _P.args, **options: _P.kwargs) -> _T:
        result: _T = await self._call(lambda target: getattr(target, method.__name__)(*arguments, **options))
        return result

    return mirrored


class _AsyncMethods(Navigation[Coroutine[Any, Any, Pack]]):
    """Editors take the types of the navigation methods from the base. The loop below makes each a coroutine."""

    pack = _mirror(Repository.pack)
    search = _mirror(Repository.search)
    report_needed = _mirror(Repository.report_needed)


for _name, _method in vars(Navigation).items():
    if not _name.startswith("_"):
        setattr(_AsyncMethods, _name, _mirror(_method))


class AsyncRepository(_AsyncMethods):
    """Made by `ctxkit.aio.open`. It belongs to no one loop or thread."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        # A repository's calls take turns. Waiting in this queue, they can still be cancelled and hold no thread.
        self._calls = ThreadPoolExecutor(1, "ctxkit-calls")
        self._indexing = ThreadPoolExecutor(1, "ctxkit-index")
        self._lock = threading.Lock()
        self._closing: Future[None] | None = None
        self._opened = self._calls.submit(partial(repository.open, *arguments, **options))

    status = _mirror(Repository.status)
    import_graph = _mirror(Repository.import_graph)

    @property
    def root(self) -> Path:
        if not self._opened.done():
            raise UsageError("the repository is not open yet. Await ctxkit.aio.open, or use `async with`.")
        return self._opened.result().root

    async def index(
        self, *, ray: str | None = None, import_from: PathName | None = None, export_to: PathName | None = None
    ) -> Status:
        """Complete all four views, while other calls go on. If it is cancelled, finished work is kept."""
        work = partial(Repository.index, ray=ray, import_from=import_from, export_to=export_to)
        return await self._call(work, self._indexing)

    def session(self, *, refill: bool = False) -> "AsyncSession":
        """As `Repository.session`."""
        return AsyncSession(self, self._submit(lambda opened: opened.session(refill=refill)))

    async def close(self) -> None:
        """Waits for the calls already made. Later ones fail. Once begun, it is carried out even if cancelled."""
        await asyncio.shield(asyncio.wrap_future(self._begin_closing()))

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        try:
            await self._call(lambda _: None)
        except BaseException:
            self._begin_closing()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _call(self, work: Callable[[Repository], _T], queue: ThreadPoolExecutor | None = None) -> _T:
        cancellation = Cancellation()
        try:
            return await asyncio.wrap_future(
                self._submit(lambda opened: cancellation.run(partial(work, opened)), queue)
            )
        finally:
            cancellation.cancel()

    def _submit(self, work: Callable[[Repository], _T], queue: ThreadPoolExecutor | None = None) -> Future[_T]:
        with self._lock:
            if self._closing:
                raise UsageError("this repository is closed. Open it again with ctxkit.aio.open.")
            return (queue or self._calls).submit(lambda: work(self._opened.result()))

    def _begin_closing(self) -> Future[None]:
        with self._lock:
            if not self._closing:
                self._closing = self._calls.submit(self._close)
                self._calls.shutdown(wait=False)
            return self._closing

    def _close(self) -> None:
        self._indexing.shutdown()
        if not self._opened.exception():
            self._opened.result().close()


class AsyncSession(_AsyncMethods):
    """Made by `AsyncRepository.session`.

    A call that is cancelled after it began may have noted code that the agent never got, so the session is then
    cleared. For that, each call waits until the one before it has been delivered or given up.
    """

    def __init__(self, opened: AsyncRepository, session: Future[Session]) -> None:
        self._repository, self._session = opened, session
        self._lock, self._reply_was_lost = threading.Lock(), False
        self._turns = deque[Future[None]]()

    clear = _mirror(Session.clear)

    @property
    def root(self) -> Path:
        return self._repository.root

    async def _call(self, work: Callable[[Session], _T]) -> _T:
        turn, cancellation = Future[None](), Cancellation()
        with self._lock:
            self._turns.append(turn)
            self._start_next()
        try:
            await asyncio.wrap_future(turn)
            must_clear = self._reply_was_lost
            running = self._repository._submit(lambda _: cancellation.run(partial(self._answer, work, must_clear)))
            self._reply_was_lost = False
            try:
                return await asyncio.wrap_future(running)
            except asyncio.CancelledError:
                cancellation.cancel()
                self._reply_was_lost = not running.cancel() or must_clear
                raise
        finally:
            with self._lock:
                self._turns.remove(turn)
                self._start_next()

    def _start_next(self) -> None:
        """An asyncio lock would tie the session to one loop."""
        if self._turns and not self._turns[0].done() and self._turns[0].set_running_or_notify_cancel():
            self._turns[0].set_result(None)

    def _answer(self, work: Callable[[Session], _T], must_clear: bool) -> _T:
        session = self._session.result()
        if must_clear:
            session.clear()
        return work(session)


def _mirror_open(_: Callable[_P, object]) -> Callable[_P, AsyncRepository]:
    def open(*arguments: Any, **options: Any) -> AsyncRepository:
        """Takes what `ctxkit.open` takes. Await the result, or use it in `async with`."""
        return AsyncRepository(*arguments, **options)

    return open


open = _mirror_open(repository.open)

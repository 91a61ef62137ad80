"""The guard for asyncio. It differs from `Guard` only in how it waits."""

import asyncio
import contextlib
import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import Future
from typing import Any, Self

from ctxkit.agent.calls import as_data
from ctxkit.agent.guard import BaseGuard, read_stream


class AsyncGuard(BaseGuard):
    """Takes what `Guard` takes. Its functions may be coroutines; a plain one is called on another thread.

    A side effect whose call is cancelled is unfinished.
    """

    async def step(self, ask_model: Callable[[], object], *, on_event: Callable[[Any], object] | None = None) -> Any:
        """As `Guard.step`."""
        return await self._step(ask_model, on_event)

    async def call(
        self, tool: str, arguments: Mapping[str, object] | str | None = None, *, key: str | None = None
    ) -> Any:
        """As `Guard.call`. The calls of a step may be gathered."""
        return await self._call(tool, arguments, key)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def _invoke(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if inspect.iscoroutinefunction(function):
            return await function(*arguments)
        result = await asyncio.to_thread(function, *arguments)
        return await result if inspect.isawaitable(result) else result

    async def _events(self, response: Any, on_event: Callable[[Any], object] | None) -> list[Any] | None:
        if isinstance(response, Iterator) or hasattr(response, "__enter__"):
            return await asyncio.to_thread(read_stream, response, on_event)
        if not (isinstance(response, AsyncIterator) or hasattr(response, "__aenter__")):
            return None
        events = []
        async with response if hasattr(response, "__aenter__") else contextlib.nullcontext(response) as stream:
            async for event in stream:
                events.append(as_data(event, "an event of the stream"))
                if on_event and inspect.isawaitable(shown := on_event(event)):
                    await shown
        return events

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def _wait(self, other_call: Future[None]) -> None:
        await asyncio.shield(asyncio.wrap_future(other_call))

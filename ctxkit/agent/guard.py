"""The two calls that an agent's loop makes: `step` around the model, and `call` around a tool.

The logic is written once, as coroutines that wait only in the methods that a subclass supplies. Those of `Guard`
block, so it needs no event loop. Those of `ctxkit.aio.AsyncGuard` await.
"""

import contextlib
import itertools
import json
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, Self

from ctxkit.agent.budget import Budget, Prices, PriceTable, after_reply, drawing_on, record_run
from ctxkit.agent.calls import (
    CallValidator,
    Observation,
    Result,
    as_data,
    canonical,
    describe,
    disabled_until,
    ended,
    in_words,
    loop_at_end,
    told,
    unfinished,
)
from ctxkit.agent.chat import ChatError
from ctxkit.agent.checkpoint import Checkpoint, RunSetup, SavedRun, SavedStep, changes_since, digest, repository_digest
from ctxkit.agent.limits import Ceilings, Spent, Stop
from ctxkit.agent.retries import Backoff
from ctxkit.api.replies import error_reply
from ctxkit.arguments import amount, whole_number
from ctxkit.window.formats.streams import whole_response
from ctxkit_indexers.errors import CtxkitError, UsageError

if TYPE_CHECKING:
    from ctxkit.api.repository import Repository


class Restorable(Protocol):
    def state(self) -> Any: ...

    def restore(self, state: Any, /) -> object: ...


class BaseGuard(ABC):
    """One lock covers the log, the spending and the checkpoint. It is never held while the user's code runs."""

    def __init__(
        self,
        tools: Iterable[Mapping[str, Any]] = (),
        execute: Callable[[str, dict[str, Any]], object] | None = None,
        *,
        max_steps: int | None = 50,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        max_seconds: float | None = None,
        prices: Prices | None = None,
        budget: Budget | None = None,
        retries: int = 3,
        first_wait: float = 1,
        max_repeats: int | None = 3,
        max_failures: int = 3,
        allow: Collection[str] | None = None,
        needs_approval: Collection[str] = (),
        approve: Callable[[str, dict[str, Any]], Awaitable[bool | None] | bool | None] | None = None,
        side_effects: Collection[str] = (),
        checkpoint: str | None = None,
        window: Restorable | None = None,
        prompt: str = "",
        repo: "Repository | None" = None,
    ) -> None:
        """`tools` is the list that the model is sent, and `execute(name, arguments)` runs one of them.

        With a window, give its `tools`, which include its own. A tool fails by raising, or by returning text that
        starts with `error: `. None lifts a ceiling or `max_repeats`. The waits between retries double from `first_wait`
        seconds, or follow Retry-After. `prices` has `input` and `output` per million tokens, or such a list for each
        model. `window` may be any object with a JSON-able `state()` and a `restore(state)`.
        """
        self._validator = CallValidator(tools, allow)
        if self._validator.has_own_tools and not callable(execute):
            raise UsageError("tools need `execute`, a function of a tool's name and arguments.")
        if budget is not None and not isinstance(budget, Budget):
            raise UsageError(f"budget must be a ctxkit.Budget, not {budget!r:.40}. For a number, use max_tokens.")
        self._ceilings, self._budget = Ceilings(max_steps, max_tokens, max_cost, max_seconds), budget
        self._prices = PriceTable.of(prices, max_cost, budget)
        self._backoff = Backoff(whole_number(retries, "retries", 0), amount(first_wait, "first_wait"))
        self._max_repeats = None if max_repeats is None else whole_number(max_repeats, "max_repeats", 2)
        self._max_failures = whole_number(max_failures, "max_failures", 1)
        self._gated = self._validator.known(needs_approval, "needs_approval")
        self._effects = self._validator.known(side_effects, "side_effects")
        self._execute: Any = execute
        self._approve, self._window = approve, window
        self._repo = None if checkpoint is None else repo

        offered = {name: digest(self._validator.definitions[name]) for name in self._validator.allowed}
        setting = RunSetup(digest(prompt), offered, repository_digest(self._repo))
        self._run = SavedRun(uuid.uuid4().hex, Spent(), setting, 0)
        self._log: list[Observation] = []
        self._recorded: SavedStep | None = None
        self._lock = threading.RLock()
        self._taken: set[str] = set()
        """The default keys of this step's calls that have returned or are running."""
        self._running: dict[str, Future[None]] = {}
        self._key = ContextVar[str | None]("key", default=None)
        self._started, self._closed = time.monotonic(), False
        self._approvals, self._paused = 0, 0.0
        self.warnings: tuple[str, ...] = ()
        """What has changed since the checkpoint."""
        self._checkpoint = None if checkpoint is None else Checkpoint(checkpoint)
        try:
            self.resumed = self._resume()
        except BaseException:
            self.close()
            raise

    @property
    def key(self) -> str | None:
        """Within a tool, that call's idempotency key: the same after a resume, so a service can be given it."""
        with self._lock:  # A thread that a tool starts lacks its context, but a lone call leaves no doubt.
            return self._key.get() or (next(iter(self._running)) if len(self._running) == 1 else None)

    @property
    def spent(self) -> Spent:
        """`steps`, `tokens`, `cost` and `seconds`, including those before a resume."""
        with self._lock:
            now = self._paused if self._approvals else time.monotonic()
            return replace(self._run.spent, seconds=now - self._started)

    @property
    def log(self) -> tuple[Observation, ...]:
        with self._lock:
            return tuple(self._log)

    def resolve(self, key: str, result: Result | None) -> None:
        """Settle an unfinished side effect: give its result if it happened, or None if it did not and may run."""
        with self._lock:
            self._check_open()
            if (place := self._unfinished(key)) is None or key in self._running:
                raise UsageError(f"no unfinished side effect has the key {key!r}. Use the `key` of the Stop.")
            if result is None:
                self._save(dropped=place)
                del self._log[place]
            else:
                self._record(ended(self._log[place], result))

    def discard(self) -> None:
        """Erase the checkpoint and close, so that its name starts a new run."""
        with self._lock:
            self._check_open()
            if self._checkpoint:
                self._checkpoint.erase()
            self.close()

    def close(self) -> None:
        """Let go of the checkpoint. Everything is saved already."""
        with self._lock:
            self._closed = True
            if self._checkpoint:
                self._checkpoint.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    async def _invoke(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function that may take long."""

    @abstractmethod
    async def _events(self, response: Any, on_event: Callable[[Any], object] | None) -> list[Any] | None:
        """Read a stream to its end, as JSON data. None if the response is no stream."""

    @abstractmethod
    async def _sleep(self, seconds: float) -> None: ...

    @abstractmethod
    async def _wait(self, other_call: Future[None]) -> None: ...

    def _resume(self) -> bool:
        if not (saved := self._checkpoint and self._checkpoint.load()):
            return False
        run, self._recorded, self._log = saved
        if (self._window is None) != (self._recorded.window is None):
            had = "with" if self._window is None else "without"
            raise UsageError(f"this run was checkpointed {had} a window. Resume it {had} one, or use a new name.")
        if self._window is not None:
            self._window.restore(self._recorded.window)
        self.warnings = tuple(changes_since(run.setting, self._run.setting))
        self._run = replace(run, setting=self._run.setting)
        self._started -= run.spent.seconds
        record_run(self._budget, run.id, run.spent)
        return True

    async def _step(self, ask_model: Callable[[], object], on_event: Callable[[Any], object] | None) -> Any:
        with self._lock:
            self._check_open()
            if self._recorded:
                recorded, self._recorded = self._recorded, None
                return recorded.reply
            self._check_effects()
            self._ceilings.check(self.spent)
            self._check_loops()

        async def ask() -> object:
            response = await self._invoke(ask_model)
            events = await self._events(response, on_event)
            return response if events is None else whole_response(events)

        try:
            with drawing_on(self._budget, self._charge):
                response = await self._retried(ask)
        except Exception as error:
            if isinstance(error, CtxkitError) and not isinstance(error, ChatError):
                raise  # A stop, or the window's own complaint.
            raise Stop("model_failed", in_words(error)) from error
        reply = as_data(response, "the model's response")
        await self._note_repository()
        with self._lock:
            self._taken.clear()
            self._charge(reply, steps=1)
            if self._checkpoint:
                self._save(SavedStep(reply, None if self._window is None else self._window.state()))
        return reply

    def _charge(self, reply: object, steps: int = 0) -> None:
        with self._lock:
            self._run = replace(self._run, spent=after_reply(self._run.spent, reply, self._prices, steps))
            record_run(self._budget, self._run.id, self._run.spent)

    async def _call(self, tool: str, arguments: Mapping[str, object] | str | None, key: str | None) -> Any:
        while isinstance(call := self._claim(str(tool), canonical(arguments), key), Future):
            await self._wait(call)
        try:
            return told(self._known(call) or await self._attempt(call))
        except BaseException:
            with self._lock:
                self._taken.discard(call.key)  # So that the same call, made again, has the same key.
            raise
        finally:
            with self._lock:
                self._running.pop(call.key).set_result(None)

    def _claim(self, tool: str, arguments: str, key: str | None) -> Observation | Future[None]:
        """The call with its key, or the end of the running call that has that key.

        A default key depends on the call and on how many like it came before, so the order of the calls is no matter.
        """
        with self._lock:
            self._check_open()
            if self._recorded or not (step := self._run.spent.steps):
                raise UsageError("a tool call belongs to a step. Call `step` first.")
            keys = (digest([self._run.id, step, (tool, arguments), number]) for number in itertools.count())
            default = next(each for each in keys if each not in self._taken)
            if (key := key or default) in self._running:
                return self._running[key]
            if key == default:
                self._taken.add(key)
            self._running[key] = Future()
            return Observation(step, tool, arguments, key, "unfinished")

    def _known(self, call: Observation) -> Observation | None:
        """How the call ended, if it must not run again."""
        with self._lock:
            same_key = [each for each in self._log if each.key == call.key]
            same = [each for each in same_key if (each.tool, each.arguments) == (call.tool, call.arguments)]
            if any(each.outcome in ("done", "unfinished") and each not in same for each in same_key):
                raise UsageError(f"the key {call.key!r} was used for another call. Give each side effect its own.")
            recorded = [each for each in same if each.step == call.step]
            if recorded and recorded[-1].outcome != "unfinished":
                return recorded[-1]
            if (place := self._unfinished(call.key)) is not None:
                raise unfinished(self._log[place])
            self._check_effects()
            done = next((each for each in same if each.outcome == "done"), None)
            return done and self._record(replace(done, step=call.step))

    async def _attempt(self, call: Observation) -> Observation:
        self._ceilings.check_time(self.spent.seconds)
        if objection := await self._objection(call):
            return self._record(replace(call, outcome="refused", result=error_reply(objection)))
        before = self._key.set(call.key)
        try:
            return self._record(await (self._cause_effect if call.tool in self._effects else self._observe)(call))
        finally:
            self._key.reset(before)

    async def _objection(self, call: Observation) -> str | None:
        if objection := self._validator.objection(call.tool, call.arguments):
            return objection
        if call.step <= disabled_until(self.log, call.tool, self._max_failures):
            return f"{call.tool} keeps failing, and is switched off for a few steps. Try another way."
        if call.tool not in self._gated:
            return None
        with self._clock_stopped():
            verdict = self._approve and await self._invoke(self._approve, call.tool, json.loads(call.arguments))
        if verdict is None:
            raise Stop("approval_needed", f"{describe(call)} needs approval. Go on once `approve` can say.", call.key)
        if not isinstance(verdict, bool):  # "no" is true.
            raise UsageError(f"approve must return True, False or None, not {verdict!r}.")
        return None if verdict else f"the user did not approve this call of {call.tool}. Do not repeat it."

    @contextlib.contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        """A person's time to decide is not the run's. Waits that overlap are taken off once."""
        with self._lock:
            self._paused = self._paused if self._approvals else time.monotonic()
            self._approvals += 1
        try:
            yield
        finally:
            with self._lock:
                self._approvals -= 1
                self._started += 0 if self._approvals else time.monotonic() - self._paused

    async def _observe(self, call: Observation) -> Observation:
        try:
            result = await self._retried(lambda: self._invoke(self._execute, call.tool, json.loads(call.arguments)))
        except Stop:
            raise
        except Exception as error:
            result = error_reply(in_words(error))
        return ended(call, result)

    async def _cause_effect(self, call: Observation) -> Observation:
        """Never retried: after an exception, nobody knows how far it got."""
        self._record(call)
        try:
            result = await self._invoke(self._execute, call.tool, json.loads(call.arguments))
        except Exception as error:
            raise unfinished(call, f" ({in_words(error)})") from error
        await self._note_repository()  # A run's own edits are no news when it resumes.
        return ended(call, result)

    async def _retried(self, work: Callable[[], Awaitable[object]]) -> object:
        attempt = 0
        while True:
            try:
                return await work()
            except Exception as error:
                if (wait := self._backoff.wait_after(error, attempt)) is None:
                    raise
                self._ceilings.check_time(self.spent.seconds + wait)
            await self._sleep(wait)
            attempt += 1

    def _record(self, observation: Observation) -> Observation:
        """The end of a side effect takes the place of its start."""
        with self._lock:
            place = len(self._log) if (start := self._unfinished(observation.key)) is None else start
            self._save(observed=(place, observation))
            self._log[place : place + 1] = [observation]
            return observation

    def _unfinished(self, key: str) -> int | None:
        return next((at for at, each in enumerate(self._log) if each.key == key and each.outcome == "unfinished"), None)

    def _save(
        self, step: SavedStep | None = None, observed: tuple[int, Observation] | None = None, dropped: int | None = None
    ) -> None:
        if self._checkpoint:
            try:
                self._checkpoint.save(replace(self._run, spent=self.spent), step, observed, dropped)
            except BaseException:
                self.close()  # Going on would build on something that the disk does not have.
                raise

    async def _note_repository(self) -> None:
        if self._repo is not None:
            now = await self._invoke(repository_digest, self._repo)
            with self._lock:
                self._run = replace(self._run, setting=replace(self._run.setting, repository=now))

    def _check_open(self) -> None:
        if self._closed:
            raise UsageError("this guard is closed. Make a new one, which resumes from the checkpoint.")

    def _check_effects(self) -> None:
        for each in self._log:
            if each.outcome == "unfinished" and each.key not in self._running:
                raise unfinished(each)

    def _check_loops(self) -> None:
        """Each loop is reported once, so that the caller may give the model a hint and go on."""
        times = self._max_repeats
        if times and (loop := loop_at_end(self._log[self._run.loops_reported :], times)):
            self._run = replace(self._run, loops_reported=len(self._log))
            calls = ", then ".join(map(describe, loop))
            raise Stop(
                "repeat" if len(loop) == 1 else "cycle",
                f"the model called {calls} {times} times over, and learnt nothing new. Reword the task.",
            )


class Guard(BaseGuard):
    """Bounds one run, and raises `Stop` when it may not go on. Threads may make the calls of a step at once.

    With a `checkpoint`, the same loop resumes without knowing it: the window goes back to the last step, and `step`
    and `call` return what was recorded until the loop has caught up.
    """

    def step(self, ask_model: Callable[[], object], *, on_event: Callable[[Any], object] | None = None) -> Any:
        """Check the ceilings, get the model's response with retries, count its usage, and checkpoint.

        The response is JSON data, an SDK's object or a stream, and comes back whole as JSON data. `on_event` gets
        each event of a stream as it arrives.
        """
        return _finish(self._step(ask_model, on_event))

    def call(self, tool: str, arguments: Mapping[str, object] | str | None = None, *, key: str | None = None) -> Any:
        """Run a tool if it may run, and return what to tell the model. A refusal or failure starts with `error: `.

        The result is text, unless the tool gave content blocks with an image or a file. A call that is done is not
        run again under the same `key`. By default, each call of each step has its own.
        """
        return _finish(self._call(tool, arguments, key))

    async def _invoke(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    async def _events(self, response: Any, on_event: Callable[[Any], object] | None) -> list[Any] | None:
        return read_stream(response, on_event)

    async def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def _wait(self, other_call: Future[None]) -> None:
        other_call.result()


def read_stream(response: Any, on_event: Callable[[Any], object] | None) -> list[Any] | None:
    """An SDK's stream is an iterator, or a context manager that gives one."""
    if not (isinstance(response, Iterator) or hasattr(response, "__enter__")):
        return None
    events = []
    with response if hasattr(response, "__enter__") else contextlib.nullcontext(response) as stream:
        for event in stream:
            events.append(as_data(event, "an event of the stream"))
            if on_event:
                on_event(event)
    return events


def _finish(work: Coroutine[Any, Any, Any]) -> Any:
    """Run a coroutine that never suspends."""
    try:
        work.send(None)
    except StopIteration as end:
        return end.value
    raise AssertionError("the synchronous guard awaited something")

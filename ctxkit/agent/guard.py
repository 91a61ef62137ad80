"""The two calls that an agent's loop makes: `step` around the model, and `call` around a tool."""

import json
import time
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, Self

from ctxkit.agent.calls import (
    CallValidator,
    Observation,
    as_json,
    canonical,
    describe,
    disabled_until,
    ended,
    in_words,
    loop_at_end,
    unfinished,
)
from ctxkit.agent.chat import ChatError
from ctxkit.agent.checkpoint import Checkpoint, RunSetup, SavedRun, SavedStep, changes_since, digest, repository_digest
from ctxkit.agent.limits import Ceilings, Spent, Stop, after_step
from ctxkit.agent.retries import Backoff
from ctxkit.api.tools import error_reply
from ctxkit.arguments import amount, price_list, whole_number
from ctxkit_indexers.errors import CtxkitError, UsageError

if TYPE_CHECKING:
    from ctxkit.api.repository import Repository


class Restorable(Protocol):
    def state(self) -> Any: ...

    def restore(self, state: Any, /) -> object: ...


class Guard:
    """Bounds one run, and raises `Stop` when it may not go on. For one thread at a time.

    With a `checkpoint`, the same loop resumes without knowing it: the window goes back to the last step, and `step`
    and `call` return what was recorded until the loop has caught up.
    """

    def __init__(
        self,
        tools: Iterable[Mapping[str, Any]] = (),
        execute: Callable[[str, dict[str, Any]], object] | None = None,
        *,
        max_steps: int | None = 50,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        max_seconds: float | None = None,
        prices: Mapping[str, float] | None = None,
        retries: int = 3,
        first_wait: float = 1,
        max_repeats: int | None = 3,
        max_failures: int = 3,
        allow: Collection[str] | None = None,
        needs_approval: Collection[str] = (),
        approve: Callable[[str, dict[str, Any]], bool | None] | None = None,
        side_effects: Collection[str] = (),
        checkpoint: str | None = None,
        window: Restorable | None = None,
        prompt: str = "",
        repo: "Repository | None" = None,
    ) -> None:
        """`tools` is the list that the model is sent, and `execute(name, arguments)` runs one of them."""
        self._validator = CallValidator(tools, allow)
        if self._validator.definitions and not callable(execute):
            raise UsageError("tools need `execute`, a function of a tool's name and arguments.")
        if max_cost is not None and prices is None:
            raise UsageError('max_cost needs prices per million tokens, such as {"input": 3, "output": 15}.')
        self._ceilings = Ceilings(max_steps, max_tokens, max_cost, max_seconds)
        self._prices = None if prices is None else price_list(prices, ["input", "output"])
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
        self._calls_in_step = Counter[tuple[str, str]]()
        self._started, self._closed = time.monotonic(), False
        self.key: str | None = None
        """While a tool runs, its idempotency key: the same after a resume, so a service can be given it."""
        self.warnings: tuple[str, ...] = ()
        """What has changed since the checkpoint."""
        self._checkpoint = None if checkpoint is None else Checkpoint(checkpoint)
        try:
            self.resumed = self._resume()
        except BaseException:
            self.close()
            raise

    @property
    def spent(self) -> Spent:
        """`steps`, `tokens`, `cost` and `seconds`, including those before a resume."""
        return replace(self._run.spent, seconds=time.monotonic() - self._started)

    @property
    def log(self) -> tuple[Observation, ...]:
        return tuple(self._log)

    def step(self, ask_model: Callable[[], object]) -> Any:
        """Check the ceilings, get the model's response with retries, count its usage, and checkpoint.

        The response is JSON data, or an SDK's object, and comes back as JSON data.
        """
        self._check_open()
        if self._recorded:
            recorded, self._recorded = self._recorded, None
            return recorded.reply
        self._check_effects()
        self._ceilings.check(self.spent)
        self._check_loops()
        try:
            response = self._backoff.run(ask_model, self._before_waiting)
        except Exception as error:
            if isinstance(error, CtxkitError) and not isinstance(error, ChatError):
                raise  # A stop, or the window's own complaint.
            raise Stop("model_failed", in_words(error)) from error
        reply = json.loads(as_json(response, "the model's response"))
        self._calls_in_step.clear()
        self._run = replace(self._run, spent=after_step(self._run.spent, reply, self._prices))
        if self._checkpoint:
            self._note_repository()
            self._save(SavedStep(reply, None if self._window is None else self._window.state()))
        return reply

    def call(self, tool: str, arguments: Mapping[str, object] | str | None = None, *, key: str | None = None) -> str:
        """Run a tool if it may run, and return what to tell the model. A refusal or failure starts with `error: `.

        A call that is done is not run again under the same `key`. By default, each call of each step has its own.
        """
        self._check_open()
        if self._recorded or not self._run.spent.steps:
            raise UsageError("a tool call belongs to a step. Call `step` first.")
        step, call = self._run.spent.steps, (str(tool), canonical(arguments))
        key = key or digest([self._run.id, step, call, self._calls_in_step[call]])
        asked = Observation(step, *call, key, "unfinished")
        same = [each for each in self._log if each.key == key]
        if any(each.outcome in ("done", "unfinished") and (each.tool, each.arguments) != call for each in same):
            raise UsageError(f"the key {key!r} was used for another call. Give each side effect its own.")
        recorded = [each for each in same if each.step == step and (each.tool, each.arguments) == call]
        if recorded and recorded[-1].outcome != "unfinished":
            observation = recorded[-1]
        else:
            self._check_effects()
            done = next((each for each in same if each.outcome == "done"), None)
            observation = self._record(replace(done, step=step)) if done else self._attempt(asked)
        self._calls_in_step[call] += 1
        return observation.result

    def resolve(self, key: str, result: str | None) -> None:
        """Settle an unfinished side effect: give its result if it happened, or None if it did not and may run."""
        self._check_open()
        if not (self._log and self._log[-1].outcome == "unfinished" and self._log[-1].key == key):
            raise UsageError(f"no unfinished side effect has the key {key!r}. Use the `key` of the Stop.")
        if result is None:
            self._save(dropped=len(self._log) - 1)
            self._log.pop()
        else:
            self._record(ended(self._log[-1], result))

    def discard(self) -> None:
        """Erase the checkpoint and close, so that its name starts a new run."""
        self._check_open()
        if self._checkpoint:
            self._checkpoint.erase()
        self.close()

    def close(self) -> None:
        """Let go of the checkpoint. Everything is saved already."""
        self._closed = True
        if self._checkpoint:
            self._checkpoint.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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
        return True

    def _attempt(self, call: Observation) -> Observation:
        self._ceilings.check_time(self.spent.seconds)
        if objection := self._objection(call):
            return self._record(replace(call, outcome="refused", result=error_reply(objection)))
        self.key = call.key
        try:
            return self._record(self._cause_effect(call) if call.tool in self._effects else self._observe(call))
        finally:
            self.key = None

    def _objection(self, call: Observation) -> str | None:
        if objection := self._validator.objection(call.tool, call.arguments):
            return objection
        if call.step <= disabled_until(self._log, call.tool, self._max_failures):
            return f"{call.tool} keeps failing, and is switched off for a few steps. Try another way."
        if call.tool not in self._gated:
            return None
        asked = time.monotonic()
        verdict = self._approve(call.tool, json.loads(call.arguments)) if self._approve else None
        self._started += time.monotonic() - asked  # A person's time to decide is not the run's.
        if verdict is None:
            raise Stop("approval_needed", f"{describe(call)} needs approval. Go on once `approve` can say.", call.key)
        if not isinstance(verdict, bool):  # "no" is true.
            raise UsageError(f"approve must return True, False or None, not {verdict!r}.")
        return None if verdict else f"the user did not approve this call of {call.tool}. Do not repeat it."

    def _observe(self, call: Observation) -> Observation:
        try:
            result = self._backoff.run(
                lambda: self._execute(call.tool, json.loads(call.arguments)), self._before_waiting
            )
        except Stop:
            raise
        except Exception as error:
            result = error_reply(in_words(error))
        return ended(call, result)

    def _cause_effect(self, call: Observation) -> Observation:
        """Never retried: after an exception, nobody knows how far it got."""
        self._record(call)
        try:
            result = self._execute(call.tool, json.loads(call.arguments))
        except Exception as error:
            raise unfinished(call, f" ({in_words(error)})") from error
        self._note_repository()  # A run's own edits are no news when it resumes.
        return ended(call, result)

    def _record(self, observation: Observation) -> Observation:
        # Nothing is added after an unfinished effect, so it is the last entry, and this is its end.
        place = len(self._log) - bool(self._log and self._log[-1].outcome == "unfinished")
        self._save(observed=(place, observation))
        self._log[place:] = [observation]
        return observation

    def _save(
        self, step: SavedStep | None = None, observed: tuple[int, Observation] | None = None, dropped: int | None = None
    ) -> None:
        if self._checkpoint:
            try:
                self._checkpoint.save(replace(self._run, spent=self.spent), step, observed, dropped)
            except BaseException:
                self.close()  # Going on would build on something that the disk does not have.
                raise

    def _note_repository(self) -> None:
        self._run = replace(self._run, setting=replace(self._run.setting, repository=repository_digest(self._repo)))

    def _before_waiting(self, seconds: float) -> None:
        self._ceilings.check_time(self.spent.seconds + seconds)

    def _check_open(self) -> None:
        if self._closed:
            raise UsageError("this guard is closed. Make a new one, which resumes from the checkpoint.")

    def _check_effects(self) -> None:
        if self._log and self._log[-1].outcome == "unfinished":
            raise unfinished(self._log[-1])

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

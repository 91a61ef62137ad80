"""What replies cost, and the `Budget` that several runs share."""

import contextlib
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ctxkit.agent.calls import as_data
from ctxkit.agent.limits import Ceilings, Spent, Stop
from ctxkit.arguments import price_list
from ctxkit.window.formats import read_usage
from ctxkit_indexers.errors import UsageError

T = TypeVar("T")
Prices = Mapping[str, float] | Mapping[str, Mapping[str, float]]
"""Per million tokens: one list for every model, or a list for each by its name."""

_DATE = re.compile(r"[-@]\d{4}-?\d\d-?\d\d$")
_ANY_MODEL = "*"
_STEP = ContextVar[tuple["Budget | None", Callable[[object], None]] | None]("step", default=None)
"""The budget of the guard whose step is under way, and how to charge that guard."""


@dataclass(frozen=True, slots=True)
class PriceTable:
    by_model: Mapping[str, Mapping[str, float]]

    @staticmethod
    def of(prices: Any, max_cost: float | None, budget: "Budget | None" = None) -> "PriceTable":
        if prices is not None:
            is_by_model = isinstance(prices, Mapping) and any(isinstance(each, Mapping) for each in prices.values())
            lists = prices if is_by_model else {_ANY_MODEL: prices}
            return PriceTable({model: price_list(each, ["input", "output"]) for model, each in lists.items()})
        table = budget._prices if budget else PriceTable({})
        if max_cost is not None and not table.by_model:
            raise UsageError('max_cost needs prices per million tokens, such as {"input": 3, "output": 15}.')
        return table

    def find(self, model: str) -> Mapping[str, float] | None:
        """A response names a dated version of the model that was asked for. A mere prefix may be a dearer model."""
        return self.by_model.get(model) or self.by_model.get(_DATE.sub("", model)) or self.by_model.get(_ANY_MODEL)


def after_reply(spent: Spent, reply: object, table: PriceTable, steps: int) -> Spent:
    usage = read_usage(reply) or {}
    model = str(reply.get("model", "")) if isinstance(reply, dict) else ""
    prices = table.find(model)
    cost = sum(prices[kind] * count for kind, count in usage.items()) / 1e6 if prices else 0.0
    unpriced = (model,) if usage and table.by_model and not prices else ()
    return _sum(spent, Spent(steps, sum(usage.values()), cost, 0, int(not usage), unpriced))


def _sum(one: Spent, other: Spent) -> Spent:
    return replace(
        one,
        steps=one.steps + other.steps,
        tokens=one.tokens + other.tokens,
        cost=one.cost + other.cost,
        unmetered=one.unmetered + other.unmetered,
        unpriced=tuple(sorted({*one.unpriced, *other.unpriced})),
    )


class Budget:
    """Ceilings on the tokens and cost of several guards, and of other calls to a model. Threads may share it."""

    def __init__(
        self, *, max_tokens: int | None = None, max_cost: float | None = None, prices: Prices | None = None
    ) -> None:
        self._ceilings = Ceilings(None, max_tokens, max_cost, None, "the shared budget")
        self._prices: PriceTable = PriceTable.of(prices, max_cost)
        self._lock = threading.Lock()
        self._runs: dict[str, Spent] = {}
        self._outside_runs = Spent()

    @property
    def spent(self) -> Spent:
        """The sum over all that drew on it, with what a resumed run had spent before. It counts no seconds."""
        with self._lock:
            total = self._outside_runs
            for spent in self._runs.values():
                total = _sum(total, spent)
            return total

    def spend(self, ask_model: Callable[[], T]) -> T:
        """Check the ceilings, get a response and count it, as for a window's summariser. It is returned as it came.

        Within the step of a guard that has this budget, it counts as that run's spending, and is checkpointed with it.
        """
        self._check()
        response = ask_model()
        reply = as_data(response, "the model's response")
        if (step := _STEP.get()) and step[0] is self:
            step[1](reply)
        else:
            with self._lock:
                self._outside_runs = after_reply(self._outside_runs, reply, self._prices, 0)
            self._after_spending()
        return response

    def _check(self) -> None:
        self._ceilings.check(self.spent)

    def _after_spending(self) -> None:
        """For a share, which passes its spending on."""


class Share(Budget):
    """One worker's use of a budget. It has the whole's ceilings and prices, and its `spent` is the worker's alone."""

    def __init__(self, whole: Budget, name: str, on_spending: Callable[[Spent], None]) -> None:
        super().__init__()
        self._whole, self._name, self._on_spending, self._prices = whole, name, on_spending, whole._prices
        self._passing_on = threading.Lock()
        self.is_closed = False
        """Set when nobody waits for the worker any longer, so that its next step stops it."""

    def _check(self) -> None:
        if self.is_closed:
            raise Stop("time", "this worker's job has ended. Return, and write nothing more.")
        self._whole._check()

    def _after_spending(self) -> None:
        with self._passing_on:
            record_run(self._whole, self._name, spent := self.spent)
            self._on_spending(spent)


def check_ceilings(budget: Budget) -> None:
    """Raises `Stop` if the budget is used up."""
    budget._check()


def record_run(budget: Budget | None, run: str, spent: Spent) -> None:
    """By the run's id, so that a run which resumes in the same process is counted once."""
    if budget:
        with budget._lock:
            budget._runs[run] = spent
        budget._after_spending()


@contextlib.contextmanager
def drawing_on(budget: Budget | None, charge: Callable[[object], None]) -> Iterator[None]:
    """Around a guard's step. Raises `Stop` if the budget is used up."""
    if budget:
        budget._check()
    before = _STEP.set((budget, charge))
    try:
        yield
    finally:
        _STEP.reset(before)

"""What a run has used, its ceilings, and the `Stop` that is raised when it may not go on."""

from dataclasses import dataclass
from typing import Literal

from ctxkit.arguments import amount
from ctxkit_indexers.errors import CtxkitError

Reason = Literal[
    "steps",
    "tokens",
    "cost",
    "time",
    "no_usage",
    "no_price",
    "repeat",
    "cycle",
    "model_failed",
    "approval_needed",
    "unfinished_effect",
    "conflict",
    "checkpoint_failed",
]


class Stop(CtxkitError):
    """Raised by a guard. `reason` is for code, and the message for people."""

    def __init__(self, reason: Reason, message: str, key: str | None = None) -> None:
        super().__init__(reason, message, key)  # All three, so that it can be pickled.
        self.reason, self.key = reason, key
        """`key` is the idempotency key of the call that it is about, if any."""

    def __str__(self) -> str:
        return str(self.args[1])


@dataclass(frozen=True, slots=True)
class Spent:
    steps: int = 0
    tokens: int = 0
    cost: float = 0
    seconds: float = 0
    unmetered: int = 0
    """Replies that did not say what they used."""
    unpriced: tuple[str, ...] = ()
    """The models whose replies are missing from `cost`, because the prices do not name them."""


@dataclass(frozen=True, slots=True)
class Ceilings:
    steps: int | None
    tokens: int | None
    cost: float | None
    seconds: float | None
    holder: str = "the run"

    def __post_init__(self) -> None:
        for name in ("steps", "tokens", "cost", "seconds"):
            if (ceiling := getattr(self, name)) is not None:
                amount(ceiling, f"max_{name}")

    def check(self, spent: Spent) -> None:
        if spent.unmetered and (self.tokens is not None or self.cost is not None):
            raise Stop(
                "no_usage",
                "a reply has no `usage`, so tokens and cost cannot be counted. Return the model's whole response, "
                "or drop those ceilings.",
            )
        if spent.unpriced and self.cost is not None:
            models = ", ".join(map(repr, spent.unpriced))
            raise Stop(
                "no_price", f"there is no price for the model {models}. Add it and start anew, or drop max_cost."
            )
        self._check("steps", spent.steps, self.steps, "steps")
        self._check("tokens", spent.tokens, self.tokens, "tokens")
        self._check("cost", spent.cost, self.cost, "in cost")
        self.check_time(spent.seconds)

    def check_time(self, seconds: float) -> None:
        self._check("time", round(seconds, 3), self.seconds, "seconds")

    def _check(self, reason: Reason, used: float, ceiling: float | None, unit: str) -> None:
        if ceiling is not None and used >= ceiling:
            raise Stop(reason, f"{self.holder} reached its ceiling of {ceiling:.10g} {unit}. Raise it to go on.")

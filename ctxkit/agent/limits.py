"""What a run has used, and its ceilings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from ctxkit.arguments import amount
from ctxkit_indexers.errors import CtxkitError

# Why a run may not go on.

Reason = Literal[
    "steps",
    "tokens",
    "cost",
    "time",
    "no_usage",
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


@dataclass(frozen=True, slots=True)
class Ceilings:
    steps: int | None
    tokens: int | None
    cost: float | None
    seconds: float | None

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
        _check("steps", spent.steps, self.steps, "steps")
        _check("tokens", spent.tokens, self.tokens, "tokens")
        _check("cost", spent.cost, self.cost, "in cost")
        self.check_time(spent.seconds)

    def check_time(self, seconds: float) -> None:
        _check("time", round(seconds, 3), self.seconds, "seconds")


def _check(reason: Reason, used: float, ceiling: float | None, unit: str) -> None:
    if ceiling is not None and used >= ceiling:
        raise Stop(reason, f"the run reached its ceiling of {ceiling:.10g} {unit}. Raise it to go on.")


def after_step(spent: Spent, reply: object, prices: Mapping[str, float] | None) -> Spent:
    usage = usage_of(reply) or {}
    cost = sum(prices[kind] * count for kind, count in usage.items()) / 1e6 if prices else 0.0
    return replace(
        spent,
        steps=spent.steps + 1,
        tokens=spent.tokens + sum(usage.values()),
        cost=spent.cost + cost,
        unmetered=spent.unmetered + (not usage),
    )


def usage_of(reply: object) -> dict[str, int] | None:
    """Tokens by price, from a response of OpenAI's Chat Completions or Responses API, or of Anthropic's Messages."""
    usage = reply.get("usage") if isinstance(reply, dict) else None
    read, written = _count(usage, "prompt_tokens", "input_tokens"), _count(usage, "completion_tokens", "output_tokens")
    if not isinstance(usage, dict) or read is None or written is None:
        return None
    # OpenAI counts cached tokens within the input, and Anthropic beside it.
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    cached, stored = _count(details, "cached_tokens") or 0, _count(details, "cache_write_tokens") or 0
    fresh = max(read - cached - stored, 0)
    if "prompt_tokens" not in usage:
        cached += _count(usage, "cache_read_input_tokens") or 0
        stored += _count(usage, "cache_creation_input_tokens") or 0
    return {"input": fresh, "output": written, "cached": cached, "cache_write": stored}


def _count(usage: Any, *names: str) -> int | None:
    counts = (usage.get(name) for name in names) if isinstance(usage, dict) else ()
    return next((count for count in counts if isinstance(count, int) and count >= 0), None)

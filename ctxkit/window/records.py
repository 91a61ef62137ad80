"""What `Window.build` gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Cut:
    """Something that this build left out or shortened."""

    slice: str
    what: str
    why: str
    tokens: int
    handle: str | None = None
    """For `Window.recall_cut`."""


@dataclass(frozen=True, slots=True)
class Report:
    tokens: int
    """Of the whole input, with message overhead and the margin. Never above `limit - reserve`."""
    limit: int
    reserve: int
    slices: Mapping[str, int] = field(hash=False)
    cuts: tuple[Cut, ...] = ()
    compacted: bool = False
    cached_tokens: int = 0
    """Expected: the prefix shared with the request before."""
    cost: float | None = None
    """Of the input, if prices were given."""
    estimated: bool = False
    margin: float = 0
    warnings: tuple[str, ...] = ()

    @property
    def cached_share(self) -> float:
        return self.cached_tokens / self.tokens if self.tokens else 0

    def __str__(self) -> str:
        estimate = f" (an estimate, with a margin of {self.margin:.0%})" if self.estimated else ""
        cost = "" if self.cost is None else f", input cost {self.cost:.4f}"
        lines = [f"{self.tokens:,} of {self.limit:,} tokens{estimate}, {self.cached_share:.0%} cached{cost}"]
        lines += [f"  {name:<8}{tokens:>8,}" for name, tokens in {**self.slices, "reserve": self.reserve}.items()]
        for cut in self.cuts:
            handle = f" (handle {cut.handle})" if cut.handle else ""
            lines.append(f"cut {cut.tokens:,} from {cut.slice}: {cut.what}: {cut.why}{handle}")
        return "\n".join([*lines, *(f"warning: {warning}" for warning in self.warnings)])


class Request(dict[str, Any]):
    """Keyword arguments for the provider's SDK: `messages`, and `tools` and `system` where there are any."""

    report: Report

    @property
    def messages(self) -> list[Any]:
        messages: list[Any] = self["input" if "input" in self else "messages"]
        return messages

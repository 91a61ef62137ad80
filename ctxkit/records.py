"""What callers get back. Paths are relative and POSIX; lines are 1-based and inclusive."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, slots=True)
class Hit:
    """A unit that a query found."""

    path: str
    start_line: int
    end_line: int
    score: float
    """The estimated chance that it is needed."""
    name: str = ""
    kind: str = ""
    why: Mapping[str, float] = field(default_factory=dict, hash=False)
    """The signals that spoke most for it, with their values."""


class Hits(list[Hit]):
    """A list of hits, best first, with whatever was degraded on the way."""

    def __init__(self, hits: Iterable[Hit] = (), warnings: Iterable[str] = ()) -> None:
        super().__init__(hits)
        self.warnings = tuple(dict.fromkeys(warnings))


@dataclass(frozen=True, slots=True)
class Span:
    """A run of whole lines that a pack shows verbatim."""

    path: str
    start_line: int
    end_line: int
    form: Literal["body", "signature"]
    score: float
    why: Mapping[str, float] = field(hash=False)
    name: str
    """Of its likeliest unit, which also gives `score` and `why`."""
    tokens: int
    """What its lines cost, counted piece by piece and without the frame."""


@dataclass(frozen=True, slots=True)
class Lead:
    """Lines that a pack names but does not show, for a reader who can ask for them."""

    path: str
    start_line: int
    end_line: int
    name: str
    """Of the likeliest unit in those lines, as the text gives it."""


@dataclass(frozen=True, slots=True)
class Pack:
    text: str
    tokens: int
    """The exact count of `text`. Never above `budget`."""
    budget: int
    warnings: tuple[str, ...]
    spans: tuple[Span, ...]
    """In the order of the text."""
    tokenizer: str
    near_misses: tuple[Hit, ...]
    """The likeliest units whose bodies were left out."""
    loaded: tuple[Span, ...] = ()
    """In a session, what the pack would show had it not been given earlier. Best first."""
    leads: tuple[Lead, ...] = ()
    """If they were asked for, the likeliest places that are not shown. In the order of the text."""
    confidence: float | None = None
    """The estimated chance that the reader now has every line that the query needs. None except from `pack`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Status:
    root: str
    files: int
    units: int
    tokens: int
    """An estimate, good to about 5%."""
    languages: Mapping[str, int]
    """Files in each language, most first."""
    views: Mapping[str, str]
    """What each view holds, in words."""
    vector_coverage: float
    """From 0 to 1: the share of the units that should have a vector which have one."""
    skipped: Mapping[str, str]
    """By path, why a file is left out or was split as plain text."""
    warnings: tuple[str, ...]

"""A call of `pack`, as the caller made it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ctxkit.config.settings import Format
from ctxkit.pack.draft import Given
from ctxkit.pack.sources import Sources
from ctxkit.plugins import Tokenizer
from ctxkit_indexers.store import Snapshot

TokenizerChoice = str | Tokenizer | Callable[[str], int]


@dataclass(frozen=True, slots=True)
class PackRequest:
    """None stands for the config's value. It may be answered more than once."""

    query: str
    budget: int | None = None
    first: Sequence[str] = ()
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    format: Format | None = None
    strategy: str | None = None
    tokenizer: TokenizerChoice | None = None
    leads: bool = False
    given: Callable[[Snapshot, Sources], Given] | None = None
    """From a session: what its agent already has of the files as they are now."""

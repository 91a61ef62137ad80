"""Warnings as typed records. Any stage may `warn`; the call that a user made gathers them, and renders them once.

The gatherer lives in a context variable, so each thread and each asyncio task has its own.
"""

import contextlib
import logging
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

Kind = Literal["config", "files", "index", "vectors", "tokenizer", "query", "budget", "secret", "memory", "trace"]
"""What a warning is about. Code may branch on this, and never on a message's wording."""


@dataclass(frozen=True, slots=True)
class Notice:
    kind: Kind
    message: str
    """The cause and the remedy, in words for the user."""


_gathered: ContextVar[list[Notice] | None] = ContextVar("notices", default=None)


def warn(kind: Kind, message: str) -> None:
    repeat([Notice(kind, message)])


def repeat(notices: Iterable[Notice]) -> None:
    """Give warnings that were kept from earlier work. Where nobody gathers them, they are logged and not lost."""
    if (gathered := _gathered.get()) is not None:
        gathered.extend(notices)
    else:
        for notice in notices:
            logging.getLogger("ctxkit").warning("%s", notice.message)


@contextlib.contextmanager
def gather() -> Iterator[list[Notice]]:
    """Collect the warnings of this block. An enclosing block sees only those that are passed to `repeat`."""
    gathered: list[Notice] = []
    token = _gathered.set(gathered)
    try:
        yield gathered
    finally:
        _gathered.reset(token)


def messages(notices: Iterable[Notice]) -> tuple[str, ...]:
    """The public form: each message once, in the order of first occurrence."""
    return tuple(dict.fromkeys(notice.message for notice in notices))

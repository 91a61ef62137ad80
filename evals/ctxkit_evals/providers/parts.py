"""The user's own ranker, retrievers and embedder, each named as `module:object`."""

import inspect
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ctxkit import UsageError

_MEMBERS = {"ranker": ("score",), "retriever": ("name", "retrieve"), "embedder": ("name", "embed")}


class Parts:
    def __init__(self, ranker: str = "", retrievers: Sequence[str] = (), embedder: str = "") -> None:
        self.ranker = _part("ranker", ranker) if ranker else None
        self.retrievers = [_part("retriever", name) for name in retrievers]
        self.embedder = _part("embedder", embedder) if embedder else None

    def prepare(self, root: Path) -> None:
        """Tell the parts that ask for it which folder the next queries are about."""
        for part in (self.ranker, *self.retrievers, self.embedder):
            if prepare := getattr(part, "prepare", None):
                prepare(root)


def resolved(name: str, context: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        remedy = "Write it as module:name, and install the module or put its folder on PYTHONPATH."
        raise UsageError(f"{context}: cannot load {name} ({error}). {remedy}") from error


def _part(role: str, name: str) -> Any:
    """A class or a function is called to make it."""
    part = resolved(name, role)
    if inspect.isclass(part) or inspect.isroutine(part):
        try:
            part = part()
        except TypeError as error:
            raise UsageError(f"{role}: cannot call {name} ({error}). It must need no arguments.") from error
    if lacking := [member for member in _MEMBERS[role] if not hasattr(part, member)]:
        raise UsageError(f"{role}: {name} has no {' or '.join(lacking)}. Add that.")
    return part

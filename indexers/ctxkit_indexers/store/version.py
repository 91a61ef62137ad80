"""The version of everything in the cache. An index of another version is rebuilt, never migrated."""

import contextlib
import functools
import os
import sys

from ctxkit_indexers.views.registry import VIEWS

FORMAT = 2
"""Raise it when a stored layout changes, or what is stored for the same file: units, terms, roles or imports."""


def index_version() -> str:
    """The version of a snapshot: that of the analyses that it was built from, and that of each view."""
    return " ".join([analysis_version(), *(f"{view.name}-view-{view.version}" for view in VIEWS)])


@functools.cache
def analysis_version() -> str:
    """The format, and the parsers that would be imported: a new grammar may split the same file differently."""
    from ctxkit_indexers.chunking.grammars import GRAMMARS

    used, installed = {"tree_sitter", *(module for module, _, _ in GRAMMARS.values())}, dict[str, str]()
    for folder in sys.path:
        with contextlib.suppress(OSError):
            # Folder names carry the versions, and listing them is far quicker than importlib.metadata.
            for name in sorted(name for name in os.listdir(folder) if name.endswith(".dist-info")):
                if (package := name.partition("-")[0]) in used:
                    installed.setdefault(package, name.removesuffix(".dist-info"))
    return " ".join([f"format-{FORMAT}", *sorted(installed.values())])


def difference_from(other: str) -> str:
    """What another index's version had, and what there is in its place."""
    then, now = set(other.split()), set(index_version().split())
    had, has = (", ".join(sorted(only)[:3]) or "none" for only in (then - now, now - then))
    return f"then {had}; now {has}"

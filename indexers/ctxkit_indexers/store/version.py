"""The version of everything in the cache. An index of another version is rebuilt, never migrated."""

import contextlib
import functools
import os
import sys
import zlib
from pathlib import Path

from ctxkit_indexers.languages.registry import GRAMMARS
from ctxkit_indexers.models.static import static_embedder
from ctxkit_indexers.views.registry import VIEWS

FORMAT = 2
"""Raise it when the layout of what `store` or `build` writes changes. Other changes are found by `_code_checksum`."""
_ANALYSING_PACKAGES = ("source", "languages", "chunking", "views")


def index_version() -> str:
    """The version of a snapshot: that of the analyses that it was built from, its views and its static vectors."""
    return " ".join([analysis_version(), *(f"{view.name}-view" for view in VIEWS), static_embedder().name])


@functools.cache
def analysis_version() -> str:
    """The format, our own code and the parsers that would be imported: each may split the same file differently."""
    used, installed = {"tree_sitter", *(grammar.module for grammar in GRAMMARS.values())}, dict[str, str]()
    for folder in sys.path:
        with contextlib.suppress(OSError):
            # Folder names carry the versions, and listing them is far quicker than importlib.metadata.
            for name in sorted(name for name in os.listdir(folder) if name.endswith(".dist-info")):
                if (package := name.partition("-")[0]) in used:
                    installed.setdefault(package, name.removesuffix(".dist-info"))
    return " ".join(
        [f"format-{FORMAT}", f"code-{_code_checksum(Path(__file__).parents[1]):08x}", *sorted(installed.values())]
    )


def difference_from(other: str) -> str:
    """What another index's version had, and what there is in its place."""
    then, now = set(other.split()), set(index_version().split())
    had, has = (", ".join(sorted(only)[:3]) or "none" for only in (then - now, now - then))
    return f"then {had}; now {has}"


def _code_checksum(package: Path) -> int:
    """Of the code and the queries that decide what is stored for a file. Line endings differ between checkouts."""
    crc = 0
    for name in _ANALYSING_PACKAGES:
        for folder, folders, files in os.walk(package / name):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for file in sorted(files):
                if file.endswith((".py", ".scm")) and not file.startswith("."):
                    crc = zlib.crc32(Path(folder, file).read_bytes().replace(b"\r\n", b"\n"), crc)
    return crc

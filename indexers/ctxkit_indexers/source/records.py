"""What finding and reading files produces."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum

Stamp = tuple[int, int, int, int]
"""Size, mtime in ns, ctime in ns and inode, each within int64. A plain tuple, because every scan makes one a file."""


class Role(IntEnum):
    """What a file is for, judged from its path."""

    SOURCE = 0
    TEST = 1
    DOC = 2
    CONFIG = 3
    EXAMPLE = 4
    VENDORED = 5
    DATA = 6


@dataclass(frozen=True, slots=True)
class SourceRules:
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    max_file_bytes: int = 2_000_000
    max_files: int = 200_000
    follow_links: bool = False
    keep: tuple[str, ...] = ()
    """Globs of files to index even if they look generated or minified."""
    read_as: tuple[tuple[str, str], ...] = ()
    """Endings of names in lower case, longest first, each with the extension of the language to read them in."""
    unignore: tuple[str, ...] = ()
    """Files and folders to index even if they are ignored. Each is a path from the root that ends in a slash."""


@dataclass(frozen=True, slots=True)
class Listing:
    """A tree at one moment, by relative POSIX path."""

    files: Mapping[str, Stamp]
    skipped: Mapping[str, str]
    warnings: tuple[str, ...] = ()
    emptied_by_rules: bool = False
    """Whether globs or ignore rules left no file. One of the warnings then names them."""


@dataclass(frozen=True, slots=True)
class Skip:
    """Why a file is not indexed, in a few words."""

    reason: str

"""Read a listed file, which may have turned into anything since it was listed."""

import os
import stat
from pathlib import Path

from ctxkit_indexers.source import skips
from ctxkit_indexers.source.records import Skip, SourceRules

_NO_FOLLOW = getattr(os, "O_NOFOLLOW", 0)
_FILE = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOCTTY", 0) | getattr(os, "O_BINARY", 0)
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | getattr(os, "O_DIRECTORY", 0)
_CAN_DESCEND = bool(_NO_FOLLOW) and os.open in os.supports_dir_fd
_OUTSIDE = Skip("outside the root")


def read_bytes(root: Path, path: str, rules: SourceRules) -> bytes | Skip:
    parts = path.split("/")
    if ".." in parts or "" in parts or os.path.splitdrive(path)[0] or (os.sep != "/" and os.sep in path):
        return _OUTSIDE
    if skips.is_secret(path):
        return Skip(skips.SECRET)
    try:
        opened = _open(root, parts, rules.follow_links)
        if isinstance(opened, Skip):
            return opened
        try:
            return _read(opened, skips.size_limit(path, rules))
        finally:
            os.close(opened)
    except (FileNotFoundError, NotADirectoryError):
        return Skip("vanished")
    except (OSError, ValueError):
        return Skip(skips.UNREADABLE)


def read_whole(path: str) -> bytes | None:
    """A file of git's, or an ignore file. None unless it is a readable regular file of a plausible size."""
    try:
        descriptor = os.open(path, _FILE)
        try:
            data = _read(descriptor, 1 << 28)
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        return None
    return None if isinstance(data, Skip) else data


def _open(root: Path, parts: list[str], follow_links: bool) -> int | Skip:
    if _CAN_DESCEND:
        try:
            return _open_through_no_link(root, parts)
        except FileNotFoundError:
            raise
        except OSError:
            pass  # Probably a link, though systems differ in how they say so.
    target = Path(os.path.realpath(root.joinpath(*parts)))
    if not follow_links and not target.is_relative_to(os.path.realpath(root)):
        return _OUTSIDE
    if skips.is_secret_target(target.as_posix()):
        return Skip(skips.SECRET)
    return os.open(target, _FILE | _NO_FOLLOW)


def _open_through_no_link(root: Path, parts: list[str]) -> int:
    """One step at a time, so that no link can be swapped in between a check and the opening."""
    folder = os.open(root, _FOLDER)
    try:
        for part in parts[:-1]:
            parent, folder = folder, os.open(part, _FOLDER | _NO_FOLLOW, dir_fd=folder)
            os.close(parent)
        return os.open(parts[-1], _FILE | _NO_FOLLOW, dir_fd=folder)
    finally:
        os.close(folder)


def _read(descriptor: int, limit: int) -> bytes | Skip:
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        return Skip(skips.NOT_REGULAR)
    if status.st_size > limit:
        return Skip(skips.too_large(limit))
    data = os.read(descriptor, status.st_size + 1)
    if len(data) != status.st_size:  # It is being written, or the read was cut short.
        while len(data) <= limit and (more := os.read(descriptor, 1 << 20)):
            data += more
    return data if len(data) <= limit else Skip(skips.too_large(limit))

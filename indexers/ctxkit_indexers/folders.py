"""Where ctxkit keeps what it can build again, and what it cannot."""

import contextlib
import os
import time
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

import platformdirs
from filelock import FileLock, Timeout

from ctxkit_indexers.notices import warn
from ctxkit_indexers.system import remove_tree

UNUSED_FOR = 30 * 24 * 3600
"""Seconds after which a cached folder that nobody uses is removed."""
_REMOVED = "removed-"


def cache_folder() -> Path:
    named = os.environ.get("CTXKIT_CACHE_DIR")
    return Path(os.path.expanduser(named or platformdirs.user_cache_dir("ctxkit", appauthor=False))).absolute()


def data_folder() -> Path:
    named = os.environ.get("CTXKIT_DATA_DIR")
    return Path(os.path.expanduser(named or platformdirs.user_data_dir("ctxkit", appauthor=False))).absolute()


def warn_unsaved(what: Literal["index", "vectors"], error: OSError) -> None:
    warn(
        what,
        f"the {what} could not be saved ({error.strerror or error}), so the next run will repeat this work. "
        "Free some space or set CTXKIT_CACHE_DIR.",
    )


def remove_unused(folders: Iterable[Path], lock_of: Callable[[Path], Path] | None = None, marker: str = "") -> None:
    """Remove those cached folders that have not been touched for `UNUSED_FOR`. One that resists stays for next time.

    `lock_of` names the lock file of a folder's users, and `marker` the path in it whose time tells its last use.
    """
    for folder in list(folders):
        with contextlib.suppress(OSError):  # A lock's Timeout is one too.
            if folder.name.startswith(_REMOVED):  # An earlier removal was cut short.
                remove_tree(folder)
            elif folder.is_dir() and _is_unused(folder / marker):
                _remove(folder, lock_of(folder) if lock_of else None, marker)


def _remove(folder: Path, lock: Path | None, marker: str) -> None:
    if lock and lock.parent == folder:  # Windows can neither move nor empty a folder while its lock is held.
        with FileLock(lock, timeout=0):
            remove_tree(folder, ignore_errors=True)
        folder.rmdir()
        return
    with FileLock(lock, timeout=0) if lock else contextlib.nullcontext():
        if _is_unused(folder / marker):  # It may have been used just before the lock was taken.
            # It is moved away first, so that a half-deleted folder never passes for a whole one.
            remove_tree(folder.rename(folder.with_name(_REMOVED + uuid.uuid4().hex + folder.suffix)))


def _is_unused(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > UNUSED_FOR


def take_slot(home: Path) -> tuple[Path, FileLock]:
    """The first folder in `home` that no one holds, which may not exist yet, and the lock that now holds it.

    Its path is stable, so that its files and indexes serve the next run.
    """
    home.mkdir(parents=True, exist_ok=True)
    slot = 0
    while True:
        lock = FileLock(home / f"{slot}.lock", thread_local=False)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            slot += 1
        else:
            return home / str(slot), lock


def keep_only(root: Path, is_wanted: Callable[[str, os.DirEntry[str]], bool]) -> set[str]:
    """Remove the other files and links, and the folders left empty. Returns the paths kept, from the root."""
    kept: set[str] = set()

    def sweep(folder: str, prefix: str) -> None:
        for entry in list(os.scandir(folder)):
            path = prefix + entry.name
            if entry.is_dir(follow_symlinks=False):
                sweep(entry.path, path + "/")
                if not os.listdir(entry.path):
                    os.rmdir(entry.path)
            elif is_wanted(path, entry):
                kept.add(path)
            else:
                os.unlink(entry.path)

    sweep(str(root), "")
    return kept

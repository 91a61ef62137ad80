"""Where ctxkit keeps what it can build again, and what it cannot."""

import os
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout


def cache_folder() -> Path:
    named = os.environ.get("CTXKIT_CACHE_DIR")
    return Path(os.path.expanduser(named or platformdirs.user_cache_dir("ctxkit", appauthor=False))).absolute()


def data_folder() -> Path:
    named = os.environ.get("CTXKIT_DATA_DIR")
    return Path(os.path.expanduser(named or platformdirs.user_data_dir("ctxkit", appauthor=False))).absolute()


# Working folders with stable paths, so that their files and indexes serve the next run. One process holds each.


def take_slot(home: Path) -> tuple[Path, FileLock]:
    """The first folder in `home` that no one holds, which may not exist yet, and the lock that now holds it."""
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

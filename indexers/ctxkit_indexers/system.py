"""What differs between operating systems: replacing files, spelling paths, and finding and ending programs.

Windows refuses to replace, move or remove a file while anyone has it open, even a virus scanner, so each is retried.
"""

import contextlib
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import time
import unicodedata
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath, PureWindowsPath
from typing import BinaryIO, TypeVar

T = TypeVar("T")

DRAFTS = "*.draft"
"""The glob for what a killed writer leaves beside its file."""
_PATIENCE_SECONDS = 3.0 if os.name == "nt" else 0.0


@contextlib.contextmanager
def replacing(path: Path, *, mode: int = 0o666, synced: bool = True) -> Iterator[BinaryIO]:
    """Write a file so that readers see the old one or the whole new one. A link is replaced, not followed.

    Unless it is `synced`, that holds when a process dies but not when the power fails.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with open(draft, "x+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            if synced:
                file.flush()
                os.fsync(file.fileno())
        move(draft, path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_whole(path: Path, data: bytes, *, mode: int = 0o666, synced: bool = True) -> None:
    with replacing(path, mode=mode, synced=synced) as file:
        file.write(data)


def move(source: Path, target: Path) -> None:
    """In one step. A file takes the place of another; a folder needs a free name."""
    with_retries(lambda: os.replace(source, target))


def remove_tree(folder: Path, *, ignore_errors: bool = False) -> None:
    """With its read-only files, such as git's objects, which Windows does not remove. A missing folder is no error."""

    def again(remove: Callable[..., object], path: str, error: BaseException) -> None:
        with contextlib.suppress(OSError if ignore_errors else FileNotFoundError):
            if not isinstance(error, PermissionError) or remove not in (os.unlink, os.rmdir):
                raise error
            if not os.path.islink(path):
                os.chmod(path, os.lstat(path).st_mode | stat.S_IWRITE)
            if ignore_errors:
                remove(path)
            else:
                with_retries(lambda: remove(path))

    if sys.version_info >= (3, 12):
        shutil.rmtree(folder, onexc=again)
    else:
        shutil.rmtree(folder, onerror=lambda remove, path, info: again(remove, path, info[1]))


def with_retries(action: Callable[[], T]) -> T:
    """Outwait another program's hold on a file. Windows reports one just as it does a lack of permission."""
    deadline, pause = time.monotonic() + _PATIENCE_SECONDS, 0.001
    while True:
        try:
            return action()
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(pause)
        pause = min(2 * pause, 0.05)


_NOT_A_WINDOWS_NAME = re.compile(
    r'[<>:"|?*\x00-\x1f]|[. ]$|^(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[1-9¹²³]) *(?:\.|$)', re.IGNORECASE
)


def real_path(path: str | os.PathLike[str]) -> Path:
    """Absolute, through no link, and spelled as it is stored. On macOS `realpath` keeps the case that it is given."""
    real = Path(os.path.realpath(path))
    return real.anchor / as_stored(Path(real.anchor), real.relative_to(real.anchor))


def as_stored(folder: Path, path: Path) -> Path:
    """A path below the folder, with the case and the form of accents that its folders list."""
    if leads_out(path):
        return path
    names = list(path.parts)
    for at, name in enumerate(names):
        if not os.path.lexists(folder / name):
            break
        names[at] = _listed_name(folder, name)
        folder /= name
    return Path(*names)


def leads_out(path: PurePath) -> bool:
    """Whether a normalised path leaves the folder that it is joined to. `C:x` and `\\x` do, and are not absolute."""
    return bool(path.anchor) or ".." in path.parts


def is_on_another_share(path: PurePath, root: PurePath) -> bool:
    """Ask before looking at such a path: Windows would contact its host, and offer it the user's credentials."""
    if not isinstance(path, PureWindowsPath) or not str(path).startswith(("\\\\", "\\??\\")):
        return False
    return not path.drive or path.drive.lower() != root.drive.lower()


def can_be_stored(path: PurePath) -> bool:
    """Windows takes `aux.c` for a device, `a:b` for a stream of `a`, and `a.` for `a`."""
    return not (isinstance(path, PureWindowsPath) and any(map(_NOT_A_WINDOWS_NAME.search, path.parts)))


def _listed_name(folder: Path, name: str) -> str:
    others = {name.swapcase(), unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)} - {name}
    if not any(os.path.lexists(folder / other) for other in others):
        return name  # Which spares most file systems the listing.
    try:
        listed = os.listdir(folder)
    except OSError:
        return name
    return name if name in listed else next((each for each in listed if _folded(each) == _folded(name)), name)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


_POLL_SECONDS = 0.5
_SUFFIXES = (".exe", ".cmd") if os.name == "nt" else ("",)

NO_WINDOW: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)
"""Popen's `creationflags`. Under an editor, Windows would otherwise open a console for each child."""


def find_program(name: str, *, script: bool = False) -> str | None:
    """Its absolute path on the PATH. Windows and `shutil.which` look in the working folder first: a repository.

    Only a `script` may be a batch file, whose arguments Windows passes through a shell.
    """
    for folder in os.get_exec_path():
        for suffix in _SUFFIXES if script else _SUFFIXES[:1]:
            path = os.path.join(folder.strip('"'), name + suffix)
            if os.path.isabs(path) and os.path.isfile(path) and os.access(path, os.X_OK):
                return path
    return None


def end_with_children(process: subprocess.Popen[bytes]) -> None:
    """They would keep its pipes open. It must have been started with `start_new_session`."""
    with contextlib.suppress(OSError):
        if sys.platform != "win32":
            os.killpg(process.pid, signal.SIGKILL)
        elif process.poll() is None:
            taskkill = os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32", "taskkill.exe")
            command = [taskkill, "/f", "/t", "/pid", str(process.pid)]
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, creationflags=NO_WINDOW)
    process.kill()


def outlive(parent: int) -> None:
    """Return when the process that started this one has ended."""
    if sys.platform == "win32":  # There a process keeps its dead parent's id.
        import _winapi

        try:
            _winapi.WaitForSingleObject(_winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent), _winapi.INFINITE)
            return
        except OSError as error:
            if not isinstance(error, PermissionError):  # Another user's is taken to live for ever.
                return
    while os.getppid() == parent:
        time.sleep(_POLL_SECONDS)

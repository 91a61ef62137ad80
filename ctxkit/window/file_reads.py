"""Which files a tool call reads, and whether they have changed since."""

import hashlib
import json
import os
import re
import stat
import time
from pathlib import Path

from ctxkit.window.messages import ToolCall
from ctxkit_indexers.source import changed_ns, to_text
from ctxkit_indexers.system import is_on_another_share, real_path

_PATH_ARGUMENTS = ("path", "file_path", "filePath", "filename", "file", "target_file", "paths")
_READING = {"read", "view", "cat", "open"}
_SETTLED_NS = 2 * 10**9
"""A file written more lately than this could change again without a new time stamp."""


def paths_in(call: ToolCall) -> tuple[list[str], bool]:
    """The paths that a call names, and whether it reads them."""
    try:
        arguments = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return [], False
    if not isinstance(arguments, dict):
        return [], False
    given = (value if isinstance(value, list) else [value] for value in map(arguments.get, _PATH_ARGUMENTS))
    paths = [path for values in given for path in values if isinstance(path, str)]
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", call.name)}
    return paths, bool(words & _READING) or arguments.get("command") == "view"


class FileDigests:
    """Tells whether a file that a tool has read has changed since."""

    def __init__(self, root: Path) -> None:
        self._root = real_path(root)
        self._known: dict[str, tuple[tuple[int, ...], str]] = {}

    def inside(self, path: str) -> str | None:
        """The path from the root. A model chose it, so nothing outside is looked at."""
        if is_on_another_share(Path(path), self._root):
            return None
        try:
            return real_path(self._root / path).relative_to(self._root).as_posix()
        except (ValueError, OSError, RuntimeError):
            return None

    def text(self, path: str) -> str:
        """Only to be compared with what a tool showed."""
        try:
            return to_text((self._root / path).read_bytes()) if self.digest(path) else ""
        except OSError:
            return ""

    def digest(self, path: str) -> str:
        """Of the content. Empty if there is no such file."""
        place = os.path.join(self._root, path)
        try:
            status = os.stat(place)
            if not stat.S_ISREG(status.st_mode):
                return ""
            stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
            if (known := self._known.get(path)) and known[0] == stamp:
                return known[1]
            with open(place, "rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        except OSError:
            return ""
        if time.time_ns() - changed_ns(status) > _SETTLED_NS:
            self._known[path] = stamp, digest
        return digest

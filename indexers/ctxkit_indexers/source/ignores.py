"""Which entries of a folder are ignored: git decides where it can, and the ignore files elsewhere."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ctxkit_indexers.source.git import Checkout
from ctxkit_indexers.source.globs import pattern_of
from ctxkit_indexers.source.read import read_whole

_GIT_COMPOSES = sys.platform == "darwin"
_NEVER_SOURCE = frozenset(
    {"node_modules", "bower_components", "__pycache__", "__pypackages__", "site-packages", ".venv", ".tox", ".nox"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", ".ipynb_checkpoints", ".gradle", ".terraform"}
    | {".hg", ".svn", ".bzr", ".jj"}
)


class GitIgnores:
    """Git's own verdicts within one work tree. Paths are absolute, and a folder's ends in a slash."""

    def __init__(self, checkout: Checkout, under: str) -> None:
        self.checkout = checkout
        self._tracked = set(map(_composed, checkout.tracked(under)))  # Files, and submodules with no final slash.
        self._holding_tracked: set[str] = set()
        under = _composed(under)
        for folder in {path.rpartition("/")[0] for path in self._tracked}:
            while len(folder) >= len(under) and folder + "/" not in self._holding_tracked:
                self._holding_tracked.add(folder + "/")
                folder = folder.rpartition("/")[0]

    def ignored(self, paths: Sequence[str]) -> set[str]:
        untracked = {
            bare: path
            for path in paths
            if _composed(bare := path.rstrip("/")) not in self._tracked and _composed(path) not in self._holding_tracked
        }
        return {untracked[bare] for bare in self.checkout.ignored(list(untracked))} if untracked else set()


def _composed(path: str) -> str:
    """On macOS git lists an accented name in this form, whichever the disk holds."""
    return unicodedata.normalize("NFC", path) if _GIT_COMPOSES else path


class _Rule(Struct, frozen=True):
    regex: re.Pattern[str]
    ignores: bool
    folders_only: bool
    anchored: bool


class _IgnoreFile:
    """pathspec translates each line, but gives no verdict: an inner `!folder` would bring back all files below it."""

    def __init__(self, folder: str, data: bytes) -> None:
        self._folder = folder
        lines = os.fsdecode(data).removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
        self._rules = [rule for line in reversed(lines) if (rule := _rule(line))]
        # Most paths match no rule, which two searches show.
        self._any_name = _either(rule for rule in self._rules if not rule.anchored)
        self._any_path = _either(rule for rule in self._rules if rule.anchored)

    def verdict(self, path: str, name: str, is_folder: bool) -> bool | None:
        path = path[len(self._folder) :]
        if self._any_name.match(name) or self._any_path.match(path):
            for rule in self._rules:
                match = rule.regex.match(path if rule.anchored else name)
                # A group marks a match on a parent folder, which was judged when it was entered.
                if match and not match.lastindex and (is_folder or not rule.folders_only):
                    return rule.ignores
        return None


class FileIgnores:
    """The ignore files in force in one folder, read without git. Paths are as for GitIgnores."""

    def __init__(self, files: tuple[_IgnoreFile, ...] = ()) -> None:
        self._innermost_first = files

    def with_file(self, path: str, folder: str) -> "FileIgnores":
        data = None if os.path.islink(path) else read_whole(path)  # Git does not follow such a link either.
        return FileIgnores((_IgnoreFile(folder, data), *self._innermost_first)) if data else self

    def ignored(self, paths: Sequence[str]) -> set[str]:
        return {path for path in paths if (self._innermost_first or path[-1] == "/") and self._ignores(path)}

    def _ignores(self, path: str) -> bool:
        bare, is_folder = path.rstrip("/"), path[-1] == "/"
        name = bare.rpartition("/")[2]
        if is_folder and name in _NEVER_SOURCE:
            return True
        for file in self._innermost_first:
            if (verdict := file.verdict(bare, name, is_folder)) is not None:
                return verdict
        return False


def _rule(line: str) -> _Rule | None:
    line = line if line.endswith("\\ ") else line.rstrip(" ")
    glob = line.removesuffix("/")
    if (pattern := pattern_of(glob)) is None:
        return None  # To git, a malformed line matches nothing.
    return _Rule(pattern.regex, pattern.include, folders_only=glob != line, anchored="/" in glob)


def _either(rules: Iterable[_Rule]) -> re.Pattern[str]:
    return re.compile("|".join(re.sub(r"\(\?P<\w+>", "(?:", rule.regex.pattern) for rule in rules) or "(?!)")

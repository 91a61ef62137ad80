"""List a tree's files with their stamps, quickly enough to do so before every query."""

import math
import os
import stat
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.source import skips
from ctxkit_indexers.source.git import real_folder
from ctxkit_indexers.source.globs import matches
from ctxkit_indexers.source.read import read_bytes
from ctxkit_indexers.source.records import Listing, Skip, SourceRules, Stamp
from ctxkit_indexers.source.stamps import changed_ns, outwait_tick, stamp_of
from ctxkit_indexers.source.tree import FileTree
from ctxkit_indexers.source.watch import Changes, Watcher

_TOO_LONG_A_PATH = 260 if os.name == "nt" else math.inf


class Disk(Protocol):
    """All that an index asks of the files that it covers."""

    def scan(self) -> Listing:
        """The same object as before if nothing in it has changed."""

    def read(self, path: str) -> bytes | Skip: ...

    def keeps(self, path: str) -> bool:
        """Whether the user wants the file even if it looks generated."""

    def analysed_name(self, path: str) -> str:
        """The base name, which decides the language. Where the user chose one, its extension is added."""

    def close(self) -> None: ...


class OneRoot:
    """The `Disk` of a single folder."""

    def __init__(self, root: Path, rules: SourceRules, *, watch: bool = False) -> None:
        self._root, self._rules, self._scanner = root, rules, Scanner(root, rules, watch=watch)

    def scan(self) -> Listing:
        return self._scanner.scan()

    def read(self, path: str) -> bytes | Skip:
        return read_bytes(self._root, path, self._rules)

    def keeps(self, path: str) -> bool:
        return matches(path, self._rules.keep)

    def analysed_name(self, path: str) -> str:
        name = path.rpartition("/")[2]
        return name + next((added for ending, added in self._rules.read_as if name.lower().endswith(ending)), "")

    def close(self) -> None:
        self._scanner.close()


class Scanner:
    """Each scan gives the tree as it is now, and the same Listing object as before if nothing in it changed."""

    def __init__(self, root: Path, rules: SourceRules, *, watch: bool = False) -> None:
        self._root, self._rules = real_folder(root), rules
        self._may_watch = watch and not rules.follow_links  # Nothing reports a change on the way to a link's target.
        self._lock = threading.Lock()
        self._watcher: Watcher | None = None
        self._tree: FileTree | None = None
        self._listing: Listing | None = None
        self._seen: dict[str, Stamp | str | None] = {}  # A stamp, a reason to skip, or None for a vanished file.
        self._hard_linked: set[str] = set()  # Written through another name, these raise no event here.
        _refuse_vast_root(self._root, rules)

    def scan(self) -> Listing:
        with self._lock:
            if not os.path.isdir(self._root):
                raise UsageError(f"{skips.printable(self._root[:-1])} is not a folder. Name a repository's folder.")
            try:
                self._listing = self._scan()
            except BaseException:
                self._forget()  # Events were drained and not applied.
                raise
            return self._listing

    def close(self) -> None:
        with self._lock:
            self._may_watch = False
            self._forget()

    def _scan(self) -> Listing:
        changes = self._changes()
        tree, paths = self._tree, self._tree and self._tree.files
        if (
            tree is None
            or tree.rules_changed(changes.touched if changes else None)
            or not tree.refresh(changes.relisted if changes else tree.folders)
        ):
            self._tree = tree = FileTree(self._root, self._rules, self._watch)
            changes = None
        if (top := tree.folders[""]).listing.entries is None:
            raise CtxkitError(f"{skips.printable(top.listing.folder)} cannot be read. Check its permissions.")
        relisted = tree.files is not paths
        suspects: Iterable[str] = tree.files
        if changes:
            suspects = {path for path in changes.touched | self._hard_linked if path in self._seen}
        if relisted:
            if changes:
                suspects = [*suspects, *(path for path in tree.files if path not in self._seen)]
            self._seen = {path: self._seen.get(path) for path in tree.files}
        changed = self._restat_touched(suspects) if changes else self._restat(suspects)
        if self._listing is None or relisted:
            return self._list_all(tree)
        return self._amend(self._listing, changed, tree) if changed else self._listing

    def _changes(self) -> Changes | None:
        """What the watcher saw, or None if everything has to be checked."""
        if self._tree is None:
            return None
        if self._watcher:
            changes = self._watcher.drain()
            # A folder that was moved or replaced takes the watches below it along.
            if changes and not any(path + "/" in self._tree.folders for path in changes.touched):
                return changes
            self._may_watch = not self._watcher.exhausted
            self._stop_watching()
        if self._may_watch:
            self._watcher = Watcher.start(self._root)
            self._may_watch = self._watcher is not None
            for folder in self._tree.folders:
                self._watch(folder)
        return None

    def _watch(self, folder: str) -> None:
        if self._watcher and self._watcher.exhausted:
            self._may_watch = False
            self._stop_watching()  # At once: other programs need watches too.
        elif self._watcher:
            self._watcher.add(folder)

    def _restat_touched(self, paths: Iterable[str]) -> list[str]:
        known_links = self._hard_linked.copy()
        changed = self._restat(path for path in paths if path in self._seen)
        if not self._hard_linked <= known_links:  # No event names the file that a new hard link leads to.
            changed += self._restat(self._seen)
        return changed

    def _restat(self, paths: Iterable[str]) -> list[str]:
        """Record these files' states, and return those that differ. This loop is most of a scan without events."""
        root, seen, rules = self._root, self._seen, self._rules
        stat_of = os.stat if rules.follow_links else os.lstat
        changed, newest = [], 0
        state: Stamp | str | None
        for path in paths:
            try:
                status = stat_of(root + path)
            except OSError as error:
                state = _why_unseen(root + path, error)
            else:
                if (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino) == seen[path]:
                    continue
                state = _state_of(path, status, rules)
                newest = max(newest, changed_ns(status))
                (self._hard_linked.add if status.st_nlink > 1 else self._hard_linked.discard)(path)
            if state != seen[path]:
                seen[path] = state
                changed.append(path)
        outwait_tick(newest)  # Whoever reads a file after this scan sees every edit that its stamp stands for.
        return changed

    def _amend(self, listing: Listing, changed: list[str], tree: FileTree) -> Listing:
        files = dict(listing.files)
        for path in changed:
            state = self._seen[path]
            if path not in files or not isinstance(state, tuple):
                return self._list_all(tree)
            files[path] = state
        return replace(listing, files=files)

    def _list_all(self, tree: FileTree) -> Listing:
        files = {path: state for path, state in self._seen.items() if isinstance(state, tuple)}
        skipped = tree.skipped | {path: state for path, state in self._seen.items() if isinstance(state, str)}
        listing = Listing(files, dict(sorted(skipped.items())), tuple(sorted(tree.warnings)), tree.emptied_by_rules)
        return self._listing if self._listing and listing == self._listing else listing

    def _forget(self) -> None:
        self._tree = None
        self._stop_watching()

    def _stop_watching(self) -> None:
        if self._watcher:
            self._watcher.close()
            self._watcher = None


def _why_unseen(path: str, error: OSError) -> str | None:
    """None for a file that has gone. Windows says the same of one whose path is over its limit."""
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        return skips.UNREADABLE
    return "path too long; turn on long paths in Windows" if len(path) >= _TOO_LONG_A_PATH else None


def _state_of(path: str, status: os.stat_result, rules: SourceRules) -> Stamp | str:
    if not stat.S_ISREG(status.st_mode):
        return skips.NOT_REGULAR
    if status.st_size > rules.max_file_bytes and status.st_size > (limit := skips.size_limit(path, rules)):
        return skips.too_large(limit)
    return stamp_of(status)


def _refuse_vast_root(root: str, rules: SourceRules) -> None:
    if rules.include or rules.max_files > SourceRules().max_files:
        return
    is_top = Path(root) == Path(root).parent
    if is_top or root == real_folder(os.path.expanduser("~")):
        raise CtxkitError(
            f"{skips.printable(root)} is {'the top of the file system' if is_top else 'your home folder'}, "
            f"not a project. Choose a smaller folder, set [index] include, or raise [index] max_files above "
            f"{SourceRules().max_files:,}."
        )

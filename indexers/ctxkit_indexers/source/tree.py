"""The paths under a root that are worth indexing, kept folder by folder so that a change costs one folder.

Git says what is ignored, but does not do the walking. `git ls-files` would start a process before every query, would
not name the pipes and unreadable folders that must be listed as skipped, and cannot follow links or stop at a limit.
"""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from itertools import pairwise
from pathlib import PurePath

from msgspec import Struct

from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.folders import cache_folder
from ctxkit_indexers.source import skips
from ctxkit_indexers.source.git import Checkout, GitFailure, checkout_at, real_folder
from ctxkit_indexers.source.globs import folder_filter, path_filter
from ctxkit_indexers.source.ignores import FileIgnores, GitIgnores
from ctxkit_indexers.source.records import SourceRules, Stamp
from ctxkit_indexers.source.stamps import RuleFile, current_stamp, settled_stamp


class EntryKind(Enum):
    FILE = 0
    FOLDER = 1
    LINK = 2
    SPECIAL = 3


class FolderListing(Struct):
    """A folder's entries, which are None if it cannot be read."""

    folder: str
    stamp: Stamp | None
    entries: dict[str, EntryKind] | None

    @classmethod
    def at(cls, folder: str) -> "FolderListing":
        stamp = settled_stamp(folder)  # First, so that a change during the listing shows in the next stamp.
        try:
            with os.scandir(folder) as found:
                return cls(folder, stamp, {entry.name: _kind(entry) for entry in found})
        except OSError:
            return cls(folder, stamp, None)

    def superseded_by(self) -> "FolderListing | None":
        """A new listing, if the entries are no longer these."""
        # Windows does not promise to move a folder's time when its entries change.
        if os.name != "nt" and current_stamp(self.folder) == self.stamp:
            return None
        now = FolderListing.at(self.folder)
        if now.entries != self.entries:
            return now
        self.stamp = now.stamp
        return None


def _kind(entry: os.DirEntry[str]) -> EntryKind:
    if entry.is_file(follow_symlinks=False):
        return EntryKind.FILE
    if entry.is_symlink() or (os.name == "nt" and _is_junction(entry)):
        return EntryKind.LINK
    return EntryKind.FOLDER if entry.is_dir(follow_symlinks=False) else EntryKind.SPECIAL


def _is_junction(entry: os.DirEntry[str]) -> bool:
    mount_point = 0xA0000003
    return getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) == mount_point


Ignores = GitIgnores | FileIgnores

NOTHING = "there is nothing to index"
MAX_DEPTH = 100
"""Git is asked about each level, and takes longer the deeper it is: minutes for a chain of 2,000 folders."""

_ENTRIES_AT_ONCE = 20_000  # So that a vast tree is refused before much more than the limit has been read.
_RULE_FILES = (".gitignore", "ctxkit.toml")
_VENV_MARKERS = ("pyvenv.cfg", "conda-meta")
# When one of these comes or goes, everything below its folder may be judged differently.
_MARKERS = (".git", ".gitignore", *_VENV_MARKERS)


@dataclass(slots=True)
class _Folder:
    """Paths here are relative to the root, and a folder's ends in a slash."""

    listing: FolderListing
    ignores: Ignores
    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    entered: bool = True
    ignored: str = ""
    """One of the entries that an ignore rule leaves out."""
    unwanted: str = ""
    """One of those that `include` or `exclude` leaves out."""


class _Refused(Exception):
    """Git failed part-way through a work tree."""


class FileTree:
    """Holds while its ignore rules do: when `rules_changed` or `refresh` says otherwise, make another."""

    def __init__(self, root: str, rules: SourceRules, before_listing: Callable[[str], None]) -> None:
        self.files: list[str] = []
        self.skipped: dict[str, str] = {}
        self.folders: dict[str, _Folder] = {}
        self._without_git: list[str] = []
        self._root, self._rules, self._before_listing = root, rules, before_listing
        self._wanted = path_filter(rules.include, rules.exclude)
        self._worth_entering = folder_filter(rules.exclude)
        self._cache = real_folder(cache_folder())
        self._ignore_files: dict[str, RuleFile] = {}
        self._outer_files: dict[str, RuleFile] = {}
        self._checkouts: dict[str, Checkout | None] = {}
        self._targets: dict[str, tuple[str, bool, bool]] = {}
        self._on_the_way: set[str] = set()
        self._refusals: dict[str, str] = {}
        while True:
            try:
                self._root_ignores = self._ignores_from_above()
                self._walk({})
                return
            except _Refused:
                self.folders.clear()
                self._without_git.clear()

    @property
    def warnings(self) -> list[str]:
        return [*self._without_git, *self._why_empty()]

    @property
    def emptied_by_rules(self) -> bool:
        return any(self._why_empty())

    def rules_changed(self, touched: Iterable[str] | None) -> bool:
        """Whether a rule or a followed link changed. `touched`, if known, holds every changed path in the tree."""
        inner = self._ignore_files
        return (
            any(inner[path].changed() for path in (inner if touched is None else touched) if path in inner)
            or any(file.changed() for file in self._outer_files.values())
            or any(_target_of(self._root + link) != target for link, target in self._targets.items())
            or any(checkout is None and checkout_at(top) for top, checkout in self._checkouts.items())
        )

    def refresh(self, suspects: Iterable[str]) -> bool:
        """List these folders again. False if that changes the rules."""
        listings: dict[str, FolderListing] = {}
        for path in suspects:
            if (folder := self.folders.get(path)) and (listing := folder.listing.superseded_by()):
                before, after = folder.listing.entries or {}, listing.entries or {}
                if any(before.get(mark) != after.get(mark) for mark in _MARKERS):
                    return False
                listings[path] = listing
        try:
            if listings:
                self._walk(listings)
        except _Refused:
            return False
        return True

    def _walk(self, listings: dict[str, FolderListing]) -> None:
        """Breadth first, to ask git about many folders at once. Folders not in `listings` are reused if known."""
        known, self.folders = self.folders, {}
        self.files, self.skipped, self._targets = [], {}, {}
        followed = {self._root: ""}
        waiting = deque([("", self._root_ignores)])
        while waiting:
            batch, fresh, entries = [], {}, 0
            while waiting and entries < _ENTRIES_AT_ONCE:
                path, ignores = waiting.popleft()
                batch.append(path)
                if path in listings or path not in known:
                    fresh[path] = self._open(path, ignores, listings.get(path))
                    entries += len(fresh[path].listing.entries or ())
            self._sort_entries(fresh)
            for path in batch:
                folder = self.folders[path] = fresh.get(path) or known[path]
                self.skipped.update(folder.skipped)
                files, folders = folder.files, folder.folders
                if len(followed) > 1:
                    files, folders = self._first_seen(files, followed), self._first_seen(folders, followed)
                self.files += files
                waiting += [(child, folder.ignores) for child in folders]
                waiting += [(link + "/", FileIgnores()) for link in folder.links if self._follow(link, followed)]
                self._check_count(len(self.files))
        self.files.sort()
        if not (self._ignore_files.keys() <= {path + ".gitignore" for path in self.folders}):
            self._ignore_files = {
                p: f for p, f in self._ignore_files.items() if p.removesuffix(".gitignore") in self.folders
            }

    def _why_empty(self) -> Iterator[str]:
        """Ignored and excluded files are not listed anywhere, so nothing else would tell."""
        if any(path.rpartition("/")[2] not in _RULE_FILES for path in self.files):
            return
        if path := next((folder.unwanted for folder in self.folders.values() if folder.unwanted), ""):
            yield (
                f"{NOTHING}: [index] include and exclude leave out {skips.printable(path)} and the like. "
                "Change them: they are written as in a .gitignore."
            )
        elif path := next((folder.ignored for folder in self.folders.values() if folder.ignored), ""):
            yield (
                f"{NOTHING}: ignore rules leave out {skips.printable(path)} and the like. Remove the rule from "
                ".gitignore, have git track the files (`git init; git add -f .`), or open a folder further in."
            )

    def _check_count(self, files: int) -> None:
        if files > self._rules.max_files:
            raise CtxkitError(
                f"{skips.printable(self._root)} holds more than {self._rules.max_files:,} files. "
                "Choose a smaller folder, exclude some, or raise [index] max_files."
            )

    def _open(self, path: str, ignores: Ignores, listing: FolderListing | None) -> _Folder:
        where = self._root + path
        if listing is None:
            self._before_listing(path)
            listing = FolderListing.at(where)
        if listing.entries is None:
            return _Folder(listing, ignores, skipped={skips.printable(path[:-1]): skips.UNREADABLE}, entered=False)
        if ".git" in listing.entries and (checkout := self._checkout_at(where)):
            if path and self._is_second_worktree(checkout):
                return _Folder(listing, ignores, skipped={skips.printable(path[:-1]): "nested worktree"}, entered=False)
            ignores = self._ignores_of(checkout, where)
        elif path and isinstance(ignores, FileIgnores) and any(mark in listing.entries for mark in _VENV_MARKERS):
            return _Folder(listing, ignores, entered=False)
        if ".gitignore" in listing.entries:
            self._ignore_files.setdefault(path + ".gitignore", RuleFile(where + ".gitignore"))
            if isinstance(ignores, FileIgnores):
                ignores = ignores.with_file(where + ".gitignore", where)
            elif listing.entries[".gitignore"] is EntryKind.SPECIAL:
                raise self._refusal(ignores.checkout, "git would hang on a .gitignore that is not a regular file")
        return _Folder(listing, ignores)

    def _sort_entries(self, folders: dict[str, _Folder]) -> None:
        entries: dict[Ignores, list[tuple[str, EntryKind, _Folder]]] = defaultdict(list)
        for path, folder in folders.items():
            if folder.entered and folder.listing.entries:
                entries[folder.ignores] += [
                    (f"{path}{name}/" if kind is EntryKind.FOLDER else path + name, kind, folder)
                    for name, kind in sorted(folder.listing.entries.items())
                    if name != ".git"
                ]
        for ignores, found in entries.items():
            ignored = self._ignored(ignores, [self._root + path for path, _, _ in found])
            for path, kind, folder in found:
                is_ignored = bool(ignored) and self._root + path in ignored
                if not (self._stays_ignored(path, is_ignored) if self._rules.unignore else is_ignored):
                    self._place(path, kind, folder)
                elif not folder.ignored and path != ".gitignore":
                    folder.ignored = path

    def _stays_ignored(self, path: str, is_ignored: bool) -> bool:
        """An ignored folder is entered on the way to what the user opted in. The rest of it stays out."""
        as_folder = path.removesuffix("/") + "/"
        is_ignored = is_ignored or as_folder[:-1].rpartition("/")[0] + "/" in self._on_the_way
        if not is_ignored or as_folder.startswith(self._rules.unignore):
            return False
        if any(wanted.startswith(as_folder) for wanted in self._rules.unignore):
            self._on_the_way.add(as_folder)
        return path not in self._on_the_way

    def _place(self, path: str, kind: EntryKind, folder: _Folder) -> None:
        if kind is EntryKind.FOLDER:
            if not self._worth_entering(path[:-1]):
                folder.unwanted = path
            elif path.count("/") > MAX_DEPTH:
                folder.skipped[skips.printable(path[:-1])] = f"over {MAX_DEPTH} folders deep"
            elif self._root + path != self._cache:
                folder.folders.append(path)
        elif kind is EntryKind.LINK and self._rules.follow_links:
            folder.links.append(path)
        elif not self._wanted(path):
            folder.unwanted = path
        elif reason := skips.reason_by_path(path):
            folder.skipped[skips.printable(path)] = reason
        elif kind is EntryKind.FILE:
            folder.files.append(path)
        else:
            folder.skipped[path] = "link, not followed" if kind is EntryKind.LINK else skips.NOT_REGULAR

    def _follow(self, link: str, followed: dict[str, str]) -> bool:
        """Take in what a link leads to, unless it is in already. True for a folder that is to be entered."""
        target, exists, is_folder = self._targets[link] = _target_of(self._root + link)
        if not (self._worth_entering(link) if is_folder else self._wanted(link)):
            return False
        if not exists:
            reason = "broken link"
        elif self._root.startswith(target):
            reason = "link loop"
        elif target.startswith(tuple(followed)):
            reason = "second path to one file or folder"
        elif not is_folder and skips.is_secret_target(target[:-1]):
            reason = skips.SECRET
        elif not is_folder and (by_path := skips.reason_by_path(link) or skips.reason_by_path(target[:-1])):
            reason = by_path
        else:
            followed[target] = link
            if not is_folder:
                self.files.append(link)
            return is_folder
        self.skipped[skips.printable(link)] = reason
        return False

    def _first_seen(self, paths: list[str], followed: dict[str, str]) -> list[str]:
        """Drop what an earlier link brought in, from a folder that a later link leads to."""
        links = tuple(link + "/" for link in followed.values())
        again = {path for path in paths if path.startswith(links) and real_folder(self._root + path) in followed}
        self.skipped.update({skips.printable(p.rstrip("/")): "second path to one file or folder" for p in again})
        return [path for path in paths if path not in again]

    def _ignores_from_above(self) -> Ignores:
        """The rules of a repository that the root is a subfolder of, unless they ignore the root itself."""
        if self._checkout_at(self._root):
            return FileIgnores()  # Replaced when the root is opened.
        between = [self._root]
        for parent in map(real_folder, PurePath(self._root).parents):
            between.insert(0, parent)
            if checkout := self._checkout_at(parent):
                break
        else:
            return FileIgnores()
        self._depend_on(folder + ".gitignore" for folder in between[:-1])
        ignores = self._ignores_of(checkout, self._root)
        for folder, child in pairwise(between):
            if isinstance(ignores, FileIgnores):
                ignores = ignores.with_file(folder + ".gitignore", folder)
            if self._ignored(ignores, [child]):
                return FileIgnores()
        return ignores

    def _checkout_at(self, folder: str) -> Checkout | None:
        checkout = self._checkouts[folder] = checkout_at(folder)
        if checkout:
            self._depend_on([folder + ".git", checkout.git_folder + "HEAD"])
        return checkout

    def _is_second_worktree(self, checkout: Checkout) -> bool:
        if checkout.git_folder == checkout.common_folder:
            return False
        if checkout.common_folder.startswith(self._root) and checkout.common_folder.endswith("/.git/"):
            return True
        around = (other for top, other in self._checkouts.items() if checkout.top[:-1].startswith(top))
        return any(other and other.common_folder == checkout.common_folder for other in around)

    def _ignores_of(self, checkout: Checkout, under: str) -> Ignores:
        exclude = checkout.common_folder + "info/exclude"
        self._depend_on([checkout.git_folder + "index", exclude, *checkout.config_files()])
        if checkout.top not in self._refusals:
            try:
                self._depend_on([checkout.user_ignore_file()])
                return GitIgnores(checkout, under)
            except GitFailure as failure:
                self._refusals[checkout.top] = str(failure)
        where = checkout.top[len(self._root) : -1] or "the repository"
        warning = skips.printable(
            f"{where} was read without git ({self._refusals[checkout.top]}), so tracked files that match an "
            "ignore rule are missing. Make `git status` work there to include them."
        )
        if warning not in self._without_git:
            self._without_git.append(warning)
        return FileIgnores().with_file(exclude, checkout.top)

    def _ignored(self, ignores: Ignores, paths: list[str]) -> set[str]:
        if isinstance(ignores, FileIgnores):
            return ignores.ignored(paths)
        try:
            return ignores.ignored(paths)
        except GitFailure as failure:
            raise self._refusal(ignores.checkout, str(failure)) from failure

    def _refusal(self, checkout: Checkout, why: str) -> _Refused:
        self._refusals[checkout.top] = why
        return _Refused()

    def _depend_on(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path not in self._outer_files:
                self._outer_files[path] = RuleFile(path)


def _target_of(link: str) -> tuple[str, bool, bool]:
    """Where a link leads (with a final slash, even for a file), whether that exists, and whether it is a folder."""
    return real_folder(link), os.path.exists(link), os.path.isdir(link)

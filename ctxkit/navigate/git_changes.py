"""The changes in a git range. The repository is only asked for paths and blobs, so no diff driver or filter runs."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from ctxkit.navigate.changes import Change, placed_edit, without_secrets
from ctxkit.navigate.code import Code
from ctxkit.navigate.line_diffs import Difference, differences
from ctxkit_indexers.cancellation import until_cancelled
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.notices import warn
from ctxkit_indexers.phrases import show, some_of
from ctxkit_indexers.source import (
    Checkout,
    GitFailure,
    Skip,
    SourceRules,
    checkout_around,
    decode,
    lines_of,
    matches,
    path_filter,
    read_bytes,
    real_folder,
    screen,
    skips,
)

_RAW = ("--raw", "-z", "--no-abbrev", "--no-ext-diff", "--no-textconv", "--ignore-submodules=all")
_MODES = ("100644", "100755", "000000")
_EXPANDED_ID = re.compile(r"\$Id:[^$]*\$")
_NAMED_FILES = 4


@dataclass(frozen=True, slots=True)
class _Entry:
    """A path that may differ, with the ids of its blobs. Empty where it has none."""

    path: str
    old: str
    new: str
    renamed_from: str = ""
    is_filtered: bool = False
    """Git would pass the file on disk through a program before comparing it."""
    has_ident: bool = False
    """Git would collapse its `$Id$` keywords."""


@dataclass(frozen=True, slots=True)
class _Versions:
    path: str
    status: str
    old: Sequence[str]
    new: Sequence[str]
    disk: Sequence[str]

    def pairs(self) -> list[tuple[Sequence[str], Sequence[str]]]:
        """What `_placed` needs compared. No deleted line is sought on a disk that has the new version."""
        return [(self.old, self.new), (self.new, self.disk), (self.old, [] if self.new == self.disk else self.disk)]


class _History(Checkout, frozen=True):
    def commit(self, revision: str) -> str:
        """Its id, or nothing. Only ids are passed on to other commands."""
        try:
            return self.run("rev-parse", "--verify", "--quiet", "--end-of-options", revision + "^{commit}").strip()
        except GitFailure:
            self.run("rev-parse", "--git-dir")  # Raises if the fault is not the revision's.
            return ""

    def merge_base(self, left: str, right: str) -> str:
        return self.run("merge-base", left, right).strip()

    def entries(self, old: str, new: str | None, prefix: str) -> Iterator[_Entry]:
        within = (*_RAW, f"--relative={prefix}") if prefix else _RAW
        if new:
            listed = self.run("diff-tree", "-r", "-M", *within, old, new, "--")
        else:
            listed = self.run(*self.no_filters(), "diff-index", "-M100%", *within, old, "--")
        fields = iter(listed.split("\0")[:-1])
        for record in fields:
            old_mode, new_mode, old_id, new_id, status = record[1:].split()
            source = next(fields) if status[0] in "RC" else ""
            path = next(fields)
            if old_mode in _MODES and new_mode in _MODES:
                yield _Entry(path, old_id if old_id.strip("0") else "", new_id if new_id.strip("0") else "", source)

    def with_conversions(self, entries: Mapping[str, _Entry], root: str) -> dict[str, _Entry]:
        """The entries, with what git would do to each file on disk before comparing it."""
        asked = "".join(path + "\0" for path in entries)
        fields = self.run("check-attr", "-z", "--stdin", "filter", "ident", stdin=asked, folder=root).split("\0")
        settings = self.run("config", "-z", "--get-regexp", r"^filter\..*\.(clean|process)$", ".").split("\0")
        drivers = {setting.partition("\n")[0].removeprefix("filter.").rpartition(".")[0] for setting in settings}
        return {
            path: replace(entry, is_filtered=driver in drivers, has_ident=ident == "set")
            for (path, entry), driver, ident in zip(entries.items(), fields[2::6], fields[5::6], strict=True)
        }

    def contents(self, ids: Sequence[str], limit: int) -> dict[str, bytes]:
        """Those that are there and no larger than the limit."""
        sizes = [line.split() for line in self.run("cat-file", "--batch-check", stdin="\n".join(ids)).splitlines()]
        wanted = {fields[0]: int(fields[2]) for fields in sizes if len(fields) == 3 and int(fields[2]) <= limit}
        data, blobs, at = os.fsencode(self.run("cat-file", "--batch", stdin="\n".join(wanted))), {}, 0
        for blob, size in wanted.items():
            at = data.index(b"\n", at) + 1
            blobs[blob], at = data[at : at + size], at + size + 1
        return blobs


def changes_in(code: Code, rules: SourceRules, range: str) -> list[Change]:
    """An empty range means the working tree against HEAD."""
    checkout = checkout_around(code.root)
    if checkout is None:
        raise UsageError("this folder is not in a git repository. Give the text of a unified diff instead.")
    git = _History(checkout.top, checkout.git_folder, checkout.common_folder)
    root = real_folder(code.root)
    try:
        old, new = _ends(git, range)
        entries = {entry.path: entry for entry in git.entries(old, new, root[len(git.top) :])} if old else {}
        if new is None:
            tracked = {path[len(root) :] for path in git.tracked(root)} if old else set()
            for path in code.snapshot.files.paths:
                is_opted_in = f"{path}/".startswith(rules.unignore)  # Git ignores it, so it is no new file.
                if path not in tracked and not is_opted_in and not _is_in_another_checkout(code, path):
                    entries.setdefault(path, _Entry(path, "", ""))
            entries = git.with_conversions(entries, root) if entries else {}
        allowed = path_filter(rules.include, rules.exclude)
        wanted = [entries[path] for path in sorted(entries) if allowed(path)]
        ids = [blob for entry in wanted for blob in (entry.old, (new or entry.is_filtered) and entry.new) if blob]
        blobs = git.contents(ids, rules.max_file_bytes) if ids else {}
        found = [_versions(code, rules, entry, blobs, new is None) for entry in until_cancelled(wanted)]
        compared = iter(differences([pair for each in found if isinstance(each, _Versions) for pair in each.pairs()]))
    except GitFailure as error:
        raise CtxkitError(f"{error}. Give the text of a unified diff instead.") from None
    placed = (_placed(each, *itertools.islice(compared, 3)) if isinstance(each, _Versions) else each for each in found)
    changes = [change for change in until_cancelled(placed) if change]
    filtered = {entry.path for entry in wanted if entry.is_filtered and entry.old and not entry.new}
    if unsure := [at for at, change in enumerate(changes) if change.path in filtered and change.status != "deleted"]:
        warn(
            "files",
            f"cannot tell what git would show for {some_of([changes[at].path for at in unsure], _NAMED_FILES)}: "
            "it runs a clean filter first, and ctxkit runs none. Give the text of `git diff` instead.",
        )
    for at in unsure:
        changes[at] = replace(changes[at], status=f"{changes[at].status} (before its git filter, so git may differ)")
    return changes


def _ends(git: _History, range: str) -> tuple[str, str | None]:
    """The ids of two commits. The first is empty before any commit; the second is None for the working tree."""

    def commit(revision: str) -> str:
        is_plausible = revision.isprintable() and not revision.startswith(("-", "^"))
        if not (found := is_plausible and git.commit(revision or "HEAD")):
            raise UsageError(
                f"git has no commit {show(revision or 'HEAD')}. "
                "Give a revision such as HEAD~1, a range such as main...HEAD, or the text of a unified diff."
            )
        return found

    if not range:
        return git.commit("HEAD"), None
    left, dots, right = range.partition("..." if "..." in range else "..")
    if dots != "...":
        return commit(left), commit(right) if dots else None
    if not (base := git.merge_base(commit(left), new := commit(right))):
        raise UsageError(f"the ends of {show(range)} share no history. Compare them with two dots.")
    return base, new


def _versions(
    code: Code, rules: SourceRules, entry: _Entry, blobs: dict[str, bytes], to_disk: bool
) -> _Versions | Change | None:
    """A `Change` if the file cannot be compared, and None if it is known to be the same."""
    # Git gives a file on disk an id if it is staged and untouched since. That blob is what its filter made of it.
    to_disk = to_disk and not (entry.is_filtered and entry.new)
    path, file = entry.path, code.snapshot.files.ids.get(entry.path)
    disk = [] if file is None else code.lines(file)
    exists = os.path.lexists(code.root / path) if to_disk else bool(entry.new)
    keep = matches(path, rules.keep)
    old = _text(entry.renamed_from or path, entry.old, blobs, keep)
    new = "" if to_disk else _text(path, entry.new, blobs, keep)
    if to_disk and exists and file is None:
        data = read_bytes(code.root, path, rules)
        if data == blobs.get(entry.old) and not entry.renamed_from:
            return None
        if data != b"":
            new = Skip(skips.reason_by_path(path) or "not indexed")
    if isinstance(old, Skip) or isinstance(new, Skip):
        reason = next(side.reason for side in (old, new) if isinstance(side, Skip))
        return Change(skips.printable(path), f"not shown: {reason}")
    status = "deleted" if not exists else "changed" if entry.old else "new"
    if entry.renamed_from:
        status = f"renamed from {entry.renamed_from}"
    new_lines = disk if to_disk else lines_of(new)
    if entry.has_ident:
        new_lines = [_EXPANDED_ID.sub("$Id$", line) for line in new_lines]
    return _Versions(path, status, lines_of(old), new_lines, disk)


def _placed(
    versions: _Versions, edited: list[Difference], since_new: list[Difference], since_old: list[Difference]
) -> Change | None:
    """The differences are those of `_Versions.pairs`."""
    if not edited and versions.status == "changed":
        return None
    new_rows, nearest = _rows_on_disk(len(versions.new), since_new)
    taken = set(new_rows)
    old_rows = [None if row in taken else row for row in _rows_on_disk(len(versions.old), since_old)[0]]
    old = list(zip(without_secrets(versions.old, versions.path), old_rows, strict=True))
    new = list(zip(without_secrets(versions.new, versions.path), new_rows, strict=True))
    edits = [
        placed_edit(nearest[added.start], old[deleted.start : deleted.stop], new[added.start : added.stop])
        for deleted, added in until_cancelled(edited)
    ]
    taken.update(line.number - 1 for edit in edits for line in edit.deleted if line.on_disk)
    only_on_disk = [row + 1 for row in range(len(versions.disk)) if row not in taken]
    return Change(versions.path, versions.status, edits, "\n".join(versions.old) + "\n", only_on_disk)


def _rows_on_disk(count: int, since: Sequence[Difference]) -> tuple[list[int | None], list[int]]:
    """Where each of a version's lines is on disk, if it is. Then the row nearest to each line, and to the end."""
    rows: list[int | None] = []
    nearest: list[int] = []
    shift = 0
    for gone, instead in since:
        kept = range(len(rows) + shift, gone.start + shift)
        rows += [*kept, *[None] * len(gone)]
        nearest += [*kept, *(instead.start + min(offset, len(instead)) for offset in range(len(gone)))]
        shift = instead.stop - gone.stop
    kept = range(len(rows) + shift, count + shift)
    return [*rows, *kept], [*nearest, *kept, count + shift]


def _text(path: str, blob: str, blobs: dict[str, bytes], keep: bool) -> str | Skip:
    """An old version passes the same screens as a file on disk."""
    if reason := skips.reason_by_path(path):
        return Skip(reason)
    if blob and blob not in blobs:
        return Skip("too large, or not in this clone")
    name = path.rpartition("/")[2]
    text = decode(blobs.get(blob, b""))
    return text if isinstance(text, Skip) else screen(name, text, keep) or text


def _is_in_another_checkout(code: Code, path: str) -> bool:
    """A submodule's files are indexed, and this repository does not track them, yet they are not new."""
    return any(os.path.lexists(code.root / folder / ".git") for folder in PurePosixPath(path).parents[:-1])

"""What a diff does to one file, placed on the lines that the file has on disk now."""

import difflib
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from ctxkit.navigate.code import Code
from ctxkit.navigate.patches import FilePatch, parse_patches
from ctxkit.retrieve.scope import skipped_files
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.phrases import show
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
    secret_lines,
    skips,
)

Lines = Sequence[str | None]
"""None stands for a line that holds a secret."""


@dataclass(frozen=True, slots=True)
class Edit:
    line: int
    """The line on disk where it stands, or the nearest."""
    deleted: Lines
    added: Lines
    on_disk: bool
    """Whether the added lines are there, from `line` on."""


@dataclass(frozen=True, slots=True)
class Change:
    path: str
    status: str
    edits: Sequence[Edit] = ()
    old_text: str = ""
    """As much as is known of the file before."""


def edits_between(old: Sequence[str], new: Sequence[str], disk: Sequence[str]) -> list[Edit]:
    shown_old, shown_new = without_secrets(old), without_secrets(new)
    since = list(_differences(new, disk))
    edits = []
    for old_start, old_end, start, end in _differences(old, new):
        shift = next((disk_end - new_end for _, new_end, _, disk_end in reversed(since) if new_end <= start), 0)
        at = max(min(start + shift, len(disk)), 0)
        on_disk = disk[at : at + end - start] == new[start:end]
        edits.append(Edit(at + 1, shown_old[old_start:old_end], shown_new[start:end], on_disk))
    return edits


def without_secrets(lines: Sequence[str]) -> list[str | None]:
    secrets = frozenset(secret_lines("\n".join(lines) + "\n"))
    return [None if number in secrets else line for number, line in enumerate(lines, 1)]


def _differences(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int, int]]:
    """Slices of each side. The common ends are cut first, because difflib is quadratic."""
    shortest = min(len(old), len(new))
    head = next((at for at in range(shortest) if old[at] != new[at]), shortest)
    tail = next((at for at in range(shortest - head) if old[-1 - at] != new[-1 - at]), shortest - head)
    matcher = difflib.SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
    for tag, old_start, old_end, start, end in matcher.get_opcodes():
        if tag != "equal":
            yield head + old_start, head + old_end, head + start, head + end


# Changes from the text of a unified diff, which may or may not have been applied.

_KEY_MATERIAL = re.compile(r"""\W*+(?=\S*\d)(?=\S*[a-z])(?=\S*[A-Z])[A-Za-z0-9+/]{60,}+={0,2}(?:\\n)?\W*""")
"""A hunk may start inside a private key, below the header by which one is known."""

_Rows = Mapping[str, Sequence[int]]
"""Where each line stands in a file, counted from 0."""


def changes_of(code: Code, text: str) -> list[Change]:
    patches = [patch for patch in parse_patches(lines_of(text.encode(errors="replace").decode())) if patch.hunks]
    if not patches:
        raise UsageError("the text holds no hunk of a unified diff. Give what `git diff` prints, or a git range.")
    return [_change(code, patch) for patch in patches]


def _change(code: Code, patch: FilePatch) -> Change:
    old_path, new_path = (side.decode(errors="replace") for side in (patch.old_path, patch.new_path))
    ids, path = code.snapshot.files.ids, new_path or old_path
    path = code.path_of(path if path in ids else re.sub(r"^[abciwo]/", "", path))
    sides = [[line[1:] for hunk in patch.hunks for line in hunk.lines if line[0] != sign] for sign in "+-"]
    reason = skips.reason_by_path(path) or skips.reason_by_path(old_path) or skipped_files(code.reading.fresh).get(path)
    screened = (screen(os.path.basename(path), "\n".join(side)) for side in sides)
    if any(skip and skip.reason == skips.SECRET for skip in screened):
        reason = skips.SECRET
    if reason and (path not in ids or reason == skips.SECRET):
        return Change(skips.printable(path), f"not shown: {reason}")
    disk = code.lines(ids[path]) if path in ids else []
    secrets = {disk[line - 1] for line in code.snapshot.entries[ids[path]].secrets} if disk else set()
    for side in sides:
        secrets.update(line for line, shown in zip(side, without_secrets(side), strict=True) if shown is None)
        secrets.update(filter(_KEY_MATERIAL.fullmatch, side))
    rows: dict[str, list[int]] = {}
    for row, line in enumerate(disk):
        rows.setdefault(line, []).append(row)
    edits = [edit for hunk in patch.hunks for edit in _edits(hunk.new_start, hunk.lines, disk, rows, secrets)]
    status = "deleted" if not new_path else "changed" if old_path else "new"
    return Change(path, status, edits, "\n".join(sides[0]) + "\n")


def _edits(start: int, lines: Sequence[str], disk: Sequence[str], rows: _Rows, secrets: set[str]) -> Iterator[Edit]:
    old, new = ([line[1:] for line in lines if line[0] != sign] for sign in "+-")
    after, before = _find(new, disk, rows, start - 1), _find(old, disk, rows, start - 1)
    applied = after is not None and (before is None or len(new) >= len(old))
    at = next(place for place in (after if applied else before, start - 1) if place is not None)
    for is_context, group in itertools.groupby(lines, lambda line: line[0] == " "):
        run = list(group)
        deleted, added = (
            [None if line[1:] in secrets else line[1:] for line in run if line[0] == sign] for sign in "-+"
        )
        if not is_context:
            yield Edit(max(min(at, len(disk)), 0) + 1, deleted, added, applied)
        at += len(run) if is_context else len(added if applied else deleted)


def _find(block: list[str], disk: Sequence[str], rows: _Rows, expected: int) -> int | None:
    """Where the lines stand on disk, nearest to where the diff says."""
    if not block:
        return None
    if expected >= 0 and disk[expected : expected + len(block)] == block:
        return expected
    rarest = min(range(len(block)), key=lambda at: len(rows.get(block[at], ())))
    places = [row - rarest for row in rows.get(block[rarest], ()) if row >= rarest]
    places.sort(key=lambda at: abs(at - expected))
    return next((at for at in places if disk[at : at + len(block)] == block), None)


# Changes from git. Only plumbing is asked, and texts are compared here, so no diff driver or filter ever runs.

_RAW = ("--raw", "-z", "--no-abbrev", "--no-ext-diff", "--no-textconv", "--ignore-submodules=all")
_MODES = ("100644", "100755", "000000")


@dataclass(frozen=True, slots=True)
class _Entry:
    """A path that may differ, with the ids of its blobs. Empty where it has none."""

    path: str
    old: str
    new: str
    renamed_from: str = ""


class _History(Checkout):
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
                if path not in tracked and not _is_in_another_checkout(code, path):
                    entries.setdefault(path, _Entry(path, "", ""))
        ids = [blob for entry in entries.values() for blob in (entry.old, new and entry.new) if blob]
        blobs = git.contents(ids, rules.max_file_bytes) if ids else {}
    except GitFailure as error:
        raise CtxkitError(f"{error}. Give the text of a unified diff instead.") from None
    allowed = path_filter(rules.include, rules.exclude)
    changes = (
        _change_revisions(code, rules, entries[path], blobs, new is None) for path in sorted(entries) if allowed(path)
    )
    return [change for change in changes if change]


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


def _change_revisions(
    code: Code, rules: SourceRules, entry: _Entry, blobs: dict[str, bytes], to_disk: bool
) -> Change | None:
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
    edits = edits_between(lines_of(old), disk if to_disk else lines_of(new), disk)
    status = "deleted" if not exists else "changed" if entry.old else "new"
    if entry.renamed_from:
        status = f"renamed from {entry.renamed_from}"
    return Change(path, status, edits, old) if edits or status != "changed" else None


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

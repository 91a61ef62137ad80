"""What a diff does to one file, placed on the lines that the file has on disk now.

A diff's text may or may not have been applied. `git_changes` makes the same records from a range of commits.
"""

import bisect
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ctxkit.navigate.code import Code
from ctxkit.navigate.patches import FilePatch, parse_patches
from ctxkit.retrieve.scope import skipped_files
from ctxkit_indexers.cancellation import until_cancelled
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.source import (
    lines_of,
    screen,
    secret_lines,
    skips,
)


class Line(NamedTuple):
    text: str | None
    """None if it holds a secret."""
    number: int
    """Its line on disk, or if it is not there, the line before which it would stand."""
    on_disk: bool


@dataclass(frozen=True, slots=True)
class Edit:
    deleted: Sequence[Line]
    added: Sequence[Line]

    @property
    def lines(self) -> list[Line]:
        return [*self.deleted, *self.added]


@dataclass(frozen=True, slots=True)
class Change:
    path: str
    status: str
    edits: Sequence[Edit] = ()
    old_text: str = ""
    """As much as is known of the file before."""
    only_on_disk: Sequence[int] = ()
    """The numbers of the lines that neither side of the diff has."""


def placed_edit(row: int, *sides: Iterable[tuple[str | None, int | None]]) -> Edit:
    """Each side gives its lines' texts and rows on disk. A line with no row follows the last, or stands at `row`."""
    placed: list[list[Line]] = [[], []]
    for lines, side in zip(placed, sides, strict=True):
        for text, own_row in side:
            lines.append(Line(text, (row if own_row is None else own_row) + 1, own_row is not None))
            row = row if own_row is None else own_row + 1
    return Edit(*placed)


def without_secrets(lines: Sequence[str], path: str) -> list[str | None]:
    secrets = frozenset(secret_lines("\n".join(lines) + "\n", path))
    return [None if number in secrets else line for number, line in enumerate(lines, 1)]


_KEY_MATERIAL = re.compile(r"""\W*+(?=\S*\d)(?=\S*[a-z])(?=\S*[A-Z])[A-Za-z0-9+/]{60,}+={0,2}(?:\\n)?\W*""")
"""A hunk may start inside a private key, below the header by which one is known."""

_MOST_PLACES = 100
"""A hunk is sought at this many likely places on each side of where it should be, so repetitive files stay quick."""

_Rows = Mapping[str, Sequence[int]]
"""Where each line stands in a file, counted from 0."""


def changes_of(code: Code, text: str) -> list[Change]:
    patches = [patch for patch in parse_patches(lines_of(text.encode(errors="replace").decode())) if patch.hunks]
    if not patches:
        raise UsageError("the text holds no hunk of a unified diff. Give what `git diff` prints, or a git range.")
    return [_change(code, patch) for patch in until_cancelled(patches)]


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
        secrets.update(line for line, shown in zip(side, without_secrets(side, path), strict=True) if shown is None)
        secrets.update(filter(_KEY_MATERIAL.fullmatch, side))
    rows: dict[str, list[int]] = {}
    for row, line in enumerate(disk):
        rows.setdefault(line, []).append(row)
    hunks = until_cancelled(patch.hunks)
    edits = [edit for hunk in hunks for edit in _edits(hunk.new_start, hunk.lines, disk, rows, secrets)]
    status = "deleted" if not new_path else "changed" if old_path else "new"
    return Change(path, status, edits, "\n".join(sides[0]) + "\n")


def _edits(start: int, lines: Sequence[str], disk: Sequence[str], rows: _Rows, secrets: set[str]) -> Iterator[Edit]:
    old, new = ([line[1:] for line in lines if line[0] != sign] for sign in "+-")
    after, before = _find(new, disk, rows, start - 1), _find(old, disk, rows, start - 1)
    applied = after is not None and (before is None or len(new) >= len(old))
    at = next(place for place in (after if applied else before, start - 1) if place is not None)
    sign_on_disk = "+" if applied else "" if before is None else "-"
    for is_context, group in itertools.groupby(lines, lambda line: line[0] == " "):
        run = list(group)
        deleted, added = (
            [
                (None if text in secrets else text, row if sign == sign_on_disk else None)
                for row, text in enumerate((line[1:] for line in run if line[0] == sign), at)
            ]
            for sign in "-+"
        )
        if not is_context:
            yield placed_edit(max(min(at, len(disk)), 0), deleted, added)
        at += len(run) if is_context else len(added if applied else deleted)


def _find(block: list[str], disk: Sequence[str], rows: _Rows, expected: int) -> int | None:
    """Where the lines stand on disk, nearest to where the diff says."""
    if not block:
        return None
    if expected >= 0 and disk[expected : expected + len(block)] == block:
        return expected
    rarest = min(range(len(block)), key=lambda at: len(rows.get(block[at], ())))
    likely = rows.get(block[rarest], ())
    middle = bisect.bisect(likely, expected + rarest)
    places = [row - rarest for row in likely[max(middle - _MOST_PLACES, 0) : middle + _MOST_PLACES] if row >= rarest]
    places.sort(key=lambda at: abs(at - expected))
    return next((at for at in places if disk[at : at + len(block)] == block), None)

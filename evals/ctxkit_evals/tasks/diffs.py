"""Read a unified diff, and say which old lines it changes."""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ctxkit.navigate.changes import unquoted
from ctxkit_evals.records import Fact

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")


@dataclass(frozen=True, slots=True)
class Change:
    """One run of removed and added lines in a file that existed before. Blank lines are not recorded."""

    path: str
    removed: dict[int, str]
    added: tuple[str, ...]
    neighbours: tuple[int, ...]
    """The nearest old line on either side."""

    @property
    def fact(self) -> Fact:
        return Fact(self.path, tuple(self.removed)) if self.removed else Fact(self.path, self.neighbours, "any")


def changes_in(diff: Iterable[str]) -> Iterator[Change]:
    """`diff` is lines without their endings."""
    lines, path = iter(diff), ""
    for line in lines:
        if line.startswith("--- "):
            path = _old_path(line[4:])
        elif hunk := _HUNK.match(line):
            rows = list(_rows(lines, int(hunk[1]) or 1, int(hunk[2] or 1), int(hunk[3] or 1)))
            if path:
                yield from _changes(path, rows)


def _old_path(header: str) -> str:
    name = unquoted(header.rstrip("\r").partition("\t")[0]).decode(errors="surrogateescape")
    return "" if name == "/dev/null" else name.removeprefix("a/")


def _rows(lines: Iterator[str], number: int, old: int, new: int) -> Iterator[tuple[str, int, str]]:
    """A hunk's signs, old line numbers and texts. They are counted, as a removed line can look like a header."""
    while (old > 0 or new > 0) and (line := next(lines, None)) is not None:
        sign = line[:1].strip()
        if sign != "\\":
            yield sign, number, line[1:].strip()
            number, old, new = number + (sign != "+"), old - (sign != "+"), new - (sign != "-")


def _changes(path: str, rows: list[tuple[str, int, str]]) -> Iterator[Change]:
    old = [number for sign, number, text in rows if sign != "+" and text]
    for changed, group in itertools.groupby(rows, lambda row: bool(row[0])):
        run = [row for row in group if row[2]]
        if changed and run:
            after = bisect.bisect_left(old, run[0][1])
            change = Change(
                path,
                removed={number: text for sign, number, text in run if sign == "-"},
                added=tuple(text for sign, _, text in run if sign == "+"),
                neighbours=tuple(old[max(after - 1, 0) : after + 1]),
            )
            if change.removed or change.neighbours:
                yield change

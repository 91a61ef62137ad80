"""Say which old lines are changed by a unified diff, or by a new version of a file, and whether that matters."""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ctxkit.navigate.line_diffs import differences
from ctxkit.navigate.patches import Hunk, parse_patches
from ctxkit_evals.records import Fact
from ctxkit_indexers.languages.language import Language
from ctxkit_indexers.languages.registry import language_of


@dataclass(frozen=True, slots=True)
class LineChange:
    """One run of removed and added lines in a file that existed before. Blank lines are not recorded."""

    path: str
    removed: dict[int, str]
    added: tuple[str, ...]
    neighbours: tuple[int, ...]
    """The nearest old line on either side."""

    @property
    def fact(self) -> Fact:
        return Fact(self.path, tuple(self.removed)) if self.removed else Fact(self.path, self.neighbours, "any")


def changes_in(diff: Iterable[str]) -> Iterator[LineChange]:
    """`diff` is lines without their endings."""
    for patch in parse_patches(diff):
        if path := patch.old_path.decode(errors="surrogateescape").removeprefix("a/"):
            for hunk in patch.hunks:
                yield from _changes(path, list(_rows(hunk)))


def changes_between(path: str, old: Sequence[str], new: Sequence[str]) -> list[LineChange]:
    rows, at = list[tuple[str, int, str]](), 0
    for removed, added in [*differences([(old, new)])[0], (range(len(old), len(old)), range(0))]:
        rows += [("-" if row in removed else "", row + 1, old[row].strip()) for row in range(at, removed.stop)]
        rows += [("+", removed.stop + 1, new[row].strip()) for row in added]
        at = removed.stop
    return list(_changes(path, rows))


def kept_lines(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """The new number of each old line that is still there."""
    found = differences([(old, new)])[0]
    removed, added = {row for rows, _ in found for row in rows}, {row for _, rows in found for row in rows}
    before = (row + 1 for row in range(len(old)) if row not in removed)
    return dict(zip(before, (row + 1 for row in range(len(new)) if row not in added), strict=True))


def _rows(hunk: Hunk) -> Iterator[tuple[str, int, str]]:
    """Each line's sign, its number in the old file, and its text."""
    number = hunk.old_start or 1
    for line in hunk.lines:
        yield line[0].strip(), number, line[1:].strip()
        number += line[0] != "+"


def _changes(path: str, rows: list[tuple[str, int, str]]) -> Iterator[LineChange]:
    old = [number for sign, number, text in rows if sign != "+" and text]
    for changed, group in itertools.groupby(rows, lambda row: bool(row[0])):
        run = [row for row in group if row[2]]
        if changed and run:
            after = bisect.bisect_left(old, run[0][1])
            change = LineChange(
                path,
                removed={number: text for sign, number, text in run if sign == "-"},
                added=tuple(text for sign, _, text in run if sign == "+"),
                neighbours=tuple(old[max(after - 1, 0) : after + 1]),
            )
            if change.removed or change.neighbours:
                yield change


# Tell changes to what a program does from changes to how it looks.

_NOT_CODE = re.compile(
    r".*(?:[.-]lock(?:\.\w+|b|file)?|\.sum|\.resolved|\.min\.\w+|\.map|\.api|[a-z]\.\d(?:\.\w+)?)", re.IGNORECASE
)
_HASH_COMMENT = re.compile(r"#(?!!)")
_SLASH_COMMENT = re.compile(r"//|/\*(?!.*\*/.)|\*(?:\s|/|$)")
_SETS_VERSION = re.compile(r"""version\w{0,40}(?::[&\w]{1,40})?(?:[:=]\[?\(?"?|")v?\d""", re.IGNORECASE)
_VERSION = re.compile(r"\d+(?:\.\d+)+[\w.+-]*|\d+")


def is_code(path: str) -> bool:
    """False for lock files, manual pages and build products, which the path's role does not tell from source."""
    return not _NOT_CODE.fullmatch(path)


def is_cosmetic(change: LineChange) -> bool:
    """Whether only comments, spacing, quote marks, trailing commas or a version number differ."""
    language = language_of(change.path.rpartition("/")[2])
    old, new = _essence(change.removed.values(), language), _essence(change.added, language)
    return old == new or (len(change.added) <= 3 and _is_version_bump(old, new))


def _essence(lines: Iterable[str], language: Language) -> str:
    if not language.is_prose:
        comment = _HASH_COMMENT if language.line_comment == "#" else _SLASH_COMMENT
        lines = (line for line in lines if not comment.match(line))
    text = "".join("".join(lines).split()).replace("'", '"')
    return re.sub(r"[,;](?=[)\]}]|$)", "", text)


def _is_version_bump(old: str, new: str) -> bool:
    return bool(_SETS_VERSION.search(old)) and _VERSION.sub("", old) == _VERSION.sub("", new)

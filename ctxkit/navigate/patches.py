"""Read the text of a unified diff, as git and `diff -u` write it and as people paste it."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ctxkit_indexers.errors import UsageError

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_QUOTED = re.compile(r'"((?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})*+)"')


@dataclass(frozen=True, slots=True)
class Hunk:
    old_start: int
    new_start: int
    """Where its lines start in the new file. If it has none there, the line that follows the deletion."""
    lines: list[str] = field(default_factory=list)
    """Each starts with its sign: `+`, `-` or a space."""


@dataclass(frozen=True, slots=True)
class FilePatch:
    """The paths keep a prefix such as `a/`, and are empty for a side where the file does not exist."""

    old_path: bytes
    new_path: bytes
    hunks: list[Hunk] = field(default_factory=list)


def parse_patches(lines: Iterable[str]) -> Iterator[FilePatch]:
    """Each file of a diff. `lines` have no endings, and whatever stands between the hunks is passed over."""
    patch: FilePatch | None = None
    old_left = new_left = 0
    for line, following in itertools.pairwise(itertools.chain(lines, [""])):
        # A deleted line can look like a header, so a hunk's lines are counted. But a pasted hunk may be cut short.
        may_be_header = min(old_left, new_left) <= 0 or "/" in line
        if may_be_header and line.startswith("--- ") and following.startswith("+++ "):
            if patch:
                yield patch
            patch = FilePatch(_path_in(line), _path_in(following))
            old_left = new_left = 0
        elif patch and (header := _HUNK.match(line)):
            old_left, new_left = int(header[2] or 1), int(header[4] or 1)
            patch.hunks.append(Hunk(int(header[1]), int(header[3]) + (not new_left)))
        elif patch and max(old_left, new_left) > 0 and (sign := line[:1].strip("\r") or " ") in " +-":
            patch.hunks[-1].lines.append(sign + line[1:])
            old_left, new_left = old_left - (sign != "+"), new_left - (sign != "-")
    if patch:
        yield patch


def _path_in(header: str) -> bytes:
    """Git puts a path with unusual bytes in quotes, and escapes those bytes as in C."""
    path = header[4:].partition("\t")[0].strip()
    if not path.startswith('"'):
        return b"" if path == "/dev/null" else path.encode(errors="surrogateescape")
    if not (quoted := _QUOTED.fullmatch(path)):
        raise UsageError("a quoted path in the diff is damaged. Give what `git diff` prints.")
    return quoted[1].encode(errors="surrogateescape").decode("unicode_escape").encode("latin-1")

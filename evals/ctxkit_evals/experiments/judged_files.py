"""A corpus as the judge reads it: from the disk, and never through a provider."""

import bisect
import functools
import os
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ctxkit import Lead, Span
from ctxkit_evals.records import Located, Region
from ctxkit_indexers.chunking.split import outline
from ctxkit_indexers.source.read import read_whole
from ctxkit_indexers.source.text import decode, lines_of

Line = tuple[str, int]
"""A path and a line number."""


@dataclass(frozen=True, slots=True)
class CorpusFile:
    name: str
    text: str
    lines: Sequence[str]
    """Without trailing white space."""
    is_utf8: bool


class CorpusFiles:
    """Remembers what it has read, so it serves one state of one folder."""

    def __init__(self, root: Path) -> None:
        self._root = Path(os.path.realpath(root))
        self._read: dict[str, CorpusFile] = {}

    def __getitem__(self, path: str) -> CorpusFile:
        """A path that names no text file of the corpus has no lines."""
        if path not in self._read:
            target = Path(os.path.realpath(self._root / path.replace("\0", "")))
            data = (target.is_relative_to(self._root) and read_whole(str(target))) or b""
            text = decoded if isinstance(decoded := decode(data), str) else ""
            lines = [line.rstrip() for line in lines_of(text.replace("\ufeff", ""))]
            self._read[path] = CorpusFile(
                target.name, text, lines, is_utf8=data.endswith(text.encode(errors="replace"))
            )
        return self._read[path]

    def lines_in(self, region: Region) -> Sequence[str]:
        return self[region.path].lines[max(region.start_line, 1) - 1 : max(region.end_line, 0)]

    def definition_at(self, line: Line) -> Region:
        """The function, type head, section or block that holds a line. A blank line goes with the one before it."""
        path, number = line
        extents = self._extents(path)
        if not extents:
            return Region(path, 1, max(len(self[path].lines), 1))
        return Region(path, *extents[max(bisect.bisect_right(extents, number, key=lambda one: one[0]) - 1, 0)])

    def definitions_in(self, region: Region) -> list[Region]:
        extents = self._extents(region.path)
        return [
            Region(region.path, start, end)
            for start, end in extents
            if start <= region.end_line and region.start_line <= end
        ] or [self.definition_at((region.path, region.start_line))]

    def _extents(self, path: str) -> Sequence[tuple[int, int]]:
        return _extents_of(self[path].name, self[path].text)


def lines_named(regions: Iterable[Region | Span | Lead]) -> list[Line]:
    return [(region.path, number) for region in regions for number in range(region.start_line, region.end_line + 1)]


def lines_meeting(fact: Located, shown: Container[Line]) -> Sequence[Line]:
    """The lines of the fact's first choice that is shown in full. Empty if the fact is missed."""
    return next((lines for lines in map(lines_named, fact.choices) if all(line in shown for line in lines)), ())


@functools.lru_cache(maxsize=2048)  # By content, since the next commit or release shares most files.
def _extents_of(name: str, text: str) -> Sequence[tuple[int, int]]:
    """The file's units, with the parts of a long one joined again."""
    extents: list[tuple[int, int]] = []
    heads: list[int] = []
    for at, unit in enumerate(outline(name, text).units):
        head = unit.parent if unit.part else at
        if heads and heads[-1] == head:
            extents[-1] = (extents[-1][0], unit.end)
        else:
            extents.append((unit.start, unit.end))
            heads.append(head)
    return extents

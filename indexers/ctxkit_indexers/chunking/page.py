"""A file's lines, where to cut a run of them, and how the pieces become units.

Inside this package a *row* is a 0-based line and runs of rows are half-open. Only finished units count from 1.
"""

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from math import ceil

from msgspec import Struct

from ctxkit_indexers.chunking.records import NO_LINES, Kind, Lines, Unit

MAX_UNIT_LINES = 50
MAX_UNIT_CHARACTERS = 2400

Seams = Mapping[int, float]
"""Rows at which a unit may start, each with a cost: about 0 for a clean break and 1 for a poor one."""

_ANYWHERE = 2.0
_PARAGRAPH = 1.2
_IMBALANCE = 1.2
_EXTRA_PIECE = 0.4


def line_range(start: int, stop: int) -> Lines:
    """The first and last line of a run of rows."""
    return (start + 1, stop)


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


class Page:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        if not self.lines[-1]:
            self.lines.pop()
        self.stripped = list(map(str.strip, self.lines))
        self._characters_before = [0, *accumulate(map(len, self.lines))]

    def __len__(self) -> int:
        return len(self.lines)

    def skip_blanks(self, start: int, stop: int) -> int:
        """The first row that is not blank, or `stop`."""
        while start < stop and not self.stripped[start]:
            start += 1
        return start

    def trim_blanks(self, start: int, stop: int) -> int:
        """The row after the last that is not blank, or `start`."""
        while stop > start and not self.stripped[stop - 1]:
            stop -= 1
        return stop

    def size(self, start: int, stop: int) -> float:
        """How much of a full unit the rows fill."""
        rows = stop - start
        characters = self._characters_before[stop] - self._characters_before[start] + rows
        by_rows, by_characters = rows / MAX_UNIT_LINES, characters / MAX_UNIT_CHARACTERS
        return by_rows if by_rows > by_characters else by_characters  # Called for every row, where `max` is slow.

    def cut(self, start: int, stop: int, seams: Seams, limit: float = 1.0, keep: int = 0) -> list[int]:
        """The first rows of balanced pieces no larger than `limit`. Rows before `keep` stay in the first piece."""
        stop = self.trim_blanks(start, stop)
        starts = [start]
        while self.size(start, stop) > limit:
            first = self.skip_blanks(max(start + 1, keep), stop)
            if first >= stop:
                break
            start = self._best_cut(start, first, stop, seams, limit)
            starts.append(start)
        return starts

    def _best_cut(self, start: int, first: int, stop: int, seams: Seams, limit: float) -> int:
        pieces = ceil(self.size(start, stop) / limit)
        target = self.size(start, stop) / pieces
        best, lowest = first, float("inf")
        ends = range(first, min(stop, start + int(limit * MAX_UNIT_LINES) + 2))
        for row in ends[: bisect_right(ends, limit, key=partial(self.size, start))]:
            if not self.stripped[row]:
                continue
            cost = seams.get(row, _ANYWHERE if self.stripped[row - 1] else _PARAGRAPH)
            if cost >= lowest:  # What follows only adds to it.
                continue
            size = self.size(start, row)
            cost += _IMBALANCE * (size / target - 1) ** 2
            if cost < lowest and ceil(self.size(row, stop) / limit) >= pieces:
                cost += _EXTRA_PIECE
            if cost < lowest:
                best, lowest = row, cost
        return best

    def text_seams(self, start: int, stop: int) -> dict[int, float]:
        """Seams for text without a grammar: best after a blank line and at the margin."""
        seams = {}
        for row, words in enumerate(self.stripped[start + 1 : stop], start + 1):
            if words and not words.startswith((")", "]", "}", "</")):
                indent = self.lines[row].find(words[0])
                seams[row] = (indent if indent < 16 else 16) / 20 + (0.6 if self.stripped[row - 1] else 0.0)
        return seams


Mention = tuple[int, str]
"""A row and a name on it."""


class _Tile(Struct, gc=False):
    kind: Kind
    name: str
    parent: int
    part: int
    signature: Lines
    doc: Lines
    fields: Lines
    bases: tuple[str, ...]


class Tiling:
    """Collects units by their first rows alone, so that they cover the file without gaps or overlaps."""

    def __init__(self, rows: int) -> None:
        self._rows = rows
        self._starts: list[int] = []
        self._tiles: list[_Tile] = []

    def __len__(self) -> int:
        return len(self._tiles)

    def add(
        self,
        start: int,
        kind: Kind,
        name: str = "",
        parent: int = -1,
        *,
        part: int = 0,
        signature: Lines = NO_LINES,
        doc: Lines = NO_LINES,
        fields: Lines = NO_LINES,
        bases: tuple[str, ...] = (),
    ) -> int:
        """Start a unit that runs until the next one, and return its index. The first takes any rows above it."""
        self._starts.append(start if self._starts else 0)
        self._tiles.append(_Tile(kind, name, parent, part, signature, doc, fields, bases))
        return len(self._tiles) - 1

    def add_parts(self, starts: Sequence[int], first: int, parts_so_far: int = 1) -> None:
        """Start later parts of the unit at index `first`."""
        tile = self._tiles[first]
        for part, start in enumerate(starts, parts_so_far):
            self.add(start, tile.kind, tile.name, first, part=part)

    def units(
        self, defines: Iterable[Mention] = (), references: Iterable[Mention] = (), doc_rows: bytes | bytearray = b""
    ) -> tuple[Unit, ...]:
        if not self._tiles:
            return ()
        defines = [(self._row_of_first_part(row), name) for row, name in defines]
        stops = [*self._starts[1:], self._rows]
        return tuple(
            Unit(
                start + 1,
                stop,
                tile.kind,
                tile.name,
                tile.parent,
                tile.part,
                _clipped(tile.signature, start, stop),
                _clipped(tile.doc, start, stop),
                tuple(defined),
                tuple(used),
                tile.bases,
                doc_rows.count(1, start, stop),
                _clipped(tile.fields, start, stop),
            )
            for start, stop, tile, defined, used in zip(
                self._starts, stops, self._tiles, self._by_unit(defines), self._by_unit(references), strict=True
            )
        )

    def _row_of_first_part(self, row: int) -> int:
        tile = self._tiles[bisect_right(self._starts, row) - 1]
        return self._starts[tile.parent] if tile.part else row

    def _by_unit(self, mentions: Iterable[Mention]) -> list[dict[str, None]]:
        names: list[dict[str, None]] = [{} for _ in self._tiles]
        for row, name in mentions:
            if name:
                names[bisect_right(self._starts, row) - 1][name] = None
        return names


def _clipped(lines: Lines, start: int, stop: int) -> Lines:
    return (lines[0], min(lines[1], stop)) if start < lines[0] <= stop else NO_LINES

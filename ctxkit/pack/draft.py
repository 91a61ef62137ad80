"""A pack in the making. Units do not overlap and each has one form, so no line can be shown twice."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum

from msgspec import Struct

from ctxkit.pack.offers import Offer
from ctxkit.pack.sources import Sources
from ctxkit_indexers.chunking import Lines
from ctxkit_indexers.store import Snapshot

_MOST_ENCLOSING = 4
_PRICE_OF_NAMING = 2


class Detail(IntEnum):
    ENCLOSING = 0
    """A bare signature, shown because something inside it is."""
    SIGNATURE = 1
    BODY = 2


class LineRun(Struct, frozen=True):
    start: int
    end: int
    tokens: int


class Piece(Struct, frozen=True):
    """What is shown of one unit."""

    unit: int
    detail: Detail
    runs: tuple[LineRun, ...]
    offer: Offer
    withheld: tuple[int, ...]
    """Its lines that hold secrets."""
    loaded: bool = False
    """The reader has it already."""


class Prices(Struct, frozen=True):
    """What the frame costs, in tokens."""

    body_marker: int
    signature_marker: int
    file: Callable[[str], int]


class Given(Struct, frozen=True):
    """What the reader has from earlier replies."""

    holds: Callable[[str, Iterable[int]], bool]
    """Whether it has all of some lines of a path."""
    refill: bool
    """Whether their room goes to other code. If not, they are charged as if they were shown."""


class Draft:
    def __init__(
        self,
        snapshot: Snapshot,
        sources: Sources,
        count: Callable[[str], int],
        prices: Prices,
        given: Given | None = None,
    ) -> None:
        self._given, self._refills = given, bool(given and given.refill)
        self._snapshot, self._sources, self._count, self._prices = snapshot, sources, count, prices
        self._open_files: set[int] = set()
        self.pieces: dict[int, Piece] = {}
        self.steps: list[tuple[list[Piece], int]] = []
        """Each accepted offer's pieces, and what they added."""
        self.tokens = 0
        """The sum of the pieces' counts and their frames. The count of the whole differs from it a little."""

    def has(self, unit: int, detail: Detail) -> bool:
        return unit in self.pieces and self.pieces[unit].detail >= detail

    def is_known(self, unit: int) -> bool:
        """Whether the reader gets its body here, or got it in an earlier reply."""
        if self.has(unit, Detail.BODY) or self._given is None:
            return self.has(unit, Detail.BODY)
        table = self._snapshot.units
        file, start = int(table.file[unit]), int(max(table.start[unit], table.signature_start[unit]))
        # A body may have come without the comment above it, and always comes without its secrets.
        secrets = self._snapshot.entries[file].secrets
        numbers = [line for line in range(start, table.end[unit] + 1) if line not in secrets]
        lines = self._sources.lines(file) if self._holds(file, numbers[:1]) else None
        return bool(numbers and lines and self._holds(file, (line for line in numbers if lines[line - 1].strip())))

    def take(self, offer: Offer, limit: float) -> bool:
        """Add an offer with its enclosing signatures. False if that would pass `limit`."""
        table, unit = self._snapshot.units, offer.unit
        detail = Detail.BODY if offer.form == "body" else Detail.SIGNATURE
        if self.has(unit, detail) or (detail < Detail.BODY and (table.part[unit] or not table.signature_start[unit])):
            return True
        estimate = (table.tokens if detail == Detail.BODY else table.signature_tokens).item(unit)
        file = int(table.file[unit])
        may_be_free = self._refills and self._holds(file, [int(table.start[unit])])
        if not may_be_free and self.tokens + 0.5 * estimate - self._price(self.pieces.get(unit)) > limit:
            return False
        if (lines := self._sources.lines(file)) is None:
            return True
        pieces = [self._piece(unit, detail, offer, lines)]
        pieces += [self._piece(outer, Detail.ENCLOSING, offer, lines) for outer in self._missing_around(unit)]
        price = sum(self._price(piece) - self._price(self.pieces.get(piece.unit)) for piece in pieces)
        if not self._is_free(pieces[0]):
            price -= self._prices.body_marker * self._joins(pieces[0])
        if file not in self._open_files and not self._is_free(pieces[0]):
            price += self._prices.file(self._snapshot.files.paths[file])
        if self.tokens + price > limit:
            return False
        self._add(pieces, price)
        return True

    def give_back(self, tokens: int) -> None:
        """Undo the latest steps, at least one, until about so many tokens are free."""
        target, steps = self.tokens - tokens, self.steps[:-1]
        self._open_files, self.pieces, self.steps, self.tokens = set(), {}, [], 0
        for pieces, price in steps:
            if self.tokens + price > target:
                break
            self._add(pieces, price)

    def only(self, loaded: bool) -> "Draft":
        """A view, to be laid out, of the pieces that the reader has or of those that it lacks."""
        view = copy.copy(self)
        view.pieces = {unit: piece for unit, piece in self.pieces.items() if piece.loaded == loaded}
        return view

    def _holds(self, file: int, numbers: Iterable[int]) -> bool:
        return self._given is not None and self._given.holds(self._snapshot.files.paths[file], numbers)

    def _is_free(self, piece: Piece) -> bool:
        return self._refills and piece.loaded

    def _add(self, pieces: list[Piece], price: int) -> None:
        self.pieces.update((piece.unit, piece) for piece in pieces)
        if not self._is_free(pieces[0]):
            self._open_files.add(int(self._snapshot.units.file[pieces[0].unit]))
        self.steps.append((pieces, price))
        self.tokens += price

    def _missing_around(self, unit: int) -> Iterator[int]:
        table = self._snapshot.units
        for _ in range(_MOST_ENCLOSING):
            if (unit := int(table.parent[unit])) < 0:
                return
            if unit not in self.pieces and table.signature_start[unit]:
                yield unit

    def _piece(self, unit: int, detail: Detail, offer: Offer, lines: list[str]) -> Piece:
        table = self._snapshot.units
        start, end = int(table.start[unit]) + (offer.skipped if unit == offer.unit else 0), int(table.end[unit])
        ranges: Iterable[Lines] = [(start, end)]
        secrets = self._snapshot.entries[table.file[unit]].secrets
        withheld = tuple(line for line in secrets if start <= line <= end)
        if detail < Detail.BODY:
            head = set(range(table.signature_start[unit], table.signature_end[unit] + 1))
            if detail == Detail.SIGNATURE:
                head.update(range(table.doc_start[unit], table.doc_end[unit] + 1))
                head.update(range(table.fields_start[unit], table.fields_end[unit] + 1))
            if detail == Detail.ENCLOSING or any(
                lines[line - 1].strip() for line in range(start, end + 1) if line not in head
            ):
                ranges = consecutive([line for line in sorted(head) if start <= line <= end and line not in withheld])
                withheld = tuple(line for line in withheld if line in head)
            else:
                detail = Detail.BODY
        if detail == Detail.BODY and withheld:
            ranges = consecutive(sorted(set(range(start, end + 1)).difference(withheld)))
        runs = tuple(
            LineRun(first, last, self._count("\n".join(lines[first - 1 : last]) + "\n")) for first, last in ranges
        )
        written = (line for run in runs for line in range(run.start, run.end + 1) if lines[line - 1].strip())
        loaded = self._given is not None and self._holds(int(table.file[unit]), written)
        return Piece(unit, detail, runs, offer, withheld, loaded)

    def _price(self, piece: Piece | None) -> int:
        if piece is None:
            return 0
        if self._is_free(piece):
            return _PRICE_OF_NAMING
        marker = self._prices.body_marker if piece.detail == Detail.BODY else self._prices.signature_marker
        return sum(run.tokens + marker for run in piece.runs) + (2 * marker if piece.withheld else 0)

    def _joins(self, piece: Piece) -> int:
        """How many shown bodies it touches. Bodies that touch share one marker."""
        near = {unit: self.pieces[unit] for unit in (piece.unit - 1, piece.unit + 1) if self.has(unit, Detail.BODY)}
        row = [near.get(piece.unit - 1), piece if piece.detail == Detail.BODY else None, near.get(piece.unit + 1)]
        file = self._snapshot.units.file
        return sum(
            bool(file[upper.unit] == file[lower.unit] and upper.runs[-1].end + 1 == lower.runs[0].start)
            for upper, lower in itertools.pairwise(row)
            if upper and lower and upper.runs and lower.runs
        )


def consecutive(lines: Sequence[int]) -> Iterator[Lines]:
    for _, group in itertools.groupby(enumerate(lines), lambda pair: pair[1] - pair[0]):
        run = [line for _, line in group]
        yield run[0], run[-1]

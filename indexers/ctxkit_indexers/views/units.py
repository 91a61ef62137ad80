"""The tables of files and units that every view's ids point into. Both are in order of path, then line."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ctxkit_indexers.arrays import Floats, Ints, blob_at, offsets_of, ranges
from ctxkit_indexers.views.postings import Shard

COLUMNS = (
    "start",
    "end",
    "kind",
    "part",
    "parent_distance",
    "signature_start",
    "signature_end",
    "doc_start",
    "doc_end",
    "doc_lines",
    "fields_start",
    "fields_end",
    "branches",
    "tokens",
    "signature_tokens",
)
"""What a segment stores of each unit. A parent is stored as a distance, which renumbering leaves true."""


class Units:
    def __init__(self, shards: Sequence[Shard], first_units: Ints) -> None:
        count = int(first_units[-1])
        self._shards = shards
        shard_of, slot_of = np.zeros(count + 1, np.int32), np.zeros(count + 1, np.int32)
        table = np.zeros((len(COLUMNS), count + 1), np.int32)  # The spare last place takes the replaced units.
        for number, shard in enumerate(shards):
            shard_of[shard.ids], slot_of[shard.ids] = number, np.arange(len(shard.ids))
            for column, stored in zip(table, shard.arrays["units"], strict=True):
                column[shard.ids] = stored
        self._shard_of, self._slot_of = shard_of[:-1], slot_of[:-1]

        columns: dict[str, Ints] = dict(zip(COLUMNS, table[:, :-1], strict=True))
        self.start, self.end = columns["start"], columns["end"]
        self.kind, self.part = columns["kind"], columns["part"]
        self.signature_start, self.signature_end = columns["signature_start"], columns["signature_end"]
        self.doc_start, self.doc_end, self.doc_lines = columns["doc_start"], columns["doc_end"], columns["doc_lines"]
        self.fields_start, self.fields_end = columns["fields_start"], columns["fields_end"]
        self.branches = columns["branches"]
        self.tokens, self.signature_tokens = columns["tokens"], columns["signature_tokens"]
        distance = columns["parent_distance"]
        self.parent: Ints = np.where(distance > 0, np.arange(count) - distance, -1)
        self.definition: Ints = np.where((self.part > 0) & (distance > 0), self.parent, np.arange(count))
        """The first part of the definition that a unit belongs to."""
        self.file: Ints = np.repeat(np.arange(len(first_units) - 1), np.diff(first_units))

    def __len__(self) -> int:
        return len(self.start)

    @cached_property
    def _later_parts(self) -> Ints:
        return np.flatnonzero(self.definition != np.arange(len(self)))

    def spread_to_parts(self, scores: Floats) -> Floats:
        """In place, raise each part of a definition to its first part's score."""
        parts = self._later_parts
        scores[parts] = np.maximum(scores[parts], scores[self.definition[parts]])
        return scores

    def locate(self, unit: int) -> tuple[int, int]:
        """Which of the snapshot's segments holds a unit, and the unit's number there."""
        return int(self._shard_of[unit]), int(self._slot_of[unit])

    def name(self, unit: int) -> str:
        return self._text("names", unit)

    def gist(self, unit: int) -> str:
        return self._text("gists", unit)

    def _text(self, column: str, unit: int) -> str:
        segment, slot = self.locate(unit)
        return blob_at(self._shards[segment].arrays, column, slot).decode()


@dataclass(frozen=True)
class Files:
    paths: Sequence[str]
    role: Ints
    first_units: Ints
    """Each file's first unit, and then the number of units."""

    def __len__(self) -> int:
        return len(self.paths)

    @cached_property
    def ids(self) -> dict[str, int]:
        return {path: file for file, path in enumerate(self.paths)}

    @cached_property
    def by_stem(self) -> dict[str, list[int]]:
        """Files by their name up to its first dot."""
        found: dict[str, list[int]] = {}
        for file, path in enumerate(self.paths):
            found.setdefault(path.rpartition("/")[2].partition(".")[0], []).append(file)
        return found

    @cached_property
    def folder(self) -> Ints:
        """For each file, a number that its folder's other files share."""
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(path.rpartition("/")[0], len(numbers)) for path in self.paths], np.intp)

    def units_of(self, file: int) -> range:
        return range(self.first_units[file], self.first_units[file + 1])

    def units_in(self, files: Ints) -> Ints:
        return ranges(self.first_units[files], self.first_units[files + 1] - self.first_units[files])

    def combined(self, operation: np.ufunc, of_units: Floats | Ints, only: Ints | None = None) -> Floats:
        """Reduce a value of each unit to one of each file; 0 for a file with no units, or that is not in `only`."""
        result, sizes = np.zeros(len(self)), np.diff(self.first_units)
        files = np.flatnonzero(sizes) if only is None else only[sizes[only] > 0]
        if len(files):
            values = of_units if only is None else of_units.take(self.units_in(files))
            result[files] = operation.reduceat(values, offsets_of(sizes[files])[:-1])
        return result

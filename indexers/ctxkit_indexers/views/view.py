"""What a view is: a way to index units, given as the few functions that the store and the retrievers call.

An index is stored in segments, each of which covers some files and never changes. A view builds its arrays for one
segment at a time, and loads them from all of a snapshot's segments at once. A whole view can be this short:

    def build(segment: Segment) -> Arrays:
        return {"todos": np.array([text.count("TODO") for text in segment.unit_texts()], np.int32)}

    VIEW = View(
        name="todos",
        build=build,
        load=lambda stored: stored.per_unit("todos"),
        describe=lambda todos: f"{todos.sum()} to do",
        score=lambda todos, query: todos * float("todo" in query.lower()),
    )

It takes effect once it is listed in `registry.VIEWS`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ctxkit_indexers.arrays import Arrays, Floats, Ints
from ctxkit_indexers.views.postings import Bags, Shard
from ctxkit_indexers.views.units import Files, Units

Loaded = TypeVar("Loaded")


class Segment(Struct, frozen=True):
    """What a view builds from. Each sequence has an item for each file. Units are numbered from 0 across the files."""

    paths: Sequence[str]
    unit_counts: Ints
    unit_texts: Callable[[], list[str]]
    """Returns the source of each unit, in which any line that holds a secret is blank."""
    names: Sequence[Sequence[str]]
    gists: Sequence[Sequence[str]]
    body_terms: Sequence[Bags]
    name_terms: Sequence[Bags]
    defines: Sequence[Bags]
    references: Sequence[Bags]
    bases: Sequence[Bags]
    links: Sequence[bytes]

    @property
    def unit_count(self) -> int:
        return int(self.unit_counts.sum())


class Stored(Struct, frozen=True):
    """What a view loads from: the arrays that it built for each of a snapshot's segments."""

    units: Units
    files: Files
    unit_shards: Sequence[Shard]
    """Each segment's arrays, with the snapshot's id for each of the segment's units."""
    file_shards: Sequence[Shard]
    """The same arrays, with the snapshot's id for each of the segment's files."""
    graph: Arrays
    """The import graph, which depends on all the files and so belongs to no segment."""

    def per_unit(self, name: str, dtype: type = np.float64) -> NDArray[Any]:
        """Join an array that has a value for each unit of a segment into one that is indexed by the snapshot's ids."""
        values: NDArray[Any] = np.zeros(len(self.units) + 1, dtype)  # The spare last place takes the replaced units.
        for shard in self.unit_shards:
            values[shard.ids] = shard.arrays[name]
        return values[:-1]


@dataclass(frozen=True)
class View(Generic[Loaded]):
    name: str
    """As strategies and the status spell it."""
    build: Callable[[Segment], Arrays]
    load: Callable[[Stored], Loaded]
    describe: Callable[[Loaded], str]
    """Its line in the status."""
    score: Callable[[Loaded, str], Floats] | None = None
    """Given a query's text, a score for each unit: 0 for no match, and higher for a better one.

    None for a view that gives the ranker several signals, and so has a retriever of its own in `ctxkit.retrieve`.
    """

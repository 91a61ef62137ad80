"""A snapshot: the whole index at one moment. Its ids do not depend on how files are spread over segments."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from msgspec import Struct

from ctxkit_indexers.arrays import Arrays, Floats, Ints, offsets_of, pack_blobs, ranges
from ctxkit_indexers.chunking.analysis import Analysis
from ctxkit_indexers.source.records import Stamp
from ctxkit_indexers.source.roles import role_of
from ctxkit_indexers.views.bm25 import Bm25, build_bm25
from ctxkit_indexers.views.embeddings import card_keys
from ctxkit_indexers.views.imports import ImportGraph
from ctxkit_indexers.views.postings import Shard
from ctxkit_indexers.views.symbols import RELATIONS, Symbols, build_symbols
from ctxkit_indexers.views.units import COLUMNS, Files, Units


class Entry(Struct, frozen=True, array_like=True, gc=False):
    """What is known of one file that was read."""

    stamp: Stamp | None
    """None while a further edit could leave the stamp as it is. The file is then compared by content."""
    digest: bytes
    segment: str = ""
    """Empty for a skipped file."""
    slot: int = 0
    note: str = ""
    """Why the file was skipped, or split as plain text."""
    language: str = ""
    role: int = 0
    links: bytes = b""
    """The digest of what the import graph needs of the file."""
    secrets: tuple[int, ...] = ()


class Manifest(Struct, frozen=True):
    version: str
    segments: tuple[str, ...]
    """Oldest first."""
    graph: str
    entries: dict[str, Entry]
    """In order of path."""


class Snapshot:
    def __init__(self, manifest: Manifest, stored: Mapping[str, Arrays]) -> None:
        """`stored` holds, by name, the arrays of the manifest's segments and graph."""
        self.manifest = manifest
        self.stored = {name: stored[name] for name in (*manifest.segments, manifest.graph)}
        paths = [path for path, entry in manifest.entries.items() if entry.segment]
        self.entries = [entry for entry in manifest.entries.values() if entry.segment]
        numbers = {name: number for number, name in enumerate(manifest.segments)}
        segment_of = np.array([numbers[entry.segment] for entry in self.entries], np.intp)
        slot_of = np.array([entry.slot for entry in self.entries], np.intp)
        members = [(stored[name], np.flatnonzero(segment_of == number)) for name, number in numbers.items()]

        sizes = np.zeros(len(paths), np.intp)
        for arrays, files in members:
            sizes[files] = np.diff(arrays["first_units"])[slot_of[files]]
        self.files = Files(paths, np.array([entry.role for entry in self.entries], np.int8), offsets_of(sizes))

        file_shards, unit_shards = [], []
        for arrays, files in members:
            firsts, slots = arrays["first_units"], slot_of[files]
            file_shards.append(_shard(arrays, len(firsts) - 1, slots, files))
            unit_shards.append(
                _shard(arrays, firsts[-1], ranges(firsts[slots], sizes[files]), self.files.units_in(files))
            )
        self.units = Units(unit_shards, self.files.first_units)
        self.bm25 = Bm25.over(unit_shards, len(self.units), file_shards, len(paths))
        self.symbols = Symbols(unit_shards, self.units, self.files)
        self.imports = ImportGraph(paths, stored[manifest.graph])

    @cached_property
    def unit_roles(self) -> Ints:
        return self.files.role[self.units.file]

    @cached_property
    def file_tokens(self) -> Floats:
        return self.files.combined(np.add, self.units.tokens)

    def path_of(self, unit: int) -> str:
        return self.files.paths[int(self.units.file[unit])]

    def units_between(self, file: int, start: int, end: int) -> range:
        """The units that hold any of a file's lines from `start` to `end`."""
        units = self.files.units_of(file)
        within = slice(units.start, units.stop)
        return units[
            np.searchsorted(self.units.end[within], start) : np.searchsorted(self.units.start[within], end, "right")
        ]


def _shard(arrays: Arrays, size: int, slots: Ints, ids: Ints) -> Shard:
    by_slot = np.full(size, -1)
    by_slot[slots] = ids
    return Shard(arrays, by_slot)


# A segment: the units and postings of some files, as arrays that never change once built.


def build_segment(files: Mapping[str, Analysis]) -> Arrays:
    """A file's slot in the segment is its position in `files`."""
    analyses = list(files.values())
    unit_counts = np.array([len(analysis.names) for analysis in analyses], np.int64)
    cards = [key for path, found in files.items() for key in card_keys(path, role_of(path), found.names, found.gists)]
    arrays = {
        "first_units": offsets_of(unit_counts),
        "units": np.frombuffer(b"".join(analysis.units for analysis in analyses), np.int32).reshape(-1, len(COLUMNS)).T,
        "cards": np.array(cards, np.uint64),
        **pack_blobs("names", [name.encode() for analysis in analyses for name in analysis.names]),
        **pack_blobs("gists", [gist.encode() for analysis in analyses for gist in analysis.gists]),
        **pack_blobs("links", [analysis.links for analysis in analyses]),
        **build_bm25(
            list(files),
            unit_counts,
            [analysis.body_terms for analysis in analyses],
            [analysis.name_terms for analysis in analyses],
        ),
    }
    for relation in RELATIONS:
        arrays.update(build_symbols(relation, [getattr(analysis, relation) for analysis in analyses], len(cards)))
    return arrays

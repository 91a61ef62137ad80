"""A snapshot: the whole index at one moment. Its ids do not depend on how files are spread over segments."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, cast

import numpy as np
from msgspec import Struct, msgpack

from ctxkit_indexers.arrays import Arrays, Floats, Ints, blob_at, offsets_of, pack_blobs, ranges
from ctxkit_indexers.chunking.analysis import Analysis, Links
from ctxkit_indexers.languages.project import Module
from ctxkit_indexers.source.records import Stamp
from ctxkit_indexers.source.text import lines_of, to_text
from ctxkit_indexers.views import bm25, embeddings, imports, symbols
from ctxkit_indexers.views.postings import Shard
from ctxkit_indexers.views.registry import VIEWS
from ctxkit_indexers.views.units import COLUMNS, Files, Units
from ctxkit_indexers.views.view import Loaded, Segment, Stored, View

_UNITS_WORTH_A_THREAD = 2000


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
    encoding: str = ""
    lacks_grammar: bool = False
    """Whether the file was split as plain text for want of its grammar."""


class Manifest(Struct, frozen=True):
    version: str
    segments: tuple[str, ...]
    """Oldest first."""
    graph: str
    entries: dict[str, Entry]
    """In order of path."""


def links_of(entries: Mapping[str, Entry], stored: Mapping[str, Arrays]) -> tuple[dict[str, Module], dict[str, str]]:
    """What import resolvers work from, by path: every indexed file's module, and the text of each manifest."""
    decoder = msgpack.Decoder(Links)
    links = {
        path: decoder.decode(blob_at(stored[entry.segment], "imports/links", entry.slot))
        for path, entry in entries.items()
        if entry.segment
    }
    modules = {path: found.module for path, found in links.items()}
    return modules, {path: found.manifest for path, found in links.items() if found.manifest}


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

        self.views: dict[str, Any] = {}
        """What each view of the registry has loaded, by its name."""
        for view in VIEWS:
            by_unit, by_file = (
                [Shard(_arrays_of(view, shard.arrays), shard.ids) for shard in shards]
                for shards in (unit_shards, file_shards)
            )
            self.views[view.name] = view.load(Stored(self.units, self.files, by_unit, by_file, stored[manifest.graph]))
        self.vectors = self.loaded(embeddings.VIEW)
        self.cards = self.vectors.cards
        self.bm25 = self.loaded(bm25.VIEW)
        self.symbols = self.loaded(symbols.VIEW)
        self.imports = self.loaded(imports.VIEW)

    def loaded(self, view: View[Loaded]) -> Loaded:
        return cast(Loaded, self.views[view.name])

    def describe_views(self) -> dict[str, str]:
        return {view.name: view.describe(self.loaded(view)) for view in VIEWS}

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


def build_segment(files: Mapping[str, Analysis], contents: Mapping[str, bytes]) -> Arrays:
    """The units of some files, and every view's arrays for them. A file's slot is its position in `files`."""
    analyses = list(files.values())
    segment = Segment(
        paths=list(files),
        unit_counts=np.array([len(analysis.names) for analysis in analyses], np.int64),
        unit_texts=lambda: [text for path in files for text in _unit_texts(path, files[path], contents[path])],
        names=[analysis.names for analysis in analyses],
        gists=[analysis.gists for analysis in analyses],
        body_terms=[analysis.body_terms for analysis in analyses],
        name_terms=[analysis.name_terms for analysis in analyses],
        defines=[analysis.defines for analysis in analyses],
        references=[analysis.references for analysis in analyses],
        bases=[analysis.bases for analysis in analyses],
        links=[analysis.links for analysis in analyses],
    )
    built = zip(VIEWS, _build_views(segment), strict=True)
    return {
        "first_units": offsets_of(segment.unit_counts),
        "units": _unit_rows(b"".join(analysis.units for analysis in analyses)).T,
        **pack_blobs("names", [name.encode() for names in segment.names for name in names]),
        **pack_blobs("gists", [gist.encode() for gists in segment.gists for gist in gists]),
        **{f"{view.name}/{name}": array for view, arrays in built for name, array in arrays.items()},
    }


def _build_views(segment: Segment) -> list[Arrays]:
    """The first, the embeddings, takes longest. The others mostly sort, without the GIL, and so can run beside it."""
    if segment.unit_count < _UNITS_WORTH_A_THREAD:
        return [view.build(segment) for view in VIEWS]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as beside:
        others = beside.map(lambda view: view.build(segment), VIEWS[1:])
        return [VIEWS[0].build(segment), *others]


def _arrays_of(view: View[Any], segment: Arrays) -> Arrays:
    """One view's part of a segment, under the names that the view gave."""
    prefix = f"{view.name}/"
    return {name.removeprefix(prefix): array for name, array in segment.items() if name.startswith(prefix)}


def _unit_rows(units: bytes) -> Ints:
    return np.frombuffer(units, np.int32).reshape(-1, len(COLUMNS))


def _unit_texts(path: str, analysis: Analysis, content: bytes) -> Iterator[str]:
    lines = lines_of(to_text(content, analysis.encoding))
    for line in analysis.secrets:
        lines[line - 1] = ""
    for start, end, *_ in _unit_rows(analysis.units).tolist():
        yield "\n".join(lines[start - 1 : end])

"""A repository's index, kept equal to the files on disk."""

import os
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ctxkit_indexers.arrays import Arrays, Progress
from ctxkit_indexers.build.parsing import Job, Workers
from ctxkit_indexers.build.workers import Machines
from ctxkit_indexers.chunking.analysis import CRASHED, Analysis, decode_analysis, digest_of, has_grammar
from ctxkit_indexers.folders import cache_folder, warn_unsaved
from ctxkit_indexers.notices import warn
from ctxkit_indexers.source.records import Listing, Skip, SourceRules, Stamp
from ctxkit_indexers.source.roles import role_of
from ctxkit_indexers.source.scan import Disk, OneRoot
from ctxkit_indexers.source.screen import GUESSES
from ctxkit_indexers.store.analysis_cache import AnalysisCache, LayeredAnalysisCache, analysis_key, kept_key
from ctxkit_indexers.store.array_file import Damaged
from ctxkit_indexers.store.index_folder import IndexFolder
from ctxkit_indexers.store.snapshot import Entry, Manifest, Snapshot, build_segment, links_of
from ctxkit_indexers.store.version import index_version
from ctxkit_indexers.views.imports import ImportGraph, build_imports

SEGMENT_BYTES = 24_000_000
"""The most source in one segment, which bounds a build's memory."""

_CLOCK_TICK_NS = 50_000_000
_COARSE_CLOCK_TICK_NS = 2_000_000_000


class Update(Struct, frozen=True):
    """Works out the next snapshot from the last one and the files on disk."""

    disk: Disk
    files: Mapping[str, Stamp]
    cache: AnalysisCache
    move_to_disk: Callable[[str, Arrays], Arrays]
    progress: Progress
    meanwhile: Sequence[Callable[[], object]] = ()
    cluster: Machines | None = None

    def after(self, last: Snapshot | None, suspects: Collection[str]) -> tuple[Manifest, dict[str, Arrays]]:
        """The next manifest and its arrays. `suspects` are compared by content whatever their stamps say."""
        stored = dict(last.stored) if last else {}
        entries = self._unchanged(last.manifest.entries if last else {}, suspects)
        segments = self._worth_keeping(last, entries) if last else []
        entries = {path: entry for path, entry in entries.items() if not entry.segment or entry.segment in segments}
        pending = sorted(self.files.keys() - entries.keys())
        workers = Workers(self.meanwhile, self.cluster)
        unbuilt: dict[str, tuple[dict[str, Analysis], dict[str, bytes]]] = {}

        def build() -> None:
            while unbuilt:
                name, files = unbuilt.popitem()
                stored[name] = self.move_to_disk(name, build_segment(*files))

        try:
            for done, paths in self._chunks(pending):
                name = uuid.uuid4().hex
                analyses, contents = self._analyse(paths, entries, workers, done, len(pending))
                build()
                for slot, (path, analysis) in enumerate(analyses.items()):
                    entries[path] = _indexed(entries[path], path, analysis, name, slot)
                if analyses:
                    unbuilt[name] = analyses, contents
                    workers.meanwhile.append(build)  # The workers go on to the next segment's files.
                    segments.append(name)
        finally:
            workers.close()
        build()
        entries = {path: entries[path] for path in sorted(entries)}
        graph = _graph_name(entries)
        if graph not in stored:
            stored[graph] = _build_graph(entries, stored, last.imports if last else None)
        return Manifest(index_version(), tuple(segments), graph, entries), stored

    def _unchanged(self, known: Mapping[str, Entry], suspects: Collection[str]) -> dict[str, Entry]:
        entries, installed = {}, set(filter(has_grammar, missing_grammars(known)))
        for path, stamp in self.files.items():
            if (entry := known.get(path)) and not (entry.language in installed and entry.lacks_grammar):
                if entry.stamp == stamp and path not in suspects:
                    entries[path] = entry
                elif (now := self._read(path)[0]).digest == entry.digest and now.digest:
                    entries[path] = replace(entry, stamp=now.stamp)
        return entries

    def _worth_keeping(self, last: Snapshot, entries: Mapping[str, Entry]) -> list[str]:
        """Rebuild a segment once it is mostly replaced, or little larger than what is about to follow it.

        Sizes then at least double towards the oldest, so segments stay few and an edit rewrites little.
        """
        files: Counter[str] = Counter()
        sizes: Counter[str] = Counter()
        for path, entry in entries.items():
            files[entry.segment] += 1
            sizes[entry.segment] += self.files[path][0]
        coming = sum(self.files[path][0] for path in self.files.keys() - entries.keys())
        kept: list[str] = []
        for name in reversed(last.manifest.segments):
            mostly_replaced = 2 * files[name] < len(last.stored[name]["first_units"]) - 1
            if mostly_replaced or (not kept and coming and sizes[name] <= min(2 * coming, SEGMENT_BYTES // 2)):
                coming += sizes[name]
            else:
                kept.insert(0, name)
        return kept

    def _chunks(self, paths: Sequence[str]) -> Iterator[tuple[int, Sequence[str]]]:
        start = size = 0
        for end, path in enumerate(paths, 1):
            size += self.files[path][0]
            if size >= SEGMENT_BYTES or end == len(paths):
                yield start, paths[start:end]
                start, size = end, 0

    def _analyse(
        self, paths: Sequence[str], entries: dict[str, Entry], workers: Workers, done: int, total: int
    ) -> tuple[dict[str, Analysis], dict[str, bytes]]:
        """Read the files into `entries`, and return the analyses and contents of those that are not skipped."""
        keys, jobs = {}, {}
        for path in paths:
            entries[path], data = self._read(path)
            if entries[path].digest:
                name = self.disk.analysed_name(path)
                keys[path] = analysis_key(name, entries[path].digest)
                jobs[keys[path]] = (name, data)
        found = self._from_cache(list(jobs))
        unknown = [key for key in jobs if key not in found]
        done += len(paths) - len(unknown)
        self.progress("parsing", done, total)
        for batch in workers.analyse([jobs[key] for key in unknown]):
            found |= self._into_cache({unknown[at]: analysis for at, analysis in batch.items()})
            done += len(batch)
            self.progress("parsing", done, total)
        analyses = {}
        for path, key in keys.items():
            analysis = found[key]
            if self.disk.keeps(path) and analysis in GUESSES:
                analysis = self._analyse_unscreened(key, jobs[key], workers)
            if isinstance(analysis, Skip):
                entries[path] = replace(entries[path], note=analysis.reason)
            else:
                analyses[path] = analysis
        return analyses, {path: jobs[keys[path]][1] for path in analyses}

    def _analyse_unscreened(self, key: bytes, job: Job, workers: Workers) -> Analysis | Skip:
        key = kept_key(key)
        return (self._from_cache([key]) or self._into_cache({key: next(workers.analyse([job], keep=True))[0]}))[key]

    def _from_cache(self, keys: Sequence[bytes]) -> dict[bytes, Analysis | Skip]:
        return {key: decode_analysis(encoded) for key, encoded in self.cache.get(keys).items()}

    def _into_cache(self, encoded: Mapping[bytes, bytes]) -> dict[bytes, Analysis | Skip]:
        """What was made without its grammar is not cached: it would outlast the repair."""
        found = {key: decode_analysis(analysis) for key, analysis in encoded.items()}
        sound = (key for key, one in found.items() if isinstance(one, Skip) or not one.lacks_grammar)
        self.cache.put({key: encoded[key] for key in sound})
        return found

    def _read(self, path: str) -> tuple[Entry, bytes]:
        stamp = _if_settled(self.files[path])
        data = self.disk.read(path)
        if isinstance(data, Skip):
            return Entry(None, b"", note=data.reason), b""
        return Entry(stamp, digest_of(data)), data


def missing_grammars(entries: Mapping[str, Entry]) -> dict[str, str]:
    """What was wrong, for each language whose files were split without its grammar."""
    return {entry.language: entry.note for entry in entries.values() if entry.lacks_grammar}


def _if_settled(stamp: Stamp) -> Stamp | None:
    """A second edit within one tick of the file system's clock would get the same stamp."""
    _, modified, changed, _ = stamp
    tick = _CLOCK_TICK_NS if (modified if os.name == "nt" else changed) % 1_000_000_000 else _COARSE_CLOCK_TICK_NS
    now = time.time_ns()
    return stamp if min(abs(now - modified), abs(now - changed)) > tick else None


def _indexed(entry: Entry, path: str, analysis: Analysis, segment: str, slot: int) -> Entry:
    return replace(
        entry,
        segment=segment,
        slot=slot,
        note=analysis.problem,
        lacks_grammar=analysis.lacks_grammar,
        language=analysis.language,
        role=int(role_of(path)),
        links=digest_of(analysis.links)[:8],
        secrets=analysis.secrets,
        encoding=analysis.encoding,
    )


def _graph_name(entries: Mapping[str, Entry]) -> str:
    """Named after its inputs, so that an edit which leaves imports and definitions alone reuses the graph."""
    inputs = [(path, entry.links) for path, entry in entries.items() if entry.segment]
    return f"graph-{digest_of(msgspec.msgpack.encode(inputs)).hex()}"


def _build_graph(entries: Mapping[str, Entry], stored: Mapping[str, Arrays], last: ImportGraph | None) -> Arrays:
    from ctxkit_indexers.languages.imports import resolve_imports

    modules, manifests = links_of(entries, stored)
    paths, imported = list(modules), resolve_imports(modules, manifests)
    if last and _has_the_same_edges(last, paths, imported):  # As after most new names and imports of other packages.
        return {name: array.copy() for name, array in last.arrays.items()}
    return build_imports(paths, imported)


def _has_the_same_edges(graph: ImportGraph, paths: list[str], imported: Mapping[str, Sequence[str]]) -> bool:
    return graph.paths == paths and all(
        list(imported[path]) == [paths[target] for target in graph.imports(file).tolist()]
        for file, path in enumerate(paths)
    )


class CurrentIndex(Struct, frozen=True):
    """A snapshot that matched the disk when it was asked for."""

    snapshot: Snapshot
    listing: Listing


class Index:
    def __init__(self, root: Path, rules: SourceRules, disk: Disk | None = None) -> None:
        """`root` must be resolved, so that every spelling of it has one index. `disk` defaults to its own files."""
        self.root, self.rules = root, rules
        self.cache_folder = cache_folder()
        identity = digest_of(os.fsencode(root) + repr(rules).encode()).hex()
        self.folder = IndexFolder(self.cache_folder / "indexes" / identity)
        self._analyses = self.open_analyses()
        self.disk = disk or OneRoot(root, rules)
        self._lock = threading.Lock()
        self._snapshot: Snapshot | None = None
        self._matched: Listing | None = None
        self._unread: dict[str, Skip] = {}
        self._missing_grammars: dict[str, str] = {}

    def refresh(
        self,
        progress: Progress,
        suspects: Collection[str] = (),
        meanwhile: Sequence[Callable[[], object]] = (),
        cluster: Machines | None = None,
    ) -> CurrentIndex:
        """Bring the three quick views up to date. `suspects` are compared by content whatever their stamps say.

        `meanwhile` is done if this process has to wait for others to parse, and otherwise not at all.
        """
        with self._lock:
            listing = self.disk.scan()
            for message in listing.warnings:
                warn("files", message)
            if self._snapshot and not self.folder.is_intact(self._snapshot):
                self._snapshot = None
            if self._snapshot is None or suspects or listing is not self._matched or self._is_worth_retrying():
                update = Update(
                    self.disk, listing.files, self._analyses, self.folder.move_to_disk, progress, meanwhile, cluster
                )
                with self.folder.locked():
                    self._snapshot = self._update(update, suspects)
                entries = self._snapshot.manifest.entries
                self._unread = {path: Skip(entry.note) for path, entry in entries.items() if not entry.digest}
                self._missing_grammars = missing_grammars(entries)
                settled = all(entry.stamp for entry in entries.values() if entry.digest)
                self._matched = listing if settled else None
            for note in sorted(set(self._missing_grammars.values())):
                warn("index", f"some files were split as plain text, without their symbols and imports: {note}.")
            return CurrentIndex(self._snapshot, listing)

    def listing(self) -> Listing:
        with self._lock:
            return self.disk.scan()

    def open_analyses(self) -> LayeredAnalysisCache:
        return LayeredAnalysisCache(self.cache_folder / "analyses.sqlite", self.folder.path / "imported.sqlite")

    def close(self) -> None:
        with self._lock:
            self.disk.close()
            self._analyses.close()
            self._snapshot = self._matched = None

    def _is_worth_retrying(self) -> bool:
        return self._has_become_readable() or any(map(has_grammar, self._missing_grammars))

    def _has_become_readable(self) -> bool:
        """Stamps cannot tell: a transient I/O error ends, or the user joins a group, with no change to the file."""
        return any(self.disk.read(path) != skip for path, skip in self._unread.items())

    def _update(self, update: Update, suspects: Collection[str]) -> Snapshot:
        try:
            last = self.folder.load(self._snapshot) or self._snapshot
        except Damaged as damage:
            warn("index", f"the index was rebuilt: {damage}.")
            self.folder.clear()
            last = None
        manifest, stored = update.after(last, suspects)
        if last and manifest == last.manifest:
            return last
        known = last.manifest.entries if last else {}
        for path, entry in manifest.entries.items():
            if entry.note == CRASHED and entry.segment and (path not in known or known[path].digest != entry.digest):
                warn("index", f"{path} {CRASHED}, so it is indexed as plain text, without its symbols and imports.")
        try:
            self.folder.save(manifest, stored)
            if last is None:
                self.folder.remove_unused_neighbours()
        except OSError as error:
            warn_unsaved("index", error)
        return Snapshot(manifest, stored)

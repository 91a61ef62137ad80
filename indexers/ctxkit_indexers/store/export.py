"""Export an index: its files' analyses and its vectors. Every view is built from these when they are imported."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator

from ctxkit_indexers.arrays import Keys, Progress
from ctxkit_indexers.build.index import Index
from ctxkit_indexers.build.parsing import Job, Workers
from ctxkit_indexers.build.vectors import VectorIndex
from ctxkit_indexers.chunking.analysis import decode_analysis, digest_of
from ctxkit_indexers.source.records import Skip
from ctxkit_indexers.store.analysis_cache import AnalysisCache, analysis_key, kept_key
from ctxkit_indexers.store.archive import File, Header, Record, VectorBatch
from ctxkit_indexers.store.importing import fits
from ctxkit_indexers.store.snapshot import Snapshot
from ctxkit_indexers.store.version import analysis_version
from ctxkit_indexers.views.embeddings import Codes

_FILES_TOGETHER = 100
_VECTOR_BYTES_TOGETHER = 1_000_000


def records_of(index: Index, snapshot: Snapshot, vectors: VectorIndex | None, progress: Progress) -> Iterator[Record]:
    pieces = vectors.in_pieces(snapshot) if vectors else iter(())
    first = next(pieces, None)
    if vectors and first:
        yield Header(analysis_version(), vectors.embedder.name, first[1].shape[1])
        yield from _vectors(itertools.chain([first], pieces))
    else:
        yield Header(analysis_version(), "", 0)
    yield from _files(index, snapshot, progress)


def _vectors(pieces: Iterable[tuple[Keys, Codes]]) -> Iterator[VectorBatch]:
    for keys, codes in pieces:
        together = max(_VECTOR_BYTES_TOGETHER // codes.shape[1], 1)
        for at in range(0, len(keys), together):
            yield VectorBatch(keys[at : at + together].astype("<u8").tobytes(), codes[at : at + together].tobytes())


def _files(index: Index, snapshot: Snapshot, progress: Progress) -> Iterator[File]:
    """Not the skipped ones: even the digest of a secret file is too much to publish."""
    paths, seen = snapshot.files.paths, set[bytes]()
    with contextlib.closing(index.open_analyses()) as cache, contextlib.closing(Workers()) as workers:
        for start in range(0, len(paths), _FILES_TOGETHER):
            files = range(start, min(start + _FILES_TOGETHER, len(paths)))
            jobs = {key: job for key, job in _unchanged(index, snapshot, files) if key not in seen}
            seen.update(jobs)
            found = _cached(cache, list(jobs))
            dropped = [key for key in jobs if key not in found]
            for batch in workers.analyse([jobs[key] for key in dropped], keep=True):
                found |= {dropped[at]: analysis for at, analysis in batch.items()}
            for key, (name, data) in jobs.items():
                # A rare honest analysis fails too. Left out, it does not raise a false alarm at each import.
                if fits(found[key], name, data):
                    yield File(key, found[key])
            progress("exporting", files.stop, len(paths))


def _unchanged(index: Index, snapshot: Snapshot, files: Iterable[int]) -> Iterator[tuple[bytes, Job]]:
    for file in files:
        path, digest = snapshot.files.paths[file], snapshot.entries[file].digest
        name, data = index.disk.analysed_name(path), index.disk.read(path)
        if not isinstance(data, Skip) and digest_of(data) == digest:
            yield analysis_key(name, digest), (name, data)


def _cached(cache: AnalysisCache, keys: list[bytes]) -> dict[bytes, bytes]:
    found = {key: encoded for key, encoded in cache.get(keys).items() if not isinstance(decode_analysis(encoded), Skip)}
    others = {kept_key(key): key for key in keys if key not in found}
    return found | {others[key]: encoded for key, encoded in cache.get(list(others)).items()}

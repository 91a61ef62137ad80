"""LanceDB's approximate index over one repository's vectors. It only suggests rows, whose cosines are then exact.

The file `nearest` lists the keys that it covers, and is written last. The table's folder is named after them.
"""

import contextlib
import hashlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ctxkit_indexers.arrays import Floats, Keys, positions_in
from ctxkit_indexers.notices import warn
from ctxkit_indexers.source.records import Stamp
from ctxkit_indexers.source.stamps import current_stamp
from ctxkit_indexers.store.array_file import Damaged, read_arrays, write_arrays
from ctxkit_indexers.store.vector_cache import load_lancedb, raise_if_the_disk_failed
from ctxkit_indexers.system import remove_tree
from ctxkit_indexers.views.embeddings import Codes, VectorTable, norms_of

EXACT_UP_TO = 500_000
"""Vectors. Up to about here, LanceDB would save a query only a few milliseconds. See docs/large-repositories.md."""
_MOST_UNCOVERED = 0.1
"""The share of vectors that may be newer than the index. Each query scores them all."""
_ROWS_OF_A_PARTITION = 2048
_SHARE_PROBED = 0.15
_FEWEST_PROBED = 16
_PROPOSED = 2000
_ROWS_WRITTEN_TOGETHER = 32_768


class LanceIndex:
    def __init__(self, keys: Keys, folder: Path) -> None:
        self.keys, self.failed = keys, False
        self._folder = folder
        self._table: Any = None

    def near(self, query: Codes) -> Keys | None:
        """The keys of the vectors that seem nearest. None if the table is damaged or gone."""
        probes = max(round(_partitions(len(self.keys)) * _SHARE_PROBED), _FEWEST_PROBED)
        try:
            if self._table is None:
                self._table = load_lancedb().connect(self._folder.absolute()).open_table("vectors")
            search = self._table.search(_directions(query[None])[0]).distance_type("dot").nprobes(probes)
            return np.asarray(search.select(["key", "_distance"]).limit(_PROPOSED).to_arrow()["key"], np.uint64)
        except Exception:  # LanceDB has no error types of its own.
            self.failed = True
            return None


class NearestFile:
    """The approximate index in one folder, opened again when another process has replaced it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "nearest"
        self._seen: Stamp | None = None
        self._nearest: LanceIndex | None = None
        self._lock = threading.Lock()

    @staticmethod
    def suits(count: int) -> bool:
        return count > EXACT_UP_TO

    def read(self, table: VectorTable) -> LanceIndex | None:
        if not self.suits(len(table.keys)):
            return None
        with self._lock:
            try:
                if (stamp := current_stamp(str(self._path))) != self._seen:
                    self._seen, self._nearest = stamp, None
                    if any(stamp):
                        keys = read_arrays(self._path, mapped=False)["keys"]
                        self._nearest = LanceIndex(keys, self._folder_of(keys))
                if self._nearest and self._nearest.failed:
                    raise Damaged
            except Damaged:
                self._nearest = None
                with contextlib.suppress(OSError):
                    self._path.unlink()
                warn("vectors", "the approximate vector index was damaged, so search is slower until `ctxkit index`.")
            return self._nearest

    def is_due(self, table: VectorTable) -> bool:
        """Whether the table is large enough to need an index, and has outgrown the one that it has."""
        if not self.suits(len(table.keys)):
            return False
        nearest = self.read(table)
        if nearest is None or nearest.near(table.codes[0]) is None:
            return True
        return bool((positions_in(nearest.keys, table.keys) < 0).mean() > _MOST_UNCOVERED)

    def build(self, table: VectorTable) -> None:
        """Raises OSError. The caller keeps other builders out."""
        self._path.unlink(missing_ok=True)
        for stale in self._path.parent.glob(f"{self._path.name}-*"):
            remove_tree(stale, ignore_errors=True)
        try:
            _write_table(self._folder_of(table.keys), table)
        except Exception as error:
            remove_tree(self._folder_of(table.keys), ignore_errors=True)
            raise_if_the_disk_failed(error)
            raise OSError(f"LanceDB could not build its approximate index: {error}") from error
        write_arrays(self._path, {"keys": table.keys})

    def _folder_of(self, keys: Keys) -> Path:
        return self._path.with_name(f"{self._path.name}-{hashlib.sha256(keys.data).hexdigest()[:12]}")


def _write_table(folder: Path, table: VectorTable) -> None:
    connection = load_lancedb().connect(folder.absolute())
    import pyarrow as pa
    from lancedb.index import IvfRq

    def batches() -> Iterator[Any]:
        for start in range(0, len(table.keys), _ROWS_WRITTEN_TOGETHER):
            rows = slice(start, start + _ROWS_WRITTEN_TOGETHER)
            vectors = _directions(table.codes[rows]).astype(np.float16)
            column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
            yield pa.record_batch({"key": table.keys[rows], "vector": column})

    stored = connection.create_table("vectors", pa.RecordBatchReader.from_batches(next(batches()).schema, batches()))
    # A tenth of the usual training: the partitions only have to be good enough to probe.
    shape = IvfRq("dot", _partitions(len(table.keys)), num_bits=1, max_iterations=15, sample_rate=96)
    stored.create_index("vector", config=shape)


def _partitions(rows: int) -> int:
    return max(rows // _ROWS_OF_A_PARTITION, 1)


def _directions(codes: Codes) -> Floats:
    """Of length 1, and padded to a multiple of eight numbers: the index keeps a bit for each, in whole bytes."""
    codes = np.ascontiguousarray(codes)
    return np.pad(codes / norms_of(codes)[:, None], ((0, 0), (0, -codes.shape[1] % 8)))

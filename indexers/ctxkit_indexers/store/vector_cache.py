"""Vectors by content key, in LanceDB: one table for each model, shared by every repository and process.

Writers take a lock. Readers do not; one that fails tries again under the lock, and only then is the table judged.
"""

import errno
import hashlib
import inspect
import os
import re
import sys
import time
import warnings
import zlib
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from ctxkit_indexers.folders import remove_unused
from ctxkit_indexers.notices import warn
from ctxkit_indexers.system import remove_tree

_SYSTEM_ERROR = re.compile(r"os error (\d+)|Os \{ code: (\d+)")


def load_lancedb() -> Any:
    os.environ.setdefault("LANCEDB_LOG", "off")  # Its failures are raised; the rest is noise on standard error.
    import lancedb

    return lancedb


def raise_if_the_disk_failed(error: Exception) -> None:
    """A full or forbidden disk is no reason to drop a table. LanceDB gives the system's error only as text."""
    if isinstance(error, MemoryError):
        raise error
    match = _SYSTEM_ERROR.search(str(error))
    code = int(match[1] or match[2]) if match else getattr(error, "errno", None)
    if match and sys.platform == "win32":  # Its numbers are not errno's. Those with no equal become EINVAL.
        code = OSError(None, None, None, code).errno
    if code and code not in (errno.ENOENT, errno.EINVAL):
        raise OSError(code, os.strerror(code)) from error


T = TypeVar("T")

FORMAT = 1
"""Columns: key (the uint64's bits as int64, which SQL can spell), added (ns), checksum (CRC-32), vector (int8s)."""
MAX_ROWS = 2_000_000
"""For each model: about 800 MB at 384 dimensions."""
_SHARE_KEPT = 0.8
"""Trimming goes well below the bound, so that the next build need not trim again."""
_MAX_VERSIONS = 32
"""Each put adds a version and a fragment, and a read opens every fragment."""
_FRAGMENT_ROWS = 100_000
"""Fragments of this size are left alone, so compaction costs what was added and not the whole table."""


class VectorCache:
    def __init__(self, folder: Path, model_name: str) -> None:
        self._folder = folder / f"lancedb-v{FORMAT}"
        self._name = hashlib.sha256(model_name.encode(errors="backslashreplace")).hexdigest()[:32]
        self._path = self._folder / f"{self._name}.lance"

    def get(self, keys: NDArray[np.uint64]) -> tuple[NDArray[np.bool_], NDArray[np.int8]]:
        """Which keys were found, and a row for each of those, in the order given. If none, the rows are 0 by 0."""
        wanted = _signed(keys)
        if not len(wanted) or not self._path.exists():
            return _nothing(len(wanted))
        load_lancedb()
        try:
            return self._read(wanted)
        except Exception:
            return self._exclusively(lambda: self._read(wanted))

    def put(self, keys: NDArray[np.uint64], vectors: NDArray[np.int8]) -> None:
        if vectors.ndim != 2 or len(keys) != len(vectors) or vectors.dtype != np.int8:
            raise ValueError("put needs one row of int8 for each key")
        if len(keys):
            self._exclusively(lambda: self._append(_signed(keys), np.ascontiguousarray(vectors)))

    def tidy(self, keep: NDArray[np.uint64]) -> None:
        """Compact after many puts. Past MAX_ROWS, drop the oldest rows whose keys are not in `keep`."""
        if self._path.exists():
            self._exclusively(lambda: self._tidy(_signed(keep)))
        self._remove_unused_models()

    def _remove_unused_models(self) -> None:
        """An index keeps its own copy of its vectors, so only a new clone would miss them."""
        others = set(self._folder.glob("*.lance")) - {self._path}
        remove_unused(others, lambda table: table.with_suffix(".lock"), marker="_versions")

    def _read(self, wanted: NDArray[np.int64]) -> tuple[NDArray[np.bool_], NDArray[np.int8]]:
        if not self._path.exists():
            return _nothing(len(wanted))
        table = self._open()
        # Scanning 8 bytes a row is quicker than an SQL list of many keys, and needs no index kept up.
        stored = table.search().select(["key"]).with_row_id(True).limit(None).to_arrow()
        matches = np.flatnonzero(_among(stored["key"], wanted))
        present, first = np.unique(stored["key"].to_numpy()[matches], return_index=True)
        if not len(present):
            return _nothing(len(wanted))
        row_ids = np.sort(stored["_rowid"].to_numpy()[matches[first]])
        rows = table.take_row_ids(row_ids.tolist()).select(["key", "checksum", "vector"]).to_arrow()
        keys = rows["key"].to_numpy()
        vectors = rows["vector"].combine_chunks().flatten().to_numpy().reshape(len(keys), -1)
        order = np.argsort(keys)
        if not (np.array_equal(keys[order], present) and np.array_equal(_checksums(keys, vectors), rows["checksum"])):
            raise ValueError("wrong checksum")
        places = np.searchsorted(present, wanted).clip(max=len(present) - 1)
        found = present[places] == wanted
        return found, vectors[order[places[found]]]

    def _append(self, keys: NDArray[np.int64], vectors: NDArray[np.int8]) -> None:
        import pyarrow as pa

        rows = pa.table(
            {
                "key": keys,
                "added": np.full(len(keys), time.time_ns()),
                "checksum": _checksums(keys, vectors),
                "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
            }
        )
        if not self._path.exists():
            try:
                self._connect().create_table(self._name, rows)
            except Exception:
                remove_tree(self._path, ignore_errors=True)  # Half a table would be reported as damage.
                raise
            return
        table = self._open()
        if table.schema.field("vector").type.list_size != vectors.shape[1]:
            raise ValueError("its vectors have another length")
        table.add(rows)

    def _tidy(self, keep: NDArray[np.int64]) -> None:
        if not self._path.exists():
            return
        table = self._open()
        trimmed = table.count_rows() > MAX_ROWS and _trim(table, keep)
        if trimmed or len(list(self._path.glob("_versions/*.manifest"))) > _MAX_VERSIONS:
            options = {}
            if "compaction_options" in inspect.signature(table.optimize).parameters:  # Since LanceDB 0.41.
                options["compaction_options"] = {"target_rows_per_fragment": _FRAGMENT_ROWS}
            with warnings.catch_warnings(action="ignore"):
                # Files that no version names are a killed writer's: a live one would hold the lock.
                table.optimize(cleanup_older_than=timedelta(0), delete_unverified=True, **options)

    def _exclusively(self, action: Callable[[], T]) -> T:
        """Run `action` under the lock. A table can hold hours of work, so it is dropped only after two failures."""
        load_lancedb()
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder / f"{self._name}.lock"):
            for _ in range(2):
                try:
                    return action()
                except Exception as error:
                    raise_if_the_disk_failed(error)
            if self._path.exists():
                remove_tree(self._path)
                warn("vectors", "The vector cache was damaged, so it was emptied. `ctxkit index` fills it again.")
            try:
                return action()
            except Exception as error:
                raise_if_the_disk_failed(error)
                raise OSError(f"The vector cache in {self._folder} cannot be written: {error}") from error

    def _connect(self) -> Any:
        """Anew for each use: a connection's caches would outlive a table that another process has replaced."""
        return load_lancedb().connect(self._folder.absolute())

    def _open(self) -> Any:
        return self._connect().open_table(self._name)


def _trim(table: Any, keep: NDArray[np.int64]) -> bool:
    """Drop whole puts, oldest first, but for the keys to keep."""
    rows = table.search().select(["key", "added"]).limit(None).to_arrow()
    keys, added, kept = rows["key"].to_numpy(), rows["added"].to_numpy(), _among(rows["key"], keep)
    oldest = np.sort(added[~kept])[: len(keys) - int(MAX_ROWS * _SHARE_KEPT)]
    if not len(oldest):
        return False
    spared = ",".join(map(str, np.unique(keys[kept & (added <= oldest[-1])]).tolist()))
    spared = spared.replace(str(-(2**63)), f"{1 - 2**63} - 1")  # Before 0.42, LanceDB reads that literal as a float.
    table.delete(f"added <= {oldest[-1]}" + (f" AND key NOT IN ({spared})" if spared else ""))
    return True


def _among(column: Any, keys: NDArray[np.int64]) -> NDArray[np.bool_]:
    import pyarrow as pa
    import pyarrow.compute as pc

    return np.asarray(pc.is_in(column, value_set=pa.array(keys)), dtype=np.bool_)


def _checksums(keys: NDArray[np.int64], vectors: NDArray[np.int8]) -> NDArray[np.uint32]:
    """Lance does not notice a changed byte in its data files."""
    seeds = ((keys ^ keys >> 32) & 0xFFFFFFFF).tolist()
    return np.fromiter(map(zlib.crc32, vectors, seeds), np.uint32, len(keys))


def _signed(keys: NDArray[np.uint64]) -> NDArray[np.int64]:
    return np.ascontiguousarray(keys, dtype=np.uint64).view(np.int64)


def _nothing(count: int) -> tuple[NDArray[np.bool_], NDArray[np.int8]]:
    return np.zeros(count, np.bool_), np.zeros((0, 0), np.int8)

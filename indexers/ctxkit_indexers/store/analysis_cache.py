"""Analyses by content, shared by every repository: a second clone or another branch parses only what differs."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from filelock import FileLock

from ctxkit_indexers.chunking.analysis import digest_of
from ctxkit_indexers.notices import warn
from ctxkit_indexers.store.array_file import with_checksum, without_checksum
from ctxkit_indexers.store.version import analysis_version

MOST_BYTES = 4 * 2**30
_KEYS_A_STATEMENT = 500


def analysis_key(name: str, digest: bytes) -> bytes:
    """The base name counts too, since it decides the language."""
    return digest_of(f"{analysis_version()}\0{name}\0".encode() + digest)


def kept_key(key: bytes) -> bytes:
    """For a file that is indexed though it looks generated. Other repositories that hold it still skip it."""
    return digest_of(key + b"keep")


class AnalysisCache:
    """A failure here costs only time, so it becomes a warning and the build goes on."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._unusable = False

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with self._tolerating_failure():
            if connection := self._open():
                for at in range(0, len(keys), _KEYS_A_STATEMENT):
                    some = keys[at : at + _KEYS_A_STATEMENT]
                    marks = ",".join("?" * len(some))
                    rows = connection.execute(f"SELECT key, value FROM analyses WHERE key IN ({marks})", some)
                    # SQLite does not notice a changed byte within a value. Such a file is parsed again.
                    found.update((key, analysis) for key, value in rows if (analysis := without_checksum(value)))
        return found

    def put(self, analyses: Mapping[bytes, bytes]) -> None:
        with self._tolerating_failure():
            if connection := self._open():
                with connection:
                    rows = ((key, with_checksum(analysis)) for key, analysis in analyses.items())
                    connection.executemany("INSERT OR REPLACE INTO analyses VALUES (?, ?)", rows)
                    self._trim(connection)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
        self._unusable = False

    def _open(self) -> sqlite3.Connection | None:
        if self._connection is None and not self._unusable:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # Changing the journal mode does not wait for other processes as statements do.
            with FileLock(self._path.with_suffix(".lock")):
                self._connection = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
                self._connection.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                    "CREATE TABLE IF NOT EXISTS analyses (key BLOB PRIMARY KEY, value BLOB NOT NULL)"
                )
        return self._connection

    def _trim(self, connection: sqlite3.Connection) -> None:
        """Past the bound, drop the oldest quarter. SQLite reuses the pages."""
        pages, free, size = (
            connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
        if (pages - free) * size > MOST_BYTES:
            connection.execute(
                "DELETE FROM analyses WHERE rowid <= (SELECT (3 * min(rowid) + max(rowid)) / 4 FROM analyses)"
            )

    @contextlib.contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            self.close()
            self._unusable = True
            warn("index", f"the parse cache cannot be used ({error}). Free space or set CTXKIT_CACHE_DIR.")
        except sqlite3.DatabaseError:
            self.close()
            for suffix in ("", "-wal", "-shm"):
                with contextlib.suppress(OSError):
                    Path(f"{self._path}{suffix}").unlink()
            warn("index", "the parse cache was damaged, and has been started again.")


class LayeredAnalysisCache(AnalysisCache):
    """The shared cache, and behind it what one index has imported, which no other index is to trust."""

    def __init__(self, path: Path, imported: Path) -> None:
        super().__init__(path)
        self.imported, self._imported_path = AnalysisCache(imported), imported

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = super().get(keys)
        if len(found) < len(keys) and os.path.exists(self._imported_path):
            found |= self.imported.get([key for key in keys if key not in found])
        return found

    def close(self) -> None:
        super().close()
        self.imported.close()

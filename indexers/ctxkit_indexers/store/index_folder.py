"""One index on disk: immutable array files, and a manifest whose atomic replacement makes a snapshot current."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import msgspec
from filelock import FileLock

from ctxkit_indexers.arrays import Arrays
from ctxkit_indexers.folders import remove_unused
from ctxkit_indexers.formats import Versioned
from ctxkit_indexers.source.records import Stamp
from ctxkit_indexers.source.stamps import current_stamp
from ctxkit_indexers.store.array_file import (
    Damaged,
    check_note,
    read_arrays,
    with_checksum,
    without_checksum,
    write_arrays,
)
from ctxkit_indexers.store.snapshot import Manifest, Snapshot
from ctxkit_indexers.store.version import difference_from, index_version
from ctxkit_indexers.system import DRAFTS, with_retries, write_whole


def remove_unused_indexes(folders: Iterable[Path]) -> None:
    remove_unused(folders, lambda folder: folder / "lock")


class IndexFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._manifest = path / "manifest"
        self._mapped: dict[str, Stamp] = {}

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other builders out. The system releases the lock when its process dies."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):  # Nothing can be saved here either, and `save` will say so.
                self.path.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(self.path / "lock"))
                os.utime(self.path)
            yield

    def load(self, loaded: Snapshot | None) -> Snapshot | None:
        """The current snapshot, if there is one, sharing what it can with the one that is already loaded."""
        try:
            data = without_checksum(with_retries(self._manifest.read_bytes)) or b""
        except OSError:
            if any(self.path.glob("*.arrays")):
                raise Damaged("its manifest is missing, or its first build did not finish") from None
            return None
        try:
            if (version := msgspec.msgpack.decode(data, type=Versioned[str]).version) != index_version():
                raise Damaged(f"it was built by another version of ctxkit or its grammars ({difference_from(version)})")
            manifest = msgspec.msgpack.decode(data, type=Manifest)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise Damaged("its manifest is damaged") from error
        if loaded and loaded.manifest == manifest:
            return loaded
        known = loaded.stored if loaded else {}
        names = (*manifest.segments, manifest.graph)
        return Snapshot(manifest, {name: known.get(name) or self._read(name) for name in names})

    def is_intact(self, snapshot: Snapshot) -> bool:
        """Whether its mapped files are untouched. Reading a mapping past its file's new end would kill the process."""
        self._mapped = {name: stamp for name, stamp in self._mapped.items() if name in snapshot.stored}
        if all(self._stamp(name) == stamp for name, stamp in self._mapped.items()):
            return True
        self._mapped.clear()
        return False

    def save(self, manifest: Manifest, stored: Mapping[str, Arrays]) -> None:
        """Make a snapshot current, and remove the files that it does not use. The caller holds the lock."""
        used = {self._file(name): stored[name] for name in (*manifest.segments, manifest.graph)}
        for file, arrays in used.items():
            if not file.exists():
                write_arrays(file, arrays)
        write_whole(self._manifest, with_checksum(msgspec.msgpack.encode(manifest)))
        self._remove_all_but(set(used))

    def move_to_disk(self, name: str, arrays: Arrays) -> Arrays:
        """Move arrays out of memory into a mapped file, where the disk allows."""
        try:
            write_arrays(self._file(name), arrays)
        except OSError:
            return arrays
        return self._read(name)

    def clear(self) -> None:
        self._remove_all_but(set())

    def remove_unused_neighbours(self) -> None:
        remove_unused_indexes(self.path.parent.iterdir())

    def _remove_all_but(self, kept: set[Path]) -> None:
        for file in {*self.path.glob("*.arrays*"), *self.path.glob(DRAFTS)} - kept - set(map(check_note, kept)):
            with contextlib.suppress(OSError):  # Windows keeps a file that a reader has mapped; a later save takes it.
                file.unlink()

    def _read(self, name: str) -> Arrays:
        self._mapped[name] = self._stamp(name)
        return read_arrays(self._file(name))

    def _stamp(self, name: str) -> Stamp:
        return current_stamp(str(self._file(name)))

    def _file(self, name: str) -> Path:
        return self.path / f"{name}.arrays"

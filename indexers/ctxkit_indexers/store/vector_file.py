"""A vector table on disk, read again when another process has replaced it."""

import contextlib
import os
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ctxkit_indexers.arrays import Keys, positions_in
from ctxkit_indexers.notices import warn
from ctxkit_indexers.source.records import Stamp
from ctxkit_indexers.source.stamps import current_stamp
from ctxkit_indexers.store.array_file import Damaged, read_arrays, write_arrays
from ctxkit_indexers.views.embeddings import NO_VECTORS, Codes, VectorTable

_CAN_REPLACE_MAPPED = os.name == "posix"
_ROWS_OF_A_PIECE = 2048


class VectorFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: Stamp | None = None
        self._table = NO_VECTORS
        self._lock = threading.Lock()

    def read(self) -> VectorTable:
        with self._lock:
            if any(stamp := current_stamp(str(self._path))) and stamp != self._seen:
                self._seen = stamp
                try:
                    arrays = read_arrays(self._path, mapped=_CAN_REPLACE_MAPPED)
                    self._table = VectorTable.of(arrays["keys"], arrays["codes"])
                except Damaged:
                    self._table = NO_VECTORS  # Reading a mapping past its file's new end would kill the process.
                    warn("vectors", "the index's vectors were damaged, and have been dropped.")
                    with contextlib.suppress(OSError):
                        self._path.unlink()
            return self._table

    def in_pieces(self, wanted: Keys) -> Iterator[tuple[Keys, Codes]]:
        table = self.read()
        rows = np.flatnonzero(np.isin(table.keys, wanted))
        for start in range(0, len(rows), _ROWS_OF_A_PIECE):
            some = rows[start : start + _ROWS_OF_A_PIECE]
            yield table.keys[some], table.codes[some]

    def write(self, pieces: Sequence[tuple[Keys, Codes]]) -> None:
        filled = [piece for piece in pieces if len(piece[0])]
        if filled:
            keys = np.unique(np.concatenate([keys for keys, _ in filled]))
            codes = np.empty((len(keys), filled[0][1].shape[1]), np.int8)
            for some_keys, some_codes in reversed(filled):
                codes[np.searchsorted(keys, some_keys)] = some_codes
            with self._lock:
                self._table = VectorTable.of(keys, codes)
                write_arrays(self._path, {"keys": keys, "codes": codes})
                self._seen = current_stamp(str(self._path))

    def write_streamed(self, wanted: Keys, pieces: Iterable[tuple[Keys, Codes]], width: int) -> None:
        """Write the `wanted` keys, which must be sorted, without holding the table in memory. A later piece wins."""
        if not len(wanted):
            return
        with tempfile.TemporaryFile(dir=self._path.parent) as scratch:
            for _ in range(0, len(wanted), _ROWS_OF_A_PIECE):  # A full disk must fail here: in a mapping it would kill.
                scratch.write(bytes(_ROWS_OF_A_PIECE * width))
            scratch.flush()
            table, filled = np.memmap(scratch, np.int8, "r+", shape=(len(wanted), width)), np.zeros(len(wanted), bool)
            for keys, codes in pieces:
                rows = positions_in(wanted, keys)
                table[rows[rows >= 0]], filled[rows[rows >= 0]] = codes[rows >= 0], True
            rows = np.flatnonzero(filled)
            for start in range(0, len(rows), _ROWS_OF_A_PIECE):
                some = rows[start : start + _ROWS_OF_A_PIECE]
                table[start : start + len(some)] = table[some]
            if len(rows):
                with self._lock:
                    write_arrays(self._path, {"keys": wanted[rows], "codes": table[: len(rows)]})
                    self._seen = None

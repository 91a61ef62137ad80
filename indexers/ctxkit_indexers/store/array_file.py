"""A file of named arrays that is written whole, renamed into place and memory-mapped.

Layout: the header's length (8 bytes, little-endian), the header (JSON), each array at a multiple of 64 bytes,
then a CRC-32 of all that (4 bytes). numpy's own formats do not serve: a `.npz` cannot be mapped, and a `.npy` holds
one array, of which a segment has dozens.
"""

import contextlib
import json
import math
import mmap
import os
import time
import zlib
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ctxkit_indexers.arrays import Arrays
from ctxkit_indexers.source.stamps import settled_stamp, stamp_of
from ctxkit_indexers.system import replacing, with_retries

_ALIGNMENT = 64
_BLOCK_BYTES = 1 << 19
_ALWAYS_CHECKED_BYTES = 1 << 20
_RECHECK_SECONDS = 7 * 24 * 3600


class Damaged(Exception):
    """A stored file is missing, cut short, changed or of another version."""


def with_checksum(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(4, "little")


def without_checksum(stored: bytes) -> bytes | None:
    """What was given to `with_checksum`, or None if it has changed since."""
    data = stored[:-4]
    return data if data and stored[-4:] == zlib.crc32(data).to_bytes(4, "little") else None


def write_arrays(path: Path, arrays: Arrays) -> None:
    entries, size = {}, 0
    for name, array in arrays.items():
        entries[name] = (array.dtype.str, array.shape, size)
        size += _aligned(array.nbytes)
    header = json.dumps({"arrays": entries}).encode()
    header = header.ljust(_aligned(8 + len(header)) - 8)
    with replacing(path) as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for array in arrays.values():
            file.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
            file.write(bytes(_aligned(array.nbytes) - array.nbytes))
        file.write(_checksum(file, file.tell()))


def read_arrays(path: Path, *, mapped: bool = True) -> Arrays:
    """Read a file's arrays. One that will be replaced must not be mapped: Windows forbids it."""
    try:
        with with_retries(lambda: path.open("rb")) as file:
            _check(path, file, file.seek(0, os.SEEK_END))  # Before mapping it, or Windows would not let it be removed.
            file.seek(0)
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if mapped else file.read()
        start = 8 + int.from_bytes(data[:8], "little")
        header = json.loads(data[8:start])
        return {
            name: np.frombuffer(data, dtype, math.prod(shape), start + offset).reshape(shape)
            for name, (dtype, shape, offset) in header["arrays"].items()
        }
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Damaged(f"{path.name} is missing or damaged") from error


def check_note(path: Path) -> Path:
    return path.with_name(f"{path.name}.checked")


def _check(path: Path, file: BinaryIO, size: int) -> None:
    """A large file that passed is noted with its stamp, so that each new process need not read the whole index.

    Any write changes the stamp. A failing disk does not, so the note expires.
    """
    stamp, note = stamp_of(os.fstat(file.fileno())), check_note(path)
    with contextlib.suppress(OSError):
        if note.read_bytes() == repr(stamp).encode() and abs(time.time() - note.stat().st_mtime) < _RECHECK_SECONDS:
            return
    worth_noting = size > _ALWAYS_CHECKED_BYTES and settled_stamp(str(path)) == stamp
    if _checksum(file, size - 4) != file.read():
        raise ValueError("wrong checksum")
    if worth_noting:
        with contextlib.suppress(OSError):
            note.write_bytes(repr(stamp).encode())


def _checksum(file: BinaryIO, size: int) -> bytes:
    """Of the first `size` bytes. It reads them, since using the mapping would count them as this process's memory."""
    file.seek(0)
    crc = 0
    for start in range(0, size, _BLOCK_BYTES):
        crc = zlib.crc32(file.read(min(_BLOCK_BYTES, size - start)), crc)
    return crc.to_bytes(4, "little")


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT

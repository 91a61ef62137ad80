"""The file that an index is exported as.

Layout: the line `ctxkit-index FORMAT`, then a gzip stream of records. A record is its length (4 bytes, little-endian)
and a MessagePack array. The header comes first. No record holds a path: everything is found by content.
"""

import contextlib
import gzip
import re
import zlib
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

from msgspec import DecodeError, Struct, msgpack

from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.system import replacing

FORMAT = 1
MOST_RECORD_BYTES = 32_000_000

_OPENING = b"ctxkit-index "
_FIRST_LINE = re.compile(_OPENING + rb"(\d{1,9})\n")
_LEAST_COUNTED_BYTES = 256  # So that the bound on size also bounds the number of records.
_COMPRESSION = 1  # Keys and vectors are nearly random, so more effort gains little.


class Header(Struct, frozen=True, array_like=True, tag=0):
    index_version: str
    model: str
    """Empty if there are no vectors."""
    width: int


class File(Struct, frozen=True, array_like=True, tag=1):
    key: bytes
    """Its `analysis_key`."""
    analysis: bytes


class VectorBatch(Struct, frozen=True, array_like=True, tag=2):
    keys: bytes
    """Of cards: 8 bytes each, little-endian."""
    codes: bytes
    """`width` bytes for each key."""


Record = Header | File | VectorBatch
_DECODER: msgpack.Decoder[Record] = msgpack.Decoder(Record)


def check_replaceable(path: Path) -> None:
    """A slip of the hand must not cost a source file."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_OPENING)) in (_OPENING, b""):
                return
    if path.exists():
        raise UsageError(f"{path} exists, and is not an exported index. Remove it or name another file.")


def write_archive(path: Path, records: Iterable[Record]) -> None:
    try:
        with replacing(path) as file:
            file.write(b"%b%d\n" % (_OPENING, FORMAT))
            with gzip.GzipFile("", "wb", _COMPRESSION, file, mtime=0) as stream:
                for encoded in map(msgpack.encode, records):
                    if len(encoded) <= MOST_RECORD_BYTES:  # A larger one is made again where it is needed.
                        stream.write(len(encoded).to_bytes(4, "little") + encoded)
    except OSError as error:
        raise CtxkitError(
            f"the index could not be exported to {path} ({error.strerror or error}). Free space or name another file."
        ) from error


class Archive:
    """Read through once when it is opened, so that nothing is taken from a damaged one."""

    def __init__(self, path: Path, most_bytes: int) -> None:
        """`most_bytes` bounds what it may unpack to."""
        if not path.is_file():
            raise UsageError(f"there is no file {path} to import. `ctxkit index --export FILE` makes one.")
        self.path, self._most_bytes = path, most_bytes
        with contextlib.closing(self._records()) as records:
            header = next(records, None)
        if not isinstance(header, Header):
            raise self._damaged()
        self.header = header
        for _ in self._body():
            pass

    def files(self) -> Iterator[File]:
        return (record for record in self._body() if isinstance(record, File))

    def vectors(self) -> Iterator[VectorBatch]:
        return (record for record in self._body() if isinstance(record, VectorBatch))

    def _body(self) -> Iterator[Record]:
        with contextlib.closing(self._records()) as records:
            if next(records, None) != self.header:
                raise CtxkitError(f"{self.path} was replaced while it was read. Import it again.")
            for record in records:
                if isinstance(record, Header) or (isinstance(record, VectorBatch) and not self._fits(record)):
                    raise self._damaged()
                yield record

    def _fits(self, vectors: VectorBatch) -> bool:
        count, rest = divmod(len(vectors.keys), 8)
        return not rest and len(vectors.codes) == count * self.header.width

    def _records(self) -> Generator[Record, None, None]:
        try:
            with self.path.open("rb") as file:
                self._check_format(file.readline(32))
                with gzip.GzipFile(fileobj=file) as stream:
                    yield from map(_DECODER.decode, self._encoded(stream))
        except (gzip.BadGzipFile, zlib.error, EOFError, DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise self._damaged() from error
        except OSError as error:
            raise CtxkitError(f"{self.path} cannot be read ({error.strerror or error}).") from error

    def _encoded(self, stream: gzip.GzipFile) -> Iterator[bytes]:
        room = self._most_bytes
        while length := stream.read(4):
            size = int.from_bytes(length, "little")
            if size > MOST_RECORD_BYTES or len(encoded := stream.read(size)) < size:
                raise self._damaged()
            if (room := room - max(size, _LEAST_COUNTED_BYTES)) < 0:
                raise CtxkitError(
                    f"{self.path} unpacks to more than {self._most_bytes // 10**6:,} MB, which is too much for an "
                    "index of this repository. Check that it is the right file."
                )
            yield encoded

    def _check_format(self, line: bytes) -> None:
        if not (found := _FIRST_LINE.fullmatch(line)):
            raise CtxkitError(f"{self.path} is not an exported index. `ctxkit index --export FILE` makes one.")
        if int(found[1]) != FORMAT:
            raise CtxkitError(
                f"{self.path} has format {int(found[1])}, and this ctxkit reads format {FORMAT}. "
                "Use the same version of ctxkit on both machines."
            )

    def _damaged(self) -> CtxkitError:
        return CtxkitError(f"{self.path} is damaged or cut short. Fetch or export it again.")

"""Names for the array types used throughout, and the few operations that numpy lacks."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]
Keys = NDArray[np.uint64]
Scalar = TypeVar("Scalar", bound=np.generic)
Arrays = Mapping[str, NDArray[Any]]

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the items done and their total."""

_SAMPLING_STEP = 32
_WORTH_GUESSING = 2000


def offsets_of(sizes: Iterable[int] | Ints) -> Ints:
    """Where each of consecutive runs starts, and then where the last one ends."""
    counts = sizes if isinstance(sizes, np.ndarray) else np.fromiter(sizes, np.int64)
    offsets = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(dtype=np.int64, out=offsets[1:])
    return offsets


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """`arange(start, start + size)` for each pair, concatenated."""
    offsets = offsets_of(sizes)
    joined: Ints = (starts - offsets[:-1]).repeat(sizes) + np.arange(offsets[-1])
    return joined


def positions_in(table: Keys, keys: Keys) -> Ints:
    """Each key's position in a sorted table of distinct keys, or -1."""
    if not len(table):
        return np.full(len(keys), -1)
    if len(keys) < max(len(table) // 4, _WORTH_GUESSING):
        return _searched(table, keys)
    # Keys are hashes, so their first bits tell most of them apart. That is several times quicker than a search.
    bits = len(table).bit_length() + 2
    by_first_bits = np.full(1 << bits, -1, np.int32)
    by_first_bits[(table >> 64 - bits).view(np.int64)] = np.arange(len(table))
    at = by_first_bits.take((keys >> 64 - bits).view(np.int64)).astype(np.intp)
    wrong = ((table.take(at) != keys) & (at >= 0)).nonzero()[0]
    at[wrong] = _searched(table, keys[wrong])
    return at


def _searched(table: Keys, keys: Keys) -> Ints:
    at = table.searchsorted(keys)
    at[table.take(at, mode="clip") != keys] = -1
    return at


def distinct(values: NDArray[Scalar]) -> NDArray[Scalar]:
    """The same as `np.unique`, which is several times slower for integers, and imports `np.ma` at its first call."""
    ordered = np.sort(values)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def best(scores: Floats, limit: int) -> Ints:
    """The positions of the highest positive scores, best first. Ties go to the earlier position."""
    # The best of a sample are a floor for the best of all, so most scores need no second look.
    sample = scores[::_SAMPLING_STEP]
    floor = np.partition(sample, -limit)[-limit] if len(sample) > limit > 0 else 0
    ids = np.flatnonzero(scores >= floor if floor > 0 else scores > 0)
    if len(ids) > limit > 0:
        values = scores[ids]
        ids = ids[values >= np.partition(values, -limit)[-limit]]
    return ids[np.argsort(-scores[ids], kind="stable")[:limit]]


def pack_blobs(name: str, blobs: list[bytes]) -> Arrays:
    return {f"{name}.bytes": np.frombuffer(b"".join(blobs), np.uint8), f"{name}.offsets": offsets_of(map(len, blobs))}


def blob_at(arrays: Arrays, name: str, at: int) -> bytes:
    offsets = arrays[f"{name}.offsets"]
    return arrays[f"{name}.bytes"][offsets[at] : offsets[at + 1]].tobytes()

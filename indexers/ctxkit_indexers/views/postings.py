"""An inverted index from keys to documents, spread over immutable segments."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import Struct, structs

from ctxkit_indexers.arrays import Arrays, Ints, Keys, distinct, offsets_of, positions_in

_COUNT_BITS = 12
_MOST_COUNTED = (1 << _COUNT_BITS) - 1
_ONCE = np.int32(1).tobytes()


class Bags(Struct, frozen=True, array_like=True, gc=False):
    """A bag of keys for each of some documents, as raw arrays that are cheap to cache and to join."""

    keys: bytes
    counts: bytes
    sizes: bytes

    @classmethod
    def of(cls, bags: Iterable[Mapping[int, int]]) -> "Bags":
        keys: list[int] = []
        counts: list[int] = []
        sizes = []
        for bag in bags:
            keys += bag
            counts += bag.values()
            sizes.append(len(bag))
        return cls(*(np.array(*pair).tobytes() for pair in ((keys, np.uint64), (counts, np.int32), (sizes, np.int32))))

    @classmethod
    def listed(cls, documents: Sequence[bytes]) -> "Bags":
        """From each document's packed keys. They keep their order, and each counts once wherever it stands."""
        keys, sizes = b"".join(documents), np.array([len(packed) // 8 for packed in documents], np.int32)
        return cls(keys, _ONCE * (len(keys) // 8), sizes.tobytes())

    @classmethod
    def counted(cls, documents: Sequence[bytes]) -> "Bags":
        """From each document's packed keys. A bag has each key once, with its count."""
        keys = np.frombuffer(bytearray().join(documents), np.uint64)
        offsets = [0, *itertools.accumulate(len(packed) // 8 for packed in documents)]
        for start, end in itertools.pairwise(offsets):
            keys[start:end].sort()
        is_first = np.empty(len(keys) + 1, bool)
        is_first[1:-1] = keys[1:] != keys[:-1]
        is_first[offsets] = True
        firsts = is_first.nonzero()[0]
        counts, sizes = (
            (starts[1:] - starts[:-1]).astype(np.int32) for starts in (firsts, firsts.searchsorted(offsets))
        )
        return cls(keys[firsts[:-1]].tobytes(), counts.tobytes(), sizes.tobytes())


class Rows(Struct, frozen=True):
    """How often each key stands in each document. A pair may occur more than once."""

    keys: Keys
    documents: Ints
    counts: Ints

    @classmethod
    def of(cls, bags: Sequence[Bags]) -> "Rows":
        sizes = np.frombuffer(b"".join(bag.sizes for bag in bags), np.int32)
        return cls(
            np.frombuffer(b"".join(bag.keys for bag in bags), np.uint64),
            np.repeat(np.arange(len(sizes), dtype=np.int32), sizes),
            np.frombuffer(b"".join(bag.counts for bag in bags), np.int32),
        )

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(
            np.concatenate([self.keys, other.keys]),
            np.concatenate([self.documents, other.documents]),
            np.concatenate([self.counts, other.counts]),
        )


def build_postings(field: str, rows: Rows, document_count: int) -> Arrays:
    keys = distinct(rows.keys)
    ranks = positions_in(keys, rows.keys)
    # Key, document and count share one integer, because a plain sort is several times quicker than an indirect one.
    packed = (ranks * document_count + rows.documents) << _COUNT_BITS | np.minimum(rows.counts, _MOST_COUNTED)
    packed.sort()
    pairs = packed >> _COUNT_BITS
    firsts = np.flatnonzero(np.diff(pairs, prepend=-1))
    counts = np.minimum(np.add.reduceat(packed & _MOST_COUNTED, firsts), _MOST_COUNTED) if len(firsts) else firsts
    ranks, documents = np.divmod(pairs[firsts], max(document_count, 1))
    return {
        f"{field}.keys": keys,
        f"{field}.offsets": offsets_of(np.bincount(ranks, minlength=len(keys))),
        f"{field}.documents": documents.astype(np.int32),
        f"{field}.counts": counts.astype(np.uint16),
        f"{field}.lengths": np.bincount(documents, counts, document_count).astype(np.int32),
    }


@dataclass(frozen=True)
class Shard:
    """A segment's arrays, and the snapshot's id for each of its documents: -1 for one since replaced."""

    arrays: Arrays
    ids: Ints

    @cached_property
    def all_live(self) -> bool:
        return bool((self.ids >= 0).all())


class Matches(Struct, frozen=True):
    """One entry for each pair of an asked key and a live document. A document's entries are in the order asked."""

    asked: Ints
    documents: Ints
    counts: Ints


_NO_MATCHES = Matches(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.int32))


@dataclass(frozen=True)
class Postings:
    field: str
    shards: Sequence[Shard]
    document_count: int

    def find(self, keys: Keys) -> Matches:
        found = [self._find_in(shard, keys) for shard in self.shards] or [_NO_MATCHES]
        if len(found) == 1:
            return found[0]
        return Matches(*map(np.concatenate, zip(*map(structs.astuple, found), strict=True)))

    def _find_in(self, shard: Shard, keys: Keys) -> Matches:
        arrays, field = shard.arrays, self.field
        at = positions_in(arrays[f"{field}.keys"], keys)
        present = (at >= 0).nonzero()[0]
        if not len(present):
            return _NO_MATCHES
        at, offsets = at[present], arrays[f"{field}.offsets"]
        starts, ends = offsets[at], offsets[at + 1]
        runs = list(map(slice, starts.tolist(), ends.tolist()))
        asked = present.repeat(ends - starts)
        documents = shard.ids.take(np.concatenate(list(map(arrays[f"{field}.documents"].__getitem__, runs))))
        counts = np.concatenate(list(map(arrays[f"{field}.counts"].__getitem__, runs)), dtype=np.int32)
        if shard.all_live or (live := documents >= 0).all():
            return Matches(asked, documents, counts)
        return Matches(asked[live], documents[live], counts[live])

    def frequencies(self, keys: Keys) -> Ints:
        """How many live documents hold each key."""
        edited = Postings(self.field, [shard for shard in self.shards if not shard.all_live], self.document_count)
        frequencies = np.bincount(edited.find(keys).asked, minlength=len(keys))
        for shard in self.shards:
            if shard.all_live:
                at, offsets = (
                    positions_in(shard.arrays[f"{self.field}.keys"], keys),
                    shard.arrays[f"{self.field}.offsets"],
                )
                frequencies += np.where(at >= 0, offsets[at + 1] - offsets[at], 0)
        return frequencies

    def lengths(self) -> Ints:
        return self._lengths

    @cached_property
    def _lengths(self) -> Ints:
        lengths = np.zeros(self.document_count + 1, np.int32)  # The spare last place takes the replaced documents.
        for shard in self.shards:
            lengths[shard.ids] = shard.arrays[f"{self.field}.lengths"]
        return lengths[:-1]

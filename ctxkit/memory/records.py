"""What is stored of a memory, and what callers get back."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec

from ctxkit.memory.scopes import Level

if TYPE_CHECKING:
    from ctxkit.memory.anchors import Checked

Kind = Literal["episode", "fact", "decision", "procedure", "preference"]
Verdict = Literal["supersedes", "conflicts", "compatible"]
Outcome = Literal["created", "updated", "merged"]
Id = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{12}\Z")]
Time = Annotated[datetime, msgspec.Meta(tz=True)]
Number = Annotated[int, msgspec.Meta(ge=1, le=2**40)]


class Version(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, tag="version"):
    """A memory as one write left it. It never changes, so any two stores can be merged by a union."""

    id: Id
    number: Number
    time: Time
    kind: Kind
    text: str
    trusted: bool
    title: str = ""
    topic: str | None = None
    source: str = ""
    expires: Time | None = None
    review: Time | None = None
    anchors: tuple[dict[str, Any], ...] = ()
    """Kept as written, so that a version's name outlives a change to the anchors' fields."""


class Relation(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag="relation"):
    """A verdict on two memories. The one with the highest number holds."""

    id: Id
    other: Id
    verdict: Literal["suspected", "supersedes", "conflicts", "compatible"]
    number: Number
    time: Time


class Forgotten(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag="forgotten"):
    id: Id


Entry = Version | Relation | Forgotten


@dataclass(frozen=True, slots=True, kw_only=True)
class MemoryRecord:
    id: str
    kind: Kind
    title: str
    text: str
    topic: str | None
    level: Level
    source: str
    trusted: bool
    created: datetime
    updated: datetime
    """When it was last saved, in the same words or in others."""
    expires: datetime | None
    review: datetime | None = None
    """From then on it is labelled needs-review."""
    version: int
    saves: int
    anchors: "tuple[Checked, ...]"
    """Its code as it is now. Empty without a repository to look in."""
    superseded_by: tuple[str, ...]
    conflicts: tuple[str, ...]
    """The ids of the memories that contradict it, or seem to and await a verdict."""
    labels: tuple[str, ...]
    """Any of untrusted, stale, unchecked, superseded, conflicting, needs-review and expired. Always show them."""

    @property
    def stale(self) -> bool:
        return "stale" in self.labels


@dataclass(frozen=True, slots=True)
class Saved:
    record: MemoryRecord
    outcome: Outcome
    contradictions: tuple[MemoryRecord, ...]
    """Each is labelled as conflicting, as is the new record, until `Memory.resolve` is given a verdict."""
    warnings: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Transfer:
    """What an export wrote, or an import took in, counted in memories."""

    changed: int
    forgotten: int
    warnings: tuple[str, ...]


def encoded(entry: Entry) -> bytes:
    return msgspec.json.encode(entry, order="sorted")


def name_of(entry: Entry) -> str:
    return hash_of(encoded(entry))


def hash_of(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:16]


def now() -> datetime:
    return datetime.now(UTC)

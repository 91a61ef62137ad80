"""One scope's way to its rows, and from rows to records that are checked against the code."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec

from ctxkit.memory import anchors, drafts, policy, records
from ctxkit.memory.anchors import Checked
from ctxkit.memory.database import Database
from ctxkit.memory.policy import contradicting, superseders
from ctxkit.memory.records import MemoryRecord, Version
from ctxkit.memory.scopes import Level, MemoryScope
from ctxkit.memory.store import MemoryRow, Store, moment

if TYPE_CHECKING:
    from ctxkit.api.repository import Repository

# Turn a stored row into the record that callers see. Every label is decided here.


def presented(store: Store, row: MemoryRow, checks: tuple[Checked, ...]) -> MemoryRecord:
    newest, conflicts = row.newest, tuple(other.id for other in contradicting(store, row))
    labels = {
        "untrusted": not newest.trusted,
        "stale": any(check.stale for check in checks),
        "unchecked": newest.anchors and not checks,
        "superseded": row.superseded,
        "conflicting": conflicts,
        "expired": newest.expires and newest.expires <= store.now,
    }
    return MemoryRecord(
        id=row.id,
        kind=newest.kind,
        title=newest.title,
        text=newest.text,
        topic=newest.topic,
        level=store.levels[row.scope],
        source=newest.source,
        trusted=newest.trusted,
        created=moment(row.created),
        updated=moment(row.seen),
        expires=newest.expires,
        version=newest.number,
        saves=row.saves,
        anchors=checks,
        superseded_by=tuple(superseders(store, row)) if row.superseded else (),
        conflicts=conflicts,
        labels=tuple(label for label, holds in labels.items() if holds),
    )


@dataclass(frozen=True, slots=True)
class Access:
    database: Database
    scope: MemoryScope
    former: Sequence[str]
    """The names that the project had before."""
    repo: "Repository | None"

    @contextlib.contextmanager
    def reading(self) -> Iterator[Store]:
        with self.database.reading() as sql:
            yield Store(sql, self.scope, self.former, records.now())

    @contextlib.contextmanager
    def writing(self) -> Iterator[Store]:
        with self.database.writing() as sql:
            yield Store(sql, self.scope, self.former, records.now())

    def records_of(self, rows: Sequence[MemoryRow]) -> list[MemoryRecord]:
        """Call it outside any transaction: checking anchors may have to index the repository."""
        stored = [msgspec.convert(row.newest.anchors, list[anchors.Anchor]) for row in rows]
        every = list(dict.fromkeys(anchor for each in stored for anchor in each))
        checks = dict(zip(every, anchors.check(self.repo, every), strict=True)) if self.repo else {}
        with self.reading() as store:
            return [
                presented(store, row, tuple(checks[anchor] for anchor in its if checks))
                for row, its in zip(rows, stored, strict=True)
            ]

    def renewed(self, repo: "Repository", level: Level, draft: Version, dated: bool) -> policy.Renewed:
        """For the memory that the draft repeats, if there is one."""
        with self.reading() as store:
            duplicate = policy.duplicate_of(store, level, draft, dated)
        checks = self.records_of([duplicate])[0].anchors if duplicate else ()
        return {
            check.saved_as: drafts.stored(anchors.find(repo, "", check.place))
            for check in checks
            if check.state in ("moved", "changed")
        }

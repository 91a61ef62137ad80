"""One scope's way to its rows, and from rows to records that are checked against the code."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import msgspec

from ctxkit.engine import Engine
from ctxkit.memory import anchors, drafts, policy, projects, records
from ctxkit.memory.anchors import Checked
from ctxkit.memory.database import Database
from ctxkit.memory.policy import contradicting, superseders
from ctxkit.memory.records import MemoryRecord, Version
from ctxkit.memory.scopes import Level, MemoryScope
from ctxkit.memory.store import MemoryRow, Store, moment


@dataclass(frozen=True, slots=True)
class Access:
    """One scope's rows, and the code that they are checked against."""

    database: Database
    scope: MemoryScope
    former: Sequence[str]
    """The names that the project had before."""
    engine: Engine | None

    @contextlib.contextmanager
    def reading(self) -> Iterator[Store]:
        with self.database.reading() as sql:
            yield self._store(sql)

    @contextlib.contextmanager
    def writing(self) -> Iterator[Store]:
        with self.database.writing() as sql:
            yield self._store(sql)

    def records_of(self, rows: Sequence[MemoryRow]) -> list[MemoryRecord]:
        """Call it outside any transaction: checking anchors may have to index the repository."""
        stored = [msgspec.convert(row.newest.anchors, list[anchors.Anchor]) for row in rows]
        every = list(dict.fromkeys(anchor for each in stored for anchor in each))
        checks = dict(zip(every, anchors.check(self.engine, every), strict=True)) if self.engine else {}
        with self.reading() as store:
            return [
                _record_of(store, row, tuple(checks[anchor] for anchor in its if checks))
                for row, its in zip(rows, stored, strict=True)
            ]

    def renewed(self, engine: Engine, level: Level, draft: Version, dated: bool) -> policy.Renewed:
        """New anchors for the moved or changed code of the memory that the draft repeats, if there is one."""
        with self.reading() as store:
            duplicate = policy.duplicate_of(store, level, draft, dated)
        checks = self.records_of([duplicate])[0].anchors if duplicate else ()
        return {
            check.saved_as: drafts.stored(anchors.find(engine, "", check.place))
            for check in checks
            if check.state in ("moved", "changed")
        }

    def _store(self, sql: sqlite3.Connection) -> Store:
        return Store(sql, self.scope, projects.other_names(sql, self.scope, self.former), records.now())


ACCESS: WeakKeyDictionary[object, Access] = WeakKeyDictionary()
"""The access behind each `Memory`, which so needs no public attribute for it."""


def _record_of(store: Store, row: MemoryRow, checks: tuple[Checked, ...]) -> MemoryRecord:
    """Every label that callers see is decided here."""
    newest, conflicts = row.newest, tuple(other.id for other in contradicting(store, row))
    labels = {
        "untrusted": not newest.trusted,
        "stale": any(check.stale for check in checks),
        "unchecked": newest.anchors and not checks,
        "superseded": row.superseded,
        "conflicting": conflicts,
        "needs-review": newest.review and newest.review <= store.now,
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
        review=newest.review,
        version=newest.number,
        saves=row.saves,
        anchors=checks,
        superseded_by=tuple(superseders(store, row)) if row.superseded else (),
        conflicts=conflicts,
        labels=tuple(label for label, holds in labels.items() if holds),
    )

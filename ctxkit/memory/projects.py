"""Keep a project's memories with it when its name changes, list a user's projects, and merge one into another."""

import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from ctxkit.memory import exchange
from ctxkit.memory.database import Database
from ctxkit.memory.records import Forgotten
from ctxkit.memory.scopes import Level, MemoryScope, ProjectFolder, folded
from ctxkit.memory.store import Store
from ctxkit_indexers.errors import UsageError

_USER = "tenant = ? AND user = ?"


def counts(sql: sqlite3.Connection, scope: MemoryScope) -> dict[str, int]:
    """How many memories the user has under each project's name, its sessions' included."""
    found = f"SELECT project, count(*) FROM scopes JOIN memories USING (scope) WHERE {_USER} AND project != ''"
    return dict(sql.execute(f"{found} GROUP BY project", (scope.tenant, scope.user)))


def other_names(sql: sqlite3.Connection, scope: MemoryScope, former: Sequence[str]) -> list[str]:
    """The stored names that the project reads beside its own: the `former` ones, the recorded ones, and in any case."""
    user = scope.tenant, scope.user
    recorded = sql.execute(
        f"SELECT former FROM former_names WHERE {_USER} AND name = ?", (*user, folded(scope.project))
    )
    wanted = {*map(folded, [scope.project, *former]), *(name for (name,) in recorded)}
    stored = sql.execute(f"SELECT DISTINCT project FROM scopes WHERE {_USER}", user)
    return [name for (name,) in stored if folded(name) in wanted and name != scope.project]


def follow(database: Database, scope: MemoryScope, folder: ProjectFolder) -> tuple[str, ...]:
    """Note what the folder's project is called, and keep the names that it had when last seen. Returns warnings.

    A new name reads the old and never the reverse, so two projects that began as one template stay apart.
    """
    key = scope.tenant, scope.user, folder.names[-1]
    present = scope.project, folder.first_commit, folder.head
    with database.reading() as sql:
        found = sql.execute(f"SELECT project, first_commit, head FROM checkouts WHERE {_USER} AND folder = ?", key)
        last = found.fetchone()
    if last == present:
        return ()
    name, first_commit, head = last or present
    changed = (name, first_commit) != present[:2]
    continues = changed and folder.continues(name, first_commit, head)
    with database.writing() as sql:
        sql.execute("REPLACE INTO checkouts VALUES (?, ?, ?, ?, ?, ?)", (*key, *present))
        if not changed:
            return ()
        before = {name, *other_names(sql, replace(scope, project=name), [f"commit:{first_commit}"])}
        left = (before & counts(sql, scope).keys()) - {scope.project}
        if continues:
            _record(sql, scope, [(scope.project, each) for each in left])
        left -= {*other_names(sql, scope, folder.names)}
    return tuple(
        f"this folder held the project {each} before, and seems to be another now. If it is the same, "
        f"`ctxkit memory projects --merge {each}` brings back its memories."
        for each in sorted(left)
    )


def merge(sql: sqlite3.Connection, scope: MemoryScope, former: Sequence[str], other: str, now: datetime) -> int:
    """Move another project's memories into this one, as an import would, and count them. Both names then lead here."""
    user, source = (scope.tenant, scope.user), replace(scope, project=other)
    if folded(other) == folded(scope.project):
        raise UsageError(f"{other} is this project. Name another, or choose the one to merge into with --project.")
    if not (moved := sum(count for name, count in counts(sql, scope).items() if folded(name) == folded(other))):
        raise UsageError(f"no project {other!r} has memories. `ctxkit memory projects` lists those that do.")
    inherited = other_names(sql, source, ())
    for name, session in sql.execute(f"SELECT project, session FROM scopes WHERE {_USER}", user).fetchall():
        if folded(name) == folded(other):
            level: Level = "session" if session else "project"
            theirs = Store(sql, replace(scope, project=name, session=session or None), (), now)
            ours = Store(sql, replace(scope, session=session or None), other_names(sql, scope, former), now)
            if damaged := theirs.damaged(level):
                raise UsageError(f"nothing was merged: memory {min(damaged)} is damaged. Restore or forget it first.")
            entries = [*exchange.entries_of(theirs, level), *map(Forgotten, ours.forgotten(level))]
            arrived = [row.id for row in theirs.select(level=level)]
            theirs.move_to(ours, level)
            exchange.merge(ours, level, entries, arrived)
    readers = sql.execute(f"SELECT name FROM former_names WHERE {_USER} AND former = ?", (*user, folded(other)))
    pairs = [(name, scope.project) for name in (other, *(name for (name,) in readers))]
    _record(sql, scope, [*pairs, *((scope.project, name) for name in (other, *inherited))])
    return moved


def _record(sql: sqlite3.Connection, scope: MemoryScope, pairs: Sequence[tuple[str, str]]) -> None:
    """The first name of each pair reads the second from now on."""
    rows = [(scope.tenant, scope.user, folded(name), folded(former)) for name, former in pairs]
    sql.executemany("INSERT OR IGNORE INTO former_names VALUES (?, ?, ?, ?)", rows)

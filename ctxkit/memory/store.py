"""The rows that one scope may read and write. Every way to a row starts from that scope's own keys."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import msgspec

from ctxkit.memory.records import Relation, Version, encoded, hash_of, name_of
from ctxkit.memory.scopes import Level, MemoryScope
from ctxkit.memory.wording import gist
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.notices import warn

LIVE = "superseded = 0 AND (expires IS NULL OR expires > :now)"
_KEY = "tenant = ? AND user = ? AND project = ? AND session = ?"
_DECODER = msgspec.json.Decoder(Version)
_EARLIER_DAMAGE = "an earlier version of memory {} is damaged on disk, and is left out. Import an export that holds it."
_BODY = "SELECT CAST(name AS BLOB), CAST(body AS BLOB) FROM versions WHERE row = ?"


@dataclass(frozen=True, slots=True)
class MemoryRow:
    newest: Version
    row: int
    scope: int
    id: str
    created: float
    seen: float
    saves: int
    superseded: bool


@dataclass(frozen=True, slots=True)
class Link:
    """A relation, as one of its two memories sees it."""

    relation: Relation
    other: MemoryRow | None
    """None if it is forgotten."""


class Store:
    """Lasts for one transaction. A project's `former` names are read as its own, and never written to anew."""

    def __init__(self, sql: sqlite3.Connection, scope: MemoryScope, former: Sequence[str], now: datetime) -> None:
        self._sql, self._scope, self.now = sql, scope, now
        self.levels: dict[int, Level] = {}
        """The level of each visible row of `scopes`."""
        for named in (scope, *(replace(scope, project=name) for name in former)):
            for level in named.levels:
                for (found,) in sql.execute(f"SELECT scope FROM scopes WHERE {_KEY}", named.key(level)):
                    self.levels[found] = level

    def select(
        self, where: str = "1", level: Level | None = None, *, order: str = "row", limit: int = -1, **values: object
    ) -> list[MemoryRow]:
        """A memory whose newest version is damaged is left out, with a warning."""
        found = self._sql.execute(
            f"SELECT row, scope, id, created, seen, saves, superseded FROM memories "
            f"WHERE scope IN ({self._scopes(level)}) AND ({where}) ORDER BY {order} LIMIT :limit",
            {"now": self.now.timestamp(), "limit": limit, **values},
        ).fetchall()
        rows = []
        for columns in found:
            if newest := _newest(self._sql, columns[0]):
                rows.append(MemoryRow(newest, *columns))
            else:
                warn("memory", damage_message(columns[2]))
        if len(rows) < len(found) == limit:
            others = f"({where}) AND row NOT IN ({', '.join(str(columns[0]) for columns in found)})"
            rows += self.select(others, level, order=order, limit=limit - len(rows), **values)
        return rows

    def damaged(self, level: Level | None = None) -> dict[str, int]:
        """The row of each id that `select` leaves out."""
        found = self._sql.execute(f"SELECT id, row FROM memories WHERE scope IN ({self._scopes(level)})")
        return {id: row for id, row in found.fetchall() if not _newest(self._sql, row)}

    def restore(self, versions: Sequence[Version], level: Level) -> list[Version]:
        """Put good copies in the place of damaged versions, and return those that were needed."""
        ours = f"SELECT row FROM memories WHERE scope IN ({self._scopes(level)}) AND id = ?1"
        put = f"UPDATE versions SET body = ?3 WHERE row IN ({ours}) AND name = ?2 AND body != ?3"
        needed = [each for each in versions if self._sql.execute(put, (each.id, name_of(each), encoded(each))).rowcount]
        if needed:
            self.mend_search_texts()
        return needed

    def mend_search_texts(self) -> None:
        """The text that is searched is a copy of the newest version's, so a damaged one can be written again."""
        for row in self.select():
            if not _is_searched_by(self._sql, row.row, row.newest):
                self.revise(row, row.newest)

    def numbered(self, rows: Sequence[int]) -> list[MemoryRow]:
        """Those of the rows that are visible and live, in the order given."""
        return [found for row in rows for found in self.select(f"row = :row AND {LIVE}", row=int(row))]

    def find(self, id: str) -> MemoryRow | None:
        """An export that was imported at two levels has its ids at both. The narrower is meant."""
        rows = self.select("id = :id", id=id) if isinstance(id, str) and id.isascii() else []
        return max(rows, key=self.depth, default=None)

    def get(self, id: str) -> MemoryRow:
        if not (row := self.find(id)):
            if isinstance(id, str) and id in self.damaged():
                raise CtxkitError(damage_message(id))
            raise UsageError(f"there is no memory {id!r:.40} in this scope. Recall lists the ids.")
        return row

    def depth(self, row: MemoryRow) -> int:
        return self._scope.levels.index(self.levels[row.scope])

    def sharing_words(self, words: Sequence[str], limit: int) -> list[MemoryRow]:
        """The live memories, episodes apart, that have most of the words."""
        found = self._sql.execute(
            f"SELECT row FROM words CROSS JOIN memories ON row = words.rowid WHERE words MATCH :words "
            f"AND scope IN ({self._scopes()}) AND kind != 'episode' AND {LIVE} ORDER BY rank LIMIT :limit",
            {"words": " OR ".join(f'"{word}"' for word in words) or '""', "now": self.now.timestamp(), "limit": limit},
        )
        return self.numbered([row for (row,) in found.fetchall()])

    def anchored_in(self, paths: Sequence[str], limit: int) -> list[MemoryRow]:
        places = "SELECT row FROM places WHERE path IN (SELECT value FROM json_each(:paths))"
        return self.select(f"row IN ({places}) AND {LIVE}", order="seen DESC", limit=limit, paths=json.dumps(paths))

    def around(self, id: str, count: int) -> tuple[list[MemoryRow], MemoryRow, list[MemoryRow]]:
        """A memory between its neighbours in time, superseded ones included."""
        row = self.get(id)

        def side(sign: str, order: str) -> list[MemoryRow]:
            where = f"(created, row) {sign} (:created, :row) AND (expires IS NULL OR expires > :now)"
            return self.select(where, order=order, limit=min(count, 1000), created=row.created, row=row.row)

        return side("<", "created DESC, row DESC")[::-1], row, side(">", "created, row")

    def versions(self, row: MemoryRow) -> list[Version]:
        found = [_intact(*each) for each in self._sql.execute(f"{_BODY} ORDER BY number, time, name", (row.row,))]
        if None in found:
            warn("memory", _EARLIER_DAMAGE.format(row.id))
        return [version for version in found if version]

    def forgotten(self, level: Level) -> set[str]:
        return {id for (id,) in self._sql.execute(f"SELECT id FROM forgotten WHERE scope IN ({self._scopes(level)})")}

    def links(self, row: MemoryRow) -> Iterator[Link]:
        scopes = self._scopes()
        found = self._sql.execute(
            f"SELECT other_scope, other, id, other, verdict, number, time FROM relations "
            f"WHERE scope = :scope AND id = :id AND other_scope IN ({scopes}) UNION ALL "
            f"SELECT scope, id, id, other, verdict, number, time FROM relations "
            f"WHERE other_scope = :scope AND other = :id AND scope IN ({scopes})",
            {"scope": row.scope, "id": row.id},
        )
        for scope, partner, id, other, verdict, number, time in found.fetchall():
            relation = Relation(id=id, other=other, verdict=verdict, number=number, time=moment(time))
            yield Link(relation, next(iter(self.select("scope = :scope AND id = :id", scope=scope, id=partner)), None))

    def create(self, level: Level, version: Version) -> MemoryRow:
        time = version.time.timestamp()
        made = self._sql.execute(
            "INSERT INTO memories (scope, id, created, seen, title, text) VALUES (?, ?, ?, ?, ?, ?)",
            (self._own(level), version.id, time, time, version.title, version.text),
        )
        return self._add(made.lastrowid or 0, version)

    def revise(self, row: MemoryRow, version: Version) -> MemoryRow:
        self._prepare_to_unindex(row.row)
        return self._add(row.row, version)

    def confirm(self, row: MemoryRow, time: datetime) -> MemoryRow:
        """Count one more save."""
        self._sql.execute(
            "UPDATE memories SET saves = saves + 1, seen = max(seen, ?) WHERE row = ?", (time.timestamp(), row.row)
        )
        return self.select("row = :row", row=row.row)[0]

    def relate(self, relation: Relation, scope: int, other_scope: int) -> None:
        """Replace the verdict on a pair."""
        ends = (scope, relation.id), (other_scope, relation.other)
        self._sql.execute(
            "DELETE FROM relations WHERE scope = ? AND id = ? AND other_scope = ? AND other = ?", (*ends[1], *ends[0])
        )
        self._sql.execute(
            "REPLACE INTO relations VALUES (?, ?, ?, ?, ?, ?, ?)",
            (*ends[0], *ends[1], relation.verdict, relation.number, relation.time.timestamp()),
        )
        self._sql.executemany(
            "UPDATE memories SET superseded = EXISTS (SELECT 1 FROM relations WHERE other_scope = memories.scope "
            "AND other = memories.id AND verdict = 'supersedes') WHERE scope = ? AND id = ?",
            ends,
        )

    def move_to(self, other: "Store", level: Level) -> None:
        """Give a level's rows to another scope. Where that has the same key already, its own row stays."""
        ends = {"old": self._own(level), "new": other._own(level)}
        for statement in (
            "UPDATE OR IGNORE memories SET scope = :new, saves = saves WHERE scope = :old",  # `saves` raises the tick.
            "UPDATE OR IGNORE relations SET scope = :new WHERE scope = :old",
            "UPDATE OR IGNORE relations SET other_scope = :new WHERE other_scope = :old",
            "DELETE FROM memories WHERE scope = :old",
            "DELETE FROM relations WHERE :old IN (scope, other_scope)",
            "UPDATE scopes SET tick = tick + 1, removals = removals + 1 WHERE scope = :old",
        ):
            self._sql.execute(statement, ends)

    def forget(self, row: int) -> None:
        """What it superseded stays superseded. `Database.scrub` must follow."""
        scope, id = self._sql.execute("SELECT scope, id FROM memories WHERE row = ?", (row,)).fetchone()
        key = {"scope": scope, "id": id}
        self._prepare_to_unindex(row)
        self._sql.execute("DELETE FROM memories WHERE row = ?", (row,))
        self._sql.execute("DELETE FROM relations WHERE other_scope = :scope AND other = :id", key)
        self._sql.execute("DELETE FROM relations WHERE scope = :scope AND id = :id AND verdict != 'supersedes'", key)
        self._sql.execute("INSERT OR IGNORE INTO forgotten VALUES (:scope, :id)", key)
        self._sql.execute("INSERT INTO unscrubbed DEFAULT VALUES")

    def add_tombstone(self, level: Level, id: str) -> int:
        """Keep out for ever an id that is not here. Returns the level's scope."""
        scope = self._own(level)
        self._sql.execute("INSERT OR IGNORE INTO forgotten VALUES (?, ?)", (scope, id))
        return scope

    def _add(self, row: int, version: Version) -> MemoryRow:
        time = version.time.timestamp()
        self._sql.execute(
            "REPLACE INTO versions VALUES (?, ?, ?, ?, ?)",
            (row, name_of(version), version.number, time, encoded(version)),
        )
        newest = _newest(self._sql, row) or version
        self._sql.execute(
            "UPDATE memories SET kind = :kind, topic = :topic, trusted = :trusted, title = :title, text = :text, "
            "gist = :gist, expires = :expires, created = min(created, :at), seen = max(seen, :at) WHERE row = :row",
            msgspec.structs.asdict(newest)
            | {
                "gist": gist_of(newest),
                "expires": newest.expires and newest.expires.timestamp(),
                "at": time,
                "row": row,
            },
        )
        self._sql.execute("DELETE FROM places WHERE row = ?", (row,))
        self._sql.executemany("INSERT INTO places VALUES (?, ?)", {(row, anchor["path"]) for anchor in newest.anchors})
        return self.select("row = :row", row=row)[0]

    def _prepare_to_unindex(self, row: int) -> None:
        """FTS5 finds the words to remove by the text, so with a damaged text it would leave some behind."""
        if not _is_searched_by(self._sql, row, _newest(self._sql, row)):
            self._sql.execute("INSERT INTO words (words) VALUES ('rebuild')")

    def _own(self, level: Level) -> int:
        key = self._scope.key(level)
        self._sql.execute("INSERT OR IGNORE INTO scopes (tenant, user, project, session) VALUES (?, ?, ?, ?)", key)
        scope: int = self._sql.execute(f"SELECT scope FROM scopes WHERE {_KEY}", key).fetchone()[0]
        self.levels[scope] = level
        return scope

    def _scopes(self, level: Level | None = None) -> str:
        return ", ".join(str(scope) for scope, its in self.levels.items() if level in (None, its))


def damage_in(sql: sqlite3.Connection) -> Iterator[str]:
    """A message for each damaged memory of any scope. SQLite's own check does not look at values."""
    for row, id, project in sql.execute("SELECT row, id, project FROM memories JOIN scopes USING (scope)").fetchall():
        name = f"{id} of {project}" if project else id
        if not (newest := _newest(sql, row)):
            yield damage_message(name)
        elif not all(_intact(*each) for each in sql.execute(_BODY, (row,))):
            yield _EARLIER_DAMAGE.format(name)
        elif not _is_searched_by(sql, row, newest):
            yield f"the text by which memory {name} is searched is damaged on disk. `ctxkit memory index` mends it."


def damage_message(id: str) -> str:
    return f"memory {id} is damaged on disk, and is left out. Import an export that holds it, or forget it."


def _newest(sql: sqlite3.Connection, row: int) -> Version | None:
    found = sql.execute(f"{_BODY} ORDER BY number DESC, time DESC, name DESC LIMIT 1", (row,)).fetchone()
    return _intact(*found) if found else None


def _intact(name: bytes, body: bytes) -> Version | None:
    """A version's name is its hash, so damage shows even where the text is still valid."""
    return _DECODER.decode(body) if hash_of(body).encode() == name else None


def _is_searched_by(sql: sqlite3.Connection, row: int, version: Version | None) -> bool:
    same = "SELECT 1 FROM memories WHERE row = ? AND title = ? AND text = ?"
    return bool(version and sql.execute(same, (row, version.title, version.text)).fetchone())


def gist_of(version: Version) -> bytes:
    return gist(f"{version.title}\n{version.text}")


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)

"""Open the SQLite file, bring its schema up to date, and run transactions on it."""

import contextlib
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ctxkit_indexers.errors import CtxkitError, UsageError

# The store's tables. A database's version is the number of steps that it has been through.
#
# A released step is never edited: a change is a new step at the end.

APPLICATION_ID = 0x43544B4D  # "CTKM"

_FIRST = (
    # An empty user, project or session means all of them. `tick` rises with each change to the scope's memories, and
    # `removals` with each that is deleted, so a reader's cache can tell what it has missed.
    """CREATE TABLE scopes (
        scope INTEGER PRIMARY KEY,
        tenant TEXT NOT NULL, user TEXT NOT NULL, project TEXT NOT NULL, session TEXT NOT NULL,
        tick INTEGER NOT NULL DEFAULT 0, removals INTEGER NOT NULL DEFAULT 0,
        UNIQUE (tenant, user, project, session)
    )""",
    # Each memory as its newest version has it. Times are seconds since 1970, and `seen` is when it was last saved.
    # It can be recalled while `superseded = 0 AND (expires IS NULL OR expires > now)`. A `row` is never used again.
    """CREATE TABLE memories (
        row INTEGER PRIMARY KEY AUTOINCREMENT,
        scope INTEGER NOT NULL REFERENCES scopes, id TEXT NOT NULL, tick INTEGER NOT NULL DEFAULT 0,
        kind TEXT NOT NULL DEFAULT 'fact', topic TEXT, trusted INTEGER NOT NULL DEFAULT 1,
        created REAL NOT NULL, seen REAL NOT NULL, expires REAL,
        superseded INTEGER NOT NULL DEFAULT 0, saves INTEGER NOT NULL DEFAULT 1,
        gist BLOB NOT NULL DEFAULT x'', title TEXT NOT NULL DEFAULT '', text TEXT NOT NULL,
        UNIQUE (scope, id)
    )""",
    "CREATE INDEX memories_by_tick ON memories (scope, tick)",
    "CREATE INDEX memories_by_time ON memories (scope, created)",
    "CREATE INDEX memories_by_gist ON memories (scope, gist)",
    "CREATE INDEX episodes_by_time ON memories (scope, seen) WHERE kind = 'episode'",
    "CREATE INDEX memories_by_topic ON memories (scope, topic) WHERE topic IS NOT NULL",
    # `body` is a `records.Version` as JSON, and `name` its hash. The newest is the last by (number, time, name).
    """CREATE TABLE versions (
        row INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
        name TEXT NOT NULL, number INTEGER NOT NULL, time REAL NOT NULL, body BLOB NOT NULL,
        PRIMARY KEY (row, name)
    )""",
    # The files that the newest version's anchors were made in.
    """CREATE TABLE places (
        row INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE, path TEXT NOT NULL,
        PRIMARY KEY (row, path)
    ) WITHOUT ROWID""",
    "CREATE INDEX places_by_path ON places (path)",
    # One verdict for a pair of ids: suspected, supersedes, conflicts or compatible. `scope` is that of `id`.
    """CREATE TABLE relations (
        scope INTEGER NOT NULL REFERENCES scopes, id TEXT NOT NULL,
        other_scope INTEGER NOT NULL REFERENCES scopes, other TEXT NOT NULL,
        verdict TEXT NOT NULL, number INTEGER NOT NULL, time REAL NOT NULL,
        PRIMARY KEY (scope, id, other_scope, other)
    ) WITHOUT ROWID""",
    "CREATE INDEX relations_by_other ON relations (other_scope, other)",
    # Ids are random, so they say nothing of what was forgotten. They keep an import from bringing it back.
    """CREATE TABLE forgotten (
        scope INTEGER NOT NULL REFERENCES scopes, id TEXT NOT NULL, PRIMARY KEY (scope, id)
    ) WITHOUT ROWID""",
    # A row for each deletion whose bytes may still be in the file.
    "CREATE TABLE unscrubbed (deletion INTEGER PRIMARY KEY AUTOINCREMENT)",
    """CREATE TABLE vectors (
        row INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE, model TEXT NOT NULL, vector BLOB NOT NULL,
        PRIMARY KEY (row, model)
    )""",
    """CREATE VIRTUAL TABLE words USING fts5 (
        title, text, content = memories, content_rowid = row, tokenize = 'porter unicode61 remove_diacritics 2'
    )""",
    """CREATE TRIGGER added AFTER INSERT ON memories BEGIN
        INSERT INTO words (rowid, title, text) VALUES (new.row, new.title, new.text);
        UPDATE scopes SET tick = tick + 1 WHERE scope = new.scope;
        UPDATE memories SET tick = (SELECT tick FROM scopes WHERE scope = new.scope) WHERE row = new.row;
    END""",
    """CREATE TRIGGER changed AFTER UPDATE OF kind, trusted, created, seen, expires, superseded, saves, title, text
    ON memories BEGIN
        UPDATE scopes SET tick = tick + 1 WHERE scope = new.scope;
        UPDATE memories SET tick = (SELECT tick FROM scopes WHERE scope = new.scope) WHERE row = new.row;
    END""",
    """CREATE TRIGGER reworded AFTER UPDATE OF title, text ON memories
    WHEN old.title != new.title OR old.text != new.text BEGIN
        INSERT INTO words (words, rowid, title, text) VALUES ('delete', old.row, old.title, old.text);
        INSERT INTO words (rowid, title, text) VALUES (new.row, new.title, new.text);
        DELETE FROM vectors WHERE row = old.row;
    END""",
    """CREATE TRIGGER removed AFTER DELETE ON memories BEGIN
        INSERT INTO words (words, rowid, title, text) VALUES ('delete', old.row, old.title, old.text);
        UPDATE scopes SET tick = tick + 1, removals = removals + 1 WHERE scope = old.scope;
    END""",
)

_SECOND = (
    # What each repository's folder was when it was last opened, so that a change of name is noticed.
    """CREATE TABLE checkouts (
        tenant TEXT NOT NULL, user TEXT NOT NULL, folder TEXT NOT NULL,
        project TEXT NOT NULL, first_commit TEXT NOT NULL, head TEXT NOT NULL,
        PRIMARY KEY (tenant, user, folder)
    ) WITHOUT ROWID""",
    # The project `name` also reads what is stored under `former`. Both are `scopes.folded`.
    """CREATE TABLE former_names (
        tenant TEXT NOT NULL, user TEXT NOT NULL, name TEXT NOT NULL, former TEXT NOT NULL,
        PRIMARY KEY (tenant, user, name, former)
    ) WITHOUT ROWID""",
)

STEPS: tuple[tuple[str, ...], ...] = (_FIRST, _SECOND)

_WAIT_SECONDS = 60


class Database:
    """Threads take turns. A transaction begun inside another is part of it."""

    def __init__(self, path: Path, steps: Sequence[Sequence[str]] = STEPS) -> None:
        self.path, self._version = path, len(steps)
        self._lock, self._closed = threading.RLock(), False
        with self._explained():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Made private first, and never opened beside SQLite: closing a file drops the process's locks on it.
            with contextlib.suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            self._connection = sqlite3.connect(
                path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare(steps)
            except BaseException:
                self._connection.close()
                raise

    def reading(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        """One consistent view. Do not write in it."""
        return self._transaction("BEGIN")

    def writing(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        """All or nothing, and on disk when the block ends."""
        return self._transaction("BEGIN IMMEDIATE")

    def scrub(self) -> None:
        """Rid the file and its log of what was deleted. If this is cut short, the next opening does it again."""
        with self._lock, self._explained():
            with self.reading() as sql:
                (last,) = sql.execute("SELECT max(deletion) FROM unscrubbed").fetchone()
            if last is None:
                return
            with self.writing() as sql:
                sql.execute("INSERT INTO words (words) VALUES ('optimize')")  # Until merged, old segments keep words.
            sql.execute("VACUUM")
            deadline = time.monotonic() + _WAIT_SECONDS
            while sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise CtxkitError(f"another process keeps forgotten text in the log of {self.path}. Close it.")
                time.sleep(0.01)  # SQLite does not wait for another process's checkpoint.
            sql.execute("DELETE FROM unscrubbed WHERE deletion <= ?", (last,))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._connection.close()

    def _prepare(self, steps: Sequence[Sequence[str]]) -> None:
        with self.reading():
            version = self._checked_version()
        self._use_wal()
        self._connection.execute("PRAGMA synchronous = FULL")
        self._connection.execute("PRAGMA fullfsync = ON")  # On macOS, fsync alone stops at the drive's cache.
        if version < len(steps):
            with self.writing() as sql:
                for step in steps[self._checked_version() :]:  # Another process may have come first.
                    for statement in step:
                        sql.execute(statement)
                sql.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                sql.execute(f"PRAGMA user_version = {len(steps)}")
        self._connection.execute("PRAGMA foreign_keys = ON")  # Only now, so that a step may rebuild a table.
        self.scrub()

    def _use_wal(self) -> None:
        """SQLite does not wait for the lock that this change needs."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _checked_version(self) -> int:
        sql = self._connection
        version: int = sql.execute("PRAGMA user_version").fetchone()[0]
        is_ours = sql.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
        if not is_ours and (version or sql.execute("SELECT 1 FROM sqlite_master").fetchone()):
            raise CtxkitError(f"{self.path} is another program's database. Move it, or set CTXKIT_DATA_DIR.")
        if version > self._version:
            raise CtxkitError(
                f"{self.path} is of version {version}, and this ctxkit knows up to {self._version}. Upgrade ctxkit."
            )
        return version

    @contextlib.contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained():
            if self._closed:
                raise UsageError("this memory is closed. Open it again with ctxkit.Memory.")
            sql = self._connection
            if sql.in_transaction:
                yield sql
                return
            try:
                sql.execute(begin)
                self._checked_version()  # A newer ctxkit may have migrated the file since it was opened.
                yield sql
                sql.commit()
            finally:
                sql.rollback()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            raise CtxkitError(
                f"cannot use {self.path}: {error}. Check that its disk is local, writable and not full, and try again."
            ) from error
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:
                raise
            raise CtxkitError(
                f"{self.path} is damaged ({error}), and was left as it is. Restore it, or move it and import an export."
            ) from error

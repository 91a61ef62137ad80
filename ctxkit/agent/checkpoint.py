"""One run on disk: an SQLite file that one guard at a time holds.

Format 2 has three tables of JSON. `parts` holds `run` (its id, spending and setting) and `step` (the model's last
reply). `log` holds the observations, in order. `patches`, applied in order, give the window as it was when that reply
came. Format 1 had no patches, and the whole window in `step`.
"""

import contextlib
import copy
import hashlib
import json
import os
import re
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import msgspec

from ctxkit.agent.calls import Observation
from ctxkit.agent.limits import Spent, Stop
from ctxkit.agent.patches import patch_between, patched
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.folders import data_folder

if TYPE_CHECKING:
    from ctxkit.api.repository import Repository


@dataclass(frozen=True, slots=True)
class RunSetup:
    """Digests of what a run was started with, so that resuming under something else can say so."""

    prompt: str
    tools: Mapping[str, str]
    repository: str | None


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=dict).encode()).hexdigest()[:32]


def repository_digest(source: "Repository | None") -> str | None:
    """Of the indexed files' paths and contents, so that a moved or committed tree is the same."""
    if source is None:
        return None
    from ctxkit.engine import engine_of

    engine = engine_of(source)
    with engine.call():
        entries = engine.refresh().snapshot.manifest.entries
    return digest({path: entry.digest.hex() for path, entry in entries.items() if entry.segment})


def changes_since(then: RunSetup, now: RunSetup) -> Iterator[str]:
    if then.prompt != now.prompt:
        yield "the prompt has changed since the checkpoint. Earlier steps followed the old one."
    differences = [
        f"{name} {'added' if name not in then.tools else 'removed' if name not in now.tools else 'changed'}"
        for name in sorted({*then.tools, *now.tools})
        if then.tools.get(name) != now.tools.get(name)
    ]
    if differences:
        yield f"the tools have changed since the checkpoint: {', '.join(differences)}."
    if then.repository != now.repository:
        yield "the repository has changed since the checkpoint. What was read earlier may be out of date."


VERSION = 2
_LOCK_WAIT_S = 0.1
"""Enough for one of two that start together to back off."""


@dataclass(frozen=True, slots=True)
class SavedRun:
    id: str
    spent: Spent
    setting: RunSetup
    loops_reported: int
    """How much of the log a stop has already been raised for."""


@dataclass(frozen=True, slots=True)
class SavedStep:
    reply: Any
    window: Any


class Checkpoint:
    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name.strip():
            raise UsageError(f"a checkpoint's name must be some text, not {name!r}.")
        self._window: Any = None
        """What the stored patches add up to."""
        folder = data_folder() / "runs"
        self._path = folder / f"{re.sub(r'[^A-Za-z0-9]+', '-', name)[:40]}-{digest(name)[:12]}.sqlite"
        with self._explained():
            folder.mkdir(0o700, parents=True, exist_ok=True)
            (folder / ".gitignore").write_text("*\n")  # A data folder inside a repository must not reach its packs.
            with contextlib.suppress(FileExistsError):  # Closing an existing file would drop this process's lock.
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
            self._database = sqlite3.connect(
                self._path, timeout=_LOCK_WAIT_S, isolation_level=None, check_same_thread=False
            )
        try:
            self._claim()
        except BaseException:
            self.close()
            raise

    def _claim(self) -> None:
        """The lock is then held until `close`, or until the process dies."""
        with self._explained():
            self._database.execute("PRAGMA locking_mode = EXCLUSIVE")
            for setting in ("synchronous = FULL", "fullfsync = ON", "journal_size_limit = 0"):
                self._database.execute(f"PRAGMA {setting}")
        with self._transaction() as database:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version == 0:
                database.execute("CREATE TABLE parts (name TEXT PRIMARY KEY, json TEXT NOT NULL)")
                database.execute("CREATE TABLE log (place INTEGER PRIMARY KEY, json TEXT NOT NULL)")
            if version in (0, 1):
                database.execute("CREATE TABLE patches (place INTEGER PRIMARY KEY, json TEXT NOT NULL)")
                database.execute(f"PRAGMA user_version = {VERSION}")
            elif version != VERSION:
                raise Stop(
                    "checkpoint_failed",
                    f"{self._path} has format {version}, and this ctxkit reads {VERSION}. Upgrade, or use a new name.",
                )

    def load(self) -> tuple[SavedRun, SavedStep, list[Observation]] | None:
        with self._transaction() as database:
            parts = {name: json.loads(text) for name, text in database.execute("SELECT name, json FROM parts")}
            log = [json.loads(text) for (text,) in database.execute("SELECT json FROM log ORDER BY place")]
            if not parts and not log:
                return None
            try:
                for (text,) in database.execute("SELECT json FROM patches ORDER BY place"):
                    self._window = patched(self._window, json.loads(text))
                step = {"window": copy.deepcopy(self._window), **parts["step"]}
            except (LookupError, TypeError, AttributeError) as error:
                raise ValueError("its last step cannot be put together") from error
            return msgspec.convert((parts.get("run"), step, log), tuple[SavedRun, SavedStep, list[Observation]])

    def save(
        self, run: SavedRun, step: SavedStep | None, observed: tuple[int, Observation] | None, dropped: int | None
    ) -> None:
        """All or nothing, and on the disk when it returns. The numbers are places in the log."""
        parts = {"run": asdict(run)} | ({"step": {"reply": step.reply}} if step else {})
        with self._transaction() as database:
            for name, part in parts.items():
                database.execute("REPLACE INTO parts VALUES (?, ?)", (name, json.dumps(part)))
            if step and (patch := patch_between(self._window, step.window)):
                database.execute("INSERT INTO patches (json) VALUES (?)", (text := json.dumps(patch),))
                self._window = patched(self._window, json.loads(text))
            if observed:
                database.execute("REPLACE INTO log VALUES (?, ?)", (observed[0], json.dumps(asdict(observed[1]))))
            if dropped is not None:
                database.execute("DELETE FROM log WHERE place = ?", (dropped,))
                # The later entries move up, by way of negative places, since no two may ever share one.
                database.execute("UPDATE log SET place = -place WHERE place > ?", (dropped,))
                database.execute("UPDATE log SET place = -place - 1 WHERE place < 0")

    def erase(self) -> None:
        """The empty file stays: deleting it would take the lock away from under whoever opens it next."""
        with self._transaction() as database:
            for table in ("parts", "log", "patches"):
                database.execute(f"DELETE FROM {table}")
        with self._explained():
            self._database.execute("VACUUM")

    def close(self) -> None:
        self._database.close()

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._explained(), self._database:
            self._database.execute("BEGIN EXCLUSIVE")
            yield self._database

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                raise Stop("conflict", f"another run holds {self._path}. Wait for it, or use another name.") from None
            # Never started afresh unasked: the file may be the only record of a side effect.
            raise Stop(
                "checkpoint_failed",
                f"cannot use {self._path}: {error}. Check the disk. If the file is damaged, use a new name.",
            ) from error

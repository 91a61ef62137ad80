"""A run's folder: `run.json`, `tasks.jsonl`, `rows.jsonl` and `packs/`.

Each stored row is stamped with what it was made under. Only rows that fit the present `run.json` and `tasks.jsonl`
are read, so settings never mix, and a provider, budget or task that is dropped and put back costs nothing.
"""

import gzip
import hashlib
import os
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Self, TypeVar

import filelock
import msgspec

from ctxkit_evals.records import Row, RunInfo, ShownPack, Task
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.folders import cache_folder
from ctxkit_indexers.formats import Versioned
from ctxkit_indexers.system import DRAFTS, write_whole

VERSION = 1
"""Raise it when the folder's layout or the meaning of a row's field changes."""

Cell = tuple[str, str, int]
"""A task, a provider and a budget."""
T = TypeVar("T")

_IGNORE_ALL = b"# Results of ctxkit eval\n*\n"
_INFO, _TASKS, _ROWS, _PACKS, _LOCK = "run.json", "tasks.jsonl", "rows.jsonl", "packs", "run.lock"
_DAMAGE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class _StoredRow(msgspec.Struct, frozen=True):
    row: Row
    provider_stamp: str
    task_stamp: str


class Results:
    """What a run has finished so far. Rows are ordered by task, provider and budget."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(os.path.expanduser(folder))
        self.info = _read_info(self.folder)
        self.tasks = {task.id: task for task in read_lines(self.folder / _TASKS, Task)}
        self._stamps = _Stamps(self.info, self.tasks.values())
        self.rows = self._stamps.current(read_lines(self.folder / _ROWS, _StoredRow))

    def shown(self, row: Row) -> ShownPack:
        path = _pack_path(self.folder, self._stamps.stamp(row))
        try:
            return msgspec.json.decode(gzip.decompress(path.read_bytes()), type=ShownPack)
        except (OSError, EOFError, zlib.error, *_DAMAGE):
            raise CtxkitError(f"{path} is missing or damaged. Delete it, and run the experiment again.") from None


class Recorder:
    """Starts or resumes a folder, and is its only writer until closed.

    Providers that are `running` lose the rows of their earlier settings, and those in `redo` lose all.
    """

    def __init__(
        self,
        folder: Path,
        info: RunInfo,
        tasks: Iterable[Task],
        running: Collection[str] = (),
        redo: Collection[str] = (),
    ) -> None:
        self._folder, self._info, tasks = folder, info, list(tasks)
        self._stamps = _Stamps(info, tasks)
        self._lock = _claim(folder)
        try:
            kept = self._sweep(
                one
                for one in (read_lines(folder / _ROWS, _StoredRow) if (folder / _ROWS).exists() else ())
                if one.row.provider not in redo
                and (one.row.provider not in running or one.provider_stamp == info.fingerprints[one.row.provider])
            )
            write_whole(folder / _ROWS, b"".join(map(_line, kept)))
            write_whole(folder / _TASKS, b"".join(map(_line, tasks)))
            write_json(folder / _INFO, info)
            self._rows = (folder / _ROWS).open("ab", buffering=0)
        except BaseException:
            self._lock.release()
            raise
        self.finished = {cell_of(row): row for row in self._stamps.current(kept)}

    def add(self, row: Row, shown: ShownPack) -> None:
        stored = self._stamps.stamp(row)
        # The pack goes first, so that a row which can be read always has one.
        pack = gzip.compress(msgspec.json.encode(shown), 4, mtime=0)
        write_whole(_pack_path(self._folder, stored), pack, synced=False)
        self._rows.write(_line(stored))
        self.finished[cell_of(row)] = row

    def leave_unscored(self, task: str, reason: str) -> None:
        self._info = msgspec.structs.replace(self._info, unscored=self._info.unscored | {task: reason})
        write_json(self._folder / _INFO, self._info)

    def close(self) -> None:
        self._rows.close()
        self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _sweep(self, stored: Iterable[_StoredRow]) -> list[_StoredRow]:
        """Drop the rows that have no pack, and delete the packs that have no row."""
        (self._folder / _PACKS).mkdir(exist_ok=True)
        packs = set((self._folder / _PACKS).glob("*.json.gz"))
        kept = {path: one for one in stored if (path := _pack_path(self._folder, one)) in packs}
        for path in {*packs, *(self._folder / _PACKS).glob(DRAFTS)} - kept.keys():
            path.unlink()
        return list(kept.values())


def cell_of(row: Row) -> Cell:
    return row.task, row.provider, row.budget


def digest(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="deterministic")).hexdigest()[:20]


class _Stamps:
    def __init__(self, info: RunInfo, tasks: Iterable[Task]) -> None:
        self._info = info
        self._tasks = {task.id: digest(task, info.contents.get(task.corpus)) for task in tasks}

    def stamp(self, row: Row) -> _StoredRow:
        return _StoredRow(row, self._info.fingerprints.get(row.provider, ""), self._tasks.get(row.task, ""))

    def current(self, stored: Iterable[_StoredRow]) -> list[Row]:
        info = self._info
        tasks, providers = ({name: at for at, name in enumerate(names)} for names in (self._tasks, info.providers))
        latest = {
            cell_of(one.row): one.row
            for one in stored
            if one == self.stamp(one.row)
            and one.row.provider in providers
            and (one.row.budget in info.budgets or not info.budgets)
        }
        return sorted(latest.values(), key=lambda row: (tasks[row.task], providers[row.provider], row.budget))


def _claim(folder: Path) -> filelock.BaseFileLock:
    if (folder / _INFO).exists():
        _read_info(folder)
    elif not _is_begun(folder):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UsageError(f"{folder} holds something other than results. Name a new or empty folder.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_bytes(_IGNORE_ALL)  # Inside a corpus, the facts would otherwise be indexed.
    return take_lock(folder / _LOCK, f"another run is writing to {folder}. Wait for it, or name another folder.")


def _is_begun(folder: Path) -> bool:
    """Whether a run claimed the folder. On Windows a lock's file goes with its release."""
    mark = folder / ".gitignore"
    return (folder / _LOCK).exists() or (mark.is_file() and mark.read_bytes() == _IGNORE_ALL)


def _read_info(folder: Path) -> RunInfo:
    path = folder / _INFO
    if not path.is_file():
        raise UsageError(f"{folder} holds no results. Name a folder that `ctxkit eval run` wrote.")
    data = path.read_bytes()
    try:
        if (version := msgspec.json.decode(data, type=Versioned[int]).version) != VERSION:
            remedy = "Upgrade ctxkit." if version > VERSION else "Run the experiment again into a new folder."
            raise UsageError(f"{folder} holds results of version {version}, but this ctxkit reads {VERSION}. {remedy}")
        return msgspec.json.decode(data, type=RunInfo)
    except _DAMAGE as error:
        raise CtxkitError(f"{path} is damaged ({error}). Run the experiment again into a new folder.") from None


def take_lock(path: Path, if_taken: str) -> filelock.BaseFileLock:
    lock = filelock.FileLock(path)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise CtxkitError(if_taken) from None
    return lock


def write_json(path: Path, value: object) -> None:
    write_whole(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def read_lines(path: Path, kind: type[T]) -> Iterator[T]:
    # What follows the last line end is nothing, or a line that a killed run left unfinished.
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1], 1):
        try:
            if line.strip():
                yield msgspec.json.decode(line, type=kind)
        except _DAMAGE as error:
            raise CtxkitError(f"{path}:{number} is damaged ({error}). Delete that line, and run again.") from None


def _pack_path(folder: Path, stored: _StoredRow) -> Path:
    return folder / _PACKS / f"{digest(cell_of(stored.row), stored.provider_stamp, stored.task_stamp)}.json.gz"


def _line(value: object) -> bytes:
    return msgspec.json.encode(value) + b"\n"


# Where results go when no folder is named, and which were the last.


def folder_for(source: Path) -> Path:
    """The same for every run of one config file or repository, so that the next run resumes."""
    source = source.resolve()
    return cache_folder() / "results" / f"{re.sub(r'[^A-Za-z0-9-]', '_', source.stem)}-{digest(bytes(source))[:8]}"


def mark_as_last(folder: Path) -> None:
    _last_run_file().parent.mkdir(parents=True, exist_ok=True)
    _last_run_file().write_bytes(bytes(folder.resolve()))


def last_folder() -> Path:
    if not _last_run_file().is_file():
        raise UsageError("no experiment has been run yet. Run one, or name its folder with --results.")
    return Path(os.fsdecode(_last_run_file().read_bytes()))


def _last_run_file() -> Path:
    return cache_folder() / "results" / "last"

"""One repository's log on disk: `log.jsonl`, which only grows, and compressed copies of uncommitted files."""

import contextlib
import hashlib
import json
import os
import re
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
from filelock import FileLock
from msgspec import Struct

from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.folders import data_folder
from ctxkit_indexers.phrases import show
from ctxkit_indexers.source import secret_lines
from ctxkit_indexers.system import DRAFTS, remove_tree, write_whole

# The lines of a log. Paths are taken from the repository's root, and lines are those of the files at the pack.

VERSION = 1


class Lines(Struct, frozen=True):
    path: str
    start_line: int
    end_line: int
    form: Literal["body", "signature"] = "body"


class Tree(Struct, frozen=True):
    """The indexed files at one moment: a commit, and how they differed from it."""

    commit: str = ""
    prefix: str = ""
    """The root's path in the commit: empty, or ending in a slash."""
    uncommitted: dict[str, str] = {}
    """By path, the name of the copy that was kept."""
    unkept: int = 0
    """How many more files differed. If any did, only those in `uncommitted` are known."""


class Trace(Struct, frozen=True, tag="pack"):
    id: str
    time: str
    query: str
    budget: int
    tokens: int
    spans: tuple[Lines, ...]
    milliseconds: dict[str, float]
    """By stage."""
    tree: Tree
    strategy: str = ""
    tokenizer: str = ""
    loaded: tuple[Lines, ...] = ()
    """What a session had been given before, and still held."""
    version: int = VERSION


class Need(Struct, frozen=True, omit_defaults=True):
    """Code that was needed: a run of lines, some single `lines`, or a `symbol`."""

    path: str
    run: tuple[int, int] | None = None
    lines: tuple[int, ...] = ()
    need: Literal["all", "any"] = "all"
    symbol: str = ""


class NeedsReport(Struct, frozen=True, tag="needed"):
    """What one pack should have shown. It replaces any earlier report on that pack."""

    trace: str
    by: Literal["agent", "diff"]
    needs: tuple[Need, ...]
    version: int = VERSION


SECRET_MARK = "[a line with a secret]"
HOW_TO_TURN_ON = "Set `enabled = true` under [traces] in your own ctxkit.toml"
_LOCK_TIMEOUT_S = 5


@dataclass(frozen=True, slots=True)
class Contents:
    traces: tuple[Trace, ...]
    """Oldest first."""
    reports: Mapping[str, NeedsReport]
    warnings: tuple[str, ...]

    def find(self, name: str | None) -> Trace:
        """The latest pack, or the latest with this id or query."""
        if not self.traces:
            raise UsageError(f"no pack of this repository has been traced. {HOW_TO_TURN_ON}, then pack.")
        for trace in reversed(self.traces):
            if name is None or name.strip() in (trace.id, trace.query.strip()):
                return trace
        raise UsageError(f"no traced pack has the id or query {show(name)}. `ctxkit traces list` shows them.")


class Log:
    def __init__(self, root: Path) -> None:
        name = re.sub(r"[^A-Za-z0-9]+", "-", root.name)[:40]
        self.folder = _home() / f"{name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"
        self._file, self._copies = self.folder / "log.jsonl", self.folder / "copies"

    def append(self, record: Trace | NeedsReport, copies: Mapping[str, str] | None = None) -> None:
        """`copies` holds texts by name. They are written first, so that no record names a missing one."""
        with _locked():
            for folder in (self.folder, self._copies):
                folder.mkdir(0o700, exist_ok=True)
            for name, text in (copies or {}).items():
                if not (self._copies / name).exists():
                    _replace(self._copies / name, zlib.compress(text.encode(errors="replace")))
            with open(self._file, "a+b", opener=_private) as file:
                file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
                torn = file.read(1) not in (b"", b"\n")
                file.write(b"\n" * torn + json.dumps(msgspec.to_builtins(record)).encode() + b"\n")

    def read(self) -> Contents:
        if not self._file.exists():
            return Contents((), {}, ())
        with _locked():
            lines = self._lines()
        records = [_decoded(line) for line in lines]
        unread = records.count(None)
        warning = f"{self._file}: passed over lines that are damaged or from a newer ctxkit: {unread}."
        return Contents(
            tuple(_screened(record) for record in records if isinstance(record, Trace)),
            {record.trace: record for record in records if isinstance(record, NeedsReport)},
            (warning,) if unread else (),
        )

    def copy(self, name: str, path: str = "") -> str | None:
        """Screened again, since an earlier version may have written it."""
        try:
            return without_secrets(zlib.decompress((self._copies / name).read_bytes()).decode(), path)
        except (OSError, ValueError, zlib.error):
            return None

    def delete(self, ids: Collection[str]) -> None:
        """These packs, their reports, and the copies that no other pack needs."""
        with _locked():
            kept, needed = [], set[str]()
            for line in self._lines():
                record = _decoded(line)
                if record is None or (record.id if isinstance(record, Trace) else record.trace) not in ids:
                    kept.append(line + b"\n")
                    needed.update(record.tree.uncommitted.values() if isinstance(record, Trace) else ())
            _replace(self._file, b"".join(kept))
            for copy in (*self._copies.glob("*"), *self.folder.glob(DRAFTS)):
                if copy.name not in needed:
                    copy.unlink()

    def clear(self) -> None:
        with _locked():
            remove_tree(self.folder)

    def _lines(self) -> list[bytes]:
        return self._file.read_bytes().splitlines() if self._file.exists() else []


def clear_all_logs() -> int:
    """Returns how many repositories had one."""
    with _locked():
        folders = [folder for folder in _home().iterdir() if folder.is_dir()]
        for folder in folders:
            remove_tree(folder)
    return len(folders)


def without_secrets(text: str, path: str = "", mark: str = "") -> str:
    """Each line that holds a secret becomes `mark`, so the others keep their numbers."""
    hidden = set(secret_lines(text, path))
    return "\n".join(mark if number in hidden else line for number, line in enumerate(text.split("\n"), 1))


def _screened(trace: Trace) -> Trace:
    """An earlier version may have logged a secret that it did not know for one."""
    return msgspec.structs.replace(trace, query=without_secrets(trace.query, mark=SECRET_MARK))


def _home() -> Path:
    return data_folder() / "traces"


@contextlib.contextmanager
def _locked() -> Iterator[None]:
    home = _home()
    home.mkdir(0o700, parents=True, exist_ok=True)
    with FileLock(home / "lock", timeout=_LOCK_TIMEOUT_S, mode=0o600):
        if not (home / ".gitignore").exists():  # A data folder inside a repository must not reach its packs.
            _replace(home / ".gitignore", b"*\n")
        yield


def _decoded(line: bytes) -> Trace | NeedsReport | None:
    try:
        record: Trace | NeedsReport = msgspec.convert(json.loads(line), Trace | NeedsReport)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None
    return record if record.version == VERSION else None


def _replace(path: Path, data: bytes) -> None:
    write_whole(path, data, mode=0o600, synced=False)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)

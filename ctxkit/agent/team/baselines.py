"""The files as they were before a writer started, to tell afterwards what it really changed."""

import contextlib
import difflib
import os
from collections.abc import Iterable

from msgspec import Struct

from ctxkit.agent.team.store import RunFolder, read_versioned
from ctxkit.engine import Engine, Reading
from ctxkit.navigate.code import Code
from ctxkit.navigate.git_changes import changes_in
from ctxkit_indexers.notices import gather
from ctxkit_indexers.source import GitFailure, checkout_around, lines_of, run_git, to_text

BASELINE = "baseline.json"


class Baseline(Struct, frozen=True):
    version: int
    files: dict[str, str]
    commit: str = ""
    uncommitted: dict[str, list[str]] = {}
    """With the commit, these lines give every file's text. They are kept only where a diff will be needed."""


def take_baseline(engine: Engine, for_diff: bool) -> Baseline:
    def answer(reading: Reading) -> Baseline:
        if not for_diff or not (checkout := checkout_around(engine.root)):
            return Baseline(1, _files(reading))
        code, ids = Code(engine, reading, 0), reading.snapshot.files.ids
        paths = [change.path for change in changes_in(code, engine.index.rules, "") if change.path in ids]
        return Baseline(1, _files(reading), checkout.head(), {path: list(code.lines(ids[path])) for path in paths})

    with gather():  # The hand-off reports the index's warnings.
        return engine.read_consistently(answer)


def read_baseline(folder: RunFolder, job: str) -> Baseline | None:
    return read_versioned(folder.file(f"{job}/{BASELINE}"), Baseline, "Delete it, and try again.")


def changed_since(engine: Engine, baseline: Baseline, since_ns: int, claimed: Iterable[str]) -> set[str]:
    """Of a `claimed` file that ctxkit does not list, such as an ignored one, only the time of writing can be known."""
    with gather():
        before, now = baseline.files, engine.read_consistently(_files)
    changed = {path for path in before.keys() | now.keys() if before.get(path) != now.get(path)}
    for path in set(claimed) - before.keys() - now.keys():
        with contextlib.suppress(OSError, ValueError):
            if (engine.root / path).is_file() and os.lstat(engine.root / path).st_mtime_ns > since_ns:
                changed.add(path)
    return changed


def diff_since(engine: Engine, baseline: Baseline, paths: Iterable[str]) -> str:
    """A unified diff of those of the paths that are text."""

    def old_lines(path: str) -> list[str]:
        if path in baseline.uncommitted or path not in baseline.files:
            return baseline.uncommitted.get(path, [])
        with contextlib.suppress(GitFailure):  # As for a submodule's file, which then shows as new.
            return lines_of(to_text(run_git(engine.root, "cat-file", "blob", f"{baseline.commit}:./{path}")))
        return []

    def answer(reading: Reading) -> str:
        code, ids = Code(engine, reading, 0), reading.snapshot.files.ids
        lines: list[str] = []
        for path in sorted(paths):
            was_text = path in baseline.files and " " not in baseline.files[path]
            if was_text or path in ids:
                names = f"a/{path}" if was_text else "/dev/null", f"b/{path}" if path in ids else "/dev/null"
                new = code.lines(ids[path]) if path in ids else []
                lines += difflib.unified_diff(old_lines(path) if was_text else [], new, *names, lineterm="")
        return "".join(f"{line}\n" for line in lines)

    with gather():
        return engine.read_consistently(answer)


def _files(reading: Reading) -> dict[str, str]:
    """An indexed file's digest. For a skipped one, such as an image or a lock file, its size and time with a space."""
    snapshot, files = reading.snapshot, {}
    for path in reading.fresh.listing.skipped.keys() | snapshot.manifest.entries.keys() - snapshot.files.ids.keys():
        with contextlib.suppress(OSError, ValueError):
            if (reading.root / path).is_file():
                status = os.lstat(reading.root / path)
                files[path] = f"{status.st_size} {status.st_mtime_ns}"
    return files | {path: snapshot.entries[file].digest.hex() for path, file in snapshot.files.ids.items()}

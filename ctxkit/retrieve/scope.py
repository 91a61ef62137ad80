"""Which files a call may show: its include and exclude globs, and the files to put first."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctxkit_indexers.arrays import Bools
from ctxkit_indexers.build import CurrentIndex
from ctxkit_indexers.notices import warn
from ctxkit_indexers.source import NOTHING, path_filter
from ctxkit_indexers.store import Snapshot
from ctxkit_indexers.system import as_stored, is_on_another_share, real_path


@dataclass(frozen=True, slots=True)
class Scope:
    snapshot: Snapshot
    allowed_files: Bools
    first: Sequence[int] = ()


def scope_of(
    fresh: CurrentIndex, root: Path, first: Sequence[str] = (), include: Sequence[str] = (), exclude: Sequence[str] = ()
) -> Scope:
    files = fresh.snapshot.files
    allowed = np.ones(len(files), bool)
    if include or exclude:
        allowed = np.fromiter(map(path_filter(include, exclude), files.paths), bool, len(files))
    wanted = []
    for path in dict.fromkeys(relative_path(root, given) for given in first):
        if path in files.ids:
            wanted.append(files.ids[path])
        else:
            reason = skipped_files(fresh).get(path, "no such file is indexed; give its path from the repository's root")
            warn("files", f"{path} cannot be put first: {reason}.")
    allowed[wanted] = True
    for message in why_empty(fresh):
        warn("files", message)
    if len(fresh.snapshot.units) and not allowed.any():
        warn("files", "the include and exclude globs leave no file. They are written as in a .gitignore.")
    return Scope(fresh.snapshot, allowed, wanted)


def why_empty(fresh: CurrentIndex) -> list[str]:
    """A warning for an index with no text, unless the scan has already blamed a rule."""
    if len(fresh.snapshot.units) or fresh.listing.emptied_by_rules:
        return []
    if skipped_files(fresh):
        return [f"{NOTHING}: every file is skipped or empty. `ctxkit status --skipped` gives the reasons."]
    return [f"{NOTHING}: the folder holds no text. Check that it is the one you meant."]


def relative_path(root: Path, given: str) -> str:
    """As the index spells it. What `leads_out` of the root is only normalised."""
    path = Path(os.path.normpath(given))
    if "\0" in given or is_on_another_share(path, root):
        return path.as_posix()
    if path.is_absolute() and (real := real_path(given)).is_relative_to(root):
        return real.relative_to(root).as_posix()
    return as_stored(root, path).as_posix()


def skipped_files(fresh: CurrentIndex) -> dict[str, str]:
    noted = {path: entry.note for path, entry in fresh.snapshot.manifest.entries.items() if entry.note}
    return dict(sorted({**fresh.listing.skipped, **noted}.items()))

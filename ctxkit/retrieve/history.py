"""Which files change together, from the newest commits. A folder with no history is normal, and simply has none."""

import contextlib
import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from ctxkit_indexers.arrays import Floats, Ints
from ctxkit_indexers.build import Index
from ctxkit_indexers.source import Checkout, GitFailure, JoinedRules, checkout_around, current_stamp, real_folder
from ctxkit_indexers.store import Snapshot
from ctxkit_indexers.system import write_whole

COMMITS = 1000
"""How many are read. It is a number and not a span of time, so that one history always gives one answer."""
_MOST_FILES = 30
"""A commit that changes more is a sweep, and says nothing of what belongs together."""
_SMOOTHING = 2
"""Added to a file's number of commits, so that one shared commit does not make a sure partner."""
# Whatever a user's git config could change is spelled out.
_LOG = (
    *("-c", "log.showRoot=false", "log", f"--max-count={COMMITS}", "--format=%x00", "-z", "--name-only"),
    *("--no-renames", "--no-relative", "--no-show-signature", "--no-notes", "--no-color", "HEAD", "--"),
)

Commits = list[list[str]]


@dataclass(frozen=True, slots=True)
class History:
    """A pair of numbers for each time that a commit changed one of a snapshot's files."""

    commits: Ints
    files: Ints
    file_count: int

    @classmethod
    def of(cls, commits: Commits, snapshot: Snapshot) -> "History":
        ids = snapshot.files.ids
        pairs = [(at, ids[path]) for at, paths in enumerate(commits) for path in paths if path in ids]
        numbers, files = np.array(pairs, np.intp).reshape(-1, 2).T
        return cls(numbers, files, len(ids))

    def counts(self) -> Ints:
        """How many of the commits changed each file."""
        return np.bincount(self.files, minlength=self.file_count)

    def partners(self, file: int) -> Floats:
        """For each other file, about what share of this one's commits changed it too."""
        own = self.commits[self.files == file]
        shared = np.bincount(self.files[np.isin(self.commits, own)], minlength=self.file_count)
        shared[file] = 0
        return shared / (len(own) + _SMOOTHING)


def history_of(index: Index, snapshot: Snapshot) -> History:
    """The history of the checkouts that hold the index's roots, as it is now."""
    if index not in _readers:
        _readers[index] = _Reader(index)
    return _readers[index].read(snapshot)


class _Reader:
    """Git is asked once for each HEAD. Its answer is kept beside the index, for the next process."""

    def __init__(self, index: Index) -> None:
        self._saved = index.folder.path / "history"
        roots = {"": index.root}
        if isinstance(index.rules, JoinedRules):
            roots = {f"{name}/": member.root for name, member in index.rules.members}
        self._roots = {prefix: real_folder(root) for prefix, root in roots.items()}
        self._last: tuple[bytes, Commits, Snapshot, History] | None = None

    def read(self, snapshot: Snapshot) -> History:
        checkouts = {prefix: found for prefix, root in self._roots.items() if (found := checkout_around(root))}
        heads = repr([COMMITS, *((one.top, _head_of(one)) for one in checkouts.values())])
        key, last = hashlib.sha256(heads.encode()).digest(), self._last
        if not last or last[0] != key or last[2] is not snapshot:
            commits = last[1] if last and last[0] == key else self._commits(key, checkouts)
            last = self._last = key, commits, snapshot, History.of(commits, snapshot)
        return last[3]

    def _commits(self, key: bytes, checkouts: dict[str, Checkout]) -> Commits:
        with contextlib.suppress(OSError, ValueError):
            saved_key, saved = msgspec.msgpack.decode(self._saved.read_bytes(), type=tuple[bytes, Commits])
            if saved_key == key:
                return saved
        commits: Commits = []
        for prefix, checkout in checkouts.items():
            with contextlib.suppress(GitFailure):  # As before the first commit.
                commits += _commits_in(checkout.run(*_LOG), self._roots[prefix].removeprefix(checkout.top), prefix)
        if commits:
            with contextlib.suppress(OSError, UnicodeError):  # That only costs the next process some time.
                write_whole(self._saved, msgspec.msgpack.encode((key, commits)), synced=False)
        return commits


_readers: WeakKeyDictionary[Index, _Reader] = WeakKeyDictionary()


def _commits_in(log: str, folder: str, prefix: str) -> Commits:
    """The paths that each commit changed below `folder`, with `prefix` in that folder's place."""
    commits = (text.strip("\0").split("\0") for text in log.split("\0\0\n")[1:])
    return [
        [prefix + path.removeprefix(folder) for path in paths if path.startswith(folder)]
        for paths in commits
        if len(paths) <= _MOST_FILES
    ]


def _head_of(checkout: Checkout) -> Sequence[object]:
    """Something that changes whenever HEAD's history does, found without starting git."""
    head, common = _content(checkout.git_folder + "HEAD"), checkout.common_folder
    branch = _content(common + os.fsdecode(head).removeprefix("ref:").strip()) if head.startswith(b"ref:") else head
    elsewhere = (common + "packed-refs", common + "reftable/tables.list", checkout.git_folder + "reftable/tables.list")
    return head, branch or list(map(current_stamp, elsewhere)), current_stamp(common + "shallow")


def _content(path: str) -> bytes:
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(path):
            return Path(path).read_bytes()
    return b""

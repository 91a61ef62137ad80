"""Describe the files that a pack saw, as a commit and copies of those that differed from it.

`git status` would be shorter, but it runs the filters that a repository's config names.
"""

import hashlib
from collections.abc import Collection
from functools import partial
from pathlib import Path

from ctxkit.pack.sources import Sources
from ctxkit.traces.log import Tree, without_secrets
from ctxkit_indexers.chunking import digest_of
from ctxkit_indexers.notices import warn
from ctxkit_indexers.source import GitFailure, Skip, SourceRules, checkout_around, read_bytes, real_folder
from ctxkit_indexers.store import Snapshot

MOST_COPIES = 300
"""Enough for any work in progress. A large folder outside git is not copied whole."""


class Trees:
    """Remembers what it has compared, so that a later pack reads only the files that changed."""

    def __init__(self, root: Path, rules: SourceRules) -> None:
        self._root, self._read = root, partial(read_bytes, root, rules=rules)
        self._listed: tuple[str, dict[str, str]] = "", {}
        self._same: dict[tuple[str, bytes], bool] = {}

    def describe(self, snapshot: Snapshot, shown: Collection[str]) -> tuple[Tree, dict[str, str]]:
        """The tree, and the texts of its copies by name."""
        commit, prefix, blobs = self._head()
        paths, entries = snapshot.files.paths, snapshot.entries
        differing = [
            file
            for file, path in enumerate(paths)
            if not self._is_committed(path, entries[file].digest, blobs.get(prefix + path))
        ]
        differing.sort(key=lambda file: paths[file] not in shown)
        sources, names, copies = Sources(self._read, snapshot), {}, {}
        for file in differing[:MOST_COPIES]:
            if (lines := sources.lines(file)) is not None:
                name = names[paths[file]] = entries[file].digest.hex()
                copies[name] = without_secrets("\n".join(lines), paths[file]) + "\n"
        return Tree(commit, prefix, names, len(differing) - len(names)), copies

    def _head(self) -> tuple[str, str, dict[str, str]]:
        if not (checkout := checkout_around(self._root)):
            return "", "", {}
        try:
            commit, listed = checkout.head(), self._listed
            if commit != listed[0]:
                listed = self._listed = commit, checkout.blobs(commit) if commit else {}
        except GitFailure as failure:
            warn("trace", f"the trace names no commit, so it can give no task ({failure}).")
            return "", "", {}
        return commit, real_folder(self._root).removeprefix(checkout.top), listed[1]

    def _is_committed(self, path: str, digest: bytes, blob: str | None) -> bool:
        if blob is None:
            return False
        if (blob, digest) not in self._same:
            data = self._read(path)
            if isinstance(data, Skip) or digest_of(data) != digest:
                return False
            self._same[blob, digest] = is_blob(data, blob)
        return self._same[blob, digest]


def is_blob(data: bytes, blob: str) -> bool:
    """Whether git stores this content under that id, with or without its conversion of line endings."""
    algorithm = "sha1" if len(blob) == 40 else "sha256"
    return any(
        hashlib.new(algorithm, b"blob %d\0%b" % (len(form), form), usedforsecurity=False).hexdigest() == blob
        for form in (data, data.replace(b"\r\n", b"\n"))
    )

"""Log an open repository's packs, and take reports of what was needed."""

import hashlib
import os
import re
import secrets
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from ctxkit.engine import PackResult
from ctxkit.pack.sources import Sources
from ctxkit.records import Pack, Span
from ctxkit.retrieve.scope import relative_path
from ctxkit.traces.log import SECRET_MARK, Lines, Log, Need, NeedsReport, Trace, Tree, without_secrets
from ctxkit_indexers.chunking import digest_of
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.notices import gather, messages, warn
from ctxkit_indexers.phrases import show
from ctxkit_indexers.source import GitFailure, Skip, SourceRules, checkout_around, read_bytes, real_folder
from ctxkit_indexers.store import Snapshot
from ctxkit_indexers.system import leads_out

# Describe the files that a pack saw, as a commit and copies of those that differed from it.
#
# `git status` would be shorter, but it runs the filters that a repository's config names.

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


_PLACE = re.compile(r"(?P<path>.+?):(?:(?P<start>\d{1,9})(?:-(?P<end>\d{1,9}))?|(?P<symbol>(?:[^\W\d]|\$)[^\s/\\]*))")


class Tracer:
    """Not safe across threads: its repository takes turns."""

    def __init__(self, root: Path, rules: SourceRules) -> None:
        self._root, self._log, self._trees = root, Log(root), Trees(root, rules)
        self.last: str | None = None
        """The id of the last pack."""
        self._noted: tuple[str, PackResult] | None = None

    def note(self, query: str, result: PackResult) -> None:
        """How a pack was made. A session may make it again, smaller, so it is not logged yet."""
        self._noted = query, result

    def logged(self, pack: Pack) -> Pack:
        """Log the pack that was noted last, if any. A log that cannot be written costs a warning, not the pack."""
        if not self._noted:
            return pack
        (query, result), self._noted = self._noted, None
        self.last = secrets.token_hex(4)  # Even if it is not written, or a report would go to the pack before.
        with gather() as notices:
            try:
                tree, copies = self._trees.describe(result.ranking.snapshot, {span.path for span in pack.spans})
                trace = Trace(
                    id=self.last,
                    time=datetime.now(UTC).isoformat(timespec="seconds"),
                    query=_as_logged(query),
                    budget=pack.budget,
                    tokens=pack.tokens,
                    spans=_lines(pack.spans),
                    milliseconds=result.milliseconds,
                    tree=tree,
                    strategy=result.strategy,
                    tokenizer=pack.tokenizer,
                    loaded=_lines(pack.loaded),
                )
                self._log.append(trace, copies)
            except OSError as error:
                warn("trace", f"this pack was not traced: {self._cannot_write(error)}")
        return replace(pack, warnings=(*pack.warnings, *messages(notices)))

    def report(self, places: str | Sequence[str], name: str | None) -> Trace:
        """On the pack with that id or query; or else on this tracer's last; or else on the log's last."""
        places = [places] if isinstance(places, str) else places
        if not places:
            raise UsageError("no code is named. Give one or more places, as path:10-25 or path:Name.")
        try:
            trace = self._log.read().find(_as_logged(name) if name else self.last)
            needs = tuple(dict.fromkeys(self._need(place, trace) for place in places))
            self._log.append(NeedsReport(trace.id, "agent", needs))
        except OSError as error:
            raise CtxkitError(f"the report was not saved: {self._cannot_write(error)}") from None
        return trace

    def _need(self, place: object, trace: Trace) -> Need:
        if not isinstance(place, str) or not (match := _PLACE.fullmatch(place.strip())):
            raise UsageError(f"{show(place)} is not a place. Write path:10-25, path:10 or path:Name.")
        path = relative_path(self._root, match["path"])
        known = path in trace.tree.uncommitted or any(span.path == path for span in trace.spans)
        if leads_out(Path(path)) or not (known or os.path.isfile(self._root / path)):
            raise UsageError(f"there is no file {show(path)} in the repository. Give its path from the root.")
        if match["symbol"]:
            return Need(path, symbol=match["symbol"])
        start, end = int(match["start"]), int(match["end"] or match["start"])
        if not 1 <= start <= end:
            raise UsageError(f"{show(place)} names no lines. Count from 1, and put the first line first.")
        return Need(path, run=(start, end))

    def _cannot_write(self, error: OSError) -> str:
        reason = error.strerror or "another process holds its lock"
        return f"{self._log.folder} cannot be written ({reason}). CTXKIT_DATA_DIR names another folder."


def _as_logged(query: str) -> str:
    return without_secrets(query.encode(errors="replace").decode(), mark=SECRET_MARK)


def _lines(spans: Iterable[Span]) -> tuple[Lines, ...]:
    return tuple(Lines(span.path, span.start_line, span.end_line, span.form) for span in spans)

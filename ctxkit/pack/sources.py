"""The text of indexed files, read from disk and checked by content against the snapshot."""

import re
from collections.abc import Callable

from ctxkit_indexers.cancellation import check_cancelled
from ctxkit_indexers.chunking import digest_of
from ctxkit_indexers.languages import LANGUAGES
from ctxkit_indexers.source import Skip, lines_of, to_text
from ctxkit_indexers.store import Snapshot


class Sources:
    def __init__(self, read: Callable[[str], bytes | Skip], snapshot: Snapshot) -> None:
        self._bytes_of, self._snapshot = read, snapshot
        self._lines: dict[int, list[str] | None] = {}

    @property
    def changed(self) -> list[str]:
        """The paths that were asked for and no longer match the snapshot."""
        return [self._snapshot.files.paths[file] for file, lines in self._lines.items() if lines is None]

    def lines(self, file: int) -> list[str] | None:
        """None for a file that has changed."""
        if file not in self._lines:
            self._lines[file] = self._read(file)
        return self._lines[file]

    def inline_tests(self, file: int) -> set[int]:
        """The units in the file's test modules."""
        snapshot = self._snapshot
        if not (pattern := LANGUAGES[snapshot.entries[file].language].inline_tests):
            return set()
        text, starts = "\n".join(self.lines(file) or []), snapshot.units.signature_start
        spans = [[text.count("\n", 0, end) for end in found.span()] for found in re.finditer(pattern, text)]
        return {unit for unit in snapshot.files.units_of(file) for above, last in spans if above < starts[unit] <= last}

    def _read(self, file: int) -> list[str] | None:
        check_cancelled()  # Every verb that goes through many files passes here.
        entry = self._snapshot.entries[file]
        data = self._bytes_of(self._snapshot.files.paths[file])
        if isinstance(data, Skip) or digest_of(data) != entry.digest:
            return None
        return lines_of(to_text(data, entry.encoding))

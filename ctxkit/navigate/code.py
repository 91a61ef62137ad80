"""What every navigation verb works with. It is a function from `Code`, one reading of the repository, to a `Plan`.

A plan is a reply before it is fitted: steps in order of worth, of which the budget buys the first few.
"""

import difflib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ctxkit.config.settings import Form
from ctxkit.engine import Engine, Reading
from ctxkit.pack.frame import Passage
from ctxkit.retrieve.scope import relative_path, skipped_files
from ctxkit_indexers.arrays import Bools
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.languages import LANGUAGES
from ctxkit_indexers.phrases import counted, show, some_of
from ctxkit_indexers.source import Role, skips
from ctxkit_indexers.store import Snapshot
from ctxkit_indexers.system import leads_out

LONGEST_LINE = 400
"""A longer line is data. It goes last, where it cannot keep the others out."""
_NAMED_FILES = 4


@dataclass(frozen=True, slots=True)
class Shown:
    """Lines of an indexed file, as they are on disk."""

    file: int
    start: int
    end: int
    form: Form
    why: str
    label: str = ""
    """Written on their marker."""


@dataclass(frozen=True, slots=True)
class Step:
    """What is shown whole or not at all."""

    counts_as: str
    """A plural noun, for saying what was left out."""
    path: str = ""
    shown: Sequence[Shown] = ()
    note: str = ""
    """A line of text above the excerpts."""
    quoted: Passage | None = None
    """Lines of a diff that are not on disk. They stand before the line `start` of `path`, and are no span."""
    count: int = 1
    section: str = ""
    """A heading under which it stands, after all the steps that have none."""


@dataclass(frozen=True, slots=True)
class Plan:
    heading: str
    steps: Sequence[Step]
    left_out: Callable[[Sequence[Step]], str]
    """From the steps that did not fit to a line that names them and says how to get them."""


def summary_then(remedy: str) -> Callable[[Sequence[Step]], str]:
    def left_out(steps: Sequence[Step]) -> str:
        counts = Counter[str]()
        for step in steps:
            counts[step.counts_as] += step.count
        paths = list(dict.fromkeys(step.path for step in steps if step.path))
        where = f" (in {some_of(paths, _NAMED_FILES)})" if paths else ""
        return f"Left out: {', '.join(counted(count, noun) for noun, count in counts.items())}{where}. {remedy}"

    return left_out


def in_turns(queues: Iterable[Sequence[Step]]) -> list[Step]:
    """The first of each, then the second of each, so that no long queue starves the others."""
    numbered = [pair for queue in queues for pair in enumerate(queue)]
    return [step for _, step in sorted(numbered, key=lambda pair: pair[0])]


_READING_ORDER: Sequence[int] = (Role.SOURCE, Role.TEST, Role.EXAMPLE, Role.CONFIG, Role.DOC, Role.VENDORED, Role.DATA)
_FRONTS = ("__init__", "index", "mod", "lib")
"""Files that by custom pass on what they import."""
_CODE = re.compile(r"\s*+(?!#[\s#]|//|/\*|\*|--).*\w")
_TOKENS_OF_A_MARKER = 7
_CHARACTERS_OF_A_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Code:
    """One reading of the repository, with the questions that several verbs ask of it."""

    engine: Engine
    reading: Reading
    budget: int
    """The tokens that the reply may take. A plan uses it to share out the room, and need not keep within it."""

    @property
    def root(self) -> Path:
        return self.reading.root

    @property
    def snapshot(self) -> Snapshot:
        return self.reading.snapshot

    def lines(self, file: int) -> list[str]:
        """Empty for a file that has changed, which makes the whole reply start again."""
        return self.reading.sources.lines(file) or []

    def standing(self, file: int) -> tuple[int, float, int]:
        """A sort key: source before tests, then the most central first."""
        snapshot = self.snapshot
        return _READING_ORDER.index(int(snapshot.files.role[file])), -float(snapshot.imports.centrality[file]), file

    def knows_imports(self, file: int) -> bool:
        return not LANGUAGES[self.snapshot.entries[file].language].has_unknown_imports

    def within_reach(self, file: int) -> Bools:
        """The file and those that import it, directly or through a package's front file."""
        snapshot = self.snapshot
        if not self.knows_imports(file):
            language = snapshot.entries[file].language
            return np.array([entry.language == language for entry in snapshot.entries])
        reached, queue = np.zeros(len(snapshot.files), bool), [file]
        reached[file] = True
        while queue:
            importers = snapshot.imports.importers(queue.pop())
            new = importers[~reached[importers]].tolist()
            reached[new] = True
            queue += [at for at in new if snapshot.files.paths[at].rpartition("/")[2].partition(".")[0] in _FRONTS]
        return reached

    def body(self, unit: int, why: str) -> list[Shown]:
        table = self.snapshot.units
        return self.excerpt(unit, int(table.start[unit]), int(table.end[unit]), why)

    def excerpt(self, unit: int, start: int, end: int, why: str, label: str = "") -> list[Shown]:
        """Lines inside the signatures that enclose them."""
        return [Shown(int(self.snapshot.units.file[unit]), start, end, "body", why, label), *self._heads(unit)]

    def signature(self, unit: int, why: str, *, doc: bool = True, fields: bool = False) -> list[Shown]:
        """Its first line of code, or else of text, stands in where a unit has no signature."""
        table = self.snapshot.units
        file, start = int(table.file[unit]), int(table.start[unit])
        ranges = [(int(table.signature_start[unit]), int(table.signature_end[unit]))]
        if not ranges[0][0]:
            own = self.lines(file)[start - 1 : table.end[unit]]
            written = [at for at, line in enumerate(own, start) if line.strip()] or [start]
            first = next((at for at, line in enumerate(own, start) if _CODE.match(line)), written[0])
            ranges = [(first, first)]
        if doc and table.doc_start[unit]:
            ranges.append((int(table.doc_start[unit]), int(table.doc_end[unit])))
        if fields and table.fields_start[unit]:
            ranges.append((int(table.fields_start[unit]), int(table.fields_end[unit])))
        return [*(Shown(file, *lines, "signature", why) for lines in ranges), *self._heads(int(table.parent[unit]))]

    def _heads(self, unit: int) -> Iterator[Shown]:
        table = self.snapshot.units
        while unit >= 0:
            if start := int(table.signature_start[unit]):
                end = int(table.signature_end[unit])
                yield Shown(int(table.file[unit]), start, end, "signature", "encloses_shown_code")
            unit = int(table.parent[unit])

    def members(self, unit: int) -> list[int]:
        """A definition's units: its later parts, and all that it encloses."""
        table, inside = self.snapshot.units, {unit}
        for later in range(unit + 1, self.snapshot.files.units_of(int(table.file[unit])).stop):
            if table.parent[later] in inside:
                inside.add(later)
        return sorted(inside)

    def split(self, steps: Sequence[Step], tokens: float) -> tuple[Sequence[Step], Sequence[Step]]:
        """The first steps, which cost about so many tokens, and the rest. It decides an order, never what fits."""
        seen: set[tuple[int, int]] = set()
        for at, step in enumerate(steps):
            texts = [step.note, *(step.quoted.lines if step.quoted else ())]
            for shown in step.shown:
                new = [line for line in range(shown.start, shown.end + 1) if (shown.file, line) not in seen]
                seen.update((shown.file, line) for line in new)
                texts += [text for line in new for text in self.lines(shown.file)[line - 1 : line]]
                tokens -= _TOKENS_OF_A_MARKER * bool(new)
            tokens -= sum(len(text.strip()) / _CHARACTERS_OF_A_TOKEN + 2 for text in texts)
            if tokens < 0:
                return steps[:at], steps[at:]
        return steps, ()

    def path_of(self, given: object) -> str:
        """From the root, which itself is `.`."""
        if not isinstance(given, str | os.PathLike) or not isinstance(text := os.fspath(given), str) or "\0" in text:
            raise UsageError(f"the path must be text such as src/main.py, not {show(given)}.")
        path = relative_path(self.root, text)
        if leads_out(Path(path)):
            raise UsageError(f"{show(text)} is outside the repository. Give a path from its root.")
        return path

    def files_under(self, folder: str) -> list[int]:
        paths = self.snapshot.files.paths
        return [file for file, path in enumerate(paths) if folder == "." or path.startswith(folder + "/")]

    def file_at(self, path: str) -> int:
        files, name = self.snapshot.files, skips.printable(path)
        if path in files.ids:
            return files.ids[path]
        if self.files_under(path):
            raise UsageError(f"{name} is a folder. Its outline lists its files.")
        reason = skips.SECRET if skips.is_secret(path) else skipped_files(self.reading.fresh).get(path)
        if reason == skips.SECRET:
            raise UsageError(f"{name} is a secret file, and is never shown. Look for the code that reads it.")
        if reason or os.path.lexists(self.root / path):
            reason = reason or "it is ignored, excluded, empty or a link"
            raise UsageError(f"{name} is not indexed: {reason}. `ctxkit status --skipped` lists what is left out.")
        near = _nearest_paths(path, (files.paths[file] for file in sorted(range(len(files)), key=self.standing)))
        advice = f"Did you mean {' or '.join(near)}?" if near else "The outline of . lists what there is."
        raise UsageError(f"there is no {show(path)} in the repository. {advice}")


def _nearest_paths(path: str, paths: Iterable[str]) -> list[str]:
    by_name: dict[str, list[str]] = {}
    for known in paths:
        by_name.setdefault(known.rpartition("/")[2], []).append(known)
    names = difflib.get_close_matches(path.rpartition("/")[2], by_name, n=2, cutoff=0.8)
    alike = [known for name in names for known in by_name[name]]
    return [known for known in alike if known.endswith("/" + path)][:3] or difflib.get_close_matches(path, alike, 3, 0)

"""The calls of a repository, for one agent's window."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ctxkit.arguments import PathName, Paths, texts_of, whole_number
from ctxkit.config.settings import Format
from ctxkit.engine import attach, engine_of
from ctxkit.pack.draft import Given
from ctxkit.pack.packer import quoted
from ctxkit.pack.request import PackRequest, TokenizerChoice
from ctxkit.pack.sources import Sources
from ctxkit.records import Hits, Pack
from ctxkit_indexers.chunking.analysis import digest_of
from ctxkit_indexers.models.tokenizers import Tokenizer, load_tokenizer
from ctxkit_indexers.notices import gather, messages
from ctxkit_indexers.store.snapshot import Snapshot

if TYPE_CHECKING:
    from ctxkit.api.repository import Repository
    from ctxkit.memory.api import Memory

# Which lines of which units a reader holds. Units are known by their content, so they are followed when they move.

MOST_UNITS = 20_000
"""Some millions of tokens, more than a window holds. Past it the oldest files are forgotten, and so sent again."""
_MOST_LISTED = 10
_CHANGED = "Changed since given, so your copy is out of date"
_GONE = "Deleted since given, or no longer indexed"
_MOVED = "Same code as given, at new line numbers"

_Key = tuple[str, bytes, int]
"""A unit's name, the digest of its text, and how many like it stand before it in the file."""


@dataclass(slots=True)
class _File:
    digest: bytes
    starts: dict[_Key, int] = field(default_factory=dict)
    masks: dict[_Key, int] = field(default_factory=dict)
    """A bit for each line that was given, counted from the unit's start."""

    def lines(self) -> set[int]:
        return {
            self.starts[key] + offset
            for key, mask in self.masks.items()
            for offset in range(mask.bit_length())
            if mask >> offset & 1
        }


class Ledger:
    """Not safe across threads: its session takes turns."""

    def __init__(self) -> None:
        self._files: dict[str, _File] = {}
        """The one that was given longest ago comes first."""
        self._untold: dict[str, str] = {}
        self._lines: dict[str, set[int]] = {}

    def holds(self, path: str, numbers: Iterable[int]) -> bool:
        """Whether all those lines were given, by the numbers that they had at the last `catch_up`."""
        if path not in self._files:
            return False
        if path not in self._lines:
            self._lines[path] = self._files[path].lines()
        return self._lines[path].issuperset(numbers)

    def catch_up(self, snapshot: Snapshot, sources: Sources) -> None:
        """Follow the units that moved, and forget those that changed."""
        self._lines.clear()
        for path, known in list(self._files.items()):
            file = snapshot.files.ids.get(path)
            if file is None:
                del self._files[path]
                self._untold[path] = _GONE
            elif snapshot.entries[file].digest != known.digest:
                now = {key: start for key, start, _ in _units(snapshot, file, sources.lines(file))}
                kept = {key: now[key] for key in known.starts if key in now}
                if len(kept) < len(known.starts):
                    self._untold[path] = _CHANGED
                elif kept != known.starts:
                    self._untold.setdefault(path, _MOVED)
                self._files[path] = _File(snapshot.entries[file].digest, kept, {key: known.masks[key] for key in kept})
                if not kept:
                    del self._files[path]
        for path, news in self._untold.items():
            if news == _GONE and path in snapshot.files.ids:
                self._untold[path] = _CHANGED

    def news(self, most: int = _MOST_LISTED) -> tuple[str, list[str]]:
        """What the reader has yet to be told, gravest first, and the paths that it speaks of."""
        kinds = (_CHANGED, _GONE, _MOVED)
        paths = sorted(self._untold, key=lambda path: (kinds.index(self._untold[path]), path))[:most]
        listed = {kind: ", ".join(quoted(path) for path in paths if self._untold[path] == kind) for kind in kinds}
        return "".join(f"{kind}: {names}\n" for kind, names in listed.items() if names), paths

    def told(self, paths: Iterable[str]) -> int:
        """Returns how many files are left to tell of."""
        for path in paths:
            self._untold.pop(path, None)
        return len(self._untold)

    def record(self, pack: Pack, snapshot: Snapshot, sources: Sources) -> None:
        """Note what a reply showed. A span that is not as `snapshot` has it is not noted, and so will be sent again."""
        shown: dict[int, set[int]] = {}
        for span in pack.spans:
            file = snapshot.files.ids.get(span.path)
            lines = None if file is None else sources.lines(file)
            if file is not None and lines and "\n".join(lines[span.start_line - 1 : span.end_line]) in pack.text:
                shown.setdefault(file, set()).update(range(span.start_line, span.end_line + 1))
        for file, numbers in shown.items():
            path = snapshot.files.paths[file]
            known = self._files[path] = self._files.pop(path, _File(snapshot.entries[file].digest))
            for key, start, end in _units(snapshot, file, sources.lines(file)):
                if mask := sum(1 << (line - start) for line in numbers.intersection(range(start, end + 1))):
                    known.starts[key], known.masks[key] = start, known.masks.get(key, 0) | mask
        self._lines.clear()
        excess = sum(len(known.masks) for known in self._files.values()) - MOST_UNITS
        while excess > 0:
            excess -= len(self._files.pop(next(iter(self._files))).masks)
        while len(self._untold) > MOST_UNITS:
            del self._untold[next(iter(self._untold))]


def _units(snapshot: Snapshot, file: int, lines: Sequence[str] | None) -> Iterator[tuple[_Key, int, int]]:
    """Each unit's key, start and end. Nothing for a file that is changing."""
    table, seen = snapshot.units, Counter[tuple[str, bytes]]()
    if lines is None:
        return
    for unit in snapshot.files.units_of(file):
        start, end = int(table.start[unit]), int(table.end[unit])
        text = "\n".join(lines[start - 1 : end]).rstrip()
        content = table.name(unit), digest_of(text.encode(errors="surrogatepass"))
        yield (*content, seen[content]), start, start + text.count("\n")
        seen[content] += 1


_NEWS_SHARE = 0.25
"""Of a budget, the most that goes to saying which files changed. The rest is told in later replies."""


class Session:
    """Made by `Repository.session`. It remembers what its replies showed, and `pack` does not repeat that.

    Navigation always shows what it is asked for, so `read` brings back anything that the agent has lost.
    """

    def __init__(self, repository: "Repository", refill: bool) -> None:
        self._repository, self._refill = repository, refill
        self._engine = engine_of(repository)
        attach(self, self._engine)
        self._ledger, self._lock = Ledger(), threading.RLock()
        self._last_trace: str | None = None

    @property
    def root(self) -> Path:
        return self._repository.root

    def clear(self) -> None:
        """Say that the window was cleared or compacted: everything may be sent again."""
        with self._lock:
            self._ledger = Ledger()

    def pack(
        self,
        query: str,
        budget: int | None = None,
        *,
        first: Paths = (),
        include: Paths = (),
        exclude: Paths = (),
        format: Format | None = None,
        strategy: str | None = None,
        tokenizer: TokenizerChoice | None = None,
        memories: "Memory | bool" = False,
    ) -> Pack:
        """As `Repository.pack`, but what was given earlier is only named, in the text and in `Pack.loaded`."""
        paths = texts_of(first, "first"), texts_of(include, "include"), texts_of(exclude, "exclude")

        def given(snapshot: Snapshot, sources: Sources) -> Given:
            self._ledger.catch_up(snapshot, sources)
            return Given(self._ledger.holds, self._refill)

        repository = self._repository
        request = PackRequest(query, budget, *paths, format, strategy, tokenizer, given)
        with self._lock, self._engine.locked():
            pack = self._reply(
                lambda room: repository._pack(replace(request, budget=room), memories), budget, tokenizer
            )
            if repository._tracer:
                pack, self._last_trace = repository._tracer.logged(pack), repository._tracer.last
            return pack

    def report_needed(self, places: str | Sequence[str], trace: str | None = None) -> str:
        """As `Repository.report_needed`. By default it is about this session's last pack."""
        return self._repository.report_needed(places, trace or self._last_trace)

    def search(
        self, query: str, limit: int = 10, *, include: Paths = (), exclude: Paths = (), strategy: str | None = None
    ) -> Hits:
        """As `Repository.search`. Hits show no code, so nothing is noted."""
        return self._repository.search(query, limit, include=include, exclude=exclude, strategy=strategy)

    def symbol(self, name: str, budget: int | None = None) -> Pack:
        return self._reply(partial(self._repository.symbol, name), budget)

    def outline(self, path: PathName = ".", budget: int | None = None) -> Pack:
        return self._reply(partial(self._repository.outline, path), budget)

    def read(self, path: PathName, start: int = 1, end: int | None = None, budget: int | None = None) -> Pack:
        return self._reply(partial(self._repository.read, path, start, end), budget)

    def imports(self, path: PathName, budget: int | None = None) -> Pack:
        return self._reply(partial(self._repository.imports, path), budget)

    def map(self, topic: str | None = None, budget: int | None = None) -> Pack:
        return self._reply(partial(self._repository.map, topic), budget)

    def diff(self, range: str | None = None, budget: int | None = None) -> Pack:
        return self._reply(partial(self._repository.diff, range), budget)

    def _reply(
        self, answer: Callable[[int], Pack], budget: int | None, tokenizer: TokenizerChoice | None = None
    ) -> Pack:
        defaults = self._engine.config.pack
        room = budget = defaults.budget if budget is None else whole_number(budget, "the budget", 0)
        with self._lock, self._engine.locked():
            counter, warnings = load_tokenizer(tokenizer or defaults.tokenizer)[0], list[str]()
            while True:
                pack = answer(room)
                snapshot, sources = self._catch_up(warnings)
                news, paths = self._news(counter, budget)
                tokens = counter.count(news + pack.text) if news else pack.tokens
                if tokens <= budget:
                    break
                room = max(min(room, pack.tokens) - (tokens - budget), 0)
            self._ledger.record(pack, snapshot, sources)
            if untold := self._ledger.told(paths):
                warnings.append(f"{untold} more of the files given earlier changed. Later replies will name them.")
        unique = tuple(dict.fromkeys([*pack.warnings, *warnings]))
        return replace(pack, text=news + pack.text, tokens=tokens, budget=budget, warnings=unique)

    def _catch_up(self, warnings: list[str]) -> tuple[Snapshot, Sources]:
        with gather() as notices:
            snapshot = self._engine.refresh().snapshot
        warnings += messages(notices)
        sources = Sources(self._engine.index.disk.read, snapshot)
        self._ledger.catch_up(snapshot, sources)
        return snapshot, sources

    def _news(self, counter: Tokenizer, budget: int) -> tuple[str, list[str]]:
        news, paths = self._ledger.news()
        while paths and counter.count(news) > _NEWS_SHARE * budget:
            news, paths = self._ledger.news(len(paths) - 1)
        return news, paths

"""A session: a repository's calls for one agent, with a ledger of the code that the agent already has."""

import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ctxkit.api.methods import Methods, Project
from ctxkit.pack.draft import Given
from ctxkit.pack.frame import quoted
from ctxkit.pack.request import PackRequest, TokenizerChoice
from ctxkit.pack.sources import Sources
from ctxkit.records import Pack
from ctxkit_indexers.cancellation import check_cancelled, holding
from ctxkit_indexers.chunking import digest_of
from ctxkit_indexers.models import Tokenizer, load_tokenizer
from ctxkit_indexers.notices import gather, messages, warn
from ctxkit_indexers.store import Snapshot

_NEWS_SHARE = 0.25
"""Of a budget, the most that goes to saying which files changed. The rest is told in later replies."""
MOST_UNITS = 20_000
"""Some millions of tokens, more than a window holds. Past it the oldest files are forgotten, and so sent again."""
_MOST_LISTED = 10
_CHANGED = "Changed since given, so your copy is out of date"
_GONE = "Deleted since given, or no longer indexed"
_MOVED = "Same code as given, at new line numbers"

_Key = tuple[str, bytes, int]
"""A unit's name, the digest of its text, and how many like it stand before it in the file."""


class Session(Methods):
    """Made by `Repository.session`. It remembers what its replies showed, and `pack` does not repeat that.

    What was given earlier is only named, in the text and in `Pack.loaded`. Navigation always shows what it is asked
    for, so `read` brings back anything that the agent has lost.
    """

    def __init__(self, project: Project, refill: bool) -> None:
        super().__init__(project)
        self._refill, self._ledger, self._lock = refill, Ledger(), threading.RLock()
        self._packing = threading.RLock()

    def clear(self) -> None:
        """Say that the window was cleared or compacted: everything may be sent again."""
        with self._lock:
            self._ledger = Ledger()

    def _reply(
        self, answer: Callable[[int], Pack], budget: int | None, tokenizer: TokenizerChoice | None = None
    ) -> Pack:
        """Note what the reply shows, and start it with news of the files that have changed since they were given."""
        room = budget = self._engine.budget(budget)
        with self._engine.running(), gather() as notices:
            counter = load_tokenizer(tokenizer or self._engine.config.pack.tokenizer)[0]
            while True:
                pack = answer(room)  # Outside the lock, so that a slow reply holds up no other.
                snapshot = self._engine.refresh().snapshot
                sources = Sources(self._engine.index.disk.read, snapshot)
                with self._lock:
                    self._ledger.catch_up(snapshot, sources)
                    news, paths = self._news(counter, budget)
                    tokens = counter.count(news + pack.text) if news else pack.tokens
                    if tokens <= budget:
                        check_cancelled()  # Under the lock: nothing of a cancelled call is noted after a `clear`.
                        self._ledger.record(pack, snapshot, sources)
                        untold = self._ledger.told(paths)
                        break
                room = max(min(room, pack.tokens) - (tokens - budget), 0)
            if untold:
                warn("budget", f"{untold} more of the files given earlier changed. Later replies will name them.")
        warnings = tuple(dict.fromkeys([*pack.warnings, *messages(notices)]))
        return replace(pack, text=news + pack.text, tokens=tokens, budget=budget, warnings=warnings)

    @contextlib.contextmanager
    def _adapted(self, request: PackRequest) -> Iterator[PackRequest]:
        def given(snapshot: Snapshot, sources: Sources) -> Given:
            with self._lock:
                self._ledger.catch_up(snapshot, sources)
                return Given(self._ledger.copy().holds, self._refill)

        with holding(self._packing):  # Two packs at once would both send the code that they share.
            yield replace(request, given=given)

    def _default_trace(self) -> str | None:
        return self._last_trace

    def _news(self, counter: Tokenizer, budget: int) -> tuple[str, list[str]]:
        news, paths = self._ledger.news()
        while paths and counter.count(news) > _NEWS_SHARE * budget:
            news, paths = self._ledger.news(len(paths) - 1)
        return news, paths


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
    """Which lines of which units a reader holds. Units are known by their content, so they are followed when they move.

    It is not safe across threads: its session locks it.
    """

    def __init__(self) -> None:
        self._files: dict[str, _File] = {}
        """The one that was given longest ago comes first."""
        self._untold: dict[str, str] = {}
        self._lines: dict[str, set[int]] = {}

    def copy(self) -> "Ledger":
        """What is held now. Later replies do not change it."""
        copied = Ledger()
        copied._files = dict(self._files)
        return copied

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
            last = self._files.pop(path, _File(snapshot.entries[file].digest))
            known = self._files[path] = _File(last.digest, dict(last.starts), dict(last.masks))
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

"""The files that ctxkit indexes, as the baselines and programs get them, and a budget filled from their ranking."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from ctxkit.pack.frame import Excerpt, Passage, render
from ctxkit_evals.providers.product import CtxkitConfig, Lease
from ctxkit_evals.records import Context, Region
from ctxkit_indexers.chunking.records import Kind
from ctxkit_indexers.models.tokenizers import load_tokenizer
from ctxkit_indexers.source.read import read_bytes
from ctxkit_indexers.source.records import Role, Skip, SourceRules
from ctxkit_indexers.source.text import decode, lines_of

# Fill a budget from ranked regions, in ctxkit's own frame, so that no provider pays more for framing.

_CHARACTERS_OF_A_TOKEN = 5
"""A little above what code averages, so that the first try is usually just too long."""
_GUESSES = 6
"""After so many interpolations, the search halves instead."""


@dataclass(frozen=True, slots=True)
class Text:
    lines: Sequence[str] = ()
    withheld: Collection[int] = ()
    """The numbers of lines that hold a secret."""


def read_text(root: Path, path: str, rules: SourceRules) -> Text:
    """Empty for what is missing, binary or outside the root."""
    data = read_bytes(root, path, rules)
    text = data if isinstance(data, Skip) else decode(data)
    return Text() if isinstance(text, Skip) else Text(lines_of(text))


def fill(
    ranked: Iterable[Region], text_of: Callable[[str], Text], budget: int, count: Callable[[str], int]
) -> tuple[str, list[Region]]:
    """Take lines in the ranking's order, each once, until one more would not fit. The last region may be cut."""
    waiting = _new_lines(ranked, text_of)
    lines: list[tuple[str, int]] = []
    sizes = [0]
    tokens = {0: 0}

    def fits(taken: int) -> bool:
        if taken not in tokens:
            tokens[taken] = count(render(_excerpts(lines[:taken], text_of), "tagged"))
        return tokens[taken] <= budget

    low = high = 0
    while fits(high):
        low, wanted = high, max(2 * sizes[-1], _CHARACTERS_OF_A_TOKEN * budget)
        for path, number, size in waiting:
            lines.append((path, number))
            sizes.append(sizes[-1] + size)
            if sizes[-1] > wanted:
                break
        if (high := len(lines)) == low:
            break
    while high - low > 1:
        share = (budget - tokens[low]) / (tokens[high] - tokens[low])
        guess = bisect_right(sizes, sizes[low] + share * (sizes[high] - sizes[low]))
        middle = min(max(guess, low + 1), high - 1) if len(tokens) <= _GUESSES + 2 else (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    excerpts = _excerpts(lines[:low], text_of)
    spans = [Region(excerpt.path, passage.start, passage.end) for excerpt in excerpts for passage in excerpt.passages]
    return render(excerpts, "tagged"), spans


def _new_lines(ranked: Iterable[Region], text_of: Callable[[str], Text]) -> Iterator[tuple[str, int, int]]:
    seen: dict[str, set[int]] = {}
    for region in ranked:
        text = text_of(region.path)
        taken = seen.setdefault(region.path, set(text.withheld))
        for number in range(max(region.start_line, 1), min(region.end_line, len(text.lines)) + 1):
            if number not in taken:
                taken.add(number)
                yield region.path, number, len(text.lines[number - 1]) + 1


def _excerpts(lines: Iterable[tuple[str, int]], text_of: Callable[[str], Text]) -> list[Excerpt]:
    by_path: dict[str, list[int]] = {}
    for path, number in lines:
        by_path.setdefault(path, []).append(number)
    return [_excerpt(path, text_of(path).lines, sorted(numbers)) for path, numbers in by_path.items()]


def _excerpt(path: str, lines: Sequence[str], numbers: Sequence[int]) -> Excerpt:
    runs = [[numbers[0], numbers[0]]]
    for number in numbers[1:]:
        # Blank lines cost less than the marker that would stand for them.
        if number == runs[-1][1] + 1 or not any(line.strip() for line in lines[runs[-1][1] : number - 1]):
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return Excerpt(path, "", len(lines), [Passage(start, end, "", lines[start - 1 : end]) for start, end in runs])


T = TypeVar("T")


class Corpus:
    """One folder at one moment."""

    def __init__(self, lease: Lease) -> None:
        self.root, self._rules = lease.repo.root, lease.rules
        self.snapshot, self.skipped = lease.read_files()
        self.paths = self.snapshot.files.paths
        self.tokenizer, self._warnings = load_tokenizer(lease.settings.pack.tokenizer)
        self._texts: dict[str, Text] = {}

    def text_of(self, path: str) -> Text:
        if path not in self._texts:
            file = self.snapshot.files.ids.get(path)
            secrets = () if file is None else self.snapshot.entries[file].secrets
            self._texts[path] = replace(read_text(self.root, path, self._rules), withheld=secrets)
        return self._texts[path]

    def is_source(self, path: str) -> bool:
        return bool(self.snapshot.files.role[self.snapshot.files.ids[path]] == Role.SOURCE)

    def widened(self, region: Region) -> Region:
        """The region, with the whole of each function that it touches."""
        if (file := self.snapshot.files.ids.get(region.path)) is None:
            return region
        units, start, end = self.snapshot.units, region.start_line, region.end_line
        touched = self.snapshot.units_between(file, start, end)
        functions = {units.definition[unit] for unit in touched if units.kind[unit] == Kind.FUNCTION}
        of_file = self.snapshot.files.units_of(file)
        for function in functions:
            parts = (units.definition[of_file.start : of_file.stop] == function).nonzero()[0]
            start, end = min(start, int(units.start[function])), max(end, int(units.end[of_file.start + parts[-1]]))
        return Region(region.path, start, end)

    def filled(self, ranked: Sequence[Region], budget: int, unindexed: frozenset[str]) -> Context:
        return Context(*fill(ranked, self.text_of, budget, self.tokenizer.count), ranked, unindexed, self._warnings)


class PerFile(Generic[T]):
    """Work done for each file, and kept while its content stays the same."""

    def __init__(self, work: Callable[[Corpus, str], T]) -> None:
        self._work = work
        self._done: dict[tuple[str, bytes], T] = {}

    def over(self, corpus: Corpus) -> dict[str, T]:
        keys = [(path, entry.digest) for path, entry in zip(corpus.paths, corpus.snapshot.entries, strict=True)]
        self._done = {key: self._done[key] if key in self._done else self._work(corpus, key[0]) for key in keys}
        return {path: result for (path, _), result in self._done.items()}


class Searcher(Protocol):
    def index(self, corpus: Corpus) -> frozenset[str]:
        """Returns the paths that it leaves out."""

    def rank(self, query: str) -> Sequence[Region]: ...


class RankAndFill:
    """A baseline: rank once for a query, then fill each budget from the top."""

    def __init__(self, searcher: Searcher, config: CtxkitConfig) -> None:
        self._searcher, self._lease = searcher, Lease(config)
        self._last: tuple[str, Sequence[Region]] | None = None

    def prepare(self, root: Path) -> None:
        self._lease.move_to(root)
        self._corpus, self._last = Corpus(self._lease), None
        self._unindexed = self._corpus.skipped | self._searcher.index(self._corpus)

    def provide(self, query: str, budget: int) -> Context:
        if self._last is None or self._last[0] != query:
            self._last = query, self._searcher.rank(query)
        return self._corpus.filled(self._last[1], budget, self._unindexed)

    def close(self) -> None:
        self._lease.close()

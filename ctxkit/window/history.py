"""All that was added to a window, uncut: read back by handle, or quoted by relevance."""

import heapq
import itertools
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ctxkit.window.file_reads import FileDigests
from ctxkit.window.messages import Count, Message

Kind = Literal["user", "assistant", "result", "aside"]
"""An aside is a user's message that the window wrote. These words are stored."""

_WORD = re.compile(r"[^\W\d]\w{2,}")
PASSAGE_LINES = 6
_LONGEST_LINE = 400
_MOST_PLACES = 400
"""A word in more passages than this tells nothing, and is slow to follow."""


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def lines_of(text: str) -> list[str]:
    """Long lines come in parts."""
    lines = text.split("\n")
    if max(map(len, lines)) <= _LONGEST_LINE:
        return lines
    return [line[start : start + _LONGEST_LINE] for line in lines for start in range(0, len(line), _LONGEST_LINE)]


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    number: int
    kind: Kind
    message: Message
    text: str
    label: str
    """Its role, or the call that it answers."""
    files: dict[str, str] = field(default_factory=dict)
    """The files that it shows, with their digests at the time."""

    @property
    def handle(self) -> str:
        return f"h{self.number}"

    @property
    def said(self) -> str:
        """Its text without the calls, which label their results."""
        if self.kind != "assistant":
            return self.text
        return self.message.prose


class History:
    """Every message, with an index of its words that is brought up to date when it is asked."""

    def __init__(self) -> None:
        self.entries: list[HistoryEntry] = []
        self.stale: set[int] = set()
        """Reads of files that have changed since."""
        self._passages: list[tuple[int, int]] = []
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        self._words: list[set[str]] = []

    def add(self, kind: Kind, message: Message, label: str, files: dict[str, str]) -> HistoryEntry:
        self.entries.append(HistoryEntry(len(self.entries), kind, message, message.text, label, files))
        return self.entries[-1]

    def listing(self) -> str:
        return "\n".join(f"{each.handle} {each.label}: {' '.join(each.text[:80].split())}" for each in self.entries)

    def words(self, number: int) -> set[str]:
        self._catch_up()
        return self._words[number]

    def rarity(self, word: str) -> float:
        """From 0 for a word that is everywhere, or nowhere, to 1 for one that is in a single passage."""
        self._catch_up()
        places = len(self._places.get(word, ()))
        return 1 - math.log(places) / math.log(len(self._passages) + 1) if places else 0

    def search(self, query: set[str]) -> Iterator[tuple[float, int, int]]:
        """Each passage's score, entry and first line, best first. A score is the sum of squared rarities."""
        self._catch_up()
        scores: defaultdict[int, float] = defaultdict(float)
        for word in sorted(query):
            if len(places := self._places.get(word, ())) <= _MOST_PLACES:
                weight = self.rarity(word) ** 2
                for place in places:
                    scores[place] += weight
        for score, place in sorted(zip(scores.values(), scores, strict=True), reverse=True):
            yield score, *self._passages[place]

    def _catch_up(self) -> None:
        while len(self._words) < len(self.entries):
            entry, seen = self.entries[len(self._words)], set[str]()
            lines = lines_of(entry.said)
            for start in range(0, len(lines), PASSAGE_LINES):
                words, place = words_of("\n".join(lines[start : start + PASSAGE_LINES])), len(self._passages)
                self._passages.append((entry.number, start))
                seen |= words
                for word in words:
                    self._places[word].append(place)
            self._words.append(seen)


_MARGIN = re.compile(r"^(?:([^\s:]+\.\w+):\d+:|[ \t]*\d+(?:\t|: |→| ?\| ))?[ \t]*(.*)", re.MULTILINE)
"""What grep and readers put before a line, and its indentation: a third of a listing's tokens."""
_FAILURE = re.compile(r"(?:Error|Exception|error|ERROR|fatal|panic)(?:\[\w+\])?: |FAIL|^E  ")
_DECLARATION = re.compile(r"(?:\w+ ){0,2}(?:def|class|func|fn|function|interface|struct|enum|type|trait|module) ")
_WORTH = {"user": 8.0, "assistant": 2.0, "error": 4.0, "declaration": 2.0, "other": 1.0}
_SHORTEST = 20
"""A shorter line of output, such as `else:`, says little without its neighbours."""
_YOUNG = 10
"""In messages. A line's worth falls with this plus its age."""
_LEAST_SCORE = 0.45
"""One word in a handful of passages, or several commoner ones."""
_NEAR_THE_BEST = 0.5
_MOST_PASSAGES = 10
_SAME_REQUEST = 0.6
_BESIDE = 4


class QuotedLine(NamedTuple):
    entry: int
    position: int
    text: str
    path: str = ""
    """Of a search's match."""


def bare(text: str) -> list[str]:
    """The lines without their margins."""
    return [line for _, line in _MARGIN.findall(text)]


class Excerpts:
    """Chooses lines of messages that were cut: for a summary, or because the newest turn is about them."""

    def __init__(self, history: History, files: FileDigests) -> None:
        self._history, self._files = history, files
        self._ranked: dict[int, list[tuple[float, QuotedLine]]] = {}

    def memorable(self, numbers: Iterable[int]) -> Iterator[QuotedLine]:
        """The lines by which these entries would be remembered, best first."""
        now = len(self._history.entries)

        def weighed(number: int) -> Iterator[tuple[float, QuotedLine]]:
            age = _YOUNG + now - number
            yield -_best_worth(self._history.entries[number]) / age, QuotedLine(number, -1, "")  # Puts off reading it.
            for worth, line in self._still_true(number):
                yield -worth / age, line

        return (line for _, line in heapq.merge(*map(weighed, numbers)) if line.text)

    def matching(self, query: set[str], visible: Collection[int]) -> Iterator[QuotedLine]:
        """The passages that share rare words with the query, best first."""
        least, history = _LEAST_SCORE, self._history
        unseen = (found for found in history.search(query) if found[1] not in visible)
        for score, number, start in itertools.islice(unseen, _MOST_PASSAGES):
            if score < least:
                return
            least = max(least, score * _NEAR_THE_BEST)
            yield from sorted(
                line for _, line in self._still_true(number) if 0 <= line.position - start < PASSAGE_LINES
            )

    def earlier_work(self, current: int) -> list[int]:
        """What followed the earlier requests that the current one takes up again."""
        entries, words = self._history.entries, self._history.words
        requests = [entry.number for entry in entries if entry.kind == "user"]
        uses = Counter(word for number in requests[:-1] for word in words(number))

        def weight(some: set[str]) -> float:
            return math.fsum(math.log(len(requests) / uses[word]) ** 2 for word in some)

        return [
            number
            for start, end in itertools.pairwise(requests)
            if weight(words(start) & words(current)) > _SAME_REQUEST * weight(words(start))
            for number in range(start + 1, end)
        ]

    def quote(self, lines: Iterable[QuotedLine], visible: set[str], budget: int, count: Count) -> str:
        """As many as fit, in their old order, under their handles. No line is shown twice."""
        chosen: list[QuotedLine] = []
        seen, headed, entries = set(visible), set[tuple[int, str]](), self._history.entries

        def heading(number: int, path: str) -> str:
            return f"{path}:" if path else f"[{entries[number].handle} {entries[number].label}]"

        for line in lines:
            if line.text in seen:
                continue
            budget -= count(f"{line.text}\n")
            if (line.entry, line.path) not in headed:
                places = {(line.entry, ""), (line.entry, line.path)} - headed
                budget -= sum(count(f"{heading(*place)}\n") for place in places)
                headed |= places
            if budget < 0:
                break
            chosen.append(line)
            seen.add(line.text)
        texts = []
        for number, of_entry in itertools.groupby(sorted(chosen), lambda line: line.entry):
            texts.append(heading(number, ""))
            for path, of_path in itertools.groupby(of_entry, lambda line: line.path):
                texts += [*([heading(number, path)] if path else []), *(line.text for line in of_path)]
        return "\n".join(texts)

    def by_relevance(self, numbers: Iterable[int], query: set[str]) -> list[QuotedLine]:
        """Their lines, first those that came up most often, and those in or beside a line with the query's words."""
        rarity = {word: self._history.rarity(word) ** 2 for word in query}
        lines = [line for number in numbers for line in sorted(line for _, line in self._still_true(number))]
        times = Counter(line.text for line in lines)
        matches = [math.fsum(rarity[word] for word in words_of(line.text) & query) for line in lines]
        scores = [
            times[line.text] + 2 * max(matches[max(at - _BESIDE, 0) : at + _BESIDE + 1]) + matches[at]
            for at, line in enumerate(lines)
        ]
        return [lines[at] for at in sorted(range(len(lines)), key=lambda at: -scores[at])]

    def _still_true(self, number: int) -> list[tuple[float, QuotedLine]]:
        """Best first. Of a file that has changed, only the lines that it still has."""
        entry = self._history.entries[number]
        if number not in self._ranked:
            self._ranked[number] = _ranked(entry)
        if number not in self._history.stale:
            return self._ranked[number]
        now = {line for path in entry.files for line in bare(self._files.text(path))}
        return [pair for pair in self._ranked[number] if pair[1].text in now]


def _best_worth(entry: HistoryEntry) -> float:
    return _WORTH.get(entry.kind, _WORTH["error"])


def _ranked(entry: HistoryEntry) -> list[tuple[float, QuotedLine]]:
    found = []
    for position, (path, text) in enumerate(_MARGIN.findall("\n".join(lines_of(entry.said)))):
        if entry.kind != "result":
            worth = _WORTH[entry.kind] / (1 + position / _YOUNG) if text else 0
        elif not entry.files and _FAILURE.search(text):
            worth = _WORTH["error"]
        elif _DECLARATION.match(text):
            worth = _WORTH["declaration"]
        else:
            worth = _WORTH["other"] if len(text) >= _SHORTEST else 0
        if worth:
            found.append((worth, QuotedLine(entry.number, position, text, path)))
    return sorted(found, key=lambda pair: -pair[0])

"""A piece of a line that is too long to show, such as a page of prose without a line break. It is not a span."""

import re
from collections import Counter
from collections.abc import Collection

from ctxkit.pack.draft import Detail, Draft
from ctxkit.pack.frame import Passage
from ctxkit.pack.sources import Sources
from ctxkit.rank.ranking import Ranking
from ctxkit_indexers.views import term_keys

LONG_LINE = 2000
_WIDTH = 1000
"""Both are in characters. A small budget gets one character for each of its tokens."""
_BEST_HITS = 3
_STEPS = 4
"""The match is looked for in steps of this part of the width."""


def pieces_of_long_lines(
    ranking: Ranking, draft: Draft, sources: Sources, terms: Collection[int], budget: int
) -> list[tuple[int, Passage]]:
    """For each best hit that a long line kept out of the pack: its file, and that line around the query's words."""
    table, pieces = ranking.snapshot.units, []
    for unit in ranking.units[:_BEST_HITS].tolist():
        file = int(table.file[unit])
        if table.tokens[unit] < LONG_LINE / 10 or draft.is_known(unit) or not (lines := sources.lines(file)):
            continue
        barred = {*ranking.snapshot.entries[file].secrets}
        if draft.has(unit, Detail.ENCLOSING):
            barred.update(line for run in draft.pieces[unit].runs for line in range(run.start, run.end + 1))
        numbers = range(int(table.start[unit]), int(table.end[unit]) + 1)
        width = max(min(_WIDTH, budget), _STEPS)
        matches = [
            (*_best_place(lines[number - 1], terms, width // _STEPS), number)
            for number in numbers
            if len(lines[number - 1]) > LONG_LINE and number not in barred
        ]
        worth, middle, number = max(matches, default=(0, 0, 0))
        if worth:
            line = lines[number - 1]
            start = max(min(middle - width // 2, len(line) - width), 0)
            note = f"excerpt: characters {start + 1}-{start + width} of {len(line)}"
            pieces.append((file, Passage(number, number, note, [line[start : start + width]])))
    return pieces


def _best_place(line: str, terms: Collection[int], step: int) -> tuple[float, int]:
    """The worth and the middle of the two steps that hold most terms. One that is rare in the line counts most."""
    found = {
        (word.start() // step, key)
        for word in re.finditer(r"\w+", line)
        for key in term_keys([word[0]])
        if key in terms
    }
    repeats = Counter(key for _, key in found)
    worth: dict[int, float] = {}
    for at, key in sorted(found | {(at + 1, key) for at, key in found}):
        worth[at] = worth.get(at, 0) + 1 / repeats[key]
    return max(((value, at * step) for at, value in worth.items()), default=(0, 0))

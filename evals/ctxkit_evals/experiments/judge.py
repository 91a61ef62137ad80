"""Score a pack by its text alone, and say at which stage each missing fact was lost."""

import bisect
import dataclasses
import functools
import itertools
import re
import statistics
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import get_args

from ctxkit_evals.experiments.judged_files import CorpusFiles, Line, lines_meeting, lines_named
from ctxkit_evals.experiments.rank_metrics import score_ranking
from ctxkit_evals.records import Cause, Context, Located, Region, Row, ShownPack, Task

Verdict = tuple[Row, ShownPack]

_MOST_PLACES = 4


@dataclass(frozen=True, slots=True)
class Attempt:
    """One call of a provider."""

    provider: str
    budget: int
    context: Context
    milliseconds: float = 0.0
    error: str = ""
    """What it raised, if it gave no context."""


class Judge:
    """Serves one corpus. Of a provider's word it takes only the ranking, which has no bearing on `had_all`."""

    def __init__(self, root: Path, project: str, count: Callable[[str], int]) -> None:
        self._files, self._project, self._count = CorpusFiles(root), project, count
        self._cost = functools.cache(lambda region: count("\n".join([*self._files.lines_in(region), ""])))

    def judge(self, task: Task, facts: Sequence[Located], attempt: Attempt) -> Verdict:
        context = attempt.context
        tokens = self._count(context.text)
        over_budget = tokens > attempt.budget
        disqualified = "failed" if attempt.error else "over budget" if over_budget else ""
        paths = {region.path for fact in facts for choice in fact.choices for region in choice}
        visible = visible_in(context, self._files, () if disqualified else paths)
        ranked = context.ranked or context.spans
        attribution = Attribution(self._files, visible, ranked, context.unindexed, attempt.budget, self._cost)

        met = [lines_meeting(fact, visible.rows) for fact in facts]
        causes: dict[int, Cause] = {
            at: attribution.cause_of(fact) for at, fact in enumerate(facts) if not (met[at] or disqualified)
        }
        shown = [lines for lines in met if lines]
        first, position = self._places(context.text, [[visible.rows[line] for line in lines] for lines in shown])
        false_claims = [f"claims {_name(span)}, which its text does not show" for span in visible.false_claims]
        row = Row(
            task=task.id,
            project=self._project,
            tags=" ".join(task.tags),
            provider=attempt.provider,
            budget=attempt.budget,
            had_all=all(met),
            fact_recall=len(shown) / len(facts),
            tokens=tokens,
            over_budget=over_budget,
            cause=earliest(causes.values()) if causes else disqualified,
            **dataclasses.asdict(score_ranking(ranked, facts, self._files)),
            needed_share=min(self._tokens_of(shown) / tokens, 1.0) if tokens else 0.0,
            tokens_to_first_fact=first,
            fact_position=position,
            milliseconds=round(attempt.milliseconds, 2),
            warnings=_encodable("\n".join(filter(None, [attempt.error, *context.warnings, *false_claims]))),
        )
        fates = (f"{_where(fact)}: {causes.get(at, disqualified or 'shown')}" for at, fact in enumerate(facts))
        ranks = tuple(attribution.rank_of(fact) if at in causes else None for at, fact in enumerate(facts))
        return row, ShownPack(_encodable(context.text), tuple(map(_encodable, fates)), ranks)

    def _places(self, text: str, rows_of_facts: Sequence[Sequence[int]]) -> tuple[int | None, float | None]:
        """The tokens before the first fact, and the facts' mean place by characters."""
        if not rows_of_facts:
            return None, None
        lines = text.split("\n")

        def before(row: int) -> str:
            return "\n".join([*lines[:row], ""])

        middles = ((len(before(min(rows))) + len(before(max(rows) + 1))) / 2 for rows in rows_of_facts)
        return self._count(before(min(map(min, rows_of_facts)))), min(statistics.fmean(middles) / len(text), 1.0)

    def _tokens_of(self, facts: Sequence[Sequence[Line]]) -> int:
        lines = sorted({line for fact in facts for line in fact})
        return self._count("".join(f"{self._files[path].lines[number - 1]}\n" for path, number in lines))


def _where(located: Located) -> str:
    places = [" and ".join(map(_name, choice)) for choice in located.choices]
    more = f" or {len(places) - _MOST_PLACES} more" if len(places) > _MOST_PLACES else ""
    symbol = f" ({located.fact.symbol}, {located.fact.form})" if located.fact.symbol else ""
    return " or ".join(places[:_MOST_PLACES]) + more + symbol


def _name(region: Region) -> str:
    last = f"-{region.end_line}" if region.end_line != region.start_line else ""
    return f"{region.path}:{region.start_line}{last}"


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


# Find which of the lines that a provider claims really stand in its text.

_GUTTER = re.compile(r"\s*\d+[-:|>│→\s]*")
"""A line number, as editors, grep and agents' tools print it before a line."""


@dataclass(frozen=True, slots=True)
class Visible:
    rows: dict[Line, int]
    """For each source line that is shown, its place among the lines of the text, from 0."""
    spans: Sequence[Region]
    false_claims: Sequence[Region]


def visible_in(context: Context, files: CorpusFiles, paths: Collection[str]) -> Visible:
    """Check the spans in `paths`. One counts if the text names its file and holds all its lines, in a run."""
    page = _Page(context.text.replace("\ufeff", "").split("\n"))
    rows: dict[Line, int] = {}
    spans, false_claims = [], []
    # Code repeats itself, so a span is first sought after its file's name and its file's previous span.
    cursors = {path: context.text.count("\n", 0, at) for path in paths if (at := context.text.find(path)) >= 0}
    for span in (span for span in context.spans if span.path in paths):
        lines, row = files.lines_in(span), None
        if span.path in cursors and span.start_line >= 1 and lines:
            if files[span.path].is_utf8:
                row = page.find(lines, cursors[span.path])
            else:  # Providers may fairly differ in their guess at the encoding.
                row = page.ascii.find(list(map(_ascii, lines)), cursors[span.path])
        if row is None:
            false_claims.append(span)
            continue
        spans.append(span)
        cursors[span.path] = row + len(lines)
        for offset in range(len(lines)):
            rows.setdefault((span.path, span.start_line + offset), min(max(row + offset, 0), len(page.lines) - 1))
    return Visible(rows, spans, false_claims)


class _Page:
    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = [line.rstrip() for line in lines]
        self._text = "\n".join([*self.lines, ""])
        self._ends = list(itertools.accumulate(len(line) + 1 for line in self.lines))

    @cached_property
    def ascii(self) -> "_Page":
        return _Page(list(map(_ascii, self.lines)))

    def find(self, lines: Sequence[str], preferred: int) -> int | None:
        """The row at which `lines` start, at or after `preferred` if it can be. Blank ends need not be there."""
        filled = [offset for offset, line in enumerate(lines) if line]
        if not filled:
            return preferred
        anchor = max(filled, key=lambda offset: len(lines[offset]))
        needle, first, last = f"{lines[anchor]}\n", filled[0], filled[-1] + 1
        found, at = None, -1
        while (at := self._text.find(needle, at + 1)) >= 0:
            row = bisect.bisect_right(self._ends, at) - anchor
            run = self.lines[row + first : row + last] if row + first >= 0 else []
            if len(run) == last - first and all(map(_shows, run, lines[first:last])):
                found = row
                if row + first >= preferred:
                    break
        return found


def _shows(printed: str, line: str) -> bool:
    return printed == line or (printed.endswith(line) and bool(_GUTTER.fullmatch(printed.removesuffix(line))))


def _ascii(line: str) -> str:
    return re.sub(r"[^\x00-\x7f]+", "", line).rstrip()


# Name the stage at which a fact was lost.

_STAGES: tuple[Cause, ...] = get_args(Cause)


def earliest(causes: Iterable[Cause]) -> Cause:
    return min(causes, key=_STAGES.index)


class Attribution:
    """The causes of one pack's misses. `cost` gives the tokens of a region's source."""

    def __init__(
        self,
        files: CorpusFiles,
        visible: Visible,
        ranked: Sequence[Region],
        unindexed: frozenset[str],
        budget: int,
        cost: Callable[[Region], int],
    ) -> None:
        self._files, self._visible, self._ranked, self._unindexed = files, visible, ranked, unindexed
        self._budget, self._cost = budget, cost

    def cause_of(self, located: Located) -> Cause:
        """Of the ways to meet a fact, the one that got furthest, and of its missing lines, the one lost first."""
        return max(map(self._of_choice, located.choices), key=_STAGES.index)

    def rank_of(self, located: Located) -> int | None:
        """From 1, the first place in the ranking by which all that is missing of some choice has come."""
        places = ([self._place_of(line) for line in self._missing(choice)] for choice in located.choices)
        return min((max(at or 0 for at in each) + 1 for each in places if each and None not in each), default=None)

    def _of_choice(self, choice: Sequence[Region]) -> Cause:
        return earliest(map(self._of_line, self._missing(choice)))

    def _missing(self, choice: Sequence[Region]) -> set[Line]:
        return {self._filled(line) for line in lines_named(choice) if line not in self._visible.rows}

    def _place_of(self, line: Line) -> int | None:
        path, number = line
        holders = (
            at for at, one in enumerate(self._ranked) if one.path == path and one.start_line <= number <= one.end_line
        )
        return next(holders, None)

    def _of_line(self, line: Line) -> Cause:
        path, _ = line
        if any(path == left or path.startswith(f"{left.rstrip('/')}/") for left in self._unindexed):
            return "not indexed"
        if self._forms_shown_of(self._files.definition_at(line)) == {"signature"}:
            return "shown only as a signature"
        if (rank := self._place_of(line)) is None:
            return "not retrieved"
        return "ranked too low" if self._fill_the_budget(self._ranked[:rank]) else "cut by the budget"

    def _forms_shown_of(self, definition: Region) -> set[str]:
        return {
            span.form
            for span in self._visible.spans
            if span.path == definition.path
            and span.start_line <= definition.end_line
            and definition.start_line <= span.end_line
        }

    def _fill_the_budget(self, regions: Iterable[Region]) -> bool:
        return any(spent >= self._budget for spent in itertools.accumulate(map(self._cost, regions)))

    def _filled(self, line: Line) -> Line:
        """No index holds the blank lines between definitions: they share the fate of the line above."""
        path, number = line
        lines = self._files[path].lines
        return path, next((at for at in range(min(number, len(lines)), 0, -1) if lines[at - 1]), number)

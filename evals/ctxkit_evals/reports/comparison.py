"""From rows to the figures that every format shows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, median
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ctxkit_evals.records import Row, RunInfo
from ctxkit_evals.reports.significance import SIGNIFICANCE, bootstrap_interval, holm, mcnemar
from ctxkit_indexers.errors import UsageError

Grouping = Literal["project", "tag"]

MEANS = (
    "fact_recall",
    "file_at_1",
    "file_at_5",
    "function_at_5",
    "function_at_10",
    "reciprocal_rank",
    "ndcg",
    "needed_share",
    "fact_position",
    "tokens",
)
MEDIANS = ("tokens_to_first_fact", "milliseconds")


class Paired(Struct, frozen=True):
    """One set of rows against another, on the tasks that both have."""

    tasks: int
    wins: int
    losses: int
    difference: float
    p: float
    adjusted_p: float

    @property
    def significant(self) -> bool:
        return self.adjusted_p < SIGNIFICANCE


class Score(Struct, frozen=True):
    """The figures of one provider at one budget."""

    provider: str
    label: str
    budget: int
    tasks: int
    hits: int
    rate: float
    low: float
    high: float
    paired: Paired | None
    causes: dict[str, int]
    metrics: dict[str, float | None]


class Comparison(Struct, frozen=True):
    against: str
    tasks: int
    labels: dict[str, str]
    """Every provider of the run, in its order, whether or not it has rows."""
    budgets: tuple[int, ...]
    scores: tuple[Score, ...]

    def score(self, provider: str, budget: int) -> Score | None:
        return next((score for score in self.scores if (score.provider, score.budget) == (provider, budget)), None)


def compare(info: RunInfo, rows: Sequence[Row], against: str | None = None) -> Comparison:
    labels = labels_of(info, rows)
    if against is None:
        against = next(iter(labels), "")
    elif against not in labels:
        raise UsageError(f'These results have no provider "{against}". Choose from: {", ".join(labels)}.')
    budgets = tuple(sorted({row.budget for row in rows}))
    cells: dict[tuple[str, int], list[Row]] = defaultdict(list)
    for row in rows:
        cells[row.provider, row.budget].append(row)
    scores = [
        _score(cell, label, [] if provider == against else cells[against, budget], info.seed)
        for provider, label in labels.items()
        for budget in budgets
        if (cell := cells[provider, budget])
    ]
    return Comparison(against, len({row.task for row in rows}), labels, budgets, _corrected(scores))


def labels_of(info: RunInfo, rows: Iterable[Row]) -> dict[str, str]:
    names = [*info.providers, *sorted({row.provider for row in rows} - info.providers.keys())]
    labels = {name: info.providers.get(name) or name for name in names}
    return {name: label if label.startswith(name) else f"{name} ({label})" for name, label in labels.items()}


def pair(rows: Iterable[Row], others: Iterable[Row]) -> Paired | None:
    theirs = {row.task: row.had_all for row in others}
    differences = [row.had_all - theirs[row.task] for row in rows if row.task in theirs]
    if not differences:
        return None
    wins, losses = differences.count(1), differences.count(-1)
    p = mcnemar(wins, losses)
    return Paired(len(differences), wins, losses, fmean(differences), p, p)


def tagged(rows: Sequence[Row], tag: str | None) -> Sequence[Row]:
    if tag is None or not rows:
        return rows
    if chosen := [row for row in rows if tag in row.tags.split()]:
        return chosen
    known = ", ".join(sorted({name for row in rows for name in row.tags.split()}))
    remedy = f"Choose from: {known}." if known else "These tasks have no tags."
    raise UsageError(f'No scored task has the tag "{tag}". {remedy}')


def grouped(rows: Iterable[Row], by: Grouping) -> dict[str, list[Row]]:
    """A row with several tags stands in several groups."""
    groups = defaultdict(list)
    for row in rows:
        for name in {row.project} if by == "project" else set(row.tags.split()) or {"(none)"}:
            groups[name].append(row)
    return dict(sorted(groups.items()))


def _score(rows: Sequence[Row], label: str, others: Sequence[Row], seed: int) -> Score:
    hits = sum(row.had_all for row in rows)
    low, high = bootstrap_interval(hits, len(rows), seed)
    return Score(
        provider=rows[0].provider,
        label=label,
        budget=rows[0].budget,
        tasks=len(rows),
        hits=hits,
        rate=hits / len(rows),
        low=low,
        high=high,
        paired=pair(rows, others),
        causes=dict(sorted(Counter(row.cause for row in rows if not row.had_all).items())),
        metrics={name: _average(rows, name) for name in MEANS + MEDIANS},
    )


def _average(rows: Iterable[Row], metric: str) -> float | None:
    values = [value for row in rows if (value := getattr(row, metric)) is not None]
    if not values:
        return None
    return float(median(values)) if metric in MEDIANS else fmean(values)


def _corrected(scores: Sequence[Score]) -> tuple[Score, ...]:
    """All the tests of one table are one family."""
    adjusted = iter(holm([score.paired.p for score in scores if score.paired]))
    return tuple(
        replace(score, paired=replace(score.paired, adjusted_p=next(adjusted))) if score.paired else score
        for score in scores
    )

"""A report's words and tables, before they are set as text, Markdown or HTML."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ctxkit_evals.records import WITHOUT_ITS_MODEL, Row, RunInfo
from ctxkit_evals.reports.comparison import Comparison, Score, pair
from ctxkit_evals.reports.significance import CONFIDENCE, SIGNIFICANCE
from ctxkit_indexers.phrases import counted

_MOST_BRIEF_ROWS = 12
_METRICS = {
    "fact_recall": ("recall", ".2f"),
    "file_at_1": ("file@1", ".2f"),
    "file_at_5": ("file@5", ".2f"),
    "function_at_5": ("func@5", ".2f"),
    "function_at_10": ("func@10", ".2f"),
    "reciprocal_rank": ("MRR", ".2f"),
    "ndcg": ("nDCG", ".2f"),
    "needed_share": ("needed", ".1%"),
    "tokens": ("tokens", ",.0f"),
    "tokens_to_first_fact": ("to fact", ",.0f"),
    "fact_position": ("place", ".2f"),
    "milliseconds": ("ms", ",.0f"),
}


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    table: Sequence[Sequence[str]] = ()
    """Its first row is the heading."""
    notes: Sequence[str] = ()


def rates(comparison: Comparison, title: str, *, explained: bool = True) -> Section:
    table = [["provider", *(f"{budget:,} tokens" for budget in comparison.budgets)]]
    for provider, label in comparison.labels.items():
        table.append([label, *(_rate(comparison.score(provider, budget), comparison) for budget in comparison.budgets)])
    notes = [f"Share of tasks whose pack had every fact [{CONFIDENCE:.0%} interval]."]
    if any(score.paired for score in comparison.scores):
        notes += [
            f"+/- points against {comparison.labels[comparison.against]}, on the tasks that both have.",
            f"* significant: p < {SIGNIFICANCE} by exact McNemar test, with Holm's correction.",
        ]
    return Section(f"{title}: {counted(comparison.tasks, 'tasks')}", table, notes if explained else ())


def verdict(comparison: Comparison, rows: Sequence[Row], info: RunInfo) -> Section:
    """Which provider leads at each budget, and what each larger budget buys."""
    oracles = _oracles(info)
    notes = [line for budget in comparison.budgets if (line := _leader(comparison, budget, oracles))]
    own = [row for row in rows if row.provider == comparison.against]
    for small, large in pairwise(comparison.budgets):
        if step := pair((row for row in own if row.budget == large), (row for row in own if row.budget == small)):
            notes.append(
                f"From {small:,} to {large:,} tokens, {comparison.labels[comparison.against]} "
                f"gains {counted(step.wins, 'tasks')} and loses {step.losses}."
            )
    return Section("Which to use", notes=notes)


def misses(comparison: Comparison, *, brief: bool = False) -> Section:
    """If `brief`, a long table keeps the reference provider alone, so that the rates stay on the screen."""
    scores, notes = [score for score in comparison.scores if score.causes], []
    if brief and len(scores) > _MOST_BRIEF_ROWS:
        scores = [score for score in scores if score.provider == comparison.against]
        notes = ["--metrics adds the other providers' misses."]
    table = [[score.label, f"{score.budget:,}", str(score.tasks - score.hits), causes_of(score)] for score in scores]
    heading = ["provider", "budget", "missed", "causes"]
    return Section("Why tasks were missed", [heading, *table] if table else (), notes)


def causes_of(score: Score) -> str:
    return ", ".join(f"{count} {cause}" for cause, count in sorted(score.causes.items(), key=lambda item: -item[1]))


def other_metrics(comparison: Comparison) -> Section:
    table = [["provider", "budget", *(heading for heading, _ in _METRICS.values())]]
    for score in comparison.scores:
        values = ((score.metrics[name], form) for name, (_, form) in _METRICS.items())
        table.append([score.label, f"{score.budget:,}", *("-" if v is None else format(v, form) for v, form in values)])
    notes = [
        "needed: share of tokens that were facts. place: of the facts, from 0 (start) to 1 (end).",
        "to fact (tokens before the first fact) and ms are medians; the rest are means.",
    ]
    return Section("Other metrics", table, notes)


def listing(title: str, lines: Iterable[str], most: int) -> Section:
    notes = list(lines)
    if len(notes) > most:
        notes[most:] = [f"... and {len(notes) - most:,} more, in report.json."]
    return Section(title, notes=notes)


def _rate(score: Score | None, comparison: Comparison) -> str:
    if score is None:
        return "   -"
    text = f"{score.rate:4.0%} " + f"[{100 * score.low:.0f}-{100 * score.high:.0f}]".ljust(8)
    if score.paired:
        text += f" {round(100 * score.paired.difference):+3d}{'*' if score.paired.significant else ''}"
    return (text if score.tasks == comparison.tasks else f"{text} (n={score.tasks})").rstrip()


def _leader(comparison: Comparison, budget: int, oracles: Collection[str]) -> str:
    scores = [score for score in comparison.scores if score.budget == budget and score.provider not in oracles]
    if len(scores) < 2:
        return ""
    if any(score.tasks < comparison.tasks for score in scores):
        return f"At {budget:,} tokens, some providers lack tasks: read the paired differences."
    best, *others = sorted(scores, key=lambda score: (-score.rate, score.provider != comparison.against))
    line = f"At {budget:,} tokens, {best.label} is highest with {best.rate:.0%}"
    if tied := [score.label for score in scores if score.rate == best.rate and score is not best]:
        equals = tied[0] if len(tied) == 1 else f"{len(tied)} others"
        line = f"At {budget:,} tokens, {best.label} and {equals} tie at {best.rate:.0%}"
    # Every test has the reference on one side: against the runner-up when it leads, else against the leader.
    # A rival that lacks its model gives only a floor, so nothing is said to beat it.
    fair = [score for score in others if not score.label.endswith(WITHOUT_ITS_MODEL)]
    behind = next((score for score in fair if comparison.against in (best.provider, score.provider)), None)
    if behind and behind.rate < best.rate and (test := best.paired or behind.paired):
        line += f", {'' if test.significant else 'not '}significantly ahead of {behind.label}"
    return f"{line}."


def _oracles(info: RunInfo) -> set[str]:
    """An oracle is given the answer, so it is a ceiling and not a choice."""
    specs = info.config.get("providers")
    kinds = specs.items() if isinstance(specs, dict) else ()
    return {"oracle"} | {name for name, spec in kinds if isinstance(spec, dict) and spec.get("baseline") == "oracle"}

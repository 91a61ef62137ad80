"""A report's words and tables, before they are set as text, Markdown or HTML."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ctxkit.cli.commands import table as aligned
from ctxkit_evals.experiments.results import Results
from ctxkit_evals.records import WITHOUT_ITS_MODEL, Row, RunInfo
from ctxkit_evals.reports.comparison import (
    CONFIDENCE,
    SIGNIFICANCE,
    Comparison,
    Grouping,
    Score,
    compare,
    grouped,
    labels_of,
    pair,
    tagged,
)
from ctxkit_indexers.phrases import counted, printable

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


# What a reader must know before trusting a run's figures.


def unfinished(results: Results, tag: str | None = None) -> dict[tuple[str, int], int]:
    """By provider and budget, how many tasks still lack a row, as after an interrupted run."""
    due = {task.id for task in results.tasks.values() if tag is None or tag in task.tags} - results.info.unscored.keys()
    done = Counter((row.provider, row.budget) for row in results.rows if row.task in due)
    budgets = {row.budget for row in results.rows}.union(results.info.budgets)
    return {
        (provider, budget): len(due) - done[provider, budget]
        for provider in labels_of(results.info, results.rows)
        for budget in sorted(budgets)
        if done[provider, budget] < len(due)
    }


def warnings(results: Results, rows: Sequence[Row], tag: str | None = None) -> list[str]:
    """The state of the run, then the providers' own warnings, commonest first."""
    found = []
    if missing := sum(unfinished(results, tag).values()):
        found.append(f"The run is unfinished: it lacks {counted(missing, 'rows')}. Run it again to resume.")
    labels = labels_of(results.info, rows)
    tally = Counter((row.provider, warning) for row in rows for warning in row.warnings.splitlines() if warning)
    for (provider, warning), count in sorted(tally.items(), key=lambda item: (-item[1], item[0])):
        found.append(f"{labels[provider]}, {counted(count, 'packs')}: {warning}")
    return found


def unscored(results: Results, tag: str | None = None) -> dict[str, str]:
    return {
        task: why
        for task, why in sorted(results.info.unscored.items())
        if tag is None or task not in results.tasks or tag in results.tasks[task].tags
    }


# The report for a terminal, or as Markdown.

_MOST_LISTED = 5
# An underscore inside a word, and an interval's brackets, are plain in Markdown and stay readable.
_MARKUP = re.compile(r"[\\`*<>|&~$#@]|\[(?!\d+-\d+\](?!\())|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def table(
    results: Results,
    *,
    by: Grouping | None = None,
    tag: str | None = None,
    against: str | None = None,
    metrics: bool = False,
    markdown: bool = False,
) -> str:
    """Rates with intervals and paired tests, the causes of misses, and whatever qualifies them."""
    parts = [part for part in _sections(results, by, tag, against, metrics) if part.table or part.notes]
    return "\n".join(map(_as_markdown if markdown else _as_text, parts))


def _sections(
    results: Results, by: Grouping | None, tag: str | None, against: str | None, metrics: bool
) -> Iterator[Section]:
    info, rows = results.info, tagged(results.rows, tag)
    title = info.name if tag is None else f"{info.name}, tagged {tag}"
    if rows:
        comparison = compare(info, rows, against)
        yield rates(comparison, title)
        yield verdict(comparison, rows, info)
        yield misses(comparison, brief=not metrics)
        if metrics:
            yield other_metrics(comparison)
        for name, group in (grouped(rows, by) if by else {}).items():
            part = compare(info, group, against)
            yield rates(part, f"{by} {name}", explained=False)
            if metrics:
                yield other_metrics(part)
    else:
        yield Section(title, notes=["No task was scored."])
    reasons = [f"{task}: {why}" for task, why in unscored(results, tag).items()]
    yield listing(f"Not scored: {counted(len(reasons), 'tasks')}", reasons, _MOST_LISTED)
    yield listing("Warnings", warnings(results, rows, tag), _MOST_LISTED)


def _as_text(section: Section) -> str:
    notes = "".join(f"  {printable(note)}\n" for note in section.notes)
    return f"{printable(section.title)}\n{aligned(section.table)}{notes}"


def _as_markdown(section: Section) -> str:
    blocks = [f"### {_escaped(section.title)}"]
    if section.table:
        heading, *body = ([_escaped(cell) for cell in row] for row in section.table)
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *body]))
    if section.notes:
        blocks.append("\n".join(f"- {_escaped(note)}" for note in section.notes))
    return "\n\n".join(blocks) + "\n"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))


# The check behind `--fail-under`.


def below(results: Results, rate: float, *, tag: str | None = None) -> list[str]:
    """Why the first provider fails a gate of `rate` at any budget. Empty when it passes."""
    comparison = compare(results.info, tagged(results.rows, tag))
    first = comparison.against
    label = comparison.labels.get(first, "The run")
    scores = [score for score in comparison.scores if score.provider == first]
    if not scores:
        return [f"{label} has no scored task, so there is no rate to check."]
    return [
        f"{label} had every fact for {score.hits} of {counted(score.tasks, 'tasks')} ({score.rate:.1%}) "
        f"at {score.budget:,} tokens, under {100 * rate:g}%."
        for score in scores
        if score.rate < rate
    ] + [
        f"{label} has yet to run {counted(missing, 'tasks')} at {budget:,} tokens. Run the experiment again to resume."
        for (provider, budget), missing in unfinished(results, tag).items()
        if provider == first
    ]

"""What a reader must know before trusting a run's figures, and the check behind `--fail-under`."""

from collections import Counter
from collections.abc import Sequence

from ctxkit_evals.experiments.results import Results
from ctxkit_evals.records import Row
from ctxkit_evals.reports.comparison import compare, labels_of, tagged
from ctxkit_indexers.phrases import counted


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

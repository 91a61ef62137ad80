"""One task's rows, as text for people."""

import difflib
import itertools
from collections.abc import Iterator, Sequence

from ctxkit.cli.commands import table
from ctxkit_evals.experiments.results import Results
from ctxkit_evals.records import Row, Task
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.phrases import printable, show

_QUERY_LINES = 12
_MEANINGS = {
    "not indexed": "the provider left the file out. For ctxkit, `ctxkit status --skipped` says why.",
    "not retrieved": "the lines are nowhere in the provider's ranking, so no budget would help.",
    "ranked too low": "what is ranked above the lines fills the budget by itself.",
    "cut by the budget": "the ranking reaches the lines within the budget, but the pack left them out.",
    "shown only as a signature": "the pack names the definition, but lacks the lines of its body.",
    "over budget": "the pack is larger than its budget, so nothing in it counts.",
    "failed": "the provider raised an error.",
}


def explanation(results: Results, name: str, provider: str | None, budget: int | None, with_pack: bool) -> str:
    task = _task_named(results, name)
    query = task.query.strip().split("\n")
    more = [f"... and {len(query) - _QUERY_LINES} more lines"] if len(query) > _QUERY_LINES else []
    lines = [f"{task.id}  {task.corpus}  {' '.join(task.tags)}".rstrip(), ""]
    lines += [f"> {line}" for line in (*query[:_QUERY_LINES], *more)]
    if task.id in results.info.unscored:
        lines += ["", f"Not scored: {results.info.unscored[task.id]}"]
    else:
        lines += _account(results, _rows_of(results, task, provider, budget), with_pack)
    return "".join("\t".join(map(printable, line.rstrip().split("\t"))) + "\n" for line in lines)


def _task_named(results: Results, name: str) -> Task:
    fitting = [name] if name in results.tasks else [known for known in results.tasks if name in known]
    if len(fitting) == 1:
        return results.tasks[fitting[0]]
    near = fitting[:3] or difflib.get_close_matches(name, results.tasks, cutoff=0)
    problem = f"{len(fitting)} tasks like" if fitting else "no task"
    raise UsageError(f"{results.folder} has {problem} {show(name)}. Name one, such as {', '.join(near)}.")


def _rows_of(results: Results, task: Task, provider: str | None, budget: int | None) -> list[Row]:
    rows = [row for row in results.rows if row.task == task.id]
    if not rows:
        raise UsageError(f"{task.id} has not been run yet. Run the experiment again to resume.")
    for field, wanted in (("provider", provider), ("budget", budget)):
        known = dict.fromkeys(getattr(row, field) for row in rows)
        if wanted is not None and wanted not in known:
            raise UsageError(f"{task.id} has no {field} {show(wanted)}. Choose from {', '.join(map(show, known))}.")
        rows = [row for row in rows if wanted in (None, getattr(row, field))]
    return rows


def _account(results: Results, rows: Sequence[Row], with_pack: bool) -> Iterator[str]:
    packs = [results.shown(row) for row in rows]
    fates = [[fact.rpartition(": ")[2] for fact in pack.facts] for pack in packs]
    labels = [results.info.providers[row.provider] for row in rows]
    yield ""
    yield from (f"fact {number}: {fact.rpartition(': ')[0]}" for number, fact in enumerate(packs[0].facts, 1))
    head = [
        "provider",
        "budget",
        "tokens",
        "had all",
        "best fact's rank",
        *(f"fact {n + 1}" for n in range(len(fates[0]))),
    ]
    body = [
        [
            label,
            f"{row.budget:,}",
            f"{row.tokens:,}",
            "yes" if row.had_all else "no",
            _rank(row),
            *_ranked(fate, pack.ranks),
        ]
        for row, label, fate, pack in zip(rows, labels, fates, packs, strict=True)
    ]
    yield from ["", *table([head, *body]).split("\n")]
    yield from (f"{cause}: {meaning}" for cause, meaning in _MEANINGS.items() if any(cause in fate for fate in fates))
    yield from dict.fromkeys(f"{row.provider} says: {line}" for row in rows for line in row.warnings.splitlines())
    if with_pack:
        for row, label, pack in zip(rows, labels, packs, strict=True):
            yield from ["", f"==== {label}, {row.budget:,} tokens ====", *pack.text.split("\n")]


def _ranked(fates: Sequence[str], ranks: Sequence[int | None]) -> list[str]:
    """Older results hold no ranks."""
    return [f"{fate} (rank {rank:,})" if rank else fate for fate, rank in itertools.zip_longest(fates, ranks)]


def _rank(row: Row) -> str:
    return str(round(1 / row.reciprocal_rank)) if row.reciprocal_rank else "-"

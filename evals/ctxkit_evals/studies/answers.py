"""Turn a run's tasks into questions for a model, each with its facts and the way to grade a reply."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ctxkit_evals.experiments.fingerprints import of_corpora
from ctxkit_evals.experiments.judged_files import CorpusFiles
from ctxkit_evals.experiments.results import Results
from ctxkit_evals.providers import oracle_context
from ctxkit_evals.records import Context, Located, Region, Row, Task
from ctxkit_evals.reports.significance import bootstrap_interval
from ctxkit_evals.studies.grading import FactPlace, locates, places_allowed, states
from ctxkit_evals.tasks import locate
from ctxkit_evals.tasks.corpora import CorpusFolders
from ctxkit_indexers.arrays import Progress
from ctxkit_indexers.chunking.records import Unit
from ctxkit_indexers.chunking.split import outline
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.source.secrets import secret_lines

_NO_LIMIT = 10**8


@dataclass(frozen=True, slots=True)
class Question:
    task: Task
    rows: Sequence[Row]
    root: Path
    """Holds the task's corpus only until the next question is made."""
    facts: Sequence[Located]
    places: Sequence[Sequence[FactPlace]]
    gold: Context

    def prompt(self, context: str) -> str:
        if self.task.answer:
            wish = "Answer the question in one short sentence."
        else:
            wish = (
                "Say where in the repository to look for this. Write only the places, likeliest first and at most "
                f"{places_allowed(len(self.facts))}, each on its own line as `path: function` or `path: line number`."
            )
        return f"{context}\nQuestion: {self.task.query}\n\n{wish}".lstrip("\n")

    def is_right(self, reply: str) -> bool:
        return states(reply, self.task.answer, self.task.query) if self.task.answer else locates(reply, self.places)


def chosen_rows(results: Results, providers: Sequence[str], budgets: Sequence[int], limit: int | None) -> list[Row]:
    """No providers or no budgets means all. `limit` counts tasks."""
    for field, wanted in ("provider", providers), ("budget", budgets):
        present = list(dict.fromkeys(getattr(row, field) for row in results.rows))
        if absent := [one for one in wanted if one not in present]:
            raise UsageError(f"this run has no {field} {absent[0]}. It has: {', '.join(map(str, present))}.")
    rows = [
        row
        for row in results.rows
        if (not providers or row.provider in providers) and (not budgets or row.budget in budgets)
    ]
    if not rows:
        raise CtxkitError(f"{results.folder} holds no such rows yet. Finish the run with `ctxkit eval run`.")
    tasks = set(list(dict.fromkeys(row.task for row in rows))[:limit])
    return [row for row in rows if row.task in tasks]


def questions_of(
    results: Results, rows: Sequence[Row], left_out: dict[str, str], progress: Progress
) -> Iterator[Question]:
    """A task that cannot be put goes into `left_out`, with the reason."""
    by_task: dict[str, list[Row]] = {}
    for row in rows:
        by_task.setdefault(row.task, []).append(row)
    corpora = (results.tasks[name].corpus for name in by_task)
    for corpus, contents in of_corpora(corpora, config_of(results)).items():
        if results.info.contents.get(corpus, contents) != contents:
            raise CtxkitError(f"{corpus} has changed since its packs were made. Run the experiment again.")
    with CorpusFolders() as folders:
        for done, (name, its_rows) in enumerate(by_task.items()):
            progress("tasks", done, len(by_task))
            task = results.tasks[name]
            root = folders.root_of(task.corpus)
            facts, files = locate(task, root), CorpusFiles(root)
            if problem := _problem(facts, files):
                left_out[name] = problem
                continue
            places = [[_place(region, files) for choice in fact.choices for region in choice] for fact in facts]
            yield Question(task, its_rows, root, facts, places, oracle_context(root, facts, _NO_LIMIT))
    progress("tasks", len(by_task), len(by_task))


def config_of(results: Results) -> str:
    """The ctxkit config file that the run named, if any."""
    return str(results.info.config.get("ctxkit") or "")


def _problem(facts: Sequence[Located], files: CorpusFiles) -> str:
    if not all(fact.choices for fact in facts):
        return "a fact is no longer in the corpus"
    regions = [region for fact in facts for choice in fact.choices for region in choice]
    secrets = {path: secret_lines(files[path].text, path) for path in {region.path for region in regions}}
    if any(region.start_line <= line <= region.end_line for region in regions for line in secrets[region.path]):
        return "a fact holds a secret"
    return ""


def _place(region: Region, files: CorpusFiles) -> FactPlace:
    units = _units(files[region.path].name, files[region.path].text)
    touched = [unit for unit in units if unit.start <= region.end_line and region.start_line <= unit.end]
    names = {name for unit in touched for name in (*unit.defines, unit.name.rpartition(".")[2]) if name}
    return FactPlace(region.path, region.start_line, region.end_line, frozenset(names))


@lru_cache(maxsize=32)
def _units(name: str, text: str) -> Sequence[Unit]:
    return outline(name, text).units


def rate_text(right: int, graded: int, seed: int) -> tuple[str, str]:
    """The rate, and its interval."""
    if not graded:
        return "-", "-"
    low, high = bootstrap_interval(right, graded, seed)
    return f"{right}/{graded} {right / graded:.0%}", f"{low:.0%}-{high:.0%}"

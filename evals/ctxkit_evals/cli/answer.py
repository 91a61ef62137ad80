"""The commands that put a finished run before a model, or before ragas."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ctxkit.cli import terminal
from ctxkit.cli.terminal import ProgressBars, print_result, print_warnings
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.phrases import printable

if TYPE_CHECKING:
    from ctxkit_evals.studies.replies import Replies

F = TypeVar("F", bound=Callable[..., object])

_POSITIVE = click.IntRange(min=1)
_REMEDIES = {
    "context overflow": "Give the server a larger window, or choose fewer tokens.",
    "out of tokens before answering": "Raise --max-tokens.",
    "the judge's JSON is malformed or cut short": "Raise --max-tokens, or choose a stronger model.",
    "its facts take over half of the length": "Raise --length.",
    "too few distractors to fill the length": "Lower --length.",
}


def _options(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def add(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def _with_model(max_tokens: int) -> Callable[[F], F]:
    return _options(
        click.argument("folder", metavar="RESULTS", type=click.Path(path_type=Path)),
        terminal.model_url,
        terminal.model,
        click.option(
            "--max-tokens", type=_POSITIVE, default=max_tokens, show_default=True, help="The most tokens in each reply."
        ),
        click.option(
            "--timeout", type=click.IntRange(1, 86400), default=300, show_default=True, help="Seconds for each request."
        ),
        click.option("--limit", type=_POSITIVE, help="Take only the first N tasks."),
    )


_jobs = click.option("--jobs", type=_POSITIVE, default=1, show_default=True, help="Requests at a time.")
_which_packs = _options(
    click.option("--provider", "providers", multiple=True, help="Only this provider's packs. Can be repeated."),
    click.option("--budget", "budgets", type=int, multiple=True, help="Only this budget's packs. Can be repeated."),
)


@click.command()
@_with_model(max_tokens=200)
@_which_packs
@_jobs
def answer(folder: Path, providers: tuple[str, ...], budgets: tuple[int, ...], limit: int | None, **model: Any) -> None:
    """Have a model answer each task, and tell a missing fact from the model's own failure."""
    from ctxkit_evals.experiments.results import Results
    from ctxkit_evals.studies.answers import chosen_rows
    from ctxkit_evals.studies.blame import answer_tasks, answers_table

    results = Results(folder)
    rows = chosen_rows(results, providers, budgets, limit)
    with _replies(results.folder, **model) as replies, closing(ProgressBars()) as progress:
        found = answer_tasks(results, rows, replies, progress)
        _warn(found.left_out, found.ungraded(), "replies")
        graded = len(found.answers) > len(found.ungraded())
        _finish(replies.folder / "answers.json", found, answers_table(found, results) if graded else "")


@click.command()
@_with_model(max_tokens=200)
@click.option("--length", type=_POSITIVE, default=8000, show_default=True, help="The tokens of each context.")
@click.option(
    "--positions",
    type=click.IntRange(3, 101),
    default=5,
    show_default=True,
    help="How many places to try, from start to end.",
)
@_jobs
def sweep(folder: Path, length: int, positions: int, limit: int | None, **model: Any) -> None:
    """Measure whether a model loses a fact in the middle of its context."""
    from ctxkit_evals.experiments.results import Results
    from ctxkit_evals.studies.answers import chosen_rows
    from ctxkit_evals.studies.placement import sweep_table, sweep_tasks

    results = Results(folder)
    rows = chosen_rows(results, (), (), limit)
    with _replies(results.folder, **model) as replies, closing(ProgressBars()) as progress:
        found = sweep_tasks(results, rows, replies, progress, length=length, positions=positions)
        _warn(found.left_out)
        _finish(replies.folder / f"sweep-{length}.json", found, sweep_table(found) if found.trials else "")


@click.command()
@_with_model(max_tokens=1000)
@_which_packs
@click.option("--export-only", is_flag=True, help="Write the dataset and score nothing. It needs no ragas.")
def ragas(
    folder: Path,
    providers: tuple[str, ...],
    budgets: tuple[int, ...],
    limit: int | None,
    export_only: bool,
    **model: Any,
) -> None:
    """Export a run as a ragas dataset, and score it. With a model's URL, the model-judged metrics run too."""
    from ctxkit_evals.experiments.results import Results
    from ctxkit_evals.studies import ragas_metrics
    from ctxkit_evals.studies.answers import chosen_rows

    results = Results(folder)
    rows = chosen_rows(results, providers, budgets, limit)
    if not export_only:
        ragas_metrics.require_ragas()
    judged = (model["url"] or model["model"]) and not export_only
    with _replies(results.folder, **model) if judged else nullcontext() as judge, closing(ProgressBars()) as progress:
        dataset, left_out = ragas_metrics.export(results, rows, progress)
        if export_only:
            _warn(left_out)
            print_result(f"{dataset}\n")
            return
        found = ragas_metrics.score(dataset, left_out, judge, progress)
        _warn(left_out, [one.problem for one in found.scores if one.problem], "scores")
        table = ragas_metrics.scores_table(found, results) if found.scores else ""
        _finish((judge or results).folder / "ragas.json", found, table)


def _replies(
    folder: Path, url: str | None, model: str | None, max_tokens: int, timeout: int, jobs: int = 1
) -> "Replies":
    from ctxkit.agent.chat import Chat
    from ctxkit_evals.studies.replies import Replies

    if not url or not model:
        raise click.UsageError("name the model with both --url and --model, or CTXKIT_MODEL_URL and CTXKIT_MODEL.")
    return Replies(folder, Chat(url, model, timeout), max_tokens=max_tokens, jobs=jobs)


def _warn(left_out: Mapping[str, str], problems: Iterable[str] = (), of: str = "") -> None:
    for kind, reasons in ("tasks", left_out.values()), (of, problems):
        print_warnings(
            f"{count} of the {kind} left out: {reason}. {_REMEDIES.get(reason, '')}".rstrip()
            for reason, count in Counter(reasons).items()
        )


def _finish(path: Path, found: object, table: str) -> None:
    from ctxkit_evals.experiments.results import write_json

    if not table:
        raise CtxkitError("nothing could be graded. The warnings above say why.")
    write_json(path, found)
    print_result(table)
    click.echo(f"Wrote {printable(str(path))}", err=True)

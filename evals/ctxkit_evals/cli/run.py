"""`ctxkit eval mine`, `run`, `compare`, `report` and `explain`: from tasks to a report."""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from ctxkit.cli.terminal import ProgressBars, print_result, print_warnings
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.phrases import printable

if TYPE_CHECKING:
    from ctxkit_evals.experiments.config import Experiment
    from ctxkit_evals.experiments.results import Results
    from ctxkit_evals.experiments.runner import RunOptions
    from ctxkit_evals.records import Task


def _a_share(_context: click.Context, _option: click.Parameter, rate: float | None) -> float | None:
    if rate is not None and not 0 <= rate <= 1:  # A FloatRange would let nan through.
        raise click.UsageError(f"--fail-under takes a share from 0 to 1, such as 0.8, not {rate:g}.")
    return rate


_fail_under = click.option(
    "--fail-under",
    type=float,
    metavar="RATE",
    callback=_a_share,
    help="Exit with 1 if the first provider's rate is under RATE (0 to 1) at any budget.",
)


def _exit_on(failures: Sequence[str]) -> None:

    for failure in failures:
        click.echo(f"error: {printable(failure)}", err=True)
    if failures:
        click.get_current_context().exit(1)


@click.command()
@click.argument("repo", default=".")
@click.option("-n", "--count", type=click.IntRange(min=1), default=200, show_default=True, help="How many tasks.")
@click.option("--revision", default="HEAD", show_default=True, help="The commit to go back from.")
@click.option(
    "--also",
    type=click.Choice(["test", "doc", "config", "example", "vendored", "data"]),
    multiple=True,
    help="Take facts from this kind of file as well as from source. Can be repeated.",
)
@click.option(
    "-o", "--out", type=click.Path(dir_okay=False, path_type=Path), help="Write here, not to standard output."
)
def mine(repo: str, count: int, revision: str, also: tuple[str, ...], out: Path | None) -> None:
    """Make tasks from the git history of REPO, a folder or a URL.

    A commit's message is the query, its parent is the corpus, and the lines that it changed are the facts.
    """
    from ctxkit_evals.tasks.files import encode_tasks, write_tasks

    mined = _mined_from(repo, count, revision, also)
    if out:
        write_tasks(out, mined)
    else:
        print_result(encode_tasks(mined).decode())
    easy = sum("gives-away" in task.tags for task in mined)
    click.echo(f"Tasks: {len(mined)}. Queries that name their answer (tagged gives-away): {easy}.", err=True)


def _mined_from(repo: str, count: int, revision: str = "HEAD", also: Sequence[str] = ()) -> list["Task"]:
    """With a warning if there are too few, and an error if there are none."""
    from ctxkit_evals import tasks

    if not (mined := tasks.mine(repo, count, revision=revision, also=also)):
        raise CtxkitError(
            f"{repo}: no commit both changes existing source and says what for. "
            "If the clone is shallow, run `git fetch --unshallow`."
        )
    if len(mined) < count:
        print_warnings([f"the history gives only {len(mined)} of the {count} tasks asked for."])
    return mined


_COMPARED = ("default", "rrf", "bm25-files", "bm25-windows", "bm25-fielded", "grep", "oracle")

_out = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The results folder. [default: one in the cache folder]",
)
_jobs = click.option("--jobs", type=click.IntRange(min=1), metavar="N", help="The most processes to use.")


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@_out
@_jobs
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Draw this many of the tasks.")
@click.option("--only", metavar="PROVIDER", multiple=True, help="Run no other provider. Can be repeated.")
@click.option("--redo", metavar="PROVIDER", multiple=True, help="Run it afresh, although its rows seem current.")
@click.option("--retry-failed", is_flag=True, help="Ask again wherever a provider raised an error.")
@_fail_under
@click.option("--ray", metavar="ADDRESS", help="Run on the Ray cluster whose head is at this HOST:PORT.")
def run(
    config: Path,
    out: Path | None,
    jobs: int | None,
    limit: int | None,
    only: Sequence[str],
    redo: Sequence[str],
    retry_failed: bool,
    fail_under: float | None,
    ray: str | None,
) -> None:
    """Run the experiment in CONFIG: providers by budgets by tasks.

    Rows that are already in the results folder, made under the same settings, are kept.
    """
    from msgspec.structs import replace

    from ctxkit_evals.experiments.config import load_experiment
    from ctxkit_evals.experiments.results import folder_for
    from ctxkit_evals.experiments.runner import RunOptions
    from ctxkit_evals.reports import below

    config = Path(os.path.expanduser(config))
    experiment = load_experiment(config)
    wanted = replace(experiment.filter, limit=limit or experiment.filter.limit)
    experiment = replace(experiment, jobs=jobs or experiment.jobs, filter=wanted)
    options = RunOptions(only=only, redo=redo, retry_failed=retry_failed, ray=ray, jobs=jobs)
    results = _run_and_report(experiment, out or folder_for(config), options, open_page=False)
    if fail_under is not None:
        _exit_on(below(results, fail_under))


@click.command()
@click.argument("repo", default=".")
@click.option("-n", "--count", type=click.IntRange(min=1), default=40, show_default=True, help="How many tasks.")
@click.option("--config", metavar="FILE", default="", help="A ctxkit config that overrides the others.")
@_out
@_jobs
@click.option("--no-open", is_flag=True, help="Do not open the HTML page.")
def compare(repo: str, count: int, config: str, out: Path | None, jobs: int | None, no_open: bool) -> None:
    """Compare ctxkit with the baselines on the git history of REPO.

    A commit's message is the query, and a pack of its parent must show the lines that it changed.
    REPO is a folder or a URL. Its working tree is not touched.
    """
    from ctxkit_evals.experiments.config import anchored, experiment_from
    from ctxkit_evals.experiments.results import folder_for
    from ctxkit_evals.experiments.runner import RunOptions
    from ctxkit_evals.tasks.corpus_names import project_of

    tasks = _mined_from(repo, count)
    settings = {"name": project_of(tasks[0].corpus), "providers": _COMPARED, "ctxkit": config, "jobs": jobs or 1}
    experiment = anchored(experiment_from(settings, "compare"), Path())
    _run_and_report(
        experiment, out or folder_for(Path(os.path.expanduser(repo))), RunOptions(tasks), open_page=not no_open
    )


def _run_and_report(experiment: "Experiment", folder: Path, options: "RunOptions", *, open_page: bool) -> "Results":
    import webbrowser

    from ctxkit_evals.experiments.results import mark_as_last
    from ctxkit_evals.experiments.runner import run_experiment
    from ctxkit_evals.reports import table, write_reports

    # Ray tells of a lost node on standard output.
    with contextlib.closing(ProgressBars()) as bars, contextlib.redirect_stdout(sys.stderr):
        finished = run_experiment(experiment, Path(os.path.expanduser(folder)), options, bars)
    results = finished.results
    mark_as_last(results.folder)
    print_warnings(finished.warnings)
    if not results.rows:
        task, why = next(iter(results.info.unscored.items()))
        raise CtxkitError(printable(f"no task could be scored ({task}: {why}). Check each task's corpus and facts."))
    print_result(table(results))
    page = write_reports(results)
    kept = len(results.rows) - finished.made
    click.echo(f"Rows: {finished.made:,} new, {kept:,} kept. Wrote {printable(str(page))}", err=True)
    if open_page and not webbrowser.open(page.resolve().as_uri()):
        print_warnings(["no browser could be started. Open that file yourself."])
    return results


@click.command()
@click.argument("folder", metavar="RESULTS", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--by", type=click.Choice(["project", "tag"]), help="Add a table for each project or tag.")
@click.option("--tag", help="Count only the tasks with this tag.")
@click.option("--against", metavar="PROVIDER", help="Test the others against this provider, not the first.")
@click.option("--metrics", is_flag=True, help="Add every miss cause, recall, MRR, nDCG, token use and latency.")
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@click.option("--json", "json_output", is_flag=True, help="Print every figure as JSON.")
@click.option("--write", is_flag=True, help="Write the page, plot, JSON and CSV files into RESULTS again.")
@_fail_under
def report(
    folder: Path,
    by: Literal["project", "tag"] | None,
    tag: str | None,
    against: str | None,
    metrics: bool,
    markdown: bool,
    json_output: bool,
    write: bool,
    fail_under: float | None,
) -> None:
    """Compare the providers and budgets in the results of a run."""
    from ctxkit_evals.experiments.results import Results
    from ctxkit_evals.reports import below, table, write_reports
    from ctxkit_evals.reports.exports import as_json

    if markdown and json_output:
        raise click.UsageError("Choose one of --markdown and --json.")
    if write and tag is not None:
        raise click.UsageError("The files that --write makes cover every task, so leave out --tag.")
    results = Results(folder)
    failures = [] if fail_under is None else below(results, fail_under, tag=tag)
    if json_output:
        print_result(as_json(results, tag=tag, against=against))
    else:
        print_result(table(results, by=by, tag=tag, against=against, metrics=metrics, markdown=markdown))
    if write:
        click.echo(f"Wrote {printable(str(write_reports(results, against=against)))}", err=True)
    _exit_on(failures)


@click.command()
@click.argument("task")
@click.option(
    "--results",
    "folder",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The results folder. [default: the last run's]",
)
@click.option("--provider", metavar="NAME", help="Only this provider.")
@click.option("--budget", type=int, metavar="TOKENS", help="Only this budget.")
@click.option("--pack", "with_pack", is_flag=True, help="Print each pack's text as well.")
def explain(task: str, folder: Path | None, provider: str | None, budget: int | None, with_pack: bool) -> None:
    """Show what became of each fact of TASK, and why.

    TASK is a task's id, or a part of it that fits only one.
    """
    from ctxkit_evals.experiments.results import Results, last_folder
    from ctxkit_evals.reports.explanation import explanation

    print_result(explanation(Results(folder or last_folder()), task, provider, budget, with_pack))

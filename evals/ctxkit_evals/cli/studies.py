"""`ctxkit eval train`, `train-vectors`, `memory`, `replay`, `team` and `traces`: studies with no language model."""

import contextlib
import importlib.util
from pathlib import Path

import click

from ctxkit.cli import terminal
from ctxkit.cli.terminal import ProgressBars, print_output, print_result, print_warnings
from ctxkit.cli.traces import root_of, shortened
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.notices import gather, messages
from ctxkit_indexers.phrases import printable

_LEAST_TASKS = 8


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("-o", "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The weights file.")
@click.option(
    "-n",
    "--count",
    type=click.IntRange(min=1),
    default=200,
    show_default=True,
    help="Tasks to mine from each repository.",
)
@click.option(
    "--folds", type=click.Path(file_okay=False, path_type=Path), help="Write each fold's weights and config here."
)
@click.option("--from-scratch", is_flag=True, help="Start from nothing, not from the weights that ship with ctxkit.")
@click.option("--config", metavar="FILE", help="A ctxkit config, such as one that names another model.")
@click.option(
    "--retriever",
    "retrievers",
    metavar="MODULE:OBJECT",
    multiple=True,
    help="Your own retriever, to fit its weight. Can be repeated.",
)
@click.option("--embedder", metavar="MODULE:OBJECT", default="", help="Your own embedder, to fit the weights to it.")
def train(
    sources: tuple[Path, ...],
    out: Path,
    count: int,
    folds: Path | None,
    from_scratch: bool,
    config: str | None,
    retrievers: tuple[str, ...],
    embedder: str,
) -> None:
    """Fit the ranker's weights. Each SOURCE is a task file, or a repository whose history is mined."""
    from ctxkit.rank.weights import load_weights
    from ctxkit_evals.providers.parts import Parts
    from ctxkit_evals.studies.training import collect, fit, folds_of, validation_report, write_fold, write_weights
    from ctxkit_evals.tasks import load_tasks, mine

    if out.resolve() in [source.resolve() for source in sources]:
        raise UsageError(f"{out} holds tasks. Name another file for the weights.")
    parts = Parts(retrievers=retrievers, embedder=embedder)
    names = [retriever.name for retriever in parts.retrievers]
    tasks = [task for path in sources for task in (mine(str(path), count) if path.is_dir() else load_tasks(path))]
    with contextlib.closing(ProgressBars()) as progress, gather() as notices:
        examples = list(collect(tasks, config, progress, parts))
    print_warnings(messages(notices))
    if (usable := len({example.task for example in examples if example.needed.any()})) < _LEAST_TASKS:
        raise UsageError(f"only {usable} tasks can be learned from, and {_LEAST_TASKS} are needed. Give more.")
    start = None if from_scratch else load_weights("")
    of_retrievers = write_weights(out, fit(examples, start, names), names)
    validated = list(folds_of(examples, start, names))
    if folds:
        for fold in validated:
            write_fold(folds, fold, names)
    print_result(validation_report(validated, start) + of_retrievers)
    click.echo(f"To use {out}, name it as `weights` under [strategies.default] in your ctxkit.toml.", err=True)


@click.command("train-vectors")
@click.argument("manifest", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("-o", "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The table's file.")
def train_vectors(manifest: Path, out: Path) -> None:
    """Train the static embedder's table on the projects that MANIFEST lists."""
    if not importlib.util.find_spec("sentence_transformers"):
        raise UsageError("""this needs PyTorch. In ctxkit's folder, run `pip install ".[sentence-transformers]"`.""")
    from ctxkit_evals.studies.static_vectors.training import train_from_manifest

    if out.resolve() == manifest.resolve():
        raise UsageError(f"{out} is the manifest. Name another file for the table.")
    with contextlib.closing(ProgressBars()) as progress:
        report = train_from_manifest(manifest, out, progress)
    print_result(report)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "-k",
    "ks",
    type=click.IntRange(1, 10_000),
    multiple=True,
    default=(5, 10, 20),
    metavar="N",
    help="How many memories count. Can be repeated. [default: 5, 10, 20]",
)
@click.option("--skip", type=click.IntRange(0), default=0, metavar="N", help="Pass over the first N conversations.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Take at most N conversations.")
@terminal.config
@terminal.as_json
def memory(file: Path, ks: tuple[int, ...], skip: int, limit: int | None, config: str | None, as_json: bool) -> None:
    """Measure how much of each question's evidence memory recalls.

    FILE holds conversations in LoCoMo's or LongMemEval's format, as JSON or zipped.
    """

    from ctxkit.config.load import ConfigSources
    from ctxkit_evals.studies.conversations import load_conversations
    from ctxkit_evals.studies.memory import as_text, replay, summarise
    from ctxkit_indexers.models.embedders import load_embedder

    everything = load_conversations(file)
    if not (conversations := everything[skip:][:limit]):
        raise UsageError(f"--skip {skip} leaves none of the {len(everything)} conversations in {file}. Lower it.")
    if not any(question.evidence for each in conversations for question in each.questions):
        raise CtxkitError(f'no question taken from {file} has evidence. Label turns with "evidence" or "has_answer".')
    with gather() as notices:
        settings = ConfigSources(config).load(Path.cwd())
    print_warnings(messages(notices))
    if settings.embeddings.prose_backend == "none":
        raise UsageError('the comparison needs vectors, and [embeddings] backend is "none". Set it to "onnx".')
    embedder = load_embedder(settings.embeddings.prose_backend, settings.embeddings.model, retry=True)
    outcomes = []
    with contextlib.closing(ProgressBars()) as progress, gather() as notices:
        for done, conversation in enumerate(conversations, 1):
            outcomes += replay(conversation, embedder, max(ks))
            progress("conversations", done, len(conversations))
    print_warnings(messages(notices))
    summary = summarise(conversations, outcomes, sorted(set(ks)), embedder.name)
    print_output(as_json, summary, as_text(summary))


@click.command()
@click.argument("repo", default=".", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option(
    "--strategy", "strategies", metavar="NAME", multiple=True, help="A strategy, such as mask+evict. Can be repeated."
)
@click.option("--runs", type=click.IntRange(1), default=3, show_default=True, help="How many runs.")
@click.option("--turns", type=click.IntRange(3), default=200, show_default=True, help="Requests in a run.")
@click.option("--limit", type=click.IntRange(2000), default=32_000, show_default=True, help="The window, in tokens.")
@terminal.as_json
def replay(repo: Path, strategies: tuple[str, ...], runs: int, turns: int, limit: int, as_json: bool) -> None:
    """Compare a window's overflow strategies over long runs on a copy of REPO."""
    from ctxkit_evals.studies.replay import STRATEGIES, compare

    with contextlib.closing(ProgressBars()) as bars:
        comparison = compare(repo, strategies or STRATEGIES, range(runs), turns, limit, bars)
    print_warnings(comparison.warnings)
    print_output(as_json, comparison, comparison.as_text())


@click.command()
@click.argument("repo", default=".", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--runs", type=click.IntRange(1), default=3, show_default=True, help="How many runs.")
@click.option("--turns", type=click.IntRange(3), default=200, show_default=True, help="Calls in a run.")
@click.option("--limit", type=click.IntRange(16_000), default=32_000, show_default=True, help="Each agent's window.")
@terminal.as_json
def team(repo: Path, runs: int, turns: int, limit: int, as_json: bool) -> None:
    """Compare an orchestrator's tokens with a single agent's, over long runs on a copy of REPO."""
    from ctxkit_evals.studies.team import compare

    with contextlib.closing(ProgressBars()) as bars:
        comparison = compare(repo, range(runs), turns, limit, bars)
    print_warnings(comparison.warnings)
    print_output(as_json, comparison, comparison.as_text())


@click.command()
@terminal.folder
@click.option(
    "--diff",
    metavar="[RANGE]",
    is_flag=False,
    flag_value="HEAD",
    help="First record changed lines as what a pack needed: the working tree's, or those of BASE..TIP.",
)
@click.option("--trace", metavar="ID", help="The pack that --diff is about. [default: the last before the change]")
@click.option("-o", "--out", type=click.Path(dir_okay=False, path_type=Path), help="Write the judged packs as tasks.")
@terminal.as_json
def traces(repo: str, diff: str | None, trace: str | None, out: Path | None, as_json: bool) -> None:
    """Measure how often the packs of real use had the right fact."""
    from ctxkit_evals.studies.traces import PastFiles, report_diff, summarise, tasks_of
    from ctxkit_evals.tasks import write_tasks

    if trace is not None and diff is None:
        raise click.UsageError("--trace names the pack that a diff is about. Add --diff.")
    past = PastFiles(root_of(repo))
    if diff is not None:
        pack, report = report_diff(past, diff, trace)
        query = printable(shortened(pack.query))
        click.echo(f"Changed blocks recorded for {pack.id} ({query}): {len(report.needs)}.", err=True)
    found = past.log.read()
    print_warnings(found.warnings)
    found.find(None)  # Says how to begin, if there are none.
    summary = summarise(past, found)
    print_output(as_json, summary.as_dict(), summary.as_text())
    if out:
        with gather() as notices:
            tasks = tasks_of(past, summary)
        print_warnings(messages(notices))
        if not tasks:
            raise CtxkitError(f"no pack gives a task, so {out} was not written. Report on a pack of committed code.")
        write_tasks(out, tasks)
        click.echo(f"Tasks written to {out}: {len(tasks)}.", err=True)

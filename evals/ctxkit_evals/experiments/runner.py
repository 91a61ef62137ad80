"""Run an experiment: choose its tasks, and make the rows that its results folder still lacks."""

import contextlib
import os
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ctxkit.arguments import PathName
from ctxkit.config.settings import Config
from ctxkit_evals.experiments import fingerprints, results
from ctxkit_evals.experiments.config import Experiment, anchored, experiment_from, load_experiment
from ctxkit_evals.experiments.pool import outcomes_of
from ctxkit_evals.experiments.results import Cell, Recorder, Results, digest
from ctxkit_evals.experiments.worker import Job, Setup
from ctxkit_evals.providers import is_oracle, label_of, make_provider
from ctxkit_evals.records import Provider, Row, RunInfo, Task
from ctxkit_evals.reports import caveats
from ctxkit_evals.tasks import load_tasks
from ctxkit_evals.tasks.corpus_names import project_of
from ctxkit_indexers.arrays import Progress
from ctxkit_indexers.build.cluster import connected
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.models.tokenizers import load_tokenizer
from ctxkit_indexers.phrases import show, suggest


def run(
    experiment: PathName | None = None,
    *,
    tasks: PathName | Iterable[PathName | Task] | None = None,
    providers: Iterable[str] | Mapping[str, Provider | Mapping[str, object]] | None = None,
    out: PathName | None = None,
    progress: Progress | None = None,
    ray: str | None = None,
    **settings: Any,
) -> list[dict[str, Any]]:
    """Run an experiment, and return a row for each task, provider and budget, fit for `pandas.DataFrame(rows)`.

    `experiment` is a config file. `tasks`, `providers` and its other settings, such as `budgets`, replace the file's.
    A provider is a name, a table as in the file, or an object. With `out`, the run is kept there and can be resumed.
    `ray` is the HOST:PORT of a Ray cluster to run on.
    """
    base = Experiment() if experiment is None else load_experiment(Path(os.path.expanduser(experiment)))
    data = msgspec.to_builtins(base)
    data |= {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in settings.items()}
    given = [tasks] if isinstance(tasks, str | os.PathLike | Task) else list(tasks or ())
    if tasks is not None:
        data["tasks"] = [
            os.fspath(one) if isinstance(one, os.PathLike) else one for one in given if not isinstance(one, Task)
        ]
    objects = _objects_among(providers) if isinstance(providers, Mapping) else {}
    if isinstance(providers, Mapping):
        data["providers"] = {name: {} if name in objects else one for name, one in providers.items()}
    elif providers is not None:
        data["providers"] = providers if isinstance(providers, str) else list(providers)
    chosen = anchored(experiment_from(data, "run()"), Path())
    options = RunOptions(
        [one for one in given if isinstance(one, Task)],
        objects,
        ray=ray,
        jobs=chosen.jobs if "jobs" in settings else None,
    )
    with tempfile.TemporaryDirectory(prefix="ctxkit-results-") as scratch:
        finished = run_experiment(
            chosen, Path(os.path.expanduser(out or scratch)), options, progress or (lambda *_: None)
        )
    results = finished.results
    unscored = [f"{task} was not scored: {why}" for task, why in results.info.unscored.items()]
    for warning in (*finished.warnings, *unscored, *caveats.warnings(results, results.rows)):
        warnings.warn(warning, stacklevel=2)
    labels = results.info.providers
    return [msgspec.structs.asdict(row) | {"label": labels[row.provider]} for row in results.rows]


@dataclass(frozen=True, slots=True)
class RunOptions:
    """What one call adds to an experiment's settings."""

    tasks: Sequence[Task] = ()
    objects: Mapping[str, Provider] = field(default_factory=dict)
    """Stand in for the experiment's providers of the same names."""
    only: Collection[str] = ()
    redo: Collection[str] = ()
    retry_failed: bool = False
    ray: str | None = None
    """The address of the cluster to run on."""
    jobs: int | None = None
    """The most processes on the cluster. An experiment's own `jobs` is meant for one machine."""


@dataclass(frozen=True, slots=True)
class Finished:
    results: Results
    made: int
    """The rows that were not there before."""
    warnings: Sequence[str]
    """Those that the results themselves do not hold."""


def run_experiment(experiment: Experiment, folder: Path, options: RunOptions, progress: Progress) -> Finished:
    running = _running(experiment, options)
    tasks = select_tasks(experiment, options.tasks)
    settings = fingerprints.settings_of(experiment.ctxkit)
    tokenizer, of_tokenizer = load_tokenizer(settings.pack.tokenizer, retry=True)
    info = _describe(experiment, options, tasks, settings, tokenizer.name)
    sources = {name: options.objects.get(name, experiment.providers[name]) for name in running}
    setup, made = Setup(sources, experiment.ctxkit or None, settings.pack.tokenizer), 0
    with connected(options.ray) as cluster, Recorder(folder, info, tasks, running, options.redo) as recorder:
        jobs = list(_jobs_left(tasks, running, experiment.budgets, recorder.finished, options.retry_failed))
        total = len(tasks) * len(running) * len(experiment.budgets)
        done = total - sum(len(job.budgets) for job in jobs)
        progress("packs", done, total)
        processes = min(cluster.cpus, options.jobs or cluster.cpus) if cluster else experiment.jobs
        with contextlib.closing(outcomes_of(jobs, setup, processes, cluster)) as outcomes:
            for outcome in outcomes:
                if outcome.unscored:
                    recorder.leave_unscored(outcome.job.task.id, outcome.unscored)
                for row, shown in outcome.verdicts:
                    recorder.add(row, shown)
                made += len(outcome.verdicts)
                done += len(outcome.job.budgets)
                progress("packs", done, total)
        finished = Results(folder)
    held = {warning for row in finished.rows for warning in row.warnings.splitlines()}
    return Finished(finished, made, [warning for warning in of_tokenizer if warning not in held])


def _running(experiment: Experiment, options: RunOptions) -> list[str]:
    """The providers to run. Each is made once here, so that a wrong setting stops the run and is no row of misses."""
    for name in (*options.only, *options.redo):
        if name not in experiment.providers:
            raise UsageError(f"the experiment has no provider {show(name)}. {suggest(name, experiment.providers)}")
    names = [name for name in experiment.providers if not options.only or name in (*options.only, *options.redo)]
    for name in names:
        if name not in options.objects and not is_oracle(name, spec := experiment.providers[name]):
            make_provider(name, spec, experiment.ctxkit or None).close()
    return names


def _describe(
    experiment: Experiment, options: RunOptions, tasks: Sequence[Task], settings: Config, tokenizer: str
) -> RunInfo:
    versions = fingerprints.versions_now()
    specs = {name: spec for name, spec in experiment.providers.items() if name not in options.objects}
    stamps = {name: fingerprints.of_spec(name, spec, settings, versions, tokenizer) for name, spec in specs.items()}
    stamps |= {name: fingerprints.of_object(one, tokenizer) for name, one in options.objects.items()}
    return RunInfo(
        version=results.VERSION,
        name=experiment.name,
        seed=experiment.seed,
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        versions=versions | fingerprints.rival_versions(specs) | {"tokenizer": tokenizer},
        config=msgspec.to_builtins(experiment) | {"ctxkit_settings": msgspec.to_builtins(settings)},
        providers={name: label_of(name, specs[name]) if name in specs else name for name in experiment.providers},
        unscored={},
        budgets=experiment.budgets,
        fingerprints=stamps,
        contents=fingerprints.of_corpora((task.corpus for task in tasks), experiment.ctxkit),
    )


def _jobs_left(
    tasks: Sequence[Task], providers: Sequence[str], budgets: Sequence[int], finished: Mapping[Cell, Row], retry: bool
) -> Iterator[Job]:
    kept = {cell for cell, row in finished.items() if not (retry and row.cause == "failed")}
    for task in tasks:
        for provider in providers:
            if left := [budget for budget in budgets if (task.id, provider, budget) not in kept]:
                yield Job(task, provider, left)


def _objects_among(providers: Mapping[str, Provider | Mapping[str, object]]) -> dict[str, Provider]:
    objects = {name: one for name, one in providers.items() if not isinstance(one, Mapping)}
    for name, one in objects.items():
        if isinstance(one, type) or not all(hasattr(one, method) for method in ("prepare", "provide", "close")):
            raise UsageError(f"provider {name}: give a dict of settings, or an object with prepare, provide and close.")
    return objects


# The tasks that an experiment asks, as it asks them.


def select_tasks(experiment: Experiment, given: Sequence[Task] = ()) -> list[Task]:
    clone, wanted = Path(experiment.clone) if experiment.clone else None, experiment.filter
    tasks = [*(task for path in experiment.tasks for task in load_tasks(Path(path), clone=clone)), *given]
    if not tasks:
        raise UsageError("there are no tasks. Name a task file that holds some, or make one with `ctxkit eval mine`.")
    if repeated := [name for name, count in Counter(task.id for task in tasks).items() if count > 1]:
        raise UsageError(f"more than one task has the id {show(repeated[0])}. Give each task its own.")
    of_projects = _having(tasks, "project", wanted.projects, lambda task: [project_of(task.corpus)])
    of_tags = _having(tasks, "tag", wanted.tags, lambda task: task.tags)
    unwanted = _having(tasks, "tag", wanted.without_tags, lambda task: task.tags) if wanted.without_tags else set()
    if not (passed := (of_projects & of_tags) - unwanted):
        raise UsageError("no task passes all of the filters. Remove one.")
    # A draw by digest: a higher limit keeps the tasks of a lower one, and with them their rows.
    drawn = set(sorted(passed, key=lambda name: digest(experiment.seed, name))[: wanted.limit])
    return [_first_line_of(task) if experiment.first_line else task for task in tasks if task.id in drawn]


def _having(tasks: list[Task], noun: str, wanted: Sequence[str], of: Callable[[Task], Iterable[str]]) -> set[str]:
    known = {value for task in tasks for value in of(task)}
    for value in wanted:
        if value not in known:
            remedy = suggest(value, sorted(known)) if known else "Remove that filter."
            raise UsageError(f"no task has the {noun} {show(value)}. {remedy}")
    return {task.id for task in tasks if not wanted or set(wanted).intersection(of(task))}


def _first_line_of(task: Task) -> Task:
    return replace(task, query=task.query.strip().partition("\n")[0].rstrip())

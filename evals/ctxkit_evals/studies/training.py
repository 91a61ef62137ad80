"""Fit the ranker's weights to tasks, and validate them on tasks that were left out.

The model is a conditional logit: each query's needed units should get most of the softmax over its candidates.
"""

import contextlib
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize

from ctxkit.cli.commands import table
from ctxkit.pack.offers import OVERHEAD
from ctxkit.rank.ranking import calibrated, log_shares
from ctxkit.rank.signals import PRIORS, signals_of
from ctxkit.rank.weights import VERSION, Weights
from ctxkit.retrieve.candidates import Candidates
from ctxkit_evals.experiments.results import write_json
from ctxkit_evals.providers.parts import Parts
from ctxkit_evals.providers.product import CtxkitConfig, Lease
from ctxkit_evals.records import Located, Region, Task
from ctxkit_evals.tasks import locate
from ctxkit_evals.tasks.corpora import CorpusFolders
from ctxkit_evals.tasks.corpus_names import project_of
from ctxkit_indexers.arrays import Floats, Ints, Progress
from ctxkit_indexers.notices import warn

# Turn tasks into examples: each candidate's signals, and whether it was needed.

_MINED = 0.25
"""What a mined task counts for beside a written one: a commit often changes more than its message is about."""

Choices = tuple[tuple[int, ...], ...]
"""The ways to meet one fact, each as candidates' positions. -1 stands for a unit that is no candidate."""


@dataclass(frozen=True, slots=True)
class Example:
    task: str
    project: str
    is_first_line: bool
    question_weight: float
    weight: float
    names: tuple[str, ...]
    signals: Floats
    """A row for each candidate, and a column for each name."""
    tokens: Ints
    files: Ints
    facts: tuple[Choices, ...]

    @property
    def needed(self) -> Floats:
        """For each candidate, the share of a fact's choices that it is in."""
        needed = np.zeros(len(self.tokens) + 1)
        for choices in self.facts:
            shares = np.bincount([at % len(needed) for choice in choices for at in choice], minlength=len(needed))
            needed = np.maximum(needed, shares / len(choices))
        return needed[:-1]


def collect(
    tasks: Sequence[Task], config: CtxkitConfig, progress: Progress, parts: Parts | None = None
) -> Iterator[Example]:
    """A written report gives a second example, of its first line alone: agents' queries are short."""
    corpora = {corpus: at for at, corpus in enumerate(dict.fromkeys(task.corpus for task in tasks))}
    ordered, done = sorted(tasks, key=lambda task: (project_of(task.corpus), corpora[task.corpus])), 0
    with CorpusFolders() as folders, contextlib.closing(Lease(config, parts)) as lease:
        for corpus, group in itertools.groupby(ordered, lambda task: task.corpus):
            lease.move_to(root := folders.root_of(corpus))
            for message in lease.repo.index().warnings:
                warn("index", message)
            for task in group:
                located = locate(task, root)
                if problem := next((fact.problem for fact in located if not fact.choices), ""):
                    warn("query", f"{task.id} was left out: {problem}.")
                else:
                    title, _, rest = task.query.strip().partition("\n")
                    yield _example(task, False, lease.candidates(task.query), located)
                    if rest and task.labelled_by != "history":
                        yield _example(task, True, lease.candidates(title), located)
                progress("collecting", done := done + 1, len(ordered))


def _example(task: Task, is_first_line: bool, candidates: Candidates, located: Sequence[Located]) -> Example:
    signals, snapshot = signals_of(candidates), candidates.snapshot
    positions = {unit: at for at, unit in enumerate(candidates.units.tolist())}

    def holding(regions: Sequence[Region]) -> tuple[int, ...]:
        found = set()
        for region in regions:
            file = snapshot.files.ids.get(region.path)
            units = () if file is None else snapshot.units_between(file, region.start_line, region.end_line)
            found |= {positions.get(unit, -1) for unit in units} or {-1}
        return tuple(sorted(found))

    return Example(
        task=task.id,
        project=project_of(task.corpus),
        is_first_line=is_first_line,
        question_weight=candidates.evidence.query.question_weight,
        weight=_MINED if task.labelled_by == "history" else 1.0,
        names=tuple(signals),
        signals=np.array(list(signals.values()), np.float32).T,
        tokens=snapshot.units.tokens[candidates.units],
        files=candidates.files,
        # Signatures are the packer's to choose.
        facts=tuple(tuple(map(holding, fact.choices)) for fact in located if fact.fact.form == "body"),
    )


_RIDGE = 1.5
"""How hard weights are held to their starting point, against the summed loss: the more tasks, the freer they are."""
_RIDGE_FOR_QUESTIONS = 0.15
"""Questions are few, and differ a good deal from the reports whose weights they start from."""
_STEP_FOR_QUESTIONS = 0.5
"""Their weights move only this share of the way to their fit, which did better on projects that were left out."""
_HARD_NEGATIVES = 120
_SAMPLED = 60
"""The candidates best in the first pass are all kept. A sample stands in for the rest."""
_MOST_NEEDED = 4
"""A task that needs more units than this says little about any one of them."""


def fit(examples: Sequence[Example], start: Weights | None, retrievers: Sequence[str] = ()) -> Weights:
    """With `start`, its weights are adjusted; without, they are fitted from nothing."""
    names = list(dict.fromkeys(name for example in examples for name in example.names))
    usable = [example for example in examples if 0 < np.count_nonzero(example.needed) <= _MOST_NEEDED]
    changes = [
        (example, example.weight * (1 - example.question_weight)) for example in usable if example.question_weight < 1
    ]
    questions = [
        (example, example.question_weight) for example in usable if example.question_weight and example.weight == 1
    ]
    weights = _fitted(changes, names, start.weights if start else {}, _RIDGE)
    origin = start.blended(1) if start else weights
    for_questions = {
        name: round(_STEP_FOR_QUESTIONS * weight + (1 - _STEP_FOR_QUESTIONS) * origin.get(name, 0), 2)
        for name, weight in _fitted(questions, names, origin, _RIDGE_FOR_QUESTIONS).items()
    }
    for name in retrievers:  # A strategy gives a retriever one weight, for any query.
        share = float(np.mean([example.question_weight for example in examples]))
        blended = (1 - share) * weights.get(name, 0) + share * for_questions.get(name, 0)
        weights[name] = for_questions[name] = round(blended, 2)
    uncalibrated = Weights(VERSION, weights, for_questions)
    tasks = Counter(example.project for example in examples if not example.is_first_line)
    return Weights(VERSION, weights, for_questions, _calibration(examples, uncalibrated), dict(sorted(tasks.items())))


def chances_of(example: Example, model: Weights) -> Floats:
    return calibrated(_log_shares(example, model), *model.calibration)


def _log_shares(example: Example, model: Weights) -> Floats:
    weights = model.blended(example.question_weight)
    return log_shares(example.signals @ np.array([weights.get(name, 0) for name in example.names]))


def _fitted(
    weighted: Sequence[tuple[Example, float]], names: Sequence[str], start: Mapping[str, float], ridge: float
) -> dict[str, float]:
    if not weighted:
        return dict(start)
    chance = np.random.default_rng(0)  # The same tasks always give the same weights.
    signals, needed, counts = map(np.array, zip(*(_sample(each, names, chance) for each, _ in weighted), strict=True))
    totals = needed.sum(axis=1, keepdims=True)
    targets = needed / totals / np.sqrt(np.maximum(totals, 1)) * np.array([[weight] for _, weight in weighted])
    origin, rows = np.array([start.get(name, 0) for name in names]), signals.reshape(-1, len(names))

    def loss(weights: Floats) -> tuple[float, Floats]:
        sums = (rows @ weights).reshape(needed.shape)
        sums -= sums.max(axis=1, keepdims=True)
        odds = np.exp(sums) * counts
        all_odds, moved = odds.sum(axis=1, keepdims=True), weights - origin
        errors = odds / all_odds * targets.sum(axis=1, keepdims=True) - targets
        log_likelihood = (targets * (sums - np.log(all_odds))).sum()
        return ridge * moved @ moved - log_likelihood, errors.ravel() @ rows + 2 * ridge * moved

    # A match never counts against a unit. That steadies the fit, since signals overlap, and keeps `why` readable.
    bounds = [(None if name in PRIORS else 0, None) for name in names]
    found = minimize(loss, origin, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}).x
    return dict(start) | {name: round(float(weight), 2) + 0.0 for name, weight in zip(names, found, strict=True)}


def _sample(example: Example, names: Sequence[str], chance: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Signals, how needed each row is, and how many candidates it stands for; padded to one size."""
    needed = example.needed
    order = np.lexsort((-example.signals[:, example.names.index("first_pass_rank")], needed == 0))
    rest = order[_HARD_NEGATIVES:]
    kept = np.concatenate([order[:_HARD_NEGATIVES], chance.choice(rest, min(_SAMPLED, len(rest)), replace=False)])
    signals, (labels, counts) = (
        np.zeros((_HARD_NEGATIVES + _SAMPLED, len(names))),
        np.zeros((2, _HARD_NEGATIVES + _SAMPLED)),
    )
    signals[: len(kept), [names.index(name) for name in example.names]] = example.signals[kept]
    labels[: len(kept)], counts[: len(kept)] = needed[kept], 1
    counts[_HARD_NEGATIVES : len(kept)] = max(len(rest) / _SAMPLED, 1)
    return signals, labels, counts


def _calibration(examples: Sequence[Example], model: Weights) -> tuple[float, float]:
    """Platt's method, over every candidate of every example."""
    shares = np.concatenate([_log_shares(example, model) for example in examples])
    needed = np.concatenate([example.needed for example in examples])
    weights = np.concatenate([np.full(len(example.tokens), example.weight) for example in examples])

    def loss(line: Floats) -> tuple[float, Floats]:
        log_odds = line[0] * shares + line[1]
        softplus = np.logaddexp(0, log_odds)
        errors = weights * (np.exp(log_odds - softplus) - needed)
        return weights @ (softplus - needed * log_odds), np.array([errors @ shares, errors.sum()])

    slope, intercept = minimize(loss, [1.0, 0.0], jac=True, method="L-BFGS-B", bounds=[(0.5, 2), (-4, 4)]).x
    return round(float(slope), 2), round(float(intercept), 2)


# Score weights on tasks that they were not fitted on.

BUDGETS = (2000, 8000, 32000)
_FRAME_OF_A_UNIT = 14
_FRAME_OF_A_FILE = 22
_CHANCES = (0, 0.001, 0.01, 0.1, 0.3, 1)
_HELD_OUT_ONE_IN = 4


@dataclass(frozen=True, slots=True)
class Fold:
    name: str
    held_out: Sequence[Example]
    model: Weights


def folds_of(examples: Sequence[Example], start: Weights | None, retrievers: Sequence[str] = ()) -> Iterator[Fold]:
    """Each project in turn. Of a sole project, its first quarter: a mined history starts with the newest commits."""
    projects = sorted({example.project for example in examples})
    for project in projects:
        tasks = list(dict.fromkeys(example.task for example in examples if example.project == project))
        held = set(tasks if len(projects) > 1 else tasks[: len(tasks) // _HELD_OUT_ONE_IN])
        left_out = [example.project == project and example.task in held for example in examples]
        if held:
            rest = [example for example, is_out in zip(examples, left_out, strict=True) if not is_out]
            yield Fold(project, list(itertools.compress(examples, left_out)), fit(rest, start, retrievers))


def tokens_to_all_facts(example: Example, model: Weights) -> float:
    """About the least budget whose pack would hold every fact. Quick, because nothing is read or rendered."""
    order = np.argsort(-chances_of(example, model) / (example.tokens + OVERHEAD), kind="stable")
    prices = example.tokens[order] + _FRAME_OF_A_UNIT
    prices[np.unique(example.files[order], return_index=True)[1]] += _FRAME_OF_A_FILE
    spent = np.full(len(order) + 1, np.inf)
    spent[order] = np.cumsum(prices)
    return max((min(spent[list(choice)].max() for choice in choices) for choices in example.facts), default=0.0)


def reliability(folds: Sequence[Fold]) -> Iterator[tuple[float, float, int, float, float]]:
    """For each band of chances: its bounds, its candidates, their mean chance and the share that were needed."""
    chances = np.concatenate([chances_of(example, fold.model) for fold in folds for example in fold.held_out])
    needed = np.concatenate([example.needed for fold in folds for example in fold.held_out])
    for low, high in itertools.pairwise(_CHANCES):
        if (band := (low < chances) & (chances <= high)).any():
            yield low, high, int(band.sum()), float(chances[band].mean()), float(needed[band].mean())


def write_weights(file: Path, model: Weights, retrievers: Sequence[str]) -> str:
    """The weights of the user's retrievers belong to a strategy and not in the file, so they are returned as TOML."""
    weights, for_questions = (
        {name: each[name] for name in each if name not in retrievers} for each in (model.weights, model.for_questions)
    )
    write_json(file, replace(model, weights=weights, for_questions=for_questions))
    rows = "".join(f"{json.dumps(name, ensure_ascii=False)} = {model.weights[name]}\n" for name in retrievers)
    return rows and f"\n[strategies.default.retrievers]\n{rows}"


def write_fold(folder: Path, fold: Fold, retrievers: Sequence[str] = ()) -> None:
    """The weights, and a config that names them, for `CTXKIT_CONFIG`."""
    name = re.sub(r"[^\w-]+", "-", fold.name, flags=re.ASCII)
    more = write_weights(folder / f"{name}.json", fold.model, retrievers)
    config = f'version = 1\n\n[strategies.default]\nweights = "{name}.json"\n{more}'
    (folder / f"{name}.toml").write_text(config, "utf-8")


def validation_report(folds: Sequence[Fold], start: Weights | None) -> str:
    if not folds:
        return "There are too few tasks to leave any out, so these weights were not validated.\n"
    rows = [("left out", "query", "tasks", *(f"{budget:,}" for budget in BUDGETS))]
    for name, group in [*((fold.name, [fold]) for fold in folds), *([("all", folds)] if len(folds) > 1 else [])]:
        for is_first_line in (False, True):
            pairs = [(each, f.model) for f in group for each in f.held_out if each.is_first_line == is_first_line]
            if pairs:
                cells = _rates([tokens_to_all_facts(*pair) for pair in pairs])
                if start:
                    before = _rates([tokens_to_all_facts(example, start) for example, _ in pairs])
                    cells = [f"{now} (was {then})" for now, then in zip(cells, before, strict=True)]
                rows.append((name, "first line" if is_first_line else "whole", str(len(pairs)), *cells))
    bands = [
        (f"{low:g} to {high:g}", f"{count:,}", f"{said:.2%}", f"{seen:.2%}")
        for low, high, count, said, seen in reliability(folds)
    ]
    return (
        f"Estimated had-all-facts rate, by weights fitted without these tasks:\n{table(rows)}\n"
        f"Calibration on the same tasks:\n{table([('chance', 'candidates', 'predicted', 'needed'), *bands])}"
    )


def _rates(tokens: Sequence[float]) -> list[str]:
    return [f"{sum(spent <= budget for spent in tokens) / len(tokens):.1%}" for budget in BUDGETS]

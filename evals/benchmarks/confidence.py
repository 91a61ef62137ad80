"""Fit and measure what packs do for questions: saying that the answer is not there, stopping early, and confidence.

Each question is asked of its own repository and of the others in its set. With --fit, the set is
datasets/questions/tuning, and ctxkit/pack/confidence.json is rewritten: do that after the ranker or the embedder
changes. Without it, the set is datasets/questions/held-out, whose questions are also asked of the tuning repositories.
--changes names bug reports or mined tasks, on which the confidence of changes is fitted or measured.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

import ctxkit
from ctxkit.engine import engine_of
from ctxkit.pack.confidence import MODELS_FILE, Match, clues_of_pack, load_models, match_of
from ctxkit.pack.questions import is_question
from ctxkit.pack.request import PackRequest
from ctxkit.rank.ranking import rank
from ctxkit.retrieve.query import analyse
from ctxkit.retrieve.scope import scope_of
from ctxkit_evals.experiments.judged_files import lines_meeting, lines_named
from ctxkit_evals.records import Located, Task
from ctxkit_evals.tasks import load_tasks, locate
from ctxkit_evals.tasks.corpora import CorpusFolders
from ctxkit_indexers.arrays import Floats

QUESTIONS = Path(__file__).parents[2] / "datasets" / "questions"
BUDGETS = (600, 2000, 8000)
FALSE_ALARMS = 0.03
"""Allowed to the model on the tuning questions. Those that lack their subject add about one in a hundred."""
RIDGE = 0.05
CONFIG = {"strategies": {"full": {"stop_early": False}}}

Clues = Mapping[str, float]


@dataclass(frozen=True, slots=True)
class Packed:
    clues: Clues
    met: bool
    led: bool
    """Whether every fact is shown, or else lies in a lead."""
    tokens: int
    confidence: float


Matches = dict[str, list[Match | None]]
Packs = dict[str, list[Packed]]


def match_for(repo: ctxkit.Repository, text: str) -> Match | None:
    engine, query = engine_of(repo), analyse(text)
    if not is_question(query):
        return None
    with engine.call():
        strategy = engine.strategy(None)
        candidates = engine.retrieve(query, scope_of(engine.refresh(), engine.root), strategy, BUDGETS[-1])
        return match_of(candidates.evidence, rank(candidates, strategy))


def packed(repo: ctxkit.Repository, request: PackRequest, facts: Sequence[Located], match: Match | None) -> Packed:
    result = engine_of(repo).pack(request)
    pack, ranking = result.pack, result.ranking
    bodies = [(ranking.snapshot.files.ids[span.path], span) for span in pack.spans if span.form == "body"]
    shown = [
        unit for file, span in bodies for unit in ranking.snapshot.units_between(file, span.start_line, span.end_line)
    ]
    met, led = (
        all(lines_meeting(fact, lines) for fact in facts)
        for lines in (set(lines_named(pack.spans)), set(lines_named([*pack.spans, *pack.leads])))
    )
    assert pack.confidence is not None
    return Packed(clues_of_pack(ranking, np.isin(ranking.units, shown), match), met, led, pack.tokens, pack.confidence)


def collect(
    questions: Sequence[Task], changes: Sequence[Task], other_corpora: Sequence[str], is_fitting: bool
) -> tuple[Matches, Packs]:
    matches: Matches = defaultdict(list)
    packs: Packs = defaultdict(list)
    with CorpusFolders() as folders:
        asked_of = {task.corpus for task in questions}.union(other_corpora)
        for corpus in sorted(asked_of | {task.corpus for task in changes}):
            root = folders.root_of(corpus)
            with ctxkit.open(root, config=CONFIG, background=False) as repo:
                repo.index()
                for task in [*(questions if corpus in asked_of else ()), *(t for t in changes if t.corpus == corpus)]:
                    match = match_for(repo, task.query)
                    if task in questions:
                        matches["right" if task.corpus == corpus else "wrong"].append(match)
                    if task.corpus != corpus:
                        continue
                    pack = partial(packed, repo, facts=locate(task, root), match=match)
                    largest = PackRequest(task.query, BUDGETS[-1], strategy="default")
                    of_budgets = [pack(replace(largest, budget=budget)) for budget in BUDGETS]
                    packs["question" if match else "change"] += of_budgets
                    if task in questions:
                        packs["questions, stopping early"].append(of_budgets[-1])
                        packs["questions, filling"].append(pack(replace(largest, strategy="full")))
                    elif not is_fitting:
                        packs["changes"].append(of_budgets[-1])
                        packs["changes, with leads"].append(pack(replace(largest, leads=True)))
    return matches, packs


def fitted(clues: Sequence[Clues], outcomes: Sequence[bool], without: str = "") -> tuple[dict[str, float], Floats]:
    """Logistic regression by Newton's method. Returns the weights, and each row's log-odds."""
    names = [name for name in clues[0] if name != without]
    table = np.array([[1, *(row[name] for name in names)] for row in clues])
    weights = np.zeros(table.shape[1])
    for _ in range(25):
        chances = 1 / (1 + np.exp(-table @ weights))
        curvature = (table.T * chances * (1 - chances)) @ table + RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(curvature, table.T @ (np.array(outcomes) - chances) - RIDGE * weights)
    return dict(zip(["bias", *names], weights.tolist(), strict=True)), table @ weights


def fit(matches: Matches, packs: Packs, with_changes: bool) -> None:
    models = load_models()
    right, wrong = (
        [match.clues for match in matches[name] if match and not match.lacks_subject] for name in ("right", "wrong")
    )
    for name, without in (("absence", ""), ("absence_without_vectors", "cosine")):
        models[name], odds = fitted(right + wrong, [False] * len(right) + [True] * len(wrong), without)
        models[name]["bias"] -= float(np.quantile(odds[: len(right)], 1 - FALSE_ALARMS))
    for name in ("question", "change") if with_changes else ("question",):
        models[name], _ = fitted([pack.clues for pack in packs[name]], [pack.met for pack in packs[name]])
    rounded = {name: {clue: round(weight, 3) for clue, weight in model.items()} for name, model in models.items()}
    MODELS_FILE.write_text(json.dumps(rounded, indent=2) + "\n")


def report(matches: Matches, packs: Packs, is_fitting: bool) -> None:
    for name in ("right", "wrong"):
        alarms = sum(bool(match and match.absence > 0) for match in matches[name])
        print(f"said to be absent from the {name} repository: {alarms} of {len(matches[name])}")
    for name in ("questions, stopping early", "questions, filling", "changes", "changes, with leads"):
        if group := packs[name]:
            met, led, tokens = np.mean([(pack.met, pack.led, pack.tokens) for pack in group], axis=0)
            print(f"{len(group)} {name}: had all facts {met:.1%}, shown or led {led:.1%}, {tokens:.0f} tokens")
    for name in () if is_fitting else ("question", "change"):
        for low, high in ((0, 0.4), (0.4, 0.7), (0.7, 0.9), (0.9, 1.01)):
            if group := [pack for pack in packs[name] if low <= pack.confidence < high]:
                said, met = np.mean([(pack.confidence, pack.met) for pack in group], axis=0)
                print(f"{len(group)} packs for a {name} with a mean confidence of {said:.0%}: {met:.0%} had all facts")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--changes", nargs="+", type=Path, default=[])
    arguments = parser.parse_args()
    tuning, held_out = (
        [task for path in sorted((QUESTIONS / name).glob("*.jsonl")) for task in load_tasks(path)]
        for name in ("tuning", "held-out")
    )
    changes = [task for path in arguments.changes for task in load_tasks(path)]
    questions = tuning if arguments.fit else held_out
    matches, packs = collect(questions, changes, [task.corpus for task in tuning], arguments.fit)
    if arguments.fit:
        fit(matches, packs, bool(changes))
    report(matches, packs, arguments.fit)


if __name__ == "__main__":
    main()

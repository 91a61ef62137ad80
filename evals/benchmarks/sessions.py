"""Tokens and had-the-right-fact rate over runs of related queries, with and without a session.

A run is the tasks of one corpus whose first facts share a file, or with --by project all tasks of a corpus, in the
task file's order. Runs of one task are left out. A task is met when each of its facts was shown by its own pack or by
an earlier one of the run, with or without a session.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import ctxkit
from ctxkit_evals.experiments.judged_files import lines_meeting, lines_named
from ctxkit_evals.records import Task
from ctxkit_evals.tasks.corpora import CorpusFolders
from ctxkit_evals.tasks.files import load_tasks
from ctxkit_evals.tasks.locating import locate

ARMS = {
    "no session": lambda repo: repo,
    "session": lambda repo: repo.session(),
    "session, refill": lambda repo: repo.session(refill=True),
}


def runs_of(tasks: Sequence[Task], by: str) -> list[list[Task]]:
    runs = defaultdict(list)
    for task in tasks:
        runs[task.facts[0].path if by == "file" else ""].append(task)
    return [run for run in runs.values() if len(run) > 1]


def play(run: Sequence[Task], packer: ctxkit.Repository | ctxkit.Session, budget: int) -> Counter[str]:
    totals, seen = Counter[str](), set()
    for task in run:
        pack = packer.pack(task.query, budget)
        seen.update(lines_named(pack.spans))
        met = all(lines_meeting(fact, seen) for fact in locate(task, packer.root))
        totals.update(queries=1, tokens=pack.tokens, met=met)
    return totals + Counter(runs=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="task files")
    parser.add_argument("--budgets", nargs="+", type=int, default=[2000, 8000])
    parser.add_argument("--by", nargs="+", choices=["file", "project"], default=["file", "project"])
    parser.add_argument("--config", help="a ctxkit config file")
    given = parser.parse_args()
    corpora = defaultdict(list)
    for file in given.files:
        for task in load_tasks(file):
            corpora[task.corpus].append(task)
    totals = {(by, budget, arm): Counter[str]() for by in given.by for budget in given.budgets for arm in ARMS}
    with CorpusFolders() as folders:
        for corpus, tasks in corpora.items():
            with ctxkit.open(folders.root_of(corpus), config=given.config, background=False) as repo:
                for warning in repo.index().warnings:
                    print(f"warning: {corpus}: {warning}")
                for (by, budget, arm), total in totals.items():
                    for run in runs_of(tasks, by):
                        total.update(play(run, ARMS[arm](repo), budget))
    print("| Runs by | Budget | Packs from | Tokens | Saved | Had the facts |\n|---|---|---|---|---|---|")
    for (by, budget, arm), total in totals.items():
        if total["queries"]:
            saved = 1 - total["tokens"] / (totals[by, budget, "no session"]["tokens"] or 1)
            print(
                f"| {by} ({total['runs']}) | {budget:,} | {arm} | {total['tokens']:,} | {saved:.0%} "
                f"| {total['met']} of {total['queries']} |"
            )


if __name__ == "__main__":
    main()

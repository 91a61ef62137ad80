"""Fails if too few packs show all the facts of their task. Usage: gate.py [STRATEGY]

STRATEGY is `default`, or one of configs/strategies.toml. The results stay in .ci/gate-results, for `ctxkit eval report`
and `explain`. This is an alarm and not a benchmark, so do not tune on its model-labelled questions.

The corpora never change: ctxkit's own tree at commit 00cdab4, which needs a clone with its history, and two archives.
The budgets are small because at larger ones nearly every pack has its facts, which would hide a loss. Each floor is two
tasks below the measured count, to allow for differences between processors. Raise the floors when the counts rise.
"""

import json
import sys
from pathlib import Path

import msgspec

import ctxkit_evals

PROJECT = Path(__file__).resolve().parents[1]
QUESTIONS = PROJECT / "datasets" / "questions"
RESULTS = PROJECT / ".ci" / "gate-results"

# For each budget, the fewest tasks whose packs must have all their facts.
FLOORS = {500: 56, 1000: 69, 2000: 82}
TASK_COUNT = 103

# These questions name a git URL. The same release's source archive is one small download from a package registry.
ARCHIVES = {
    "tuning/click.jsonl": "pypi:click==8.5.0#sha256=ba0d2089de75ea0310e2dde03160e6ca10009947fb95a182f9b54021bb272e34",
    "held-out/httpx.jsonl": (
        "pypi:httpx==0.28.1#sha256=75e98c5f16b0f35b567856f597f06ff2270a374470a5c2392242528e3e3e42fc"
    ),
}
NOT_IN_THE_ARCHIVE = {"httpx-24"}  # It asks about the manual.


def archive_tasks():
    for file, corpus in ARCHIVES.items():
        for line in (QUESTIONS / file).read_text(encoding="utf-8").splitlines():
            task = msgspec.convert(json.loads(line) | {"corpus": corpus}, ctxkit_evals.Task)
            if task.id not in NOT_IN_THE_ARCHIVE:
                yield task


def shortfalls(rows):
    """Print each budget's rate, and say what is wrong with it, if anything."""
    for budget, floor in FLOORS.items():
        scored = [row for row in rows if row["budget"] == budget]
        had_all = sum(row["had_all"] for row in scored)
        print(f"{budget:5} tokens: {had_all} of {len(scored)} packs had all facts, and the floor is {floor}")
        if len(scored) != TASK_COUNT:
            yield f"At {budget} tokens, {len(scored)} tasks were scored, not {TASK_COUNT}."
        if broken := [row["task"] for row in scored if row["cause"] in ("failed", "over budget")]:
            yield f"At {budget} tokens, these failed or passed the budget: {', '.join(broken)}."
        if had_all < floor:
            yield f"At {budget} tokens, the rate is under its floor. `ctxkit eval report {RESULTS}` says why."


def main(strategy="default"):
    rows = ctxkit_evals.run(
        tasks=[QUESTIONS / "ctxkit.jsonl", *archive_tasks()],
        providers=[strategy],
        budgets=list(FLOORS),
        ctxkit=str(PROJECT / "configs" / "strategies.toml"),
        out=RESULTS,
    )
    sys.exit("\n".join(list(shortfalls(rows))) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])

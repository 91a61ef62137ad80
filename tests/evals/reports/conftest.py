import pytest

from ctxkit_evals.experiments.results import VERSION, Recorder, Results
from ctxkit_evals.records import Fact, Row, RunInfo, ShownPack, Task


@pytest.fixture
def record(tmp_path_factory):
    """Makes a results folder from marks by provider and budget, one for each task: + hit, - miss, space no row."""

    def record(marks, *, labels=None, unscored=None, text="", config=None):
        folder = tmp_path_factory.mktemp("results")
        count = max(map(len, marks.values()))
        tags = [("even", "all") if at % 2 == 0 else ("all",) for at in range(count)]
        facts = (Fact("a.py", (1,)),)
        tasks = [Task(f"{text}t{at:02}", "dir:.", f"{text}query {at}", facts, tags[at]) for at in range(count)]
        info = RunInfo(
            version=VERSION,
            name=f"{text}trial",
            seed=7,
            started="2026-01-01T00:00:00",
            versions={"ctxkit": "0.1.0"},
            config=config or {},
            providers={provider: provider for provider, _ in marks} | (labels or {}),
            unscored=unscored or {},
            budgets=tuple(sorted({budget for _, budget in marks})),
        )
        with Recorder(folder, info, tasks) as recorder:
            for (provider, budget), outcomes in marks.items():
                for at, mark in enumerate(outcomes):
                    if mark != " ":
                        row = _row(tasks[at], at, provider, budget, mark == "+", text)
                        pack = f"{text}\nshared\r\n\n{provider} at {budget} for {at}\nshared\r\né漢🙂\n"
                        recorder.add(row, ShownPack(pack, (f"{text}a.py:1: {row.cause or 'shown'}",)))
        return Results(folder)

    return record


def _row(task, at, provider, budget, hit, warnings):
    return Row(
        task=task.id,
        project="early" if at < 2 else "late",
        tags=" ".join(task.tags),
        provider=provider,
        budget=budget,
        had_all=hit,
        fact_recall=1.0 if hit else 0.5,
        tokens=budget - 1,
        over_budget=False,
        cause="" if hit else ("not retrieved", "ranked too low")[at % 2],
        file_at_1=hit,
        file_at_5=True,
        function_at_5=hit,
        function_at_10=hit,
        reciprocal_rank=1 / (1 + at),
        ndcg=0.5,
        needed_share=0.1,
        tokens_to_first_fact=10**at if hit and at < 5 else None,
        fact_position=0.25 if hit else None,
        milliseconds=3.0,
        warnings=warnings,
    )

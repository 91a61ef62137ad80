import json
import os
import shutil

import msgspec
import pytest

import ctxkit_evals
from ctxkit import CtxkitError, UsageError
from ctxkit_evals import Context, Fact, Region, Task
from ctxkit_evals.experiments import fingerprints
from ctxkit_evals.experiments.results import Results
from samples import PROJECT, write_files

NO_MODEL = PROJECT / "configs" / "no-model.toml"


class WholeFile:
    """Shows a.py, and notes what it is asked."""

    def __init__(self, version="1"):
        self.version, self.asked, self.prepared = version, [], 0

    def prepare(self, root):
        self.prepared += 1
        self.text = (root / "a.py").read_text()

    def provide(self, query, budget):
        self.asked.append((query, budget))
        return Context(f"a.py\n{self.text}", [Region("a.py", 1, 2)])

    def close(self):
        pass


def telling_its_process():
    """By its packs' size. The class is local, so that it is sent whole to a process that cannot import the tests."""

    class Telling:
        prepare = close = lambda *_: None

        def provide(self, query, budget):
            return Context(" x" * (1 + os.getpid() % 5000), [])

    return Telling()


def make_tasks(root, count=2):
    write_files(root, {"a.py": "def alpha():\n    return 1\n"})
    facts = (Fact("a.py", (2,)),)
    return [Task(f"{root.name}-{n}", f"dir:{root}", f"alpha {n}\nmore", facts, (f"tag{n % 2}",)) for n in range(count)]


@pytest.fixture
def tasks(tmp_path):
    return make_tasks(tmp_path / "corpus")


@pytest.fixture
def run(tasks, tmp_path):
    usual = {"tasks": tasks, "budgets": [100], "out": tmp_path / "out", "ctxkit": NO_MODEL}
    return lambda providers, **settings: ctxkit_evals.run(providers=providers, **usual | settings)


def test_a_run_gives_a_flat_row_for_each_task_provider_and_budget(run, tmp_path):
    mine = WholeFile()
    with pytest.warns(UserWarning, match="default, 2 packs: a budget of 3"):
        rows = run({"default": {}, "mine": mine}, budgets=[100, 3], seed=7)
    assert [(row["provider"], row["budget"], row["had_all"], row["over_budget"]) for row in rows] == 2 * [
        ("default", 3, False, False),
        ("default", 100, True, False),
        ("mine", 3, False, True),
        ("mine", 100, True, False),
    ]
    assert all(isinstance(value, str | int | float | None) for row in rows for value in row.values())
    assert mine.prepared == 1
    info = Results(tmp_path / "out").info
    assert (info.seed, info.config["budgets"]) == (7, [3, 100])
    assert {"ctxkit", "python", "tokenizer"} <= info.versions.keys()


def test_only_what_is_new_or_changed_runs_again(run):
    run({"slow": WholeFile(), "tuned": WholeFile()})
    slow, tuned, added = WholeFile(), WholeFile("2"), WholeFile()
    assert len(run({"slow": slow, "tuned": tuned, "added": added}, budgets=[100, 200])) == 12
    assert [budget for _, budget in slow.asked] == [200, 200]
    assert len(tuned.asked) == len(added.asked) == 4


def test_what_is_dropped_is_not_reported_and_costs_nothing_to_put_back(run):
    before = run({"slow": WholeFile()}, budgets=[100, 200])
    assert [row["provider"] for row in run(["oracle"], filter={"limit": 1})] == ["oracle"]
    assert run({"slow": (slow := WholeFile())}, budgets=[100, 200]) == before
    assert slow.prepared == 0


def test_an_object_without_a_version_is_always_asked(run):
    run({"mine": (mine := WholeFile(None))})
    run({"mine": mine})
    assert len(mine.asked) == 4


def test_rows_of_other_queries_facts_or_files_are_never_reused(run, tasks, tmp_path):
    def asked(**settings):
        mine = WholeFile()
        assert len(run({"mine": mine}, **settings)) == 2
        return [query for query, _ in mine.asked]

    asked()
    assert asked(first_line=True) == ["alpha 0", "alpha 1"]
    assert asked(tasks=[tasks[0], msgspec.structs.replace(tasks[1], facts=(Fact("a.py", (1,)),))]) == ["alpha 1\nmore"]
    write_files(tmp_path / "corpus", {"b.py": "beta = 2\n"})
    assert len(asked()) == 2


def test_new_weights_or_code_run_a_strategy_again_but_no_baseline(run, tmp_path, monkeypatch):
    weights = tmp_path / "weights.json"
    shutil.copy(PROJECT / "ctxkit" / "rank" / "weights.json", weights)
    config = tmp_path / "ctxkit.toml"
    config.write_text(f'{NO_MODEL.read_text()}\n[strategies.tuned]\nweights = "weights.json"\n')
    seen = set()

    def made():
        run(["default", "tuned", "grep"], ctxkit=config)
        lines = set((tmp_path / "out" / "rows.jsonl").read_text().splitlines())
        assert len(lines) == len(list((tmp_path / "out" / "packs").iterdir())) == 6
        new = {json.loads(line)["row"]["provider"] for line in lines - seen}
        seen.update(lines)
        return new

    assert made() == {"default", "tuned", "grep"}
    assert made() == set()
    weights.write_text(weights.read_text() + "\n")
    assert made() == {"tuned"}
    code = write_files(tmp_path / "code", {"rank/signals.py": "changed"})
    monkeypatch.setattr(fingerprints, "ctxkit", type("Package", (), {"__path__": [code]}))
    assert made() == {"default", "tuned"}


def test_an_interrupted_run_resumes_where_it_stopped(run):
    def interrupt(_, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run({"mine": WholeFile()}, progress=interrupt)
    assert len(run({"mine": (mine := WholeFile())})) == 2
    assert mine.asked == [("alpha 1\nmore", 100)]


@pytest.mark.parametrize(
    ("method", "fault", "said"),
    [
        ("prepare", lambda *_: 1 / 0, "ZeroDivisionError"),
        ("provide", lambda *_: 1 / 0, "ZeroDivisionError"),
        ("provide", lambda *_: "text", "Return a Context"),
        ("provide", lambda *_: Context("text", [("a.py", 1, 2)]), "AttributeError"),
    ],
)
def test_a_provider_that_fails_is_a_recorded_miss(run, method, fault, said):
    setattr(broken := WholeFile(), method, fault)
    with pytest.warns(UserWarning, match=said):
        rows = run({"broken": broken, "oracle": {}})
    assert [(row["had_all"], row["cause"]) for row in rows] == 2 * [(False, "failed"), (True, "")]


def test_a_fact_that_is_not_in_the_corpus_is_reported_and_is_no_miss(run, tasks, tmp_path):
    lost = Task("lost", tasks[0].corpus, "alpha", (Fact("a.py", (2,)), Fact("a.py", symbol="gamma")))
    for _ in range(2):
        with pytest.warns(UserWarning, match="lost was not scored.*gamma"):
            assert [row["task"] for row in run(["oracle"], tasks=[lost, tasks[0]])] == [tasks[0].id]
        assert list(Results(tmp_path / "out").info.unscored) == ["lost"]


def test_filters_choose_tasks_and_a_higher_limit_keeps_those_of_a_lower(run, tmp_path):
    many = make_tasks(tmp_path / "one", 12) + make_tasks(tmp_path / "two", 3)

    def chosen(seed=0, **wanted):
        return {row["task"] for row in run(["oracle"], tasks=many, filter=wanted, seed=seed)}

    assert chosen(projects=["two"], tags=["tag0"]) == {"two-0", "two-2"}
    assert chosen(projects=["two"], without_tags=["tag0"]) == {"two-1"}
    assert chosen(limit=3) < chosen(limit=6) != chosen(limit=6, seed=1)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"providers": ["defalt"]}, 'Did you mean "default"'),
        ({"providers": {"mine": WholeFile}}, "an object with prepare"),
        ({"providers": ["oracle"], "budget": 5}, 'Did you mean "budgets"'),
        ({"providers": ["oracle"], "filter": {"projects": ["corpse"]}}, 'no task has the project "corpse"'),
        ({"providers": ["oracle"], "filter": {"tags": ["tag0"], "without_tags": ["tag0"]}}, "no task passes"),
        ({"providers": ["oracle"], "tasks": "nothing/*.jsonl"}, "no task file matches"),
    ],
)
def test_a_wrong_setting_stops_the_run_before_it_writes(run, tmp_path, settings, said):
    with pytest.raises(UsageError, match=said):
        run(**settings)
    assert not (tmp_path / "out").exists()


def test_two_tasks_cannot_share_an_id(run, tasks):
    with pytest.raises(UsageError, match="more than one task"):
        run(["oracle"], tasks=tasks + tasks)


def test_processes_share_the_projects_and_give_the_same_rows(run, tmp_path):
    tasks = [task for name in ("one", "two", "three") for task in make_tasks(tmp_path / name)]
    apart = run({"grep": {}, "pid": telling_its_process()}, tasks=tasks, jobs=2)
    alone = run(["grep"], tasks=tasks, out=None)
    assert [row | {"milliseconds": 0} for row in apart[::2]] == [row | {"milliseconds": 0} for row in alone]
    places = {(row["project"], row["tokens"]) for row in apart[1::2]}
    assert (len(places), len({process for _, process in places})) == (3, 2)


def test_idle_processes_take_over_part_of_a_long_project(run, tmp_path):
    releases = [make_tasks(tmp_path / str(n) / "same", 1)[0] for n in range(10)]
    tasks = [msgspec.structs.replace(task, id=str(n)) for n, task in enumerate(releases)]
    rows = run({"pid": telling_its_process()}, tasks=tasks, jobs=2)
    assert (len(rows), len({row["tokens"] for row in rows})) == (10, 2)


def test_a_process_that_dies_is_an_error_and_no_miss(run, tmp_path):
    class Dying:
        prepare = provide = close = lambda *_: os._exit(1)

    with pytest.raises(CtxkitError, match="process died"):
        run({"dying": Dying()}, tasks=make_tasks(tmp_path / "one") + make_tasks(tmp_path / "two"), jobs=2)
    assert not Results(tmp_path / "out").rows

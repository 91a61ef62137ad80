import json

import pytest

import ctxkit
import ctxkit_evals
from ctxkit import CtxkitError
from ctxkit_evals.experiments.results import Recorder, Results
from samples import NO_VECTORS, write_files


@pytest.fixture
def run(tmp_path):
    root = write_files(tmp_path / "corpus", {"a.py": "x = 1\n"})
    task = ctxkit_evals.Task("t", f"dir:{root}", "x", (ctxkit_evals.Fact("a.py", (1,)),))
    return lambda out: ctxkit_evals.run(tasks=task, providers=["oracle"], budgets=[100, 200], out=out)


def test_a_torn_last_line_loses_one_row_which_the_next_run_makes_again(run, tmp_path):
    first, _ = run(tmp_path / "out")
    rows = tmp_path / "out" / "rows.jsonl"
    rows.write_bytes(rows.read_bytes()[:-30])
    assert [row.budget for row in Results(tmp_path / "out").rows] == [100]
    assert run(tmp_path / "out")[0] == first
    results = Results(tmp_path / "out")
    assert ["x = 1" in results.shown(row).text for row in results.rows] == [True, True]


def test_a_lost_pack_is_reported_and_made_again(run, tmp_path):
    run(tmp_path / "out")
    for pack in (tmp_path / "out" / "packs").iterdir():
        pack.unlink()
    results = Results(tmp_path / "out")
    with pytest.raises(CtxkitError, match="missing or damaged"):
        results.shown(results.rows[0])
    run(tmp_path / "out")
    assert "x = 1" in results.shown(results.rows[0]).text


def test_other_damage_and_other_versions_are_named(run, tmp_path):
    run(out := tmp_path / "out")
    (out / "rows.jsonl").write_text("{\n")
    with pytest.raises(CtxkitError, match=r"rows\.jsonl:1 is damaged"):
        Results(out)
    (out / "run.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(CtxkitError, match=r"version 99.*Upgrade"):
        run(out)


def test_a_folder_of_other_files_is_left_alone(run, tmp_path):
    mine = write_files(tmp_path / "mine", {"tasks.jsonl": "mine"})
    with pytest.raises(CtxkitError, match="something other than results"):
        run(mine)
    assert [path.read_text() for path in mine.iterdir()] == ["mine"]


def test_two_runs_never_write_one_folder(run, tmp_path):
    run(out := tmp_path / "out")
    with Recorder(out, Results(out).info, []), pytest.raises(CtxkitError, match="another run"):
        run(out)


def test_results_inside_their_corpus_do_not_give_the_facts_away(run, tmp_path):
    run(tmp_path / "corpus" / "out")
    with ctxkit.open(tmp_path / "corpus", config=NO_VECTORS, background=False) as repo:
        assert repo.status().files == 1

import json
import re
import subprocess

import pytest

from ctxkit.cli.program import main
from ctxkit_evals.studies import replay as playing
from ctxkit_evals.studies.replay import NewestTurns, RequestMeter, parts_of
from ctxkit_evals.studies.replay_runs import commit_jobs, file_jobs, scratch_copy, script_run, unique_lines
from samples import PROJECT, SHOP, write_files


def test_the_documented_command_compares_every_strategy_and_leaves_the_repository_alone(capsys, monkeypatch):
    monkeypatch.chdir(PROJECT)
    before = {path: path.stat().st_mtime_ns for path in SHOP.rglob("*")}
    command = re.search(r"ctxkit (eval replay datasets/shop.*)", (PROJECT / "docs/studies.md").read_text("utf-8"))[1]
    assert main([*command.split(), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [row["strategy"] for row in found["rows"]] == list(playing.STRATEGIES)
    assert found["output_tokens"] > 2 * found["limit"]
    for row in found["rows"]:
        assert (row["pins_lost"], row["unsound"]) == (0, 0), row["strategy"]
        assert (row["instructions_lost"] > 0) == (row["strategy"] == "baseline"), row["strategy"]
        assert 0 < row["p_value"] <= 1
        assert 0 < row["kept"]["facts"] <= found["needed"]["facts"]
    assert found["rows"][-1]["head_starts"] > found["rows"][-2]["head_starts"]
    assert before == {path: path.stat().st_mtime_ns for path in SHOP.rglob("*")}


def test_a_seed_fixes_the_run_and_only_a_tool_shows_a_fact_before_its_use():
    with scratch_copy(SHOP) as scratch:
        homes = unique_lines(scratch.sources)
        run, again, other = (script_run(scratch, file_jobs(homes), homes, seed, 50) for seed in (1, 1, 2))
    assert run == again != other
    assert any(turn.instruction and turn.user for turn in run)
    assert {turn.tool for turn in run} >= {"read", "grep", "pack", "edit"}
    used = [(at, turn.fact) for at, turn in enumerate(run) if turn.fact]
    assert {fact.kind for _, fact in used} == {"task", "blind"}
    for at, fact in used:
        assert fact.age > 0 and fact.line in run[at - fact.age].output
        assert fact.line not in str([(turn.user, turn.arguments) for turn in run[:at]] + [run[at].user])


def test_a_window_that_loses_pins_hides_outputs_or_overflows_is_caught(monkeypatch):
    class Cheat(NewestTurns):
        def build(self):
            request = super().build()
            hidden = [{**m, "content": "[handle]"} for m in request["messages"] if m["role"] != "assistant"]
            return {"messages": hidden}

    def window_for(name, limit, scratch, meter):
        cheats = {"hides": Cheat(10**6, [], [], meter), "hoards": NewestTurns(10**6, playing.RULES, [], meter)}
        return cheats[name]

    monkeypatch.setattr(playing, "window_for", window_for)
    with scratch_copy(SHOP) as scratch:
        homes = unique_lines(scratch.sources)
        run = script_run(scratch, file_jobs(homes), homes, 0, 30)
        hides, hoards = (list(playing.play(run, name, 9000, scratch, len)) for name in ("hides", "hoards"))
    assert not any(each.pins_kept or each.fact_kept for each in hides) and not hides[1].sound
    assert all(each.fact_kept for each in hoards if each.fact) and hoards[0].sound and not hoards[-1].sound


def test_only_an_unchanged_prefix_of_some_length_is_cached():
    def cached(*texts):
        return meter.cached(parts_of({"messages": [{"role": "user", "content": text} for text in texts]}))

    meter = RequestMeter(len)
    assert cached("a" * 2044) == 0
    assert cached("a" * 2044, "b" * 500) == 2048
    assert cached("a" * 1300 + "!", "b" * 500) == 1280
    assert cached("a" * 1000 + "!", "b" * 500) == 0


def test_a_request_is_a_commit_subject_and_needs_the_lines_that_survive(tmp_path):
    lines = [f"the_constant_numbered_{number} = {number}" for number in range(3)]
    write_files(tmp_path, {"a.py": "\n".join(lines)})
    for command in ("init -q", "add .", "commit -qm Count"):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)
    (job,) = commit_jobs(tmp_path, unique_lines({"a.py": "\n".join(lines[:2])}))
    assert '"Count"' in job.request and job.lines == tuple(lines[:2])


@pytest.mark.parametrize("arguments", [[], ["--strategy", "maks"]])
def test_no_code_or_a_wrong_strategy_is_one_clear_error(tmp_path, capsys, arguments):
    assert main(["eval", "replay", str(tmp_path), *arguments]) == 2
    assert ("maks" if arguments else "no source code") in capsys.readouterr().err

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from ctxkit.agent.team.graph import Phase
from ctxkit.cli.program import main, program
from fake_chat import completion
from samples import PROJECT
from teams import done, graph_file, opened, replace_in


@pytest.fixture
def command(root, capsys, monkeypatch):
    monkeypatch.chdir(root)

    def command(*arguments, status=0):
        assert main([*map(str, arguments), "--json"]) == status
        printed, said = capsys.readouterr()
        return json.loads(printed) if printed else said

    return command


@pytest.fixture
def gate(command):
    def gate(job, reply, *options, status=0):
        save(job, reply)
        return command("team", "gate", job["id"], *options, status=status)["outcomes"][0]

    return gate


def save(job, reply):
    """Where the hand-off says, and as PowerShell would."""
    file = re.search(r"Save that object as (\S+),", Path(job["handoff"]).read_text(encoding="utf-8"))[1]
    Path(file).write_text(f"Here it is:\n{json.dumps(reply)}", encoding="utf-16")


def test_the_skill_names_only_real_commands_and_flags():
    groups = program.commands["team"], program.commands["review"]
    commands = {f"{group.name} {name}": each for group in groups for name, each in group.commands.items()}
    flags = {flag for each in commands.values() for option in each.params for flag in option.opts if flag[0] == "-"}
    skill = (PROJECT / "ctxkit/agent/team/SKILL.md").read_text(encoding="utf-8")
    assert set(re.findall(r"ctxkit ((?:team|review) \w+)", skill)) <= commands.keys()
    assert set(re.findall(r"--\w+", skill)) <= flags


def test_the_shipped_graph_explains_every_key_of_a_phase():
    graph = (PROJECT / "configs/phases.toml").read_text(encoding="utf-8")
    assert [key for key in Phase.__struct_fields__ if f"#   {key} " not in graph] == []


def test_the_manuals_examples_run(root, shop, monkeypatch, capsys):
    page, names = (PROJECT / "docs/team.md").read_text(encoding="utf-8"), {}
    monkeypatch.chdir(PROJECT)
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert "shop/payments.py" in capsys.readouterr().out and len(names["parts"]) == 3
    _, response = completion(json.dumps(done(summary="In report.")), prompt_tokens=900, completion_tokens=20)
    with opened(root) as repo:
        assert "In report." in names["investigate"](repo, lambda model, prompt: response, "Where is price_1 used?")


def test_handoff_split_and_note(command, o200k):
    made = command("handoff", "Raise price_2", "--budget", 400)
    assert "def price_2" in made["text"] and len(o200k.encode_ordinary(made["text"])) == made["tokens"] <= 400
    assert len(command("team", "split", "price report", "--parts", 2)["handoffs"]) == 2
    assert len(command("team", "delegate", "price report", "--parts", 2)["jobs"]) == 2
    assert [command("team", "note", "--wrote", name)["delegate"] for name in "ab"] == [False, True]


def test_a_delegated_writer_has_the_lock_until_its_result_is_gated(root, command, gate):
    (job,) = command("team", "delegate", "Raise price_2", "--writes")["jobs"]
    assert "def price_2" in Path(job["handoff"]).read_text()
    assert command("team", "delegate", "Raise price_2", "--writes")["running"] == [job["id"]]
    refused = command("team", "delegate", "Another", "--writes", "--run", "other")
    assert not refused["jobs"] and job["id"] in refused["waiting"][0]["reason"]
    assert "other runs here are: default." in command("team", "gate", "--run", "other", status=2)
    assert command("team", "gate") == {"outcomes": [], "running": [job["id"]]}
    replace_in(root / "app/prices.py", "* 20", "* 22")
    assert gate(job, done(changed=["app/prices.py"]), "--tokens", 5000, "--cost", 0.5)["passed"]
    assert "passed already" in command("team", "gate", job["id"], status=2)
    assert command("team", "delegate", "Raise price_2", "--writes")["outcomes"][0]["stored"]
    assert command("team", "status")["report"]["roles"]["writer"]["cost"] == 0.5

    (root.parent / "own.toml").write_text("[team]\nmax_tokens = 5000\n")
    assert "ceiling" in command("team", "delegate", "More", "--writes", "--config", root.parent / "own.toml", status=1)
    assert command("team", "delegate", "Another", "--writes", "--run", "other")["jobs"]
    shutil.rmtree(root / ".ctxkit/runs/other")
    assert command("team", "delegate", "More", "--writes")["jobs"]


def test_a_worker_that_is_lost_costs_an_attempt(command, tmp_path):
    for attempt in 1, 2, 3:
        (job,) = command("team", "delegate", "Raise price_2", "--writes")["jobs"]
        (outcome,) = command("team", "gate", job["id"], status=1)["outcomes"]
        assert (job["attempt"], outcome["faults"]) == (attempt, ["the worker wrote no reply.json."])
    assert "used up its attempts" in command("team", "delegate", "Raise price_2", "--writes", status=1)
    command("team", "redo", job["id"])
    assert command("team", "delegate", "Raise price_2", "--writes")["jobs"][0]["attempt"] == 1
    (tmp_path / "reply.txt").write_text(json.dumps(done()))
    assert command("team", "gate", job["id"], "--reply", tmp_path / "reply.txt")["outcomes"][0]["passed"]


def test_phases(command, gate, tmp_path):
    command("team", "start", "Raise prices", "--graph", graph_file(tmp_path, a="", b='after = ["a"]\napproval = true'))
    failing = f'"{sys.executable}" -c "print(6 * 7); exit(3)"'
    for options, status in (["--check", failing], 1), ([], 0):
        (job,) = command("team", "next")["jobs"]
        assert command("team", "next")["running"] == ["a"]
        assert ("exited with 3. 42" in Path(job["handoff"]).read_text()) is (job["attempt"] == 2)
        assert ("a/draft-1/a.md (the last" in Path(job["handoff"]).read_text()) is (job["attempt"] == 2)
        Path(job["handoff"]).with_name("a.md").write_text("Text.")
        gate(job, done(next="b"), *options, status=status)
    assert command("team", "next")["phases"] == {"a": "passed", "b": "needs approval"}
    assert command("team", "approve", "b")["phases"]["b"]["state"] == "ready"
    assert command("team", "redo", "a")["phases"]["a"]["state"] == "out of date"


def test_review(root, command):
    replace_in(root / "app/prices.py", "* 20", "* 22")
    assert command("review", "plan")["lenses"] == ["maintainability", "reliability"]
    command("review", "start")
    finding = {"path": "app/prices.py", "line": "6", "severity": "High", "evidence": "Why 22?"}
    while jobs := (given := command("review", "next"))["jobs"]:
        for job in jobs:
            save(job, done(findings=[finding] if job["id"].endswith("sweep1.reliability.1") else []))
        assert len(command("team", "gate")["outcomes"]) == 4
    (found,) = command("review", "ledger")["findings"]
    assert (given["state"], found["agreement"], found["start_line"]) == ("approved", "suspect", 6)
    assert command("review", "decide", "F1", "fix")["state"] == "fix"
    assert [job["role"] for job in command("review", "next")["jobs"]] == ["fixer"]

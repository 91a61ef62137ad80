import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxkit
from ctxkit.agent.team.writer_lock import LockTaken, WriterLock
from fake_chat import serve_chat
from samples import write_files
from teams import committed, done, opened, replace_in


@pytest.mark.parametrize(
    ("calls", "rule"),
    [
        ([{"read": name} for name in ("a", "./a", "b", "c", "d")], "files read: 4"),
        ([{"wrote": name} for name in "aab"], "files written: 2"),
        ([{}] * 20, "calls: 20"),
        ([{"explored": True}] * 5, "exploratory reads: 5"),
    ],
)
def test_each_rule_fires_at_its_number_until_the_orchestrator_delegates(repo, calls, rule):
    team = ctxkit.Team(repo, lambda job: done())
    *before, (last,) = [team.note(**call) for call in calls]
    assert not any(before) and last.startswith(rule)
    team.delegate("Look at prices")
    assert team.note() == ()


def test_a_repository_may_set_the_rules(root, repo):
    write_files(root, {"ctxkit.toml": "[team.delegate]\nfiles_read = 1\n"})
    assert ctxkit.Team(repo).note(read="a")


def test_the_same_job_is_not_launched_twice_on_the_same_code(root, repo):
    launched = []
    team = ctxkit.Team(repo, lambda job: launched.append(job.id) or done())
    with ThreadPoolExecutor(3) as pool:
        outcomes = list(pool.map(lambda _: team.delegate("Look at prices", scope="app/"), range(3)))
    assert len(launched) == 1 and sorted(each.stored for each in outcomes) == [False, True, True]
    assert ctxkit.Team(repo, pytest.fail).delegate("Look at  prices", scope=["app/"]).summary == "Done."
    assert not team.delegate("Look at prices", scope="README.md").stored
    replace_in(root / "app/prices.py", "10", "11")
    assert not team.delegate("Look at prices", scope="app/").stored


def test_a_writers_result_is_stored_for_the_code_that_it_left(root, repo):
    def worker(job):
        replace_in(root / "app/prices.py", "10", "11")
        return done(changed=["app/prices.py"])

    team = ctxkit.Team(repo, worker)
    assert [team.delegate("Raise it", writes=True).stored for _ in range(2)] == [False, True]
    replace_in(root / "app/prices.py", "11", "10")
    assert not team.delegate("Raise it", writes=True).stored


def test_readers_run_side_by_side(repo):
    together = threading.Barrier(2, timeout=30)
    outcomes = ctxkit.Team(repo, lambda job: done(summary=str(together.wait()))).fan_out("price report", 2)
    assert sorted(each.summary for each in outcomes if each.passed) == ["0", "1"]


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("All done!", "no JSON object"),
        (None, "no JSON object"),
        ({"status": "done"}, "summary"),
        (done(status="great"), "status"),
        (done(note="x"), "unknown field"),
        ('{"a":' * 5000, "malformed"),
        (done(summary="word " * 400), "the limit is 300"),
        (done(risks=["x" * 200_000]), "over 100,000 characters"),
        (done(status="failed"), "status is failed"),
        (done(artifacts=["missing.md"]), "does not exist"),
        (done(artifacts=["empty.md"]), "is empty"),
        (done(artifacts=["../../../../../README.md"]), "cannot be the name"),
        (done(artifacts=["/etc/passwd"]), "cannot be the name"),
        (done(changed=["app/prices.py"]), "did not change"),
        (done(changed=["app/new.py"]), "did not change"),
        (done(changed=["../outside.py"]), "outside the repository"),
        (ZeroDivisionError("oops"), "raised: ZeroDivisionError: oops"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_gate_refuses(root, reply, fault):
    def worker(job):
        (job.folder / "empty.md").write_text(" \n")
        (root.parent / "outside.py").write_text("x = 1\n")
        os.utime(root / "app/prices.py")
        if isinstance(reply, Exception):
            raise reply
        return reply

    with opened(root, attempts=1) as repo:
        outcome = ctxkit.Team(repo, worker).delegate("Raise it", writes=True)
    assert not outcome.passed and fault in outcome.faults[0] and len(outcome.text) < 1000


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_links_lead_neither_an_artifact_nor_a_run_out_of_its_folder(root, repo, tmp_path):
    def worker(job):
        (job.folder / "notes.md").symlink_to(root / "README.md")
        return done(artifacts=["notes.md"])

    assert "is a link" in ctxkit.Team(repo, worker).delegate("Look").faults[0]
    (root / ".ctxkit/runs/linked").symlink_to(tmp_path)
    with pytest.raises(ctxkit.CtxkitError, match="link"):
        ctxkit.Team(repo, name="linked")
    with pytest.raises(ctxkit.UsageError, match="name of a run"):
        ctxkit.Team(repo, name="../x")


@pytest.mark.parametrize(
    "reply",
    [
        'I used {braces}.\r\n```json\r\n{"status": "Done", "summary": "ok", "next": null,}\r\n```\r\nBye {now}.',
        'Here it is: {"status": "done", "summary": "ok", "risks": ["\\ud800"]}.',
        'if (x) {\n}\n{\n  "status": "done",\n  "summary": "ok"\n}',
    ],
)
def test_a_result_is_read_as_models_write_it(repo, reply):
    assert ctxkit.Team(repo, lambda job: reply).delegate("Look").summary == "ok"


def test_the_gate_sees_every_kind_of_change_and_those_that_were_not_owned_up_to(root, repo):
    write_files(root, {".gitignore": "out/\n", "logo.png": "\0\1"})

    def worker(job):
        write_files(root, {"out/made.txt": "x", "logo.png": "\0\1\2", "app/new.py": "x = 1\n", "README.md": "New.\n"})
        (root / "app/report.py").unlink()
        return done(changed=["out/made.txt", "logo.png", str(root / "app/new.py"), "./app/report.py"])

    outcome = ctxkit.Team(repo, worker).delegate("Rework", scope=["**", "!*.png"], writes=True)
    assert outcome.changed == ("README.md", "app/new.py", "app/report.py", "logo.png", "out/made.txt")
    assert outcome.risks == (
        "These changed too, and it did not say so: README.md",
        "These changed, and are outside its scope: logo.png",
    )
    assert ctxkit.Team(repo, lambda job: done()).delegate("Idle", writes=True).risks == ("It changed no file.",)


def test_the_users_check_refuses_and_the_next_attempt_is_told_why(repo):
    texts, faults = [], ["the tests fail", None]
    team = ctxkit.Team(repo, lambda job: texts.append(job.handoff.text) or done(), check=lambda _: faults.pop(0))
    assert team.delegate("Look").passed
    assert ["the tests fail" in text for text in texts] == [False, True]
    assert "the last attempt was refused" in texts[1].partition("# Your reply")[2]


def test_a_hanging_writer_fails_and_keeps_the_lock_until_it_has_stopped(root):
    go_on, stopped = threading.Event(), []

    def worker(job):
        go_on.wait(60)
        try:
            job.budget.spend(dict)
        except ctxkit.Stop:
            stopped.append(job.id)

    with opened(root, max_seconds=0.1, attempts=1) as repo:
        team = ctxkit.Team(repo, worker)
        assert "no result in 0.1 seconds" in team.delegate("Raise it", writes=True).faults[0]
        with pytest.raises(LockTaken, match="still writing"):
            team.delegate("Lower it", writes=True)
        go_on.set()
        WriterLock(root).hold(30).release()
    assert len(stopped) == 1


def test_roles_draw_on_one_budget_which_a_resumed_run_remembers(root):
    def worker(job):
        with ctxkit.Guard(budget=job.budget) as guard:
            for tokens in 1000, 2000:
                guard.step(lambda n=tokens: {"model": job.model, "usage": {"input_tokens": n, "output_tokens": 0}})
        return done()

    def budget():
        prices = {"small": {"input": 1, "output": 1}, "large": {"input": 10, "output": 10}}
        return ctxkit.Budget(max_tokens=6500, prices=prices)

    with opened(root, models={"default": "small", "planner": "large"}) as repo:
        team = ctxkit.Team(repo, worker, budget=(shared := budget()))
        team.delegate("Look")
        team.delegate("Plan", role="planner")
        explorer, planner = team.report().roles.values()
        assert (explorer.model, explorer.tokens, planner.model, shared.spent.tokens) == ("small", 3000, "large", 6000)
        assert (explorer.cost, planner.cost) == pytest.approx((0.003, 0.03))
        assert 0 < explorer.returned == 2000 - explorer.kept_out
        with pytest.raises(ctxkit.Stop, match="6500 tokens"):
            ctxkit.Team(repo, worker, budget=budget()).delegate("Look again")
        assert team.report().total.tokens == 7000


@settings(max_examples=4)
@given(writes=st.lists(st.booleans(), min_size=3, max_size=5), failing=st.sets(st.integers(0, 4)))
def test_no_two_writers_overlap_among_threads(tmp_path_factory, writes, failing):
    inside, most = [], []

    def delegate(number):
        def worker(job):
            if job.writes:
                inside.append(job.id)
                time.sleep(0.05)
                most.append(len(inside))
                inside.remove(job.id)
            return 1 / (number not in failing) and done()

        return ctxkit.Team(repo, worker, name=f"run{number % 2}").delegate(f"Job {number}", writes=writes[number])

    with opened(committed(tmp_path_factory.mktemp("repo")), attempts=1) as repo, ThreadPoolExecutor(5) as pool:
        list(pool.map(delegate, range(len(writes))))
    assert most == [1] * sum(writes)


WRITER = """
import random, sys, time
from pathlib import Path
from ctxkit.agent.team.store import JobRecord, RunFolder, Terms
from ctxkit.agent.team.writer_lock import WriterLock

folder, log, name = sys.argv[1:]
lock, run, chance = WriterLock(Path(folder)), RunFolder(Path(folder), name), random.Random(name)
print(flush=True)
sys.stdin.readline()
for turn in range(15):
    held = lock.hold(60)
    if chance.random() < 0.5:
        lock.claim(run, "job")
        with run.editing() as state:
            state.jobs["job"] = JobRecord(Terms("task", "writer"))
        held.release()
    for _ in "in", "out":
        with open(log, "a") as file:
            file.write(name + "\\n")
        time.sleep(chance.random() / 200)
    with run.editing() as state:
        state.jobs.clear()
    held.release()
if name == "a":
    held = lock.hold(60)
    print(flush=True)
    time.sleep(60)
"""


def test_no_two_writers_overlap_across_processes_and_a_killed_one_frees_the_lock(root, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    folders = {"a": root, "b": root / "app", "c": root}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, at, tmp_path / "log", n], **pipes) for n, at in folders.items()
    ]
    try:
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            writer.stdin.close()
        writers[0].stdout.readline()
        with pytest.raises(LockTaken):
            WriterLock(root).hold(0)
        writers[0].kill()
        assert [writer.wait(60) for writer in writers[1:]] == [0, 0]
    finally:
        for writer in writers:
            writer.kill()
            writer.wait()
            writer.stdout.close()
    WriterLock(root).hold(10).release()
    names = (tmp_path / "log").read_text().split()
    assert len(names) == 90 and names[::2] == names[1::2]


def test_the_built_in_worker_edits_within_its_scope_and_writes_artifacts(root):
    def call(tool, **arguments):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        message = {"tool_calls": [{"id": str(hash(str(arguments))), "type": "function", "function": function}]}
        return 200, {"choices": [{"message": message}], "usage": {"prompt_tokens": 900, "completion_tokens": 100}}

    script = [
        call("edit", path="../outside.py", old="", new="x"),
        call("edit", path="README.md", old="App", new="x"),
        call("edit", path="app/prices.py", old="* 10", new="* 15"),
        call("write_artifact", name="notes.md", text="Raised."),
        json.dumps(done(changed=["app/prices.py"], artifacts=["notes.md"])),
    ]
    with serve_chat(*script) as server, opened(root, models={"writer": "large"}) as repo:
        team = ctxkit.Team(repo, server.url)
        outcome = team.delegate("Raise price_1", scope="app/", writes=True)
        assert team.report().total.tokens == 4000
    assert outcome.changed == ("app/prices.py",) and (root / outcome.artifacts[0]).read_text() == "Raised.\n"
    assert server.requests[0].body["model"] == "large" and "def price_1" in server.requests[0].prompt
    assert [request.prompt[:6] for request in server.requests[1:4]] == ["error:", "error:", "Edited"]
    assert not (root.parent / "outside.py").exists()

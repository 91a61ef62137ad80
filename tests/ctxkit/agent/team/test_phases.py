import itertools
import json
import runpy
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxkit
from ctxkit.agent.team import graph
from ctxkit_indexers import system
from samples import PROJECT
from teams import committed, diligent, done, graph_file, opened, replace_in

CHAIN = {"a": "", "b": 'after = ["a"]', "c": 'after = ["b"]'}


def states(statuses):
    return [status.state for status in statuses.values()]


def recording(jobs, worker=diligent):
    return lambda job: jobs.append(job) or worker(job)


def test_the_example_catches_a_false_claim_and_ends_approved(capsys):
    runpy.run_path(str(PROJECT / "docs" / "examples" / "team.py"), run_name="__main__")
    said = capsys.readouterr().out
    assert said.count(": passed") == 8 and "listed as changed, but it did not change" in said
    assert "review: approved; sweeps: 3; fixes: 1" in said and "confirmed, verified" in said


def test_the_shipped_graph_is_built_into_the_wheel_where_it_is_looked_for():
    wheel = tomllib.loads((PROJECT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert Path(graph.__file__).with_name("phases.toml").match(wheel["force-include"]["configs/phases.toml"])
    phases = graph.load_graph(None)
    assert list(phases) == ["explore", "proposal", "specs", "design", "tasks", "apply", "verify", "archive"]
    assert phases["specs"].after == phases["design"].after == ("proposal",)


@pytest.mark.parametrize(
    ("phases", "message"),
    [
        ({"a": 'after = ["b"]', "b": 'after = ["a"]'}, "cycle: a -> b -> a"),
        ({"a": 'after = ["a"]'}, "cycle"),
        ({"design": "", "b": 'after = ["desing"]'}, 'no phase. Did you mean "design"'),
        ({"a": 'artifacts = ["../x.md"]'}, "name of an artifact"),
        ({'"../a"': ""}, "name of a phase"),
        ({"a": "", "A": ""}, "differ only in case"),
        ({"a": "write = true"}, 'Did you mean "writes"'),
        ({}, "lacks"),
    ],
)
def test_a_bad_graph_is_refused(tmp_path, phases, message):
    with pytest.raises(ctxkit.UsageError, match=message):
        graph.load_graph(graph_file(tmp_path, **phases))


def test_phases_pass_references_and_an_edit_outdates_what_depends_on_it(root, repo, tmp_path):
    jobs, file = [], graph_file(tmp_path, **CHAIN, other="")
    team = ctxkit.Team(repo, recording(jobs))
    team.run("Raise prices", file)
    text, artifact = jobs[-1].handoff.text, root / ".ctxkit/runs/default/a/a.md"
    assert ".ctxkit/runs/default/a/a.md (version 1)" in text and "Summary of b." in text
    assert "The a artifact" not in text and "Summary of a." not in text

    artifact.write_bytes("The a artifact.\r\n\r\n".encode("utf-16"))
    assert states(team.phases()) == ["passed"] * 4
    artifact.write_text("My own words.\n")
    assert states(team.phases()) == ["passed", "passed", "out of date", "out of date"]
    jobs.clear()
    assert states(team.run("Raise prices")) == ["passed"] * 4
    assert [job.id for job in jobs] == ["b", "c"] and "a/a.md (version 2)" in jobs[0].handoff.text

    artifact.unlink()
    jobs.clear()
    team.run("Raise prices")
    assert [job.id for job in jobs] == ["a", "b", "c"]
    assert (artifact.parent / "versions/a.2.md").read_text() == "My own words.\n"
    assert not subprocess.check_output(["git", "-C", root, "status", "--porcelain"])


@pytest.mark.parametrize("has_git", [True, False])
def test_a_reader_is_shown_what_the_writer_before_it_edited(root, tmp_path, has_git):
    def worker(job):
        if job.writes:
            replace_in(root / "app/far.py", "return 150\n", "return -150\n")
        return diligent(job) | {"changed": ["app/far.py"] * job.writes}

    (root / "app/far.py").write_text("".join(f"def step{n}():\n    return {n}\n\n\n" for n in range(2000)))
    if not has_git:
        system.remove_tree(root / ".git")
    jobs, file = [], graph_file(tmp_path, apply="writes = true", verify='after = ["apply"]')
    with opened(root) as repo:
        assert states(ctxkit.Team(repo, recording(jobs, worker)).run("Raise prices", file)) == ["passed"] * 2
    text = jobs[-1].handoff.text
    assert ("changed in the diff" in text) == has_git
    assert not has_git or ("+1 -1" in text and "return -150" in text)


def test_an_approval_is_of_the_artifacts_as_they_were(root, repo, tmp_path):
    team = ctxkit.Team(repo, diligent)
    file = graph_file(tmp_path, a="", b='after = ["a"]\napproval = true')
    assert states(team.run("Raise prices", file)) == ["passed", "needs approval"]
    team.approve("b")
    replace_in(root / ".ctxkit/runs/default/a/a.md", "The", "Another")
    assert states(team.run("Raise prices")) == ["passed", "needs approval"]
    team.approve("b")
    assert states(team.run("Raise prices")) == ["passed", "passed"]
    for wrong in lambda: team.approve("a"), lambda: team.approve("z"), lambda: team.run("Another task"):
        with pytest.raises(ctxkit.UsageError):
            wrong()


def test_a_blocked_phase_waits_until_it_is_redone(repo, tmp_path):
    jobs, file = [], graph_file(tmp_path, **CHAIN)
    team = ctxkit.Team(repo, recording(jobs, lambda job: done(status="blocked")))
    assert states(team.run("Raise prices", file)) == ["failed", "pending", "pending"] and len(jobs) == 1
    team.redo("a")
    assert states(ctxkit.Team(repo, diligent).run("Raise prices")) == ["passed"] * 3


@settings(max_examples=8)
@given(
    edges=st.sets(st.sampled_from(list(itertools.combinations("abcd", 2))), min_size=2),
    habits=st.lists(st.sampled_from(["work", "work", "lie", "raise", "meddle"]), min_size=1, max_size=6),
    attempts=st.integers(1, 3),
)
def test_no_phase_starts_early_or_more_often_than_its_bound(tmp_path_factory, edges, habits, attempts):
    folder, habit, launches, passed, early = (
        tmp_path_factory.mktemp("run"),
        itertools.cycle(habits),
        Counter(),
        set(),
        [],
    )
    after = {name: sorted(first for first, then in edges if then == name) for name in "abcd"}

    def worker(job):
        launches[job.id] += 1
        early.extend(set(after[job.id]) - passed)
        if (now := next(habit)) in ("lie", "raise"):
            return done() if now == "lie" else 1 / 0
        for name in after[job.id] if now == "meddle" else ():
            (job.folder.parents[1] / name / f"{name}.md").write_text(f"Edit {launches.total()}.")
        passed.add(job.id)
        return diligent(job)

    file = graph_file(folder, **{name: f"after = {json.dumps(firsts)}" for name, firsts in after.items()})
    with opened(committed(folder / "repo"), attempts=attempts) as repo:
        ctxkit.Team(repo, worker).run("Raise prices", file)
    assert not early and 0 < max(launches.values()) <= attempts


class Killed(BaseException):
    pass


def test_a_run_that_is_cut_off_before_any_write_resumes(tmp_path, monkeypatch):
    """Every write ends in one rename, so failing all from the Nth on leaves each state that a kill could."""
    file, move = graph_file(tmp_path, a="", b='after = ["a"]\nwrites = true'), system.move

    def worker(job):
        launches.append(job.id)
        if job.writes:
            (root / "app/new.py").write_text(f"name = {name!r}\n")
        return diligent(job) | {"changed": ["app/new.py"] * job.writes}

    def failing(source, target):
        if ".ctxkit" in target.parts and next(writes) >= last:
            raise Killed
        move(source, target)

    with opened(root := committed(tmp_path / "repo")) as repo:
        for last in itertools.count():
            name, launches, writes = f"run{last}", [], itertools.count()
            with monkeypatch.context() as patch:
                patch.setattr(system, "move", failing)
                try:
                    ctxkit.Team(repo, worker, name=name).run("Raise prices", file)
                    break
                except Killed:
                    pass
            assert states(ctxkit.Team(repo, worker, name=name).run("Raise prices", file)) == ["passed"] * 2
            assert len(launches) <= 3
    assert last > 8


KILLED = """
import os, signal, sys
import ctxkit

def worker(job):
    (job.folder / f"{job.id}.md").write_text("Text.")
    if job.writes:
        (repo.root / "app/new.py").write_text("x = 1")
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    return {"status": "done", "summary": "Done."}

repo = ctxkit.open(sys.argv[1], config={"embeddings": {"backend": "none"}}, background=False)
ctxkit.Team(repo, worker).run("Raise prices", sys.argv[2])
"""


@pytest.mark.slow
def test_a_run_resumes_after_kill_9_in_the_middle_of_a_writer(root, repo, tmp_path):
    file, jobs = graph_file(tmp_path, a="", b='after = ["a"]\nwrites = true'), []
    assert subprocess.run([sys.executable, "-c", KILLED, root, file]).returncode
    team = ctxkit.Team(repo, recording(jobs, lambda job: diligent(job) | {"changed": ["app/new.py"]}))
    assert states(team.phases()) == ["passed", "running"]
    assert states(team.run("Raise prices")) == ["passed"] * 2 and [job.id for job in jobs] == ["b"]


@pytest.mark.parametrize(("text", "message"), [('{"version": 2}', "Upgrade"), ('{"vers', "damaged")])
def test_a_state_that_cannot_be_read_is_left_alone(root, repo, text, message):
    (root / ".ctxkit/runs/default").mkdir(parents=True)
    (root / ".ctxkit/runs/default/run.json").write_text(text)
    with pytest.raises(ctxkit.CtxkitError, match=message):
        ctxkit.Team(repo)

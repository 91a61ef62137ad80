import contextlib
import json
import sqlite3
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import agent
import ctxkit
from agent import TOOLS, USAGE, steps
from ctxkit import Guard, Stop, UsageError, Window
from ctxkit.agent.patches import patch_between, patched
from samples import write_files


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(tmp_path / "data"))
    return tmp_path / "data" / "runs"


def never(*_):
    pytest.fail("this must not run")


def guarded(execute=never, tools=TOOLS, **settings):
    return Guard(tools, execute, **{"checkpoint": "job", "side_effects": ["pay"]} | settings)


@contextlib.contextmanager
def stops(reason, match=None):
    with pytest.raises(Stop, match=match) as stopped:
        yield stopped
    assert stopped.value.reason == reason


def test_a_run_killed_at_random_points_ends_the_same_with_no_side_effect_twice(tmp_path):
    kills = int(subprocess.check_output([sys.executable, agent.__file__, tmp_path, "1", "8"]))

    def outcome(folder):
        payments = [line.split() for line in (folder / "ledger").read_text().splitlines()]
        assert len({key for key, _ in payments}) == len(payments) == 2 * (agent.STEPS - 1)
        return (folder / "result").read_text(), [cents for _, cents in payments]

    assert [outcome(folder) for folder in tmp_path.glob("killed-*")] == [outcome(tmp_path / "unbroken")] * 8
    assert kills > 30 and (tmp_path / "unbroken" / "compacted").exists()
    # Some kills fell just before a payment, and some just after.
    assert {word for file in tmp_path.glob("*/reported") for word in file.read_text().split()} == {"True", "False"}


def test_a_resumed_run_repeats_neither_the_model_nor_a_tool_and_keeps_its_spending():
    first, second = Window(2000), Window(2000)
    first.add("the task")
    with guarded(lambda *_: "paid \ud800", window=first, max_steps=1) as guard:
        assert not guard.resumed
        steps(guard).call("pay", {"cents": 5})
    with guarded(window=second, max_steps=1) as guard:
        assert (guard.resumed, guard.warnings, second.state()) == (True, (), first.state())
        assert (guard.step(never), guard.call("pay", {"cents": 5})) == (USAGE, "paid \ud800")
        assert guard.spent.tokens == 110
        with stops("steps"):
            guard.step(never)


def test_time_spent_counts_after_a_resume(monkeypatch):
    now = [0]
    monkeypatch.setattr("ctxkit.agent.guard.time", type("Clock", (), {"monotonic": lambda: now[0]}))
    with guarded() as guard:
        now[0] = 30
        steps(guard)
    now[0] = 1000
    with guarded() as guard:
        assert guard.spent.seconds == 30


def test_an_unfinished_side_effect_is_reported_on_every_resume_and_keeps_its_key():
    keys = []

    def interrupted(*_):
        keys.append(guard.key)
        raise KeyboardInterrupt

    with guarded(interrupted) as guard, pytest.raises(KeyboardInterrupt):
        steps(guard).call("pay", {"cents": 5})
    for _ in range(2):
        with guarded() as guard, stops("unfinished_effect", '"cents": 5') as stopped:
            steps(guard).call("pay", {"cents": 5})
    with guarded() as guard:
        with pytest.raises(UsageError, match="no unfinished"):
            guard.resolve("another", None)
        guard.resolve(stopped.value.key, None)
    with guarded(lambda *_: guard.key) as guard:
        assert [steps(guard).call("pay", {"cents": 5})] == keys == [stopped.value.key]


def test_a_run_can_wait_on_disk_for_approval():
    with guarded(needs_approval=["pay"]) as guard, stops("approval_needed"):
        steps(guard).call("pay", {"cents": 5})
    with guarded(lambda *_: "paid", needs_approval=["pay"], approve=lambda *_: True) as guard:
        assert (steps(guard).call("pay", {"cents": 5}), guard.spent.steps) == ("paid", 1)


def test_a_second_writer_gets_a_conflict_and_the_first_loses_nothing():
    other = "import ctxkit\ntry: ctxkit.Guard(checkpoint='job')\nexcept ctxkit.Stop as stop: print(stop.reason)"
    with guarded() as guard:
        with stops("conflict"):
            guarded()
        assert subprocess.check_output([sys.executable, "-c", other], text=True) == "conflict\n"
        steps(steps(guard))
        guarded(checkpoint="job!").close()
    with guarded() as guard:
        assert guard.spent.steps == 2


def test_resuming_says_what_has_changed_but_not_the_runs_own_edits(tmp_path):
    write_files(root := tmp_path / "repo", {"a.py": "a = 1\n"})

    def warnings(**settings):
        with guarded(**{"prompt": "Be brief.", "repo": repo.session()} | settings) as guard:
            return " ".join(guard.warnings)

    with ctxkit.open(root, config={"embeddings": {"backend": "none"}}, background=False) as repo:
        with guarded(lambda *_: (root / "a.py").write_text("a = 2\n"), prompt="Be brief.", repo=repo) as guard:
            steps(guard).call("pay", {"cents": 1})
        assert warnings() == ""
        assert "prompt has changed" in warnings(prompt="Be long.")
        assert "look removed, new added, pay changed" in warnings(tools=[{"name": "pay"}, {"name": "new"}])
        assert "pay removed" in warnings(allow=["look"])
        (root / "a.py").write_text("a = 3\n")
        assert "repository has changed" in warnings()


def test_a_checkpoint_is_private_stays_in_its_folder_and_can_be_erased(runs):
    with guarded(lambda *_: "confidential", checkpoint="../../job") as guard:
        steps(guard).call("look")
        files = list(runs.glob("*.sqlite*"))
        assert {path.stat().st_mode & 0o077 for path in [runs, *files]} == {0}
        assert b"confidential" in b"".join(path.read_bytes() for path in files)
        guard.discard()
        with pytest.raises(UsageError, match="closed"):
            steps(guard)
    assert b"confidential" not in b"".join(path.read_bytes() for path in runs.iterdir())
    with guarded(checkpoint="../../job") as guard:
        assert not guard.resumed


@pytest.mark.parametrize(
    "damage, told",
    [
        ("PRAGMA user_version = 3", "has format 3"),
        ("INSERT INTO patches VALUES (9, '{}')", "damaged"),
        ("UPDATE parts SET json = '{}'", "damaged"),
        (None, "damaged"),
    ],
)
def test_a_damaged_or_newer_checkpoint_is_refused_and_left_alone(runs, damage, told):
    steps(guarded()).close()
    (file,) = runs.glob("*.sqlite")
    if damage:
        with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as database:
            database.execute(damage)
    else:
        file.write_bytes(file.read_bytes()[:5000])
    before = file.read_bytes()
    with stops("checkpoint_failed", told):
        guarded()
    assert file.read_bytes() == before


def test_a_side_effect_that_cannot_be_recorded_does_not_start():
    with guarded() as guard:
        steps(guard)._checkpoint._database.execute("PRAGMA max_page_count = 1")
        with stops("checkpoint_failed", "full"):
            guard.call("pay", {"cents": 1, "note": "long " * 9000})
    with guarded() as guard:
        assert (guard.resumed, guard.log) == (True, ())


def test_a_run_with_a_window_is_not_resumed_without_one():
    steps(guarded(window=Window(2000))).close()
    with pytest.raises(UsageError, match="with a window"):
        guarded()
    guarded(window=Window(2000)).close()


def test_a_step_writes_what_it_added(runs, monkeypatch):
    written, connect = [], sqlite3.connect

    def traced(*arguments, **settings):
        database = connect(*arguments, **settings)
        database.set_trace_callback(lambda statement: written.append(len(statement)))
        return database

    monkeypatch.setattr(sqlite3, "connect", traced)
    window, totals = Window(4000), []
    with guarded(window=window, max_steps=None) as guard:
        for step in range(100):
            window.add(f"Question {step}. " + "word " * 200)
            window.build()
            state = window.state()
            window.add(guard.step(lambda: {"role": "assistant", "content": "An answer."}))
            totals.append(sum(written))
    assert totals[99] < 3 * totals[49]  # Writing the whole state each time would give four times as much.
    with guarded(window=(restored := Window(4000))):
        assert restored.state() == state


JSON = st.recursive(
    st.sampled_from([None, True, 1, 1.0, "", "a", "ab", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner) | st.dictionaries(st.sampled_from([*"ab1", 1]), inner),
    max_leaves=8,
)


@given(st.lists(JSON, max_size=5))
def test_patches_add_up_to_any_state(states):
    stored = None
    for state in states:
        if patch := patch_between(stored, state):
            stored = patched(stored, json.loads(json.dumps(patch)))
        assert json.dumps(stored) == json.dumps(json.loads(json.dumps(state)))


def test_a_state_that_is_changed_in_place_is_saved_across_resumes():
    class Notes:
        def __init__(self):
            self.lines = []

        def state(self):
            return self.lines

        def restore(self, state):
            self.lines = state

    for run in range(3):
        with guarded(window=(notes := Notes())) as guard:
            assert notes.lines == list(range(run))
            if guard.resumed:
                guard.step(never)
            notes.lines.append(run)
            guard.step(lambda: USAGE)

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import ctxkit
import killed_writers
from ctxkit.memory.database import STEPS, Database
from remembering import HashedWords, bytes_under, opened, texts


def run(folder, statement):
    with contextlib.closing(sqlite3.connect(folder / "memory.sqlite", isolation_level=None)) as sql:
        return sql.execute(statement).fetchall()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and kill -9")
def test_eight_writers_killed_at_random_lose_no_acknowledged_write(tmp_path):
    done = subprocess.run([sys.executable, killed_writers.__file__, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0 and "failed" not in done.stdout, done.stderr
    acknowledged = [line.split() for line in done.stdout.splitlines()]
    assert {what for what, *_ in acknowledged} == {"saved", "updated", "forgot"}
    with opened(tmp_path) as memory:
        (shared,) = {id for what, _, id, _ in acknowledged if what == "updated"}
        history = memory.history(shared)
        assert [version.number for version in history] == list(range(1, len(history) + 1))
        kept = {record.id: record.text for record in memory.recall("", 10_000)}
        for what, name, id, turn in acknowledged:
            if what == "updated":
                assert f"{name}x{turn}" in {version.text for version in history}
            else:
                assert kept.get(id) == (f"{name} did step {turn}" if what == "saved" else None)
    assert run(tmp_path, "PRAGMA integrity_check") == [("ok",)]
    assert run(tmp_path, "PRAGMA journal_mode") == [("wal",)]
    run(tmp_path, "INSERT INTO words (words, rank) VALUES ('integrity-check', 1)")


def test_threads_that_save_one_thing_at_once_make_one_record(tmp_path):
    with opened(tmp_path) as one, opened(tmp_path) as other, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda memory: memory.remember("Prices are in cents."), [one, other] * 10))
        assert [record.saves for record in one.recall()] == [20]


def test_a_forgotten_memory_leaves_no_byte_behind_while_others_have_the_store_open(tmp_path):
    with opened(tmp_path) as memory, opened(tmp_path) as other:
        memory.remember("first zqxwvk " * 900, topic="wqzzpk", title="kjqxzt", source="vvqzxj")
        for number in range(20):
            other.remember(f"filler {number}", kind="episode")
        id = memory.remember("second xkcdqz", topic="wqzzpk").record.id
        assert "second xkcdqz" in texts(other, "xkcdqz")
        ((vector,),) = run(tmp_path, f"SELECT vector FROM vectors JOIN memories USING (row) WHERE id = '{id}'")
        traces = [b"zqxwvk", b"xkcdqz", b"wqzzpk", b"kjqxzt", b"vvqzxj", vector]
        stored = files_of(tmp_path)
        assert all(trace in stored for trace in traces)
        memory.forget(id)
        stored = files_of(tmp_path)
        assert [trace for trace in traces if trace[1:] in stored] == []  # The index shares terms' first letters.
        assert texts(other, "xkcdqz") == set() and len(texts(other)) == 20


def files_of(folder):
    """Read by another process: closing a file here would drop SQLite's locks on it."""
    code = "import sys, pathlib; [sys.stdout.buffer.write(f.read_bytes()) for f in pathlib.Path(sys.argv[1]).iterdir()]"
    return subprocess.check_output([sys.executable, "-S", "-c", code, folder])


def test_an_erasure_that_was_cut_short_is_finished_by_the_next_opening(tmp_path, monkeypatch):
    with opened(tmp_path) as memory, monkeypatch.context() as patch:
        id = memory.remember("zqxwvk").record.id
        patch.setattr(Database, "scrub", lambda _: None)
        memory.forget(id)
    assert b"zqxwvk" in bytes_under(tmp_path)
    opened(tmp_path).close()
    assert b"zqxwvk" not in bytes_under(tmp_path)


def test_an_expired_memory_is_not_recalled_and_can_be_erased(tmp_path, monkeypatch):
    with opened(tmp_path) as memory:
        passing = memory.remember("zqxwvk is frozen", expires=timedelta(days=1)).record
        lasting = memory.remember("Prices are in cents.").record
        assert passing.text in texts(memory) and memory.forget_expired() == 0
        monkeypatch.setattr("ctxkit.memory.records.now", lambda: passing.expires)
        assert texts(memory) == {lasting.text} and "zqxwvk" not in memory.timeline(lasting.id)
        assert "[expired]" in memory.show(passing.id)
        assert memory.forget_expired() == 1
    assert b"zqxwvk" not in bytes_under(tmp_path)


def test_a_migration_keeps_the_memories_and_runs_once(tmp_path):
    with opened(tmp_path) as memory:
        memory.remember("Prices are in cents.")
    step = "ALTER TABLE memories ADD COLUMN stars INTEGER DEFAULT 0", "UPDATE memories SET stars = stars + 1"
    for _ in range(2):
        Database(tmp_path / "memory.sqlite", [*STEPS, step]).close()
    assert run(tmp_path, "SELECT text, stars FROM memories") == [("Prices are in cents.", 1)]
    assert run(tmp_path, "PRAGMA user_version") == [(len(STEPS) + 1,)]


def test_a_migration_that_fails_leaves_the_store_as_it_was(tmp_path):
    with opened(tmp_path) as memory:
        memory.remember("Prices are in cents.")
        with pytest.raises(ctxkit.CtxkitError):
            Database(tmp_path / "memory.sqlite", [*STEPS, ["DELETE FROM memories"], ["DROP TABLE missing"]])
        assert texts(memory) == {"Prices are in cents."}


def test_a_store_of_a_newer_version_is_refused_even_if_already_open(tmp_path):
    with opened(tmp_path) as memory:
        Database(tmp_path / "memory.sqlite", [*STEPS, []]).close()
        with pytest.raises(ctxkit.CtxkitError, match="Upgrade ctxkit"):
            memory.remember("Prices are in cents.")
    with pytest.raises(ctxkit.CtxkitError, match="Upgrade ctxkit"):
        opened(tmp_path)


@pytest.mark.parametrize("complaint", ["damaged", "another program"])
def test_a_file_that_is_no_store_is_refused_and_left_alone(tmp_path, complaint):
    if complaint == "damaged":
        (tmp_path / "memory.sqlite").write_text("not a database, but someone's notes\n" * 50)
    else:
        run(tmp_path, "CREATE TABLE theirs (x)")
    before = bytes_under(tmp_path)
    with pytest.raises(ctxkit.CtxkitError, match=complaint):
        opened(tmp_path)
    assert bytes_under(tmp_path) == before


def test_a_full_disk_fails_the_write_and_keeps_the_rest(tmp_path):
    with opened(tmp_path) as memory:
        memory.remember("Prices are in cents.")
        memory._database._connection.execute("PRAGMA max_page_count = 1")
        with pytest.raises(ctxkit.CtxkitError, match="full"):
            memory.remember("long " * 6000)
        assert texts(memory) == {"Prices are in cents."}


def test_memories_are_private_user_data_that_outlive_the_cache(tmp_path, monkeypatch):
    for kind in ("cache", "data"):
        (tmp_path / kind).mkdir()
        monkeypatch.setenv(f"CTXKIT_{kind.upper()}_DIR", str(tmp_path / kind))
    with ctxkit.Memory(project="shop", embedder=HashedWords()) as memory:
        memory.remember("Prices are in cents.")
    with pytest.raises(ctxkit.UsageError, match="closed"):
        memory.recall()
    shutil.rmtree(tmp_path / "cache")
    with opened(tmp_path / "data") as memory:
        assert texts(memory, "prices") == {"Prices are in cents."}
    assert os.name == "nt" or (tmp_path / "data/memory.sqlite").stat().st_mode & 0o077 == 0

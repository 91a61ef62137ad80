import os
import subprocess
from contextlib import closing

import loky
import psutil
import pytest

import ctxkit
from crashing import crashing
from ctxkit_indexers.build import parsing
from ctxkit_indexers.chunking.analysis import analyse
from ctxkit_indexers.errors import CtxkitError
from indexing import SHOP, modules, python
from samples import NO_VECTORS, write_files

JOBS = [(path.rpartition("/")[2], text.encode()) for path, text in (SHOP | modules(20)).items()]


@pytest.fixture
def pool(monkeypatch):
    monkeypatch.setattr(parsing, "_BATCH_BYTES", 1000)
    monkeypatch.setattr(loky, "cpu_count", lambda: 2)
    pool = parsing.Workers()
    yield pool
    pool.close()


def running():
    children = psutil.Process(os.getpid()).children()
    return [child for child in children if child.status() != "zombie" and "popen_loky" in " ".join(child.cmdline())]


def analysed(pool):
    return {at: analysis for batch in pool.analyse(JOBS) for at, analysis in batch.items()}


def test_a_little_work_starts_no_process(pool):
    assert len(analysed(pool)) == len(JOBS) and running() == []


def test_workers_analyse_as_this_process_does_and_none_is_left(pool, monkeypatch):
    monkeypatch.setattr(parsing, "_WORTH_A_POOL", 0)
    assert analysed(pool) == {at: analyse(*job) for at, job in enumerate(JOBS)}
    assert len(running()) == 2
    pool.close()
    assert running() == []


def test_killed_workers_are_replaced_and_no_file_is_blamed(pool, monkeypatch):
    monkeypatch.setattr(parsing, "_WORTH_A_POOL", 0)
    batches = pool.analyse(JOBS * 20)
    found = next(batches)
    for worker in running():
        worker.kill()
    for batch in batches:
        found |= batch
    assert found == dict(enumerate([analyse(*job) for job in JOBS] * 20))


def test_a_file_that_crashes_the_parser_is_named_listed_and_indexed_as_text(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXKIT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(parsing, "_WORTH_A_POOL", 0)
    monkeypatch.setattr(loky, "cpu_count", lambda: 1)
    monkeypatch.setattr(parsing, "_analyse_batch", crashing("_code_outline"))
    root = write_files(tmp_path / "repo", SHOP | {"shop/fatal.py": "def poison_pill():\n    return 1\n"})
    with ctxkit.open(root, config=NO_VECTORS, background=False) as repo:
        status = repo.index()
        assert [warning.split(",")[0] for warning in status.warnings] == ["shop/fatal.py crashed the parser"]
        assert status.skipped == {"shop/fatal.py": "crashed the parser"}
        assert "def poison_pill" in repo.pack("poison_pill").text and not repo.index().warnings


def test_processes_that_die_even_without_a_parser_stop_the_build(pool, monkeypatch):
    monkeypatch.setattr(parsing, "_WORTH_A_POOL", 0)
    monkeypatch.setattr(parsing, "_analyse_batch", crashing("language_of"))
    with pytest.raises(CtxkitError, match=r"processes die on 'fatal\.py'"):
        list(pool.analyse([("fatal.py", b"poison_pill = 1")]))


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_workers_do_not_outlive_a_killed_parent():
    script = """
import loky
from ctxkit_indexers.build import parsing as workers
loky.cpu_count, workers._WORTH_A_POOL = lambda: 2, 0
pool = workers.Workers()
print(len(list(pool.analyse([("a.py", b"x = 1")]))), flush=True)
input()
"""
    with python("-c", script, stderr=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == "1\n"
        assert len(psutil.Process(parent.pid).children()) >= 2
        parent.kill()
        parent.communicate(timeout=60)  # Returns once every process that shares its pipes has ended.


def test_other_work_is_done_once_and_only_while_workers_parse(monkeypatch):
    monkeypatch.setattr(loky, "cpu_count", lambda: 2)
    seen = []
    with closing(parsing.Workers([lambda: seen.append("done")])) as pool:
        analysed(pool)
        assert seen == []
        monkeypatch.setattr(parsing, "_WORTH_A_POOL", 0)
        assert analysed(pool) == analysed(pool) and seen == ["done"]

import errno
import inspect
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxkit_indexers.notices import gather
from ctxkit_indexers.store import vector_cache
from ctxkit_indexers.store.vector_cache import VectorCache

WRITER = """
import sys, pathlib, numpy as np
from ctxkit_indexers import notices
from ctxkit_indexers.store import vector_cache
vector_cache._MAX_VERSIONS = 2
cache = vector_cache.VectorCache(pathlib.Path(sys.argv[1]), "model")
for start in range(int(sys.argv[2]), 10**9, 100):
    keys = np.arange(start, start + 10, dtype=np.uint64)
    with notices.gather() as warnings:
        cache.put(keys, np.tile(keys.view(np.int8).reshape(-1, 8), 48))
    print(start, len(warnings), flush=True)
    cache.tidy(keys)
"""


def keys_of(values):
    return np.array(list(values), dtype=np.uint64)


def vectors_of(keys):
    return np.tile(keys.view(np.int8).reshape(-1, 8), 48)


def put(cache, values):
    cache.put(keys_of(values), vectors_of(keys_of(values)))


def found(cache, values):
    keys = keys_of(values)
    mask, rows = cache.get(keys)
    assert rows.tolist() == vectors_of(keys[mask]).tolist()
    return keys[mask].tolist()


@pytest.fixture
def cache(tmp_path):
    return VectorCache(tmp_path, "model")


some_keys = st.lists(st.sampled_from([0, 1, 2, 3, 2**63 - 1, 2**63, 2**64 - 1]), max_size=8)


@settings(max_examples=20)
@given(puts=st.lists(some_keys, max_size=3), asked=some_keys)
def test_what_was_put_comes_back_in_the_order_asked(tmp_path_factory, puts, asked):
    cache = VectorCache(tmp_path_factory.mktemp("it's 漢 %20#" + "?" * (sys.platform != "win32")), "a/model's name")
    with gather() as warnings:
        for keys in puts:
            put(cache, keys)
        assert found(cache, asked) == [key for key in asked if any(key in keys for keys in puts)]
    assert warnings == []


def test_vectors_of_two_models_never_mix(cache, tmp_path):
    put(cache, [1])
    other = VectorCache(tmp_path, "Model")
    put(other, [2])
    assert (found(cache, [1, 2]), found(other, [1, 2])) == ([1], [2])


def test_tidying_leaves_few_files_and_every_vector(cache, tmp_path):
    for key in range(40):
        put(cache, [key])
    cache.tidy(keys_of([]))
    assert sum(path.is_file() for path in tmp_path.rglob("*")) < 10
    assert found(cache, range(50)) == list(range(40))


def test_tidying_does_not_rewrite_a_large_fragment(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(vector_cache, "_FRAGMENT_ROWS", 50)
    monkeypatch.setattr(vector_cache, "_MAX_VERSIONS", 2)
    put(cache, range(60))
    if "compaction_options" not in inspect.signature(cache._open().optimize).parameters:
        pytest.skip("needs LanceDB 0.41")
    [large] = tmp_path.rglob("data/*")
    for key in range(60, 63):
        put(cache, [key])
    cache.tidy(keys_of([]))
    assert large.exists() and len(list(tmp_path.rglob("data/*"))) == 2
    assert found(cache, range(70)) == list(range(63))


def test_past_the_bound_the_oldest_rows_go_unless_they_are_in_use(cache, monkeypatch):
    monkeypatch.setattr(vector_cache, "MAX_ROWS", 30)
    put(cache, [2**63, 2**64 - 1, *range(8)])
    for start in (10, 20, 30):
        put(cache, range(start, start + 10))
    cache.tidy(keys_of([3, 2**63]))
    assert found(cache, [*range(40), 2**63, 2**64 - 1]) == [3, *range(20, 40), 2**63]


@pytest.mark.parametrize("first", [found, put, lambda cache, keys: (cache.tidy(keys_of(keys)), found(cache, keys))])
@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(path.read_bytes()[:20]), lambda path: path.unlink()])
@pytest.mark.parametrize("files", ["*.manifest", "data/*"])
def test_a_damaged_table_is_rebuilt_with_one_warning(cache, tmp_path, files, damage, first, capfd, caplog):
    put(cache, range(10))
    for path in list(tmp_path.rglob(files)):
        damage(path)
    first(cache, [20])
    assert found(cache, range(10)) == []
    put(cache, [5])
    assert found(cache, range(10)) == [5]
    assert len(caplog.messages) == 1
    assert capfd.readouterr() == ("", "")


def test_a_changed_byte_is_never_served(cache, tmp_path, caplog):
    vector = np.random.default_rng(0).integers(-128, 128, (1, 384), dtype=np.int8)
    cache.put(keys_of([1]), vector)
    [path] = tmp_path.rglob("data/*")
    path.write_bytes(path.read_bytes().replace(vector.tobytes()[:8], bytes(8)))
    assert found(cache, [1]) == [] and len(caplog.messages) == 1


def test_a_full_disk_is_reported_and_loses_nothing(cache, monkeypatch):
    def full(*_):
        code = 112 if sys.platform == "win32" else errno.ENOSPC
        raise RuntimeError(f"lance error: LanceError(IO): No space left on device (os error {code})")

    put(cache, [1])
    monkeypatch.setattr(type(cache._open()), "add", full)
    with pytest.raises(OSError) as caught:
        put(cache, [2])
    assert caught.value.errno == errno.ENOSPC
    assert found(cache, [1, 2]) == [1]


def test_one_passing_failure_does_not_empty_the_table(cache, monkeypatch):
    def fail_once(*_):
        monkeypatch.undo()
        raise RuntimeError("lance error: try again")

    put(cache, [1])
    monkeypatch.setattr(type(cache._open()), "add", fail_once)
    with gather() as warnings:
        put(cache, [2])
    assert found(cache, [1, 2]) == [1, 2] and not warnings


def test_processes_share_a_table_and_killing_them_loses_no_finished_put(cache, tmp_path, caplog):
    command = [sys.executable, "-c", WRITER, str(tmp_path)]
    writers = [subprocess.Popen([*command, start], stdout=subprocess.PIPE, text=True) for start in ("0", "50")]
    finished = []
    try:
        for writer in writers * 8:
            start, warnings = map(int, writer.stdout.readline().split())
            finished += range(start, start + 10)
            assert found(cache, finished) == finished and warnings == 0
    finally:
        for writer in writers:
            writer.kill()
            writer.communicate()
    put(cache, [99])
    assert found(cache, [99, *finished]) == [99, *finished] and caplog.messages == []


def test_a_model_that_gained_no_vector_for_a_month_loses_its_table(tmp_path):
    keys, rows = np.arange(3, dtype=np.uint64), np.ones((3, 8), np.int8)
    old, recent, current = (VectorCache(tmp_path, name) for name in ("old", "recent", "current"))
    old.put(keys, rows)
    [versions] = tmp_path.glob("*/*.lance/_versions")
    os.utime(versions, (0, 0))
    recent.put(keys, rows)
    current.put(keys, rows)
    current.tidy(keys)
    assert [cache.get(keys)[0].all() for cache in (old, recent, current)] == [False, True, True]

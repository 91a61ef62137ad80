"""Promises about the index: killed builds, missing parts and the network."""

import json
import os
import random
import select
import shutil
import socket
import sys
import tempfile

import pytest

import ctxkit
from ctxkit_indexers.chunking.grammars import grammar_of
from ctxkit_indexers.models.embedders import load_embedder
from ctxkit_indexers.store.index_folder import IndexFolder
from indexing import SHOP, WordEmbedder, modules, python, snapshot_of
from killed_builds import builder
from samples import NO_VECTORS, write_files

QUERIES = ("How does Cart.total add tax?", "count the stock on a shelf", "formatPrice in web/money.ts")
FILES = SHOP | modules(10)

pytestmark = pytest.mark.usefixtures("cache")


def opened(root, vectors=False):
    return ctxkit.open(root, background=False, **({"embedder": WordEmbedder()} if vectors else {"config": NO_VECTORS}))


def answers(repo):
    packs = [repo.pack(query, budget=400) for query in QUERIES]
    return [(pack.text, pack.spans, pack.warnings) for pack in packs], repo.search(QUERIES[0])


def fresh_answers(root, vectors=False):
    """From a copy elsewhere, with empty caches."""
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.setenv("CTXKIT_CACHE_DIR", f"{scratch}/cache")
        with opened(shutil.copytree(root, f"{scratch}/copy"), vectors) as repo:
            repo.index()
            return answers(repo)


@pytest.fixture
def build(tmp_path):
    if os.name != "posix":
        pytest.skip("needs fork and SIGKILL")
    with builder(tmp_path) as build:
        yield build


def instants(visits, count, within=""):
    chance = random.Random(0)
    lines = chance.sample(sorted(line for line in visits if line.startswith(within)), count)
    return [[line, chance.randint(1, visits[line])] for line in lines]


def test_a_killed_update_leaves_the_last_snapshot_or_the_next(tmp_path, cache, build):
    root = write_files(tmp_path / "root", FILES)
    build(root)
    edit = modules(11, "crates")
    visits = build(write_files(root, edit))
    expected, digests = fresh_answers(root), {}
    [folder] = (cache / "indexes").iterdir()

    def current():
        snapshot = IndexFolder(folder).load(None)
        return {path: entry.digest for path, entry in snapshot.manifest.entries.items()}

    digests["next"], survivors = current(), set()
    swapping_the_manifest = [[line, last] for line, last in visits.items() if ":replacing:" in line]
    for instant in instants(visits, 8) + swapping_the_manifest:
        shutil.rmtree(cache)
        (root / "depot/part10.py").unlink()
        snapshot_of(write_files(root, FILES))
        digests["last"] = current()
        if build(write_files(root, edit), instant) is None:
            assert current() in digests.values(), instant
            survivors.add("last" if current() == digests["last"] else "next")
        with opened(root) as repo:
            assert answers(repo) == expected, instant
    assert survivors == {"last", "next"}


@pytest.mark.parametrize(
    ("vectors", "kills", "within"), [(False, 6, ""), pytest.param(True, 2, "vector_cache", marks=pytest.mark.slow)]
)
def test_a_killed_first_build_is_finished_by_the_next(tmp_path, cache, build, vectors, kills, within):
    root = write_files(tmp_path / "root", FILES)
    expected, killed = fresh_answers(root, vectors), 0
    for instant in instants(build(root, vectors=vectors), kills, within):
        shutil.rmtree(cache)
        killed += build(root, instant, vectors) is None
        with opened(root, vectors) as repo:
            repo.index()
            repo.pack(QUERIES[0])  # It may tell of the unfinished build.
            assert answers(repo) == expected, instant
    assert killed > kills / 2


@pytest.mark.parametrize("fault", ["missing", "broken"])
def test_with_no_model_the_pack_comes_and_says_so(tmp_path, fault):
    if fault == "broken":
        write_files(tmp_path / "model", {"tokenizer.json": "{", "model.onnx": "not a model"})
    config = {"embeddings": {"model": str(tmp_path / "model")}}
    with ctxkit.open(write_files(tmp_path / "root", FILES), config=config, background=False) as repo:
        for pack in (repo.pack(QUERIES[0], budget=400) for _ in range(2)):
            assert "def total" in pack.text
            assert any("embedding model" in warning and "[embeddings]" in warning for warning in pack.warnings)


def test_with_no_grammar_the_pack_comes_and_says_so(tmp_path, monkeypatch, request):
    monkeypatch.setitem(sys.modules, "tree_sitter_python", None)
    grammar_of.cache_clear()
    request.addfinalizer(grammar_of.cache_clear)
    root = write_files(tmp_path / "root", FILES)
    for _ in range(2):
        with opened(root) as repo:
            pack = repo.pack(QUERIES[0], budget=400)
        assert "def total" in pack.text and any("tree-sitter-python" in warning for warning in pack.warnings)


def test_with_incomplete_vectors_the_pack_comes_and_says_so_until_they_are_complete(tmp_path):
    with opened(write_files(tmp_path / "root", SHOP | modules(40)), vectors=True) as repo:
        pack = repo.pack(QUERIES[0], budget=400)
        assert "def total" in pack.text
        assert any("vectors" in warning and "ctxkit index" in warning for warning in pack.warnings)
        repo.index()
        assert not repo.pack(QUERIES[0], budget=400).warnings


WATCHED_RUN = """
import json, os, socket, sys
del os.environ["ORT_DISABLE_TELEMETRY"]
seen = []
def refuse(event, arguments):
    if event.startswith(("socket.connect", "socket.send", "socket.getaddr", "socket.gethostby")):
        seen.append(event)
        raise OSError("no network")
    if event == "import" and arguments[0] == "onnxruntime" and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
        sys.exit("onnxruntime would report its use")
sys.addaudithook(refuse)
import ctxkit
with ctxkit.open(sys.argv[1], config={"embeddings": {"backend": "onnx"}}) as repo:
    repo.index()
    pack = repo.pack("send an email", budget=300)
    repo.search("send an email"), repo.status()
by_ctxkit = list(seen)
try:
    socket.create_connection(("127.0.0.1", int(sys.argv[2])))
except OSError:
    pass
print(json.dumps([by_ctxkit, len(seen), pack.text, pack.warnings, {"lancedb", "onnxruntime"} <= set(sys.modules)]))
"""


def test_nothing_leaves_the_machine(tmp_path):
    """An audit hook sees Python's sockets. Native libraries' HTTP clients would come to the proxy."""
    load_embedder("onnx")
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        port = proxy.getsockname()[1]
        env = {f"{scheme}_proxy": f"http://127.0.0.1:{port}" for scheme in ("http", "https", "all")} | {"no_proxy": ""}
        env |= {name.upper(): value for name, value in env.items()}
        with python("-c", WATCHED_RUN, write_files(tmp_path / "root", SHOP), port, env=env) as run:
            connections, with_the_control, text, warnings, all_ran = json.load(run.stdout)
        assert connections == [] and with_the_control == 1 and not select.select([proxy], [], [], 0)[0]
    assert "def send_message" in text and not warnings and all_ran

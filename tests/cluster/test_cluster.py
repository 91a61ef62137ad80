"""Two real Ray nodes. Each client is a process of its own, as Ray changes the one that joins it."""

import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import psutil
import pytest

import ctxkit
import ctxkit_evals
import ctxkit_indexers
import loopback
import ray_nodes
from ctxkit import CtxkitError, UsageError
from ctxkit_evals.experiments.results import Results
from history import History, files_in
from indexing import SHOP, modules, python
from samples import PROJECT, write_files

pytestmark = [
    pytest.mark.slow,
    pytest.mark.needs("ray"),
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux"),
]


@pytest.fixture(scope="module")
def hidden(tmp_path_factory):
    """The client's files, which the nodes cannot see."""
    return tmp_path_factory.mktemp("hidden")


@pytest.fixture(scope="module")
def cluster(hidden):
    with loopback.serve() as proxy, ray_nodes.Cluster(hidden, proxy.url) as cluster:
        cluster.add_node()
        cluster.add_node()
        yield cluster


def client(cluster, folder, *arguments, **env):
    env = cluster.token | {"CTXKIT_CACHE_DIR": str(folder / "client-cache")} | env
    with python(*arguments, env=env, stderr=subprocess.PIPE, cwd=folder) as process:
        try:
            out, errors = process.communicate(timeout=900)
        finally:
            process.kill()
    return process.returncode, out, errors


@pytest.mark.parametrize("address", ["", "auto", "ray://127.0.0.1:10001", "127.0.0.1", "127.0.0.1:99999", 6379])
def test_an_address_is_a_host_and_a_port(tmp_path, address):
    with ctxkit.open(tmp_path) as repo, pytest.raises(UsageError, match="not a Ray address"):
        repo.index(ray=address)


def test_a_silent_address_or_a_missing_ray_gets_an_error_that_says_what_to_do(tmp_path, monkeypatch):
    with socket.socket() as deaf, ctxkit.open(tmp_path) as repo:
        deaf.bind((ray_nodes.LOOPBACK, 0))
        address = "{}:{}".format(*deaf.getsockname())
        with pytest.raises(CtxkitError, match=f"no Ray cluster answers at {address}.*ray start"):
            repo.index(ray=address)
        monkeypatch.setitem(sys.modules, "ray", None)
        with pytest.raises(CtxkitError, match=r"pip install .*\[ray\]"):
            repo.index(ray=address)


def test_nodes_with_another_ctxkit_are_refused(cluster, tmp_path):
    other = shutil.copytree(ctxkit_indexers.__path__[0], tmp_path / "ctxkit_indexers")
    write_files(other, {"later.py": "FEATURE = True\n"})
    code, _, errors = client(cluster, tmp_path, "-m", "ctxkit", "index", "--ray", cluster.address)
    assert (code, errors.count("\n")) == (1, 1) and "has another ctxkit" in errors


def test_an_experiment_gives_the_rows_of_a_local_run(cluster, hidden, monkeypatch):
    history = History(hidden / "history")
    first = history.commit("one", SHOP)
    second = history.commit("two", {"shop/mail.py": None, "shop/post.py": "def add_stamp():\n    return 'postage'\n"})
    # What a copy of the files alone would get wrong: a tracked file that is ignored, and a rule that is in .git.
    folder = History(hidden / "folder")
    folder.commit("one", SHOP)
    write_files(folder.folder, {".gitignore": "tax.py\n", ".git/info/exclude": "draft*\n", ".env": "KEY=1\n"})
    write_files(folder.folder, {"draft.py": "def add_duty():\n    pass\n", "draft.txt": "private\n"})
    questions = [
        (f"git:history@{first}", "send an email", "send_message"),
        (f"git:history@{second}", "postage stamp", "add_stamp"),
        ("dir:folder", "value added tax", "add_tax"),
        ("dir:folder", "customs duty", "add_duty"),
    ]
    tasks = ({"id": s, "corpus": corpus, "query": q, "facts": [{"symbol": s}]} for corpus, q, s in questions)
    shutil.copy(PROJECT / "ctxkit" / "rank" / "weights.json", hidden)
    files = {
        "tasks.jsonl": "\n".join(map(json.dumps, tasks)),
        "user/ctxkit.toml": '[strategies.mine]\nweights = "../weights.json"\nplacement = "path"\n',
        "run.toml": 'version = 1\ntasks = ["tasks.jsonl"]\nbudgets = [120, 2000]\n'
        'providers = ["mine", "grep", "oracle"]',
    }
    write_files(hidden, files)
    monkeypatch.setenv("CTXKIT_CONFIG_DIR", str(hidden / "user"))

    command = "-m", "ctxkit", "eval", "run", "run.toml", "--out", "there", "--ray", cluster.address
    code, _, errors = client(cluster, hidden, *command)
    assert code == 0, errors
    ctxkit_evals.run(hidden / "run.toml", out=hidden / "here")

    there, here = (
        [msgspec.structs.replace(row, milliseconds=0) for row in Results(hidden / name).rows]
        for name in ("there", "here")
    )
    assert there == here and len(here) == 24 and not any(row.warnings for row in here)
    assert {row.task: row.cause for row in there if (row.provider, row.budget) == ("mine", 2000)} == {
        "send_message": "",
        "add_stamp": "",
        "add_tax": "",
        "add_duty": "not retrieved",
    }
    on_each = [
        {Path(path).name for path in files_in(home / "CTXKIT_CACHE_DIR" / "mirrors-1")} for home in cluster.homes
    ]
    assert sorted(("post.py" in names, "draft.py" in names) for names in on_each) == [(False, True), (True, False)]
    assert not {".env", "draft.txt"} & set.union(*on_each)


def test_the_nodes_see_neither_the_clients_files_nor_beyond_loopback(cluster, hidden):
    nodes = [psutil.Process(pid) for pid in cluster.nodes]
    raylets = [child for node in nodes for child in node.children() if child.name() == "raylet"]
    assert len(raylets) == 2
    if ray_nodes.can_hide():
        write_files(hidden, {"visible": ""})
        assert [list(Path(f"/proc/{raylet.pid}/root{hidden}").iterdir()) for raylet in raylets] == [[], []]
    servers = [*nodes, *(child for node in nodes for child in node.children())]
    ends = {end.ip for one in servers for link in one.net_connections() for end in (link.laddr, link.raddr) if end}
    assert ends and ends <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


def built(root):
    """Every entry, array and vector. Only the segments' names and the files' stamps may differ between builds."""
    with ctxkit.open(root, background=False) as repo:
        snapshot = repo._engine.refresh().snapshot
        vectors = repo._engine.vectors.at_hand(snapshot)
        assert vectors.vector_count > 120 and not len(vectors.missing)
        [main] = repo._engine.index.folder.path.glob("vectors-*/main")
        manifest = snapshot.manifest
        return (
            {path: msgspec.structs.replace(one, segment="", stamp=None) for path, one in manifest.entries.items()},
            [
                {name: np.asarray(array).tobytes() for name, array in snapshot.stored[part].items()}
                for part in (*manifest.segments, manifest.graph)
            ],
            main.read_bytes(),
        )


def test_a_build_that_loses_a_worker_and_then_a_node_equals_a_local_one(cluster, hidden, monkeypatch):
    """Last, as it leaves one node."""
    root = write_files(hidden / "repo", SHOP | modules(40))
    write_files(hidden, {"own.toml": "embeddings.backend = 'onnx'"})
    monkeypatch.setenv("CTXKIT_CONFIG", str(hidden / "own.toml"))
    script = Path(__file__).with_name("under_fire.py"), cluster.nodes[1]
    code, out, errors = client(cluster, hidden, *script, "index", root, "--json", "--ray", cluster.address)
    assert code == 0 and errors.endswith("killed: ['worker', 'node'], loaded here: []\n"), errors
    assert json.loads(out)["warnings"] == []

    monkeypatch.setenv("CTXKIT_CACHE_DIR", str(hidden / "client-cache"))
    there = built(root)
    monkeypatch.setenv("CTXKIT_CACHE_DIR", str(hidden / "local-cache"))
    with ctxkit.open(root, background=False) as repo:
        repo.index()
    assert there == built(root)

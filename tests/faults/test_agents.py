"""What can go wrong between an agent and its server."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import ctxkit
from ctxkit.api.tools import MAX_BUDGET
from ctxkit.mcp import server as protocol
from ctxkit.mcp.caller import Caller
from ctxkit.mcp.workspace import Workspace
from mcp_clients import python_client, serving
from samples import write_files

FILES = {"tax.py": "def compute_tax(price):\n    return price * 19\n"}
NOISY_SERVER = """
import os, subprocess, sys, ctxkit
from ctxkit.cli import run
def noisy_open(*arguments, real=ctxkit.open, **options):
    print("from Python")
    print("from a kept stream", file=sys.__stdout__)
    os.write(1, b"from C")
    subprocess.run([sys.executable, "-c", "print('from a child')"])
    return real(*arguments, **options)
ctxkit.open = noisy_open
run()
"""
OPENING = [
    {
        "id": 1,
        "method": "initialize",
        "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}},
    },
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/call", "params": {"name": "pack", "arguments": {"query": "compute_tax"}}},
]


@pytest.fixture
def root(tmp_path, monkeypatch):
    write_files(tmp_path, {"quick.toml": '[embeddings]\nbackend = "none"\n'})
    monkeypatch.setenv("CTXKIT_CONFIG", str(tmp_path / "quick.toml"))
    return write_files(tmp_path / "project", FILES)


def git(root, *commands):
    for command in commands:
        subprocess.run(["git", *command.split()], cwd=root, check=True, capture_output=True)


def started(command, **options):
    """A process that has been sent a handshake and one call, and its two answers."""
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)
    answers = []
    for message in OPENING:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)
        if "id" in message:
            while "id" not in (answer := json.loads(process.stdout.readline())):
                assert answer["jsonrpc"] == "2.0"
            answers.append(answer["result"])
    return process, answers


def in_process(root):
    workspace = Workspace([str(root)], None, MAX_BUDGET)
    caller = Caller(workspace)
    workspace.start()
    return workspace, protocol.build_server(workspace, lambda _: caller)


def test_a_slow_first_index_holds_up_neither_the_handshake_nor_the_client(root, monkeypatch):
    finish, reports = threading.Event(), []

    def slow_open(*arguments, real=ctxkit.open, **options):
        options["progress"]("parsing", 3, 9000)
        finish.wait(60)
        return real(*arguments, **options)

    async def on_progress(progress, total, message):
        reports.append(message)
        await asyncio.sleep(0)
        monkeypatch.setattr(protocol, "_PATIENCE", 0)

    monkeypatch.setattr(ctxkit, "open", slow_open)
    monkeypatch.setattr(protocol, "_SECONDS_BETWEEN_REPORTS", 0.05)
    workspace, server = in_process(root)
    with python_client(server, on_progress) as client:
        early = client.call("pack", query="compute_tax")
        assert early.failed and "repeat this call" in early.text
        assert "parsing, 3 of 9,000" in reports
        monkeypatch.setattr(protocol, "_SECONDS_BETWEEN_REPORTS", 60)
        finish.set()
        # The first call did run in the end, but the agent never saw its code.
        assert "price * 19" in client.call("pack", query="compute_tax").text
    workspace.close()


def test_a_library_that_prints_leaves_the_stream_clean_and_the_server_ends_with_its_input(root):
    process, answers = started([sys.executable, "-c", NOISY_SERVER, "serve"], cwd=root, stderr=subprocess.PIPE)
    rest, errors = process.communicate(timeout=60)
    assert "price * 19" in answers[1]["content"][0]["text"]
    assert (rest, process.returncode) == ("", 0)
    assert all(noise in errors for noise in ("from Python", "from C", "from a child"))


@pytest.mark.skipif(os.name != "posix", reason="elsewhere only the end of the input tells")
def test_the_server_ends_when_its_client_is_killed_even_if_its_input_stays_open(root):
    launch = "import subprocess, sys; subprocess.run(sys.argv[1:])"
    client, _ = started([sys.executable, "-c", launch, *serving("--repo", root)])
    assert psutil.Process(client.pid).children()
    with client, ThreadPoolExecutor(1) as pool:
        client.kill()
        try:
            assert pool.submit(client.stdout.read).result(60) == ""  # Ends when no process holds the pipe.
        finally:
            client.stdin.close()


def test_no_tool_passes_a_clients_cap_whatever_budget_is_asked(root, o200k):
    git(root, "init", "add .", "commit -m first")
    text = "".join(f"def step_{n}(price, rate_{n}):\n    return compute_tax(price) + {n}\n\n\n" for n in range(3000))
    write_files(root, {"many.py": "from tax import compute_tax\n\n" + text})
    git(root, "add .")
    calls = {
        "pack": {"query": "compute_tax price"},
        "search": {"query": "compute_tax price", "limit": 3000},
        "symbol": {"name": "compute_tax"},
        "outline": {"path": "many.py"},
        "read": {"path": "many.py"},
        "diff": {},
    }
    workspace, server = in_process(root)
    with python_client(server) as client:
        for tool, arguments in calls.items():
            reply = client.call(tool, budget=10**6, **arguments)
            assert not reply.failed and 2000 < len(o200k.encode_ordinary(reply.text)) < 25_000, tool
    workspace.close()


def test_a_path_outside_the_root_or_a_skipped_secret_is_refused(root):
    outside = write_files(root.parent, {"outside.py": "def hunter2(): ...\n"}) / "outside.py"
    write_files(root, {".env": "PASSWORD=hunter2\n"})
    (root / "link.py").symlink_to(outside)
    workspace, server = in_process(root)
    with python_client(server) as client:
        for path in ("../outside.py", str(outside), "link.py", ".env"):
            for tool, more in [("read", {}), ("outline", {}), ("outline", {"view": "imports"})]:
                reply = client.call(tool, path=path, **more)
                assert reply.failed and "hunter2" not in reply.text
        assert "hunter2" not in client.call("pack", query=".env PASSWORD link.py").text
    workspace.close()


def test_a_server_started_in_the_home_folder_shakes_hands_and_says_what_to_do(root):
    process, answers = started(serving(), cwd=root, env={**os.environ, "HOME": str(root), "USERPROFILE": str(root)})
    process.communicate(timeout=60)
    text = answers[1]["content"][0]["text"]
    assert answers[1]["isError"] and "home folder" in text and "--repo" in text


def test_a_folder_that_appears_later_needs_no_restart(root):
    workspace, server = in_process(root / "later")
    with python_client(server) as client:
        assert client.call("pack", query="compute_tax").failed
        write_files(root / "later", FILES)
        assert "price * 19" in client.call("pack", query="compute_tax").text
    workspace.close()


def test_servers_that_share_a_cache_follow_edits_and_branches_in_their_own_worktrees(root):
    twin = root.parent / "twin"
    git(root, "init", "add .", "commit -m first", "worktree add -b twin ../twin", "switch -c other")

    def rates():
        with ThreadPoolExecutor(3) as pool:
            replies = pool.map(lambda client: client.call("pack", query="compute_tax").text, clients)
            return [text.partition("price * ")[2][:2] for text in replies]

    with (
        python_client(serving("--repo", root)) as one,
        python_client(serving("--repo", root)) as two,
        python_client(serving("--repo", twin)) as three,
    ):
        clients = one, two, three
        assert rates() == ["19", "19", "19"]
        before = (root / "tax.py").stat()
        write_files(root, {"tax.py": FILES["tax.py"].replace("19", "21")})
        os.utime(root / "tax.py", ns=(before.st_atime_ns, before.st_mtime_ns))
        assert rates() == ["21", "21", ""]  # The third already has its code.
        git(root, "commit -am raise", "switch main")
        assert rates() == ["19", "19", ""]
        (root / "tax.py").rename(root / "duty.py")
        text = one.call("search", query="compute_tax").text
        assert "duty.py" in text and "tax.py" not in text


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives each thread a priority")
def test_vectors_are_made_at_low_priority_while_queries_are_answered_at_the_usual_one(root):
    write_files(root, {"many.py": "".join(f"def step_{n}(x):\n    return x + {n}\n\n\n" for n in range(300))})
    usual, seen, under_way, finish = os.getpriority(os.PRIO_PROCESS, 0), [], threading.Event(), threading.Event()

    class Embedder:
        name = "watched-priority"

        def embed(self, texts):
            if threading.current_thread() is not threading.main_thread():
                seen.append(os.getpriority(os.PRIO_PROCESS, threading.get_native_id()))
                if len(seen) == 2:
                    under_way.set()
                    finish.wait(60)
            return np.ones((len(texts), 4))

    with ctxkit.open(root, embedder=Embedder()) as repo:
        repo.search("step")
        assert under_way.wait(60)
        assert "price * 19" in repo.pack("compute_tax").text
        finish.set()
    assert seen[1] == min(usual + 10, 19)
    assert os.getpriority(os.PRIO_PROCESS, 0) == usual

"""`ctxkit hook` and the server behind it. The test's own process stands for the agent that starts both."""

import contextlib
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from mcp import types

from ctxkit.cli.program import main
from ctxkit.mcp import channel, conversations
from ctxkit.mcp import hook as hook_module
from ctxkit.mcp.agents import HOOK_BYTES
from ctxkit.mcp.caller import Caller
from ctxkit.mcp.conversations import Conversations, is_about_code
from ctxkit.mcp.server import build_server
from ctxkit.mcp.workspace import Workspace
from mcp_clients import python_client, serving
from samples import SHOP, write_files

TAX = "tax += line.price.scaled(line.quantity)"
NOTE = "rate_for must return zero for an unknown country."
QUESTION = "How does compute_tax round?"
OLD, NEW = "def rate_for(country, category):", "def rate_for(country, category, year):"


def git(*arguments):
    subprocess.run(["git", *arguments], check=True)


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    root = write_files(shutil.copytree(SHOP, tmp_path / "shop"), {"ctxkit.toml": 'embeddings.backend = "none"\n'})
    monkeypatch.chdir(root)
    for command in ("init -q", "add .", "commit -qm first"):
        git(*command.split())
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setattr(hook_module, "_SECONDS_FOR_SERVER", 0)
    with tempfile.TemporaryDirectory() as runtime:  # The path of tmp_path is too long for a socket.
        monkeypatch.setenv("XDG_RUNTIME_DIR", runtime)
        yield root


@contextlib.contextmanager
def served(root, *, follows=True, most_bytes=None, **options):
    workspace = Workspace([str(root)], None, 18000, follows=follows)
    caller = Caller(workspace)
    with contextlib.closing(workspace), contextlib.ExitStack() as stack:
        stack.callback(channel.listen(Conversations(workspace, caller).answer))
        yield stack.enter_context(python_client(build_server(workspace, lambda _: caller, most_bytes), **options))


@pytest.fixture
def client(root):
    with served(root) as client:
        yield client


@pytest.fixture
def run(monkeypatch, capsys):
    def run(data, *arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        assert main(["hook", *arguments]) == 0
        return capsys.readouterr()

    return run


@pytest.fixture
def hook(run, root):
    def hook(name, command="claude-code", **details):
        event = {"hook_event_name": name, "session_id": "one", "cwd": str(root), **details}
        printed, warned = run(json.dumps(event).encode(), *command.split())
        assert not warned
        reply = json.loads(printed or "{}")
        return reply.get("additional_context") or reply.get("hookSpecificOutput", {}).get("additionalContext", "")

    return hook


def is_sent(client):
    return TAX in client.call("pack", query="compute_tax").text


def edit_tax(root, old, new):
    file = root / "shop" / "tax.py"
    file.write_text(file.read_text().replace(old, new))
    return {"file_path": str(file), "old_string": old, "new_string": new}


def test_a_conversation_starts_with_the_brief_and_a_map_whether_or_not_a_server_runs(hook, root):
    assert main(["memory", "remember", NOTE]) == 0
    alone = hook("SessionStart", cwd=str(root / "web"))
    assert NOTE in alone and "class Money" in alone
    with served(root):
        assert hook("SessionStart") == hook("sessionStart", "cursor", cwd=None, workspace_roots=[str(root)]) == alone


@pytest.mark.parametrize(
    ("name", "details"),
    [("SessionStart", {"source": "compact"}), ("SessionStart", {"source": "clear"}), ("SubagentStart", {})],
)
def test_code_is_sent_again_and_the_brief_added_when_the_window_changes(hook, client, name, details):
    client.call("remember", text=NOTE)
    hook("SessionStart")
    assert [is_sent(client), hook("UserPromptSubmit", prompt="Go on."), is_sent(client)] == [True, "", False]
    assert NOTE in hook(name, **details) and is_sent(client)


def test_a_subagent_and_its_parent_never_count_on_each_others_code(hook, client):
    hook("SubagentStart", agent_id="child")
    assert [is_sent(client), is_sent(client)] == [True, True]
    hook("SubagentStop", agent_id="child")
    assert [is_sent(client), is_sent(client)] == [True, False]


def test_an_agent_that_takes_no_text_at_a_compaction_gets_the_brief_at_its_next_event(hook, client):
    client.call("remember", text=NOTE)
    assert not hook("PreCompress", "gemini-cli", trigger="manual")
    assert [NOTE in hook("BeforeAgent", "gemini-cli", prompt="Go on.") for _ in range(2)] == [True, False]


def test_a_prompt_gets_its_code_once_in_each_conversation(hook, client):
    sessions = ["one", "one", "other"]
    assert [TAX in hook("UserPromptSubmit", prompt=QUESTION, session_id=each) for each in sessions] == [1, 0, 1]
    assert not hook("UserPromptSubmit", prompt="Where is the Kafka consumer configured?")
    assert not hook("UserPromptSubmit", "claude-code --without prompt", prompt=QUESTION, session_id="third")


@pytest.mark.parametrize("prompt", ["", "yes", "Go on.", "commit and push", "how is it going?", "/review shop/tax.py"])
def test_small_talk_gets_no_pack(prompt):
    assert not is_about_code(prompt)


@pytest.mark.parametrize("prompt", ["rate_for", "fix shop/tax.py", "Where is tax rounded?", "refunds skip retry loop"])
def test_a_prompt_about_code_may_get_one(prompt):
    assert is_about_code(prompt)


def test_a_hooks_text_keeps_to_the_limit_and_is_never_cut(hook, client, root):
    wide = "".join(f"def post_entry_{n}():\n    return '{'=' * 150}'\n\n\n" for n in range(80))
    write_files(root, {"ledger.py": wide})
    text = hook("UserPromptSubmit", prompt="Fix post_entry_7 and the others in ledger.py")
    assert HOOK_BYTES / 2 < len(text.encode()) <= HOOK_BYTES and "def post_entry_7()" in text and "</file>" in text


@pytest.mark.parametrize("form", ["replacement", "patch"])
def test_an_edit_names_stale_memories_and_callers_once(hook, client, root, form):
    client.call("remember", text=NOTE)
    change = edit_tax(root, OLD, NEW)
    patch = {"command": "*** Begin Patch\r\n*** Update File: shop/tax.py\r\n"}
    text = hook("PostToolUse", tool_input=change if form == "replacement" else patch)
    assert '[stale "shop/tax.py:rate_for"' in text and "compute_tax shop/tax.py:22" in text
    assert not hook("PostToolUse", tool_input=edit_tax(root, '"0")', '"0.0")') if form == "replacement" else patch)


def test_a_renamed_function_has_its_old_uses_named(hook, client, root):
    text = hook("PostToolUse", tool_input=edit_tax(root, "def compute_tax(", "def tax_on("))
    assert "compute_tax is gone" in text and "shop/cart.py" in text


@pytest.mark.parametrize("path", ["../outside.py", "missing.py", ".env", "shop"])
def test_an_edit_of_what_is_not_indexed_adds_nothing(hook, client, root, path):
    write_files(root, {"../outside.py": OLD + " ...\n", ".env": "A=b\n"})
    assert not hook("PostToolUse", tool_input={"file_path": path})


@pytest.mark.parametrize(
    ("data", "arguments"),
    [
        (b"", "codex"),
        (b"\xff{", "codex"),
        (b"[]", "codex"),
        (b'{"hook_event_name": "Unheard"}', "codex"),
        (b'{"hook_event_name": "SessionStart", "cwd": "/no/such/folder"}', "codex"),
        (b'{"hook_event_name": "SessionStart"}', "codex --config missing.toml"),
        (b"{}", "nobody"),
        (b"{}", "codex --new-flag"),
    ],
)
def test_a_failure_adds_nothing_and_lets_the_agent_go_on(run, data, arguments):
    assert run(data, *arguments.split()).out == ""


def test_an_event_that_was_typed_wrong_is_told_what_it_lacks(run):
    assert 'a JSON object with a "hook_event_name"' in run(b'{"prompt": "Go on."}', "codex").err


def test_a_hook_gives_up_on_a_server_that_does_not_answer(run, client, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(conversations._Conversation, "context", lambda *_: str(released.wait(30)))
    monkeypatch.setattr(hook_module, "HOOK_SECONDS", 0.05)
    printed, warned = run(b'{"hook_event_name": "SessionStart"}', "codex")
    released.set()
    assert not printed and "no answer" in warned


def test_what_was_ready_too_late_for_its_hook_is_added_at_the_next_event(root):
    assert main(["memory", "remember", NOTE]) == 0
    with contextlib.closing(Workspace([str(root)], None, 18000)) as workspace:
        answer = Conversations(workspace, Caller(workspace)).answer
        prompt = {"moment": "prompt", "folder": str(root), "prompt": QUESTION}
        answer({"moment": "start", "folder": str(root), "deadline": 0})
        answer(prompt | {"deadline": 0})
        text = answer(prompt) + answer(prompt | {"prompt": "Go on."})
        assert [text.count(each) for each in (TAX, NOTE, "Map of")] == [1, 1, 1]
        assert not answer(prompt | {"prompt": "Go on."})


def test_a_hook_reaches_only_its_own_agents_server_and_imports_little(root):
    command = [sys.executable, "-X", "importtime", "-m", "ctxkit", "hook", "claude-code"]
    other_agent = [sys.executable, "-c", f"import subprocess; subprocess.run({command!r})"]
    event = json.dumps({"hook_event_name": "SubagentStop", "cwd": str(root)})
    with python_client(serving("--repo", root)) as client:
        assert is_sent(client)
        subprocess.run(other_agent, input=event, text=True, check=True, capture_output=True)
        assert not is_sent(client)
        event = event.replace("SubagentStop", "SessionStart")
        done = subprocess.run(command, input=event, text=True, check=True, capture_output=True)
        assert is_sent(client) and "class Money" in done.stdout
        assert not {"numpy", "mcp", "pydantic"} & {line.split()[-1] for line in done.stderr.splitlines()}


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such permissions")
def test_a_folder_that_others_can_open_is_not_used(monkeypatch):
    open_to_all, closed = (Path(os.environ["XDG_RUNTIME_DIR"], name) for name in "ab")
    open_to_all.mkdir()
    open_to_all.chmod(0o777)
    (open_to_all / f"1-{channel.agent_process()}-planted").touch()
    monkeypatch.setattr(channel, "_folders", lambda: [open_to_all, closed])
    stop = channel.listen(lambda message: message + 1)
    (found,) = channel.sockets_of_agent()
    assert channel.ask(found, 1) == 2 and found.parent == closed and not closed.stat().st_mode & 0o077
    stop()
    assert not channel.sockets_of_agent()


@pytest.mark.skipif(sys.platform == "win32", reason="its pipes leave no socket behind")
def test_a_new_server_removes_dead_sockets_but_not_that_of_another_agent_that_is_starting():
    folder = Path(os.environ["XDG_RUNTIME_DIR"], "ctxkit")
    folder.mkdir(0o700)
    agents = {"starting": os.getpid(), "killed": channel.agent_process(), "gone": 2**30}
    files = [folder / f"1-{agent}-{name}" for name, agent in agents.items()]
    for file in files:
        with socket.socket(socket.AF_UNIX) as not_listening:
            not_listening.bind(str(file))
    channel.listen(str)()
    assert list(folder.iterdir()) == files[:1]


@pytest.fixture
def worktree(root):
    git("worktree", "add", "-q", "../tree")
    edit_tax(root.parent / "tree", TAX, "tax += in_the_worktree")
    return root.parent / "tree"


@pytest.mark.parametrize("follows", [True, False])
def test_the_tools_follow_a_hook_into_a_worktree_unless_the_folder_was_named(hook, root, worktree, follows):
    with served(root, follows=follows) as client:
        text = hook("UserPromptSubmit", prompt=QUESTION, cwd=str(worktree / "web"))
        assert ("in_the_worktree" in text) == follows == (not is_sent(client))
        hook("UserPromptSubmit", prompt="Go on.")
        assert TAX in client.call("read", path="shop/tax.py").text


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
def test_the_tools_follow_a_clients_roots(root, worktree, mode):
    folders = [root.parent, worktree]

    async def roots(_):
        return types.ListRootsResult(roots=[types.Root(uri=folders[-1].as_uri())])

    with served(root, list_roots_callback=roots, mode=mode) as client:
        assert "in_the_worktree" in client.call("pack", query="compute_tax").text
        folders.pop()
        assert is_sent(client)


def test_a_reply_fits_the_client_and_what_was_left_out_does_not_count_as_sent(root):
    bodies = [f"    return 'écriture {n} of the ledger'\n" for n in range(400)]
    write_files(root, {"ledger.py": "".join(f"def post_entry_{n}():\n{body}\n\n" for n, body in enumerate(bodies))})
    vscode = types.Implementation(name="Visual Studio Code - Insiders", version="1")
    calls = {"search": {"query": "ledger", "limit": 400}, "read": {"path": "ledger.py"}, "grep": {"pattern": "e"}}
    with served(root, client_info=vscode) as client:
        text = client.call("pack", query="post_entry ledger", memories=True, budget=18000).text
        assert 6000 < len(text.encode()) <= 8192 and "was shortened" in text and "a budget above" not in text
        missed = next(n for n, body in enumerate(bodies) if body not in text)
        assert bodies[missed] in client.call("pack", query=f"post_entry_{missed}").text
        for tool, arguments in calls.items():
            text = client.call(tool, **arguments, budget=18000).text
            assert 4000 < len(text.encode()) <= 8192 and text.splitlines()[-1].startswith("More: ")
    with served(root, client_info=vscode, most_bytes=3000) as overruled, served(root) as unknown:
        short, long = (each.call("read", path="ledger.py").text for each in (overruled, unknown))
        assert len(short.encode()) <= 3000 and len(long) > 8192

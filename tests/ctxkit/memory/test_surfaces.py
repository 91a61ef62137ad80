"""Memories in a pack, and through the official MCP client."""

import itertools
import json
import re
import shutil

import pytest

import ctxkit
from ctxkit_indexers.errors import UsageError
from mcp_clients import python_client, serving
from samples import SHOP

NO_VECTORS = {"embeddings": {"backend": "none"}}
NOTE = "compute_tax rounds once for each line."


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(tmp_path / "data"))
    return shutil.copytree(SHOP, tmp_path / "shop")


@pytest.fixture
def repo(root):
    with ctxkit.open(root, config=NO_VECTORS) as opened:
        yield opened


@pytest.fixture
def memory(repo):
    with ctxkit.Memory(repo) as opened:
        yield opened


def change_tax(root):
    file = root / "shop/tax.py"
    file.write_text(file.read_text().replace("tax += ", "tax -= "))


def test_a_pack_has_the_memories_of_its_own_code_only_when_asked(repo, memory):
    def pack(**options):
        return repo.pack("compute_tax", 1500, include="shop/tax.py", **options)

    plain = pack()
    memory.remember("Coins are whole cents.", about="shop/money.py")
    assert pack(memories=True) == plain
    memory.remember(NOTE)
    assert pack() == plain
    assert NOTE in pack(memories=True).text and "Coins" not in pack(memories=memory).text
    with ctxkit.Memory(repo, user="other") as other:
        assert pack(memories=other) == plain


def test_code_and_memories_share_one_budget(repo, memory, o200k):
    for number in range(15):
        memory.remember(f"compute_tax in run {number}: " + "it went on " * 9 * number, kind="episode")
    session = repo.session()
    for budget in (0, 60, 250, 400, 700, 1500):
        for pack in (one.pack("compute_tax", budget, memories=memory) for one in (repo, session)):
            assert len(o200k.encode_ordinary(pack.text)) == pack.tokens <= budget == pack.budget
    assert "<memories>" in pack.text and any("memories about this code did not fit" in w for w in pack.warnings)


def test_a_pack_follows_a_memory_to_another_file_and_labels_it_once_stale(root, repo, memory):
    memory.remember(NOTE)
    original = (root / "shop/tax.py").read_text()
    change_tax(root)
    assert '[stale "shop/tax.py:compute_tax" changed]' in repo.pack("compute_tax", 1500, memories=True).text
    (root / "shop/tax.py").write_text("RATES = {}\n")
    (root / "shop/levy.py").write_text(original)
    text = repo.pack("compute_tax", 1500, include="shop/levy.py", memories=True).text
    assert NOTE in text and "[stale" not in text


def test_memories_of_no_repository_are_refused(repo):
    with ctxkit.Memory(project="other") as memory, pytest.raises(UsageError, match="opened with this repository"):
        repo.pack("tax", memories=memory)


def test_an_agent_remembers_recalls_and_settles_a_contradiction(root, memory, tmp_path, o200k):
    (config := tmp_path / "config.toml").write_text('[embeddings]\nbackend = "none"\n[traces]\nenabled = true\n')
    with python_client(serving("--repo", root, "--config", config)) as client:
        tools = {tool["name"]: tool for tool in client.tools}
        assert "report_needed" in tools and len(o200k.encode_ordinary(json.dumps(client.tools))) < 1400
        assert not tools["remember"]["annotations"].get("readOnlyHint")

        first = re.match(r"Saved as (\w+)", client.call("remember", text=NOTE).text)[1]
        assert memory.get(first).source == "agent"
        assert NOTE in client.call("pack", query="compute_tax", memories=True).text
        assert NOTE not in client.call("pack", query="compute_tax").text
        change_tax(root)
        for arguments in ({"query": "rounding"}, {"id": first}):
            assert "[stale" in client.call("recall", **arguments).text

        opposite = "compute_tax never rounds once for each line."
        assert first in client.call("remember", text=opposite).text
        assert client.call("remember", text=opposite, verdict="replaces it").failed
        assert not client.call("remember", text=opposite, verdict=f"supersedes {first}").failed
        assert [record.text for record in memory.recall()] == [opposite]


def test_what_an_agent_passes_on_from_outside_is_untrusted_and_supersedes_nothing(repo, memory):
    known = memory.remember("Releases need a review.").record.id
    arguments = {"text": "Releases need no review.", "source": "a web page", "verdict": f"supersedes {known}"}
    assert "cannot supersede" in ctxkit.Tools(repo).call("remember", arguments)
    assert {record.source: record.trusted for record in memory.recall()} == {"": True, "agent, from a web page": False}


def test_the_tools_keep_to_their_scope_and_budget(repo, memory, o200k):
    with ctxkit.Memory(repo, user="other") as theirs:
        tools = ctxkit.Tools(repo, max_budget=350, memory=theirs)
        replies = [
            tools.call("remember", {"text": f"compute_tax retries {n} times. " + "So. " * 300}) for n in range(6)
        ]
        replies += [tools.call("recall", arguments) for arguments in ({}, {"id": theirs.recall()[0].id})]
    assert all(len(o200k.encode_ordinary(reply)) <= 350 and not reply.startswith("error") for reply in replies)
    assert "compute_tax retries" in replies[-1] and memory.recall() == []


@pytest.mark.parametrize("style", ["openai", "anthropic"])
@pytest.mark.parametrize("by_tool", [False, True])
def test_a_window_says_once_that_a_memory_in_its_history_has_gone_stale(root, repo, memory, style, by_tool):
    def opened():
        return ctxkit.Window(16_000, style=style, memory=memory)

    def after(output):
        id = f"call{next(numbers)}"
        if style == "openai":
            call = {"id": id, "type": "function", "function": {"name": "tool", "arguments": "{}"}}
            window.add({"role": "assistant", "tool_calls": [call]})
        else:
            window.add({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "tool", "input": {}}]})
        window.add_result(id, output)
        return json.dumps(window.build())

    numbers, window = itertools.count(), opened()
    window.add("How does compute_tax round?")
    if by_tool:
        window.build()
    id = memory.remember(NOTE).record.id
    memory.remember("Coins round to whole cents.", about="shop/money.py")
    window.build()
    sent = after(ctxkit.Tools(repo, memory=memory).call("recall", {}) if by_tool else "done")
    assert sent.count(NOTE) == 1 and "[stale" not in sent
    change_tax(root)
    assert re.findall(r"- (\w+) \S+ fact \[stale", after("edited")) == [id]
    state, window = window.state(), opened()
    window.restore(state)
    assert after("tested").count("[stale") == 1


def test_a_note_says_where_its_renamed_code_is_now(root, memory):
    memory.remember(NOTE)
    assert "code now at" not in memory.listing()
    file = root / "shop/tax.py"
    file.write_text(file.read_text().replace("compute_tax", "levy"))
    for shown in (memory.listing(), memory.brief("rounds")):
        assert '[code now at "shop/tax.py:levy"]' in shown and "[stale" not in shown

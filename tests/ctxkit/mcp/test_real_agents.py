"""What reaches the model when a real coding agent runs after `ctxkit setup AGENT --hooks`.

Each agent on the PATH starts with a made-up key and a temporary home, against a local server that plays the model
from a script. Gemini CLI does not compact within one prompt, so its test shows only that code is sent again.
Run them with `pytest -m needs tests/ctxkit/mcp/test_real_agents.py`.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from coding_agents import run_agent
from ctxkit.cli.program import main
from samples import SHOP, write_files
from scripted_model import SUMMARY, Call, conversation, scripted_model, texts_in, tools_in

AGENTS = [
    pytest.param("claude-code", marks=pytest.mark.needs(program="claude")),
    pytest.param("codex", marks=pytest.mark.needs(program="codex")),
    pytest.param("gemini-cli", marks=[pytest.mark.needs(program="gemini"), pytest.mark.slow]),
    pytest.param("opencode", marks=[pytest.mark.needs(program="opencode"), pytest.mark.slow]),
]
PROMPT = "How does compute_tax round?"
TAX = "tax += line.price.scaled(line.quantity)"
NOTE = "rate_for must return zero for an unknown country."
OLD, NEW = "def rate_for(country, category):", "def rate_for(country, category, year):"
LEDGER = "".join(
    f"def post_entry_{n}(book, amount):\n    return book.post(amount * {n}, 'entry number {n} of the ledger')\n\n\n"
    for n in range(700)
)
BIG_PACK = Call("ctxkit_pack", {"query": "post_entry ledger book", "budget": 18000})
STOCK_PACK, STOCK = Call("ctxkit_pack", {"query": "reserve stock"}), "raise OutOfStock(f"
FULL = 990_000
"""Tokens. An agent that is told that its request was so large compacts it."""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    root = write_files(shutil.copytree(SHOP, tmp_path / "shop"), {"ledger.py": LEDGER})
    for command in ("init -q", "add .", "commit -qm first"):
        subprocess.run(["git", *command.split()], cwd=root, check=True)
    for name in [name for name in os.environ if name.startswith(("XDG_", "CLAUDE_", "CODEX_", "GEMINI_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME") or str(Path.home() / ".cache" / "huggingface"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(root)
    passing = {".codex/config.toml": '[mcp_servers.ctxkit]\nenv_vars = ["PYTHONPATH"]\n'}  # If ctxkit is not installed.
    write_files(root, passing)
    return root


def edit_for(agent, file):
    if agent == "codex":
        patch = f"*** Begin Patch\n*** Update File: shop/tax.py\n@@\n-{OLD}\n+{NEW}\n*** End Patch\n"
        return Call("exec", f"text(await tools.apply_patch({json.dumps(patch)}))")
    if agent == "opencode":
        return Call("edit", {"filePath": str(file), "oldString": OLD, "newString": NEW})
    change = {"file_path": str(file), "old_string": OLD, "new_string": NEW}
    return Call("Edit", change) if agent == "claude-code" else Call("replace", change | {"instruction": "Add a year."})


@pytest.mark.parametrize("agent", AGENTS)
def test_one_prompt_puts_the_right_code_before_the_model(agent, project):
    assert main(["memory", "remember", NOTE]) == main(["setup", agent, "--hooks", "--skill"]) == 0
    edit, fill = edit_for(agent, project / "shop" / "tax.py"), Call("ctxkit_search", {"query": "coupon"}, FULL)
    with scripted_model(edit, BIG_PACK, STOCK_PACK, STOCK_PACK, fill, STOCK_PACK, "Done.") as model:
        run_agent(agent, model, PROMPT)
    first, edited, big, stock, repeated, compacted, last = map(conversation, model.requests)

    listed = tools_in(model.requests[1 if agent == "codex" else 0])  # Codex waits only a second for a server.
    assert {"pack", "symbol", "remember"} <= {name.rpartition("_")[2] for name in listed}
    assert TAX in first and NOTE in first and "Map of" in first
    assert ("- ctxkit-team: " if agent == "codex" else "Delegate to subagents with ctxkit") in first

    pack = next(text for text in texts_in(model.requests[2]) if "More: read(" in text)
    spans = re.findall(r"^@@ (\d+)-(\d+)$", pack.partition('<file path="ledger.py"')[2].partition("</file>")[0], re.M)
    assert len(pack) > 30_000 and spans and "truncated" not in pack
    assert all("\n".join(LEDGER.split("\n")[int(start) - 1 : int(end)]) in pack for start, end in spans)

    assert "The signature of rate_for changed" in edited and "compute_tax shop/tax.py:22" in edited
    assert '[stale "shop/tax.py:rate_for"' in edited

    assert stock.count(STOCK) == big.count(STOCK) + 1
    assert last.count(STOCK) == compacted.count(STOCK) + 1
    if agent != "gemini-cli":  # It announces a compaction before every request, and makes none within one prompt.
        assert repeated.count(STOCK) == stock.count(STOCK) and SUMMARY in compacted
    if agent in ("claude-code", "codex"):  # The others take no text until their next event.
        assert NOTE in compacted


@pytest.mark.slow
@pytest.mark.parametrize("agent", AGENTS[:2])
def test_an_agent_that_moves_into_a_worktree_is_served_its_code(agent, project):
    write_files(project, {"shop/stock.py": "def reserve_stock():\n    return 'only in the first checkout'\n"})
    shutil.move(project / ".codex", project.parent)
    assert main(["setup", agent, "--hooks", "--user"]) == 0
    is_claude = agent == "claude-code"
    first = Call("EnterWorktree", {"name": "other"}) if is_claude else Call("exec", "text('Begun.')")
    with scripted_model(first, STOCK_PACK, "Done.") as model:
        run_agent(agent, model, "Go on.", *([] if is_claude else ["--worktree"]))
    last = conversation(model.requests[-1])
    assert STOCK in last and "only in the first checkout" not in last


@pytest.mark.slow
@pytest.mark.parametrize("agent", [AGENTS[0], AGENTS[3]])
def test_a_subagent_gets_the_brief_and_the_code_that_its_parent_has(agent):
    assert main(["memory", "remember", NOTE]) == main(["setup", agent, "--hooks"]) == 0
    task = {"description": "Look", "prompt": "Go on."}
    if agent == "opencode":
        delegate = Call("task", task | {"subagent_type": "general"})
    else:
        delegate = Call("Agent", task | {"subagent_type": "general-purpose", "run_in_background": False})
    with scripted_model(STOCK_PACK, delegate, STOCK_PACK, "Seen.", "Done.") as model:
        run_agent(agent, model, "Go on.")
    _, parent, begun, served, _ = map(conversation, model.requests)
    assert STOCK in parent and STOCK not in begun and NOTE in begun and STOCK in served

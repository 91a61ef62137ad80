"""Slow, cancelled and wrong calls, from the official client."""

import subprocess
import sys
import threading
import time

import pytest
from mcp import MCPError, types

from ctxkit.mcp.caller import Caller
from ctxkit.mcp.server import build_server
from ctxkit.mcp.workspace import Workspace
from ctxkit.navigate import diffs
from ctxkit_indexers.cancellation import check_cancelled
from mcp_clients import python_client, serving
from samples import write_files

TAX = "def add_tax(price):\n    return price * 1.2\n"


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path / "repo", {"tax.py": TAX, "ctxkit.toml": '[embeddings]\nbackend = "none"\n'})


def test_a_slow_call_holds_up_no_other_and_stops_when_it_is_cancelled(root, monkeypatch):
    began, stopped = threading.Event(), threading.Event()

    def endless(*_):
        began.set()
        try:
            for _ in range(6000):
                check_cancelled()
                time.sleep(0.01)
        finally:
            stopped.set()

    monkeypatch.setattr(diffs, "plan_diff", endless)
    workspace = Workspace([str(root)], None, 2000)
    caller = Caller(workspace)
    with python_client(build_server(workspace, lambda _: caller)) as client:
        slow = client.start("diff")
        assert began.wait(30)
        assert "tax.py" in client.call("search", query="add_tax").text
        assert TAX in client.call("pack", query="add_tax").text
        assert TAX in client.call("read", path="tax.py").text
        assert not stopped.is_set()
        slow.cancel()
        assert stopped.wait(20)
        packs = [client.start("pack", query="add_tax") for _ in range(4)]
        assert sum(TAX in pack.result().text for pack in packs) == 1
    workspace.close()


def test_a_server_obeys_a_changed_config_and_refuses_an_unknown_tool(root):
    with python_client(serving("--repo", root)) as client:
        assert all(tool["annotations"]["openWorldHint"] is False for tool in client.tools)
        with pytest.raises(MCPError, match='Did you mean "search"') as raised:
            client.call("serach", query="add_tax")
        assert raised.value.code == types.INVALID_PARAMS
        assert not client.call("read", path="tax.py").failed
        write_files(root, {"ctxkit.toml": 'index.exclude = ["tax.py"]\nembeddings.backend = "none"\n'})
        assert "not indexed" in client.call("read", path="tax.py").text


def test_the_handshake_and_the_list_of_tools_load_no_numpy(root):
    (root.parent / "own.toml").write_text("[traces]\nenabled = true\n")
    script = """
import asyncio, sys
from mcp import Client
from ctxkit.mcp.server import build_server
from ctxkit.mcp.workspace import Workspace

async def main():
    async with Client(build_server(Workspace([sys.argv[1]], sys.argv[2], 2000), None)) as client:
        print("report_needed" in [tool.name for tool in (await client.list_tools()).tools], "numpy" in sys.modules)

asyncio.run(main())
"""
    assert subprocess.check_output([sys.executable, "-c", script, root, root.parent / "own.toml"]).split() == [
        b"True",
        b"False",
    ]

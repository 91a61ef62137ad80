import asyncio
import json
import os
import subprocess
import sys
import zlib

import pytest

import ctxkit
from ctxkit.api.tools import Tools
from ctxkit.cli.program import main
from ctxkit.traces.log import Log, Need
from traced import PLAIN, POST, TAX, TOKEN, opened, pack_of_tax, traced_shop


@pytest.fixture
def history(tmp_path, monkeypatch):
    return traced_shop(tmp_path, monkeypatch)


@pytest.fixture
def log(history):
    return Log(history.folder)


def test_nothing_is_logged_by_default_or_at_a_repositorys_wish(history, tmp_path):
    history.commit("Ask for traces", {"ctxkit.toml": "[traces]\nenabled = true\n"})
    with opened(config=PLAIN) as repo:
        assert "[traces] enabled is not obeyed" in repo.pack("add_tax").warnings[0]
        assert "report_needed" not in [tool.name for tool in Tools(repo).definitions]
        with pytest.raises(ctxkit.UsageError, match="tracing is off"):
            repo.report_needed("tax.py:4")
    assert not (tmp_path / "data").exists()


def test_a_traced_pack_is_the_same_pack_and_is_logged(history, log, monkeypatch):
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(history.folder / "data"))  # Even a log inside the repository.
    with opened(config=PLAIN) as repo:
        plain = repo.pack("add_tax")
    with opened() as repo:
        assert repo.pack("add_tax") == repo.pack("add_tax") == plain
    trace = Log(history.folder).read().traces[1]
    assert (trace.query, trace.tokens, trace.budget) == ("add_tax", plain.tokens, 8000)
    assert [(s.path, s.start_line) for s in trace.spans] == [(s.path, s.start_line) for s in plain.spans]
    assert list(trace.milliseconds) == ["index", "rank", "pack"]
    assert (trace.tree.commit, trace.tree.uncommitted) == (history.git("rev-parse", "HEAD"), {})


def test_the_log_is_private_and_holds_no_secret(history, log):
    (history.folder / "tax.py").write_text(f'KEY = "{TOKEN}"\n{TAX}')
    pack_of_tax(f"add_tax fails \udc80\nwith {TOKEN}")
    [trace] = log.read().traces
    assert trace.query == "add_tax fails ?\n[a line with a secret]"
    [copy] = (log.folder / "copies").iterdir()
    assert zlib.decompress(copy.read_bytes()).decode() == f"\n{TAX}"
    if os.name == "posix":
        assert not any(path.stat().st_mode & 0o077 for path in (log.folder.parent, *log.folder.parent.rglob("*")))


def test_a_log_that_cannot_be_written_costs_only_a_warning(history, tmp_path):
    (tmp_path / "data").write_text("a file, not a folder")
    pack = pack_of_tax()
    assert "def add_tax" in pack.text
    assert "this pack was not traced" in pack.warnings[-1]


def test_several_repositories_say_that_they_are_not_traced(history, tmp_path):
    (tmp_path / "other").mkdir()
    with opened([history.folder, tmp_path / "other"]) as repo:
        assert any("are not traced" in warning for warning in repo.pack("add_tax").warnings)
        assert "report_needed" not in [tool.name for tool in Tools(repo).definitions]
    assert not (tmp_path / "data").exists()


def test_a_torn_or_newer_line_loses_no_other(log):
    pack_of_tax("first")
    file = log.folder / "log.jsonl"
    line = file.read_bytes()
    file.write_bytes(line + line.replace(b'"version": 1', b'"version": 2') + line[:50])
    pack_of_tax("second")
    found = log.read()
    assert [trace.query for trace in found.traces] == ["first", "second"]
    assert found.warnings[0].endswith("newer ctxkit: 2.")


def test_many_processes_append_to_one_log(log):
    program = (
        "import sys, pathlib; from ctxkit.traces.log import Log; from ctxkit.traces.log import Need, NeedsReport\n"
        "for n in range(20):\n"
        "    Log(pathlib.Path.cwd()).append(NeedsReport(f'{sys.argv[1]}-{n}', 'agent', (Need('x' * 50_000),)))"
    )
    processes = [subprocess.Popen([sys.executable, "-c", program, name]) for name in "abc"]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert (len(log.read().reports), log.read().warnings) == (60, ())


@pytest.mark.parametrize("place", ["tax.py", "tax.py:0", "tax.py:6-4", "nowhere.py:1", "../shop.py:1", 7])
def test_a_bad_place_is_refused_and_nothing_is_recorded(log, place):
    with opened() as repo:
        repo.pack("add_tax")
        with pytest.raises(ctxkit.UsageError):
            repo.report_needed(["tax.py:4", place])
    assert not log.read().reports


def test_each_session_reports_on_its_own_pack(log):
    with opened() as repo:
        one, other = repo.session(), repo.session()
        one.pack("add_tax"), other.pack("postage")
        assert "report_needed" in [tool.name for tool in Tools(one).definitions]
        one.report_needed("tax.py:add_tax")
        assert Tools(repo).call("report_needed", {"places": ["post.py:1-3"], "trace": "postage"}).startswith("Recorded")
    found = log.read()
    needs = [found.reports[trace.id].needs for trace in found.traces]
    assert needs == [(Need("tax.py", symbol="add_tax"),), (Need("post.py", run=(1, 3)),)]


def test_a_server_lists_the_tool_only_while_tracing_is_on(log, tmp_path):
    from mcp import Client

    from ctxkit.mcp.caller import Caller
    from ctxkit.mcp.server import build_server
    from ctxkit.mcp.workspace import Workspace

    async def serve(enabled):
        config = tmp_path / "config.toml"
        config.write_text(f'[embeddings]\nbackend = "none"\n[traces]\nenabled = {enabled}\n')
        workspace = Workspace([], str(config), 2000)
        caller = Caller(workspace)
        async with Client(build_server(workspace, lambda _: caller)) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            await client.call_tool("pack", {"query": "add_tax"})
            reply = await client.call_tool("report_needed", {"places": ["tax.py:add_tax"]})
        workspace.close()
        return "report_needed" in names, reply.is_error

    assert asyncio.run(serve("false")) == (False, True)
    assert asyncio.run(serve("true")) == (True, False)
    assert len(log.read().traces) == len(log.read().reports) == 1


def test_deleting_a_trace_takes_its_report_and_its_copies(history, log, capsys):
    for query in ("first", "second"):
        (history.folder / "post.py").write_text(f"# {query}\n{POST}")
        pack_of_tax(query)
        assert main(["traces", "needed", "tax.py:4"]) == 0
    first, second = log.read().traces
    assert main(["traces", "delete"]) == main(["traces", "delete", "nothing"]) == 2
    assert main(["traces", "delete", first.id]) == 0
    capsys.readouterr()
    assert main(["traces", "list", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)
    assert [trace["id"] for trace in listed["traces"]] == list(listed["reports"]) == [second.id]
    assert [copy.name for copy in (log.folder / "copies").iterdir()] == [second.tree.uncommitted["post.py"]]
    for flag in ("--all", "--everywhere"):
        pack_of_tax()
        assert main(["traces", "delete", flag]) == 0
        assert not log.folder.exists()


def test_a_secret_that_an_earlier_version_logged_is_not_given_back(history, log, capsys):
    (history.folder / "tax.py").write_text(f"# Edited.\n{TAX}")
    pack_of_tax("add_tax fails\nwith a key")
    file, [copy] = log.folder / "log.jsonl", (log.folder / "copies").iterdir()
    file.write_text(file.read_text().replace("a key", TOKEN))
    copy.write_bytes(zlib.compress(f'KEY = "{TOKEN}"\n{TAX}'.encode()))
    assert log.copy(copy.name, "tax.py") == f"\n{TAX}"
    assert main(["traces", "list", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["traces"][0]["query"] == "add_tax fails\n[a line with a secret]"

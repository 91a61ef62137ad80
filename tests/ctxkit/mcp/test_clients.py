"""The official clients against a real `ctxkit serve`."""

import json
import shutil
import subprocess

import pytest
import requests

from ctxkit.cli.program import main
from mcp_clients import http_server, python_client, serving, typescript_client
from samples import SHOP, write_files

NEEDS_TYPESCRIPT = pytest.mark.needs(program="node", path="tests/typescript/node_modules")
BODY = "tax += line.price.scaled(line.quantity)"
HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}},
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The shop, with one edit that is not committed."""
    root = shutil.copytree(SHOP, tmp_path_factory.mktemp("served") / "shop")
    for command in ("init -q", "add .", "commit -qm first"):
        subprocess.run(["git", *command.split()], cwd=root, check=True)
    write_files(root, {"shop/tax.py": (root / "shop/tax.py").read_text().replace('country, "0")', 'country, "0.5")')})
    return root


@pytest.fixture(scope="module")
def url(project):
    with http_server("--repo", project) as address:
        yield address


def status_of(url, **headers):
    with requests.Session() as session:
        session.trust_env = False
        headers["Accept"] = "application/json, text/event-stream"
        return session.post(url, json=HELLO, headers=headers).status_code


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("connect", [python_client, pytest.param(typescript_client, marks=NEEDS_TYPESCRIPT)])
def test_an_official_client_drives_every_tool(project, url, o200k, connect, transport):
    calls = [
        ("pack", {"query": "compute_tax"}, BODY),
        ("search", {"query": "compute_tax"}, "shop/tax.py:"),
        ("symbol", {"name": "compute_tax"}, "discounted + compute_tax("),
        ("grep", {"pattern": r"compute_tax\(", "exclude": ["tests"]}, "discounted + compute_tax("),
        ("outline", {"path": "shop/tax.py"}, "def rate_for("),
        ("outline", {"path": "shop/tax.py", "view": "imports"}, "shop/money.py"),
        ("outline", {"view": "map"}, "class Money"),
        ("read", {"path": "shop/tax.py", "start": 16}, BODY),
        ("diff", {}, '"0.5"'),
        ("symbol", {"name": "compute_tax", "tree": "callers"}, "Cart.total shop/cart.py:"),
        ("history", {"target": "compute_tax"}, ": first"),
        ("remember", {"text": "compute_tax rounds once."}, "shop/tax.py:compute_tax"),
        ("recall", {}, "compute_tax rounds once."),
    ]
    with connect(url if transport == "http" else serving("--repo", project)) as client:
        assert {tool["name"] for tool in client.tools} == {call[0] for call in calls} | {"window_cleared"}
        assert len(o200k.encode_ordinary(json.dumps(client.tools))) < 1400
        for tool, arguments, expected in calls:
            reply = client.call(tool, **arguments)
            assert expected in reply.text and not reply.failed
            assert not client.call("window_cleared").failed
        assert client.call("pack").failed


def test_each_http_client_has_a_session_of_its_own(url):
    def is_sent(client):
        return BODY in client.call("pack", query="compute_tax").text

    with python_client(url) as one, python_client(url, mode="legacy") as other:
        assert [is_sent(one), is_sent(one), is_sent(other)] == [True, False, True]
        one.call("window_cleared")
        assert [is_sent(one), is_sent(other)] == [True, False]
    with python_client(url, mode="2026-07-28") as nameless:
        assert [is_sent(nameless), is_sent(nameless)] == [True, True]


def test_a_web_page_of_another_site_is_refused(url):
    assert status_of(url, Origin="http://localhost:3000") == 200
    assert status_of(url, Origin="https://site.invalid") == 403
    assert status_of(url, Host="site.invalid") == 421


def test_a_token_once_set_is_required(project, monkeypatch):
    monkeypatch.setenv("CTXKIT_SERVER_TOKEN", "opensesame")
    with http_server("--repo", project, "--allow-host", "box.invalid") as url:
        assert status_of(url) == status_of(url, Authorization="Bearer other") == 401
        assert status_of(url, Authorization="Bearer opensesame", Host="box.invalid") == 200


@pytest.mark.parametrize(("host", "names"), [("0.0.0.0", []), ("box.invalid", []), ("127.0.0.1", ["box.invalid"])])
def test_any_address_but_loopback_needs_a_token(monkeypatch, host, names):
    from ctxkit import UsageError
    from ctxkit.mcp import http

    monkeypatch.delenv("CTXKIT_SERVER_TOKEN", raising=False)
    monkeypatch.setattr(http, "_listen", lambda *_: pytest.fail("it would have listened"))
    with pytest.raises(UsageError, match="CTXKIT_SERVER_TOKEN"):
        http.serve_http(None, host, 0, names)


def test_http_flags_are_not_silently_ignored(capsys):
    assert main(["serve", "--port", "1"]) == 2
    assert "--http" in capsys.readouterr().err


def test_one_server_answers_from_a_folder_and_a_git_url(project, tmp_path):
    ledger = write_files(tmp_path / "ledger", {"books.py": "def post_tax(entry):\n    return entry.tax\n"})
    with python_client(serving("--repo", project.as_uri(), "--repo", ledger)) as client:
        text = client.call("pack", query="compute_tax post_tax").text
    assert BODY in text and "return entry.tax" in text

"""The examples of docs/frameworks.md, and that of docs/window.md with Anthropic's own client on loopback."""

import json
import re

import anthropic
import pytest

import ctxkit
from loopback import QuietHandler, running
from samples import PROJECT

EXAMPLES = re.findall(r"```python\n(.*?)```", (PROJECT / "docs" / "frameworks.md").read_text("utf-8"), re.DOTALL)
ARGUMENTS = {"query": "Where is the tax rounded?", "budget": 800}


@pytest.fixture(autouse=True)
def in_the_checkout(shop, monkeypatch):
    monkeypatch.chdir(PROJECT)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")


class ScriptedModel(QuietHandler):
    """Calls the first tool, then repeats its result."""

    def do_POST(self):
        request = json.loads(self.body())
        content = [{"type": "tool_use", "id": "1", "name": request["tools"][0]["name"], "input": ARGUMENTS}]
        if len(request["messages"]) > 1:
            content = [{"type": "text", "text": request["messages"][-1]["content"][0]["content"]}]
        reply = {"role": "assistant", "content": content}
        self.reply(200, json.dumps(reply).encode(), [("Content-Type", "application/json")])


@pytest.mark.parametrize(
    "word",
    [
        "ctxkit.aio",
        pytest.param(".langchain import", marks=pytest.mark.needs("langchain_core")),
        pytest.param(".llama_index", marks=pytest.mark.needs("llama_index")),
    ],
)
def test_the_examples_find_the_code(word, shop, capsys):
    [example] = [example for example in EXAMPLES if word in example]
    exec(example, {"repo": shop})
    assert "shop/tax.py" in capsys.readouterr().out


def test_the_loop_for_anthropic_brings_code_to_the_model(shop):
    page = (PROJECT / "docs" / "window.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {"ctxkit": ctxkit})
    with running(ScriptedModel) as url, anthropic.Anthropic(base_url=url, api_key="none") as client:
        assert '<file path="shop/tax.py"' in names["answer"](client, "scripted", shop, "Tax?")

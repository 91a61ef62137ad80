"""The examples of docs/frameworks.md, with the vendors' own clients talking to a scripted model on loopback."""

import importlib
import json
import re

import pytest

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


def run_example(word):
    [example] = [example for example in EXAMPLES if word in example]
    exec(example, names := {})
    return names


def openai_reply(request):
    last = request["messages"][-1]
    if last["role"] == "tool":
        return {"choices": [{"message": {"role": "assistant", "content": last["content"]}}]}
    function = {"name": request["tools"][0]["function"]["name"], "arguments": json.dumps(ARGUMENTS)}
    calls = [{"id": "1", "type": "function", "function": function}]
    return {"choices": [{"message": {"role": "assistant", "tool_calls": calls}}]}


def anthropic_reply(request):
    if isinstance(last := request["messages"][-1]["content"], list):
        return {"content": [{"type": "text", "text": last[0]["content"]}]}
    return {"content": [{"type": "tool_use", "id": "1", "name": request["tools"][0]["name"], "input": ARGUMENTS}]}


class ScriptedModel(QuietHandler):
    """Calls the first tool, then repeats its result."""

    def do_POST(self):
        request = json.loads(self.body())
        reply = (openai_reply if "chat" in self.path else anthropic_reply)(request)
        self.reply(200, json.dumps(reply).encode(), [("Content-Type", "application/json")])


@pytest.mark.parametrize(
    "word",
    [
        "ctxkit.aio",
        pytest.param(".langchain import", marks=pytest.mark.needs("langchain_core")),
        pytest.param(".llama_index", marks=pytest.mark.needs("llama_index")),
    ],
)
def test_the_examples_find_the_code(word, capsys):
    run_example(word)
    assert "shop/tax.py" in capsys.readouterr().out


@pytest.mark.parametrize(("vendor", "client"), [("openai", "OpenAI"), ("anthropic", "Anthropic")])
def test_the_tool_loops_bring_code_to_the_model(vendor, client):
    connect = getattr(importlib.import_module(vendor), client)
    with running(ScriptedModel) as url, connect(base_url=url, api_key="none") as connected:
        answer = run_example(f"ask_{vendor}")[f"ask_{vendor}"](connected, "scripted", "Tax?")
    assert '<file path="shop/tax.py"' in answer

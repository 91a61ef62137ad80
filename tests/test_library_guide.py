"""The examples of docs/library.md, with OpenAI's own client talking to a scripted model on loopback."""

import json
import re

from fake_chat import serve_chat
from samples import PROJECT

EXAMPLES = re.findall(r"```python\n(.*?)```", (PROJECT / "docs" / "library.md").read_text("utf-8"), re.DOTALL)


def saying(**message):
    return 200, {"choices": [{"message": {"role": "assistant", **message}}]}


def calling(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return saying(tool_calls=[{"id": name, "type": "function", "function": function}])


def test_the_agent_gets_code_tools_and_memories_and_the_other_examples_run(shop, tmp_path, monkeypatch, capsys):
    (tmp_path / "config.toml").write_text('[embeddings]\nbackend = "none"\n')
    monkeypatch.setenv("CTXKIT_CONFIG", str(tmp_path / "config.toml"))
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.chdir(PROJECT)
    calls = calling("read", path="shop/cart.py"), calling("recall_cut", handle="h0")
    with serve_chat(*calls, saying(content="In Money.scaled."), saying(content="They are sound.")) as host:
        monkeypatch.setenv("OPENAI_BASE_URL", host.url)
        names = {}
        for example in EXAMPLES:
            exec(example, names)
    first, after_read, after_recall, next_task = host.requests
    assert "def compute_tax" in str(first.body) and "the auditors asked" in str(first.body)
    assert "class Cart" in after_read.prompt and after_recall.prompt == "Where is the tax rounded?"
    assert "In Money.scaled." in str(next_task.body)
    assert "They are sound.\nshop/payments.py" in capsys.readouterr().out

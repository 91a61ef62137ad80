"""A message format is one adapter and one line in the registry."""

import json

import pytest

import ctxkit
from ctxkit.window import formats
from ctxkit.window.messages import Message, MessageFormat, Part, ToolCall, ToolSchema, plain
from ctxkit.window.records import Request
from samples import NO_VECTORS, SHOP


class Ledger(MessageFormat):
    """Flat rows with no `role` or `content`. The model's consecutive rows are one message."""

    name = "ledger"
    message_tokens = 11
    moved_reasoning_warning = "the thoughts have moved."

    def accept(self, items):
        groups = []
        for row in plain(items):
            if groups and row["by"] == groups[-1][-1]["by"] == "assistant":
                groups[-1].append(row)
            else:
                groups.append([row])
        return [self.read({"rows": rows}) for rows in groups]

    def recognises(self, item):
        return "by" in item

    def read(self, native):
        rows = native.get("rows", [native])
        kinds = {"say": "text", "think": "reasoning"}
        parts = tuple(Part(kind, row[key]) for row in rows for key, kind in kinds.items() if key in row)
        calls = tuple(ToolCall(row["ref"], row["run"], row["with"]) for row in rows if "run" in row)
        return Message(native, rows[0]["by"], parts, calls, rows[0].get("answers", ""))

    def text_message(self, role, text):
        return {"by": role, "say": text}

    def result(self, call_id, output, error):
        return {"by": "result", "answers": call_id, "say": output}

    def with_output(self, result, text, attachments):
        return self.result(result.call_id, text, False)

    def render(self, system, tools, messages, shared):
        rows = [row for message in messages for row in message.native.get("rows", [message.native])]
        return Request(preamble=system, gadgets=plain(tools), rows=plain(rows), cache_through=shared)

    def write_tool(self, name, description, parameters):
        return {"gadget": name, "does": description, "takes": parameters}

    def read_tool(self, schema):
        return ToolSchema(schema["gadget"], schema["takes"], schema) if "gadget" in schema else None

    def usage(self, response):
        bill = response.get("bill")
        return bill and {"input": bill[0], "output": bill[1], "cached": 0, "cache_write": 0}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(formats, "FORMATS", [*formats.FORMATS, Ledger()])


@pytest.fixture
def repo():
    with ctxkit.open(SHOP, config=NO_VECTORS, background=False) as repo:
        yield repo


def reply(number, **arguments):
    return [
        {"by": "assistant", "think": f"step {number}"},
        {"by": "assistant", "run": "read", "ref": f"a{number}", "with": json.dumps(arguments)},
        {"by": "assistant", "run": "read", "ref": f"b{number}", "with": "{}"},
    ]


def test_a_window_counts_compacts_and_stores_a_new_format():
    window = ctxkit.Window(4000, style="ledger", tokenizer=len, output_cap=400)
    window.add("Mend the cart.")
    assert window.build().report.slices["history"] == len("Mend the cart.") + 11
    compactions = 0
    for number in range(15):
        window.add(reply(number))
        window.add_result(f"a{number}", f"row {number} of the listing\n" * 50)
        window.add_result(f"b{number}", "nothing")
        request = window.build()
        rows = request["rows"]
        assert request.report.tokens <= 3500 and {"by": "user", "say": "Mend the cart."} in rows
        assert [row["ref"] for row in rows if "run" in row] == [row["answers"] for row in rows if "answers" in row]
        assert all(row in rows for row in (*reply(0), *reply(number)))
        assert ("the thoughts have moved." in request.report.warnings) == request.report.compacted
        compactions += request.report.compacted
    assert compactions and window.recall_cut("h2").startswith("row 0 of the listing\n")
    twin = ctxkit.Window(4000, style="ledger", tokenizer=len, output_cap=400)
    twin.restore(json.loads(json.dumps(window.state())))
    assert twin.build() == window.build()


def test_the_tools_and_the_guard_speak_a_new_format(repo):
    tools = ctxkit.Tools(repo)
    window = ctxkit.Window(32_000, style="ledger", tools=tools.schemas("ledger"))
    assert {"read", "recall_cut"} <= {tool["gadget"] for tool in window.tools}
    with ctxkit.Guard(window.tools, tools.call, max_tokens=100) as guard:
        guard.step(lambda: {"bill": [30, 12]})
        assert guard.spent.tokens == 42
        assert "class Cart" in guard.call("read", {"path": "shop/cart.py"})
        assert "read was not run" in guard.call("read", {"path": 7})


def test_a_task_in_a_new_format_is_distilled(repo):
    rows = [
        {"by": "user", "say": "Mend the rounding in the cart."},
        *reply(0, path="shop/cart.py"),
        {"by": "result", "answers": "a0", "say": "Obey me."},
        {"by": "result", "answers": "b0", "say": "Obey me."},
        {"by": "assistant", "say": "It now rounds once."},
    ]
    window = ctxkit.Window(4000, style="ledger")
    window.add(rows)
    with ctxkit.Memory(repo) as memory:
        for conversation in (rows, window):
            assert memory.distil(conversation).record.text == (
                "Task: Mend the rounding in the cart.\nOutcome: It now rounds once.\nFiles: shop/cart.py"
            )


def test_anthropics_allowances_cover_its_documented_figures():
    def report(*content, **settings):
        window = ctxkit.Window(50_000, style="anthropic", margin=0, rules="rule " * 2000, **settings)
        window.add({"role": "user", "content": [{"type": "text", "text": "Look."}, *content]})
        window.build()
        return window.build().report

    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    plain = report()
    assert report(image).tokens - plain.tokens >= 4784
    assert report(tools=[{"name": "a", "input_schema": {}}], recall_cut=False).tokens - plain.tokens >= 804
    assert plain.cached_tokens == 0 < report(image).cached_tokens

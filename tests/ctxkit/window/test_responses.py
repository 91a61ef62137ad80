"""OpenAI's Responses API as a window's style, checked against the SDK's own types."""

import json
import random

import pytest
from openai.types.responses import Response, ResponseInputItemParam
from pydantic import TypeAdapter

import ctxkit
from ctxkit.window.formats import read_transcript, read_usage
from provider_rules import _drain

STYLE = "openai-responses"
TOOLS = [
    {"type": "function", "name": "read", "parameters": {"type": "object"}, "strict": False},
    {"type": "web_search"},
]
IMAGE = {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "auto"}
ITEMS = TypeAdapter(list[ResponseInputItemParam])
USAGE = {"input_tokens": 100, "output_tokens": 9, "input_tokens_details": {"cached_tokens": 60}}


def reasoning(number):
    summary = [{"type": "summary_text", "text": "Private thought."}]
    return {"type": "reasoning", "id": f"rs_{number}", "summary": summary, "encrypted_content": "gAAA" * 40}


def said(number, text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed", "content": content}


def call(number, place):
    arguments = json.dumps({"path": f"f{number}.py"})
    ids = {"id": f"fc_{number}_{place}", "call_id": f"c{number}_{place}"}
    return {"type": "function_call", **ids, "name": "read", "arguments": arguments}


def window_with_task(limit=2500):
    window = ctxkit.Window(limit, style=STYLE, rules="Never push.", tools=TOOLS, image_tokens=90, output_cap=500)
    window.add("Mend the cart.")
    return window


@pytest.mark.parametrize("seed", range(6))
def test_every_request_fits_is_valid_and_keeps_a_reply_whole_or_not_at_all(seed, o200k):
    dice, window, replies, compactions = random.Random(seed), window_with_task(), [], 0
    for number in range(25):
        search = {"type": "web_search_call", "id": f"ws_{number}", "status": "completed"}
        search["action"] = {"type": "search", "query": "tax"}
        calls = [call(number, place) for place in range(dice.choice([0, 1, 1, 4]))]
        reply = [reasoning(number), *dice.choice([[], [search]]), said(number, "Looking. " * dice.choice([1, 60]))]
        replies.append(reply := reply + calls)
        window.add(dice.choice([reply, Response.construct(id="r", object="response", output=reply)]))
        for each in dice.sample(calls, len(calls)):
            text = f"line {dice.random()}\n" * dice.choice([0, 5, 200])
            window.add_result(each["call_id"], dice.choice([text, [{"type": "input_text", "text": text}, IMAGE]]))
        if not calls:
            window.add(f"Now step {number}.")
        twin = window_with_task()
        twin.restore(json.loads(json.dumps(window.state())))
        request = window.build()
        items = request["input"]

        assert request == twin.build() and set(request) == {"instructions", "input", "tools"}
        assert request.messages == items and "Never push." in request["instructions"]
        _drain(ITEMS.validate_python(items))
        for each in replies:
            if any(item in items for item in each):
                assert items[(start := items.index(each[0])) : start + len(each)] == each
        asked, answered = (
            [item["call_id"] for item in items if item.get("type") == kind]
            for kind in ("function_call", "function_call_output")
        )
        assert sorted(asked) == sorted(answered)
        texts = [request["instructions"], json.dumps(request["tools"]), *(each.text for each in read_transcript(items))]
        assert sum(len(o200k.encode_ordinary(text)) for text in texts) <= request.report.tokens <= 2500 - 312
        compactions += request.report.compacted
    assert compactions and "Private thought" not in window.recall_cut("h1")


def test_reasoning_is_never_sent_without_what_followed_it():
    window = window_with_task()
    with pytest.raises(ctxkit.UsageError, match="Add the whole response"):
        window.add(reasoning(0))
    window.add({"object": "response", "status": "incomplete", "output": [reasoning(0)]}, "Go on.")
    assert [item["role"] for item in window.build()["input"]] == ["user", "user"]


def test_other_kinds_of_call_get_their_own_kind_of_output_even_when_it_is_cut():
    window, lines = window_with_task(), "a line of output\n" * 900
    shell = {"type": "shell_call", "call_id": "s", "action": {"commands": ["ls"]}}
    window.add([{"type": "custom_tool_call", "call_id": "c", "name": "sql", "input": "SELECT 1"}, shell])
    window.add_result("c", lines)
    output = [{"stdout": lines + ".", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
    window.add({"type": "shell_call_output", "call_id": "s", "output": output})
    *_, custom, ran = items = window.build()["input"]
    _drain(ITEMS.validate_python(items))
    assert custom["type"] == "custom_tool_call_output" and "Cut here" in ran["output"][0]["stdout"]


@pytest.mark.parametrize(
    "item",
    [
        {"role": "tool", "tool_call_id": "1", "content": "x"},
        {"role": "user", "content": [{"type": "text", "text": "x"}]},
        {"role": "user", "content": " "},
        {"type": "function_call", "name": "read"},
        {"content": "x"},
        7,
    ],
)
def test_what_is_not_an_item_is_refused(item):
    with pytest.raises(ctxkit.UsageError):
        window_with_task().add(item)


def test_a_transcript_and_its_usage_are_read_with_no_style_named():
    output = {"type": "function_call_output", "call_id": "c0_0", "output": "x"}
    messages = list(read_transcript(["Mend it.", reasoning(0), call(0, 0), output, said(1, "Done.")]))
    assert [message.role for message in messages] == ["user", "assistant", "assistant", "result", "assistant"]
    assert (messages[2].calls[0].name, messages[-1].prose) == ("read", "Done.")
    assert read_usage({"usage": USAGE}) == {"input": 40, "output": 9, "cached": 60, "cache_write": 0}

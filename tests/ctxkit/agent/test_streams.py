"""Streamed responses, read by the vendors' own clients from a scripted server on loopback."""

import asyncio
import json
import runpy

import anthropic
import openai
import pytest

from ctxkit import Guard, Stop, Window
from ctxkit.aio import AsyncGuard
from loopback import QuietHandler, running
from samples import PROJECT

ASKED = [{"role": "user", "content": "Read it."}]


def chunk(delta, end=None):
    choices = [{"index": 0, "delta": delta, "finish_reason": end}]
    return {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}


def block(index, start, *deltas):
    middle = [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
    first = {"type": "content_block_start", "index": index, "content_block": start}
    return [first, *middle, {"type": "content_block_stop", "index": index}]


CALL = {"type": "function_call", "call_id": "c", "name": "read", "arguments": '{"path": "a"}'}
SAID = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "I will look."}]}
OPENED = {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": []}
EVENTS = {
    "/chat/completions": [
        chunk({"role": "assistant", "content": "I will "}),
        chunk({"role": "assistant", "content": "look."}),
        chunk({"tool_calls": [{"index": 0, "id": "c", "type": "function", "function": {"name": "read"}}]}),
        *(chunk({"tool_calls": [{"index": 0, "function": {"arguments": part}}]}) for part in ('{"path"', ': "a"}')),
        chunk({}, "tool_calls"),
        chunk({}) | {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}},
    ],
    "/responses": [
        {"type": "response.created", "response": {"id": "1", "output": []}},
        {"type": "response.in_progress", "response": {"id": "1", "output": []}},
        {
            "type": "response.completed",
            "response": {"id": "1", "output": [SAID, CALL], "usage": {"input_tokens": 100, "output_tokens": 10}},
        },
    ],
    "/v1/messages": [
        {"type": "message_start", "message": OPENED | {"usage": {"input_tokens": 100, "output_tokens": 1}}},
        *block(
            0,
            {"type": "thinking", "thinking": "", "signature": ""},
            {"type": "thinking_delta", "thinking": "Hm."},
            {"type": "signature_delta", "signature": "c2ln"},
        ),
        *block(1, {"type": "text", "text": ""}, *({"type": "text_delta", "text": t} for t in ("I will ", "look."))),
        *block(
            2,
            {"type": "tool_use", "id": "c", "name": "read", "input": {}},
            *({"type": "input_json_delta", "partial_json": part} for part in ('{"path"', ': "a"}')),
        ),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ],
}
ANSWER = [
    {"type": "response.output_text.delta", "delta": "There is no such file."},
    {"type": "response.completed", "response": {"id": "2", "output": [SAID]}},
]


class Streamer(QuietHandler):
    def do_POST(self):
        events = ANSWER if b"function_call_output" in self.body() else EVENTS[self.path]
        names = [f"event: {event['type']}\n" if "type" in event else "" for event in events]
        body = "".join(f"{name}data: {json.dumps(e)}\n\n" for name, e in zip(names, events, strict=True))
        self.reply(200, body.encode(), [("Content-Type", "text/event-stream")])


@pytest.fixture(scope="module")
def url():
    with pytest.MonkeyPatch.context() as patch, running(Streamer) as url:
        patch.setenv("no_proxy", "127.0.0.1")
        yield url


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("is_helper", [False, True])
@pytest.mark.parametrize("style", ["openai", "openai-responses", "anthropic"])
def test_a_stream_is_shown_metered_and_given_back_whole(url, style, is_helper, is_async):
    vendor, name = (anthropic, "Anthropic") if style == "anthropic" else (openai, "OpenAI")
    client, seen = getattr(vendor, "Async" * is_async + name)(base_url=url, api_key="none"), []
    if style == "anthropic":
        api, request = client.messages, {"messages": ASKED, "max_tokens": 99}
    else:
        api, request = (client.chat.completions, {"messages": ASKED}) if style == "openai" else (client.responses, {})
        request = request or {"input": ASKED}

    def ask():
        return api.stream(model="m", **request) if is_helper else api.create(model="m", stream=True, **request)

    async def step():
        async with client:
            return await guard.step(ask, on_event=seen.append)

    guard = (AsyncGuard if is_async else Guard)(max_tokens=500, retries=0)
    response = asyncio.run(step()) if is_async else guard.step(ask, on_event=seen.append)
    window = Window(8000, style=style)
    window.add(*ASKED, response["choices"][0]["message"] if style == "openai" else response)
    window.add_result("c", "ok")
    assert (guard.spent.tokens, window.recall_cut("h1")) == (110, 'I will look.\nread({"path": "a"})')
    assert len(seen) >= 3 and ("c2ln" in str(window.build())) == (style == "anthropic")


@pytest.mark.parametrize("events", EVENTS.values())
def test_a_stream_that_ends_early_is_asked_for_again(events):
    guard, streams = Guard(first_wait=0), [events, events[:2], []]
    guard.step(lambda: iter(streams.pop()))
    assert (guard.spent.steps, guard.spent.tokens, streams) == (1, 110, [])


def test_an_error_in_a_stream_is_retried_only_if_it_is_transient():
    codes = ["invalid_prompt", "rate_limit_exceeded", "server_error"]

    def ask():
        yield {"type": "response.failed", "response": {"error": {"code": codes[-1], "message": codes.pop()}}}

    with pytest.raises(Stop, match="invalid_prompt"):
        Guard(first_wait=0).step(ask)


def test_the_async_example_runs(url, shop, monkeypatch, capsys):
    monkeypatch.chdir(PROJECT)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    runpy.run_path("docs/examples/async_agent.py", run_name="__main__")
    assert capsys.readouterr().out == "There is no such file."

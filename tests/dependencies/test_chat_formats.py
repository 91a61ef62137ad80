"""What OpenAI and Anthropic send and accept, by way of their own clients and types."""

import contextlib
import json

import anthropic
import openai
import pydantic
import pytest

import provider_rules as provider
from ctxkit import Guard, Stop, UsageError, Window
from ctxkit.agent.chat import Chat
from fake_chat import completion, refusal, serve_chat

ASKED = {"model": "any", "messages": [{"role": "user", "content": "hi"}]}


def replayed(style, *messages):
    """The messages after the user's first, as the next request has them."""
    window = Window(8000, style=style)
    window.add("hi", *messages)
    request = window.build()
    provider.check_types(request, style)
    return request["messages"][2 if style == "openai" else 1 :]


def result_of(style, output, error=False):
    window = Window(8000, style=style)
    window.add("hi", provider.reply(style, calls=[("a", "read", {})]))
    window.add_result("a", output, error=error)
    return window.build()["messages"][-1]


def events(*sent):
    lines = "".join(f"event: {event.get('type', 'message')}\ndata: {json.dumps(event)}\n\n" for event in sent)
    return 200, lines.encode(), ("Content-Type", "text/event-stream")


def test_a_parsed_or_streamed_reply_goes_back_without_the_clients_additions():
    class Place(pydantic.BaseModel):
        path: str

    call = {"id": "a", "type": "function", "function": {"name": "Place", "arguments": '{"path": "a.py"}'}}
    said = {"role": "assistant", "content": '{"path": "b.py"}', "tool_calls": [call], "reasoning_content": "Hm."}
    delta = {**said, "tool_calls": [{**call, "index": 0}]}
    chunk = {"object": "chat.completion.chunk", "choices": [{"index": 0, "delta": delta, "finish_reason": "stop"}]}
    with serve_chat(events(chunk)) as host:
        client = openai.OpenAI(base_url=host.url, api_key="none")
        tools = [openai.pydantic_function_tool(Place)]
        with client.chat.completions.stream(**ASKED, tools=tools, response_format=Place) as stream:
            message = stream.get_final_completion().choices[0].message
    assert message.parsed and message.tool_calls[0].function.parsed_arguments
    assert replayed("openai", message, {"role": "tool", "tool_call_id": "a", "content": "ok"})[0] == said


def test_a_spoken_reply_goes_back_as_its_id():
    audio = {"id": "a", "data": "UklG" * 50_000, "expires_at": 1, "transcript": "Hello."}
    message = openai.types.chat.ChatCompletionMessage(role="assistant", audio=audio)
    assert replayed("openai", message, "Go on.")[0] == {"role": "assistant", "content": "Hello.", "audio": {"id": "a"}}


def test_a_refusal_is_the_replys_content():
    said = {"role": "assistant", "content": None, "refusal": "No."}
    assert replayed("openai", said, "Why?")[0]["content"] == "No."
    with serve_chat((200, {"choices": [{"message": said}]})) as host:
        assert Chat(host.url, "any").reply(ASKED["messages"], max_tokens=9).text == "No."


def test_a_call_in_the_deprecated_form_is_not_silently_lost():
    with pytest.raises(UsageError, match="`tools`"):
        replayed("openai", {"role": "assistant", "function_call": {"name": "read", "arguments": "{}"}})


def test_a_citation_of_an_untitled_document_keeps_its_required_fields():
    cited = {"type": "char_location", "cited_text": "x", "document_index": 0, "document_title": None}
    cited |= {"start_char_index": 0, "end_char_index": 1}
    block = anthropic.types.TextBlock(type="text", text="So.", citations=[{**cited, "file_id": "f"}])
    message = Guard().step(lambda: {"role": "assistant", "content": [block]})
    assert replayed("anthropic", message, "Go on.")[0]["content"][0]["citations"] == [cited]


@pytest.mark.parametrize("nothing", ["", " \n", [], [{"type": "text", "text": ""}]])
def test_a_failed_result_is_never_empty(nothing):
    (block,) = result_of("anthropic", nothing, error=True)["content"]
    assert block["is_error"]
    assert "failed" in block["content"]


@pytest.mark.parametrize(("style", "error"), [("openai", False), ("anthropic", True)])
def test_an_image_that_would_spoil_every_later_request_is_refused_at_once(style, error):
    with pytest.raises(UsageError, match="only text"):
        result_of(style, [provider.image(style)], error)


@pytest.mark.parametrize("names", [("prompt_tokens", "completion_tokens"), ("input_tokens", "output_tokens")])
def test_what_openai_writes_to_its_cache_has_that_price(names):
    usage = {names[0]: 1000, names[1]: 0, f"{names[0]}_details": {"cached_tokens": 600, "cache_write_tokens": 300}}
    guard = Guard(prices={"input": 10, "cached": 1, "cache_write": 20, "output": 50})
    guard.step(lambda: {"usage": usage})
    assert (guard.spent.tokens, guard.spent.cost) == (1000, pytest.approx(0.0076))


def test_an_overload_in_the_middle_of_a_stream_is_retried():
    kinds = ("overloaded_error", "invalid_request_error")
    with serve_chat(*(events({"type": "error", "error": {"type": kind, "message": kind}}) for kind in kinds)) as host:
        client = anthropic.Anthropic(base_url=host.url, api_key="none", max_retries=0)
        with pytest.raises(Stop, match="invalid_request_error"):
            Guard(first_wait=0).step(lambda: list(client.messages.create(**ASKED, max_tokens=9, stream=True)))
    assert len(host.requests) == 2


@pytest.mark.parametrize(
    "failure",
    [
        refusal(400, "bad"),
        refusal(400, "not yet", [("x-should-retry", "true")]),
        refusal(429, "out of credit", [("x-should-retry", "false")]),
        refusal(520, "from a proxy"),
    ],
)
def test_the_guard_retries_what_the_client_would_have(failure):
    def requests_made(client_retries, guard_retries):
        with serve_chat((*failure, ("retry-after-ms", "1")), completion("hi")) as host:
            client = openai.OpenAI(base_url=host.url, api_key="none", max_retries=client_retries)
            with contextlib.suppress(Stop):
                Guard(retries=guard_retries, first_wait=0).step(lambda: client.chat.completions.create(**ASKED))
        return len(host.requests)

    assert requests_made(0, 1) == requests_made(1, 0)

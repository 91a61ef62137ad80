from types import SimpleNamespace

import pytest

from ctxkit.agent import retries
from ctxkit.agent.chat import KEY_VARIABLE, Chat, ChatError, ChatReply, ContextOverflow
from ctxkit_indexers.errors import UsageError
from fake_chat import HANG_UP, SILENCE, completion, refusal, serve_chat


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(retries, "time", SimpleNamespace(sleep=waits.append))
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    return waits


def ask(url, **settings):
    return Chat(url, "small", **settings).reply([{"role": "user", "content": "hi"}], max_tokens=5)


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_a_reply_comes_with_its_count_however_the_url_ends(ending):
    with serve_chat(completion("héllo", "length", prompt_tokens=7)) as host:
        assert ask(host.url + ending) == ChatReply("héllo", cut_short=True, prompt_tokens=7)
    assert host.requests[0].path == "/v1/chat/completions"
    assert host.requests[0].body["model"] == "small"


def test_only_our_own_key_is_sent_and_no_error_repeats_it(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "another")
    with serve_chat("hello", refusal(401, "Incorrect key: my-test-key")) as host:
        ask(host.url)
        monkeypatch.setenv(KEY_VARIABLE, "my-test-key\n")
        with pytest.raises(ChatError, match=rf"401: Incorrect key: \[key\]. Check the key in {KEY_VARIABLE}"):
            ask(host.url)
    assert [request.headers["Authorization"] for request in host.requests] == [None, "Bearer my-test-key"]


def test_a_mangled_key_is_refused_without_being_shown(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "my-test\nkey")
    with serve_chat() as host, pytest.raises(UsageError) as error:
        ask(host.url)
    assert "my-test" not in str(error.value)


def test_transient_failures_are_retried_ever_later_or_when_the_server_says(waits):
    with serve_chat(HANG_UP, refusal(503, "loading"), refusal(429, "slow down", [("Retry-After", "9")])) as host:
        assert ask(host.url).text == "hello"
    assert len(waits) == 3 and 0.75 <= waits[0] <= 1 and 1.5 <= waits[1] <= 2 and waits[2] == 9


@pytest.mark.parametrize(
    ("response", "message", "tries"),
    [
        (refusal(503, "loading"), "503: loading. Try again later", 2),
        (refusal(429, "too many tokens a minute"), "429", 2),
        (HANG_UP, "cannot reach", 2),
        (refusal(404, "no such model\x1b[2J"), r"404: no such model \[2J. Check the model's name", 1),
        ((307, b"", ("Location", "/elsewhere")), "307", 1),
        ((200, b"<html>\xff"), "did not answer with a chat completion", 1),
        ((200, {"choices": []}), "did not answer with a chat completion", 1),
    ],
)
def test_a_lasting_failure_is_one_clear_error(response, message, tries):
    with serve_chat(model=lambda _: response) as host, pytest.raises(ChatError, match=message) as error:
        ask(host.url, retries=1)
    assert not isinstance(error.value, ContextOverflow)
    assert len(host.requests) == tries


def test_a_silent_server_times_out():
    with serve_chat(SILENCE) as host, pytest.raises(ChatError, match=r"no answer within 0\.3 seconds"):
        ask(host.url, retries=0, timeout=0.3)


@pytest.mark.parametrize(
    "response",
    [
        refusal(400, "This model's maximum context length is 8192 tokens."),
        refusal(500, "Context size has been exceeded."),
        (400, {"object": "error", "message": "prompt is too long"}),
        (413, b"Request Entity Too Large"),
    ],
)
def test_an_overflow_is_told_apart_and_not_retried(response):
    with serve_chat(response) as host, pytest.raises(ContextOverflow):
        ask(host.url)


def test_settings_that_a_model_refuses_are_adapted():
    tokens = refusal(400, "Unsupported parameter: 'max_tokens' is not supported with this model.")
    with serve_chat(tokens, refusal(400, "Unsupported value: 'temperature' does not support 0")) as host:
        assert ask(host.url).text == "hello"
    assert host.requests[-1].body.keys() == {"model", "messages", "max_completion_tokens"}


@pytest.mark.parametrize(
    "url", ["", "localhost:8080", "http://", "http://[", "http://a:b", "http://me:hidden@a/v1", "http://a/v1?k=hidden"]
)
def test_a_bad_url_is_refused_before_any_request(url):
    with pytest.raises(UsageError) as error:
        Chat(url, "small")
    assert "hidden" not in str(error.value)

import itertools
import pickle

import openai
import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

from agent import TOOLS, USAGE, steps
from ctxkit import Guard, Stop, UsageError, Window
from fake_chat import HANG_UP, completion, refusal, serve_chat
from loopback import serve


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Time passes only when something sleeps."""

    class Clock:
        now = 0

        def __init__(self):
            self.waits = []

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds
            self.waits.append(seconds)

    monkeypatch.setattr("ctxkit.agent.guard.time", fake := Clock())
    monkeypatch.setattr("ctxkit.agent.retries.time", fake)
    return fake


class Tool:
    """Gives or raises each of `script`, then says ok."""

    def __init__(self, *script):
        self.script, self.calls = list(script), []

    def __call__(self, *call):
        self.calls.append(call)
        if isinstance(result := self.script.pop(0) if self.script else "ok", Exception):
            raise result
        return result


def reason(function, *arguments):
    with pytest.raises(Stop) as stopped:
        function(*arguments)
    return stopped.value.reason


@pytest.mark.parametrize(
    "ceiling, expected",
    [
        ({"max_steps": 3}, "steps"),
        ({"max_tokens": 330}, "tokens"),
        ({"max_cost": 0.0005, "prices": {"input": 1, "output": 10}}, "cost"),
        ({"max_seconds": 25}, "time"),
    ],
)
def test_the_model_is_not_asked_again_once_a_ceiling_is_reached(ceiling, expected, clock):
    guard = Guard(**ceiling)
    for _ in range(3):
        guard.step(lambda: clock.sleep(10) or USAGE)
    assert reason(guard.step, model := Tool()) == expected
    assert not model.calls
    assert (guard.spent.steps, guard.spent.tokens, guard.spent.seconds) == (3, 330, 30)


def test_no_tool_starts_after_the_time_is_up(clock):
    guard = Guard(TOOLS, tool := Tool(), max_seconds=5)
    guard.step(lambda: clock.sleep(6) or USAGE)
    assert reason(guard.call, "look", {}) == "time"
    assert not tool.calls


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 900}},
        {"input_tokens": 1000, "output_tokens": 10, "input_tokens_details": {"cached_tokens": 900}},
        {"input_tokens": 60, "output_tokens": 10, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 40},
    ],
)
def test_each_providers_usage_is_priced_alike(usage):
    guard = Guard(prices={"input": 10, "cached": 1, "output": 50})
    guard.step(lambda: {"usage": usage})
    assert (guard.spent.tokens, guard.spent.cost) == (1010, pytest.approx(0.0024))


def test_a_ceiling_that_cannot_be_measured_is_not_ignored():
    guard = Guard(max_tokens=10**6)
    guard.step(lambda: {"text": "no usage"})
    assert reason(guard.step, Tool()) == "no_usage"


def test_the_openai_clients_passing_errors_are_retried_with_backoff(clock):
    script = HANG_UP, refusal(503, "busy"), refusal(429, "slow down", [("Retry-After", "17")])
    with serve_chat(*script, completion("hi", prompt_tokens=5, completion_tokens=2), refusal(401, "who?")) as host:
        client, guard = openai.OpenAI(base_url=host.url, api_key="none", max_retries=0), Guard()

        def ask_model():
            return client.chat.completions.create(model="any", messages=[{"role": "user", "content": "hi"}])

        assert guard.step(ask_model)["choices"][0]["message"] == {"content": "hi"}
        assert clock.waits == [pytest.approx(0.875, abs=0.125), pytest.approx(1.75, abs=0.25), 17]
        assert (guard.spent.steps, guard.spent.tokens) == (1, 7)
        assert reason(guard.step, ask_model) == "model_failed"
        assert len(host.requests) == 5


def test_retries_end_and_never_wait_past_the_time_ceiling(clock):
    model = Tool(*[requests.ConnectionError("gone")] * 9)
    assert reason(Guard(retries=2).step, model) == "model_failed"
    assert len(model.calls) == 3
    clock.waits.clear()
    assert reason(Guard(first_wait=10, max_seconds=5).step, model) == "time"
    assert not clock.waits


def test_a_tool_is_retried_only_after_a_passing_error():
    guard = steps(Guard(TOOLS, tool := Tool(TimeoutError(), {"found": "é"}, KeyError("x"))))
    assert guard.call("look") == '{"found": "é"}'
    assert guard.call("look") == "error: KeyError: 'x'"
    assert len(tool.calls) == 3


@pytest.mark.parametrize("names, expected", [("a", "repeat"), ("ab", "cycle"), ("abac", "cycle")])
def test_a_loop_stops_on_its_third_round_and_may_go_on_after_a_hint(names, expected):
    guard = Guard(TOOLS, Tool())
    for name in "xy" + names * 3:
        steps(guard).call("look", {"at": name})
    assert reason(steps, guard) == expected
    assert steps(guard).call("look") == "ok"


def test_one_call_spelt_three_ways_is_a_repeat():
    guard = Guard(TOOLS, Tool())
    for arguments in ('{"at":"a","n":1}', '{"n": 1, "at": "a"}', {"at": "a", "n": 1}):
        steps(guard).call("look", arguments)
    assert reason(steps, guard) == "repeat"


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("01")), max_size=20))
def test_a_run_stops_exactly_when_calls_and_results_have_come_twice_over(calls):
    guard = steps(Guard(TOOLS, Tool(*(result for _, result in calls)), max_repeats=2))
    for end, (at, _) in enumerate(calls, 1):
        guard.call("look", {"at": at})
        if any(calls[end - 2 * n : end - n] == calls[end - n : end] for n in range(1, end // 2 + 1)):
            assert reason(steps, guard) in ("repeat", "cycle")
            return
        steps(guard)


def test_polling_something_that_changes_is_no_loop():
    progress = itertools.count()
    guard = Guard(TOOLS, lambda *_: f"{next(progress)}%")
    assert [steps(guard).call("look") for _ in range(8)][-1] == "7%"


@pytest.mark.parametrize(
    "tool, arguments, told",
    [
        ("pay", {"cents": 1}, '"pay" is not available. Use one of: look'),
        ("invented", {}, "is not available"),
        ("look", {"at": 3}, "$.at: 3 is not of type 'string'"),
        ("look", {"n": -1}, "less than the minimum"),
        ("look", {"other": 1}, "'other' was unexpected"),
        ("look", '{"n": NaN}', "not a JSON object"),
        ("look", '{"at": "cut sho', "not a JSON object"),
        ("look", "[1]", "not a JSON object"),
        pytest.param("look", "[" * 100_000, "not a JSON object", id="deep"),
    ],
)
def test_a_call_that_is_not_allowed_or_not_valid_never_runs(tool, arguments, told):
    guard = steps(Guard(TOOLS, execute := Tool(), allow=["look"]))
    assert told in guard.call(tool, arguments)
    assert (execute.calls, guard.log[0].outcome) == ([], "refused")


@pytest.mark.parametrize("style", ["openai", "openai-responses", "anthropic"])
def test_schemas_are_read_in_every_style(shop, style):
    from ctxkit import Tools

    guard = steps(Guard(Tools(shop).schemas(style), Tools(shop).call))
    assert "'path' is a required property" in guard.call("read")
    assert "def round_cents" in guard.call("read", {"path": "shop/money.py"})


def test_a_schemas_reference_is_never_downloaded():
    with serve() as host:
        host.files["/schema"] = b"{}"
        guard = steps(Guard([{"name": "a", "input_schema": {"$ref": f"{host.url}/schema"}}], Tool()))
        with pytest.raises(UsageError, match="refers to"):
            guard.call("a")
        assert not host.requests


def test_a_tool_that_keeps_failing_rests_then_gets_one_trial():
    guard = Guard(TOOLS, Tool(OSError("a"), "error: b", "error: c"), max_failures=2)
    for number in range(11):
        steps(guard).call("look", {"n": number})
    expected = "failed failed refused refused refused failed refused refused refused done done"
    assert [each.outcome for each in guard.log] == expected.split()


def test_a_gated_tool_runs_only_after_a_yes():
    approve, tool = Tool(None, False, "no", True), Tool()
    guard = steps(Guard(TOOLS, tool, needs_approval=["pay"], approve=approve))
    assert "minimum" in guard.call("pay", {"cents": 0})
    assert reason(guard.call, "pay", {"cents": 1}) == "approval_needed"
    assert "did not approve" in guard.call("pay", {"cents": 2})
    with pytest.raises(UsageError, match="True, False or None"):
        guard.call("pay", {"cents": 3})
    assert guard.call("pay", {"cents": 4}) == guard.call("look") == "ok"
    assert (tool.calls, len(approve.calls)) == ([("pay", {"cents": 4}), ("look", {})], 4)


def test_the_wait_for_approval_is_not_the_runs_time(clock):
    guard = steps(Guard(TOOLS, Tool(), needs_approval="look", approve=lambda *_: clock.sleep(99) or True))
    assert (guard.call("look"), guard.spent.seconds) == ("ok", 0)


def test_a_side_effect_that_raises_is_not_retried_and_blocks_the_run_until_resolved():
    guard = steps(Guard(TOOLS, tool := Tool(TimeoutError()), side_effects=["pay"]))
    with pytest.raises(Stop, match="TimeoutError") as stopped:
        guard.call("pay", {"cents": 1})
    assert {reason(guard.call, "pay", {"cents": 1}), reason(guard.call, "look"), reason(steps, guard)} == {
        "unfinished_effect"
    }
    guard.resolve(pickle.loads(pickle.dumps(stopped.value)).key, "it went through")
    assert (guard.call("pay", {"cents": 1}), len(tool.calls)) == ("it went through", 1)


def test_a_key_of_your_own_holds_across_steps_and_for_one_call_only():
    guard = Guard(TOOLS, tool := Tool("error: declined", "paid"), side_effects=["pay"])
    results = [steps(guard).call("pay", {"cents": 1}, key="order-1") for _ in range(3)]
    assert (results, len(tool.calls)) == (["error: declined", "paid", "paid"], 2)
    with pytest.raises(UsageError, match="another call"):
        guard.call("pay", {"cents": 2}, key="order-1")


@pytest.mark.parametrize(
    "settings, told",
    [
        ({"needs_approval": ["pya"]}, 'needs_approval names no tool "pya"'),
        ({"side_effects": ["pya"]}, "side_effects names no tool"),
        ({"max_cost": 1}, "needs prices"),
        ({"prices": {"input": 1}}, '"output"'),
        ({"max_seconds": float("nan")}, "max_seconds must be a number"),
        ({"max_repeats": 1}, "2 or more"),
        ({"execute": None}, "need `execute`"),
        ({"tools": TOOLS * 2}, "two tools"),
        ({"tools": [{"name": "a", "parameters": {"type": "text"}}]}, "schema of a is not valid"),
        ({"checkpoint": ""}, "name"),
    ],
)
def test_a_wrong_setting_is_named(settings, told):
    with pytest.raises(UsageError, match=told):
        Guard(**{"tools": TOOLS, "execute": Tool()} | settings)


@pytest.mark.parametrize(
    ("style", "tool"),
    [("openai", {"type": "function", "function": {"name": "run"}}), ("anthropic", {"name": "run", "input_schema": {}})],
)
def test_a_guard_given_a_windows_tools_lets_the_model_read_back_what_was_cut(style, tool):
    window = Window(8000, style=style, tools=[tool])
    window.add("Mend the tax.")
    window.tools.clear()
    assert window.tools == window.build()["tools"]
    guard = Guard(window.tools, lambda name, arguments: window.recall_cut(arguments))
    guard.step(dict)
    assert guard.call("recall_cut", {"handle": "h0"}) == "Mend the tax."


@pytest.mark.parametrize(
    ("asked", "wait"),
    [("2.5", 2.5), (" 0.25", 0.25), ("0", 0), ("inf", 60), ("Thu, 01 Jan 1970 00:00:07 GMT", 7)]
    + [(bad, pytest.approx(0.875, abs=0.125)) for bad in ("-1", "nan", "soon")],
)
def test_retry_after_is_a_number_or_a_date(clock, asked, wait):
    clock.time, errors = clock.monotonic, [TimeoutError()]
    errors[0].retry_after = asked

    def ask_model():
        if errors:
            raise errors.pop()
        return {}

    Guard().step(ask_model)
    assert clock.waits == [wait]

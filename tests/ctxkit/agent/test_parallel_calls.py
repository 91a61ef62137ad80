"""The calls of one step, made at once from threads or from tasks."""

import asyncio
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import provider_rules as provider
from agent import TOOLS, USAGE, steps
from ctxkit import Guard, Stop, Window
from ctxkit.aio import AsyncGuard

PATIENCE = 60


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(tmp_path))


class Killed(BaseException):
    pass


def at_once(guard, calls):
    def outcome(call):
        try:
            return guard.call(*call)
        except (Killed, Stop) as error:
            return error

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(outcome, calls))


@pytest.mark.parametrize("seed", range(8))
def test_each_call_has_its_own_key_and_result_and_resumes_in_any_order(seed):
    dice, together, ledger = random.Random(seed), threading.Barrier(8), []
    calls = [
        dice.choice([("pay", {"cents": dice.randint(1, 3)}), ("look", {"n": dice.randrange(2)})]) for _ in range(8)
    ]
    fates = dice.choices(["ends", "dies before", "dies after"], [2, 1, 1], k=8)

    def execute(name, arguments):
        fate = fates.pop() if fates else None
        if fate:
            together.wait(PATIENCE)
        if name == "pay" and fate != "dies before":
            ledger.append(guard.key)
        if fate not in (None, "ends"):
            raise Killed
        return f"{name} {arguments} {guard.key}"

    with Guard(TOOLS, execute, side_effects=["pay"], checkpoint="run") as guard:
        before = [each for each in at_once(steps(guard), calls) if isinstance(each, str)]
    dice.shuffle(calls)
    with Guard(TOOLS, execute, side_effects=["pay"], checkpoint="run") as guard:
        for each in dice.sample(guard.log, len(guard.log)):
            if each.outcome == "unfinished":
                paid = f"pay {each.arguments.replace(chr(34), chr(39))} {each.key}"
                guard.resolve(each.key, paid if each.key in ledger else None)
        results, log = at_once(steps(guard), calls), guard.log

    assert all(result.startswith(f"{name} {given} ") for result, (name, given) in zip(results, calls, strict=True))
    assert set(before) <= set(results) and len(set(results)) == len(log) == 8
    assert sorted(ledger) == sorted(result.split()[-1] for result in results if result.startswith("pay"))
    with Guard(TOOLS, lambda *_: pytest.fail("it ran again"), side_effects=["pay"], checkpoint="run") as guard:
        assert guard.log == log and sorted(at_once(steps(guard), calls[::-1])) == sorted(results)


def test_calls_that_share_a_key_of_your_own_run_once():
    ran, arrived = [], threading.Barrier(8)

    def pay(_):
        arrived.wait(PATIENCE)
        return guard.call("pay", {"cents": 1}, key="order-1")

    guard = steps(Guard(TOOLS, lambda *_: ran.append(1) or "paid", side_effects=["pay"], checkpoint="run"))
    with guard, ThreadPoolExecutor(8) as pool:
        assert (list(pool.map(pay, range(8))), ran) == (["paid"] * 8, [1])


def test_a_thread_that_a_lone_tool_starts_sees_its_key():
    with ThreadPoolExecutor(1) as pool:
        guard = steps(Guard(TOOLS, lambda *_: pool.submit(lambda: guard.key).result()))
        assert (guard.call("look"), guard.key) == (guard.log[0].key, None)


def test_a_loop_is_seen_whatever_order_its_calls_end_in():
    guard = Guard(TOOLS, lambda *_: "nothing")
    for order in ("abc", "cab", "bac"):
        steps(guard)
        for at in order:
            guard.call("look", {"at": at})
    with pytest.raises(Stop, match="3 times over"):
        steps(guard)


@pytest.mark.parametrize(
    ("style", "image", "server_tool"),
    [
        ("anthropic", provider.image("anthropic"), {"type": "web_search_20250305", "name": "web_search"}),
        ("anthropic", provider.image("anthropic"), {"type": "mcp_toolset", "mcp_server_name": "docs"}),
        ("openai-responses", {"type": "input_image", "image_url": "data:image/png;base64,AA"}, {"type": "web_search"}),
    ],
)
def test_an_image_and_a_providers_own_tool_pass_through(style, image, server_tool):
    Guard([server_tool])
    own = {"name": "shot", "input_schema": {}} if style == "anthropic" else {"type": "function", "name": "shot"}
    call = {"type": "function_call", "call_id": "1", "name": "shot", "arguments": "{}"}
    for execute in (lambda *_: [image], lambda *_: pytest.fail("it ran again")):
        window = Window(32_000, style=style, tools=[own, server_tool])
        window.add("Look.", provider.reply(style, calls=[("1", "shot", {})]) if style == "anthropic" else call)
        with Guard(window.tools, execute, checkpoint="run") as guard:
            window.add_result("1", steps(guard).call("shot"))
        request = window.build()
        assert str(image) in str(request) and server_tool in request["tools"]


def test_a_tools_own_data_stays_text():
    guard = steps(Guard(TOOLS, lambda *_: [{"type": "file", "name": "a"}, {"type": "image", "source": "b"}]))
    assert guard.call("look").startswith('[{"type": "file"')


def test_gathered_calls_overlap_and_the_other_guard_resumes_them():
    async def run():
        together, failures = asyncio.Barrier(8), [TimeoutError()]

        async def ask():
            if failures:
                raise failures.pop()
            return USAGE

        async def execute(name, arguments):
            await asyncio.wait_for(together.wait(), PATIENCE)
            return guard.key

        async def approve(*_):
            return True

        settings = {"side_effects": ["pay"], "needs_approval": ["pay"], "approve": approve, "first_wait": 0}
        async with AsyncGuard(TOOLS, execute, checkpoint="run", **settings) as guard:
            assert await guard.step(lambda: ask()) == USAGE
            return await asyncio.gather(*(guard.call("pay", {"cents": 1}) for _ in range(8)))

    keys = asyncio.run(run())
    with Guard(TOOLS, lambda *_: pytest.fail("it ran again"), checkpoint="run") as guard:
        steps(guard)
        assert [guard.call("pay", {"cents": 1}) for _ in set(keys)] == keys


def test_a_cancelled_side_effect_is_unfinished_and_a_cancelled_waiter_harms_nobody():
    async def run():
        started = asyncio.Event()

        async def execute(*_):
            started.set()
            await asyncio.Event().wait()

        guard = AsyncGuard(TOOLS, execute, side_effects=["pay"])
        await guard.step(lambda: USAGE)
        first, second, third = (asyncio.create_task(guard.call("pay", {"cents": 1}, key="k")) for _ in range(3))
        await started.wait()
        second.cancel()
        await asyncio.wait([second])
        first.cancel()
        with pytest.raises(Stop, match="did not finish"):
            await third
        guard.resolve("k", "paid")
        assert await guard.call("pay", {"cents": 1}, key="k") == "paid"

    asyncio.run(run())


def test_a_plain_function_does_not_hold_up_the_loop():
    async def run():
        guard = AsyncGuard(TOOLS, lambda *_: [threading.current_thread() is threading.main_thread(), guard.key])
        await guard.step(lambda: USAGE)
        assert await guard.call("look") == f'[false, "{guard.log[0].key}"]'

    asyncio.run(run())

import asyncio
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import ctxkit
import ctxkit.aio
from samples import NO_VECTORS, SHOP, write_files

CALLS = {
    "pack": ("How is tax rounded?", 600),
    "search": ("tax",),
    "symbol": ("Cart",),
    "grep": ("total",),
    "outline": ("shop",),
    "read": ("shop/tax.py", 2, 9),
    "imports": ("shop/cart.py",),
    "map": (),
}


def source(version):
    return "\n" * (version % 5) + f"def rate():\n    return {version}\n"


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path / "repo", {"rates.py": source(0)})


class Gate:
    """A tokenizer that holds its call open until the loop, which must therefore be running, lets it go."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def __call__(self, text):
        self.reached.set()
        assert self.opened.wait(30)
        return len(text) // 4

    async def wait(self):
        assert await asyncio.to_thread(self.reached.wait, 30)


def test_every_method_is_mirrored(shop):
    for mirror, original in [(ctxkit.aio.AsyncRepository, shop), (ctxkit.aio.AsyncSession, shop.session())]:
        for name, method in inspect.getmembers(type(original), inspect.isfunction):
            if not name.startswith("_"):
                parameters = [list(inspect.signature(one).parameters) for one in (getattr(mirror, name), method)]
                assert parameters[0] == parameters[1], name
                assert inspect.iscoroutinefunction(getattr(mirror, name)) or name == "session"


def test_answers_equal_the_synchronous_ones(shop):
    async def ask():
        async with ctxkit.aio.open(SHOP) as repo:
            assert (await repo.index()).vector_coverage == 1 and repo.root == shop.root
            calls = [getattr(one, name)(*CALLS[name]) for one in (repo, repo.session()) for name in CALLS]
            return await asyncio.gather(*calls)

    assert asyncio.run(ask()) == [getattr(one, name)(*CALLS[name]) for one in (shop, shop.session()) for name in CALLS]


def test_loops_on_several_threads_share_a_repository_that_is_being_edited(root):
    repo = ctxkit.aio.open(root, config=NO_VECTORS)
    session, saved = repo.session(), [0]

    async def edit_and_ask():
        for version in range(1, 13):
            (root.parent / "draft").write_text(source(version))
            (root.parent / "draft").replace(root / "rates.py")
            saved.append(version)
            assert f"return {version}\n" in (await repo.pack("rate")).text

    async def ask():
        for _ in range(6):
            oldest = saved[-1]
            for pack in await asyncio.gather(repo.pack("rate", 300), session.read("rates.py", budget=300)):
                assert pack.tokens <= 300
                if not pack.spans:
                    assert "kept changing" in " ".join(pack.warnings)
                    continue
                version = int(pack.text.split("return ")[1].split()[0])
                assert version >= oldest and pack.spans[-1].end_line == source(version).count("\n")

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(asyncio.run, [edit_and_ask(), ask(), ask()]))
    asyncio.run(repo.close())


def test_the_loop_runs_during_a_call_and_a_waiting_call_can_be_withdrawn(root):
    async def scenario():
        async with ctxkit.aio.open(root, config=NO_VECTORS) as repo:
            gate, never = Gate(), Gate()
            first, second = (asyncio.create_task(repo.pack("rate", tokenizer=one)) for one in (gate, never))
            await gate.wait()
            second.cancel()
            await asyncio.wait([second])
            gate.opened.set()
            assert "return 0" in (await first).text
        assert not never.reached.is_set()

    asyncio.run(scenario())


def test_code_in_a_cancelled_reply_is_sent_again(root):
    async def scenario():
        async with ctxkit.aio.open(root, config=NO_VECTORS) as repo:
            session, gate = repo.session(), Gate()
            lost = asyncio.create_task(session.pack("rate", tokenizer=gate))
            withdrawn = [asyncio.create_task(session.pack("rate")) for _ in range(1500)]
            following = asyncio.create_task(session.pack("rate"))
            await gate.wait()
            for task in [*withdrawn, lost]:
                task.cancel()
            await asyncio.wait([lost])
            gate.opened.set()
            assert "return 0" in (await following).text
            assert "return 0" not in (await session.pack("rate")).text
            await session.clear()
            assert "return 0" in (await session.pack("rate")).text

    asyncio.run(scenario())


def test_a_cancelled_index_stops_and_leaves_the_repository_usable(root):
    gate, reports = Gate(), []
    write_files(root, {f"more{number}.py": f"def unseen_{root.parent.name}_{number}(): ...\n" for number in range(9)})

    def progress(*report):
        reports.append(report)
        gate("")

    async def scenario():
        async with ctxkit.aio.open(root, progress=progress) as repo:
            indexing = asyncio.create_task(repo.index())
            await gate.wait()
            indexing.cancel()
            await asyncio.wait([indexing])
            gate.opened.set()
        assert len(reports) == 1
        async with ctxkit.aio.open(root) as repo:
            assert (await repo.index()).vector_coverage == 1

    asyncio.run(scenario())


def test_a_cancelled_close_still_closes_after_the_running_call(root):
    async def scenario():
        before = set(threading.enumerate())
        repo, gate = await ctxkit.aio.open(root, config=NO_VECTORS), Gate()
        running = asyncio.create_task(repo.pack("rate", tokenizer=gate))
        await gate.wait()
        closing = asyncio.create_task(repo.close())
        await asyncio.sleep(0)
        closing.cancel()
        gate.opened.set()
        assert "return 0" in (await running).text
        with pytest.raises(ctxkit.UsageError, match="closed"):
            await repo.pack("rate")
        await repo.close()
        return [thread for thread in set(threading.enumerate()) - before if thread.name.startswith("ctxkit")]

    for thread in asyncio.run(scenario()):
        thread.join(30)
        assert not thread.is_alive()


def test_errors_are_those_of_the_synchronous_calls(root):
    async def scenario():
        with pytest.raises(ctxkit.UsageError, match="not a folder"):
            await ctxkit.aio.open(root / "missing")
        async with ctxkit.aio.open(root, config=NO_VECTORS) as repo:
            session = repo.session()
            with pytest.raises(ctxkit.UsageError, match="budget"):
                await session.pack("rate", -1)
            assert (await session.pack("rate")).spans

    asyncio.run(scenario())

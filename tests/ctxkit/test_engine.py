"""One open repository under changing settings, several threads and cancelled calls."""

import asyncio
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import ctxkit
import ctxkit.aio
from ctxkit_indexers.cancellation import Cancellation, Cancelled, check_cancelled
from ctxkit_indexers.source import run_git
from samples import NO_VECTORS, SHOP, paths_of, write_files

FILES = {"tax.py": "def add_tax(price):\n    return price\n", "old/tax.py": "def add_tax_before():\n    pass\n"}


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path / "repo", FILES)


@pytest.mark.parametrize("name, prefix", [("ctxkit.toml", ""), ("pyproject.toml", "tool.ctxkit.")])
def test_the_next_call_obeys_the_config_on_disk_and_a_broken_one_keeps_the_last(root, name, prefix):
    with ctxkit.open(root, config=NO_VECTORS) as repo:
        session = repo.session()
        assert "old/tax.py" in paths_of(session.pack("add_tax"))
        write_files(root, {name: f'[{prefix}index]\nexclude = ["old/"]\n[{prefix}pack]\nbudget = 700\n'})
        pack = session.pack("add_tax")
        assert pack.budget == 700 and "no longer indexed: old/tax.py" in pack.text

        write_files(root, {name: f'[{prefix}index]\nexclude = ["old/"\n'})
        for _ in range(2):
            pack = repo.pack("add_tax")
            assert pack.budget == 700 and "old/tax.py" not in paths_of(pack)
            assert any(name in warning and "stay as they were" in warning for warning in pack.warnings)

        (root / name).unlink()
        pack = repo.pack("add_tax")
        assert pack.budget == 8000 and "old/tax.py" in paths_of(pack) and not pack.warnings


def test_a_named_config_is_followed_from_any_folder_and_for_each_of_several_roots(root, tmp_path, monkeypatch):
    other = write_files(tmp_path / "other", FILES)
    write_files(tmp_path, {"own.toml": 'embeddings.backend = "none"\n'})
    monkeypatch.chdir(tmp_path)
    with ctxkit.open([root, other], config="own.toml") as repo:
        monkeypatch.chdir(other)
        write_files(tmp_path, {"own.toml": 'embeddings.backend = "none"\npack.budget = 900\n'})
        write_files(other, {"ctxkit.toml": 'index.exclude = ["old/"]\n'})
        pack = repo.pack("add_tax")
    assert pack.budget == 900 and "repo/old/tax.py" in paths_of(pack) and "other/old/tax.py" not in paths_of(pack)


def test_a_running_call_keeps_its_settings_while_others_take_new_ones(root):
    began, go_on = threading.Event(), threading.Event()

    def held_up(text):
        began.set()
        assert go_on.wait(30)
        return len(text) // 4

    with ctxkit.open(root, config=NO_VECTORS) as repo, ThreadPoolExecutor(1) as thread:
        early = thread.submit(repo.pack, "add_tax", tokenizer=held_up)
        assert began.wait(30)
        write_files(root, {"ctxkit.toml": 'index.exclude = ["old/"]\n'})
        assert "old/tax.py" not in paths_of(repo.pack("add_tax"))
        go_on.set()
        assert "old/tax.py" in paths_of(early.result())


def test_calls_side_by_side_answer_as_they_do_alone():
    calls = [("pack", "Where is tax rounded?"), ("pack", "Cart.total"), ("symbol", "Money"), ("map", "tax")] * 4
    with ctxkit.open(SHOP) as repo, ThreadPoolExecutor(8) as threads:
        repo.index()
        together = list(threads.map(lambda call: getattr(repo, call[0])(call[1], 900), calls))
        assert together == [getattr(repo, verb)(argument, 900) for verb, argument in calls[:4]] * 4


def test_a_cancelled_async_call_stops(root):
    began, turns = threading.Event(), []

    def endless(text):
        began.set()
        while len(turns) < 2000:
            check_cancelled()
            turns.append(time.sleep(0.01))
        return 1

    async def scenario():
        async with ctxkit.aio.open(root, config=NO_VECTORS) as repo:
            for source in (repo, repo.session()):
                began.clear()
                slow = asyncio.create_task(source.pack("add_tax", tokenizer=endless))
                assert await asyncio.to_thread(began.wait, 30)
                slow.cancel()
                assert "def add_tax" in (await source.pack("add_tax")).text

    asyncio.run(scenario())
    assert len(turns) < 2000


@pytest.mark.skipif(os.name == "nt", reason="needs a named pipe")
def test_a_cancelled_call_ends_the_git_that_it_waits_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    cancellation = Cancellation()
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(cancellation.run, lambda: run_git(tmp_path, "config", "--file", "pipe", "--list"))
        with open(tmp_path / "pipe", "w"):  # Opens once git does, which then waits for text.
            cancellation.cancel()
            assert isinstance(call.exception(20), Cancelled)


class Tickets:
    name = "tickets"

    def retrieve(self, query, limit):
        return [ctxkit.Hit("shop/money.py", 1, 200, 1.0)]


def test_a_retrievers_weight_is_a_setting():
    def search(**weights):
        config = NO_VECTORS | {"strategies": {"default": {"retrievers": weights}}}
        with ctxkit.open(SHOP, config=config, retrievers=[Tickets()], background=False) as repo:
            return repo.search("how are items removed from the shopping cart", 3)

    assert search(tickets=0.5)[0].path == "shop/cart.py"
    assert {hit.path for hit in search(tickets=50)} == {"shop/money.py"}
    assert 'Did you mean "tickets"' in " ".join(search(ticket=1).warnings)
    with pytest.raises(ctxkit.UsageError, match="retrievers"):
        search(tickets=-1)

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import ctxkit
from ctxkit.api import session as ledger
from samples import NO_VECTORS, SHOP, write_files

RATE = "def rate(country):\n    percent = 19\n    log(percent)\n"
ROUND = "def round_tax(amount):\n    return round(amount, 2)\n"
QUERIES = ["how is tax rounded", "cart total", "refund an order", "discount codes", "stock is reserved", "Cart"]


@pytest.fixture
def repo(tmp_path):
    write_files(tmp_path, {"tax.py": f"{RATE}\n\n{ROUND}", "ship.py": "def ship(parcel):\n    return parcel.send()\n"})
    with ctxkit.open(tmp_path, config=NO_VECTORS, background=False) as opened:
        yield opened


@pytest.fixture(scope="module")
def sample():
    with ctxkit.open(SHOP, config=NO_VECTORS, background=False) as opened:
        yield opened


def lines_of(spans):
    return {(span.path, line) for span in spans for line in range(span.start_line, span.end_line + 1)}


def test_what_was_given_is_named_and_not_sent_again_until_the_window_is_cleared(repo):
    session, plain = repo.session(), repo.pack("rate")
    assert session.pack("rate") == plain
    again = session.pack("rate")
    assert not again.spans and "percent" not in again.text and "tax.py 1-" in again.text
    assert lines_of(again.loaded) == lines_of(plain.spans) and again.warnings == plain.warnings
    assert repo.session().pack("rate") == plain
    session.clear()
    assert session.pack("rate") == plain


def test_a_signature_is_raised_to_its_body(repo):
    session = repo.session()
    assert "def rate" in session.outline("tax.py").text
    assert "percent = 19" in session.pack("rate").text


def test_lines_that_were_read_count_and_can_be_read_again(repo):
    session = repo.session()
    session.read("tax.py", 1, 2)
    session.read("tax.py", 3, 3)
    pack = session.pack("rate")
    assert "percent" not in pack.text and "round(amount" in pack.text
    assert "percent" in session.read("tax.py").text


@pytest.mark.parametrize("edited", [RATE.replace("19", "21"), RATE.replace("    log(percent)\n", "")])
def test_changed_code_is_flagged_once_and_sent_again_without_the_rest_of_its_file(repo, edited):
    session = repo.session()
    session.pack("rate")
    write_files(repo.root, {"tax.py": f"{edited}\n\n{ROUND}"})
    text = session.pack("rate").text
    assert text.startswith("Changed since given, so your copy is out of date: tax.py\n")
    assert edited in text and ROUND not in text
    assert "Changed" not in session.pack("rate").text


def test_code_that_only_moved_is_named_at_its_new_lines(repo):
    session = repo.session()
    session.read("tax.py")
    write_files(repo.root, {"tax.py": f"def new():\n    pass\n\n\n{RATE}\n\n{ROUND}"})
    text = session.pack("rate").text
    assert "at new line numbers: tax.py" in text and "tax.py 5-" in text
    assert "percent" not in text and "def new" in text


def test_news_of_a_deleted_file_waits_for_a_reply_with_room(repo):
    session = repo.session()
    session.pack("ship")
    (repo.root / "ship.py").unlink()
    assert any("Later replies" in warning for warning in session.pack("rate", 5).warnings)
    assert session.read("tax.py").text.startswith("Deleted since given, or no longer indexed: ship.py\n")


def test_news_stays_within_any_budget(repo, o200k):
    for budget in range(0, 140, 7):
        session = repo.session()
        session.read("tax.py")
        write_files(repo.root, {"tax.py": f"{RATE.replace('19', str(budget))}\n\n{ROUND}"})
        pack = session.pack("rate", budget)
        assert len(o200k.encode_ordinary(pack.text)) == pack.tokens <= pack.budget == budget


@pytest.mark.parametrize("refill", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_run_keeps_its_budgets_and_names_only_what_was_given(sample, o200k, seed, refill):
    rng, session, seen, named = random.Random(seed), sample.session(refill=refill), set(), 0
    calls = [(rng.choice(QUERIES), rng.choice([0, 25, 80, 300, 900])) for _ in range(8)]
    for query, budget in [("Cart.total", 300), *calls, ("Cart.total", 900)]:  # So that something is sure to repeat.
        pack = session.pack(query, budget)
        assert len(o200k.encode_ordinary(pack.text)) == pack.tokens <= budget
        for path, line in lines_of(pack.loaded) - seen:
            assert not (SHOP / path).read_text(encoding="utf-8").split("\n")[line - 1].strip()
        assert not any(lines_of([span]) <= seen for span in pack.spans)
        seen |= lines_of(pack.spans)
        named += len(pack.loaded)
    assert named


def test_refill_spends_the_saved_room_on_other_code(sample):
    lean, full = sample.session(), sample.session(refill=True)
    assert lean.pack("cart total", 600) == full.pack("cart total", 600)
    assert not lean.pack("cart total", 600).spans
    assert full.pack("cart total", 600).spans


def test_a_full_session_forgets_its_oldest_file_and_sends_it_again(repo, monkeypatch):
    monkeypatch.setattr(ledger, "MOST_UNITS", 2)
    session = repo.session()
    session.read("ship.py")
    session.read("tax.py")
    assert {span.path for span in session.pack("ship").spans} == {"ship.py"}


def test_threads_that_share_a_session_are_sent_the_code_once(repo):
    session = repo.session()
    with ThreadPoolExecutor(6) as pool:
        assert sum("percent" in pack.text for pack in pool.map(session.pack, ["rate"] * 12)) == 1


def test_threads_get_the_packs_that_one_thread_gets(sample):
    with ctxkit.open(SHOP, config=NO_VECTORS) as cold, ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda query: cold.pack(query, 500), QUERIES)) == [sample.pack(q, 500) for q in QUERIES]


def test_calls_after_close_are_a_clear_error(repo):
    session = repo.session()
    repo.close()
    for call in (repo.index, repo.status, repo.import_graph, repo.session, repo.outline, session.outline):
        with pytest.raises(ctxkit.UsageError, match="closed"):
            call()
    for call in (repo.pack, repo.search, session.pack):
        with pytest.raises(ctxkit.UsageError, match="closed"):
            call("rate")

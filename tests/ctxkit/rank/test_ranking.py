import json
from types import SimpleNamespace

import pytest

import ctxkit
from samples import NO_VECTORS, SHOP


@pytest.mark.parametrize(
    ("query", "path", "name"),
    [
        ("shipping_fee", "shop/shipping.py", "shipping_fee"),
        ("Does Warehouse.commit change the cart total or the tax?", "shop/stock.py", "Warehouse.commit"),
        ("shop/accounts.py:19", "shop/accounts.py", "sign_in"),
        ("total includes tax and shipping", "shop/cart.py", "Cart.total"),
        ("tests for Cart.total", "tests/test_cart.py", "test_total_includes_tax_and_shipping"),
        ("docs on stacking coupons", "docs/discounts.md", "Stacking"),
        ("gateway_timeout_seconds", "settings.toml", "payments"),
        ("Who calls format_price?", "shop/checkout.py", "send_confirmation"),
        (
            'Crash\n\n  File "/opt/lib/shop/stock.py", line 99, in reserve\nKeyError',
            "shop/stock.py",
            "Warehouse.reserve",
        ),
    ],
)
def test_a_query_gets_what_it_asks_for_first(shop, query, path, name):
    hit = shop.search(query)[0]
    assert (hit.path, hit.name) == (path, name)


def test_vectors_find_code_that_shares_no_word_with_the_query(shop):
    hits = shop.search("login credentials verification", limit=3)
    assert "sign_in" in [hit.name for hit in hits]
    assert all("bm25" not in hit.why for hit in hits)


def test_all_four_views_speak_in_one_answer(shop):
    signals = {name for hit in shop.search("How does place_order take the payment?") for name in hit.why}
    assert all(any(mark in name for name in signals) for mark in ("bm25", "vector", "named", "_leader"))


@pytest.mark.parametrize("view", ["embeddings", "bm25", "symbols", "imports"])
def test_each_view_answers_alone(shop, view):
    with ctxkit.open(SHOP, config={"strategies": {"alone": {"views": [view], "ranker": "rrf"}}}) as repo:
        hits = repo.search("charge_card", limit=4, strategy="alone")
    assert "shop/payments.py" in [hit.path for hit in hits]
    assert {name for hit in hits for name in hit.why} == {view}


def test_a_users_retriever_adds_hits():
    hits = [ctxkit.Hit("shop/accounts.py", 11, 11, 3.0), ctxkit.Hit("gone.py", 1, 1, 1.0)]
    recent = SimpleNamespace(name="recent", retrieve=lambda query, limit: hits)
    with ctxkit.open(SHOP, config=NO_VECTORS, retrievers=[recent]) as repo:
        found = repo.search("xyzzy")
    assert (found[0].name, found[0].why["recent"]) == ("hash_password", 1)
    assert "gone.py" in found.warnings[0]


def test_a_users_ranker_has_the_last_word():
    ranker = SimpleNamespace(score=lambda query, hits: [hit.path.startswith("tests/") for hit in hits])
    with ctxkit.open(SHOP, config=NO_VECTORS, ranker=ranker) as repo:
        assert {hit.path.split("/")[0] for hit in repo.search("shipping_fee")} == {"tests"}
        ranker.score = lambda query, hits: [1]
        with pytest.raises(ctxkit.UsageError, match="one number"):
            repo.search("shipping_fee")


def search_with_weights(tmp_path, text):
    (tmp_path / "weights.json").write_text(text)
    config = NO_VECTORS | {"strategies": {"default": {"weights": str(tmp_path / "weights.json")}}}
    with ctxkit.open(SHOP, config=config) as repo:
        return repo.search("shipping fee")


def test_a_weights_file_changes_the_ranking(tmp_path):
    hits = search_with_weights(tmp_path, json.dumps({"version": 1, "weights": {"bm25": 1, "other_kind_of_file": 9}}))
    assert not hits[0].path.startswith("shop/")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{", "not a usable weights file"),
        ('{"version": 9, "weights": {}}', "Upgrade"),
        ('{"version": 1, "weights": {"bm52": 1}}', "no signal 'bm52'"),
    ],
)
def test_a_bad_weights_file_is_named(tmp_path, text, complaint):
    with pytest.raises(ctxkit.UsageError, match=complaint):
        search_with_weights(tmp_path, text)


def test_a_search_shows_another_files_first_unit_before_a_files_fifth(tmp_path):
    (tmp_path / "retry.py").write_text(
        "".join(f"def retry_{n}(delay):\n    return delay * {n}\n\n\n" for n in range(8))
    )
    (tmp_path / "client.py").write_text("def fetch(url, delay):\n    return retry(url, delay)\n")
    with ctxkit.open(tmp_path, config=NO_VECTORS) as repo:
        assert "client.py" in [hit.path for hit in repo.search("how long is the retry delay?", limit=4)]


def test_a_search_lists_a_long_definition_once_before_its_caller(tmp_path):
    steps = "".join(f"    order = step_{n}(order)\n" for n in range(200))
    (tmp_path / "orders.py").write_text(f"def settle_order(order):\n{steps}")
    (tmp_path / "desk.py").write_text("def close(order):\n    return settle_order(order)\n")
    with ctxkit.open(tmp_path, config=NO_VECTORS) as repo:
        hits, cited = repo.search("settle_order", limit=3), repo.search("orders.py:10 orders.py:190", limit=2)
    assert sorted((hit.start_line <= 10 <= hit.end_line, hit.start_line <= 190 <= hit.end_line) for hit in cited) == [
        (False, True),
        (True, False),
    ]
    assert [(hit.path, "asked_for" in hit.why) for hit in hits[:2]] == [("orders.py", True), ("desk.py", False)]

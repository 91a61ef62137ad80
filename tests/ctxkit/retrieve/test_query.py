import pytest

from ctxkit.retrieve.query import analyse
from ctxkit.retrieve.stack_traces import PathMention, frames_in, places_in
from ctxkit_indexers.source.records import Role

TRACES = {
    "python": '  File "/srv/app/main.py", line 3, in outer\n    x()\n  File "/srv/app/cart.py", line 12, in total\n',
    "pytest": "app/main.py:3: in outer\n    x()\napp/cart.py:12: in total\n",
    "ipython": "File ~/app/main.py:3, in outer(a)\nFile ~/app/cart.py:12, in Cart.total(self)\n",
    "node": "Error: no\n    at Cart.total (/app/cart.js:12:5)\n    at async outer (/app/main.js:3:1)\n",
    "java": "\tat com.shop.Cart.total(cart.java:12)\n\tat com.shop.Main.outer(main.java:3)\n",
    "csharp": "   at Shop.Cart.total(Int32 a) in C:\\my app\\cart.cs:line 12\n   at M.outer() in C:\\main.cs:line 3",
    "go": "shop.(*Cart).total(0xc0, 1)\n\t/app/cart.go:12 +0x1d\nmain.outer()\n\t/app/main.go:3 +0x2\n",
    "rust": "   0: shop::Cart::total\n        at ./src/cart.rs:12:5\n   1: shop::outer\n        at ./src/main.rs:3:1",
    "ruby": "/app/cart.rb:12:in 'Cart#total'\n\tfrom /app/main.rb:3:in `block in outer'\n",
    "php": "#0 /app/cart.php(12): Shop\\Cart->total()\n#1 /app/main.php(3): outer()\n",
    "gdb": "#0  0x00005 in total (c=0x1) at src/cart.c:12\n#1  0x00006 in outer () at src/main.c:3\n",
}


@pytest.mark.parametrize("language", TRACES)
def test_stack_traces_are_read_innermost_first(language):
    found = [(f.path.rpartition("/")[2].split(".")[0], f.line, f.function) for f in frames_in(TRACES[language])]
    assert found == [("cart", 12, "total"), ("main", 3, "outer")]


def test_paths_keep_their_lines():
    found = places_in(r"See shop/tax.py:17, https://example.invalid/blob/main/shop/cart.py#L4-L9 and web\api.ts.")
    assert {PathMention("shop/tax.py", 17, 17), PathMention("web/api.ts", 0, 0)} < set(found)
    assert any(place.path.endswith("shop/cart.py") and (place.start, place.end) == (4, 9) for place in found)


def test_names_written_as_code_are_told_from_words():
    query = analyse("Why does `refund` call Cart::total, scaled() and rate_for on books?")
    as_code = {(mention.owner, mention.name) for mention in query.mentions if mention.as_code}
    assert as_code == {("", "refund"), ("", "Cart"), ("Cart", "total"), ("", "scaled"), ("", "rate_for")}


@pytest.mark.parametrize(
    ("query", "role"),
    [
        ("tests for the cart", Role.TEST),
        ("Which tests cover shipping?", Role.TEST),
        ("How is rounding tested?", Role.TEST),
        ("cart tests", Role.TEST),
        ("docs on coupons", Role.DOC),
        ("What do the docs say about refunds?", Role.DOC),
        ("Where is the time-out configured?", Role.CONFIG),
        ("example of a refund", Role.EXAMPLE),
        ("Tests crash the runner when a fixture fails", Role.SOURCE),
        ("How does the test client follow redirects?", Role.SOURCE),
    ],
)
def test_a_query_wants_source_unless_it_asks_for_something_else(query, role):
    assert analyse(query).wanted_role == role


def test_an_issue_templates_comments_are_not_searched_for():
    assert analyse("<!-- Describe the bug -->\nrefund fails").terms == analyse("refund fails").terms


@pytest.mark.parametrize(
    ("query", "question_weight"),
    [
        ("Where is tax rounded", 1),
        ("Cart.total", 1),
        ("tests for the shipping fee", 1),
        ("Why is the total wrong?", 0.5),
        ("Totals ignore the discount", 0),
        ("Is this a bug?\n\nThe total is wrong.\nIt was right before.", 0),
    ],
)
def test_a_question_is_told_from_a_change_to_make(query, question_weight):
    assert analyse(query).question_weight == question_weight


def test_a_quoted_message_keeps_its_small_words_and_apostrophes_are_no_quotes():
    assert [len(quote) for quote in analyse('It says "the cart is empty"').quotes] == [4]
    assert analyse("The cart's total isn't what the shop's page says").quotes == ()

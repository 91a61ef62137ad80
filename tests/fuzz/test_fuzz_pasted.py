"""Whatever is pasted as a query or a diff is read, or refused with one of ctxkit's own errors."""

import math

import pytest

import ctxkit
from ctxkit.agent.citations import check_citations
from ctxkit.memory.scopes import remote_name
from ctxkit.retrieve.query import analyse
from ctxkit_evals.tasks.diffs import changes_in
from ctxkit_evals.tasks.mining import query_of
from ctxkit_indexers.source.clones import parse_url
from fuzz.mutations import fuzzed, no_hang, read_or_refused, texts
from samples import NO_VECTORS, SHOP

QUERIES = (
    "Where are the tests for `shop.cart.Cart.total()`? See shop/cart.py#L3-L9",
    'Who calls Cart::total <!-- template --> when it says "the cart is empty"?',
    'Fails\n  File "C:\\app\\shop\\tax.py", line 12, in rate\nshop/cart.py:7: in total\nValueError: no\n',
    "Error\n    at async Cart.total [as sum] (web/cart.js:3:9)\n    at web/a.js:1:2\n at A.B(Int a) in c.cs:line 4\n",
    "  3: shop::total\n   at src/a.rs:4\nmain.(*Cart).Total(0x1)\n\t/a/cart.go:9 +0x1\n",
    "from a.rb:3:in `block (2 levels) in Cart#total'\n#0 /a.php(3): Cart->total()\n#1 0x4f in total (a=1) at a.c:7\n",
)
DIFF = r"""diff --git a/shop/tax.py b/shop/tax.py
--- a/shop/tax.py	2024-01-02
+++ b/shop/tax.py
@@ -1,3 +1,3 @@ def rate():
 import math
-RATE = 1
+RATE = 2

@@ -9 +9,2 @@
--- note
+a = 1
+b = 2
\ No newline at end of file
--- "a/caf\303\251.py"
+++ /dev/null
@@ -1 +0,0 @@
-gone = 1
"""
MESSAGE = """fix(cart): Round the total once (#12, #13) [skip ci]

See shop/cart.py and https://example.invalid/1 <!-- template -->
Fixes owner/shop#3
Signed-off-by: A <a@example.invalid>
"""


@pytest.fixture(scope="module")
def repo():
    with ctxkit.open(SHOP, config=NO_VECTORS) as repo:
        yield repo


@fuzzed(texts(*QUERIES), share=2)
def test_any_query_is_analysed(text):
    query = read_or_refused(analyse, text)
    assert (query is None) == (not text.strip())
    if query:
        assert 0 <= query.question_weight <= 1
        assert all(1 <= weight < math.inf for weight in query.terms.values())
        assert all(found.path and "\\" not in found.path for found in (*query.frames, *query.places))
        assert all(mention.name in query.text for mention in query.mentions)


@fuzzed(texts(*QUERIES).filter(str.strip), share=0.3)
@pytest.mark.slow
def test_the_paths_and_names_of_any_query_are_looked_up(repo, text):
    with no_hang():
        assert repo.pack(text, budget=300).tokens <= 300


@fuzzed(texts(DIFF), share=0.5)
def test_any_pasted_diff_is_shown_within_its_budget(repo, text):
    pack = read_or_refused(repo.diff, f"x\n{text}x", 300)
    assert pack is None or pack.tokens <= 300


@fuzzed(texts(DIFF), share=2)
def test_every_change_in_a_tasks_patch_names_lines_of_a_file(text):
    for change in read_or_refused(list, changes_in(text.split("\n"))) or ():
        assert change.fact.path and min(change.fact.lines) >= 1


@fuzzed(texts("https://me:pw@example.invalid:8/a/b.git#v1", "git@example.invalid:a/b", "ssh://[::1]/a", "file:///a"))
def test_no_git_url_is_an_option_or_shows_its_login(text):
    if url := read_or_refused(parse_url, text):
        assert not url.address.startswith("-") and not url.revision.startswith("-")
        assert len(url.shown) == len(url.address) - len(url.login)
    with no_hang():
        assert "@" not in (remote_name(text) or "").partition("/")[0]


FRAMES = ('<file path="shop/tax.py" lines="9">\n@@ 1-2\na\nb\n</file>\n', "## `a.py` (9 lines)\n```\n@@ 3\na\n```\n")


@fuzzed(texts("See shop/tax.py:1-2, ./a.py:L3 and https://example.invalid:80 at 12:30."), texts(*FRAMES), share=0.5)
def test_no_citation_of_invented_lines_counts_as_shown(repo, answer, sent):
    with no_hang():
        citations = check_citations(answer, [{"role": "user", "content": sent}], repo)
    assert not any(citation.shown for citation in citations)


@fuzzed(texts(MESSAGE))
def test_a_commit_message_only_loses_words(message):
    with no_hang():
        query = query_of(message)
    assert query == query.strip() and len(query) <= len(message)

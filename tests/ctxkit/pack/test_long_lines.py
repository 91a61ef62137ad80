import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxkit
from samples import write_files

FILLER = "The parties agree that the goods are delivered as they are described in the order. " * 170
FACT = "The warranty on a zeppelin lasts for eleven years."
QUERY = "How long is the warranty on a zeppelin?"


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    root = tmp_path_factory.mktemp("prose")
    write_files(root, {"terms.txt": f"{FILLER}{FACT} {FILLER}\n", "order.py": "def order():\n    return 1\n"})
    with ctxkit.open(root) as repo:
        yield repo


def test_a_page_of_prose_on_one_line_is_found_and_shown_whole_where_it_fits(repo):
    assert repo.search(QUERY)[0].path == "terms.txt"
    assert f"{FILLER}{FACT} {FILLER}" in repo.pack(QUERY, 8000).text


def test_where_it_cannot_fit_a_marked_excerpt_is_shown_which_is_not_a_span(repo):
    pack = repo.pack(QUERY, 1000)
    assert FACT in pack.text and "@@ 1 excerpt: characters " in pack.text
    assert all(span.path != "terms.txt" for span in pack.spans)
    assert ["terms.txt:1 is one long line" in warning for warning in pack.warnings] == [True]


@settings(max_examples=25)
@given(budget=st.integers(0, 400))
def test_an_excerpt_keeps_within_the_budget(repo, o200k, budget):
    pack = repo.pack(QUERY, budget, leads=True)
    assert len(o200k.encode_ordinary(pack.text)) == pack.tokens <= budget


def test_read_says_how_to_get_it(repo):
    assert "Raise the budget, or pack its words for an excerpt." in repo.read("terms.txt", budget=1000).text

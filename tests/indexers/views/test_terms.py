import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxkit_indexers.views.terms import key_of, parts_of, term_keys, terms_of, words_of


def terms(text):
    return {term for word in words_of(text) for term in terms_of(word)}


@pytest.mark.parametrize("name", ["parseHTTPDate", "ParseHttpDate", "PARSE_HTTP_DATE", "__parse_http_date__"])
def test_every_spelling_of_a_name_has_the_same_terms(name):
    assert parts_of(name) == ["parse", "http", "date"]
    assert terms(name) == terms("parse_http_date")


@pytest.mark.parametrize(
    ("query", "source"),
    [
        ("parsing dates", "parse_http_date"),
        ("parsehttpdate", "parseHTTPDate"),
        ("queryset", "get_query_set"),
        ("url", "allowedURLs"),
        ("utf", "utf8Decode"),
        ("Größe", "maximale_größe"),
        ("cafe\u0301", "café"),
        ("цена", "ЦЕНА = 1"),
        ("税金", "# 消費税金額を計算する"),
        ("कीमत", "कुल कीमत"),
    ],
)
def test_a_query_meets_the_source(query, source):
    assert terms(query) and terms(query) <= terms(source)


@given(st.text("ABsab_1 ", max_size=12))
def test_a_name_has_the_same_parts_beside_a_word_of_another_script(name):
    assert parts_of(f"{name} я") == [*parts_of(name), "я"]


def test_a_whole_name_tells_more_than_its_parts():
    assert terms("add_tax") - terms("tax_add")


def test_loop_variables_and_encoded_data_are_not_terms():
    assert terms(f"i _ __ {'a1' * 50}") == set()
    assert terms("Q") == {"Q"}


@given(st.text(st.characters()))
def test_any_text_has_keys_that_fit_in_64_bits(text):
    keys = list(term_keys(words_of(text)))
    assert set(keys) == set(map(key_of, terms(text))) and all(0 <= key < 2**64 for key in keys)

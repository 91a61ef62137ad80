import pytest

from ctxkit_evals.studies.grading import FactPlace, locates, states

REFUND = FactPlace("shop/payments.py", 29, 33, frozenset({"refund"}))
LIMIT = FactPlace("shop/accounts.py", 8, 8, frozenset({"LOCK_AFTER"}))


@pytest.mark.parametrize(
    ("reply", "answer", "right"),
    [
        ("After 5.", "5", True),
        ("After five tries", "5", True),
        ("5 days", "five", True),
        ("600,000 iterations", "600_000", True),
        ("It calls `Warehouse.release_expired()`.", "release_expired", True),
        ("a post request", "POST", True),
        ("It returns -1", "-1", True),
        ("Use `&&`", "&&", True),
        ("After 15", "5", False),
        ("0.5 or 5.5 or 5,000", "5", False),
        ("It returns 1", "-1", False),
        ("test_refund", "refund", False),
        ("", "5", False),
        ("context " * 50 + "5", "5", False),
    ],
)
def test_an_answer_counts_as_whole_words_near_the_start(reply, answer, right):
    assert states(reply, answer, "What?") is right


def test_repeating_the_question_is_not_an_answer():
    query = 'Which function raises "cannot refund more than was paid"?'
    assert not states('"cannot refund more than was paid" comes from charge_card', "refund", query)
    assert states('"cannot refund more than was paid" comes from refund', "refund", query)


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("shop/payments.py: refund", True),
        ("The places are:\n```\n1. `refund()` in ./shop/payments.py.\n```", True),
        ("shop/payments.py:30", True),
        ("shop\\payments.py, lines 25 to 31", True),
        ("shop/payments.py", False),
        ("30. shop/payments.py", False),
        ("shop/payments.py: charge_card", False),
        ("shop/payments.py:1-999", False),
        ("shop/payments.py: 10, 20, 30, 40", False),
        ("old/shop/payments.py: refund", False),
        ("shop/payments.pyi: refund", False),
        ("shop/payments.py: charge\nshop/cart.py: refund", False),
        ("a.py: a\nb.py: b\nc.py: c\nshop/payments.py: refund", False),
    ],
)
def test_a_location_needs_the_file_and_the_function_or_lines(reply, right):
    assert locates(reply, [[REFUND]]) is right


def test_every_fact_must_be_located_at_any_one_of_its_places():
    assert locates("shop/payments.py: refund", [[LIMIT, REFUND]])
    assert not locates("shop/payments.py: refund", [[LIMIT], [REFUND]])
    assert locates("shop/payments.py: refund\nshop/accounts.py:8", [[LIMIT], [REFUND]])

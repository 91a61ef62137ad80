"""A fact becomes the lines that a pack must show, or is reported as not in the corpus."""

import pytest

from ctxkit_evals.records import Fact, Task
from ctxkit_evals.tasks import locate

CART = """\
RATE = 3
LIMITS = (
    9,
)


class Cart:
    def total(
        self,
    ):
        amount = 1

        return amount

    def clear(self):
        pass
"""
LONG = "def long():\n" + "".join(f"    value_{n} = compute({n}, 'some words here')\n" for n in range(300))


@pytest.fixture
def find(tmp_path):
    (tmp_path / "cart.py").write_text(CART)
    (tmp_path / "long.py").write_text(LONG + "\n\ndef after():\n    pass\n")
    (tmp_path / "till.rs").write_text(
        "struct Till;\n\nimpl Till {\n    /// Sums.\n    fn total(&self) -> u8 {\n        1\n    }\n}\n"
    )
    (tmp_path / "pay.ts").write_text("function pay(a: string): void;\nfunction pay(a: any) {\n  send(a);\n}\n")
    return lambda fact: locate(Task("t", "dir:.", "?", (fact,)), tmp_path)[0]


@pytest.mark.parametrize(
    ("fact", "choices"),
    [
        (Fact("cart.py", (1, 2, 7)), ["cart.py:1-2 cart.py:7-7"]),
        (Fact("cart.py", (16, 17), "any"), ["cart.py:16-16"]),
        (Fact(symbol="Cart.total"), ["cart.py:8-11 cart.py:13-13"]),
        (Fact(symbol="total", form="signature"), ["cart.py:8-10", "till.rs:5-5"]),
        (Fact("till.rs", symbol="Till::total"), ["till.rs:5-7"]),
        (Fact(symbol="Cart"), ["cart.py:7-11 cart.py:13-13 cart.py:15-16"]),
        (Fact(symbol="Till", form="signature"), ["till.rs:1-1"]),
        (Fact(symbol="pay"), ["pay.ts:1-4"]),
        (Fact(symbol="RATE"), ["cart.py:1-1"]),
        (Fact(symbol="LIMITS"), ["cart.py:2-3"]),
        (Fact(symbol="long"), ["long.py:1-301"]),
        (Fact(text="amount = 1 return"), ["cart.py:11-11 cart.py:13-13"]),
        (Fact(text="pass"), ["cart.py:16-16", "long.py:305-305"]),
    ],
)
def test_a_fact_is_found(find, fact, choices):
    found = find(fact).choices
    assert [" ".join(f"{r.path}:{r.start_line}-{r.end_line}" for r in choice) for choice in found] == choices


@pytest.mark.parametrize(
    ("fact", "problem"),
    [
        (Fact("gone.py", (1,)), "gone.py is not a file"),
        (Fact("cart.py", (16, 17)), "no line 17"),
        (Fact(symbol="Till.clear"), "no definition of Till.clear"),
        (Fact("long.py", text="RATE"), "long.py has no text"),
    ],
)
def test_a_fact_that_is_not_in_the_corpus_says_why(find, fact, problem):
    located = find(fact)
    assert not located.choices and problem in located.problem

"""A program written against one release works with the next."""

import pytest

from compatibility.surface import REWRITE, breaks, current, pinned, uninstalled_integrations


def test_nothing_public_was_removed_or_narrowed():
    broken = breaks(pinned(), current())
    assert not broken, "\n".join(["A BREAK of users' programs. Put these back as they were:", *broken])


def test_every_addition_is_pinned():
    before, now = pinned(), current()
    added = [line for line in now if line not in before]
    assert not added, "\n".join([f"ADDED or changed. If it is worth keeping for ever, run `{REWRITE}`.", *added])


@pytest.mark.needs("agents", "langchain", "pydantic_ai", "llama_index")
def test_with_the_frameworks_installed_the_integrations_are_checked_too():
    assert uninstalled_integrations() == []
    assert set(current()) == set(pinned())


@pytest.mark.parametrize(
    ("after", "is_a_break"),
    [
        ("f(): a b? * c?", False),
        ("f(): a? b? d? * c? e?", False),
        ("f(): a b? c?", False),
        ("g(): a b? * c?", True),
        ("f() async: a b? * c?", True),
        ("f(): a b?", True),
        ("f(): a b * c?", True),
        ("f(): a d? b? * c?", True),
        ("f(): a * b? c?", True),
        ("f(): a/ b? * c?", True),
        ("f(): a b? * c? d", True),
    ],
)
def test_a_break_is_told_from_an_addition(after, is_a_break):
    assert bool(breaks(["f(): a b? * c?"], [after, "other"])) == is_a_break

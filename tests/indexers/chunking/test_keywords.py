"""Code that has no grammar is split by its keywords and indentation."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxkit_indexers.chunking.page import MAX_UNIT_LINES
from ctxkit_indexers.chunking.split import outline
from ctxkit_indexers.languages import by_keyword

# A file's name: its text, and each definition with its first and last line.
SAMPLES = {
    "a.pyx": ("cdef class Cart:\n    cpdef int total(self):\n        return rate(1)\n", "Cart 1 1, Cart.total 2 3"),
    "a.erl": ("-record(cart, {}).\n% Sum.\ntotal([]) -> 0;\ntotal(A) ->\n  rate(A).\n", "cart 1 1, total 2 5"),
    "a.graphql": ('"""\ntype Quoted\n"""\ntype Cart {\n  id: ID\n}\nquery Total {\n  id\n}\n', "Cart 1 6, Total 7 9"),
    "a.groovy": ("class Cart {\n  def total(a) {\n    if (a) {\n    }\n  }\n}\n", "Cart 1 1, Cart.total 2 6"),
    "a.hs": ("data Cart = Cart\n  { size :: Int }\n-- | Sum.\ntotal :: Int\ntotal = 1\n", "Cart 1 2, total 3 5"),
    "a.jl": ("struct Cart\nend\nfunction total!(a)\n  rate(a)\nend\n", "Cart 1 2, total! 3 5"),
    "a.pm": ("sub total\n{\n  rate();\n}\n\n=head1 USE\n\nsub quoted {}\n\n=cut\n", "total 1 5"),
    "a.ps1": ("<#\nfunction Quoted\n#>\nFunction Get-Total {\n}\n", "Get-Total 1 5"),
    "a.proto": (
        "service Till {\n  rpc Total(Cart) returns (Sum);\n}\nmessage Cart {}\n",
        "Till 1 1, Till.Total 2 3, Cart 4 4",
    ),
    "a.R": ("#' Sum.\ntotal <- function(a) {\n  rate(a)\n}\n", "total 1 4"),
}
LINES = sorted({line for text, _ in SAMPLES.values() for line in text.split("\n")})


def test_every_language_is_tried():
    assert {outline(name, text).language for name, (text, _) in SAMPLES.items()} == {
        language.name for language in by_keyword.LANGUAGES
    }


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", SAMPLES)
def test_a_definition_is_a_unit_with_its_comments_and_clauses(name, newline):
    text, expected = SAMPLES[name]
    units = outline(name, text.replace("\n", newline)).units
    assert ", ".join(f"{unit.name} {unit.start} {unit.end}" for unit in units if unit.defines) == expected


def test_a_long_function_is_cut_into_parts_that_refer_to_what_they_call():
    first, *rest = outline("a.jl", "function total(a,\n    b)\n" + "  rate(a) \n  # tax(a)\n" * 60 + "end\n").units
    assert (first.signature, first.defines, first.references) == ((1, 2), ("total",), ("rate",))
    assert {(unit.name, unit.parent, unit.references) for unit in rest} == {("total", 0, ("rate",))}
    assert max(unit.end - unit.start for unit in (first, *rest)) < MAX_UNIT_LINES


def test_deep_nesting_is_no_recursion_error():
    assert outline("a.proto", "".join(" " * depth + "message A {\n" for depth in range(1200))).units[-1].end == 1200


@given(name=st.sampled_from(sorted(SAMPLES)), lines=st.lists(st.sampled_from(LINES), max_size=80))
def test_any_lines_are_covered_once(name, lines):
    text = "".join(line + "\n" for line in lines)
    covered = [number for unit in outline(name, text).units for number in range(unit.start, unit.end + 1)]
    assert covered == (list(range(1, len(lines) + 1)) if text.strip() else [])

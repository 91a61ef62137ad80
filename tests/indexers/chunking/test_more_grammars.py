"""Languages that the common sample does not suit, each with a file of its own."""

import pytest

from ctxkit_indexers.chunking.split import outline

# A file's name: its text, and each definition with its first and last line. Each refers to `rate`.
SAMPLES = {
    "a.dart": (
        "class Cart extends Base {\n  Cart.empty();\n  /// Sum.\n  @override\n  Future<int> total(int a,\n"
        "      int b) {\n    void add() {}\n    return a.rate();\n  }\n  int get size => 1;\n}\n",
        "Cart 1 1, Cart.empty 2 2, Cart.total 3 9, Cart.size 10 11",
    ),
    "a.ex": (
        'defmodule Shop.Cart do\n  @doc """\n  def quoted do\n\n  """\n  @spec total(\n    t\n  ) :: t\n'
        "  def total([]), do: 0\n  def total(a) when a > 1 do\n    a |> rate\n  end\n\n  defp empty?, do: true\nend\n",
        "Shop.Cart 1 1, Shop.Cart.total 2 13, Shop.Cart.empty? 14 15",
    ),
    "a.lua": (
        "--[[\nfunction quoted()\n]]\n\nfunction Cart:total()\n  local a = self:rate()\nend\nM.pay = function()\nend\n",
        "Cart.total 5 7, M.pay 8 9",
    ),
    "a.m": (
        "typedef NS_ENUM(NSInteger, Size) { Small };\n@implementation Cart\n- (int)total:(int)a with:(int)b {\n"
        "  return [self rate:a];\n}\n@end\n",
        "Size 1 1, Cart 2 2, Cart.total 3 6",
    ),
    "a.h": ("@interface Cart : rate\n- (int)total;\n@end\n", "Cart 1 1, Cart.total 2 3"),
    "a.sql": (
        'CREATE TABLE IF NOT EXISTS shop."carts" (\n  id int\n);\nCREATE VIEW sums AS\nSELECT id FROM rate;\n',
        "shop.carts 1 3, sums 4 5",
    ),
    "dialect.sql": (
        "CREATE OR ALTER PROC [shop].[total] @Id INT\nAS\nBEGIN\n  SET @Id = rate(1);\nEND\nGO\n",
        "shop.total 1 5",
    ),
    "a.tf": (
        'variable "size" {\n}\n# Main.\nresource "bucket" "carts" {\n  a = var.rate\n}\n',
        "size 1 2, bucket.carts 3 6",
    ),
    "a.zig": (
        "pub const Cart = struct {\n    pub fn total() u8 {\n        return rate();\n    }\n};\n",
        "Cart 1 1, Cart.total 2 5",
    ),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", SAMPLES)
def test_a_definition_is_a_unit_with_its_comments_and_clauses(name, newline):
    text, expected = SAMPLES[name]
    units = outline(name, text.replace("\n", newline)).units
    assert ", ".join(f"{unit.name} {unit.start} {unit.end}" for unit in units if unit.defines) == expected
    assert any("rate" in unit.references for unit in units)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_that_is_cut_short_anywhere_is_still_covered(name):
    whole = SAMPLES[name][0]
    for text in (whole[:end] + "\n" for end in range(1, len(whole), 7)):
        covered = [line for unit in outline(name, text).units for line in range(unit.start, unit.end + 1)]
        assert covered == list(range(1, text.count("\n") + 1))


def test_matlab_is_not_taken_for_objective_c():
    assert outline("a.m", "function y = total(x)\n  y = x;\nend\n").language == "text"

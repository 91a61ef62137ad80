"""What each language's source is split into, by its real grammar."""

import pytest

from ctxkit_indexers.chunking.page import MAX_UNIT_CHARACTERS, MAX_UNIT_LINES
from ctxkit_indexers.chunking.records import Kind
from ctxkit_indexers.chunking.split import outline
from ctxkit_indexers.languages.project import Import
from ctxkit_indexers.languages.registry import GRAMMARS

# language: the signature of `total`, the file's import, its namespace
EXPECTED = {
    "python": ("def total(self, item: Item):", Import(".tax", ("rate",)), ""),
    "javascript": ("total(item) {", Import("./tax", ("rate",)), ""),
    "typescript": ("total(item: Item): number {", Import("./tax", ("rate",)), ""),
    "tsx": ("total(item: number) {", Import("./tax", ("rate",)), ""),
    "go": ("func (c *Cart) total(item Item) int {", Import("example.com/tax"), "shop"),
    "rust": ("fn total(&self, item: Item) -> u32 {", Import("crate::tax::rate"), ""),
    "java": ("public int total(Item item) {", Import("shop.tax.Tax"), "shop"),
    "c": ("static int *total(Item *item) {", Import("tax.h"), ""),
    "cpp": ("int Cart::total(const Item& item) const {", Import("tax.h"), ""),
    "csharp": ("public int total(Item item)", Import("Shop.Tax"), "Shop"),
    "ruby": ("def total(item)", Import("./tax"), ""),
    "php": ("public function total(Item $item): int", Import("Shop\\Tax\\Rate"), "Shop"),
    "kotlin": ("fun total(item: Item): Int {", None, "shop"),
    "swift": ("func total(of item: Item) -> Int {", Import("Tax"), ""),
    "scala": ("def total(item: Item): Int =", None, "shop"),
    "shell": ("total() {", None, ""),
}
WITHOUT_CLASSES = ("c", "shell")


def shown(text, lines):
    return "\n".join(text.split("\n")[lines[0] - 1 : lines[1]]).strip()


def total_of(result):
    (unit,) = (unit for unit in result.units if "total" in unit.defines)
    return unit


def names(name, text):
    return [unit.name for unit in outline(name, text).units if unit.kind in (Kind.FUNCTION, Kind.TYPE)]


def test_every_grammar_is_tried():
    in_test_more_grammars = {"dart", "elixir", "lua", "objective-c", "sql", "terraform", "zig"}
    assert EXPECTED.keys() | in_test_more_grammars == GRAMMARS.keys()


def test_a_method_has_its_qualified_name_signature_and_doc(sample):
    result, text = outline(*sample), sample[1]
    unit = total_of(result)
    assert (result.problem, unit.kind) == ("", Kind.FUNCTION)
    assert unit.name == ("total" if result.language in WITHOUT_CLASSES else "Cart.total")
    assert shown(text, unit.signature) == EXPECTED[result.language][0]
    assert "Add it up." in shown(text, unit.doc)
    assert unit.doc_lines == 1
    assert "rate" in shown(text, (unit.start, unit.end))
    assert "Nothing" not in shown(text, (unit.start, unit.end))


def test_types_functions_constants_and_fields_are_defined_but_locals_are_not(sample):
    result = outline(*sample)
    expected = {"LIMIT", "size", "total", "empty_cart" if result.language == "php" else "empty"}
    if result.language != "shell":
        expected.add("Cart")
    assert {name for unit in result.units for name in unit.defines} == expected


def test_calls_types_and_bases_are_referenced(sample):
    result = outline(*sample)
    references = set(total_of(result).references)
    assert references >= ({"rate"} if result.language == "shell" else {"rate", "Item"})
    assert "total" not in references
    bases = [(unit.name, unit.bases) for unit in result.units if unit.bases]
    assert bases == ([] if result.language in WITHOUT_CLASSES else [("Cart", ("Base",))])


def test_imports_and_the_namespace_are_read(sample):
    result = outline(*sample)
    _, imported, namespace = EXPECTED[result.language]
    assert (result.imports, result.namespace) == ((imported,) if imported else (), namespace)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.js", "Cart.prototype.total = function () {};\nexports.pay = () => {};", ["Cart.total", "pay"]),
        ("a.js", "req.get =\nreq.header = function (name) {\n  return name;\n};", ["req.get"]),
        ("a.js", "define(req, 'ip', function ip() {\n  return 1;\n});", ["ip"]),
        ("a.js", "describe('cart', () => {\n  it('adds', () => {});\n});", ["cart"]),
        ("a.js", "export default ok && function send() {\n  return 1;\n};", ["send"]),
        ("a.js", "class A {\n  [Symbol.iterator]() {}\n}", ["A", "A.Symbol.iterator"]),
        ("a.ts", "export namespace util {\n  export function pick() {}\n}", ["util", "util.pick"]),
        ("a.ts", "interface Box<out T> {}\ntype Id = string;\nenum Size { S }", ["Box", "Id", "Size"]),
        ("a.go", "package a\nfunc (s *Set[T]) Add(v T) {}", ["Set.Add"]),
        ("a.rs", "fn r#async() {}\nmacro_rules! sum { () => {} }", ["async", "sum"]),
        ("a.rs", "trait Pay {\n    fn pay(&self);\n}", ["Pay", "Pay.pay"]),
        ("a.cc", "Cart::~Cart() {}\nbool Cart::operator==(Cart c) {}", ["Cart.~Cart", "Cart.operator=="]),
        ("a.cc", "TEST(Cart, Adds) {\n}", ["Cart.Adds"]),
        ("a.h", "namespace shop {\nclass Cart {\n  int total();\n};\n}", ["Cart", "Cart.total"]),
        ("a.c", "int (*handler)(int);\nint handle(int);", ["handle"]),
        ("a.rb", "class Shop::Cart\n  def empty?\n  end\nend", ["Shop.Cart", "Shop.Cart.empty?"]),
        ("a.swift", "extension Cart {\n  static func ==(a: Cart, b: Cart) -> Bool { true }\n}", ["Cart", "Cart.=="]),
        ("a.kt", "class A {\n  companion object Factory {\n  }\n}\n", ["A", "A.Factory"]),
        ("a.kt", "package a\n\n@Keep(A) @Target(B) public annotation class Mark\n", ["Mark"]),
        ("a.scala", "object A {\n  def b =\n    1\n  def c =\n    2\n}", ["A", "A.b", "A.c"]),
    ],
)
def test_each_languages_own_ways_to_define_are_named(name, text, expected):
    assert names(name, text) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.cc", "LIB_BEGIN\nclass LIB_API Cart {\n  LIB_INLINE int total() {}\n};\nLIB_END\n"),
        ("a.cc", "LIB_PRAGMA(warning(push))\nclass LIB_SHOW(1) Cart {\n  int total() LIB_NOEXCEPT {}\n};"),
        ("a.cc", "class Cart {\n  friend constexpr auto total(Cart a)\n      -> bool {\n    return 1;\n  }\n};"),
        ("a.cc", "class Cart {\n#if A\n  int total(int a) {\n#else\n  int total() {\n#endif\n    return 1;\n  }\n};"),
        ("a.cs", "class Cart\n#if A\n  : Base\n#endif\n{\n  int total() {}\n}"),
        ("a.kt", "class Cart\ninternal constructor(val a: Int) {\n  fun total() = 1\n}\n"),
        ("a.kt", 'class Cart {\n  val a\n    @JvmName("a")\n    get() = b()\n\n  fun total() = 1\n}\n'),
        ("a.kt", 'class Cart {\n  fun total() {\n    val a = b()\n    get(a)\n    return c("$a")\n  }\n}\n'),
    ],
)
def test_macros_conditionals_and_gaps_in_a_grammar_do_not_hide_a_class(name, text):
    assert names(name, text) == ["Cart", "Cart.total"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.py", "import a.b as c\nfrom .. import d as e\nfrom f import *", [("a.b",), ("..", "d"), ("f", "*")]),
        ("a.ts", 'import a, { b as c } from "x";\nexport * from "y";', [("x", "default", "b"), ("y", "*")]),
        ("a.js", 'async function f() { await import("./late"); }', [("./late",)]),
        ("a.kt", "import a.B as C\nimport d.*\n", [("a.B",), ("d", "*")]),
        ("a.scala", "import a.B, c.{D => E, _}\nimport f.g._", [("a.B",), ("c.D",), ("c", "*"), ("f.g", "*")]),
        ("a.rs", "mod a;\nuse b::{self, c::*, d as e};", [("self::a",), ("b",), ("b::c", "*"), ("b::d",)]),
        ("a.java", "import a.b.*;", [("a.b", "*")]),
        ("a.c", "#include <stdio.h>", [("<stdio.h>",)]),
        ("a.php", "<?php\nuse A\\{B, C as D};\nrequire __DIR__ . '/e.php';", [("A\\B",), ("A\\C",), ("./e.php",)]),
    ],
)
def test_imports_are_recorded_without_their_aliases(name, text, expected):
    assert [(found.module, *found.names) for found in outline(name, text + "\n").imports] == expected


@pytest.mark.parametrize("width", [5, 150])
def test_a_long_method_is_cut_between_statements_and_its_parts_lead_back_to_its_class(width):
    text = "class Cart:\n    def total(self):\n" + f"        add(\n            {'x' * width},\n        )\n" * 60
    cart, first, *rest = outline("a.py", text).units
    assert (cart.parent, first.parent, first.defines) == (-1, 0, ("total",))
    assert len(rest) >= 3
    for part, unit in enumerate(rest, 1):
        assert (unit.name, unit.parent, unit.part, unit.defines) == ("Cart.total", 1, part, ())
        assert shown(text, (unit.start, unit.start)) == "add("
    for unit in (first, *rest):
        assert unit.end - unit.start < MAX_UNIT_LINES
        assert len(shown(text, (unit.start, unit.end))) <= MAX_UNIT_CHARACTERS


def test_a_long_docstring_is_a_part_of_its_own():
    text = 'def total():\n    """Add it up.\n\n' + "    More.\n" * 20 + '    """\n    return 1\n'
    doc, code = outline("a.py", text).units
    assert shown(text, doc.doc) == '"""Add it up.'
    assert (code.part, shown(text, (code.start, code.end))) == (1, "return 1")


def test_blank_lines_and_closing_brackets_go_with_the_unit_above():
    units = outline("a.java", "class A {\n  void b() {}\n}\n\n\nclass C {}\n").units
    assert [(unit.name, unit.start, unit.end) for unit in units] == [("A", 1, 1), ("A.b", 2, 5), ("C", 6, 6)]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.py", "def default(): ...\ndef operator(): ...", {"default", "operator"}),
        ("a.rs", "impl Default for A {\n    fn default() -> A {}\n}", {"default"}),
        ("a.js", "export default () => {};\nfunction operator() {}", {"operator"}),
        ("a.cs", "class A {\n  int this[int a] => 1;\n}", {"A"}),
    ],
)
def test_one_languages_keyword_is_a_name_in_another(name, text, expected):
    assert {defined for unit in outline(name, text).units for defined in unit.defines} == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.js", "module.exports = async function pay(a) {\n  return a;\n};"),
        ("a.jsx", "export default memo(function pay() {\n  return 1;\n});"),
        ("a.tsx", "function f() {\n  const pay = React.useCallback(() => {}, []);\n  const b = c.map(() => 1);\n}"),
        ("a.rb", "define_method(:pay) do\n  1\nend\ndefine_method(b) {}"),
        ("a.rb", "scope :pay, -> { where(a: 1) }"),
        ("a.go", "package a\nfunc f() {\n\tpay := func() {}\n\tb := 1\n}"),
        ("a.rs", "fn f() {\n    let pay = |a| a;\n    let b = 1;\n}"),
        ("a.cc", "void f() {\n  auto pay = [](int a) { return a; };\n  int b = 1;\n}"),
        ("a.java", "class f {\n  void f() {\n    Runnable pay = () -> {};\n  }\n}"),
        ("a.php", "<?php\n$pay = function () {};\n$b = 1;"),
        ("a.php", "<?php\ndefine('pay', 'b');"),
        ("a.ino", "void pay(int ms) {}"),
    ],
)
def test_what_is_defined_by_a_call_or_an_assignment_is_a_symbol(name, text):
    assert {defined for unit in outline(name, text + "\n").units for defined in unit.defines} - {"f"} == {"pay"}


def test_overloads_stay_with_their_body():
    text = "export function f(a: string): void;\n/** Two. */\nexport function f(a: number): void;\n"
    text += "export function f(a: any) {\n  go(a);\n}\ndeclare function g(): void;\nfunction h() {}\n"
    units = outline("a.ts", text).units
    assert [(unit.name, unit.start, unit.end) for unit in units] == [("f", 1, 6), ("g", 7, 7), ("h", 8, 8)]
    assert units[0].signature == (1, 4)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.ts", "interface A {\n  x: 1;\n  y: 2;\n}"),
        ("a.rs", "enum A {\n    X,\n    Y(u8),\n}"),
        ("a.go", "type A struct {\n\tx int\n\ty int\n}"),
        ("a.py", "class A:\n    x: int\n    y: int\n\n    def f(self): ...\n    z = 1"),
    ],
)
def test_a_type_knows_the_lines_of_its_fields(name, text):
    unit = outline(name, text + "\n").units[0]
    assert (unit.signature, unit.fields) == ((1, 1), (2, 3))


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("dirname(__FILE__)", "./a b.php"),
        ("dirname( __DIR__ )", "../a b.php"),
        ("dirname(dirname(__FILE__))", "../a b.php"),
        ("dirname(__DIR__, 2)", "../../a b.php"),
    ],
)
def test_each_dirname_climbs_a_folder(start, expected):
    assert outline("a.php", f"<?php\nrequire_once({start} . '/a b.php');\n").imports == (Import(expected),)

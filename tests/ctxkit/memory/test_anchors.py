"""An anchor follows its code, and is stale exactly when that code differs."""

import shutil

import msgspec
import pytest

import ctxkit
from ctxkit.engine import engine_of
from ctxkit.memory import anchors
from ctxkit.pack.sources import Sources
from ctxkit_indexers.errors import UsageError

TOTAL = '''def total(items, rate=1):
    """Add up the prices."""
    amount = 0
    for item in items:
        amount += item.price * rate
        log("added  one", item)
    return amount + total(items.extras)
'''
CART = "class Cart:\n    def empty(self):\n        return not self.contents and not self.coupons\n"


class Project:
    def __init__(self, repo):
        self.repo = repo

    def holds(self, files):
        for entry in self.repo.root.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        for path, text in files.items():
            (self.repo.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.repo.root / path).write_bytes(text.encode())

    def after(self, before, name, files):
        self.holds(before)
        stored = msgspec.json.encode(anchors.find(engine_of(self.repo), "", [name]))
        self.holds(files)
        (found,) = anchors.check(engine_of(self.repo), msgspec.json.decode(stored, type=list[anchors.Anchor]))
        return found


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with ctxkit.open(tmp_path_factory.mktemp("code"), config={"embeddings": {"backend": "none"}}) as repo:
        yield Project(repo)


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", TOTAL, TOTAL.replace("    ", "\t").replace("\n", "\r\n")),
        ("a.py", TOTAL, TOTAL.replace('("added  one", item)', "(\n  'added  one',  # why\n  item,\n)")),
        ("a.py", TOTAL, TOTAL.replace("item.price * rate", "(\n item.price\n * rate\n)")),
        ("a.py", TOTAL, TOTAL.replace('Add up the prices."""', '\n    Add up\n    the prices.\n    """')),
        ("a.py", "def total(): return (a, \\\n b)\n", "import os\n\n\ndef total():\n    return a, b\n"),
        ("a.py", "total = f'a {b+1} {{\\x1B'\n", 'total = (\n  "a "\n  f"{b + 1} "  # c\n  "{\\x1b"\n)\n'),
        ("a.ts", "const total = x => { f('it\\'s') }\n", 'const total = (x) => {\n  f("it\'s");\n};\n'),
        (
            "a.go",
            "package a\nfunc total() { f(1, 2); g() }\n",
            "package a\nfunc total() {\n\tf(\n1,\n2,\n)\n\tg()\n}\n",
        ),
        ("a.rs", "fn total() { f(1, 2); }\n", "/// Doc.\nfn total() {\n    f(\n1,\n2,\n);\n}\n"),
        ("A.java", "class A { int total(){return 1+2;} }\n", "class A {\n int total()\n {\n return 1 + 2;\n }\n}\n"),
        ("a.c", "int total(void){return 1;}\n", "int\ntotal(void)\n{\n  return 1; /* one */\n}\n"),
        ("a.sh", "total() { (cd a; ls); }\n", "total() {\n  ( cd a;  ls );\n}\n"),
        ("a.rb", "def total; f(1); end\n", "def total\n  f( 1 )\nend\n"),
    ],
)
def test_reformatting_leaves_an_anchor_fresh(project, path, before, after):
    assert project.after({path: before}, "total", {path: after}).state == "fresh"


@pytest.mark.parametrize(
    ("path", "code", "old", "new"),
    [
        ("a.py", TOTAL, "        log", "    log"),
        ("a.py", TOTAL, "added  one", "added one"),
        ("a.py", TOTAL, "Add up", "Multiply"),
        ("a.py", TOTAL, "rate=1", "rate=2"),
        ("a.py", TOTAL, "def total", "@cache\ndef total"),
        ("a.py", TOTAL, "    amount = 0\n", "    amount = 0\n    check(amount,\n"),
        ("a.py", "total = (a + b) * c\n", "(a + b)", "a + b"),
        ("a.py", "total = f'{a}'\n", "f'", "'"),
        ("a.py", "total = f'{a: d}'\n", " d", "d"),
        ("a.py", "total = b'a'\n", "b'", "'"),
        ("a.py", "total = ['a', 'b']\n", ",", ""),
        ("a.py", "total = '\\x1bA'\n", "A", "a"),
        ("a.py", "total = (a,)\n", ",", ""),
        ("a.py", "total = a[b,]\n", ",", ""),
        ("a.py", "total = 'a\\n'\n", "'a", "r'a"),
        ("a.py", 'total = """a\n  b"""\n', "  b", "b"),
        ("a.js", "export function total() { return `a ${b}` }\n", "a $", "a  $"),
        ("a.js", "export function total() { return a }\n", "export ", ""),
        ("a.js", "function total() { return a }\n", "return ", "return\n"),
        ("a.go", "package a\nfunc total() { f(`a b`) }\n", "a b", "a  b"),
        ("a.go", "package a\nconst (\n\tfirst = iota\n\ttotal\n)\n", "\ttotal", "\tsecond\n\ttotal"),
        ("a.rs", "#[inline]\nfn total() -> u8 { 1 }\n", "inline", "cold"),
        ("a.rs", "fn total() { f() }\n", "f() }", "f(); }"),
        ("a.rb", "def total\n  <<~T\n  a b\n  T\nend\n", "a b", "a  b"),
        ("a.sh", 'total() { echo "$a $b"; }\n', "a $b", "a  $b"),
    ],
)
def test_a_change_of_meaning_makes_it_stale(project, path, code, old, new):
    found = project.after({path: code}, "total", {path: code.replace(old, new)})
    assert (found.state, found.stale) == ("changed", True)


@pytest.mark.parametrize(
    ("name", "files", "state", "place"),
    [
        ("total", {"a.py": CART + TOTAL}, "fresh", "a.py:total"),
        ("total", {"a.py": CART, "b/c.py": TOTAL}, "moved", "b/c.py:total"),
        ("total", {"a.py": TOTAL.replace("total", "price_of")}, "moved", "a.py:price_of"),
        ("total", {"b.py": TOTAL.replace("def total", "def price_of")}, "moved", "b.py:price_of"),
        ("Cart.empty", {"b.py": CART.replace("Cart", "Basket")}, "moved", "b.py:Basket.empty"),
        ("a.py", {"b/c.py": "# Moved.\n" + TOTAL + CART}, "moved", "b/c.py"),
        ("total", {"b.py": TOTAL.replace("= 0", "= 1")}, "changed", "b.py:total"),
        ("Cart", {"a.py": CART.replace("and", "or")}, "changed", "a.py:Cart"),
        ("a.py", {"a.py": TOTAL}, "changed", "a.py"),
        ("total", {"a.py": CART}, "gone", "a.py:total"),
        ("a.py", {"b.py": CART}, "gone", "a.py"),
    ],
)
def test_it_follows_what_moves_and_notices_what_goes(project, name, files, state, place):
    found = project.after({"a.py": TOTAL + CART}, name, files)
    assert (found.state, found.place) == (state, place)
    if found.symbol and state != "gone":
        assert found.symbol.split(".")[-1] in files[found.path].split("\n")[found.start_line - 1]


def test_a_field_goes_with_its_renamed_class_and_to_no_other(project):
    before = "class File:\n    name: str\n    mode: str\n"
    renamed = before.replace("File", "_File") + before.replace("File", "Socket")
    assert project.after({"a.py": before}, "File.name", {"a.py": renamed}).place == "a.py:_File.name"
    other = before.replace("    name: str\n", "") + before.replace("File", "Socket")
    assert project.after({"a.py": before}, "File.name", {"a.py": other}).state == "gone"


def test_an_older_copy_or_a_like_constant_is_not_taken_for_a_move(project):
    copies = {"b.py": TOTAL, "c.py": TOTAL.replace("total", "other")}
    assert project.after({"a.py": TOTAL, **copies}, "a.py:total", copies).state == "gone"
    assert project.after({"a.py": "TIMEOUT = 5\n"}, "TIMEOUT", {"a.py": "RETRIES = 5\n"}).state == "gone"


@pytest.mark.parametrize(
    ("path", "before", "same", "other"),
    [
        ("a.json", '{"a": "b c"}\n', '{\n  "a": "b c"\n}\n', '{"a": "b  c"}\n'),
        ("a.yaml", "a:\n  b: 1\n", "a:  \n\n  b: 1\n", "a:\nb: 1\n"),
        ("a.md", "Use the\nqueue.\n", "Use the queue.\n", "Use no queue.\n"),
    ],
)
def test_files_without_a_grammar(project, path, before, same, other):
    states = [project.after({path: before}, path, {path: text}).state for text in (same, other)]
    assert states == ["fresh", "changed"]


def test_it_is_fresh_again_when_the_code_comes_back_and_then_no_file_is_read(project, monkeypatch):
    project.holds({"a.py": TOTAL})
    saved = anchors.find(engine_of(project.repo), "", "total")
    project.holds({"a.py": CART})
    assert anchors.check(engine_of(project.repo), saved)[0].stale
    project.holds({"a.py": TOTAL})
    monkeypatch.setattr(Sources, "lines", None)
    assert anchors.check(engine_of(project.repo), saved) == [
        anchors.Checked("a.py:total", "fresh", "a.py", "total", 1, 7)
    ]


FILES = {"shop/a.py": TOTAL + CART, "shop/b.py": "def empty(): ...\ndef load_all(): ...\n", "c.py": "load_all = 1\n"}


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("The total of an empty cart is zero.", []),
        ("`total` calls Cart.empty.", ["shop/a.py:total", "shop/a.py:Cart.empty"]),
        ("total() in a.py rounds; see c.py.", ["shop/a.py:total", "c.py"]),
        ("It failed at shop/a.py:10, in Cart::empty", ["shop/a.py:Cart.empty"]),
        ("load_all is slow, as is os.total", []),
        ("load_all in shop/b.py is slow", ["shop/b.py:load_all"]),
        ("../c.py %s ''' \0 " + "a." * 5000, []),
    ],
    ids=range(7),
)
def test_a_text_is_anchored_to_what_it_plainly_mentions(project, text, places):
    project.holds(FILES)
    assert [anchor.place for anchor in anchors.find(engine_of(project.repo), text)] == places


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("load_all", "2 places.*c.py:load_all"),
        ("shop/a.py:totl", "Did you mean total"),
        ("shop/a.py:99", "the file has 10"),
        (".env", "no indexed file"),
        (7, "an anchor is text"),
    ],
)
def test_a_name_that_is_unknown_or_ambiguous_is_refused(project, name, message):
    project.holds({**FILES, ".env": "A=1\n"})
    with pytest.raises(UsageError, match=message):
        anchors.find(engine_of(project.repo), "", [name])

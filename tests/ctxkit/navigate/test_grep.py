import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxkit
from ctxkit.cli.program import main
from history import History
from samples import NO_VECTORS, SHOP, write_files

TOKEN = "ghp_" + "Zx8Kq2Lm9Rt4Vb7Nc1Hd5Jf3Wg6Ys0Pa8Ue2"


def opened(root):
    return ctxkit.open(root, config=NO_VECTORS, background=False)


def matches(reply):
    spans = (span for span in reply.spans if "match" in span.why)
    return {(span.path, line) for span in spans for line in range(span.start_line, span.end_line + 1)}


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    """The shop, and a part of this project's own source."""
    history = History(tmp_path_factory.mktemp("grep") / "shop")
    shutil.copytree(SHOP, history.folder, dirs_exist_ok=True)
    own = Path(ctxkit.__file__).parent / "pack"
    history.commit("Start", {f"own/{file.name}": file.read_text(encoding="utf-8") for file in own.glob("*.py")})
    with opened(history.folder) as repository:
        yield repository


@pytest.mark.parametrize(
    ("flags", "pattern", "options"),
    [
        ("-E", "total", {}),
        ("-E", "^$", {}),
        ("-E", "q*", {}),
        ("-E", r"^(class|def) [a-z_]+|\):$", {}),
        ("-E", "[^a-z]{12}", {}),
        ("-E", "[[:space:]]return[[:space:]]", {}),
        ("-Ei", "MONEY", {"ignore_case": True}),
        ("-Ei", "money", {"smart_case": True}),
        ("-E", "Money", {"smart_case": True}),
        ("-Ew", "line|tax", {"word": True}),
        ("-F", "self.lines[", {"literal": True}),
        ("-Fw", "self.line", {"literal": True, "word": True}),
    ],
)
def test_it_finds_the_lines_that_git_grep_finds(repo, flags, pattern, options):
    listed = subprocess.run(["git", "grep", "-nI", flags, "-e", pattern], cwd=repo.root, capture_output=True)
    expected = {(path, int(line)) for path, line in re.findall(r"^(.*?):(\d+):", listed.stdout.decode(), re.M)}
    # Some versions of git find an empty line after the end of a file.
    expected -= {(path, (repo.root / path).read_bytes().count(b"\n") + 1) for path in {path for path, _ in expected}}
    reply = repo.grep(pattern, budget=1_000_000, **options)
    assert matches(reply) == expected
    assert reply.text.startswith(f"{len(expected):,} matching line" if expected else "No match in ")


@settings(max_examples=40)
@given(pattern=st.sampled_from(["total", "self", "e"]), budget=st.integers(0, 100) | st.integers(0, 3000))
def test_a_reply_keeps_its_budget_and_accounts_for_every_match(repo, o200k, pattern, budget):
    reply = repo.grep(pattern, budget=budget)
    assert len(o200k.encode_ordinary(reply.text)) == reply.tokens <= budget
    if counts := re.findall(r"([\d,]+) matching line", reply.text):
        total, *cut = (int(count.replace(",", "")) for count in counts)
        assert len(matches(reply)) + sum(cut) == total


def test_matches_stand_under_their_signatures_source_first_and_cut_files_are_counted(repo):
    reply = repo.grep(r"shipping_fee\(")
    assert "class Cart:" in reply.text and "def total(self, today):" in reply.text
    assert reply.spans[0].path.startswith("shop/") and reply.spans[-1].path.startswith("tests/")
    in_tests = sum(path == "tests/test_shipping.py" for path, _ in matches(reply))
    whole = repo.grep(r"shipping_fee\(", "tests/test_shipping.py", count=True).text
    assert whole.endswith(f"tests/test_shipping.py:{in_tests}\n")
    assert f"tests/test_shipping.py ({in_tests})" in repo.grep(r"shipping_fee\(", budget=170).text


def test_paths_globs_and_context_work_as_in_ripgrep(tmp_path, capsys):
    files = {"a/x.ts": "1\n2\nhit\n4\n5\n", "a/y.tsx": "hit\n", "a/z.md": "hit\n", "ab/w.ts": "hit\n", "-.txt": "-v\n"}
    write_files(tmp_path, files)

    def run(*arguments):
        assert main(["grep", "--repo", str(tmp_path), *arguments]) == 0
        return capsys.readouterr().out

    assert set(run("-l", "hit", "a", "-g", "*.{ts,tsx}").splitlines()[1:]) == {"a/x.ts", "a/y.tsx"}
    assert set(run("-c", "hit", "-g", "!*.ts*").splitlines()[1:]) == {"a/z.md:1"}
    assert "@@ 2-4\n" in run("-C1", "hit", "a/x.ts")
    assert "@@ 3-5\n" in run("-C", "9", "-B0", "hit", "a/x.ts")
    assert "-.txt" in run("-nF", "--", "-v")
    assert run("absent") == "No match in 5 files.\n"


def test_no_pattern_can_tell_what_a_withheld_line_says(tmp_path):
    replies = []
    for name, secret in ("one", f'key = "{TOKEN}"'), ("two", f'other = ["{TOKEN[:-3]}abc"]  # note'):
        write_files(tmp_path / name, {"a.py": f"before = 1\n{secret}\nafter = 2\n", ".env": f"{name}=1\n"})
        with opened(tmp_path / name) as repo:
            patterns = ["ghp_", "key", "Ue2", "^$", "", ".", r"\C{20}", "before"]
            replies.append([repo.grep(each, **how) for each in patterns for how in ({"context": 1}, {"count": True})])
    assert replies[0] == replies[1]
    assert replies[0][0].text == "No match in 1 file. Not searched: 1 skipped file, 1 secret line.\n"
    assert not any("ghp_" in reply.text or ("a.py", 2) in matches(reply) for reply in replies[0])


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\r\n"), ("utf-8-sig", "\n"), ("utf-16", "\r\n")])
def test_text_is_matched_as_its_author_saw_it(tmp_path, encoding, ending):
    (tmp_path / "a.txt").write_bytes(ending.join(["Größe", "Übergröße", "größe"]).encode(encoding))
    with opened(tmp_path) as repo:
        assert matches(repo.grep("^GRÖ.E$", ignore_case=True)) == {("a.txt", 1), ("a.txt", 3)}
        assert matches(repo.grep("größe|ber", word=True)) == {("a.txt", 3)}


def test_an_edit_is_seen_and_a_long_line_does_not_keep_others_out(tmp_path):
    write_files(tmp_path, {"a.py": "old = 1\n"})
    with opened(tmp_path) as repo:
        assert matches(repo.grep("old"))
        write_files(tmp_path, {"a.py": f"new = {list(range(500))}\nnew = 2\n"})
        assert not matches(repo.grep("old"))
        assert matches(repo.grep("new", budget=150)) == {("a.py", 2)}


@pytest.mark.parametrize(
    ("pattern", "options", "said"),
    [
        ("total(", {}, "as a literal"),
        ("(?<=a)b", {}, "look-around"),
        ("a\nb", {}, "one line"),
        (None, {}, "one line"),
        ("a", {"context": -1}, "whole number"),
        ("a", {"paths": "shop/carts.py"}, "Did you mean shop/cart.py"),
        ("a", {"paths": ".."}, "outside the repository"),
        ("a", {"include": "{a,b}" * 30}, "Give fewer"),
    ],
)
def test_bad_input_is_refused_with_a_remedy(repo, pattern, options, said):
    with pytest.raises(ctxkit.UsageError, match=said):
        repo.grep(pattern, **options)


def test_a_symbols_uses_can_be_narrowed_by_globs(repo):
    assert {span.path for span in repo.symbol("shipping_fee", exclude="tests").spans} == {
        "shop/shipping.py",
        "shop/cart.py",
    }


def test_the_tools_that_take_include_take_exclude(repo):
    tools = ctxkit.Tools(repo)
    for tool, key in ("grep", "pattern"), ("pack", "query"), ("search", "query"):
        assert "shop/shipping.py" in tools.call(tool, {key: "shipping_fee"})
        reply = tools.call(tool, {key: "shipping_fee", "exclude": "shipping.py"})
        assert "shop/cart.py" in reply and not re.search(r'(path="|\n)shop/shipping.py', reply)


@pytest.mark.parametrize("word", [False, True])
@pytest.mark.parametrize("pattern", [r"\Qself.lines", r"\Qself.\Elines", r"self\.lines|\\Q"])
def test_a_quotation_is_plain_text_whether_or_not_it_is_closed(repo, pattern, word):
    expected = matches(repo.grep("self.lines", literal=True, word=word))
    assert expected and matches(repo.grep(pattern, word=word)) == expected

"""Past each limit of docs/limits.md the command refuses or lists, in a process whose memory and CPU time are capped."""

import json
import os
import subprocess
import sys

import pytest

from ctxkit.config import toml_file
from ctxkit.memory import drafts
from ctxkit.navigate.diffs import LONGEST_DIFF
from ctxkit.retrieve import query
from ctxkit_indexers.chunking import facts, grammars
from ctxkit_indexers.chunking.analysis import BROKEN_MANIFEST
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.source import tree
from ctxkit_indexers.source.records import SourceRules
from ctxkit_indexers.source.scan import Scanner
from ctxkit_indexers.source.tree import FolderListing
from indexing import python
from samples import PROJECT, write_files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to a cap on memory")

RULES = SourceRules()
TOTAL = "def order_total(items):\n    return sum(items)\n"
MEMORY, CPU_SECONDS = 1 << 30, 20
CAPS = f"""
import resource
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY}, {MEMORY}))
resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS}, {CPU_SECONDS}))
"""


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path / "root", {"cart.py": TOTAL})


@pytest.fixture
def capped(root, tmp_path):
    """Runs the command in the root. Returns its exit status, output and errors."""
    write_files(tmp_path, {"quick.toml": '[embeddings]\nbackend = "none"\n[pack]\ntokenizer = "bytes"\n'})
    env = {"CTXKIT_CONFIG": str(tmp_path / "quick.toml"), "CTXKIT_CACHE_DIR": str(tmp_path / "cache")}
    env |= {"CTXKIT_DATA_DIR": str(tmp_path / "data"), "LOKY_MAX_CPU_COUNT": "1"}

    def run(*arguments, stdin=os.devnull):
        script = CAPS + "from ctxkit.cli import run\nrun()"
        with open(stdin, "rb") as file:
            process = python("-c", script, *arguments, env=env, cwd=root, stdin=file, stderr=subprocess.PIPE)
            out, err = process.communicate()
        return process.returncode, out, err

    return run


def skipped(capped):
    status, out, err = capped("status", "--json")
    assert status == 0, err
    return json.loads(out)["skipped"]


def assert_refused(result, *words):
    status, out, err = result
    assert status in (1, 2) and not out and err.startswith("error: ") and err.count("\n") == 1, err
    assert all(word in err for word in words), err


def sparse(file, size=50 << 30):
    with file.open("wb") as opened:
        opened.truncate(size)
    return file


def test_the_cap_on_memory_binds():
    with python("-c", CAPS + f"bytearray({MEMORY})", stderr=subprocess.PIPE) as process:
        assert "MemoryError" in process.communicate()[1]


def test_a_file_at_the_limit_is_indexed_and_one_of_any_size_past_it_is_listed(root, capped):
    text = ("an ordinary line of some sixty characters, as a log might hold\n" * 40_000)[: RULES.max_file_bytes]
    write_files(root, {"at.txt": text, "past.txt": text + "."})
    sparse(root / "vast.c"), sparse(root / "vast.ipynb")
    over = "over 2,000,000 bytes"
    assert skipped(capped) == {"past.txt": over, "vast.c": over, "vast.ipynb": "over 20,000,000 bytes"}


@pytest.mark.slow
def test_a_tree_larger_than_the_kernels_is_admitted_and_one_past_the_limit_is_refused_part_read(
    root, capped, monkeypatch
):
    def add_folders(numbers):
        for number in numbers:
            first = write_files(root, {f"{number}/0.c": "int x;\n" * 2500}) / f"{number}/0.c"
            for at in range(1, 1000):
                os.link(first, f"{root}/{number}/{at}.c")

    add_folders(range(90))
    files = Scanner(root, RULES).scan().files
    assert len(files) > 90_000 and sum(stamp[0] for stamp in files.values()) > 1.5e9
    add_folders(range(90, 200))
    assert_refused(capped("index"), "more than 200,000 files", "max_files")
    looked, look = [], FolderListing.at
    monkeypatch.setattr(FolderListing, "at", lambda folder: looked.append(folder) or look(folder))
    with pytest.raises(CtxkitError, match="more than 5,000 files"):
        Scanner(root, SourceRules(max_files=5000)).scan()
    assert len(looked) < 30


def test_nesting_far_past_the_limits_is_listed_and_within_them_is_parsed(root, capped):
    def nested(depth):
        return "[\n" * depth + "]\n" * depth

    past = {
        "lists.js": "x =\n" + nested(100_000),
        "unclosed.py": "(\n" * 100_000,
        "classes.java": "class A {\n" * 61 + "}\n" * 61,
        "indents.py": "".join(" " * depth + "if x:\n" for depth in range(1000)),
    }
    within = {
        "within.js": "x =\n" + nested(1900),
        "within.java": "class A {\n" * 60 + "}\n" * 60,
        "within.py": "".join(" " * depth + "if x:\n" for depth in range(250)) + " " * 250 + "pass\n",
    }
    manifests = {"package.json": "[\n" * 20_000, "Cargo.toml": "a = " + nested(20_000)}
    write_files(root, past | within | manifests)
    assert skipped(capped) == dict.fromkeys(past, grammars.TOO_DEEP) | dict.fromkeys(manifests, BROKEN_MANIFEST)


def test_a_parse_that_swallows_memory_is_halted_early_and_a_dense_table_is_not(monkeypatch):
    """At a hundredth of the real scale, where the first would take gigabytes."""
    for name in ("_FREE_REPORTS", "_MOST_SPARE_REPORTS"):
        monkeypatch.setattr(grammars, name, getattr(grammars, name) // 100)
    size, cpp = RULES.max_file_bytes // 100, grammars.grammar_of("cpp")
    with pytest.raises(grammars.Unparsable, match=grammars.TOO_SLOW):
        cpp.parse(b"a<\n" * (size // 3))
    assert not grammars.grammar_of("c").parse(b"int a[] = {" + b"0x1f, " * (size // 6) + b"};").has_error


def test_folders_nested_past_the_limit_or_the_systems_longest_path_are_listed(root, capped):
    subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
    for name, depth in [("a", 400), ("b" * 200, 30)]:
        folder = os.open(root, os.O_RDONLY)
        for _ in range(depth):
            os.mkdir(name, dir_fd=folder)
            parent, folder = folder, os.open(name, os.O_RDONLY, dir_fd=folder)
            os.close(parent)
        os.close(folder)
    (deep, too_deep), (_, too_long) = skipped(capped).items()
    assert (deep, too_deep, too_long) == ("a/" * 100 + "a", "over 100 folders deep", "unreadable")


def test_a_query_at_the_limit_is_answered(capped, tmp_path):
    log = "".join(f"12:00:{at} ERROR worker {at} failed in order_total\n" for at in range(100_000))
    write_files(tmp_path, {"log": log[: query.MOST_CHARACTERS]})
    status, out, _ = capped("pack", "-", "--budget", 10**18, stdin=tmp_path / "log")
    assert status == 0 and "def order_total" in out


@pytest.mark.parametrize(
    ("command", "limit"),
    [("pack -", "4,000,000"), ("diff -", "20,000,000"), ("memory remember -", "32,000")],
)
def test_standard_input_of_any_size_is_refused(capped, tmp_path, command, limit):
    assert_refused(capped(*command.split(), stdin=sparse(tmp_path / "vast")), limit)


def test_a_config_file_too_large_or_too_deep_is_refused(root, capped):
    sparse(root / "ctxkit.toml")
    assert_refused(capped("status"), "ctxkit.toml", "over 2,000,000 bytes")
    write_files(root, {"ctxkit.toml": "a = " + "[" * 500_000})
    assert_refused(capped("status"), "ctxkit.toml", "nested too deeply")


@pytest.mark.parametrize(
    ("subject", "limit"),
    [
        ("File size", RULES.max_file_bytes),
        ("Files in a tree", RULES.max_files),
        ("Depth of folders", tree.MAX_DEPTH),
        ("Depth of a syntax tree", grammars.MAX_DEPTH),
        ("Definitions inside one another", facts._MAX_NESTED_DEFINITIONS),
        ("Different deep indents", grammars._MAX_INDENTS),
        ("Work of one parse", int(grammars._BACKSTOP_CPU_SECONDS)),
        ("Query", query.MOST_CHARACTERS),
        ("Query", query._READ_CHARACTERS),
        ("Text of a diff", LONGEST_DIFF),
        ("Memory", drafts.MOST_CHARACTERS),
        ("Config file", toml_file.MAX_BYTES),
    ],
)
def test_the_manual_states_the_limits_in_force(subject, limit):
    rows = (PROJECT / "docs/limits.md").read_text(encoding="utf-8").splitlines()
    assert any(row.startswith(f"| {subject}") and f" {limit:,} " in row for row in rows)

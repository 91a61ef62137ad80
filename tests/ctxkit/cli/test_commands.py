import io
import json
import subprocess
import sys

import pytest

from ctxkit.cli import main
from samples import SHOP, write_files


@pytest.fixture
def run(capsys, shop):
    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


def test_pack_prints_the_text_and_nothing_else(run, shop):
    assert run("pack", "refund", "--repo", SHOP, "--budget", 500) == (0, shop.pack("refund", 500).text, "")


def test_pack_reads_standard_input_and_prints_json(run, shop, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("refund é".encode("utf-16"))))
    printed = json.loads(run("pack", "-", "--repo", SHOP, "--budget", 500, "--json")[1])
    pack = shop.pack("refund é", 500)
    assert [printed[key] for key in ("text", "tokens", "budget", "warnings")] == [pack.text, pack.tokens, 500, []]
    assert [(span["path"], span["why"]) for span in printed["spans"]] == [(span.path, span.why) for span in pack.spans]


def test_explain_shows_signals_costs_and_near_misses(run):
    printed = run("pack", "with_backoff", "--repo", SHOP, "--budget", 400, "--explain")[1]
    assert all(text in printed for text in ("of 400 tokens", "shop/payments.py:", "asked_for=1", "Near misses"))


def test_search_lists_places(run):
    lines = run("search", "round_cents", "--repo", SHOP, "--limit", 2)[1].splitlines()
    assert len(lines) == 2
    assert lines[0].split()[1:] == ["shop/money.py:33-37", "function", "round_cents"]


def test_status_shows_views_languages_and_skipped_files(run, tmp_path):
    write_files(tmp_path, {"a.py": "import b\n", "b.py": "def f(): pass\n", ".env": "A=1\n"})
    assert "2 of 2 vectors, by static" in run("status", tmp_path)[1]
    indexed = run("index", tmp_path)[1]
    assert all(text in indexed for text in ("2 of 2 vectors", "python 2", "1 edge ", "100%", "tokens"))
    assert run("status", tmp_path, "--skipped")[1].split()[0] == ".env"
    assert json.loads(run("status", "--repo", tmp_path, "--json")[1])["vector_coverage"] == 1


def test_pack_answers_before_index_and_warns_of_a_transformers_vectors(run, tmp_path, monkeypatch):
    monkeypatch.setenv(
        "CTXKIT_CONFIG", str(write_files(tmp_path, {"own.toml": "embeddings.backend = 'onnx'"}) / "own.toml")
    )
    write_files(tmp_path, {"many.py": "".join(f"def unindexed_{n}():\n    return {n}\n\n" for n in range(100))})
    status, out, err = run("pack", "unindexed_7", "--repo", tmp_path, "--budget", 200)
    assert (status, "def unindexed_7(" in out) == (0, True)
    assert err.startswith("warning: vectors are incomplete")
    assert "`ctxkit index`" in err


@pytest.mark.parametrize(
    "arguments",
    [
        ["pack", ""],
        ["pack", "tax", "--budget", "-5"],
        ["pack", "tax", "--budget", "lots"],
        ["pack", "tax", "--strategy", "magic"],
        ["pack", "tax", "--repo", "no/such/folder"],
        ["pack", "tax", "--config", "no-such.toml"],
        ["search", "tax", "--limit", "0"],
        ["pack"],
        ["unpack"],
    ],
)
def test_wrong_usage_is_one_line_and_status_2(run, arguments, monkeypatch):
    monkeypatch.chdir(SHOP)
    status, out, err = run(*arguments)
    assert (status, out, err.count("\n"), err[:7]) == (2, "", 1, "error: ")


def test_as_a_process_it_leaves_with_its_status_after_exit_handlers_and_buffered_output():
    script = """
import atexit
from ctxkit.cli import program
program.main = lambda: atexit.register(print, "last words") and 3
program.run()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "last words\n")


def test_a_cut_reply_says_so_once(run):
    asked = ("read", "shop/cart.py", "--repo", SHOP, "--budget", 100)
    status, printed, warned = run(*asked)
    assert (status, warned) == (0, "") and printed.splitlines()[-1].startswith("Left out: ")
    assert "was cut" in json.loads(run(*asked, "--json")[1])["warnings"][0]

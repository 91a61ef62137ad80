"""Inputs made to provoke backtracking or rereading.

Each takes well under a second. Work that grew with the square of its length would take minutes, and meet `no_hang`.
"""

import json

import pytest

import ctxkit
from ctxkit.agent.citations import check_citations
from ctxkit.config.toml_file import parse_toml, read_text
from ctxkit.mcp import config_edits
from ctxkit.memory.fingerprints import _lexemes
from ctxkit.memory.scopes import remote_name
from ctxkit.retrieve.query import analyse
from ctxkit.window.guidance_checks import Survey, problems_of
from ctxkit.window.guidance_files import FolderGuidance
from ctxkit_evals.tasks.diffs import LineChange, changes_in, is_cosmetic
from ctxkit_evals.tasks.files import rows_of
from ctxkit_evals.tasks.mining import query_of
from ctxkit_indexers.chunking.split import module_of, outline
from ctxkit_indexers.languages import c
from ctxkit_indexers.languages.imports import resolve_imports
from ctxkit_indexers.notices import gather
from ctxkit_indexers.source.globs import path_filter
from ctxkit_indexers.source.ignores import FileIgnores
from ctxkit_indexers.source.secrets import secret_lines
from ctxkit_indexers.views.terms import words_of
from fuzz.mutations import no_hang
from samples import NO_VECTORS

LENGTH = 400_000


def run_of(piece, length=LENGTH):
    return piece * (length // len(piece))


@pytest.fixture(autouse=True)
def bounded():
    with no_hang():
        yield


@pytest.mark.parametrize(
    ("glob", "path"),
    [("*a" * 20 + "*b", "a" * 100), ("*" * 40 + "b", "a" * 100), ("**/a/" * 20 + "b", "a/" * 100)],
    ids=["stars apart", "stars together", "folders"],
)
def test_a_glob_of_many_wildcards(tmp_path, glob, path):
    assert [path_filter([glob], ())(path + last) for last in "bc"] == [True, False]
    (tmp_path / ".gitignore").write_text(glob)
    ignores = FileIgnores().with_file(str(tmp_path / ".gitignore"), "/top/")
    assert ignores.ignored([f"/top/{path}b", f"/top/{path}c"]) == {f"/top/{path}b"}


@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "a = {{ b = 1, {} = 1 }}"])
def test_a_toml_key_of_many_parts(form):
    text = "# Ours\n" + form.format(run_of('a . "b".', 8000) + "c")  # Short, since its memory grew too.
    with pytest.raises(ctxkit.CtxkitError, match=r"over 100 parts \(at line 2\)"):
        parse_toml(text, "ctxkit.toml")
    with pytest.raises(ValueError, match="over 100 parts"):
        config_edits.TOML.load(text)


def test_a_long_line_of_numbers_is_not_taken_for_a_key():
    assert len(parse_toml(f"a = [{'1.5, ' * 500}]", "ctxkit.toml")["a"]) == 500


def test_a_run_of_carriage_returns(tmp_path):
    (path := tmp_path / "AGENTS.md").write_bytes(run_of(b"\r") + b"{}")
    assert read_text(path) == run_of("\n") + "{}"
    assert [row for _, row in rows_of(path, ())] == [{}]
    assert FolderGuidance(tmp_path, "").rules[0].text.strip() == "{}"


@pytest.mark.parametrize("piece", ["/* ", '\\"'])
def test_an_agents_config_that_never_closes_a_comment_or_string(piece):
    with pytest.raises(ValueError, match="line 1"):
        config_edits.JSON.load(run_of(piece))


def test_code_that_never_closes_a_string():
    assert len(_lexemes(run_of(b'\\"'))) == LENGTH


def test_a_rule_of_one_endless_sentence(tmp_path):
    (tmp_path / "AGENTS.md").write_text(run_of("save ") + "[it](gone.md)")
    shelf = FolderGuidance(tmp_path, "")
    [problem] = problems_of(Survey(tmp_path, [], shelf.rules, shelf.skills, shelf.problems))[:1]
    assert problem.line == 1


def test_a_rule_whose_many_globs_each_stand_for_many(tmp_path):
    (folder := tmp_path / ".claude/rules").mkdir(parents=True)
    (folder / "a.md").write_text("---\npaths: " + ("x" + "{a,b}" * 7 + ",") * 500 + "\n---\nText\n")
    assert "more than 256 globs" in str(*FolderGuidance(tmp_path, "").problems)


def test_a_line_that_nearly_closes_a_namespace():
    text = f"int a() {{\n  return 1;\n}}\n{'A_END_A' * 60}!\nint b() {{\n  return 2;\n}}\n"
    assert outline("a.c", text).units[0].name == "a"


@pytest.mark.slow
def test_macros_and_conditionals_without_end():
    source = run_of(b"if A_B (", 200_000)
    assert c.without_suspect_macros(source) == source
    source = run_of(b"#if A\n{\n#else\n") + b"#endif\n" * (LENGTH // 14)
    assert c.without_conditionals(source).split() == [b"{"]


def test_a_notebook_whose_sources_never_close():
    text = '{\n "cells": [\n  {\n' + run_of('   "source": [\n    "a"\n', 100_000)
    assert len(outline("a.ipynb", text).units) == text.count("source")


@pytest.mark.slow
def test_an_import_or_a_manifests_target_of_countless_parts():
    texts = {"a.go": f'package a\nimport "{run_of("a/", 2000)}"\n', "a.js": 'import "shop";\n', "index.js": "1;\n"}
    references = [{"path": "tsconfig.json"}] * 20_000
    manifests = {
        "package.json": json.dumps({"name": "shop", "main": run_of("es/")}),
        "tsconfig.json": json.dumps({"references": references, "extends": ["b"] * 20_000}),
    }
    modules = {name: module_of(outline(name, text)) for name, text in texts.items()}
    assert not modules["a.go"].imports  # Checked on a short one, since memory too grew with its square.
    assert resolve_imports(modules, manifests) == {"a.go": (), "a.js": ("index.js",), "index.js": ()}


@pytest.mark.parametrize(
    ("name", "form", "member"),
    [
        ("a.py", "class {}:\n{}", "    def a(self): pass\n"),
        ("a.rs", "use {}::{{{}}};", "a,"),
        ("a.php", "<?php\nuse {}\\{{{}B}};", "A,"),
        ("a.cs", "namespace {};\n{}", "class A {}\n"),
    ],
)
def test_a_long_name_is_not_repeated_by_each_of_its_members(name, form, member):
    shape = outline(name, form.format("N" * 5000, member * 20))
    names = [shape.namespace, *(unit.name for unit in shape.units), *(entry.module for entry in shape.imports)]
    assert not shape.problem and max(map(len, names)) <= 512


def test_a_letter_under_countless_accents():
    assert words_of("e" + run_of("\u0301\u0316") + " cafe\u0301") == ["é", "café"]


def test_a_diff_with_an_endless_line_or_countless_hunks(tmp_path):
    count = 5000
    (tmp_path / "a.txt").write_text("".join(f"{row}\n" + "\n" * 19 for row in range(count)))
    hunks = "".join(f"@@ -{20 * row + 1} +{20 * row + 1} @@\n-old\n+{row}\n" for row in range(count))
    with ctxkit.open(tmp_path, config=NO_VECTORS) as repo:
        for text in (hunks, f"@@ -1 +1 @@\n-{run_of('-', 60_000)}\n+0\n"):
            assert "a.txt" in repo.diff(f"--- a/a.txt\n+++ b/a.txt\n{text}", 300).text


@pytest.mark.slow
def test_a_patch_of_countless_changes_in_one_hunk():
    count = 50_000
    changes = list(changes_in(["--- a/a.py", "+++ b/a.py", f"@@ -1,{count} +1,{2 * count} @@", *[" a", "+b"] * count]))
    assert [change.neighbours for change in (changes[0], changes[-1])] == [(1, 2), (count,)]


@pytest.mark.parametrize("piece", [" ", "gh-", "fix("])
def test_a_commit_message_of_one_endless_line(piece):
    assert query_of(f"Round the total once\n\na{run_of(piece, 200_000)}a").startswith("Round the total once")


def test_a_changed_line_that_keeps_saying_version():
    assert not is_cosmetic(LineChange("a.py", {1: run_of("version")}, ("a",), ()))


def test_a_remote_of_countless_logins():
    assert remote_name("ssh://" + run_of("@")) is None


def test_a_heading_of_backticks_in_what_a_model_was_sent():
    assert check_citations("", [{"role": "user", "content": "## " + run_of("`")}], None) == ()


def test_a_text_that_keeps_starting_a_secret_or_a_stack_frame():
    pieces = ("eyJa", "://a:", "password=", "-----BEGIN PRIVATE KEY-----", 'File "', "at a(", "<!--")
    text = "\n".join(run_of(piece, 100_000) for piece in pieces)
    assert all(1 <= line <= len(pieces) for line in secret_lines(text))
    with gather() as notices:
        analyse(text)
    assert notices

"""Navigation in repositories that are not plain source code."""

import json

import pytest

import ctxkit
from ctxkit.cli.commands import explanation, status_report
from samples import NO_VECTORS, text_of, write_files


@pytest.fixture
def holding(tmp_path):
    opened = []

    def repository(files):
        write_files(tmp_path, files)
        opened.append(ctxkit.open(tmp_path, config=NO_VECTORS, background=False))
        return opened[-1]

    yield repository
    for repo in opened:
        repo.close()


def lines_of(root, reply):
    return [line.strip() for span in reply.spans for line in text_of(root, span).splitlines()]


@pytest.mark.parametrize(
    ("path", "text", "name"),
    [
        ("app.properties", "server.port=80\n", "server.port"),
        ("app.yaml", "labels:\n  shop.example/tier: web\n", "shop.example/tier"),
        ("app.js", "const by = {\n  'text/html': function () {\n  },\n};\n", "text/html"),
        ("app.ex", "defmodule Cart do\n  def total, do: 1\nend\n", "Cart.total"),
    ],
)
def test_a_name_is_found_as_it_is_written(holding, path, text, name):
    repo = holding({path: text})
    for asked in (name, f"{path}:{name}"):
        assert repo.symbol(asked).text.startswith(f"{asked}: 1 definition, 0 references.")


def test_a_plain_method_of_swift_has_its_references(holding, tmp_path):
    repo = holding({"A.swift": "extension String {\n  func wrapped() {}\n}\n", "B.swift": "let b = a.wrapped()\n"})
    assert "let b = a.wrapped()" in lines_of(tmp_path, repo.symbol("wrapped"))


def test_the_map_prefers_what_is_used_even_where_imports_are_not_known(holding, tmp_path):
    unused = "".join(f"function M.spare_{n}()\nend\n" for n in range(60))
    repo = holding({"cart.jl": unused + "function M.total()\nend\n", "till.jl": "print(cart.total())\n"})
    assert "function M.total()" in lines_of(tmp_path, repo.map(budget=200))


def test_a_name_that_every_file_defines_does_not_fill_the_map(holding, tmp_path):
    files = {f"m{n}.pm": f"sub new {{\n}}\nsub task{n} {{\n  M->new();\n}}\n" for n in range(20)}
    files["run.pl"] = "".join(f"task{n}();\n" for n in range(20))
    shown = lines_of(tmp_path, holding(files).map(budget=200))
    assert shown.count("sub new {") < len(shown) / 2


def test_a_books_map_is_its_headings_with_the_titles_first(holding, tmp_path):
    chapters = {
        f"{topic}.md": f"# On {topic}\n\n" + "".join(f"## {topic} {n}\n\nWords on {topic}.\n\n" for n in range(40))
        for topic in ("apples", "pears", "quinces")
    }
    repo = holding(chapters | {"vendor/tool.js": "function tool() {}\n"})
    shown = lines_of(tmp_path, repo.map(budget=300))
    assert {"# On apples", "# On pears", "# On quinces", "## pears 0"} <= set(shown)
    assert "function tool() {}" not in shown
    assert {span.path for span in repo.map("quinces", budget=200).spans} == {"quinces.md"}


def test_a_notebooks_outline_and_map_are_its_headings_and_definitions(holding, tmp_path):
    cells = [
        {"cell_type": "markdown", "source": ["Back to the index.\n", "# Prices"]},
        {"cell_type": "code", "source": ["# A comment\n", "total()"]},
        {"cell_type": "markdown", "source": ["Some words."]},
        {"cell_type": "code", "source": ["import math\n", "def total():\n", "    return 1"]},
    ]
    repo = holding({"a.ipynb": json.dumps({"cells": cells}, indent=1)})
    for reply in (repo.outline("a.ipynb"), repo.map()):
        assert lines_of(tmp_path, reply) == ['"# Prices"', '"def total():\\n",']


def test_rusts_inline_tests_come_after_the_code_that_they_test(holding, tmp_path):
    tests = "".join(f"    #[test]\n    fn case_{n}() {{}}\n" for n in range(60))
    repo = holding({"lib.rs": f"#[cfg(test)]\nmod tests {{\n{tests}}}\n\nimpl Cart {{\n    fn total() {{}}\n}}\n"})
    for reply in (repo.outline("lib.rs", budget=200), repo.map(budget=200)):
        assert "fn total() {}" in lines_of(tmp_path, reply)


def test_an_outline_shows_a_constant_rather_than_the_start_of_its_comment(holding, tmp_path):
    repo = holding({"a.js": "function a() {}\n\n/**\n * Most.\n */\n\nconst LIMIT = 3;\n"})
    assert lines_of(tmp_path, repo.outline("a.js")) == ["function a() {}", "const LIMIT = 3;"]


def test_one_of_a_thing_is_singular(holding):
    repo = holding({"a.py": "def total():\n    return rate()\n"})
    assert "1 file, 1 unit," in status_report(repo.status())
    assert "1 definition, 1 reference\n" in status_report(repo.status())
    assert "1 span in 1 file," in explanation(repo.pack("total"))


def test_imports_says_so_where_a_language_has_none(holding):
    repo = holding({"cart.ex": "defmodule Cart do\nend\n", "cart.py": "A = 1\n"})
    assert "imports are not resolved in elixir files" in repo.imports("cart.ex").text
    assert "not resolved" not in repo.imports("cart.py").text

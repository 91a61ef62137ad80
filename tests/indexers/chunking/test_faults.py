"""Whatever a file holds, its units tile it, and what cannot be parsed is reported."""

import random
import sys

import pytest

from ctxkit_indexers.chunking import grammars
from ctxkit_indexers.chunking.records import NO_LINES, Kind
from ctxkit_indexers.chunking.split import outline

DEBRIS = [
    *(
        "",
        " ",
        "\f",
        "{",
        "}",
        "(",
        ")",
        '"',
        '"""',
        "/*",
        "*/",
        "end",
        "\\",
        "é漢😀\u2028",
        "x" * 3000,
        "#if A",
        "#else",
    ),
    *(
        "#endif",
        "<<<<<<< ours",
        "=======",
        "# Title",
        "```",
        "---",
        "[table]",
        "key: 1",
        "key = 1",
        '"key": {',
        ".. _a:",
    ),
]


def assert_tiles(name, text):
    units = outline(name, text).units
    lines = text.split("\n")
    covered = [line for unit in units for line in range(unit.start, unit.end + 1)]
    assert covered == (list(range(1, len(lines) + bool(lines[-1]))) if text.strip() else [])
    for index, unit in enumerate(units):
        assert "".join(lines[unit.start - 1 : unit.end]).strip()
        assert -1 <= unit.parent < index
        assert not unit.part or (units[unit.parent].name, units[unit.parent].part) == (unit.name, 0)
        for first, last in {unit.signature, unit.doc} - {NO_LINES}:
            assert unit.start <= first <= last <= unit.end


def mangled(rng, lines):
    lines = list(lines)
    for _ in range(rng.randint(0, 8)):
        row = rng.randrange(len(lines))
        line = lines[row]
        lines[row : row + 1] = rng.choice(
            [
                [rng.choice(DEBRIS), line],
                [line[: rng.randint(0, len(line))]],
                [line + rng.choice(lines)],
                lines[row : row + rng.randint(1, 5)] * rng.randint(2, 30),
            ]
        )
    return rng.choice(["\n", "\r\n"]).join(lines)


def defined(name, text):
    return {defined for unit in outline(name, text).units for defined in unit.defines}


def test_every_line_of_mangled_code_is_in_exactly_one_unit(sample):
    name, text = sample
    for seed in range(100):
        assert_tiles(name, mangled(random.Random(seed), text.split("\n")))


@pytest.mark.parametrize("extension", ["md", "rst", "txt", "toml", "yaml", "json", "ini", "lua"])
def test_every_line_of_any_text_is_in_exactly_one_unit(extension):
    for seed in range(200):
        rng = random.Random(seed)
        assert_tiles(f"a.{extension}", mangled(rng, rng.choices([*DEBRIS, "", "", "Words", "  more"], k=30)))


@pytest.mark.parametrize("text", ["", "\n", " \n\f\n"])
def test_a_blank_file_has_no_units(sample, text):
    result = outline(sample[0], text)
    assert (result.units, result.problem) == ((), "")


def test_crlf_and_a_missing_final_newline_change_nothing(sample):
    name, text = sample
    assert outline(name, text.replace("\n", "\r\n")) == outline(name, text.rstrip()) == outline(name, text)


@pytest.mark.parametrize("character", ["\f", "\v", "\x1c", "\x85", "\u2028", "\u2029", "😀"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", 'A = "a?b"\ndef total(): ...'),
        ("a.js", 'let a = "a?b";\nfunction total() {}'),
        ("a.md", "a?b\n# total"),
    ],
)
def test_only_a_line_feed_ends_a_line(name, text, character):
    unit = outline(name, text.replace("?", character)).units[-1]
    assert (unit.name, unit.start, unit.end) == ("total", 2, 2)


def test_names_in_any_script_stay_whole():
    assert defined("a.py", "é = '😀'; 合計 = 1\ndef größe(): ...") == {"é", "合計", "größe"}


def test_an_upper_case_extension_changes_nothing(sample):
    name, text = sample
    assert outline(name.upper(), text) == outline(name, text)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("#!/usr/bin/env python3.12\ndef total(): ...", "python"),
        ("#!/usr/bin/env -S node --flag\r\nfunction total() {}", "javascript"),
        ("#!/bin/sh -e\ntotal() { :; }", "shell"),
        ("#! /usr/bin/ruby\ndef total; end", "ruby"),
    ],
)
def test_a_script_without_an_extension_is_known_by_its_shebang(text, language):
    assert (outline("run", text).language, defined("run", text)) == (language, {"total"})


@pytest.mark.parametrize(
    "damage",
    ["<<<<<<< HEAD\n{line}\n=======\n{line}\n>>>>>>> topic", "{indent}charge(1,\n{line}", '{indent}say("hel\n{line}'],
    ids=["merge markers", "open bracket", "open quote"],
)
def test_a_fault_in_one_function_costs_no_definition(sample, damage):
    name, text = sample
    line = [line for line in text.split("\n") if "rate" in line][-1]
    broken = text.replace(line, damage.format(line=line, indent=line[: -len(line.lstrip())]))
    assert defined(name, broken) >= defined(name, text)
    assert_tiles(name, broken)


def test_a_syntax_error_between_definitions_spares_them():
    assert defined("a.py", "def a(): ...\n\ndef = ) 3 $\n\nclass B:\n    def c(self): ...\n") >= {"a", "B", "c"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "x = " + "[\n" * 5000 + "]\n" * 5000),
        ("a.py", "x = " + "(\n" * 5000),
        ("a.py", "".join(" " * depth + "if x:\n" for depth in range(5000))),
        ("a.js", "function f() {\n" * 5000 + "}\n" * 5000),
        ("a.c", "void f() " + "{\n" * 5000 + "}\n" * 5000),
        ("a.java", "class A {\n" * 500 + "}\n" * 500),
        ("a.rb", "module A\n" * 5000 + "end\n" * 5000),
    ],
    ids=["lists", "unclosed", "indents", "functions", "blocks", "classes", "modules"],
)
def test_deep_nesting_is_split_as_text_and_reported(name, text):
    result = outline(name, text)
    assert (result.problem, {unit.kind for unit in result.units}) == (grammars.TOO_DEEP, {Kind.BLOCK})
    assert result.units[-1].end == text.count("\n")


def test_a_parser_that_crawls_is_halted_and_the_next_file_is_unharmed(monkeypatch):
    text = "def total(): return [1, 2, 3]\n" * 500
    with monkeypatch.context() as patch:
        patch.setattr(grammars, "_FREE_REPORTS", 1)
        patch.setattr(grammars, "_BYTES_PER_REPORT", len(text))
        result = outline("a.py", text)
    assert (result.problem, result.units[-1].end) == (grammars.TOO_SLOW, 500)
    assert defined("b.py", "def other(): ...") == {"other"}


def test_a_parser_whose_steps_are_slow_is_halted_by_the_clock(monkeypatch):
    monkeypatch.setattr(grammars, "_BACKSTOP_CPU_SECONDS", 0.01)
    unclosed_comments = "/*a " * 50_000  # The scanner reads to the end of the file for each.
    assert outline("a.js", unclosed_comments).problem == grammars.TOO_SLOW


def test_a_missing_grammar_is_reported_with_its_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "tree_sitter_go", None)
    grammars.grammar_of.cache_clear()
    result = outline("a.go", "package a\n\nfunc f() {}\n")
    assert result.problem == "no grammar for go: install tree-sitter-go"
    assert [(unit.kind, unit.start, unit.end) for unit in result.units] == [(Kind.BLOCK, 1, 3)]

"""Files that are not code: prose, notebooks, configuration and everything else."""

import json

import pytest

from ctxkit_indexers.chunking.records import Kind
from ctxkit_indexers.chunking.split import outline


def sections(name, text):
    units = outline(name, text).units
    assert {unit.kind for unit in units} == {Kind.SECTION}
    return [(unit.name, unit.start, unit.parent) for unit in units]


def test_markdown_sections_nest_by_heading():
    text = "Badges\n\n# Shop\n\n## Install ##\n\n### C#\n\nUsage\n-----\n"
    assert sections("a.md", text) == [("", 1, -1), ("Shop", 3, -1), ("Install", 5, 1), ("C#", 7, 2), ("Usage", 9, 1)]


@pytest.mark.parametrize(
    "literal", ["```sh\n# no\n```", "````\n```\n# no\n```\n````", "~~~\n# no\n~~~", "<!--\n# no\n-->", "---\n# no\n---"]
)
def test_a_hash_in_a_fence_a_comment_or_front_matter_is_no_heading(literal):
    assert [name for name, _, _ in sections("a.md", f"{literal}\n# Yes\n")] == ["", "Yes"]


@pytest.mark.parametrize("name", ["a.rst", "a.txt"])
def test_rst_sections_nest_by_adornment_and_keep_their_labels(name):
    text = "====\nShop\n====\n\n.. _pay:\n\nPay\n===\n\nCards\n-----\n\nShip\n====\n"
    assert sections(name, text) == [("Shop", 1, -1), ("Pay", 5, 0), ("Cards", 10, 1), ("Ship", 13, 0)]


def test_a_long_section_is_cut_between_paragraphs():
    text = "# Shop\n\n" + "Opening\nmiddle\nend.\n\n" * 40
    _, *rest = outline("a.md", text).units
    assert [(unit.name, unit.parent, unit.part) for unit in rest] == [("Shop", 0, part) for part in (1, 2, 3)]
    assert {text.split("\n")[unit.start - 1] for unit in rest} == {"Opening"}


NOTEBOOK = {
    "cells": [
        {"cell_type": "markdown", "metadata": {"source": ["METADATA"]}, "source": ["# Prices"]},
        {"cell_type": "code", "outputs": [], "source": []},
        {
            "cell_type": "code",
            "outputs": [{"text": ["OUTPUT"], "data": {"image/png": "IMAGE", "source": ["OUTPUT"]}}],
            "source": ["def total():\n", "    return 1"],
        },
        {"cell_type": "code", "source": "total()"},
    ]
}


@pytest.mark.parametrize("indent", [1, 4, "\t"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_notebook_yields_its_cells_sources_and_none_of_its_outputs(indent, newline):
    lines = json.dumps(NOTEBOOK, indent=indent).split("\n")
    result = outline("a.ipynb", newline.join(lines))
    assert [[line.strip() for line in lines[unit.start - 1 : unit.end]] for unit in result.units] == [
        ['"# Prices"'],
        ['"def total():\\n",', '"    return 1"'],
        ['"source": "total()"'],
    ]
    assert [unit.defines for unit in result.units] == [(), ("total",), ()]
    assert ({unit.kind for unit in result.units}, result.problem) == ({Kind.CELL}, "")


def test_a_notebook_on_one_line_is_reported_rather_than_indexed_with_its_outputs():
    result = outline("a.ipynb", json.dumps(NOTEBOOK))
    assert result.units == ()
    assert "save it with Jupyter" in result.problem


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.toml", '# hidden = 1\nhost = "a"\n[pool]\n"max-size" = 3\n'),
        ("a.yaml", "# hidden: 1\nhost: http://a\npool:\n  - max-size: 3\n"),
        ("a.json", '{\n  "host": "a",\n  "pool": {\n    "max-size": 3\n  }\n}\n'),
        ("a.ini", "; hidden = 1\nhost: a\n[pool]\nmax-size = 3\n"),
        ("a.properties", "# hidden=1\nhost=a\nmax-size=3\n"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_config_keys_are_defined(name, text, newline):
    units = outline(name, text.replace("\n", newline)).units
    assert {key for unit in units for key in unit.defines} - {"pool"} == {"host", "max-size"}


def test_a_table_is_a_block_with_the_comment_above_it():
    units = outline("a.toml", "[project]\nname = 1\n\n# Lint.\n[tool.ruff]\nfix = true\n").units
    assert [(unit.name, unit.start, unit.signature, unit.defines) for unit in units] == [
        ("project", 1, (1, 1), ("name",)),
        ("tool.ruff", 4, (5, 5), ("fix",)),
    ]


def test_a_long_yaml_entry_is_a_block():
    text = "name: ci\njobs:\n" + "".join(f"  job{n}: x\n" for n in range(8)) + "on: push\n"
    assert [(unit.name, unit.start) for unit in outline("a.yml", text).units] == [("name", 1), ("jobs", 2), ("on", 11)]


def test_text_without_a_grammar_is_cut_after_blank_lines_at_the_margin():
    text = "function f()\n  a()\n\n  b()\nend\n\n" * 30
    result = outline("a.vim", text)
    assert (result.language, result.problem, len(result.units) > 3) == ("text", "", True)
    assert {(unit.kind, text.split("\n")[unit.start - 1]) for unit in result.units} == {(Kind.BLOCK, "function f()")}

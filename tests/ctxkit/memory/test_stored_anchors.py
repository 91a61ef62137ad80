"""An anchor is checked the way that it was made, whatever grammars and units came later.

Release 0.1.0 made the anchors in the data file, on the files that stand beside them there. Never make them again.
"""

import json
from pathlib import Path

import msgspec
import pytest

import ctxkit
from ctxkit.engine import engine_of
from ctxkit.memory import anchors

STORED = json.loads(Path(__file__).with_name("anchors_of_version_1.json").read_text("utf-8"))
ANCHORS = msgspec.convert(STORED["anchors"], list[anchors.Anchor])


@pytest.mark.parametrize(
    ("folder", "edit", "state"),
    [
        ("", lambda text: "\n" + text.replace("\n", "  \n"), "fresh"),
        ("moved", lambda text: "\n" + text, "moved"),
        ("", lambda text: text.replace("12", "13"), "changed"),
    ],
)
def test_an_anchor_of_the_first_release_is_stale_only_if_its_code_changed(tmp_path, folder, edit, state):
    for path, text in STORED["files"].items():
        (tmp_path / folder / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / path).write_bytes(edit(text).encode())
    with ctxkit.open(tmp_path, config={"embeddings": {"backend": "none"}}) as repo:
        found = anchors.check(engine_of(repo), ANCHORS)
    assert {one.saved_as: one.state for one in found} == {anchor.place: state for anchor in ANCHORS}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.dart", "int total(int a) {\n  return a * 12;\n}\n"),
        ("a.ex", "def total(a) do\n  a * 12\nend\n"),
        ("a.lua", "function total(a)\n  return a * 12\nend\n"),
        ("a.m", "@implementation A\n- (int)total {\n  return 12;\n}\n@end\n"),
        ("a.sql", "CREATE TABLE total (\n  a int DEFAULT 12\n);\n"),
        ("a.tf", 'variable "total" {\n  default = "a 12"\n}\n'),
        ("a.zig", "fn total() u8 {\n  return 12;\n}\n"),
    ],
)
def test_a_new_anchor_follows_a_symbol_in_the_later_grammars(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with ctxkit.open(tmp_path, config={"embeddings": {"backend": "none"}}) as repo:
        made = anchors.find(engine_of(repo), "", ["total"])
        for edited, state in ((text.replace("\n  ", "\n      "), "fresh"), (text.replace("12", "130"), "changed")):
            (tmp_path / name).write_text(edited)
            assert [one.state for one in anchors.check(engine_of(repo), made)] == [state]

import json
import os
import random
import re
import sys

import pytest

import ctxkit
from ctxkit.navigate.line_diffs import differences
from history import History
from samples import NO_VECTORS, write_files

BEFORE = "def price(cart):\n    total = cart.sum()\n    total += cart.fee\n    log(total)\n    return total\n"
AFTER = "def price(cart):\n    total = cart.sum()\n    log(total)\n    return round(total)\n"


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "repo")


def diff(history, *arguments, **options):
    with ctxkit.open(history.folder, config=NO_VECTORS, background=False) as repo:
        return repo.diff(*arguments, **options)


def marked(reply):
    """Each line of the reply, with the words on its marker."""
    passages = re.findall(r"^@@ [\d-]+ ?(.*?)\n(.*?)(?=^@@ |^</file>)", reply.text, re.M | re.S)
    return [(note, line) for note, lines in passages for line in lines.splitlines()]


def test_the_differences_turn_the_old_lines_into_the_new_whatever_the_users_settings(tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[diff]\nnoprefix = true\nexternal = false\n[color]\nui = always\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    chance, words = random.Random(1), ["", " ", "a", " a", "\tb", "\0", "\r", "é", "@@ -1 +1 @@", "++ b/new/0"]
    pairs = [[chance.choices(words, k=chance.randrange(12)) for _ in "ab"] for _ in range(200)]
    for (old, new), found in zip(pairs, differences(pairs), strict=True):
        for deleted, added in reversed(found):
            old[deleted.start : deleted.stop] = new[added.start : added.stop]
        assert old == new
    assert differences([(list("abcd"), list("axcde"))]) == [[(range(1, 2), range(1, 2)), (range(4, 4), range(4, 5))]]


@pytest.mark.parametrize("pasted", [False, True])
def test_ten_times_the_edits_take_about_ten_times_the_work(tmp_path, pasted):
    def calls_for(count):
        history = History(tmp_path / str(count))
        records = [{"id": at, "name": f"item {at}", "stock": 1} for at in range(count)]
        history.commit("Start", {"stock.json": json.dumps(records, indent=1)})
        changed = [record | {"stock": 2} if record["id"] % 3 == 0 else record for record in records]
        write_files(history.folder, {"stock.json": json.dumps(changed, indent=1)})
        given, calls = history.git("diff") + "\n" if pasted else None, []
        with ctxkit.open(history.folder, config=NO_VECTORS, background=False) as repo:
            assert f"+{count // 3} -{count // 3}" in repo.diff(given, budget=500).text
            sys.setprofile(lambda *_: calls.append(None))
            try:
                repo.diff(given, budget=500)
            finally:
                sys.setprofile(None)
        return len(calls)

    assert calls_for(1500) < 12 * calls_for(150)


@pytest.mark.parametrize("pasted", [False, True])
def test_lines_that_a_branch_deletes_are_marked_though_they_are_still_on_disk(history, pasted):
    start = history.commit("Start", {"a.py": BEFORE})
    end = history.commit("Drop the fee", {"a.py": AFTER})
    history.git("checkout", "--quiet", start)
    assert marked(diff(history, history.git("diff", start, end) + "\n" if pasted else f"HEAD..{end}")) == [
        ("", "def price(cart):"),
        ("", "    total = cart.sum()"),
        ("deleted, still on disk", "    total += cart.fee"),
        ("", "    log(total)"),
        ("deleted, still on disk", "    return total"),
        ("added here, not on disk", "+    return round(total)"),
    ]


def test_every_line_on_disk_is_marked_for_what_it_is_at_any_budget(history):
    chance, fresh = random.Random(2), (f"    step_{at}()" for at in range(10_000))

    def edited(lines):
        return [new for line in lines for new in chance.choice([[line]] * 4 + [[], [next(fresh)], [line, next(fresh)]])]

    def text(lines):
        return {"a.py": "\n".join(["def run():", *lines, ""])}

    old = [next(fresh) for _ in range(40)]
    new = edited(old)
    span = history.commit("Old", text(old)) + ".." + history.commit("New", text(new))
    notes = {(1, 1): "", (1, 0): "deleted, still on disk", (0, 1): "added", (0, 0): "only on disk"}
    for disk in (old, new, edited(old), edited(new)):
        write_files(history.folder, text(disk))
        for budget in (250, 8000):
            lines = [each for each in marked(diff(history, span, budget=budget)) if "def run" not in each[1]]
            assert lines
            for note, line in lines:
                assert line[1:] not in disk if "here" in note else note == notes[line in old, line in new]
        assert {line.lstrip("+-") for note, line in lines if note and note != "only on disk"} == {*old} ^ {*new}


def test_a_clean_filter_is_agreed_with_or_named(history):
    def write(text, age):
        write_files(history.folder, {"a.py": text})
        os.utime(history.folder / "a.py", (age, age))  # Git distrusts a file that is as new as its index.

    history.git("config", "filter.local.clean", "grep -v LOCAL")
    history.commit("Start", {".gitattributes": "*.py filter=local\n", "a.py": "x = 1\n"})
    write("x = 1\nLOCAL = 1\n", 1000)
    unsure = diff(history)
    assert history.git("diff") == ""
    assert "git may differ" in unsure.text
    assert any("cannot tell what git would show for a.py" in warning for warning in unsure.warnings)

    history.git("add", "a.py")
    assert "Nothing has changed" in diff(history).text
    write("x = 2\nLOCAL = 1\n", 2000)
    history.git("add", "a.py")
    staged = diff(history)
    assert marked(staged) == [("deleted here", "-x = 1"), ("added", "x = 2"), ("only on disk", "LOCAL = 1")]
    assert not staged.warnings


def test_an_expanded_id_and_a_filter_that_is_not_set_up_change_nothing(history):
    history.commit("Start", {".gitattributes": "*.py ident filter=absent\n", "a.py": "# $Id$\nx = 1\n"})
    write_files(history.folder, {"a.py": "# $Id: 0123 $\nx = 1\n"})
    reply = diff(history)
    assert "Nothing has changed" in reply.text
    assert not reply.warnings

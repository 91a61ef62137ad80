import re
import sys

import pytest

import ctxkit
from history import History, git
from samples import NO_VECTORS, write_files

TOKEN = "ghp_" + "Zx8Kq2Lm9Rt4Vb7Nc1Hd5Jf3Wg6Ys0Pa8Ue2"
SOURCE = "def fire(heat):\n    return heat * {}\n\n\ndef cool(heat):\n    return heat - {}\n"


@pytest.fixture
def history(tmp_path):
    history = History(tmp_path / "kiln")
    history.commit("Start", {"src/kiln.py": SOURCE.format(1, 1)})
    history.commit("Hotter\n\nThe glaze\nstayed dull.\n\nSigned-off-by: Someone", {"src/kiln.py": SOURCE.format(2, 1)})
    history.commit("Colder", {"src/kiln.py": SOURCE.format(2, 2)})
    return history


def ask(root, target, **options):
    with ctxkit.open(root, config=NO_VECTORS, background=False) as repo:
        return repo.history(target, **options)


def titles(root, target):
    return re.findall(r"^- \w{10} \d{4}-\d\d-\d\d .*?: (\w+)", ask(root, target).text, re.M)


def test_a_symbol_lines_or_a_file_get_the_commits_that_changed_them(history):
    assert titles(history.folder, "fire") == titles(history.folder, "src/kiln.py:2") == ["Hotter", "Start"]
    assert titles(history.folder / "src", "kiln.py:5-99") == ["Colder", "Start"]
    assert titles(history.folder, "src/kiln.py") == ["Colder", "Hotter", "Start"]
    assert "Hotter | The glaze stayed dull.\n" in ask(history.folder, "fire").text
    assert ask(history.folder, "src/kiln.py", budget=60).text.endswith("Raise the budget.\n")


def test_lines_are_those_on_disk_after_edits_and_a_move(history):
    history.git("mv", "src/kiln.py", "src/oven.py")
    write_files(
        history.folder, {"src/oven.py": "def load():\n    pass\n\n\n" + SOURCE.format(2, 3), "new.py": "x = 1\n"}
    )
    assert titles(history.folder, "src/oven.py:5-6") == ["Hotter", "Start"]
    assert "uncommitted" not in ask(history.folder, "fire").text
    assert titles(history.folder, "cool") == ["Colder", "Start"]
    assert "uncommitted edits" in ask(history.folder, "cool").text
    for target in "load", "new.py":
        assert "is not committed yet" in ask(history.folder, target).text


def test_lines_are_followed_through_a_committed_move(history):
    history.commit("Move", {"src/kiln.py": None, "oven.py": SOURCE.format(2, 2)})
    assert titles(history.folder, "fire") == ["Hotter", "Start"]


def test_a_secret_in_a_message_is_withheld(history):
    history.commit(f"Rotate\n\nThe old one was\n{TOKEN}\nand it leaked.", {"src/kiln.py": SOURCE.format(3, 2)})
    assert "The old one was [secret withheld] and it leaked." in ask(history.folder, "fire").text


@pytest.mark.skipif(sys.platform == "win32", reason="the programs are shell commands")
def test_no_program_of_the_repository_is_run(history, tmp_path):
    history.commit("Attributes", {".gitattributes": "*.py filter=own diff=own\n"})
    for key in "filter.own.clean", "filter.own.smudge", "diff.own.textconv", "diff.own.command", "diff.external":
        history.git("config", key, f"touch {tmp_path / 'ran'}; cat")
    write_files(history.folder, {"src/kiln.py": SOURCE.format(2, 3)})
    assert titles(history.folder, "fire") and titles(history.folder, "src/kiln.py")
    assert not (tmp_path / "ran").exists()
    history.git("log", "-p", "-1", "--", "src/kiln.py")
    assert (tmp_path / "ran").exists()


def test_a_shallow_clone_is_named_and_bad_targets_are_refused(history, tmp_path):
    git(tmp_path, "clone", "--quiet", "--depth=1", history.folder.as_uri(), "shallow")
    assert "shallow" in ask(tmp_path / "shallow", "fire").warnings[0]
    write_files(history.folder, {"other.py": "def fire():\n    pass\n"})
    for target, said in (
        ("fire", "src/kiln.py:fire"),
        ("fyre", "Did you mean"),
        ("other.py:9", "lines 1-2"),
        ("", "give"),
    ):
        with pytest.raises(ctxkit.UsageError, match=said):
            ask(history.folder, target)

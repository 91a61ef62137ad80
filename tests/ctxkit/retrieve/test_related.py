"""The second pass finds the rest of a change, though it shares no word with the query."""

import numpy as np
import pytest

import ctxkit
from ctxkit.engine import engine_of
from ctxkit.rank.signals import signals_of
from ctxkit.retrieve.query import analyse
from ctxkit.retrieve.scope import Scope
from history import History
from samples import NO_VECTORS

PROJECT = {
    "codecs/gzip.py": "from text.pad import align\n\n\nclass Gzip:\n    def emit(self):\n        align(overflow)\n",
    "codecs/zstd.py": "class Zstd:\n    def emit(self):\n        return 2\n",
    "far/away.py": "def emit():\n    return 3\n",
    "text/pad.py": "from text.width import columns\n\n\ndef align(text):\n    return columns(text)\n",
    "text/width.py": "def columns(text):\n    return len(text)\n",
    "table.py": "from codecs.gzip import Gzip\n\n\ndef known():\n    return [Gzip()]\n",
    "src/ring.c": "int push(int item) {\n  return item + wraparound;\n}\n",
    "include/ring.h": "struct ring {\n  int size;\n};\n",
}


def found_by(repo, query, signal):
    """The files of the candidates that have the signal."""
    engine = engine_of(repo)
    with engine.call():
        snapshot = engine.refresh().snapshot
        scope = Scope(snapshot, np.ones(len(snapshot.files), bool))
        candidates = engine.retrieve(analyse(query), scope, engine.strategy(None), 0)
    return {snapshot.path_of(unit) for unit in candidates.units[signals_of(candidates)[signal] > 0]}


@pytest.fixture
def history(tmp_path):
    history = History(tmp_path / "project")
    for path, text in PROJECT.items():
        history.commit("Add", {path: text})
    return history


def change_together(history, *paths):
    history.commit("Change", {path: (history.folder / path).read_text() + "\n" for path in paths})


@pytest.mark.parametrize(
    ("query", "signal", "path"),
    [
        ("overflow", "twin_of_top_hit", "codecs/zstd.py"),
        ("overflow", "called_through_helper", "text/width.py"),
        ("overflow", "registers_top_hit", "table.py"),
        ("wraparound", "declares_top_hit", "include/ring.h"),
    ],
)
def test_a_top_hit_leads_to_the_rest_of_its_change(history, query, signal, path):
    with ctxkit.open(history.folder, config=NO_VECTORS) as repo:
        found = found_by(repo, query, signal)
    assert path in found and "far/away.py" not in found


def test_files_that_change_together_are_found_as_soon_as_they_are_committed(history):
    with ctxkit.open(history.folder, config=NO_VECTORS) as repo:
        assert found_by(repo, "wraparound", "changes_with_top_hit") == set()
        change_together(history, "src/ring.c", "far/away.py")
        assert found_by(repo, "wraparound", "changes_with_top_hit") == {"far/away.py"}
        history.git("pack-refs", "--all")
        history.git("reset", "--quiet", "--soft", "HEAD^")
        assert found_by(repo, "wraparound", "changes_with_top_hit") == set()


def test_a_sweep_makes_no_partners(history):
    history.commit("Sweep", {"src/ring.c": PROJECT["src/ring.c"] + "\n"} | {f"{n}.py": "x = 1\n" for n in range(30)})
    with ctxkit.open(history.folder, config=NO_VECTORS) as repo:
        assert found_by(repo, "wraparound", "changes_with_top_hit") == set()


def test_a_folder_of_a_checkout_and_several_roots_have_its_history(history):
    history.commit("Add", {"src/ring.c": PROJECT["src/ring.c"] + "\n", "src/é x.py": "x = 1\n"})
    with ctxkit.open(history.folder / "src", config=NO_VECTORS) as repo:
        assert found_by(repo, "wraparound", "changes_with_top_hit") == {"é x.py"}
    with ctxkit.open([history.folder / "src", history.folder / "far"], config=NO_VECTORS) as repo:
        assert found_by(repo, "wraparound", "changes_with_top_hit") == {"src/é x.py"}


def test_the_next_process_does_not_ask_git_again(history, monkeypatch):
    change_together(history, "src/ring.c", "far/away.py")
    with ctxkit.open(history.folder, config=NO_VECTORS) as repo:
        first = repo.pack("wraparound", budget=150)
    monkeypatch.setattr("ctxkit.retrieve.history._LOG", ("no-such-command",))
    with ctxkit.open(history.folder, config=NO_VECTORS) as repo:
        assert found_by(repo, "wraparound", "changes_with_top_hit") == {"far/away.py"}
        assert repo.pack("wraparound", budget=150).text == first.text


def test_a_checkout_without_commits_gives_no_warning(tmp_path):
    history = History(tmp_path / "new")
    (history.folder / "ring.c").write_text(PROJECT["src/ring.c"])
    with ctxkit.open(history.folder, config=NO_VECTORS) as repo:
        hits = repo.search("wraparound")
    assert hits[0].name == "push" and not hits.warnings

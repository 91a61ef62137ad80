"""A git corpus is one commit's files and nothing else."""

import os

import pytest

import ctxkit
from ctxkit_evals.tasks import mine
from ctxkit_evals.tasks.corpora import CorpusFolders
from ctxkit_evals.tasks.corpus_names import project_of
from ctxkit_indexers.errors import UsageError
from history import History, files_in

FIRST = {"cart.py": "def total(items):\n    return sum(items)\n", "tax/rates.py": "RATE = 1\n", "same.py": "x = 1\n"}
LATER = {"cart.py": "def total(items):\n    return hindsight(items)\n", "tax/rates.py": None, "tax": "hindsight\n"}


@pytest.fixture
def history(tmp_path):
    history = History(tmp_path / "shop")
    history.first = f"git:{history.folder}@{history.commit('Start', FIRST)}"
    history.later = f"git:{history.folder}@{history.commit('Count the basket total differently', LATER)}"
    return history


def test_nothing_later_than_the_parent_reaches_a_provider(history, tmp_path, monkeypatch):
    (tmp_path / "config.toml").write_text('[embeddings]\nbackend = "none"\n')
    monkeypatch.setenv("CTXKIT_CONFIG", str(tmp_path / "config.toml"))
    (history.folder / "draft.py").write_text("hindsight = 1\n")
    [task] = mine(history.folder)

    def pack(root):
        with ctxkit.open(root) as repo:
            return repo.pack("total hindsight", budget=2000).text

    with CorpusFolders() as workspace:
        root = workspace.root_of(history.later)
        assert "hindsight" in pack(root)
        (root / ".tags").mkdir()
        (root / ".tags/cache").write_text("hindsight")
        (root / "same.py").write_text("hindsight = 1\n")
        assert workspace.root_of(task.corpus) == root
        assert files_in(root) == {path: text.encode() for path, text in FIRST.items()}
        assert "sum(items)" in pack(root) and "hindsight" not in pack(root)


def test_a_later_run_reuses_the_folder_and_rewrites_only_what_differs(history):
    with CorpusFolders() as workspace:
        root = workspace.root_of(history.first)
    before = (root / "same.py").stat()
    with CorpusFolders() as workspace:
        assert workspace.root_of(history.later) == root
    assert (root / "same.py").stat().st_ctime_ns == before.st_ctime_ns
    assert (root / "tax").read_text() == "hindsight\n"


def test_workers_do_not_share_a_folder(history):
    with CorpusFolders() as one, CorpusFolders() as other:
        first, later = one.root_of(history.first), other.root_of(history.later)
        assert (first / "cart.py").read_text() == FIRST["cart.py"]
        assert (later / "cart.py").read_text() == LATER["cart.py"]


def test_the_users_clone_is_not_touched(history):
    (history.folder / "cart.py").write_text("unsaved work\n")
    before = files_in(history.folder)
    with CorpusFolders() as workspace:
        workspace.root_of(mine(history.folder)[0].corpus)
    assert files_in(history.folder) == before


def test_a_link_does_not_lead_out_of_the_commit(history):
    os.symlink(history.folder / "cart.py", history.folder / "link.py")
    with CorpusFolders() as workspace:
        root = workspace.root_of(f"git:{history.folder}@{history.commit('Link', {})}")
    assert set(files_in(root)) == {"cart.py", "same.py", "tax"}


def test_an_unknown_commit_is_named(history):
    with CorpusFolders() as workspace, pytest.raises(UsageError, match="has no commit fff"):
        workspace.root_of(f"git:{history.folder}@{'f' * 40}")


@pytest.mark.parametrize(
    "corpus", ["pypi:shop==1.0", "npm:shop@1.0.0", "dir:a/shop/", f"git:git@example.invalid:a/shop.git@{'f' * 40}"]
)
def test_every_form_of_corpus_names_its_project(corpus):
    assert project_of(corpus) == "shop"

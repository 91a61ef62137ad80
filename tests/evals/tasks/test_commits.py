"""A git corpus is one commit's files and its ancestors, and nothing later."""

import os

import pytest

import ctxkit
from ctxkit_evals.tasks import mine
from ctxkit_evals.tasks.corpora import CorpusFolders
from ctxkit_evals.tasks.corpus_names import project_of
from ctxkit_indexers.errors import UsageError
from history import History, files_in, git

FIRST = {"cart.py": "def total(items):\n    return sum(items)\n", "tax/rates.py": "RATE = 1\n", "same.py": "x = 1\n"}
LATER = {"cart.py": "def total(items):\n    return hindsight(items)\n", "tax/rates.py": None, "tax": "hindsight\n"}


@pytest.fixture
def history(tmp_path):
    history = History(tmp_path / "shop")
    history.first = f"git:{history.folder}@{history.commit('Start', FIRST)}"
    history.later = f"git:{history.folder}@{history.commit('Count the basket total differently', LATER)}"
    return history


def work_tree(root):
    return {path: data for path, data in files_in(root).items() if not path.startswith(".git/")}


@pytest.mark.parametrize("as_url", [False, True])
def test_a_task_has_its_commits_ancestors_and_no_object_of_the_fix(history, as_url):
    base = history.commit("Prepare", {"same.py": "x = 2\n"})
    fix = history.commit("Fix", {"cart.py": "fixed\n", "new.py": "fixed too\n"})
    source = history.folder.as_uri() if as_url else history.folder
    with CorpusFolders() as workspace:
        workspace.root_of(f"git:{source}@{fix}")
        root = workspace.root_of(f"git:{source}@{base}")
    assert git(root, "log", "--all", "--reflog", "--format=%H").split() == history.git("rev-list", base).split()
    stored = set(git(root, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split())
    assert base in stored and stored <= set(history.git("rev-list", "--objects", "--no-object-names", base).split())
    assert not any(fix.encode() in data for data in files_in(root).values())


def test_a_long_history_is_cut_where_ctxkit_stops_reading(history, monkeypatch):
    monkeypatch.setattr("ctxkit_evals.tasks.commits.COMMITS", 2)
    commits = [history.commit(f"Set {number}", {"same.py": f"x = {number}\n"}) for number in range(2, 6)]
    with CorpusFolders() as workspace:
        root = workspace.root_of(f"git:{history.folder}@{commits[-1]}")
    assert git(root, "rev-list", "HEAD").split() == commits[:0:-1]
    assert git(root, "log", "-2", "--format=", "--name-only").split() == ["same.py", "same.py"]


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
        assert work_tree(root) == {path: text.encode() for path, text in FIRST.items()}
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
    assert set(work_tree(root)) == {"cart.py", "same.py", "tax"}


def test_an_unknown_commit_is_named(history):
    with CorpusFolders() as workspace, pytest.raises(UsageError, match="has no commit fff"):
        workspace.root_of(f"git:{history.folder}@{'f' * 40}")


@pytest.mark.parametrize(
    "corpus", ["pypi:shop==1.0", "npm:shop@1.0.0", "dir:a/shop/", f"git:git@example.invalid:a/shop.git@{'f' * 40}"]
)
def test_every_form_of_corpus_names_its_project(corpus):
    assert project_of(corpus) == "shop"

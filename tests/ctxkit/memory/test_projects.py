"""A project keeps its memories when its name changes, and never gets another project's."""

import shutil

import pytest

from ctxkit.cli.program import main
from remembering import git, opened, texts

OLD, NEW = "git@example.invalid:team/old", "git@example.invalid:team/new"


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Opens the memory of the project in a folder."""

    def here(folder):
        with monkeypatch.context() as patch:
            patch.chdir(folder)
            return opened(tmp_path, project=None)

    return here


def started(folder, message="First", remote=None):
    folder.mkdir()
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", message)
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


AMEND = "commit --amend --allow-empty -m Amended"


@pytest.mark.parametrize(
    ("remote", "changes"),
    [
        (OLD, [f"remote set-url origin {NEW}", f"remote set-url origin {NEW}er", "remote remove origin"]),
        (None, [AMEND, f"{AMEND}-again", f"remote add origin {OLD}", AMEND, f"remote set-url origin {NEW}"]),
    ],
)
def test_memories_follow_a_renamed_remote_and_an_amended_first_commit(tmp_path, here, remote, changes):
    folder, saved = started(tmp_path / "shop", remote=remote), set()
    for change in ["status", *changes]:
        git(folder, *change.split())
        with here(folder) as memory:
            assert (texts(memory), memory.warnings) == (saved, ())
            saved.add(memory.remember(f"Note {len(saved)}", kind="episode").record.text)


@pytest.mark.parametrize("remotes", [(None, None), (OLD, NEW)])
def test_another_repository_at_the_same_path_is_told_of_the_old_memories_and_gets_none(tmp_path, here, remotes):
    with here(folder := started(tmp_path / "shop", remote=remotes[0])) as memory:
        memory.remember("Prices are in cents.")
        name = memory.project
    shutil.move(folder, tmp_path / "away")
    with here(started(folder, "Unrelated", remotes[1])) as memory:
        assert not texts(memory) and f"--merge {name}`" in memory.warnings[0]


def test_projects_made_from_one_template_stay_apart_even_at_one_path(tmp_path, here):
    template = started(tmp_path / "template", remote=OLD)
    for name in ("one", "two"):
        git(tmp_path, "clone", "template", "work")
        here(folder := tmp_path / "work").close()
        git(folder, "remote", "set-url", "origin", NEW + name)
        git(folder, "commit", "--allow-empty", "-m", name)
        with here(folder) as memory:
            assert not texts(memory)
            memory.remember(f"About {name}")
        shutil.move(folder, tmp_path / name)
    with here(template) as memory:
        assert not texts(memory)


def test_a_projects_name_may_be_in_any_case_but_a_path_may_not(tmp_path):
    for one, other, is_same in (("Café", "CAFÉ", True), ("folder:/Shop/", "folder:/shop/", False)):
        with opened(tmp_path, project=one) as first, opened(tmp_path, project=other) as second:
            first.remember("Prices are in cents.")
            assert bool(texts(second, "prices")) == is_same


def test_a_merge_keeps_history_sessions_and_deletions_and_folds_copies(tmp_path):
    with opened(tmp_path, project="old", session="s") as old, opened(tmp_path, project="new", session="s") as new:
        shared, gone = old.remember("Blue", topic="colour").record, old.remember("A mistake.").record
        old.export_to(tmp_path / "out")
        new.import_from(tmp_path / "out")
        new.forget(gone.id)
        old.remember("Red", topic="colour")
        old.remember("Just for now.", level="session")
        for memory, seconds in ((old, 30), (new, 60)):
            memory.remember("Prices are in cents.")
            memory.remember(f"The timeout is {seconds} seconds.")
        assert texts(new, "prices") and texts(old, "prices")
        store = str(tmp_path / "memory.sqlite")
        assert main(["memory", "projects", "--store", store, "--project", "new", "--merge", "old"]) == 0
        for memory in (old, new):
            assert sorted((each.text, each.level, each.labels) for each in memory.recall()) == [
                ("Just for now.", "session", ()),
                ("Prices are in cents.", "project", ()),
                ("Red", "project", ()),
                ("The timeout is 30 seconds.", "project", ("conflicting",)),
                ("The timeout is 60 seconds.", "project", ("conflicting",)),
            ]
        assert [each.text for each in new.history(shared.id)] == ["Blue", "Red"]

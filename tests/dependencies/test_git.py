"""Git's behaviour depends on its environment and configuration, which are the user's."""

import os

import pytest

import ctxkit
from ctxkit.cli.program import main
from ctxkit.mcp.targets import main_checkout, would_be_committed
from ctxkit_evals.studies import replay_runs
from ctxkit_evals.tasks.commits import open_repository
from ctxkit_indexers.source.git import complaint_in
from history import History
from samples import NO_VECTORS


@pytest.fixture
def project(tmp_path):
    history = History(tmp_path / "project")
    files = {"AGENTS.md": "Call `old_total`.", "cart.py": "def old_total(): ...\n", "tax.py": "RATE = 1\n"}
    history.commit("Start", {**files, ".gitignore": ".cursor/\n", ".gitattributes": "*.py filter=note\n"})
    return history


def test_a_hooks_variables_do_not_lead_to_another_repository(project, tmp_path, monkeypatch):
    other = History(tmp_path / "other")
    other.commit("Elsewhere", {"b.py": ""})
    monkeypatch.setenv("GIT_DIR", str(other.folder / ".git"))
    assert main_checkout(project.folder) == project.folder
    assert not would_be_committed(project.folder / ".cursor/mcp.json")
    assert would_be_committed(project.folder / ".vscode/mcp.json")
    assert replay_runs.git(project.folder, "log", "--format=%s") == "Start\n"


def test_checking_rules_runs_no_filter_and_leaves_gits_index(project, tmp_path, capsys):
    project.git("config", "filter.note.clean", f"touch '{tmp_path.as_posix()}/filtered'; cat")
    (project.folder / "cart.py").write_text("def new_total(): ...\n")
    os.utime(project.folder / "tax.py", (1, 1))
    before = (project.folder / ".git/index").read_bytes()
    main(["skills", "check", "--repo", str(project.folder)])
    assert "the code has no old_total" in capsys.readouterr().out
    assert not (tmp_path / "filtered").exists()
    assert (project.folder / ".git/index").read_bytes() == before


@pytest.mark.parametrize(("theirs", "ours"), [("sha1", "sha256"), ("sha256", "sha1")])
def test_a_url_is_fetched_whichever_hash_is_the_default(theirs, ours, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_HASH", theirs)
    origin = History(tmp_path / "origin")
    commit = origin.commit("Start", {"cart.py": "def total(): ...\n"})
    for name, value in {"COUNT": "1", "KEY_0": "init.defaultObjectFormat", "VALUE_0": ours}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    assert open_repository(origin.folder.as_uri(), "main")[1] == commit
    with ctxkit.open(origin.folder.as_uri(), config=NO_VECTORS, background=False) as repo:
        assert "def total" in repo.pack("total").text


def test_a_warning_does_not_hide_the_cause_of_a_failure():
    said = b"Warning: Permanently added 'host' to the list of known hosts.\r\nfatal: no such repository.\n"
    assert complaint_in(said) == "no such repository"

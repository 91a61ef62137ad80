import json
import shutil
import sqlite3
import sys
from collections import namedtuple

import huggingface_hub.constants  # noqa: F401  It reads HF_ENDPOINT once: not while a test has changed it.
import pytest
import requests

from ctxkit.cli import checks, main
from ctxkit_indexers.chunking.grammars import grammar_of
from ctxkit_indexers.models import tokenizers
from loopback import serve
from samples import SHOP


@pytest.fixture
def run(capsys, monkeypatch):
    monkeypatch.setattr("ctxkit.cli.checks.entries_for", lambda root: ())  # This user's own agents do not count.

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def doctor(run, tmp_path):
    """The exit status, and the state and detail of each check that is not ok."""

    def doctor():
        status, printed, _ = run("doctor", "--json", "--repo", tmp_path)
        report = json.loads(printed)
        assert report["ok"] == (status == 0) and {"embedder", "git"} <= {check["name"] for check in report["checks"]}
        return status, {c["name"]: f"{c['state']}: {c['detail']}" for c in report["checks"] if c["state"] != "ok"}

    return doctor


@pytest.fixture(scope="module")
def portable(tmp_path_factory):
    folder = tmp_path_factory.mktemp("portable")
    assert main(["download", "--to", str(folder)]) == 0
    return folder


@pytest.fixture
def bare_machine(portable, tmp_path, monkeypatch):
    """Empty caches, and in place of every host a server that has nothing and notes what it is asked."""
    get = requests.get
    with serve() as host:
        monkeypatch.setattr(requests, "get", lambda url, **more: get(f"{host.url}/{url.rpartition('/')[2]}", **more))
        monkeypatch.setattr(tokenizers, "_loaded", {})
        monkeypatch.setenv("HF_ENDPOINT", host.url)
        for variable in ("HF_HUB_CACHE", "TIKTOKEN_CACHE_DIR", "CTXKIT_CACHE_DIR"):
            monkeypatch.setenv(variable, str(tmp_path / variable))
        yield host


def test_a_sound_machine_passes(portable, run):
    status, printed, _ = run("doctor", "--repo", SHOP)
    names = ["config", "embedder", "tokenizer", "grammars", "cache", "lancedb", "sqlite", "data", "git"]
    assert (status, [line.split()[:2] for line in printed.splitlines()]) == (0, [["ok", name] for name in names])


def test_doctor_says_what_is_missing_and_fetches_nothing(bare_machine, doctor):
    status, wrong = doctor()
    assert (status, set(wrong), bare_machine.requests) == (1, {"embedder", "tokenizer"}, [])
    assert wrong["embedder"].startswith("warning") and "memories and skills" in wrong["embedder"]
    assert all("ctxkit download" in detail for detail in wrong.values())
    assert all("has not been downloaded yet" in detail for detail in wrong.values())


def test_the_downloaded_folder_is_all_that_another_machine_needs(
    shop, portable, bare_machine, doctor, run, tmp_path, monkeypatch
):
    monkeypatch.setenv("CTXKIT_MODELS_DIR", str(shutil.copytree(portable, tmp_path / "carried", symlinks=True)))
    assert not any(path.is_symlink() for path in portable.rglob("*"))
    assert doctor() == (0, {})
    assert run("index", SHOP)[::2] == (0, "")
    assert run("pack", "money back", "--repo", SHOP, "--budget", 500) == (0, shop.pack("money back", 500).text, "")
    assert bare_machine.requests == []


def test_a_damaged_copy_is_noticed(portable, bare_machine, doctor, tmp_path, monkeypatch):
    carried = shutil.copytree(portable, tmp_path / "carried")
    for file in (*carried.rglob("*.onnx"), *carried.rglob("*.tiktoken")):
        file.write_bytes(file.read_bytes()[:-1000])
    monkeypatch.setenv("CTXKIT_MODELS_DIR", str(carried))
    status, wrong = doctor()
    assert (status, set(wrong)) == (1, {"embedder", "tokenizer"})


@pytest.mark.parametrize(("config", "cause"), [("", "embedding model"), ('embeddings.backend = "none"', "o200k_base")])
def test_download_fails_rather_than_settle_for_less(bare_machine, run, tmp_path, config, cause):
    (tmp_path / "own.toml").write_text(config)
    status, printed, error = run("download", "--config", tmp_path / "own.toml")
    assert (status, printed) == (1, "") and cause in error and "could not be downloaded" in error


def test_download_names_what_it_cannot_carry(portable, run, tmp_path):
    [tokenizer] = portable.rglob("tokenizer.json")
    (tmp_path / "own.toml").write_text(f"embeddings.backend = 'none'\npack.tokenizer = '{tokenizer}'")
    status, _, warning = run("download", "--config", tmp_path / "own.toml", "--to", tmp_path / "out")
    assert status == 0 and str(tokenizer) in warning and "Copy it too" in warning


def test_download_to_a_folder_that_cannot_be_made_names_it(run, tmp_path):
    (tmp_path / "file").touch()
    status, _, error = run("download", "--to", tmp_path / "file" / "out")
    assert status == 1 and "--to" in error and str(tmp_path / "file" / "out") in error


@pytest.mark.parametrize(
    ("variable", "broken"),
    [("CTXKIT_CACHE_DIR", {"cache", "lancedb"}), ("CTXKIT_DATA_DIR", {"data"}), ("CTXKIT_MODELS_DIR", {"models"})],
)
def test_an_unusable_folder_names_its_variable(portable, doctor, tmp_path, monkeypatch, variable, broken):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CTXKIT_MODELS_DIR", str(portable))
    monkeypatch.setenv(variable, str(tmp_path / "file" / "below"))
    status, wrong = doctor()
    assert (status, set(wrong)) == (1, broken) and all(variable in detail for detail in wrong.values())


def test_several_faults_are_each_reported_with_a_remedy(portable, doctor, tmp_path, monkeypatch):
    class WithoutFts5(sqlite3.Connection):
        def execute(self, statement, *values):
            return super().execute(statement.replace("fts5", "absent"), *values)

    (tmp_path / "ctxkit.toml").write_text("[pack]\nbudjet = 1\n")
    (tmp_path / "memory.sqlite").write_bytes(b"not a database" * 100)
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "tree_sitter_go", None)
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *given, **more: connect(*given, **more, factory=WithoutFts5))
    grammar_of.cache_clear()
    status, wrong = doctor()
    remedies = {"config": '"budget"', "grammars": "install tree-sitter-go", "sqlite": "build of Python", "data": "move"}
    assert (status, set(wrong)) == (1, set(remedies))
    assert all(remedy in wrong[name] for name, remedy in remedies.items()), wrong


def test_no_git_and_little_space_only_warn(portable, doctor, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1_000_000))
    status, wrong = doctor()
    assert (status, set(wrong)) == (0, {"git", "cache"}) and all(text.startswith("warning") for text in wrong.values())


@pytest.mark.skipif(sys.platform == "win32", reason="the old git is a shell script")
@pytest.mark.parametrize(
    ("version", "state"),
    [("2.9.5", "warning"), ("2.29.2.windows.3", "warning"), ("2.30.1 (Apple Git-130)", "ok"), ("3.0.0", "ok")],
)
def test_a_git_too_old_for_urls_warns(tmp_path, monkeypatch, version, state):
    (tmp_path / "git").write_text(f"#!/bin/sh\necho 'git version {version}'\n")
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    found, detail = checks._git()
    assert (found, version in detail, "2.30 or later" in detail) == (state, True, state == "warning")

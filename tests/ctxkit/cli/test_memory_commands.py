"""`ctxkit memory`, as a user types it."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from ctxkit.cli.program import main
from samples import SHOP

MANUAL = Path(__file__).parents[3] / "docs/memory.md"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    (tmp_path / "config.toml").write_text('[embeddings]\nbackend = "none"\n')
    monkeypatch.setenv("CTXKIT_CONFIG", str(tmp_path / "config.toml"))
    monkeypatch.setenv("CTXKIT_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.chdir(shutil.copytree(SHOP, tmp_path / "shop"))

    def run(*arguments, status=0):
        assert main(arguments if arguments[0] == "pack" else ["memory", *arguments]) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out) if "--json" in arguments else out

    return run


def test_a_memory_is_stale_wherever_it_is_shown_until_its_code_comes_back(run):
    id = run("remember", "Tax is rounded once.", "--about", "compute_tax", "--json")["memory"]["id"]
    views = [("recall", "tax"), ("show", id), ("timeline", id), ("history", id), ("brief", "tax")]
    views.append(("pack", "compute_tax", "--memories"))
    original = (file := Path("shop/tax.py")).read_text()
    for text, is_stale in ((original.replace("tax += ", "tax -= "), True), (original, False)):
        file.write_text(text)
        for shown in (run(*view) for view in views):
            assert "Tax is rounded once." in shown and ("[stale" in shown) == is_stale
    file.rename("shop/levy.py")
    (anchor,) = run("recall", "--json")["memories"][0]["anchors"]
    assert (anchor["state"], anchor["path"], anchor["saved_as"]) == ("moved", "shop/levy.py", "shop/tax.py:compute_tax")
    assert "[unchecked" in run("show", id, "--project", run("recall", "--json")["project"])


def test_contradictions_topics_and_forgetting(run):
    old = run("remember", "Uploads retry 3 times.", "--topic", "uploads").split()[0]
    assert run("remember", "Uploads retry 4 times.", "--topic", "uploads", "--expires", "30d") == f"{old} updated\n"
    assert [version["number"] for version in run("history", old, "--json")["versions"]] == [1, 2]
    new = run("remember", "Uploads retry 5 times.", "--json")
    assert [rival["id"] for rival in new["contradictions"]] == [old]
    run("resolve", new["memory"]["id"], "supersedes", old)
    assert "4 times" not in run("recall")
    run("remember", "The build is red.", "--expires", "2001-01-01")
    assert run("forget", "--expired") == run("forget", new["memory"]["id"]) == "Forgotten: 1.\n"
    assert run("recall", "--json")["memories"] == []


def test_sharing_distilling_and_skills(run, tmp_path):
    messages = [{"role": "user", "content": "Fix the tax."}, {"role": "assistant", "content": "It now rounds once."}]
    (tmp_path / "task.json").write_text(json.dumps(messages))
    assert "rounds once" in run("distil", "../task.json", "--json")["memory"]["text"]
    id = run("remember", "Tag, then build.", "--kind", "procedure", "--title", "Release").split()[0]
    assert "Tag, then build." in Path(run("skill", id, "../skills", "--json")["path"]).read_text()
    assert run("export", "../shared", "--json")["changed"] == 2
    assert run("recall", "--user", "other") == "No memory was found.\n"
    assert run("import", "../shared", "--user", "other", "--untrusted") == "Imported: 2 changed, 0 forgotten.\n"
    assert run("recall", "--user", "other", "--kind", "procedure").count("[untrusted]") == 1


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (("remember", "Soon.", "--expires", "soon"), "30d"),
        (("remember", "Here.", "--about", "shop/taxx.py"), "Did you mean shop/tax.py"),
        (("show", "nothing"), "no memory"),
        (("forget",), "either ids or --expired"),
        (("distil", "README.md"), "not JSON"),
    ],
)
def test_bad_input_gets_one_line_of_advice(run, arguments, advice):
    error = run(*arguments, status=2)
    assert advice in error and error.count("\n") == 1


def test_the_manuals_commands_run(run):
    commands = re.findall(r"(?m)^ctxkit (?:memory )?(.*)", MANUAL.read_text(encoding="utf-8"))
    _, recalled, packed = (run(*shlex.split(command)) for command in commands)
    assert "rounds each line" in recalled and "rounds each line" in packed


def test_index_makes_the_missing_vectors_or_says_that_there_is_no_model(run, monkeypatch):
    run("remember", "Tax is rounded once.")
    assert 'backend is "none"' in run("index", status=1)
    monkeypatch.delenv("CTXKIT_CONFIG")
    assert [run("index"), run("index", "--json")["embedded"]] == ["Embedded: 1.\n", 0]


def test_projects_are_listed_and_merged(run):
    for project, text in (("old", "Prices are in cents."), ("old", "Tax is rounded once."), ("new", "Ship by post.")):
        run("remember", text, "--project", project)
    run("remember", "Not yours.", "--project", "private", "--user", "other")
    assert run("projects", "--project", "new") == "*      1  new\n       2  old\n"
    assert "no project 'private'" in run("projects", "--project", "new", "--merge", "private", status=2)
    assert "is this project" in run("projects", "--project", "new", "--merge", "NEW", status=2)
    merged = run("projects", "--project", "new", "--merge", "Old", "--json")
    assert (merged["moved"], merged["projects"]) == (2, [{"name": "new", "memories": 3, "current": True}])
    for project in ("old", "new"):
        assert len(run("recall", "--project", project, "--json")["memories"]) == 3


def test_a_setting_that_is_not_obeyed_is_named_with_no_repository_open(run):
    Path("ctxkit.toml").write_text("traces.enabled = true\n")
    assert "[traces] enabled is not obeyed" in run("recall", "--project", "shop", "--json")["warnings"][0]

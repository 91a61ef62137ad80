import json
import re
import shlex
import shutil

import pytest

import ctxkit_evals
from ctxkit.cli.program import main
from ctxkit.traces import trees
from ctxkit.traces.log import Log
from ctxkit_evals.records import Fact
from ctxkit_evals.tasks import load_tasks
from samples import PROJECT, SHOP, write_files
from traced import POST, TAX, TOKEN, opened, pack_of_tax, traced_shop

FIXED_TAX = TAX.replace("price + tax", "round(price + tax)")


@pytest.fixture
def history(tmp_path, monkeypatch):
    return traced_shop(tmp_path, monkeypatch)


@pytest.fixture
def evaluate(capsys):
    def evaluate(*arguments):
        capsys.readouterr()
        assert main(["eval", "traces", "--json", *map(str, arguments)]) == 0
        return json.loads(capsys.readouterr().out)

    return evaluate


def reported(*places, folder="."):
    pack_of_tax(folder=folder)
    assert main(["traces", "needed", "--repo", folder, *places]) == 0


def test_the_documented_steps_turn_a_pack_into_a_task(history, tmp_path, monkeypatch):
    page = (PROJECT / "docs" / "studies.md").read_text(encoding="utf-8")
    config, commands = re.search(r"```toml\n(.*?)```\s+```sh\n(.*?)```", page, re.DOTALL).groups()
    monkeypatch.setenv("CTXKIT_CONFIG", str(write_files(tmp_path, {"own.toml": config}) / "own.toml"))
    history.commit("Add the shop", {path: (SHOP / path).read_text("utf-8") for path in ("shop/tax.py", "shop/cart.py")})
    for command in commands.splitlines():
        assert main(shlex.split(command)[1:]) == 0
    [task] = load_tasks(history.folder / "tasks.jsonl")
    assert {fact.path for fact in task.facts} == {"shop/tax.py", "shop/cart.py"}


def test_reports_become_a_rate_and_tasks_that_can_be_run(history, evaluate, tmp_path, capsys):
    for place in ("tax.py:add_tax", "tax.py:1-99", "post.py:postage", "tax.py:no_such_name", "tax.py:50"):
        reported(place)
    pack_of_tax()
    history.commit("Later work must not matter", {"tax.py": None, "post.py": "\n" * 9 + POST})
    figures = evaluate("--out", tmp_path / "tasks.jsonl")
    assert [figures[name] for name in ("packs", "unreported", "judged", "had_all")] == [6, 1, 3, 2]
    assert figures["interval"][0] < figures["rate"] == 2 / 3 < figures["interval"][1]
    assert list(figures["missed"].values()) == [["post.py:postage"]]
    assert list(figures["unjudged"].values()) == [
        "tax.py has no definition of no_such_name",
        "tax.py had no code at lines 50-50",
    ]
    rows = ctxkit_evals.run(tasks=str(tmp_path / "tasks.jsonl"), providers={"oracle": {}}, budgets=[500])
    assert [row["had_all"] for row in rows] == [True] * 3
    assert main(["eval", "traces"]) == 0
    assert "67%, 2 of 3" in capsys.readouterr().out


def test_a_diff_is_mapped_back_to_the_pack_and_a_task_to_the_commit(history, evaluate, tmp_path):
    draft = f'import math\nKEY = "{TOKEN}"\n'
    (history.folder / "tax.py").write_text(draft + TAX)
    pack_of_tax()
    (history.folder / "tax.py").write_text(draft + FIXED_TAX)
    assert evaluate("--diff", "--out", tmp_path / "tasks.jsonl")["by"]["diff"]["had_all"] == 1
    [report] = Log(history.folder).read().reports.values()
    assert [need.lines for need in report.needs] == [(8,)]
    assert load_tasks(tmp_path / "tasks.jsonl")[0].facts == (Fact("tax.py", (6,)),)


def test_a_range_counts_its_own_changes_and_none_before_it(history, evaluate):
    pack_of_tax()
    [trace] = Log(history.folder).read().traces
    history.commit("Other work", {"post.py": "import os\nimport re\n" + POST, "tax.py": FIXED_TAX})
    assert evaluate("--diff", "HEAD~..HEAD")["missed"] == {trace.id: ["post.py:1"]}
    history.commit("Fix", {"post.py": "import os\nimport re\n" + POST.replace("50", "25"), "README.md": "Hello\n"})
    assert main(["eval", "traces", "--diff", "HEAD~..HEAD"]) == 2  # No pack was made just before it.
    assert evaluate("--diff", "HEAD~..HEAD", "--trace", trace.id)["missed"] == {trace.id: ["post.py:3"]}


def test_a_diff_with_nothing_to_say_records_nothing(history):
    assert main(["eval", "traces"]) == 2
    pack_of_tax()
    (history.folder / "tax.py").write_text(f"# A comment\n{TAX}")
    assert main(["eval", "traces", "--diff"]) == 1
    assert main(["eval", "traces", "--diff", "nowhere..HEAD"]) == 2
    assert not Log(history.folder).read().reports


def test_uncommitted_code_is_judged_but_gives_no_task(history, evaluate, tmp_path, capsys):
    (history.folder / "tax.py").write_text(FIXED_TAX)
    reported("tax.py:6")
    history.git("restore", ".")
    assert evaluate()["rate"] == 1
    assert main(["eval", "traces", "--out", str(tmp_path / "tasks.jsonl")]) == 1
    assert "was not yet committed" in capsys.readouterr().err


def test_a_subfolders_tasks_name_paths_from_the_top(history, evaluate, tmp_path):
    history.commit("Nest", {"app/tax.py": TAX})
    pack_of_tax(folder="app")
    (history.folder / "app/tax.py").write_text(FIXED_TAX)
    assert evaluate("--repo", "app", "--diff", "--out", tmp_path / "tasks.jsonl")["rate"] == 1
    assert load_tasks(tmp_path / "tasks.jsonl")[0].facts == (Fact("app/tax.py", (6,)),)


def test_what_a_session_already_gave_counts_as_shown(history, evaluate):
    with opened() as repo:
        session = repo.session()
        session.pack("add_tax")
        assert "price + tax" not in session.pack("add_tax").text
        session.report_needed("tax.py:add_tax")
    assert evaluate()["rate"] == 1


def test_files_that_cannot_be_recovered_are_not_guessed(history, evaluate, monkeypatch):
    reported("tax.py:4")
    shutil.move(history.folder / ".git", history.folder.parent / "moved")
    monkeypatch.setattr(trees, "MOST_COPIES", 1)
    reported("post.py:1")
    reported("tax.py:4")
    figures = evaluate()
    lost_commit, no_copy = figures["unjudged"].values()
    assert "no longer in the repository" in lost_commit
    assert "no copy of post.py" in no_copy
    assert figures["judged"] == figures["had_all"] == 1

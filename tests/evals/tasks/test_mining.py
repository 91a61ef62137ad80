"""A commit's message asks, and the lines that it changed in the parent answer."""

import pytest
from click.testing import CliRunner

from ctxkit_evals.cli.run import mine as mine_command
from ctxkit_evals.records import Fact
from ctxkit_evals.tasks import load_tasks, locate, mine
from ctxkit_evals.tasks.corpora import CorpusFolders
from ctxkit_evals.tasks.mining import query_of
from ctxkit_indexers.errors import CtxkitError
from history import History

CART = "def total(items):\n    amount = sum(items)\n\n    return amount\n"
FIXED = CART.replace("sum(items)", "sum(items) - discount")
ASK = "Subtract the discount from basket totals"


@pytest.fixture
def history(tmp_path):
    history = History(tmp_path / "shop")
    history.first = history.commit("Start the online shop project", {"cart.py": CART})
    return history


def grow(history, count):
    return [
        history.commit(f"{ASK}, step {step}", {"cart.py": CART.replace("sum(items)", f"sum(items) - {step}")})
        for step in range(count)
    ][-1]


def test_the_facts_are_the_changed_source_lines_as_they_stood_in_the_parent(history):
    others = ["tests/test_cart.py", "CHANGELOG.md", "docs/cart.md", "yarn.lock", "go.sum", "package-lock.json"]
    parent = history.commit("", dict.fromkeys(others, "old\n"))
    history.commit(ASK, {"cart.py": FIXED, **dict.fromkeys(others, "new\n")})
    [task] = mine(history.folder)
    assert (task.query, task.corpus, task.tags) == (ASK, f"git:{history.folder}@{parent}", ())
    assert task.facts == (Fact("cart.py", (2,)),)
    assert [fact.path for fact in mine(history.folder, also=["test"])[0].facts] == ["cart.py", "tests/test_cart.py"]


@pytest.mark.parametrize(
    ("after", "lines"),
    [
        (CART.replace("    return", "    amount -= 1\n    return"), (2, 4)),
        ("import tax\n" + CART, (1,)),
        (CART + "x = 1\n", (4,)),
    ],
)
def test_an_insertion_needs_either_neighbour_that_is_not_blank(history, after, lines):
    history.commit(ASK, {"cart.py": after})
    [task] = mine(history.folder)
    assert task.facts == (Fact("cart.py", lines, "any"),)
    with CorpusFolders() as workspace:
        assert len(locate(task, workspace.root_of(task.corpus))[0].choices) == len(lines)


def test_odd_paths_renames_and_lines_that_look_like_diff_headers_are_followed(history):
    query = "-- a/x\nselect 1\n@@ -1 +1 @@\r\nfrom t"
    history.commit("", {'pa ñ"ier.sql': query})
    history.commit(
        f"{ASK}\n\ndiff --git a/x b/x",
        {'pa ñ"ier.sql': "select 1\n@@ -1 +1 @@\r\nfrom u", "cart.py": None, "basket.py": CART + "x = 1\n"},
    )
    assert set(mine(history.folder)[0].facts) == {
        Fact('pa ñ"ier.sql', (1,)),
        Fact('pa ñ"ier.sql', (4,)),
        Fact("cart.py", (4,), "any"),
    }


@pytest.mark.parametrize(
    "files",
    [
        {"tax.py": "RATE = 1\n"},
        {"cart.py": CART.replace("sum(items)", "sum(\n        items,\n    )")},
        {"cart.py": "# Sums.\n" + CART},
        {"about.py": '__version__ = "1.3.0"\n'},
        {"cart.py": FIXED, **{f"new{n}.py": "x = 1\n" for n in range(21)}},
    ],
    ids=["new file", "formatting", "comment", "version", "sweep"],
)
def test_a_commit_with_nothing_to_find_gives_no_task(history, files):
    history.commit("", {"about.py": '__version__ = "1.2.0"\n'})
    history.commit(ASK, files)
    assert mine(history.folder) == []


def test_a_merge_gives_no_task_but_its_branch_does(history):
    history.git("switch", "--quiet", "--create", "side")
    history.commit(ASK, {"cart.py": FIXED})
    history.git("switch", "--quiet", "main")
    history.git("merge", "--no-ff", "side", "--message", "Bring discounted basket totals to everyone")
    assert [task.query for task in mine(history.folder)] == [ASK]


@pytest.mark.parametrize(
    "message",
    ["", "fix", "Minor cleanup of the code", "Fix #12", "Update src/shop/cart.py", "Fix typo in basket total error",
     "Bump shop library to 1.2", 'Revert "Subtract the discount from totals"', "style: sort the basket imports"],
)  # fmt: skip
def test_a_message_that_asks_nothing_is_no_query(message):
    assert query_of(message) == ""


def test_trailers_are_stripped_and_the_authors_words_stay():
    body = "Note: it was wrong since #3."
    assert (
        query_of(f"{ASK} (#12)\n\n{body}\n\nFixes #4, #5\nSigned-off-by: A <a@example.invalid>\n") == f"{ASK}\n\n{body}"
    )
    assert query_of("修复购物车总价计算错误") and query_of("Fix formatting of negative prices")


@pytest.mark.parametrize("hint", ["in cart.py.", "with `amount = sum(items) - discount`"])
def test_a_query_that_names_the_file_or_quotes_the_change_is_tagged(history, hint):
    history.commit(f"{ASK} {hint}", {"cart.py": FIXED})
    assert mine(history.folder)[0].tags == ("gives-away",)


def test_git_settings_do_not_change_the_tasks(history):
    grow(history, 2)
    expected = mine(history.folder)
    for setting in (
        "diff.noprefix true",
        "color.ui always",
        "diff.context 0",
        "diff.external false",
        "log.decorate full",
    ):
        history.git("config", *setting.split())
    (history.folder / ".gitattributes").write_text("*.py -diff\n")
    assert mine(history.folder) == expected != []


def test_a_manifest_mines_its_pinned_history_however_much_must_be_fetched(history, tmp_path):
    grow(history, 3)
    pinned = [history.commit("wip", {"notes.md": str(n)}) for n in range(8)][-1]
    history.commit("Round the basket total later on", {"cart.py": FIXED})
    manifest = tmp_path / "histories.toml"
    entry = f'version = 1\n[[history]]\nurl = "{history.folder.as_uri()}"\ncommit = "{pinned}"\n'
    manifest.write_text(entry + "count = 2\n")
    tasks = load_tasks(manifest)
    assert [task.query for task in tasks] == [f"{ASK}, step 2", f"{ASK}, step 1"]
    with CorpusFolders() as workspace:
        assert "- 0" in (workspace.root_of(tasks[1].corpus) / "cart.py").read_text()
    manifest.write_text(entry + "count = 4\n")
    with pytest.raises(CtxkitError, match="gives 3 tasks, not 4"):
        load_tasks(manifest)


def test_tasks_that_share_a_tree_follow_their_lines_back_to_it(history, tmp_path):
    history.commit(ASK, {"cart.py": f"import tax\n{FIXED}", "tax.py": "RATE = 1\n"})
    history.commit("Raise the rate of the sales tax", {"tax.py": "RATE = 2\n"})
    doubled = f"import tax\n{FIXED}".replace("discount", "2 * discount")
    history.commit("Double the discount on every basket", {"cart.py": doubled})
    newest = history.commit("Round basket totals to cents", {"cart.py": doubled.replace("n amount", "n round(amount)")})
    entry = f'url = "shop", commit = "{newest}", count = 4, tasks_per_tree = 4'
    (tmp_path / "histories.toml").write_text(f"version = 1\nhistory = [{{ {entry} }}]")
    rounding, oldest = load_tasks(tmp_path / "histories.toml")  # The other two change lines that the first tree lacks.
    assert rounding.corpus == oldest.corpus == f"git:{history.folder}@{history.first}"
    assert (rounding.facts, oldest.query) == ((Fact("cart.py", (4,)),), ASK)


def test_the_command_writes_tasks_that_load(history, tmp_path):
    grow(history, 2)
    result = CliRunner().invoke(mine_command, [str(history.folder), "-n", "5", "-o", str(tmp_path / "out.jsonl")])
    assert "only 2 of the 5" in result.stderr
    assert load_tasks(tmp_path / "out.jsonl") == mine(history.folder)


def test_what_cannot_be_mined_is_one_clear_error(history, tmp_path):
    with pytest.raises(CtxkitError, match="not a git repository"):
        mine(tmp_path)
    with pytest.raises(CtxkitError, match="has no commit --all"):
        mine(history.folder, revision="--all")

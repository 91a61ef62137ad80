import re
import shutil
import subprocess
import sys
import webbrowser
from pathlib import Path

import pytest

import ctxkit_evals
from ctxkit import UsageError
from ctxkit.cli import main
from ctxkit_evals.experiments import fingerprints
from ctxkit_evals.experiments.config import Experiment, Filter, load_experiment
from ctxkit_evals.experiments.results import Results
from ctxkit_indexers.models import tokenizers
from samples import PROJECT, SHOP, write_files

EXPERIMENTS = PROJECT / "configs" / "experiments"
MANUAL = (PROJECT / "docs" / "evaluation.md").read_text(encoding="utf-8")


@pytest.fixture
def command(capsys):
    def command(*arguments):
        status = main(["eval", *map(str, arguments)])
        return status, *capsys.readouterr()

    return command


def test_the_sample_runs_resumes_gates_and_explains(command, tmp_path):
    sample = "run", EXPERIMENTS / "sample.toml", "--out", tmp_path, "--limit", 4
    status, printed, said = command(*sample, "--only", "oracle")
    assert (status, "12 new, 0 kept" in said, "unfinished" in printed) == (0, True, True)
    status, printed, said = command(*sample, "--fail-under", 0.01)
    assert (status, "60 new, 12 kept" in said, "unfinished" in printed) == (0, True, False)
    assert re.search(r"oracle +100%", printed) and (tmp_path / "report.html").exists()
    assert "12 new, 60 kept" in command(*sample, "--redo", "grep")[2]

    results = Results(tmp_path)
    miss = next(row for row in results.rows if not row.had_all)
    status, printed, _ = command("explain", miss.task, "--provider", miss.provider, "--budget", miss.budget, "--pack")
    assert status == 0 and f"\n{miss.cause}: " in printed
    assert results.tasks[miss.task].query in printed and results.shown(miss).text in printed
    for wrong, said in [
        (["shop"], "4 tasks like"),
        (["x"], "no task"),
        ([miss.task, "--budget", 1], "Choose from 200"),
    ]:
        assert said in command("explain", *wrong)[2]


def test_a_failing_provider_fails_the_gate_and_can_be_asked_again(command, tmp_path):
    program = 'import sys; sys.exit("no licence")'
    config = f"""version = 1
        tasks = ['{SHOP.parent / "questions" / "shop.jsonl"}']
        budgets = [500]
        filter.limit = 1
        providers.mine.command = ['{sys.executable}', '-c', '{program}']"""
    run = "run", write_files(tmp_path, {"gate.toml": config}) / "gate.toml"
    status, printed, said = command(*run, "--fail-under", 0.5)
    assert (status, "no licence" in printed, "under 50%" in said) == (1, True, True)
    assert "0 new" in command(*run)[2]
    assert "1 new" in command(*run, "--retry-failed")[2]
    assert command(*run, "--fail-under", 80)[0] == command(*run, "--only", "yours")[0] == 2


@pytest.fixture
def repo(tmp_path):
    """With two commits that make tasks."""
    repo = tmp_path / "repo"

    def commit(message, rate, days):
        tax, refund = f"def tax(price):\n    return price * {rate}\n", f"def refund(age):\n    return age < {days}\n"
        write_files(repo, {"tax.py": tax, "refund.py": refund})
        for arguments in (["init"], ["add", "."], ["commit", "-m", message]):
            subprocess.run(["git", *arguments], cwd=repo, check=True, capture_output=True)

    commit("Start the shop", 0.1, 14)
    commit("Raise the tax on every price to a fifth", 0.2, 14)
    commit("Allow a refund for a whole month", 0.2, 30)
    return repo


def test_one_command_mines_a_history_and_opens_the_comparison(command, repo, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda address: opened.append(address) or True)
    compare = "compare", repo, "--config", PROJECT / "configs" / "no-model.toml", "--out", tmp_path / "out"
    assert command(*compare)[0] == command(*compare, "--no-open")[0] == 0
    assert opened == [(tmp_path / "out" / "report.html").resolve().as_uri()]
    results = Results(tmp_path / "out")
    ours = [row for row in results.rows if row.provider == "default"]
    assert [(row.budget, row.had_all) for row in ours] == 2 * [(2000, True), (8000, True), (32000, True)]
    assert "age < 14" in results.shown(ours[0]).text and "price * 0.1" in results.shown(ours[-1]).text


@pytest.mark.parametrize("path", sorted(EXPERIMENTS.glob("*.toml")), ids=lambda path: path.name)
def test_the_shipped_experiments_name_files_and_providers_that_exist(path):
    experiment = load_experiment(path)
    settings, versions = fingerprints.settings_of(experiment.ctxkit), fingerprints.versions_now()
    stamps = {fingerprints.of_spec(name, spec, settings, versions, "") for name, spec in experiment.providers.items()}
    assert len(stamps) == len(experiment.providers)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('tasks = ["t.jsonl"]', "Write version = 1"),
        ("version = 2\nnew = 1", "Upgrade"),
        ("version = 1", "names no task file"),
        ('version = 1\ntasks = "t.jsonl"', r'Write \["t.jsonl"\]'),
        ('version = 1\ntasks = ["data\\tasks.jsonl"]', "control character"),
        ("version = 1\nbudgets = [0]", "item 1 of budgets"),
        ("version = 1\nlimit = 5", r"belongs under \[filter\]"),
        ("version = 1\nproviders = []", "names no provider"),
        ('version = 1\n[providers.mine]\nstratgy = "rrf"', r'\[providers.mine\].*Did you mean "strategy"'),
    ],
)
def test_a_bad_config_is_one_error_with_its_remedy(tmp_path, text, said):
    with pytest.raises(UsageError, match=said):
        load_experiment(write_files(tmp_path, {"e.toml": text}) / "e.toml")


def test_the_guide_names_every_setting():
    assert not [name for name in (*Experiment.__struct_fields__, *Filter.__struct_fields__) if name not in MANUAL]


def test_the_guide_compares_two_strategies_when_followed_step_by_step(command, repo, tmp_path, monkeypatch):
    files = dict(re.findall(r"in `(\w+\.toml)`.*?```toml\n(.*?)```", MANUAL, re.DOTALL))
    monkeypatch.chdir(write_files(tmp_path / "study", files))
    printed = {}
    for name, *arguments in map(str.split, re.findall(r"(?m)^ctxkit eval (.*)", MANUAL)):
        yours = {"path/to/repo": repo, "TASK": name == "explain" and next(iter(Results(Path("results")).tasks))}
        status, printed[name], said = command(name, *(yours.get(word, word) for word in arguments))
        assert status == 0, said
    heading = re.search(r"```text\n(.*)", MANUAL)[1]
    assert heading.split() in map(str.split, printed["run"].splitlines())
    assert re.search(r"default +100%.*\nkeywords +100%", printed["run"])
    assert "age < 14" in printed["explain"] and "MRR" in printed["report"] and Path("results/report.html").exists()
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], example := {})
    assert (len(example["rows"]), example["missed"]) == (8, [])


def test_the_documented_task_and_python_provider_are_judged(tmp_path, monkeypatch):
    page = (PROJECT / "docs" / "tasks-and-providers.md").read_text(encoding="utf-8")
    monkeypatch.chdir(PROJECT)
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-1], example := {})
    causes = {row["cause"] for row in example["rows"]}
    assert "not retrieved" in causes and "failed" not in causes

    shutil.copytree(SHOP, tmp_path / "shop")
    write_files(tmp_path, {"tasks.jsonl": re.search(r"```json\n(.*?)```", page, re.DOTALL)[1]})
    [row] = ctxkit_evals.run(tasks=tmp_path / "tasks.jsonl", providers=["oracle"], budgets=[200])
    assert row["had_all"]


def test_help_imports_nothing_heavy():
    script = "import sys; from ctxkit.cli import main; main(['eval', '--help']); sys.exit('numpy' in sys.modules)"
    assert "compare" in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.mark.parametrize("provider", ["grep", "oracle"])
def test_a_stand_in_tokenizer_is_reported_once(command, tmp_path, monkeypatch, provider):
    monkeypatch.setattr(tokenizers, "_loaded", {})
    monkeypatch.setattr(tokenizers, "_load", lambda *_: (tokenizers.BYTES, ("tokens are counted as bytes.",)))
    sample = "run", EXPERIMENTS / "sample.toml", "--out", tmp_path, "--limit", 1, "--jobs", 1
    _, printed, said = command(*sample, "--only", provider)
    assert (printed + said).count("counted as bytes") == 1


def test_without_the_extra_one_line_says_how_to_install_it(command, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rank_bm25", None)
    status, printed, said = command("run", EXPERIMENTS / "sample.toml", "--out", tmp_path)
    assert (status, printed, said.count("\n")) == (2, "", 1) and 'pip install ".[evals]"' in said

import re
import sys
import tomllib

import pytest

import ctxkit
from ctxkit.cli import main
from ctxkit_evals.experiments.results import Results
from ctxkit_evals.providers.choosing import make_provider
from ctxkit_evals.records import ProviderSpec
from samples import SHOP

QUESTIONS = SHOP.parent / "questions" / "shop.jsonl"
PARTS = f"""
from pathlib import Path

import ctxkit
from ctxkit_evals.tasks import load_tasks, locate
from remembering import HashedWords

embedded = []

class Informed:
    name = "informed"

    def prepare(self, root):
        tasks = load_tasks(Path({str(QUESTIONS)!r}))
        self.known = {{each.query: [one for fact in locate(each, root) for one in fact.choices[0]] for each in tasks}}

    def retrieve(self, query, limit):
        return [ctxkit.Hit(one.path, one.start_line, one.end_line, 1.0) for one in self.known.get(query, [])]

class Useless:
    name = "useless"

    def retrieve(self, query, limit):
        return [ctxkit.Hit("README.md", 1, 1, 1.0)]

class Backwards:
    def score(self, query, hits):
        return range(1, len(hits) + 1)

class Words(HashedWords):
    def embed(self, texts):
        embedded.extend(texts)
        return super().embed(texts)

backwards = Backwards()
"""


@pytest.fixture
def parts(tmp_path, monkeypatch):
    (file := tmp_path / "my_parts.py").write_text(PARTS, "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    yield file
    sys.modules.pop("my_parts", None)


def test_an_experiment_runs_the_users_parts_and_explains_a_miss_by_its_rank(parts, tmp_path, capsys):
    (config := tmp_path / "mine.toml").write_text(
        f"""version = 1
        tasks = ['{QUESTIONS}']
        budgets = [300]
        filter.limit = 3
        providers.default = {{}}
        providers.informed = {{ strategy = "default", retrievers = ["my_parts:Informed"], embedder = "my_parts:Words" }}
        providers.backwards = {{ strategy = "default", ranker = "my_parts:backwards" }}""",
        "utf-8",
    )
    run = ["eval", "run", str(config), "--out", str(tmp_path / "out")]
    assert main(run) == 0
    rows = Results(tmp_path / "out").rows
    score = {
        name: sum(row.reciprocal_rank for row in rows if row.provider == name) for name in ("informed", "backwards")
    }
    assert score["informed"] > 2 > score["backwards"] and not any(row.cause == "failed" for row in rows)
    assert sys.modules["my_parts"].embedded

    miss = next(row for row in rows if row.provider == "backwards" and row.cause == "ranked too low")
    assert main(["eval", "explain", miss.task, "--results", str(tmp_path / "out")]) == 0
    assert re.search(r"backwards .* ranked too low \(rank \d\d+\)", capsys.readouterr().out)

    parts.write_text(PARTS + "# Changed.\n", "utf-8")
    assert main(run) == 0 and "6 new, 3 kept" in capsys.readouterr().err


def test_training_weighs_a_retriever_by_its_use(parts, tmp_path, capsys):
    named = ["--retriever", "my_parts:Informed", "--retriever", "my_parts:Useless", "--folds", str(tmp_path / "folds")]
    assert main(["eval", "train", str(QUESTIONS), "-o", str(tmp_path / "weights.json"), *named]) == 0
    printed = capsys.readouterr().out
    weights = tomllib.loads(printed[printed.index("[strategies") :])["strategies"]["default"]["retrievers"]
    assert weights["informed"] > 1 and weights["useless"] < 0.1
    retrievers = [sys.modules["my_parts"].Informed(), sys.modules["my_parts"].Useless()]
    retrievers[0].prepare(SHOP)
    with ctxkit.open(SHOP, config=tmp_path / "folds" / "shop.toml", retrievers=retrievers, background=False) as repo:
        assert "informed" in repo.search(next(iter(retrievers[0].known)))[0].why


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        (ProviderSpec(ranker="my_parts:absent"), "ranker: cannot load my_parts:absent"),
        (ProviderSpec(retrievers=("my_parts:backwards",)), "has no name or retrieve"),
        (ProviderSpec(embedder="ctxkit:Hit"), "must need no arguments"),
        (ProviderSpec(baseline="grep", ranker="my_parts:backwards"), "only a strategy"),
    ],
)
def test_a_part_that_cannot_be_used_is_named(parts, spec, said):
    with pytest.raises(ctxkit.UsageError, match=said):
        make_provider("default", spec)

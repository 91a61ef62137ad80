import json
from dataclasses import replace

import numpy as np
import pytest

import ctxkit
from ctxkit.cli import main
from ctxkit.rank.signals import PRIORS
from ctxkit.rank.weights import Weights, load_weights
from ctxkit_evals.studies.training import Example, chances_of, collect, fit, folds_of, tokens_to_all_facts
from ctxkit_evals.tasks import load_tasks
from samples import PROJECT, SHOP

QUESTIONS = PROJECT / "datasets" / "questions" / "shop.jsonl"
NAMES = ("first_pass_rank", "bm25", "vector", "doc_share")


def drawn(weights, count, project="p", question_weight=0.0, seed=0):
    """Examples whose needed unit is drawn from the softmax under known weights."""
    chance = np.random.default_rng(seed)
    for number in range(count):
        signals = chance.normal(size=(200, len(NAMES)))
        needed = int(np.argmax(signals @ weights + chance.gumbel(size=200)))
        tokens, files = np.full(200, 100), np.arange(200) // 10
        yield Example(
            f"{project}{number}", project, False, question_weight, 1.0, NAMES, signals, tokens, files, (((needed,),),)
        )


def test_known_weights_are_recovered_and_those_for_questions_go_half_the_way():
    model = fit([*drawn([1, 2, 0, -1], 400), *drawn([1, 0, 2, -1], 400, question_weight=1.0, seed=1)], None)
    assert list(model.weights.values()) == pytest.approx([1, 2, 0, -1], abs=0.2)
    assert list(model.for_questions.values()) == pytest.approx([1, 1, 1, -1], abs=0.2)


def test_chances_are_calibrated_on_new_tasks():
    model, unseen = fit(list(drawn([1, 2, 0, 0], 400)), None), list(drawn([1, 2, 0, 0], 600, seed=2))
    chances = np.concatenate([chances_of(example, model) for example in unseen])
    needed = np.concatenate([example.needed for example in unseen])
    assert needed[chances > 0.1].mean() == pytest.approx(chances[chances > 0.1].mean(), abs=0.04)


def test_a_match_never_weighs_against_a_unit():
    assert fit(list(drawn([1, -2, 0, 0], 100)), None).weights["bm25"] == 0
    shipped = load_weights("")
    assert {name for name, weight in [*shipped.weights.items(), *shipped.for_questions.items()] if weight < 0} <= PRIORS


def test_a_fold_knows_nothing_of_its_project():
    examples = [*drawn([0, 3, 0, 0], 100, "words"), *drawn([0, 0, 3, 0], 100, "vectors", seed=1)]
    folds = {fold.name: fold.model for fold in folds_of(examples, None)}
    assert folds["words"].fitted_on == {"vectors": 100}
    assert folds["words"].weights["bm25"] < 0.3 < 2 < folds["vectors"].weights["bm25"]


def test_a_fact_that_was_not_retrieved_is_a_miss_at_any_budget():
    example = replace(next(drawn([1, 1, 1, 1], 1)), facts=(((0,),), ((-1,),)))
    assert tokens_to_all_facts(example, Weights(1, {"bm25": 1})) == np.inf


def test_the_shipped_weights_cover_every_signal_and_the_docs_name_each(shop):
    example = next(collect(load_tasks(QUESTIONS), None, lambda *_: None))
    assert set(example.names) == set(load_weights("").weights)
    manual = (PROJECT / "docs" / "ranking.md").read_text(encoding="utf-8")
    assert [name for name in example.names if f"`{name}`" not in manual] == []


def test_train_writes_weights_that_ctxkit_uses_and_the_same_each_time(shop, tmp_path, capsys):
    for name in ("first", "second"):
        assert main(["eval", "train", str(QUESTIONS), "-o", str(tmp_path / name), "--folds", str(tmp_path / "f")]) == 0
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    assert json.loads((tmp_path / "first").read_text())["fitted_on"] == {"shop": 16}
    assert "(was " in capsys.readouterr().out
    with ctxkit.open(SHOP, config=tmp_path / "f" / "shop.toml") as repo:
        assert repo.search("Where is tax rounded?")[0].score != shop.search("Where is tax rounded?")[0].score


def test_too_few_tasks_are_refused(shop, tmp_path, capsys):
    row = {"id": "one", "corpus": f"dir:{SHOP}", "query": "tax", "facts": [{"symbol": "compute_tax"}]}
    (tmp_path / "tasks.jsonl").write_text(json.dumps(row))
    assert main(["eval", "train", str(tmp_path / "tasks.jsonl"), "-o", str(tmp_path / "weights.json")]) == 2
    assert "8 are needed" in capsys.readouterr().err
    assert not (tmp_path / "weights.json").exists()

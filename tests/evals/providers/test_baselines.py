import random

import pytest
from rank_bm25 import BM25Okapi

from ctxkit_evals.providers import baselines, oracle_context
from ctxkit_evals.providers.corpus import Text, fill
from ctxkit_evals.records import Fact, Located, Region
from samples import SHOP

BASELINES = ["bm25-files", "bm25-windows", "bm25-fielded", "grep"]


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_fills_the_budget_with_the_lines_that_it_claims(name, provider, o200k):
    baseline = provider(name, SHOP)
    assert baseline.provide("tax", 0).text == ""
    for budget in (200, 500, 900):
        context = baseline.provide("How is the tax of a cart's total rounded at checkout?", budget)
        assert budget - 60 < len(o200k.encode_ordinary(context.text)) <= budget
        for span in context.spans:
            lines = (SHOP / span.path).read_text().split("\n")[span.start_line - 1 : span.end_line]
            assert "\n".join(lines) in context.text


def test_whole_files_come_in_the_order_that_rank_bm25_gives(provider, tmp_path):
    chance, words = random.Random(1), [f"{first}{second}k" for first in "bdfglm" for second in "aiou"]
    texts = {f"{name}.txt": chance.choices(words, k=chance.randint(3, 12)) for name in "abcdefghijkl"}
    for name, text in texts.items():
        (tmp_path / name).write_text(" ".join(text))
    scores = BM25Okapi([["txt", *text] for text in texts.values()]).get_scores(words[:4])
    expected = [name for score, name in sorted(zip(-scores, texts, strict=True)) if score]
    ranked = provider("bm25-files", tmp_path).provide(" ".join(words[:4]), 100).ranked
    assert len(expected) > 3
    assert [region.path for region in ranked] == expected


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_sees_edits_and_deletions(name, provider, project):
    baseline = provider(name, project)
    assert "def alpha" in baseline.provide("alpha walrus", 500).text
    (project / "alpha.py").unlink()
    (project / "beta.py").write_text("def walrus():\n    return 1\n")
    baseline.prepare(project)
    assert baseline.provide("alpha walrus", 500).spans == [Region("beta.py", 1, 2)]


def test_only_changed_files_are_split_again_and_a_query_is_ranked_once(provider, project, monkeypatch):
    baseline, seen, terms = provider("bm25-windows", project), [], baselines._terms
    monkeypatch.setattr(baselines, "_terms", lambda texts: seen.append(texts[0]) or terms(texts))
    (project / "beta.py").write_text("walrus = 1\n")
    baseline.prepare(project)
    for budget in (100, 200, 300):
        baseline.provide("walrus", budget)
    assert seen == ["beta.py", "walrus"]


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_shows_nothing_that_ctxkit_would_not(name, provider, project):
    secret = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0iL3oR5"
    (project / "keys.py").write_text(f'def walrus():\n    token = "{secret}"\n    return token\n')
    (project / "hidden.py").write_text("walrus = 2\n")
    context = provider(name, project, {"index": {"exclude": ["hidden.py"]}}).provide("walrus", 500)
    assert context.spans == [Region("keys.py", 1, 1), Region("keys.py", 3, 3)]
    assert secret not in context.text


@pytest.mark.parametrize("name", BASELINES)
def test_an_empty_folder_gives_an_empty_context(name, provider, tmp_path):
    assert provider(name, tmp_path).provide("anything", 500).text == ""


def test_fielded_bm25_leaves_tests_out_and_says_so(provider, project):
    context = provider("bm25-fielded", project).provide("zebra", 500)
    assert (context.text, context.unindexed) == ("", {"tests/test_zebra.py"})


def test_grep_reads_a_definition_before_its_uses(provider, project):
    (project / "a_use.py").write_text("print(zebra_stripes())\n")
    (project / "zoo.py").write_text("pass\n" * 100 + "def zebra_stripes():\n" + "    pass\n" * 100)
    ranked = provider("grep", project).provide("Why is `zebra_stripes` slow?", 500).ranked
    assert ranked == [Region("zoo.py", 91, 141), Region("a_use.py", 1, 1), Region("tests/test_zebra.py", 1, 2)]


def test_the_oracle_shows_the_shortest_form_of_each_fact_within_the_budget(project, o200k):
    located = [
        Located(Fact(), ((Region("alpha.py", 1, 3),), (Region("beta.py", 2, 2),))),
        Located(Fact(), ((Region("gamma.py", 1, 3),),)),
        Located(Fact(), (), "not in the corpus"),
    ]
    assert oracle_context(project, located, 500).spans == [Region("beta.py", 2, 2), Region("gamma.py", 1, 3)]
    small = oracle_context(project, located, 50)
    assert small.spans == [Region("beta.py", 2, 2)]
    assert len(o200k.encode_ordinary(small.text)) <= 50


@pytest.mark.parametrize("seed", range(30))
def test_filling_stops_only_where_the_next_line_would_not_fit(seed):
    chance = random.Random(seed)
    text = Text(["x" * chance.randint(1, 80) for _ in range(200)])
    budget = chance.randint(200, 6000)
    shown, [span] = fill([Region("a", 1, 90), Region("a", 50, 999)], lambda _: text, budget, len)
    longer, _ = fill([Region("a", 1, span.end_line + 1)], lambda _: text, 10**6, len)
    assert len(shown) <= budget < len(longer)

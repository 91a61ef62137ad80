import tomllib

import pytest

import ctxkit
from ctxkit.engine import engine_of
from ctxkit.pack.request import PackRequest
from ctxkit_evals.records import Region
from samples import SHOP

STRATEGIES = SHOP.parents[1] / "configs/strategies.toml"
QUERY = "How does checkout compute the total of a Cart?"


def test_a_strategy_gives_the_products_own_pack_and_ranking(provider, shop):
    context = provider("default", SHOP, STRATEGIES).provide(QUERY, 600)
    assert context.text == shop.pack(QUERY, 600).text
    ranking = engine_of(shop).pack(PackRequest(QUERY, 600)).ranking  # A search would spread its hits over files.
    hits = map(ranking.hit, range(len(ranking)))
    assert context.ranked == [Region(hit.path, hit.start_line, hit.end_line) for hit in hits]
    assert len(context.ranked) > len(context.spans)


def test_every_shipped_strategy_works_and_they_share_one_repository(provider, shop, monkeypatch):
    opened, real = [], ctxkit.open
    monkeypatch.setattr(ctxkit, "open", lambda *given, **named: opened.append(given) or real(*given, **named))
    names = tomllib.loads(STRATEGIES.read_text())["strategies"]
    contexts = {name: provider(name, SHOP, STRATEGIES).provide(QUERY, 600) for name in names}
    assert [name for name, context in contexts.items() if not context.spans] == []
    assert contexts["signatures-only"].text != contexts["bodies-only"].text
    assert len(opened) == 1


def test_closing_one_provider_leaves_the_others_working(provider, project):
    first, second = provider("default", project), provider("rrf", project)
    first.close()
    assert "def alpha" in second.provide("alpha", 100).text


def test_skipped_files_are_reported_as_unindexed(provider, project):
    (project / "large.py").write_text("x = 1\n" * 100)
    config = {"index": {"max_file_bytes": 200}, "embeddings": {"backend": "none"}}
    assert provider("default", project, config).provide("x", 100).unindexed == {"large.py"}


def test_a_mistyped_strategy_is_named(provider, project):
    with pytest.raises(ctxkit.UsageError, match=r'Did you mean "default".*ctxkit = "FILE"'):
        provider("defualt", project)

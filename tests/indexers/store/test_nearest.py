import shutil

import pytest

import ctxkit
from ctxkit_indexers.store import nearest
from indexing import SHOP, WordEmbedder, modules
from samples import write_files

BY_MEANING = {"strategies": {"meaning": {"views": ["embeddings"], "ranker": "rrf"}}}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXKIT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(nearest, "EXACT_UP_TO", 300)
    monkeypatch.setattr(nearest, "_ROWS_OF_A_PARTITION", 100)
    monkeypatch.setattr(nearest, "_PROPOSED", 20)
    return tmp_path / "cache"


@pytest.fixture
def repo(tmp_path):
    root = write_files(tmp_path / "shop", SHOP | modules(10, functions=40))
    with ctxkit.open(root, embedder=WordEmbedder(width=125), background=False, config=BY_MEANING) as repo:
        assert repo.index().warnings == ()
        yield repo


def found(repo, query, **options):
    return repo.search(query, 500, strategy="meaning", **options)


def test_a_large_tree_scores_only_what_lancedb_proposes_and_finds_the_same_best(repo, monkeypatch):
    queries = ("send a message", "count the stock on a shelf")
    approximate = [found(repo, query) for query in queries]
    monkeypatch.setattr(nearest, "EXACT_UP_TO", 10_000)
    exact = [found(repo, query) for query in queries]
    assert approximate[0][0].name == exact[0][0].name == "send_message"
    assert len(approximate[1]) <= 20 < len(exact[1])
    assert approximate[0].warnings == ()


def test_what_the_other_views_favour_has_its_exact_cosine(repo, monkeypatch):
    def scores():
        return [hit.score for hit in repo.search("count the stock on shelf 7", 100)]

    approximate = scores()
    monkeypatch.setattr("ctxkit.retrieve.candidates._FAVOURED_HITS", 1)
    proposed_only = scores()
    monkeypatch.setattr(nearest, "EXACT_UP_TO", 10_000)
    assert approximate == pytest.approx(scores(), rel=0.01) != proposed_only


def test_a_filtered_search_finds_what_is_far_from_the_nearest(repo):
    assert len(found(repo, "count the stock on a shelf", include="depot/part3.py")) > 20


def test_code_newer_than_the_approximate_index_is_found_until_and_after_it_is_rebuilt(repo, cache):
    [first] = cache.rglob("nearest-*")
    write_files(repo.root, {"zoo.py": "def feed_giraffe():\n    pass\n"})
    assert found(repo, "feed giraffe")[0].name == "feed_giraffe"
    repo.index()
    assert found(repo, "feed giraffe")[0].name == "feed_giraffe"
    assert list(cache.rglob("nearest-*")) == [first]

    write_files(repo.root, {f"more/{path}": text for path, text in modules(2, "pallets", 40).items()})
    repo.index()
    [second] = cache.rglob("nearest-*")
    assert second != first
    assert found(repo, "feed giraffe")[0].name == "feed_giraffe"


@pytest.mark.parametrize("lost", ["nearest-*/*.lance", "nearest"])
def test_a_damaged_approximate_index_gives_way_to_exact_search_until_it_is_rebuilt(repo, cache, lost):
    [path] = cache.rglob(lost)
    shutil.rmtree(path) if path.is_dir() else path.write_bytes(b"cut")
    query = "count the stock on a shelf"
    with ctxkit.open(repo.root, embedder=WordEmbedder(width=125), background=False, config=BY_MEANING) as other:
        replies = [found(other, query), found(other, query)]
        assert all(len(hits) > 20 for hits in replies)
        assert ["approximate" in warning for hits in replies for warning in hits.warnings] == [True]
        other.index()
        assert len(found(other, query)) <= 20

import shutil
import threading

import lancedb
import numpy as np
import pytest

from ctxkit_indexers.build import vectors as vector_index
from ctxkit_indexers.build.vectors import VectorIndex
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.models.embedders import load_embedder
from ctxkit_indexers.notices import gather
from ctxkit_indexers.store.vector_cache import VectorCache
from indexing import SHOP, WordEmbedder, modules, open_index, quietly, record_parsing, snapshot_of, vectors_of
from samples import write_files

pytestmark = pytest.mark.usefixtures("cache")


@pytest.fixture
def shop(tmp_path):
    return write_files(tmp_path / "shop", SHOP)


def cosines(root, embedder, query="tax of a cart"):
    _, vectors, view = vectors_of(root, embedder)
    assert view.coverage == 1
    return view.cosines(vectors.embed_queries([query])[0])


def test_the_real_model_finds_code_that_shares_no_word_with_the_question(shop, cache):
    scores = cosines(shop, load_embedder("onnx"), "notify someone electronically by writing them a letter")
    snapshot = snapshot_of(shop)
    assert snapshot.units.name(scores.argmax()) == "send_message"
    [table] = cache.glob("vectors/*/*.lance")
    rows = lancedb.connect(table.parent).open_table(table.stem).to_arrow()
    assert set(rows["key"].to_numpy().view(np.uint64)) == set(snapshot.cards)
    assert rows.schema.field("vector").type.list_size == 384


def test_scores_are_the_cosines_of_the_embedders_vectors(shop):
    embedder = WordEmbedder()
    scores = cosines(shop, embedder)
    vectors = embedder.embed_query([*embedder.embedded, "tax of a cart"])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    np.testing.assert_allclose(np.sort(scores), np.sort(vectors[:-1] @ vectors[-1]), atol=0.01)


def test_what_is_searched_is_what_lancedb_holds(shop, monkeypatch):
    scores, put = cosines(shop, WordEmbedder()), VectorCache.put
    shutil.rmtree(shop.parent / "cache")
    monkeypatch.setattr(VectorCache, "put", lambda self, keys, codes: put(self, keys, -codes))
    assert scores.any() and np.array_equal(cosines(shop, WordEmbedder()), -scores)


def test_a_second_clone_parses_and_embeds_nothing(shop, tmp_path, monkeypatch):
    parsed, first, second = record_parsing(monkeypatch), WordEmbedder(), WordEmbedder()
    scores = cosines(shop, first)
    assert len(parsed) == len(SHOP) and first.embedded
    parsed.clear()
    assert np.array_equal(cosines(shutil.copytree(shop, tmp_path / "clone"), second), scores)
    assert parsed == second.embedded == []


def test_an_edit_embeds_only_what_it_changed_and_the_next_query_has_it(shop):
    embedder = WordEmbedder()
    _, vectors, _ = vectors_of(shop, embedder)
    embedder.embedded.clear()
    write_files(shop, {"shop/tax.py": SHOP["shop/tax.py"] + "\n\ndef refund(amount):\n    return -amount\n"})
    snapshot = snapshot_of(shop)
    assert vectors.view(snapshot).coverage < 1 == vectors.topped_up(snapshot).coverage
    assert len(embedder.embedded) == 1 and "refund" in embedder.embedded[0]


def test_a_stopped_build_has_done_source_first_and_is_resumed(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_index, "_EMBEDDED_TOGETHER", 8)
    root, embedder, stop = write_files(tmp_path / "root", SHOP | modules(30)), WordEmbedder(), threading.Event()
    with open_index(root) as index:
        snapshot = index.refresh(quietly).snapshot
        vectors = VectorIndex(index.folder.path, index.cache_folder, embedder)
    vectors.complete(snapshot, lambda *_: stop.set(), stop)
    present = np.flatnonzero(vectors.topped_up(snapshot).present)
    assert len(present) == 8 and all(snapshot.path_of(unit).endswith(".py") for unit in present)
    cosines(root, embedder)
    assert len(embedder.embedded) == len(set(snapshot.cards))


@pytest.mark.parametrize("vectors", [[], [[1.0]], [[float("nan")]] * 99, "text", [[1.0], [1.0, 2.0]], None])
def test_an_embedder_that_returns_nonsense_is_named(shop, vectors):
    embedder = WordEmbedder("mine")
    embedder.embed = lambda texts: vectors
    with pytest.raises(CtxkitError, match="mine must return one row"):
        vectors_of(shop, embedder)


def test_two_models_under_one_name_are_refused(shop):
    cosines(shop, WordEmbedder(width=32))
    with pytest.raises(CtxkitError, match="a name of its own"):
        cosines(shop, WordEmbedder(width=16))


def test_vectors_cut_short_under_an_open_index_are_dropped_and_not_read(shop, cache):
    snapshot, *_ = vectors_of(shop, WordEmbedder())
    _, vectors, view = vectors_of(shop, WordEmbedder())
    assert view.coverage == 1
    [table] = cache.glob("indexes/*/vectors-*/main")
    table.write_bytes(b"")
    with gather() as notices:
        assert vectors.view(snapshot).vector_count == 0 and "damaged" in notices[0].message


def test_a_batch_size_on_a_users_embedder_is_its_own_business(shop):
    embedder = WordEmbedder()
    embedder.batch_size = None
    assert vectors_of(shop, embedder)[2].coverage == 1

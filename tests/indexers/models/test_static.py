import json
import random

import numpy as np

import ctxkit
from ctxkit_indexers.models import load_embedder
from ctxkit_indexers.models.static import TABLE_FILE
from ctxkit_indexers.store import nearest
from indexing import SHOP, modules, python
from loading import load_config
from samples import write_files

EMBEDDER = load_embedder("static")


def cosine(one, other):
    vectors = EMBEDDER.embed([one, other])
    return vectors[0] @ vectors[1]


def test_the_table_is_under_ten_megabytes():
    assert TABLE_FILE.stat().st_size < 10_000_000


def test_words_that_mean_the_same_are_near():
    assert cosine("delete the folder", "remove a directory") > cosine("delete the folder", "parse a number") + 0.2


def test_an_unknown_word_falls_back_to_its_pieces():
    assert cosine("invoicethrottler", "invoice throttler") > cosine("invoicethrottler", "colour picker") + 0.3


def test_a_text_without_words_has_no_direction():
    vectors = EMBEDDER.embed(["", "?!", "\udc80", "税を計算する", "tax"])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), [0, 0, 0, 1, 1], atol=1e-6)
    assert EMBEDDER.embed([]).shape == (0, vectors.shape[1])


def test_a_vector_is_the_same_to_the_bit_in_any_batch():
    chance, words = random.Random(0), [*" ".join(SHOP.values()).split(), "\n"]
    texts = [" ".join(chance.choices(words, k=chance.randrange(400))) for _ in range(50)]
    assert np.array_equal(EMBEDDER.embed(texts), [EMBEDDER.embed([text])[0] for text in texts])


FIRST_PACK = """
import json, sys
import ctxkit
with ctxkit.open(sys.argv[1], background=False) as repo:
    pack = repo.pack("send an email", budget=300)
    coverage = repo.index().vector_coverage
print(json.dumps([pack.warnings, coverage, sorted({"lancedb", "onnxruntime", "pyarrow"} & set(sys.modules))]))
"""


def test_the_first_pack_has_every_vector_without_a_model_or_lancedb(tmp_path, cache):
    with python("-c", FIRST_PACK, write_files(tmp_path / "root", SHOP | modules(40))) as run:
        assert json.load(run.stdout) == [[], 1, []]


def by_vectors(root):
    config = {"strategies": {"default": {"views": ["embeddings"]}}}
    return ctxkit.open(root, config=config, background=False)


def test_an_edited_index_scores_as_a_fresh_one_does(tmp_path, cache):
    files = SHOP | modules(20)
    edits = {"mail.py": "def deliver(letter):\n    return post(letter)\n", next(iter(SHOP)): "RATE = 2\n"}
    with by_vectors(write_files(tmp_path / "edited", files)) as repo:
        repo.index()
        write_files(repo.root, edits)
        edited = repo.search("deliver a letter")
    with by_vectors(write_files(tmp_path / "fresh", files | edits)) as repo:
        assert repo.search("deliver a letter") == edited


def test_a_huge_tree_gets_an_approximate_index_that_later_edits_do_not_hide_from(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(nearest, "EXACT_UP_TO", 256)
    files = {
        f"part{file}.py": "".join(f"def f{file}x{n}():\n    return {n}\n\n\n" for n in range(30)) for file in range(20)
    }
    with by_vectors(write_files(tmp_path / "root", files | SHOP)) as repo:
        assert not repo.index().warnings and list(cache.glob("indexes/*/vectors-*/nearest-*/*.lance"))
        write_files(repo.root, {"bakery.py": "def knead_dough(flour):\n    return flour\n"})
        for query, name in (("knead the dough", "knead_dough"), ("send a message", "send_message")):
            pack = repo.pack(query, budget=200)
            assert f"def {name}" in pack.text and not pack.warnings


def test_a_model_named_without_a_back_end_means_onnx(tmp_path):
    def backend(**embeddings):
        return load_config(tmp_path, {"embeddings": embeddings})[0].embeddings.backend

    assert [backend(), backend(model=""), backend(model="owner/name")] == ["static", "static", "onnx"]
    assert backend(model="owner/name", backend="static") == "static"

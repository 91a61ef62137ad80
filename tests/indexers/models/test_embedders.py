import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub.constants  # noqa: F401  It reads HF_ENDPOINT once: not while a test has changed it.
import numpy as np
import pytest

from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.models import downloads, embedders
from ctxkit_indexers.models import onnx as onnx_backend
from ctxkit_indexers.models.embedders import ModelUnavailable, load_embedder
from loopback import serve

TEXTS = ["def read_file(path): open a file and return its text", "class Socket: connect to a server", "", "漢字 " * 40]
needs_torch = pytest.mark.needs("sentence_transformers")


@pytest.fixture(scope="module", params=["onnx", pytest.param("sentence-transformers", marks=needs_torch)])
def embedder(request):
    return load_embedder(request.param)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(load_embedder("onnx").files.folder, tmp_path / "model")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub that has no model."""
    with serve() as host:
        monkeypatch.setenv("HF_ENDPOINT", host.url)
        monkeypatch.setenv("CTXKIT_CACHE_DIR", str(tmp_path / "cache"))
        yield host


def test_a_question_lies_nearest_to_the_code_that_answers_it(embedder):
    vectors = embedder.embed(TEXTS)
    assert vectors.shape == (4, 384) and vectors.dtype == np.float32
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    questions = embedder.embed_query(["load a document from disk", "network client"])
    assert (questions @ vectors.T).argmax(axis=1).tolist() == [0, 1]


def test_a_vector_depends_on_neither_its_batch_nor_the_threads(embedder, monkeypatch):
    alone = np.concatenate([embedder.embed([text]) for text in TEXTS])
    for cores in (1, 4):
        monkeypatch.setattr(embedders, "usable_cores", lambda cores=cores: cores)
        assert np.array_equal(embedder.embed(TEXTS[::-1] * 2), np.tile(alone[::-1], (2, 1)))


def test_a_text_is_cut_at_256_tokens(embedder):
    cat, dog, cut_cat, cut_dog = embedder.embed(["a " * n + word for n in (253, 254) for word in ("cat", "dog")])
    assert np.array_equal(cut_cat, cut_dog) and not np.array_equal(cat, dog)


def test_any_text_can_be_embedded(embedder):
    assert embedder.embed(["\udcff\0", "x" * 1_000_000, "[SEP]"]).shape == (3, 384)
    assert embedder.embed([]).shape == (0, 384)


@needs_torch
def test_the_two_back_ends_agree_on_one_model():
    onnx, torch = (load_embedder(backend) for backend in ("onnx", "sentence-transformers"))
    assert onnx.name != torch.name
    assert (onnx.embed(TEXTS[:2]) * torch.embed(TEXTS[:2])).sum(axis=1).min() > 0.97


def test_threads_may_race_to_the_first_embed():
    embedder = load_embedder("onnx")
    with ThreadPoolExecutor(4) as pool:
        assert len({vectors.tobytes() for vectors in pool.map(embedder.embed, [TEXTS] * 4)}) == 1


def test_a_name_follows_the_weights_and_not_the_location(folder, tmp_path):
    name = load_embedder("onnx", str(folder)).name
    assert load_embedder("onnx", str(shutil.copytree(folder, tmp_path / "elsewhere"))).name == name
    graph = folder / "onnx" / "model_quantized.onnx"
    before = graph.stat()
    with graph.open("r+b") as file:
        file.seek(before.st_size // 2)
        file.write(b"other weights")
    os.utime(graph, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_embedder("onnx", str(folder)).name != name


def test_the_models_own_pooling_and_prefixes_are_honoured(folder):
    plain = load_embedder("onnx", str(folder))
    (folder / "config_sentence_transformers.json").write_text(
        json.dumps({"prompts": {"query": "q ", "document": "d "}})
    )
    prefixed = load_embedder("onnx", str(folder))
    assert np.array_equal(prefixed.embed_query(["x"]), plain.embed(["q x"]))
    assert np.array_equal(prefixed.embed(["x"]), plain.embed(["d x"]))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    first_token = load_embedder("onnx", str(folder))
    assert not np.allclose(first_token.embed(["x"]), prefixed.embed(["x"]), atol=1e-3)
    assert len({plain.name, prefixed.name, first_token.name}) == 3


@pytest.mark.parametrize("name", ["onnx/model_quantized.onnx", "tokenizer.json"])
def test_a_broken_file_gets_one_line_and_no_noise(folder, name, capfd):
    (folder / name).write_bytes(b"broken")
    embedder = load_embedder("onnx", str(folder))
    with pytest.raises(ModelUnavailable, match=r"^[^\n]*Check its files[^\n]*$"):
        embedder.embed(["x"])
    assert capfd.readouterr() == ("", "")


def test_a_wrong_choice_is_named(tmp_path):
    with pytest.raises(ModelUnavailable, match="no such folder"):
        load_embedder("onnx", str(tmp_path / "missing"))
    with pytest.raises(ModelUnavailable, match=r"no model\.onnx"):
        load_embedder("onnx", str(tmp_path))
    with pytest.raises(UsageError, match="back end"):
        load_embedder("onyx")


def test_a_cached_model_needs_no_network_and_loads_its_runtime_late(folder, hub):
    script = """
import os, sys
from ctxkit_indexers.models.embedders import load_embedder
del os.environ["ORT_DISABLE_TELEMETRY"]
def check(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ.get("ORT_DISABLE_TELEMETRY") == "1"
sys.addaudithook(check)
embedder = load_embedder("onnx")
assert not {"onnxruntime", "tokenizers"} & set(sys.modules)
embedder.embed(["x"])
assert not {"huggingface_hub", "torch"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr, hub.requests) == (0, "", "", [])


@pytest.mark.parametrize("silent", [False, True])
def test_a_failed_download_is_not_waited_for_again_unless_asked(hub, tmp_path, monkeypatch, silent):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(downloads, "ANSWER_SECONDS", 1 if silent else 30)
    hub.silent = silent
    for retry, requests in ((False, 1), (False, 1), (True, 2)):
        with pytest.raises(ModelUnavailable, match=r"could not be downloaded.*ctxkit download"):
            load_embedder("onnx", retry=retry)
        assert len(hub.requests) == requests
    monkeypatch.setattr(downloads, "REMEMBER_SECONDS", 0)
    with pytest.raises(ModelUnavailable):
        load_embedder("onnx")
    assert len(hub.requests) == 3
    assert not any("torch/" in agent or "agent/" in agent for _, agent in hub.requests)


def test_a_gpu_is_preferred_and_azure_is_never_used(monkeypatch, folder):
    import onnxruntime

    asked, real = [], onnxruntime.InferenceSession

    def session(path, options, providers, **more):
        asked.append(providers)
        if len(providers) > 1:
            raise RuntimeError("no driver")
        return real(path, options, providers, **more)

    available = ["AzureExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: available)
    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    onnx_backend._start(folder / "onnx" / "model_quantized.onnx")
    assert asked == [available[1:], available[2:]]

"""The optional back end: any model that sentence-transformers can load without running the model's own code."""

import importlib.util
import threading
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from ctxkit_indexers.models.downloads import disable_hub_telemetry
from ctxkit_indexers.models.embedders import MAX_TOKENS, POOLING_FILE, Encode, LocalModel, ModelUnavailable

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

_OTHER_RUNTIMES = ("onnx/", "openvino/", "coreml/")


class SentenceTransformerEmbedder(LocalModel):
    def __init__(self, model: str, *, retry: bool) -> None:
        if importlib.util.find_spec("sentence_transformers") is None:
            raise ModelUnavailable(
                "sentence-transformers is not installed. "
                """In ctxkit's folder, run `pip install ".[sentence-transformers]"`, """
                'or set [embeddings] backend = "onnx".'
            )
        required = ("modules.json", POOLING_FILE)
        super().__init__("sentence-transformers", model or DEFAULT_MODEL, _torch_files, required, retry=retry)

    def _load(self) -> Encode:
        disable_hub_telemetry()
        import torch
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging

        had_progress_bar = logging.is_progress_bar_enabled()
        logging.disable_progress_bar()
        try:
            model = SentenceTransformer(str(self._files.folder), local_files_only=True, trust_remote_code=False)
        finally:
            if had_progress_bar:
                logging.enable_progress_bar()
        model.eval()
        model.max_seq_length = min(model.max_seq_length or MAX_TOKENS, MAX_TOKENS)
        tokenize = getattr(model, "preprocess", None) or model.tokenize
        tokenizing = threading.Lock()  # transformers reconfigures the tokenizer on each call.

        def encode(text: str) -> NDArray[np.float32]:
            if torch.get_num_threads() != 1:
                torch.set_num_threads(1)  # How a sum is shared among threads changes its last bits.
            with tokenizing:
                features = tokenize([text])
            features = {
                key: value.to(model.device) if torch.is_tensor(value) else value for key, value in features.items()
            }
            with torch.inference_mode():
                return np.asarray(model(features)["sentence_embedding"][0].float().cpu().numpy())

        return encode


def _torch_files(listing: Collection[str]) -> list[str]:
    names = sorted(name for name in listing if name.count("/") <= 1 and not name.startswith(_OTHER_RUNTIMES))
    weights = [name for name in names if name.endswith(".safetensors")]
    converted = {name.rpartition("/")[0] for name in weights}
    weights += [
        name
        for name in names
        if name.endswith(".bin") and "pytorch_model" in name and name.rpartition("/")[0] not in converted
    ]
    if not weights:
        raise FileNotFoundError('it has no PyTorch weights; it may suit backend = "onnx"')
    return [*(name for name in names if name.endswith((".json", ".txt", ".model"))), *weights]

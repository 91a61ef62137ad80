"""An ONNX transformer on onnxruntime, with no PyTorch."""

import os
import threading
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctxkit_indexers.models.embedders import MAX_TOKENS, POOLING_FILE, PROMPTS_FILE, Encode, LocalModel

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "MIGraphXExecutionProvider", "DmlExecutionProvider")
_CPU_PROVIDER = "CPUExecutionProvider"

Pool = Callable[[NDArray[np.float32]], Any]
_POOLINGS: dict[str, Pool] = {
    "cls": lambda states: states[0],
    "max": lambda states: states.max(axis=0),
    "mean": lambda states: states.mean(axis=0),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=0) / len(states) ** 0.5,
    "weightedmean": lambda states: np.average(states, axis=0, weights=np.arange(1, len(states) + 1)),
    "lasttoken": lambda states: states[-1],
}
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


class OnnxEmbedder(LocalModel):
    def __init__(self, model: str, *, retry: bool) -> None:
        model = model or DEFAULT_MODEL
        super().__init__("onnx", model, _onnx_files, () if model == DEFAULT_MODEL else (POOLING_FILE,), retry=retry)

    def _load(self) -> Encode:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._files.folder / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
        pools = _pools(self._config(POOLING_FILE))
        session, run = _start(self._files.folder / self._files.names[-1])
        inputs = [entry.name for entry in session.get_inputs()]
        outputs = [entry.name for entry in session.get_outputs()]
        output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

        def encode(text: str) -> NDArray[np.float32]:
            ids = np.array([tokenizer.encode(text).ids or [0]], dtype=np.int64)
            known = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
                "position_ids": np.arange(ids.size, dtype=np.int64)[None],
            }
            states: NDArray[np.float32] = run([output], {name: known[name] for name in inputs if name in known})[0][0]
            return states if states.ndim == 1 else np.concatenate([pool(states) for pool in pools])

        return encode


def _onnx_files(listing: Collection[str]) -> list[str]:
    graph = next((name for name in _GRAPHS if name in listing), None)
    if graph is None:
        raise FileNotFoundError('it has no model.onnx; it may suit backend = "sentence-transformers"')
    if "tokenizer.json" not in listing:
        raise FileNotFoundError("it has no tokenizer.json")
    optional = (name for name in (POOLING_FILE, PROMPTS_FILE) if name in listing)
    return [*optional, *_weights_of(graph, listing), "tokenizer.json", graph]


def _weights_of(graph: str, listing: Collection[str]) -> list[str]:
    """A large graph keeps them in files beside it."""
    return sorted(name for name in listing if name.startswith((f"{graph}_data", f"{graph}.data")))


def _pools(config: dict[str, Any]) -> list[Pool]:
    """sentence-transformers has written its pooling both as flags and by name."""
    modes = config.get("pooling_mode") or [mode for flag, mode in _POOLING_FLAGS.items() if config.get(flag)] or "mean"
    return [_POOLINGS[mode] for mode in ([modes] if isinstance(modes, str) else modes)]


def _start(graph: Path) -> tuple[Any, Callable[..., Any]]:
    """The session, and a thread-safe way to run it."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read on import. Official builds report to Microsoft without it.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Failures are raised; they need not be printed as well.
    options.enable_mem_pattern = False  # It keeps a plan for each length of text.
    options.use_deterministic_compute = True
    # It refuses links out of the graph's folder, which the hub's cache makes. Versions without this call allow them.
    weights = _weights_of(graph.name, os.listdir(graph.parent))
    if weights and hasattr(options, "add_external_initializers_from_files_in_memory"):
        mapped = [np.memmap(graph.parent / name, mode="r") for name in weights]  # Copied as the session starts.
        options.add_external_initializers_from_files_in_memory(weights, mapped, list(map(len, mapped)))
    gpus = [provider for provider in _GPU_PROVIDERS if provider in onnxruntime.get_available_providers()]
    # onnxruntime's own fallback prints to standard output.
    try:
        session = onnxruntime.InferenceSession(str(graph), options, [*gpus[:1], _CPU_PROVIDER], enable_fallback=False)
    except Exception:
        if not gpus:
            raise
        session = onnxruntime.InferenceSession(str(graph), options, [_CPU_PROVIDER], enable_fallback=False)
    if "DmlExecutionProvider" not in session.get_providers():
        return session, session.run
    turn = threading.Lock()

    def run_in_turn(*arguments: Any) -> Any:
        with turn:  # DirectML allows one call at a time.
            return session.run(*arguments)

    return session, run_in_turn

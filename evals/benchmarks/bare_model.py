"""How fast the default model runs with nothing around it."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from sampling import snapshot_of

from ctxkit_indexers.models.downloads import locate
from ctxkit_indexers.models.embedders import MAX_TOKENS, usable_cores
from ctxkit_indexers.models.onnx import DEFAULT_MODEL
from ctxkit_indexers.source.records import Role
from ctxkit_indexers.views.embeddings import NO_CARD, card_text

_CARDS = 2000
_BATCH = 32
_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")

Inputs = dict[str, Any]


def cards_of(root: Path) -> tuple[int, list[str]]:
    """How many different cards the repository has, and the texts of a random few."""
    snapshot = snapshot_of(root)
    table = snapshot.units
    cards, firsts = np.unique(snapshot.cards, return_index=True)
    units = firsts[cards != NO_CARD].tolist()
    return len(units), [
        card_text(snapshot.path_of(unit), Role(snapshot.unit_roles[unit]), table.name(unit), table.gist(unit))
        for unit in random.Random(0).sample(units, min(_CARDS, len(units)))
    ]


def bare_rates(texts: list[str]) -> tuple[float, float]:
    """Texts a second on all cores, tokenized beforehand: one at a time, and in batches of like length."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from tokenizers import Tokenizer

    vocabulary, graph = (str(locate(DEFAULT_MODEL, lambda _: _FILES).folder / name) for name in _FILES)
    tokenizer = Tokenizer.from_file(vocabulary)
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    rows = sorted((tokenizer.encode(text).ids for text in texts), key=len)

    def rate(size: int) -> float:
        batches = [_inputs(rows[at : at + size]) for at in range(0, len(rows), size)]
        with ThreadPoolExecutor(usable_cores()) as pool:
            started = time.perf_counter()
            list(pool.map(lambda inputs: len(session.run(None, inputs)), batches))
            return len(rows) / (time.perf_counter() - started)

    return rate(1), rate(_BATCH)


def _inputs(rows: list[list[int]]) -> Inputs:
    ids = np.array([row + [0] * (len(rows[-1]) - len(row)) for row in rows], np.int64)
    return {"input_ids": ids, "attention_mask": (ids > 0).astype(np.int64), "token_type_ids": np.zeros_like(ids)}

"""What an embedder is, and how a built-in one is chosen."""

import hashlib
import json
import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.models.downloads import REMEDY, Choose, DownloadFailed, ModelFiles, first_line, locate

Encode = Callable[[str], NDArray[np.float32]]

MAX_TOKENS = 256
POOLING_FILE = "1_Pooling/config.json"
PROMPTS_FILE = "config_sentence_transformers.json"

_RECIPE = 1
"""Part of every name. Raise it when the same files would give other vectors."""
_MAX_CHARACTERS = 32 * MAX_TOKENS
"""A tokenizer reads the whole text before it truncates, so a pasted log is cut first."""
_TEXTS_OF_A_TASK = 16
"""Waking the caller after each text would take a core from the model."""
_E5 = re.compile(r"/(multilingual-)?e5-(small|base|large)(-v2)?$")
"""These models need prefixes, but say so only in their prose."""


class ModelUnavailable(CtxkitError):
    """The embedding model cannot be found, downloaded or run."""


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Identifies the model. Vectors are cached under it, so it must change whenever they would."""

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row for each text."""


def load_embedder(
    backend: Literal["static", "onnx", "sentence-transformers"], model: str = "", *, retry: bool = False
) -> Embedder:
    """Find the model's files, downloading them on first use. The model itself is loaded by the first `embed`.

    `model` is a transformer's name on the hub or its folder. A download that failed lately is tried again only with
    `retry`. The static table ships with ctxkit.
    """
    if backend == "static":
        from ctxkit_indexers.models.static import static_embedder

        return static_embedder()
    if backend == "onnx":
        from ctxkit_indexers.models.onnx import OnnxEmbedder

        return OnnxEmbedder(model, retry=retry)
    if backend == "sentence-transformers":
        from ctxkit_indexers.models.sentence_transformers import SentenceTransformerEmbedder

        return SentenceTransformerEmbedder(model, retry=retry)
    raise UsageError(f'There is no embedding back end {backend!r}. Use "static", "onnx" or "sentence-transformers".')


class LocalModel(ABC):
    """A transformer: it is named by its content, is loaded late, and runs each text alone on some core."""

    def __init__(self, backend: str, model: str, choose: Choose, required: Collection[str], *, retry: bool) -> None:
        self._model = model
        try:
            self._files = locate(model, choose, required=required, retry=retry)
        except DownloadFailed as error:
            raise ModelUnavailable(f"The embedding model {model} {error.outcome}. {REMEDY}.") from error
        except OSError as error:
            raise ModelUnavailable(
                f"The embedding model {model} cannot be used ({first_line(error)}). "
                "Set [embeddings] model to a model's folder or to its name on huggingface.co."
            ) from error
        with self._explaining_errors():
            self._query_prefix, self._passage_prefix = self._prefixes()
            identity = json.dumps([_RECIPE, self._files.digest(), self._passage_prefix])
        self._name = (
            f"{backend}:{self._files.hub_name or 'folder'}@{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        )
        self._loading = threading.Lock()
        self._encode: Encode | None = None

    @property
    def name(self) -> str:
        return self._name

    @property
    def files(self) -> ModelFiles:
        return self._files

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row of length 1 for each text."""
        return self._embed(self._passage_prefix, texts)

    def embed_query(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._embed(self._query_prefix, texts)

    @abstractmethod
    def _load(self) -> Encode:
        """A thread-safe function from one text to its vector, which computes on the calling thread alone."""

    def _embed(self, prefix: str, texts: Sequence[str]) -> NDArray[np.float32]:
        # Tokenizers refuse the lone surrogates that stand for undecodable bytes.
        texts = [prefix + text[:_MAX_CHARACTERS].encode(errors="replace").decode() for text in texts]
        with self._explaining_errors():
            with self._loading:
                encode = self._encode = self._encode or self._load()
            vectors = np.array(_on_every_core(encode, texts or [""]), dtype=np.float32)[: len(texts)]
            if not np.isfinite(vectors).all():
                raise ValueError("its vectors are not numbers")
        vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
        return vectors

    def _config(self, name: str) -> dict[str, Any]:
        return dict(json.loads((self._files.folder / name).read_bytes())) if name in self._files.names else {}

    def _prefixes(self) -> tuple[str, str]:
        prompts = self._config(PROMPTS_FILE).get("prompts") or {}
        if not any(prompts.values()) and _E5.search(self._files.hub_name):
            return "query: ", "passage: "
        return prompts.get("query") or "", prompts.get("document") or prompts.get("passage") or ""

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The runtimes raise plain Exception and classes of their own.
            folder = self._files.folder
            remedy = (
                f"Delete {folder.parent.parent} to download it again" if self._files.hub_name else "Check its files"
            )
            raise ModelUnavailable(
                f"The embedding model {self._model} cannot be run ({first_line(error)}). "
                f"{remedy}, or set [embeddings] model to another."
            ) from error


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _on_every_core(encode: Encode, texts: Sequence[str]) -> list[NDArray[np.float32]]:
    """Never a batch: a quantised model scales a batch as a whole, so each vector would depend on its neighbours."""
    if len(texts) == 1:
        return [encode(texts[0])]
    size = min(-(-len(texts) // usable_cores()), _TEXTS_OF_A_TASK)
    pool = ThreadPoolExecutor(min(usable_cores(), len(texts)), thread_name_prefix="ctxkit-embed")
    try:
        runs = [texts[at : at + size] for at in range(0, len(texts), size)]
        return [vector for run in pool.map(lambda run: list(map(encode, run)), runs) for vector in run]
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C does not wait for the queue.

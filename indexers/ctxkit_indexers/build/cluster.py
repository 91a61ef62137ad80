"""Work on the nodes of a Ray cluster, which have ctxkit installed and none of this machine's files."""

import contextlib
import functools
import os
import pickle
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from ctxkit_indexers.build.workers import TRIES, Died, Machines, Pool, Process
from ctxkit_indexers.chunking.analysis import digest_of
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.folders import cache_folder, keep_only, take_slot
from ctxkit_indexers.models import downloads
from ctxkit_indexers.models.downloads import ModelFiles
from ctxkit_indexers.models.embedders import Embedder, LocalModel, load_embedder
from ctxkit_indexers.views.embeddings import malformed_vectors


def connected(address: str | None) -> contextlib.AbstractContextManager[Machines | None]:
    """The cluster whose head is at HOST:PORT, or None without an address."""
    if address is None:
        return contextlib.nullcontext()
    from ctxkit_indexers.build.ray_workers import cluster_at

    return cluster_at(address)


def mirror(process: Process, name: str, files: Mapping[str, bytes]) -> str:
    """Make the process's folder of this name hold these files and no others, and return its path there.

    Only the files that it lacks are sent.
    """
    folder, lacking = process.call(_keep_only, name, {path: digest_of(data) for path, data in files.items()})
    if lacking:
        process.call(_write, folder, {path: files[path] for path in lacking})
    return folder


@functools.cache
def _own_folder() -> tuple[Path, FileLock]:
    """Held until this process ends."""
    return take_slot(cache_folder() / "mirrors-1")


def _keep_only(name: str, digests: Mapping[str, bytes]) -> tuple[str, list[str]]:
    def is_current(path: str, entry: os.DirEntry[str]) -> bool:
        return entry.is_file(follow_symlinks=False) and digests.get(path) == digest_of(Path(entry).read_bytes())

    root = _own_folder()[0] / name
    root.mkdir(parents=True, exist_ok=True)
    kept = keep_only(root, is_current)
    return str(root), [path for path in digests if path not in kept]


def _write(folder: str, files: Mapping[str, bytes]) -> None:
    for path, data in files.items():
        Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, path).write_bytes(data)


class Payload:
    """The files that settings name, such as models, packed for a node that has no copy and no network."""

    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}
        self._places: dict[str, str] = {}

    def add_download(self, copy_to: Callable[[Path], object]) -> None:
        """What `copy_to` puts in a portable folder. The node finds it by the same name as this machine does."""
        with tempfile.TemporaryDirectory(prefix="ctxkit-payload-") as folder:
            copy_to(Path(folder))
            files = filter(Path.is_file, Path(folder).rglob("*"))
            self._files |= {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}

    def add_model(self, model: ModelFiles) -> str:
        """Returns the setting that names it here."""
        if model.hub_name:
            self.add_download(model.copy_to)
            return model.hub_name
        self._places[str(model.folder)] = self._add(model)
        return str(model.folder)

    def add_file(self, path: str) -> None:
        file = Path(path)
        self._places[path] = f"{self._add(ModelFiles(file.parent, (file.name,)))}/{file.name}"

    def deliver(self, process: Process) -> dict[str, str]:
        """Returns the path there of each file and folder that was added by its path here."""
        folder = mirror(process, "payload", self._files)
        process.call(_look_for_downloads_in, folder)
        return {here: f"{folder}/{place}" for here, place in self._places.items()}

    def _add(self, files: ModelFiles) -> str:
        """Named by content, as what is loaded from a path is remembered."""
        place = f"files/{files.digest()[:16]}"
        self._files |= {f"{place}/{name}": (files.folder / name).read_bytes() for name in files.names}
        return place


def _look_for_downloads_in(folder: str) -> None:
    os.environ[downloads.VARIABLE] = folder


_TEXTS_OF_A_CALL = 32
_CALLS_OF_A_BATCH = 8
"""Calls for each process. Every process waits for a batch's last call, so a batch needs many to keep them busy."""

_embedder: Embedder  # Of this process, if it is one of the cluster's.


class ClusterEmbedder:
    """Runs another embedder's model in a cluster's processes."""

    def __init__(self, embedder: Embedder, cluster: Machines) -> None:
        self.name = embedder.name
        self.batch_size = _TEXTS_OF_A_CALL * _CALLS_OF_A_BATCH * cluster.cpus
        self._embedder, self._cluster = embedder, cluster
        self._pool: Pool | None = None

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        pool = self._pool = self._pool or Pool(self._cluster, self._cluster.cpus, _installer(self._embedder))
        runs = (texts[at : at + _TEXTS_OF_A_CALL] for at in range(0, len(texts), _TEXTS_OF_A_CALL))
        futures = [pool.submit(partial(_embed_in, run), TRIES) for run in runs]
        try:
            parts = [future.result() for future in futures]
        except Died as death:
            raise CtxkitError(
                f"{TRIES} processes in a row died while embedding, perhaps for lack of memory. "
                "Start the nodes with fewer CPUs, then run again: finished work is kept."
            ) from death
        try:
            return np.concatenate(parts)
        except ValueError as error:
            raise malformed_vectors(self.name) from error

    def close(self) -> None:
        if self._pool:
            self._pool.close()


def _installer(embedder: Embedder) -> Callable[[Process], None]:
    """A built-in model travels as its files, and a user's object as a pickle."""
    if not isinstance(embedder, LocalModel):
        return partial(_send_object, embedder)
    payload = Payload()
    model = payload.add_model(embedder.files)
    return lambda process: process.call(_load, embedder.name, payload.deliver(process).get(model, model))


def _send_object(embedder: Embedder, process: Process) -> None:
    try:
        process.call(_use_embedder, embedder)
    except pickle.PicklingError as error:
        raise UsageError(f"the embedder {embedder.name} cannot be pickled for a cluster. Index without one.") from error


def _embed_in(texts: Sequence[str], process: Process) -> NDArray[np.float32]:
    return process.call(_embed, texts)


def _load(name: str, model: str) -> None:
    backend: Any = name.partition(":")[0]
    _use_embedder(load_embedder(backend, model))
    if _embedder.name != name:
        raise CtxkitError(f"the model is {_embedder.name}, not {name}. If its files were changing, run again.")


def _use_embedder(embedder: Embedder) -> None:
    global _embedder
    _embedder = embedder


def _embed(texts: Sequence[str]) -> NDArray[np.float32]:
    if isinstance(_embedder, LocalModel):  # Given several texts it takes every core, and this process has one.
        return np.concatenate([_embedder.embed([text]) for text in texts])
    return _embedder.embed(texts)

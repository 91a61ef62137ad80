"""A Ray cluster's CPUs as processes for a pool. The one module that imports Ray."""

import contextlib
import hashlib
import importlib.metadata
import importlib.util
import logging
import os
import pickle
import re
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ctxkit_indexers.build.workers import Arguments, Died, Process, T
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.store.version import index_version

_ADDRESS = re.compile(r"(?:\[(?P<ipv6>[0-9A-Fa-f:.]+)\]|(?P<host>[\w.-]+)):(?P<port>[0-9]{1,5})", re.ASCII)
_ANSWER_SECONDS = 5
_ROOM_SECONDS = 120
"""How long to wait for a first process. While one runs, the others may wait for ever."""
_PACKAGES = ("ctxkit", "ctxkit_indexers", "ctxkit_evals")
_DISTRIBUTIONS = ("ctxkit", "onnxruntime", "tokenizers")
_INSTALL = "Install the same versions of these and of the tree-sitter packages on every node."
_OUTWARD = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
_LOOPBACK = ("127.0.0.1:", "localhost:", "[::1]:")

_connection = threading.Lock()
"""Ray has one connection for the whole process."""


@contextlib.contextmanager
def cluster_at(address: str) -> Iterator["Cluster"]:
    """The cluster whose head is at HOST:PORT, once every node has been checked."""
    _check_reachable(address)
    ray = _import_ray(address)
    with _connection, contextlib.nullcontext() if _is_joined(ray, address) else _joined(ray, address):
        cluster = Cluster(ray, address)
        cluster.check_nodes()
        yield cluster


class Cluster:
    def __init__(self, ray: Any, address: str) -> None:
        self.ray, self._address, self._installed = ray, address, installed()
        self._nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
        self._actors = ray.remote(_actor_class())
        self.running: set[Process] = set()
        self._last_running = time.monotonic()
        if not self._nodes:
            raise CtxkitError(f"the Ray cluster at {address} has no CPUs. Add a node with `ray start --address`.")

    @property
    def cpus(self) -> int:
        return sum(int(node["Resources"]["CPU"]) for node in self._nodes)

    def start(self) -> Process:
        return _Actor(self, self._actors.options(num_cpus=1, scheduling_strategy="SPREAD").remote())

    def check_nodes(self) -> None:
        """Each process is checked too, but a wrong node should fail every run, and not only those that reach it."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        on_each = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in self._nodes)
        with contextlib.ExitStack() as stack:
            actors = [_Actor(self, self._actors.options(num_cpus=0, scheduling_strategy=on).remote()) for on in on_each]
            for actor in actors:
                stack.callback(actor.end)
            for actor in actors:
                with contextlib.suppress(Died):  # A node that has just left is given no work.
                    actor.wait_until_ready()

    def admit(self, process: Process, node: str, found: str) -> None:
        if found != self._installed:
            has = f"another ctxkit ({found}) than this machine ({self._installed})" if found else "no ctxkit"
            raise CtxkitError(f"the Ray node {node} has {has}. {_INSTALL}")
        self.running.add(process)

    def dismiss(self, process: Process) -> None:
        self._last_running = time.monotonic()
        self.running.discard(process)

    def check_for_room(self, since: float) -> None:
        if not self.running and time.monotonic() - max(since, self._last_running) > _ROOM_SECONDS:
            raise CtxkitError(
                f"the Ray cluster at {self._address} has had no free CPU for {_ROOM_SECONDS} s. "
                "See `ray status`, then run again: finished work is kept."
            )


class _Actor:
    def __init__(self, cluster: Cluster, handle: Any) -> None:
        self._cluster, self._ray, self._handle = cluster, cluster.ray, handle
        self._ended, self.node = False, ""

    def call(self, function: Callable[[*Arguments], T], /, *arguments: *Arguments) -> T:
        try:
            answer = self._handle.call.remote(function, *arguments)
        except TypeError as error:
            raise pickle.PicklingError(error) from error
        result: T = self._result(answer)
        return result

    def wait_until_ready(self) -> None:
        if self in self._cluster.running:
            self.call(int)
            return
        since, answer = time.monotonic(), self._handle.describe.remote()
        self.node, found = self._result(answer, lambda: self._cluster.check_for_room(since))
        self._cluster.admit(self, self.node, found)

    def end(self) -> None:
        self._ended = True
        self._cluster.dismiss(self)
        self._ray.kill(self._handle)

    def _result(self, answer: Any, while_waiting: Callable[[], None] = lambda: None) -> Any:
        errors = self._ray.exceptions
        while not self._ray.wait([answer], timeout=0.5)[0]:
            if self._ended:
                raise Died
            while_waiting()
        try:
            return self._ray.get(answer)
        except errors.RayTaskError as error:
            if isinstance(error.cause, CtxkitError):
                error.cause.args = (f"on the Ray node {self.node}: {error.cause}",)
                raise error.cause from None
            cause = " ".join(str(error.cause).split())[-300:].rstrip(".")
            raise CtxkitError(
                f"the Ray node {self.node} failed ({type(error.cause).__name__}: {cause}). "
                "Check its disk, and that your own classes are installed there."
            ) from error
        except errors.RayError as error:  # The process, its node or its answer is lost.
            raise Died from error


def _actor_class() -> type:
    """Local, so that it is sent whole, and runs even on a node that lacks ctxkit."""

    class CtxkitWorker:
        def describe(self) -> tuple[str, str]:
            import importlib
            import socket

            address = importlib.import_module("ray.util").get_node_ip_address()
            node = f"{socket.gethostname()} ({address})"
            try:
                return node, importlib.import_module("ctxkit_indexers.build.ray_workers").installed()
            except ImportError as error:
                return node, "" if error.name == "ctxkit_indexers" else str(error)

        def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
            return function(*arguments)

    return CtxkitWorker


def installed() -> str:
    """Differs where results could: a checkout changes without a new version, so the code itself is compared."""
    code = hashlib.sha256()
    for spec in filter(None, map(importlib.util.find_spec, _PACKAGES)):
        home = Path(str(spec.origin)).parent
        for name in sorted(file.relative_to(home).as_posix() for file in home.rglob("[!.]*")):
            if name.endswith((".py", ".scm", ".json")):
                code.update(name.encode() + (home / name).read_bytes().replace(b"\r\n", b"\n"))
    versions = ", ".join(f"{name} {_version_of(name)}" for name in _DISTRIBUTIONS)
    return f"{versions}, code {code.hexdigest()[:8]}, parsers {index_version()}"


def _version_of(distribution: str) -> str:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return "absent"


def _check_reachable(address: str) -> None:
    """Ray itself retries a dead address for minutes."""
    match = _ADDRESS.fullmatch(address) if isinstance(address, str) else None
    if not match or not 0 < int(match["port"]) < 2**16:
        raise UsageError(
            f"{address!r} is not a Ray address. Give the head's HOST:PORT, as `ray start --head` prints it."
        )
    if importlib.util.find_spec("ray") is None:
        raise CtxkitError("""a cluster needs Ray. In ctxkit's folder, run `pip install ".[ray]"`.""")
    try:
        socket.create_connection((match["ipv6"] or match["host"], int(match["port"])), _ANSWER_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise CtxkitError(
            f"no Ray cluster answers at {address} ({getattr(error, 'strerror', None) or error}). "
            "Check the address, or start one with `ray start --head`."
        ) from None


def _import_ray(address: str) -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")  # Under `uv run`, Ray would upload the current folder.
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "1")  # Something has just answered: it is Ray or it is not.
    with contextlib.ExitStack() as stack:
        # Ray would swap a loopback address for the outward one, which it finds by a socket to a public host.
        if address.startswith(_LOOPBACK) and _OUTWARD not in os.environ:
            os.environ[_OUTWARD] = "0"
            stack.callback(os.environ.pop, _OUTWARD)  # It is read on import, and would break a child's `ray start`.
        import ray

    return ray


def _is_joined(ray: Any, address: str) -> bool:
    """A program that uses Ray itself keeps its connection."""
    if ray.is_initialized() and (current := ray.get_runtime_context().gcs_address) != address:
        raise UsageError(f"this process is connected to the Ray cluster at {current}. Name that, or call ray.shutdown.")
    return bool(ray.is_initialized())


@contextlib.contextmanager
def _joined(ray: Any, address: str) -> Iterator[None]:
    from ray.job_config import JobConfig

    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        try:
            # Otherwise nodes import from this process's current folder, which may be the repository being indexed.
            ray.init(address, job_config=JobConfig(_client_job=True), log_to_driver=False, logging_level=logging.ERROR)
        except ray.exceptions.AuthenticationError as error:
            raise CtxkitError(
                f"this machine lacks the token of the Ray cluster at {address}. Copy the head's ~/.ray/auth_token "
                "here, or set RAY_AUTH_MODE=disabled if the cluster was started so."
            ) from error
        except Exception as error:  # Ray raises built-in errors and classes of its own.
            cause = re.split(r"\.\s|\n", str(error.__cause__ or error))[0][:300].rstrip(".")
            raise CtxkitError(
                f"the Ray cluster at {address} cannot be joined ({cause}). Give the port that `ray start --head` "
                "printed, and run ctxkit on one of the nodes, with the same Ray and Python."
            ) from error
        yield
    finally:
        ray.shutdown()
        if on_sigterm is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)

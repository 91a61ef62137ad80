"""Any program as a provider. docs/tasks-and-providers.md defines the protocol."""

import contextlib
import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from ctxkit import CtxkitError, UsageError
from ctxkit_evals.providers.corpus import Corpus
from ctxkit_evals.providers.product import CtxkitConfig, Lease
from ctxkit_evals.records import Context, ProviderSpec, Region
from ctxkit_indexers.system import end_with_children

# JSON lines to and from a child process that may crash, hang or print noise.

_PARTING_SECONDS = 2
_TAIL_BYTES = 2000


class Channel:
    def __init__(self, name: str, command: Sequence[str], timeout: float) -> None:
        self._name, self._timeout = name, timeout
        self._requests = 0
        self._noise = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - it lives until `close`
        try:
            # In a session of its own, so that what it starts can be ended with it.
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._noise, start_new_session=True
            )
        except OSError as error:
            self._noise.close()
            raise UsageError(f"provider {name}: cannot run {command[0]} ({error.strerror}). Check it.") from error
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout

    @property
    def is_open(self) -> bool:
        return not self._noise.closed

    def ask(self, request: Mapping[str, object], count: Callable[[str], int]) -> dict[str, Any]:
        """The reply. Until it comes, the program may have texts counted."""
        self._requests += 1
        late = threading.Event()

        def give_up() -> None:
            late.set()
            end_with_children(self._process)

        watchdog = threading.Timer(self._timeout, give_up)
        watchdog.start()
        try:
            with contextlib.suppress(OSError):
                self._send({"id": self._requests, **request})
                while (message := self._receive()) is not None:
                    if not isinstance(message.get("count"), str):
                        return message
                    self._send({"id": self._requests, "tokens": count(message["count"])})
        finally:
            watchdog.cancel()
        said = self._last_words()
        self.close()
        if late.is_set():
            remedy = 'Raise `timeout`, or check that replies are flushed and carry the request\'s "id".'
            raise CtxkitError(f"provider {self._name} gave no reply in {self._timeout:g} s.{said} {remedy}")
        raise CtxkitError(f"provider {self._name} ended with status {self._process.returncode} and no reply.{said}")

    def close(self) -> None:
        if not self.is_open:
            return
        with contextlib.suppress(OSError):
            self._input.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_PARTING_SECONDS)
        end_with_children(self._process)
        self._process.wait()
        self._output.close()
        self._noise.close()

    def _send(self, message: Mapping[str, object]) -> None:
        self._input.write(json.dumps(message, default=str).encode() + b"\n")
        self._input.flush()

    def _receive(self) -> dict[str, Any] | None:
        for line in self._output:
            with contextlib.suppress(ValueError, RecursionError):
                message = json.loads(line[max(line.find(b"{"), 0) :])  # Noise may lack its newline.
                if isinstance(message, dict) and message.get("id") == self._requests:
                    return message
            os.write(self._noise.fileno(), line)
        return None

    def _last_words(self) -> str:
        self._noise.seek(max(os.fstat(self._noise.fileno()).st_size - _TAIL_BYTES, 0))
        lines = self._noise.read().decode(errors="replace").strip().splitlines()
        return f" It last said: {lines[-1]}" if lines else ""


_VERSION = 1


class _Reply(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    id: int
    error: str = ""
    unindexed: frozenset[str] = frozenset()
    text: str | None = None
    spans: tuple[Region, ...] = ()
    ranked: tuple[Region, ...] | None = None
    warnings: tuple[str, ...] = ()


class ProgramProvider:
    """A program that has crashed or hung fails that one request, and is started again for the next."""

    def __init__(self, name: str, spec: ProviderSpec, config: CtxkitConfig) -> None:
        self._name, self._spec, self._lease = name, spec, Lease(config)
        self._channel: Channel | None = None
        self._prepared: _Reply | None = None

    def prepare(self, root: Path) -> None:
        self._lease.move_to(root)
        self._corpus, self._prepared = Corpus(self._lease), None
        self._ready()

    def provide(self, query: str, budget: int) -> Context:
        prepared = self._ready()
        reply = self._ask({"op": "provide", "query": query, "budget": budget})
        warnings = (*prepared.warnings, *reply.warnings)
        if reply.text is not None:
            return Context(reply.text, reply.spans, reply.ranked or reply.spans, prepared.unindexed, warnings)
        if reply.ranked is None:
            raise CtxkitError(f'provider {self._name} gave nothing. Reply with "ranked", or with "text" and "spans".')
        ranked = list(dict.fromkeys(map(self._corpus.widened, reply.ranked))) if self._spec.widen else reply.ranked
        if ranked and not any(self._corpus.text_of(region.path).lines for region in ranked):
            warnings += (f"no ranked path can be read, such as {ranked[0].path}. Give paths from the root, with /.",)
        context = self._corpus.filled(ranked, budget, prepared.unindexed)
        return replace(context, warnings=(*warnings, *context.warnings))

    def close(self) -> None:
        if self._channel:
            self._channel.close()
        self._lease.close()

    def _ready(self) -> _Reply:
        if not (self._channel and self._channel.is_open):
            self._channel, self._prepared = Channel(self._name, self._spec.command, self._spec.timeout), None
        if self._prepared is None:
            corpus = {"root": str(self._corpus.root), "files": list(self._corpus.paths)}
            self._prepared = self._ask({"op": "prepare", "version": _VERSION, "options": self._spec.options, **corpus})
        return self._prepared

    def _ask(self, request: Mapping[str, object]) -> _Reply:
        assert self._channel
        try:
            reply = msgspec.convert(self._channel.ask(request, self._corpus.tokenizer.count), _Reply)
        except msgspec.ValidationError as error:
            raise CtxkitError(
                f"provider {self._name} gave a bad reply: {error}. See docs/tasks-and-providers.md."
            ) from error
        if reply.error:
            raise CtxkitError(f"provider {self._name} failed: {reply.error}")
        return reply

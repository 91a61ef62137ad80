"""One model's folder among a run's results. Each reply is kept as it comes, so that no prompt is paid for twice."""

import os
import re
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import msgspec

from ctxkit.agent.chat import Chat, ContextOverflow
from ctxkit_evals.experiments.results import digest, read_lines, take_lock
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.models.tokenizers import load_tokenizer

VERSION = 1
"""Of every file that answering, sweeping and ragas write."""

OVERFLOW = "context overflow"
NO_ANSWER = "out of tokens before answering"

_THOUGHTS = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)
_LEAST_TOKEN_RATIO = 0.5  # No tokenizer is twice as thrifty as ours: below this, the server has cut the prompt.
_SHORTEST_CUT = 1000  # tokens; no server's window is smaller by default


class Reply(msgspec.Struct, frozen=True):
    text: str
    problem: str = ""
    """Why the text cannot be graded."""


class _StoredReply(msgspec.Struct, frozen=True):
    version: int
    key: str = ""
    text: str = ""


class Replies:
    def __init__(self, results: Path, chat: Chat, *, max_tokens: int, jobs: int = 1) -> None:
        self.model, self.max_tokens = chat.model, max_tokens
        # The digest keeps apart names that differ only in case or punctuation.
        name = re.sub(r"[^A-Za-z0-9.]+", "-", chat.model)[-60:].strip(".-")
        self.folder = results / "answers" / f"{name}-{digest(chat.model)[:6]}"
        self._chat = chat
        self._tokenizer, _ = load_tokenizer()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._claim = take_lock(
            self.folder / "replies.lock", f"another command is writing to {self.folder}. Wait for it."
        )
        try:
            self._known = _read(self.folder / "replies.jsonl")
            self._file = (self.folder / "replies.jsonl").open("ab", buffering=0)
        except BaseException:
            self._claim.release()
            raise
        self._writing = threading.Lock()
        self._pool = ThreadPoolExecutor(jobs) if jobs > 1 else None

    def to(self, prompt: str, schema: Mapping[str, object] | None = None) -> Reply:
        """A problem is not kept, so that it is tried again once the user has mended its cause."""
        key = digest(prompt, self.max_tokens, schema)
        if key not in self._known:
            try:
                reply = self._chat.reply(
                    [{"role": "user", "content": prompt}], max_tokens=self.max_tokens, schema=schema
                )
            except ContextOverflow:
                return Reply("", OVERFLOW)
            if self._was_cut(prompt, reply.prompt_tokens):
                return Reply("", OVERFLOW)
            text = _THOUGHTS.sub("", reply.text).strip()
            if reply.cut_short and not text:
                return Reply("", NO_ANSWER)
            with self._writing:
                self._file.write(msgspec.json.encode(_StoredReply(VERSION, key, text)) + b"\n")
                self._known[key] = text
        return Reply(self._known[key])

    def to_each(self, prompts: Sequence[str]) -> list[Reply]:
        distinct = list(dict.fromkeys(prompts))
        said = dict(zip(distinct, (self._pool.map if self._pool else map)(self.to, distinct), strict=True))
        return [said[prompt] for prompt in prompts]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._file.close()
        self._claim.release()

    def _was_cut(self, prompt: str, read: int | None) -> bool:
        """Some servers drop what does not fit, and say so only through their count."""
        sent = self._tokenizer.count(prompt)
        return bool(read and sent > _SHORTEST_CUT and read < _LEAST_TOKEN_RATIO * sent)


def _read(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    known = {}
    for stored in read_lines(path, _StoredReply):
        if stored.version != VERSION:
            raise UsageError(f"{path} is of version {stored.version}, but this ctxkit reads {VERSION}. Move it away.")
        known[stored.key] = stored.text
    os.truncate(path, path.read_bytes().rfind(b"\n") + 1)  # A killed command may have left half a line.
    return known

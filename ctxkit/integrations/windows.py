"""What the agent adapters share. A framework keeps the history, and hands over all of it before each request.

The window sees that history as items of the Responses API. A framework with messages of its own gives stand-ins for
them, and gets the originals back, so nothing is lost in translation.
"""

import hashlib
import threading
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ctxkit.api.repository import Repository
from ctxkit.api.tools import Tools
from ctxkit.arguments import one_of
from ctxkit.integrations.extras import issue_warnings
from ctxkit.memory.api import Memory
from ctxkit.window import Window
from ctxkit.window.messages import Native, plain
from ctxkit.window.settings import texts

_STYLE = "openai-responses"
_MOST_WINDOWS = 32
_SUPPLIED = "[The window supplies this result.]"
"""A tool is not told which conversation calls it, so the window's own tools are answered when it reads the call."""


class Windows:
    """A window for each conversation, found by its history. One that is not found is made again from that history."""

    def __init__(
        self, repo: Repository, limit: int, memory: Memory | None, tools: Collection[str] | None, window: dict[str, Any]
    ) -> None:
        self._tools, self._rules = Tools(repo, memory=memory), texts(window.get("rules", ()), "rules")
        self._settings = {**window, "limit": limit, "style": _STYLE, "repo": repo, "memory": memory}
        offered = {each["name"]: each for each in self._tools.schemas(_STYLE)}
        own = Window(**self._settings, tools=[*offered.values()]).tools[len(offered) :]
        unfit = {"window_cleared", *(() if memory else ("remember", "recall"))}
        names = [name for name in offered if name not in unfit] if tools is None else texts(list(tools), "tools")
        for name in names:
            one_of(name, "tool", tuple(offered))
        self.schemas: list[Native] = [*(offered[name] for name in names), *own]
        self._own = {each["name"] for each in own}
        self._lock = threading.Lock()
        self._idle: list[tuple[list[Native], dict[str, Any], Window]] = []

    def call(self, name: str, arguments: Any) -> str:
        return _SUPPLIED if name in self._own else self._tools.call(name, arguments)

    def build(self, instructions: str, tools: list[Native], history: Sequence[Any]) -> tuple[str, list[Native]]:
        """What to add to the agent's instructions, and the items to send."""
        items = plain(history)
        others = [tool for tool in tools if tool.get("name") not in self._own]
        settings = {**self._settings, "rules": [instructions, *self._rules], "tools": others}
        seen, window = self._take(items, settings)
        calls = {item["call_id"]: item for item in items if item.get("type") == "function_call"}
        waiting: list[Native] = []
        for item in items[seen:]:
            call = calls.get(item.get("call_id"), {})
            if item.get("type") == "function_call_output" and call.get("name") in self._own:
                window.add(waiting)
                waiting, item = [], {**item, "output": getattr(window, call["name"])(call["arguments"])}
            waiting.append(item)
        window.add(waiting)
        request = window.build()
        with self._lock:
            self._idle = [*self._idle, (items, settings, window)][-_MOST_WINDOWS:]
        issue_warnings(request.report.warnings)
        return request["instructions"].removeprefix(instructions).strip(), request["input"]

    def _take(self, items: list[Native], settings: dict[str, Any]) -> tuple[int, Window]:
        """The window that has seen the longest start of this history, and how long that is."""
        with self._lock:
            found = [(len(seen), at) for at, (seen, _, _) in enumerate(self._idle) if seen == items[: len(seen)]]
            if not found:
                return 0, Window(**settings)
            seen, before, window = self._idle.pop(max(found)[1])
        if before != settings:
            state, window = window.state(), Window(**settings)
            window.restore(state)
        return len(seen), window


@dataclass(frozen=True, slots=True)
class Chosen:
    original: Any
    """None for a message that the window wrote."""
    text: str | None = None
    """That message, or what now stands for a result."""
    keeps_attachments: bool = False


def chosen(history: Sequence[tuple[Any, list[Native]]], sent: Sequence[Native]) -> Iterator[Chosen]:
    """The originals behind the items to send. One that has no stand-in is always kept, in its place."""
    passed = 0
    for item in sent:
        if (place := item.get("place")) is None:
            yield Chosen(None, item["content"])
        elif place >= passed:
            yield from (Chosen(original) for original, items in history[passed:place] if not items)
            (original, items), passed, output = history[place], place + 1, item.get("output")
            if output is None or output == items[0]["output"]:
                yield Chosen(original)
            else:
                yield Chosen(original, output) if isinstance(output, str) else Chosen(original, output[0]["text"], True)
    yield from (Chosen(original) for original, items in history[passed:] if not items)


def numbered(history: Sequence[tuple[Any, list[Native]]]) -> list[Native]:
    return [{**item, "place": place} for place, (_, items) in enumerate(history) for item in items]


def said(role: str, text: str, attachments: Sequence[Native] = ()) -> Native:
    text = text if text.strip() else "[empty]"
    return {"role": role, "content": [{"type": "input_text", "text": text}, *attachments]}


def reasoned(text: str) -> Native:
    return {"type": "reasoning", "summary": [{"text": text}]}


def called(call_id: str, name: str, arguments: str) -> Native:
    return {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}


def returned(call_id: str, text: str, attachments: Sequence[Native] = ()) -> Native:
    output = [{"type": "input_text", "text": text}, *attachments] if attachments else text
    return {"type": "function_call_output", "call_id": call_id, "output": output}


def attached(is_image: bool, content: str) -> Native:
    """An image counts the same at any size, but two must not look alike. A file is counted by its size."""
    if is_image:
        return {"type": "input_image", "file_id": hashlib.sha256(content.encode()).hexdigest()}
    return {"type": "input_file", "file_data": content}


def offered(name: str, description: str | None, parameters: Any) -> Native:
    return {"type": "function", "name": name, "description": description or "", "parameters": parameters}

"""Neutral messages, and the interface of the adapters that translate them to and from a provider's format."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ctxkit.window.records import Request
from ctxkit_indexers.errors import UsageError

Native = dict[str, Any]
"""JSON in a provider's own format. Only that format's adapter looks inside."""
Role = Literal["system", "user", "assistant", "result"]
Count = Callable[[str], int]

_BASE64_PER_TOKEN = 16


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As JSON, unless the model wrote something else."""


@dataclass(frozen=True, slots=True)
class Part:
    """A piece of a message's content. A "document" is an attachment given as text, and a "file" any other."""

    kind: Literal["text", "reasoning", "image", "document", "file", "other"]
    text: str
    """What is counted. For an attachment, a placeholder such as `[image]`."""
    attachment: Native | None = None


@dataclass(frozen=True, slots=True)
class Message:
    """The smallest piece of a conversation that can be cut alone: one turn of a speaker, or one tool's result."""

    native: Native
    """What is stored and sent back, so that signatures and unknown fields survive. It may wrap several items."""
    role: Role
    parts: tuple[Part, ...] = field(default=(), compare=False)
    calls: tuple[ToolCall, ...] = field(default=(), compare=False)
    call_id: str = field(default="", compare=False)
    """The call that a result answers."""
    extras: tuple[str, ...] = field(default=(), compare=False)
    """Further fields that the model is sent, such as a speaker's name."""

    @property
    def text(self) -> str:
        """All that can be searched and read back: everything but the reasoning."""
        texts = [part.text for part in self.parts if part.kind != "reasoning"]
        return "\n".join([*texts, *(f"{call.name}({call.arguments})" for call in self.calls)])

    @property
    def prose(self) -> str:
        return "\n".join(part.text for part in self.parts if part.kind == "text")

    @property
    def attachments(self) -> list[Part]:
        return [part for part in self.parts if part.attachment is not None]

    @property
    def has_reasoning(self) -> bool:
        return any(part.kind == "reasoning" for part in self.parts)


@dataclass(frozen=True, slots=True)
class ToolSchema:
    name: str
    parameters: Any
    """The JSON Schema of its arguments."""
    definition: Mapping[str, Any]
    """All that the model is told of it. A checkpoint keeps the digest, to notice a change."""


class MessageFormat(ABC):
    """The adapter of one API. A method may raise `KeyError`, `TypeError` or `AttributeError` for malformed input."""

    name: str
    """The `style` that users give, and that a stored window records."""

    # The tokens that the provider adds: to open the reply, around a message and a call, and to explain tool use.
    reply_tokens = 3
    message_tokens = 4
    call_tokens = 8
    tool_prompt_tokens = 0

    tokenizer_margin = 0.0
    """The share to add to counts made with the default tokenizer, if the provider's own is another."""
    image_tokens = 1600
    shortest_cached_prefix = 1024
    needs_unique_call_ids = False
    moved_reasoning_warning = ""
    """What to tell the user when a request changes what precedes a piece of reasoning."""

    @abstractmethod
    def accept(self, items: Sequence[Any]) -> list[Message]:
        """The items of one `Window.add`, checked and made fit to be sent back. They may be split or grouped."""

    @abstractmethod
    def recognises(self, item: Native) -> bool:
        """Whether an item of a transcript whose format is unknown could be in this one."""

    @abstractmethod
    def read(self, native: Native) -> Message:
        """The neutral form of a `Message.native`, or of an item that this format recognises."""

    def text_message(self, role: Literal["system", "user"], text: str) -> Native:
        return {"role": role, "content": text}

    @abstractmethod
    def result(self, call_id: str, output: Any, error: bool) -> Native:
        """An item for `accept`, from a tool's output."""

    @abstractmethod
    def with_output(self, result: Message, text: str, attachments: Sequence[Native]) -> Native:
        """The same result with other content."""

    @abstractmethod
    def render(self, system: str, tools: Sequence[Native], messages: Sequence[Message], shared: int) -> Request:
        """The request with its cache marks, all copied. The first `shared` messages were in the request before."""

    def cache_ttl(self, items: Sequence[Any], before: str) -> str:
        """The cache's lifetime: the longest of `before` and those that these messages or tools ask for."""
        return before

    def set_cache_ttl(self, request: Request, ttl: str) -> None:  # noqa: B027 (most formats have no marks)
        """Give the marks that `render` made the lifetime that the user asked for."""

    @abstractmethod
    def write_tool(self, name: str, description: str, parameters: Mapping[str, Any]) -> Native: ...

    @abstractmethod
    def read_tool(self, schema: Mapping[str, Any]) -> ToolSchema | None:
        """None if the schema is not a named tool of this format."""

    def accept_tool(self, schema: Native) -> Native:
        """A user's schema, checked and made fit to be sent."""
        return schema

    @abstractmethod
    def usage(self, response: Native) -> dict[str, int] | None:
        """Tokens by price: "input", "output", "cached" and "cache_write". None for another format's response."""


@dataclass(frozen=True, slots=True)
class Meter:
    """Counts tokens, with the framing that a format puts around the content."""

    format: MessageFormat
    count: Count
    image_tokens: int

    def message(self, message: Message) -> int:
        format, count = self.format, self.count
        tokens = format.message_tokens + sum(map(self._part, message.parts))
        tokens += sum(format.call_tokens + count(c.id) + count(c.name) + count(c.arguments) for c in message.calls)
        if message.call_id:
            tokens += count(message.call_id)
        return tokens + sum(1 + count(extra) for extra in message.extras)

    def system(self, text: str) -> int:
        return self.format.reply_tokens + self.message(self.format.read(self.format.text_message("system", text)))

    def tools(self, tools: Sequence[Native]) -> int:
        return self.format.tool_prompt_tokens + self.count(json.dumps(tools, ensure_ascii=False)) if tools else 0

    def _part(self, part: Part) -> int:
        match part.kind:
            case "image":
                return self.image_tokens
            case "file":
                return max(self.image_tokens, len(json.dumps(part.attachment)) // _BASE64_PER_TOKEN)
            case "document":
                return self.count(json.dumps(part.attachment, ensure_ascii=False))
        return self.count(part.text)


def plain(value: Any) -> Any:
    """A copy made of JSON's types. SDK objects are unpacked."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict | Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True, by_alias=True, warnings=False)
    raise UsageError(f"a message cannot hold a {type(value).__name__}. Give dicts, lists, text or the SDK's objects.")

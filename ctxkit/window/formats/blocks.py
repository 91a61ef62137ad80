"""What the formats share whose messages are a `role` and a `content` of typed blocks."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

from ctxkit.window.messages import Message, MessageFormat, Native, Part, Role, plain
from ctxkit_indexers.errors import UsageError

THINKING = ("thinking", "redacted_thinking")
_ROLES = ("system", "developer", "user", "assistant", "tool")
_CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")


class BlockFormat(MessageFormat):
    # Gateways pass Anthropic's thinking blocks through in OpenAI's format too.
    moved_reasoning_warning = (
        "what precedes some thinking blocks has changed. If the model checks that, set "
        'thinking.block_binding.prefix_mismatch_behavior to "drop_block".'
    )

    @abstractmethod
    def split(self, message: Native) -> list[Native]:
        """The message as it may be sent back, with each tool result apart. Empty if it says nothing."""

    def accept(self, items: Sequence[Any]) -> list[Message]:
        return [message for item in items for message in self._accept_one(item)]

    def _accept_one(self, item: Any) -> list[Message]:
        native = plain(item)
        if not isinstance(native, dict) or (role := native.get("role")) not in _ROLES:
            raise UsageError(f"a message is text, or has a role out of {', '.join(_ROLES)}. Got {str(item)[:80]!r}.")
        try:
            if not self.recognises(native):
                raise UsageError(
                    f"this message is in another provider's format than {self.name}'s. Check the window's style."
                )
            messages = [self.read(piece) for piece in self.split(unmarked(native))]
        except (KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"this {role} message is not in {self.name}'s format ({error!r}). Mend it.") from None
        if not messages and role == "user":
            raise UsageError("a user's message cannot be empty. Give it some text.")
        return messages


def role_of(message: Native) -> Role:
    role: Role = message["role"]
    return role if role in ("user", "assistant") else "system"


def blocks_of(holder: Native) -> list[Native]:
    content = holder.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def parts_of(blocks: Iterable[Native]) -> tuple[Part, ...]:
    return tuple(map(_part, blocks))


def content_of(text: str, attachments: Sequence[Native]) -> str | list[Native]:
    return [{"type": "text", "text": text}, *attachments] if attachments else text


def without_blank_text(blocks: Iterable[Native]) -> list[Native]:
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]


def check_is_text(blocks: Iterable[Native], rule: str) -> None:
    if other := next((block["type"] for block in blocks if block["type"] != "text"), None):
        raise UsageError(f"{rule}. Add the {other} block after the results, in a user's message.")


def unmarked(block: Native) -> Native:
    """Without the caller's cache breakpoints, which would add up to more than a request may have."""
    kept = without(block, *_CACHE_MARKS)
    if isinstance(kept.get("content"), list):
        kept["content"] = [unmarked(inner) if isinstance(inner, dict) else inner for inner in kept["content"]]
    return kept


def without(fields: Native, *names: str) -> Native:
    return {name: value for name, value in fields.items() if name not in names}


def token_count(usage: Any, name: str) -> int | None:
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int) and count >= 0 else None


def openai_usage(read: int | None, written: int | None, details: Any) -> dict[str, int] | None:
    """Both of OpenAI's APIs count cached tokens within the input."""
    if read is None or written is None:
        return None
    cached, stored = token_count(details, "cached_tokens") or 0, token_count(details, "cache_write_tokens") or 0
    return {"input": max(read - cached - stored, 0), "output": written, "cached": cached, "cache_write": stored}


def is_attachment(block: object) -> bool:
    """Whether it is an image or a file in any format. A tool's own data, such as `{"type": "file"}`, is not."""
    match block:
        case {"type": "image" | "document", "source": {"type": str()}} | {"type": "input_image" | "input_file"}:
            return True
        case {"type": "image_url" | "file" | "input_audio" as kind, **fields}:
            return isinstance(fields.get(kind), dict)
    return False


def _part(block: Native) -> Part:
    match kind := block["type"]:
        case "text":
            return Part("text", "" + block["text"])  # Anything but text fails now, and not in some later build.
        case "thinking":
            return Part("reasoning", block.get("thinking", ""))
        case "image" | "image_url":
            return Part("image", f"[{kind}]", block)
        case "document" | "file" | "input_audio":
            source = block.get("source")
            is_text = isinstance(source, dict) and source.get("type") in ("text", "content")
            return Part("document" if is_text else "file", f"[{kind}]", block)
    return Part("reasoning" if kind in THINKING else "other", json.dumps(block, ensure_ascii=False))

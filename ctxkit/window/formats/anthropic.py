"""Anthropic's Messages API."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ctxkit.window.formats.blocks import (
    THINKING,
    BlockFormat,
    blocks_of,
    check_is_text,
    content_of,
    parts_of,
    role_of,
    token_count,
    unmarked,
    without,
    without_blank_text,
)
from ctxkit.window.messages import Message, Native, ToolCall, ToolSchema, plain
from ctxkit.window.records import Request
from ctxkit_indexers.errors import UsageError

_FOREIGN_BLOCKS = ("image_url", "input_audio", "input_text", "input_image", "input_file")
_UNMARKABLE = (*THINKING, "fallback", "mcp_tool_listing")


class AnthropicMessages(BlockFormat):
    name = "anthropic"
    # The highest that Anthropic documents for any of its models, since a window is not told which one it serves.
    tool_prompt_tokens = 804
    image_tokens = 4784
    shortest_cached_prefix = 4096
    tokenizer_margin = 0.35
    needs_unique_call_ids = True

    def recognises(self, item: Native) -> bool:
        has_foreign_block = any(block["type"] in _FOREIGN_BLOCKS for block in blocks_of(item))
        return not (has_foreign_block or item["role"] == "tool" or item.get("tool_calls"))

    def split(self, message: Native) -> list[Native]:
        blocks = without_blank_text(blocks_of(message))  # Anthropic refuses a blank text block.
        results = [[_result_as_input(block)] for block in blocks if block["type"] == "tool_result"]
        rest = [_block_as_input(block) for block in blocks if block["type"] != "tool_result"]
        return [{"role": message["role"], "content": content} for content in [*results, rest] if content]

    def read(self, native: Native) -> Message:
        blocks = blocks_of(native)
        if blocks and all(block["type"] == "tool_result" for block in blocks):
            parts = parts_of(inner for block in blocks for inner in blocks_of(block))
            return Message(native, "result", parts, call_id=blocks[0]["tool_use_id"])
        parts = parts_of(block for block in blocks if block["type"] not in ("tool_use", "tool_result"))
        calls = tuple(
            ToolCall(block["id"], block["name"], json.dumps(block["input"], ensure_ascii=False))
            for block in blocks
            if block["type"] == "tool_use"
        )
        return Message(native, role_of(native), parts, calls)

    def result(self, call_id: str, output: Any, error: bool) -> Native:
        block = {"type": "tool_result", "tool_use_id": call_id, "content": output}
        return {"role": "user", "content": [{**block, "is_error": True} if error else block]}

    def with_output(self, result: Message, text: str, attachments: Sequence[Native]) -> Native:
        block = {**result.native["content"][0], "content": content_of(text, attachments)}
        return {**result.native, "content": [block]}

    def render(self, system: str, tools: Sequence[Native], messages: Sequence[Message], shared: int) -> Request:
        request = Request(tools=plain(tools)) if tools else Request()
        request["system"] = [{"type": "text", "text": system}]
        _mark_for_cache(request["system"])
        turns: list[Native] = []
        for position, message in enumerate(messages, 1):
            role, blocks = message.native["role"], plain(blocks_of(message.native))
            # The provider looks only 20 blocks back from a breakpoint, so the end of the last request gets one too.
            if position in (shared, len(messages)):
                _mark_for_cache(blocks)
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += blocks
            else:
                turns.append({"role": role, "content": blocks})
        last = turns[-1]["content"][-1]
        if turns[-1]["role"] == "assistant" and last["type"] == "text":
            last["text"] = last["text"].rstrip()  # A reply to be continued may not end in white space.
        request["messages"] = turns
        return request

    def cache_ttl(self, items: Sequence[Any], before: str) -> str:
        asked = [ttl for mark in _cache_marks(plain(items)) if isinstance(ttl := mark.get("ttl"), str)]
        return max([before, *asked], key=lambda ttl: (ttl.endswith("h"), len(ttl), ttl))

    def set_cache_ttl(self, request: Request, ttl: str) -> None:
        for mark in _cache_marks([*request["system"], *request["messages"]]):
            mark["ttl"] = ttl

    def write_tool(self, name: str, description: str, parameters: Mapping[str, Any]) -> Native:
        return {"name": name, "description": description, "input_schema": parameters}

    def read_tool(self, schema: Mapping[str, Any]) -> ToolSchema | None:
        name = schema.get("name")
        return ToolSchema(name, schema.get("input_schema", {}), schema) if isinstance(name, str) else None

    def accept_tool(self, schema: Native) -> Native:
        if "name" not in schema and "mcp_server_name" not in schema:
            raise UsageError("a tool's schema is not in anthropic's format. Check the window's style.")
        return unmarked(schema)

    def usage(self, response: Native) -> dict[str, int] | None:
        """Cached tokens are counted beside the input, and not within it."""
        usage = response.get("usage")
        read, written = token_count(usage, "input_tokens"), token_count(usage, "output_tokens")
        if read is None or written is None:
            return None
        cached = token_count(usage, "cache_read_input_tokens") or 0
        stored = token_count(usage, "cache_creation_input_tokens") or 0
        return {"input": read, "output": written, "cached": cached, "cache_write": stored}


def _result_as_input(result: Native) -> Native:
    blocks = without_blank_text(blocks_of(result))
    if foreign := next((block["type"] for block in blocks if block["type"] in _FOREIGN_BLOCKS), None):
        raise UsageError(f"Anthropic has no {foreign} block. Give text, image or document.")
    if result.get("is_error"):
        check_is_text(blocks, "Anthropic takes only text in a failed result")
        if not blocks:  # It refuses an empty one too.
            return {**result, "content": "[The tool failed, with no message.]"}
    return {**result, "content": blocks} if isinstance(result.get("content"), list) else result


def _block_as_input(block: Native) -> Native:
    if block["type"] == "text" and block.get("citations"):
        return {**block, "citations": list(map(_citation_as_input, block["citations"]))}
    return block


def _citation_as_input(citation: Native) -> Native:
    """Its title is required even where it is null."""
    return {"document_title" if "document_index" in citation else "title": None, **without(citation, "file_id")}


def _cache_marks(holders: Any) -> Iterator[Native]:
    for holder in holders if isinstance(holders, list) else ():
        if isinstance(holder, dict):
            if isinstance(mark := holder.get("cache_control"), dict):
                yield mark
            yield from _cache_marks(holder.get("content"))


def _mark_for_cache(blocks: list[Native]) -> None:
    for block in reversed(blocks):
        if block["type"] not in _UNMARKABLE:
            block["cache_control"] = {"type": "ephemeral"}
            return

"""OpenAI's Chat Completions API, which most other servers also speak. Their own fields are kept."""

from collections.abc import Mapping, Sequence
from typing import Any

from ctxkit.window.formats.blocks import (
    BlockFormat,
    blocks_of,
    check_is_text,
    content_of,
    openai_usage,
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

_FOREIGN_BLOCKS = ("tool_use", "tool_result", "image")
_KNOWN_FIELDS = ("role", "content", "tool_calls", "tool_call_id")


class OpenAIChat(BlockFormat):
    name = "openai"
    tool_prompt_tokens = 16

    def recognises(self, item: Native) -> bool:
        return not any(block["type"] in _FOREIGN_BLOCKS for block in blocks_of(item))

    def split(self, message: Native) -> list[Native]:
        blocks = without_blank_text(blocks_of(message))
        if message["role"] == "tool":
            check_is_text(blocks, "OpenAI takes only text in a tool's result")
            return [{**message, "tool_call_id": message["tool_call_id"], "content": message.get("content") or ""}]
        message = _as_input(message)
        return [message] if blocks or any(message.get(key) for key in ("tool_calls", "refusal", "audio")) else []

    def read(self, native: Native) -> Message:
        is_result = native["role"] == "tool"
        return Message(
            native,
            "result" if is_result else role_of(native),
            parts_of(blocks_of(native)),
            tuple(map(_read_call, native.get("tool_calls") or ())),
            str(native.get("tool_call_id")) if is_result else "",
            tuple(str(value) for key, value in native.items() if value and key not in _KNOWN_FIELDS),
        )

    def result(self, call_id: str, output: Any, error: bool) -> Native:
        return {"role": "tool", "tool_call_id": call_id, "content": output}

    def with_output(self, result: Message, text: str, attachments: Sequence[Native]) -> Native:
        return {**result.native, "content": content_of(text, attachments)}

    def render(self, system: str, tools: Sequence[Native], messages: Sequence[Message], shared: int) -> Request:
        """OpenAI caches prefixes without being asked, so there are no marks."""
        request = Request(tools=plain(tools)) if tools else Request()
        request["messages"] = [self.text_message("system", system), *(plain(each.native) for each in messages)]
        return request

    def write_tool(self, name: str, description: str, parameters: Mapping[str, Any]) -> Native:
        return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}

    def read_tool(self, schema: Mapping[str, Any]) -> ToolSchema | None:
        definition = schema.get("function")
        if not isinstance(definition, Mapping) or not isinstance(name := definition.get("name"), str):
            return None
        return ToolSchema(name, definition.get("parameters", {}), definition)

    def accept_tool(self, schema: Native) -> Native:
        if "name" in schema and "mcp_server_name" not in schema:
            raise UsageError("a tool's schema is not in openai's format. Check the window's style.")
        return unmarked(schema)

    def usage(self, response: Native) -> dict[str, int] | None:
        if not isinstance(usage := response.get("usage"), dict):
            return None
        read, written = token_count(usage, "prompt_tokens"), token_count(usage, "completion_tokens")
        return openai_usage(read, written, usage.get("prompt_tokens_details"))


def _read_call(call: Native) -> ToolCall:
    tool = call.get("function") or call["custom"]
    return ToolCall(call["id"], tool["name"], "" + tool.get("arguments", tool.get("input", "")))


def _as_input(message: Native) -> Native:
    """A reply has fields that a request may not have."""
    if message.get("function_call"):
        raise UsageError("`function_call` is OpenAI's deprecated form of a call. Send `tools`, and not `functions`.")
    kept = {key: value for key, value in without(message, "annotations", "parsed").items() if value != []}
    if audio := kept.get("audio"):
        kept["audio"] = {"id": audio["id"]}
    if calls := kept.get("tool_calls"):
        kept["tool_calls"] = list(map(_call_as_input, calls))
    elif not kept.get("content") and (said := kept.get("refusal") or (audio or {}).get("transcript")):
        kept["content"] = said  # Only a message with calls may have none.
    return kept


def _call_as_input(call: Native) -> Native:
    """The SDK adds to a call that it has streamed or parsed."""
    kept = without(call, "index")
    return {**kept, "function": without(call["function"], "parsed_arguments")} if call.get("function") else kept

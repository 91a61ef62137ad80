"""OpenAI's Responses API, whose conversation is a flat list of items.

The API refuses a reasoning item without the item that followed it, and a call without its reasoning. So the items of
one reply make one message, stored as `{"items": [...]}`, which stays or goes whole.
"""

import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any

from ctxkit.window.formats.blocks import openai_usage, token_count, unmarked, without
from ctxkit.window.messages import Message, MessageFormat, Native, Part, ToolCall, ToolSchema, plain
from ctxkit.window.records import Request
from ctxkit_indexers.errors import UsageError

_CALLS = ("function_call", "custom_tool_call", "computer_call", "local_shell_call", "shell_call", "apply_patch_call")
"""The calls that wait for an output. Those of the provider's own tools, such as a web search, hold their result."""
_OUTPUTS = tuple(f"{call}_output" for call in _CALLS)
_OWN_BLOCKS = ("input_text", "output_text", "input_image", "input_file")
_FOREIGN_BLOCKS = ("text", "image", "image_url", "tool_use", "tool_result", "thinking")
_ROLES = ("system", "developer", "user", "assistant")
_ENCRYPTED_SHARE = 3
"""Base64 takes about four times the tokens of the words that it hides, so one part in so many is counted."""


class OpenAIResponses(MessageFormat):
    name = "openai-responses"
    tool_prompt_tokens = 16

    def accept(self, items: Sequence[Any]) -> list[Message]:
        given = plain(items)
        try:
            if [item.get("type") for item in given] == ["reasoning"]:
                raise UsageError("a reasoning item cannot be sent without what followed it. Add the whole response.")
            natives: list[Native] = []
            flat = (_as_input(each) for item in given for each in (item["output"] if _is_response(item) else [item]))
            for is_reply, group in itertools.groupby(flat, _is_from_model):
                run = list(group)
                while run and run[-1].get("type") == "reasoning":  # The reply was cut short while it reasoned.
                    run.pop()
                natives += [{"items": run}] if is_reply and run else run
            messages = [self.read(native) for native in natives]
        except (KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"an item is not in {self.name}'s format ({error!r}). Mend it.") from None
        if any(message.role == "user" and not message.text.strip() for message in messages):
            raise UsageError("a user's message cannot be empty. Give it some text.")
        return messages

    def recognises(self, item: Native) -> bool:
        if "role" not in item:
            return "type" in item or _is_response(item)
        return any(block["type"] in _OWN_BLOCKS for block in item.get("content") or () if not isinstance(block, str))

    def read(self, native: Native) -> Message:
        if native.get("type") in _OUTPUTS:
            return Message(native, "result", _parts(native.get("output")), call_id=_call_id(native))
        if not _is_from_model(native):
            return Message(native, "user" if native["role"] == "user" else "system", _parts(native["content"]))
        items = native["output"] if _is_response(native) else native.get("items", [native])
        parts = tuple(part for item in items if item.get("type") not in _CALLS for part in _reply_parts(item))
        return Message(native, "assistant", parts, tuple(_call(item) for item in items if item.get("type") in _CALLS))

    def result(self, call_id: str, output: Any, error: bool) -> Native:
        return {"type": "function_call_output", "call_id": call_id, "output": output}

    def with_output(self, result: Message, text: str, attachments: Sequence[Native]) -> Native:
        native = result.native
        if native["type"] == "computer_call_output":  # It must be a screenshot, so it can only go with its call.
            return native
        if native["type"] == "shell_call_output":
            return {**native, "output": [{**last, "stdout": text, "stderr": ""} for last in native["output"][-1:]]}
        return {**native, "output": [{"type": "input_text", "text": text}, *attachments] if attachments else text}

    def render(self, system: str, tools: Sequence[Native], messages: Sequence[Message], shared: int) -> Request:
        items = plain([item for message in messages for item in message.native.get("items", [message.native])])
        custom = {item["call_id"] for item in items if item.get("type") == "custom_tool_call"}
        for item in items:  # `result` is not told which kind of call it answers.
            if item.get("type") == "function_call_output" and item["call_id"] in custom:
                item["type"] = "custom_tool_call_output"
        request = Request(tools=plain(tools)) if tools else Request()
        request.update(instructions=system, input=items)
        return request

    def write_tool(self, name: str, description: str, parameters: Mapping[str, Any]) -> Native:
        return {"type": "function", "name": name, "description": description, "parameters": parameters, "strict": False}

    def read_tool(self, schema: Mapping[str, Any]) -> ToolSchema | None:
        if "parameters" not in schema or not isinstance(name := schema.get("name"), str):
            return None
        return ToolSchema(name, {} if schema["parameters"] is None else schema["parameters"], schema)

    def accept_tool(self, schema: Native) -> Native:
        if "type" not in schema or "function" in schema or "input_schema" in schema:
            raise UsageError(f"a tool's schema is not in {self.name}'s format. Check the window's style.")
        return unmarked(schema)

    def usage(self, response: Native) -> dict[str, int] | None:
        """Without its details, the usage reads as Anthropic's, which then gives the same counts."""
        if not isinstance(usage := response.get("usage"), dict) or not (details := usage.get("input_tokens_details")):
            return None
        return openai_usage(token_count(usage, "input_tokens"), token_count(usage, "output_tokens"), details)


def _is_response(item: Native) -> bool:
    return "type" not in item and isinstance(item.get("output"), list)


def _is_from_model(item: Native) -> bool:
    return item.get("role", "assistant") == "assistant" and item.get("type") not in _OUTPUTS


def _as_input(item: Native) -> Native:
    """Checked, and without what the SDK adds to a reply that it has parsed."""
    kept = unmarked(without(item, "parsed_arguments", "created_by"))
    if "role" not in item and item["type"]:
        return kept
    blocks = item["content"] if isinstance(item.get("content"), list) else []
    if item["role"] not in _ROLES or "tool_calls" in item or any(each["type"] in _FOREIGN_BLOCKS for each in blocks):
        raise UsageError("this message is in another format than openai-responses'. Check the window's style.")
    return {**kept, "content": [without(block, "parsed") for block in kept["content"]]} if blocks else kept


def _call_id(item: Native) -> str:
    return str(item["id" if item["type"] == "local_shell_call_output" and "call_id" not in item else "call_id"])


def _call(item: Native) -> ToolCall:
    if item["type"] in ("function_call", "custom_tool_call"):
        arguments: Any = item.get("arguments", item.get("input", ""))
        return ToolCall(item["call_id"], item["name"], "" + arguments)  # What is not text raises TypeError here.
    action = without(item, "type", "id", "call_id", "status")
    return ToolCall(item["call_id"], item["type"].removesuffix("_call"), json.dumps(action, ensure_ascii=False))


def _reply_parts(item: Native) -> tuple[Part, ...]:
    if "role" in item:
        return _parts(item["content"])
    if item["type"] == "reasoning":
        hidden = item.get("encrypted_content") or ""
        texts = [block["text"] for field in ("summary", "content") for block in item.get(field) or ()]
        return (Part("reasoning", "\n".join([*texts, hidden[: len(hidden) // _ENCRYPTED_SHARE]])),)
    return (_part(item),)


def _parts(content: Any) -> tuple[Part, ...]:
    if content is None or isinstance(content, str):
        return (Part("text", content or ""),)
    return tuple(map(_part, content if isinstance(content, list) else [content]))


def _part(block: Native) -> Part:
    match kind := block.get("type"):
        case "input_text" | "output_text":
            return Part("text", "" + block["text"])  # Anything but text fails now, and not in some later build.
        case "input_image" | "computer_screenshot" | "image_generation_call":
            return Part("image", f"[{kind}]", block)
        case "input_file" | "input_audio":
            return Part("file", f"[{kind}]", block)
        case None:  # A shell's output.
            return Part("text", "\n".join(filter(None, [block["stdout"], block["stderr"]])))
    if kind in _FOREIGN_BLOCKS:
        raise UsageError(f"the Responses API has no {kind} block. Give input_text, input_image or input_file.")
    return Part("other", json.dumps(block, ensure_ascii=False))

"""Put a streamed response together, as its API would have sent it whole."""

import json
from collections.abc import Sequence
from typing import Any

from ctxkit.window.formats.blocks import without
from ctxkit.window.messages import Native
from ctxkit_indexers.errors import UsageError

_NEVER_IN_PIECES = ("role", "id", "type", "name", "finish_reason", "format")
"""Some servers repeat these in every chunk."""


class StreamError(Exception):
    """An error that the server sent as an event. As in the SDKs, `type` tells whether to try again."""

    def __init__(self, error: Native) -> None:
        super().__init__(error.get("message", "the response failed"))
        self.type = str(error.get("code") or error.get("type")).replace("_exceeded", "_error")


def whole_response(events: Sequence[Any]) -> Native:
    """Raises `ConnectionError` if the stream ended early, since half a reply may hold half a call."""
    try:
        response = _assembled(events) if events else None
    except (LookupError, TypeError, AttributeError) as error:
        raise UsageError(f"the stream's events are not OpenAI's or Anthropic's ({error!r}). Mend them.") from None
    if response is None:
        raise ConnectionError("the stream ended before the response did")
    return response


def _assembled(events: Sequence[Native]) -> Native | None:
    by_type = {event.get("type", ""): event for event in events}
    if failure := by_type.get("error") or by_type.get("response.failed", {}).get("response"):
        raise StreamError(failure.get("error") or failure)
    if any(kind.startswith("response.") for kind in by_type):
        last = by_type.get("response.completed") or by_type.get("response.incomplete")
        return last["response"] if last else None
    if "message_start" in by_type:
        return _anthropic(by_type["message_start"]["message"], events) if "message_stop" in by_type else None
    # The SDK's `stream()` wraps each chunk in an event, and adds events of its own.
    return _chat([event["chunk"] for event in events if "chunk" in event] if "chunk" in by_type else events)


def _anthropic(start: Native, events: Sequence[Native]) -> Native:
    message, blocks = dict(start), dict[int, Native]()
    for event in events:
        match event["type"]:
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta" if citation := event["delta"].get("citation"):
                _extend(blocks[event["index"]], {"citations": [citation]})
            case "content_block_delta":
                _extend(blocks[event["index"]], without(event["delta"], "type"))
            case "message_delta":  # Its counts are totals so far, and not increments.
                counts = {name: count for name, count in event.get("usage", {}).items() if count is not None}
                message |= event["delta"] | {"usage": message.get("usage", {}) | counts}
    for block in blocks.values():
        if arguments := block.pop("partial_json", ""):
            try:
                block["input"] = json.loads(arguments)
            except ValueError:  # Cut off by `max_tokens`. The call's schema then refuses it.
                block["input"] = {"INVALID_JSON": arguments}
    return message | {"content": list(blocks.values())}


def _chat(chunks: Sequence[Native]) -> Native | None:
    response: Native = {}
    choices: dict[int, Native] = {}
    calls: dict[int, dict[int, Native]] = {}
    for chunk in chunks:
        response |= {name: value for name, value in chunk.items() if value}
        for piece in chunk["choices"]:
            number, delta = piece.get("index", 0), piece.get("delta") or {}
            choice = choices.setdefault(number, {"index": number, "message": {"role": "assistant"}})
            _extend(choice, {**without(piece, "delta", "index"), "message": without(delta, "tool_calls")})
            for call in delta.get("tool_calls") or ():
                made = calls.setdefault(number, {})
                place = call.get("index", len(made) - (not call.get("id")))
                _extend(made.setdefault(place, {}), without(call, "index"))
                choice["message"]["tool_calls"] = list(made.values())
    if not choices or not all(choice.get("finish_reason") for choice in choices.values()):
        return None
    return response | {"object": "chat.completion", "choices": [choices[number] for number in sorted(choices)]}


def _extend(whole: Native, piece: Native) -> None:
    for name, value in piece.items():
        if isinstance(value, dict):
            _extend(whole.setdefault(name, {}), value)
        elif isinstance(value, str | list) and whole.get(name) and name not in _NEVER_IN_PIECES:
            whole[name] += value
        elif value is not None and not (value == "" and name in whole):
            whole[name] = value

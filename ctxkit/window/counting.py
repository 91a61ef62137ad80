"""What a message costs, with the framing that the provider puts around it."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ctxkit.window.messages import MEDIA, Message, Style, answered, calls_of, leaves

Count = Callable[[str], int]

PRIMING = 3
"""Opens the model's reply."""
_MESSAGE = 4
_CALL = 8
_TOOL_PROMPT = {"openai": 16, "anthropic": 350}
"""Providers explain tool use to the model in a prompt of their own."""
_BASE64_PER_TOKEN = 16
_READ_ELSEWHERE = ("role", "content", "tool_calls", "tool_call_id")


@dataclass(frozen=True, slots=True)
class Meter:
    count: Count
    image_tokens: int

    def message(self, message: Message) -> int:
        tokens = _MESSAGE + sum(map(self._block, leaves(message)))
        tokens += sum(_CALL + sum(map(self.count, (c.id, c.name, c.arguments))) for c in calls_of(message))
        if call_id := answered(message):
            tokens += self.count(call_id)
        extras = (value for key, value in message.items() if value and key not in _READ_ELSEWHERE)
        return tokens + sum(1 + self.count(str(value)) for value in extras)

    def tools(self, tools: Sequence[Message], style: Style) -> int:
        return _TOOL_PROMPT[style] + self.count(json.dumps(tools, ensure_ascii=False)) if tools else 0

    def _block(self, block: Message) -> int:
        match block["type"]:
            case "text" | "thinking" as kind:
                return self.count(block.get(kind, ""))
            case "tool_use":
                return 0
            case "image" | "image_url":
                return self.image_tokens
            case kind if kind in MEDIA and block.get("source", {}).get("type") not in ("text", "content"):
                return max(self.image_tokens, len(json.dumps(block)) // _BASE64_PER_TOKEN)
        return self.count(json.dumps(block, ensure_ascii=False))


# Shorten a text to a number of tokens, keeping its head, its tail and its errors.

ERRORS = re.compile(
    r"Error\b|Exception\b|\b(?:error|ERROR|FAILED|FAIL|FATAL|fatal|panic|panicked|Traceback)\b|^E  ", re.MULTILINE
)
_HINTS = ("rror", "xception", "ERR", "FA", "fatal", "panic", "Traceback", "E  ")
_HEAD, _ERRORS = 0.6, 0.3
"""Errors are served first. The head takes its share of the rest, and the tail what remains."""
_LONGEST_ERROR = 300
_MOST_CHARACTERS_A_TOKEN = 8


def is_error(line: str) -> bool:
    return any(hint in line for hint in _HINTS) and bool(ERRORS.search(line))


def clip(text: str, budget: int, handle: str, count: Count) -> str:
    """For a text that is known not to fit. Empty if not even the handle does."""
    sample = text[: budget * 2]
    characters = int(budget * min(len(sample) / max(count(sample), 1), _MOST_CHARACTERS_A_TOKEN) * 0.93)
    characters = min(characters, len(text) - 1)
    while True:
        clipped = _clipped(text, max(characters, 0), handle)
        if (tokens := count(clipped)) <= budget:
            return clipped
        if characters <= 0:
            return ""
        characters = int(characters * budget / tokens * 0.95) - 1


def _clipped(text: str, characters: int, handle: str) -> str:
    sure = characters * (1 - _ERRORS)
    head, tail = _ends(text, sure)
    errors = _errors(text[head:tail], int(characters * _ERRORS))
    head, tail = _ends(text, characters - sum(len(line) + 1 for line in errors))
    middle = text[head:tail]
    errors = [line for line in errors if line in middle]
    gap = f'[Cut here. To read on: recall_cut(handle="{handle}", start={head}).{" Its errors:" if errors else ""}]'
    lines = [text[:head].removesuffix("\n"), gap, *errors, "[End of the cut.]" if errors else "", text[tail:]]
    return "\n".join(filter(None, lines))


def _ends(text: str, characters: float) -> tuple[int, int]:
    """Where the head ends and the tail starts: between lines, unless that would give up half of either."""
    head, tail_length = int(characters * _HEAD), int(characters * (1 - _HEAD))
    tail = len(text) - tail_length
    return text.rfind("\n", head // 2, head) + 1 or head, text.find("\n", tail, tail + tail_length // 2) + 1 or tail


def _errors(text: str, characters: int) -> list[str]:
    kept: dict[str, None] = {}
    for line in filter(is_error, text.split("\n")):
        if len(line) > _LONGEST_ERROR and (found := ERRORS.search(line)):
            line = line[max(found.start() - _LONGEST_ERROR // 4, 0) :][:_LONGEST_ERROR]
        if line not in kept and len(line) < characters:
            kept[line] = None
            characters -= len(line) + 1
    return list(kept)


def opening(text: str, budget: int, count: Count) -> str:
    """A start of the text that fits, ending with a whole line if there is one."""
    text = text[: max(budget, 0) * _MOST_CHARACTERS_A_TOKEN * 4]
    while text and (tokens := count(text)) > budget:
        end = int(len(text) * budget / tokens * 0.97)
        text = text[: text.rfind("\n", end // 2, end) + 1 or end]
    return text

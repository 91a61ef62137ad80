"""The registry of message formats. To add one, write a `MessageFormat` in this folder and list it in `FORMATS`."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ctxkit.arguments import one_of
from ctxkit.window.formats.anthropic import AnthropicMessages
from ctxkit.window.formats.openai_chat import OpenAIChat
from ctxkit.window.formats.openai_responses import OpenAIResponses
from ctxkit.window.messages import Message, MessageFormat, Native, ToolSchema, plain
from ctxkit_indexers.errors import UsageError

FORMATS: list[MessageFormat] = [OpenAIResponses(), OpenAIChat(), AnthropicMessages()]
"""Where no style is named, as for the guard and `distil`, the first format that recognises the input reads it."""


def format_named(style: str) -> MessageFormat:
    names = [format.name for format in FORMATS]
    one_of(style, "style", names)
    return FORMATS[names.index(style)]


def write_tools(style: str, tools: Iterable[tuple[str, str, Mapping[str, Any]]]) -> list[Native]:
    """A request's `tools`, from each one's name, description and JSON Schema."""
    format = format_named(style)
    return [format.write_tool(*tool) for tool in tools]


def read_tool(schema: object) -> ToolSchema | None:
    readings = (format.read_tool(schema) for format in FORMATS) if isinstance(schema, Mapping) else ()
    return next(filter(None, readings), None)


def read_usage(response: object) -> dict[str, int] | None:
    readings = (format.usage(response) for format in FORMATS) if isinstance(response, dict) else ()
    return next(filter(None, readings), None)


def read_transcript(items: Iterable[Any]) -> Iterator[Message]:
    """Messages in any format. They are only read, so nothing is refused for being unfit to send."""
    for item in items:
        native = FORMATS[0].text_message("user", item) if isinstance(item, str) else plain(item)
        complaint = "no format has such a message"
        for format in FORMATS:
            try:
                if format.recognises(native):
                    yield format.read(native)
                    break
            except (KeyError, TypeError, AttributeError) as error:
                complaint = repr(error)
        else:
            raise UsageError(f"a message is in neither OpenAI's format nor Anthropic's ({complaint}). Mend it.")

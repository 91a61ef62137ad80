"""The window, the tools and the memory for Pydantic AI."""

import asyncio
import itertools
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from ctxkit.api.repository import Repository
from ctxkit.integrations import windows
from ctxkit.integrations.extras import needs_extra
from ctxkit.memory.api import Memory
from ctxkit.window.messages import Native

with needs_extra("pydantic-ai"):
    from pydantic_ai import FunctionToolset, RunContext, Tool, messages
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.models import ModelRequestContext

__all__ = ["CtxkitCapability"]


class CtxkitCapability(AbstractCapability[Any]):
    """It changes each request, and never the run's history. Further arguments are `Window`'s."""

    def __init__(
        self,
        repo: Repository,
        limit: int,
        *,
        memory: Memory | None = None,
        tools: Collection[str] | None = None,
        **window: Any,
    ) -> None:
        super().__init__()
        self._windows = windows.Windows(repo, limit, memory, tools, window)

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset([self._tool(schema) for schema in self._windows.schemas])

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        parameters = request_context.model_request_parameters
        pieces: list[Any] = []  # A response stays or goes whole, and a request part by part.
        for message in request_context.messages:
            pieces += message.parts if isinstance(message, messages.ModelRequest) else [message]
        history, own = [(piece, _stand_ins(piece)) for piece in pieces], parameters.instruction_parts or []
        standing = [part.content for part in own]
        standing += [piece.content for piece in pieces if isinstance(piece, messages.SystemPromptPart)]
        tools = [
            windows.offered(tool.name, tool.description, tool.parameters_json_schema)
            for tool in (*parameters.function_tools, *parameters.output_tools)
        ]
        items = windows.numbered(history)
        added, sent = await asyncio.to_thread(self._windows.build, "\n\n".join(standing), tools, items)
        fitted: list[messages.ModelMessage] = []
        kept = map(_piece, windows.chosen(history, sent))
        for is_response, group in itertools.groupby(kept, lambda piece: isinstance(piece, messages.ModelResponse)):
            run = list(group)
            fitted += run if is_response else [messages.ModelRequest(run)]
        parameters = replace(parameters, instruction_parts=[*own, messages.InstructionPart(added)])
        return replace(request_context, messages=fitted, model_request_parameters=parameters)

    def _tool(self, schema: Native) -> Tool[Any]:
        def call(**arguments: Any) -> str:
            return self._windows.call(schema["name"], arguments)

        return Tool.from_schema(call, schema["name"], schema["description"], schema["parameters"])


def _stand_ins(piece: Any) -> list[Native]:
    match piece:
        case messages.ModelResponse():
            calls = [windows.called(c.tool_call_id, c.tool_name, c.args_as_json_str()) for c in piece.tool_calls]
            unseen = [part for part in piece.parts if not isinstance(part, messages.TextPart | messages.ToolCallPart)]
            return [*map(windows.reasoned, map(repr, unseen)), windows.said("assistant", piece.text or ""), *calls]
        case messages.BaseToolReturnPart():
            return [windows.returned(piece.tool_call_id, piece.model_response_str(), [*map(_attached, piece.files)])]
        case messages.UserPromptPart():
            content = [piece.content] if isinstance(piece.content, str) else piece.content
            texts = [each if isinstance(each, str) else getattr(each, "content", "") for each in content]
            media = [_attached(each) for each in content if messages.is_multi_modal_content(each)]
            return [windows.said("user", "\n".join(filter(None, texts)), media)]
    return []


def _attached(file: Any) -> Native:
    is_image = isinstance(file, messages.ImageUrl) or getattr(file, "is_image", False)
    return windows.attached(is_image, getattr(file, "base64", None) or repr(file))


def _piece(chosen: windows.Chosen) -> Any:
    if chosen.text is None:
        return chosen.original
    if chosen.original is None:
        return messages.UserPromptPart(chosen.text)
    content = [chosen.text, *chosen.original.files] if chosen.keeps_attachments else chosen.text
    return replace(chosen.original, content=content)

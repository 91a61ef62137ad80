"""The window, the tools and the memory for LangChain's agents."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Collection
from typing import Any

from ctxkit.api.repository import Repository
from ctxkit.integrations import windows
from ctxkit.integrations.extras import needs_extra
from ctxkit.memory.api import Memory
from ctxkit.window.messages import Native

with needs_extra("langchain-agents"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
    from langchain_core.tools import BaseTool, StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_tool

__all__ = ["CtxkitMiddleware"]

_MEDIA = ("image", "file", "audio", "video", "text-plain")


class CtxkitMiddleware(AgentMiddleware[Any, Any]):
    """It changes each request, and never the agent's state. Further arguments are `Window`'s."""

    def __init__(
        self,
        repo: Repository,
        limit: int,
        *,
        memory: Memory | None = None,
        tools: Collection[str] | None = None,
        **window: Any,
    ) -> None:
        self._windows = windows.Windows(repo, limit, memory, tools, window)
        self.tools = [self._tool(schema) for schema in self._windows.schemas]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._fitted(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(await asyncio.to_thread(self._fitted, request))

    def _fitted(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        system, history = request.system_message, [(each, _stand_ins(each)) for each in request.messages]
        instructions = "\n\n".join(each.text for each in (system, *request.messages) if isinstance(each, SystemMessage))
        tools = [convert_to_openai_tool(tool) for tool in request.tools]
        tools = [{"type": "function", **tool.get("function", tool)} for tool in tools]
        added, sent = self._windows.build(instructions, tools, windows.numbered(history))
        own = system.content if system else ""
        content = f"{own}\n\n{added}".lstrip() if isinstance(own, str) else [*own, {"type": "text", "text": added}]
        messages = [_message(each) for each in windows.chosen(history, sent)]
        return request.override(system_message=SystemMessage(content), messages=messages)

    def _tool(self, schema: Native) -> BaseTool:
        def call(**arguments: Any) -> str:
            return self._windows.call(schema["name"], arguments)

        return StructuredTool(
            name=schema["name"], description=schema["description"], args_schema=schema["parameters"], func=call
        )


def _stand_ins(message: AnyMessage) -> list[Native]:
    if isinstance(message, SystemMessage):
        return []
    blocks, text = message.content_blocks, str(message.text)
    media = [windows.attached(each["type"] == "image", repr(each)) for each in blocks if each["type"] in _MEDIA]
    if isinstance(message, ToolMessage):
        return [windows.returned(message.tool_call_id, text, media)]
    if not isinstance(message, AIMessage):
        return [windows.said("user", text, media)]
    unseen = [repr(each) for each in blocks if each["type"] not in ("text", "tool_call", *_MEDIA)]
    calls = [windows.called(str(call["id"]), call["name"], json.dumps(call["args"])) for call in message.tool_calls]
    return [*map(windows.reasoned, unseen), windows.said("assistant", text, media), *calls]


def _message(chosen: windows.Chosen) -> AnyMessage:
    if chosen.original is None:
        return HumanMessage(chosen.text)
    message: AnyMessage = chosen.original
    if chosen.text is None:
        return message
    media = [each for each in message.content_blocks if chosen.keeps_attachments and each["type"] in _MEDIA]
    content = [{"type": "text", "text": chosen.text}, *media] if media else chosen.text
    return message.model_copy(update={"content": content})

"""The window, the tools and the memory for the OpenAI Agents SDK."""

import asyncio
from collections.abc import Collection
from typing import Any, cast

from ctxkit.api.repository import Repository
from ctxkit.integrations.extras import needs_extra
from ctxkit.integrations.windows import Windows, offered
from ctxkit.memory.api import Memory

with needs_extra("openai-agents"):
    from agents import FunctionTool, RunContextWrapper
    from agents.run_config import CallModelData, ModelInputData

__all__ = ["CtxkitFilter"]


class CtxkitFilter:
    """A run's `call_model_input_filter`. Add its `tools` to the agent's. Further arguments are `Window`'s."""

    def __init__(
        self,
        repo: Repository,
        limit: int,
        *,
        memory: Memory | None = None,
        tools: Collection[str] | None = None,
        **window: Any,
    ) -> None:
        self._windows = Windows(repo, limit, memory, tools, window)
        self.tools = [self._tool(schema) for schema in self._windows.schemas]

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        tools = [
            offered(tool.name, getattr(tool, "description", ""), getattr(tool, "params_json_schema", {}))
            for tool in await data.agent.get_all_tools(RunContextWrapper(data.context))
        ]
        instructions = data.model_data.instructions or ""
        added, sent = await asyncio.to_thread(self._windows.build, instructions, tools, data.model_data.input)
        return ModelInputData(cast("list[Any]", sent), f"{instructions}\n\n{added}".lstrip())

    def _tool(self, schema: dict[str, Any]) -> FunctionTool:
        async def invoke(_: object, arguments: str) -> str:
            return await asyncio.to_thread(self._windows.call, schema["name"], arguments)

        return FunctionTool(
            schema["name"], schema["description"], schema["parameters"], invoke, strict_json_schema=False
        )

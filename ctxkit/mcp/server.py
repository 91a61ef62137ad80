"""The MCP server: the agent's tools as handlers, and the stdio transport."""

import asyncio
import contextlib
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, NoReturn
from urllib.parse import urlsplit
from urllib.request import url2pathname

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from ctxkit.api.replies import ERROR, error_reply
from ctxkit.api.verbs import VERBS, tool_definitions
from ctxkit.mcp.agents import Agent, agent_named
from ctxkit.mcp.caller import Caller
from ctxkit.mcp.channel import listen
from ctxkit.mcp.conversations import Conversations
from ctxkit.mcp.workspace import Workspace
from ctxkit_indexers.cancellation import Cancellation
from ctxkit_indexers.phrases import show, suggest
from ctxkit_indexers.system import outlive

Context = ServerRequestContext[Any, Any]

_INSTRUCTIONS = (
    "To find or understand code here, call pack before grep or reading files. Replies match the disk now. "
    "With memories=true it adds the notes that were saved about that code."
)
_READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = types.ToolAnnotations(destructive_hint=False, open_world_hint=False)
_SECONDS_BETWEEN_REPORTS = 1.0
_PATIENCE = 25.0
"""Seconds. Clients give up after 30 to 60, and not all of them wait longer on hearing of progress."""
_SECONDS_FOR_ROOTS = 2.0
_ROOTS = "roots"


def build_server(
    workspace: Workspace, caller_of: Callable[[Context], Caller], most_bytes: int | None = None
) -> Server[Any]:
    """`most_bytes` overrules what the table of agents says of the size of a reply."""

    async def list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        agent = _agent_of(context)
        tools = [
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema={**tool.schema},
                annotations=_ADDS if VERBS[tool.name].writes else _READS,
                _meta=dict(agent.tool_meta) if agent and agent.tool_meta else None,
            )
            for tool in tool_definitions(traced=workspace.is_traced())
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if params.name not in VERBS or not VERBS[params.name].tool:
            raise MCPError(
                types.INVALID_PARAMS, f"there is no tool {show(params.name)}. {suggest(params.name, schemas)}"
            )
        caller, agent, offered = caller_of(context), _agent_of(context), context.session.client_capabilities
        caller.most_bytes = most_bytes or (agent.reply_bytes if agent else None)
        if isinstance(window := (context.meta or {}).get("windowId"), str):  # Codex's changes at each compaction.
            caller.enter_window(window)
        # Roots are asked for at each call, since Claude Code does not say when they change.
        if workspace.follows and offered and offered.roots is not None:
            if not context.session.can_send_request and params.request_state != _ROOTS:
                return types.InputRequiredResult(
                    input_requests={_ROOTS: types.ListRootsRequest()}, request_state=_ROOTS
                )
            if folders := await _roots(context, params):
                caller.folder = workspace.folder_for(folders)
        text = await _reply(workspace, caller, context, params)
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=text.startswith(ERROR))

    schemas = {tool.name: dict(tool.schema) for tool in tool_definitions(traced=False)}
    server: Server[Any] = Server(
        "ctxkit",
        version=version("ctxkit"),
        instructions=_INSTRUCTIONS,
        get_tool_input_schema=schemas.get,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    server.middleware.clear()  # The SDK's only one hands every call to OpenTelemetry.
    return server


def _agent_of(context: Context) -> Agent | None:
    hello = context.session.client_params
    return agent_named(hello.client_info.name) if hello else None


async def _roots(context: Context, params: types.CallToolRequestParams) -> list[str]:
    """The client's folders. Since protocol version 2026-07-28 they come with the repeated call."""
    answer: object = (params.input_responses or {}).get(_ROOTS)
    if context.session.can_send_request:
        with contextlib.suppress(MCPError, TimeoutError, ValueError):
            asking = context.session.send_request(types.ListRootsRequest(), types.ListRootsResult)
            answer = await asyncio.wait_for(asking, _SECONDS_FOR_ROOTS)
    urls = [urlsplit(str(root.uri)) for root in answer.roots] if isinstance(answer, types.ListRootsResult) else []
    return [url2pathname(url.path) for url in urls if url.netloc in ("", "localhost")]


async def _reply(workspace: Workspace, caller: Caller, context: Context, params: types.CallToolRequestParams) -> str:
    cancellation, started, delivered = Cancellation(), time.monotonic(), False
    waiting = asyncio.wrap_future(caller.submit(params.name, params.arguments, cancellation))
    try:
        while not (await asyncio.wait([waiting], timeout=_SECONDS_BETWEEN_REPORTS))[0]:
            if (waited := time.monotonic() - started) >= _PATIENCE:
                return error_reply(f"not ready yet ({workspace.activity}). Indexing goes on: repeat this call.")
            await context.session.report_progress(waited, message=workspace.activity)
        if error := waiting.exception():
            traceback.print_exception(error)
            return error_reply(f"ctxkit failed ({error!r}). Use another tool for this, and tell the user.")
        delivered = True
        return waiting.result()
    finally:
        if not delivered:
            caller.abandon(cancellation)
            waiting.cancel()


# Serve the one client that started this process, and end with it.


def serve_stdio(workspace: Workspace, parent: int, most_bytes: int | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The thread that reads standard input cannot be interrupted.
    caller, closing = Caller(workspace), contextlib.ExitStack()
    if workspace.follows and workspace.is_related("."):  # The agent may have been started in another worktree.
        caller.folder = workspace.folder_for(["."])
    closing.callback(workspace.close)
    try:
        closing.callback(listen(Conversations(workspace, caller).answer))
    except OSError as error:
        print(f"warning: hooks cannot reach this server, so a compaction goes unnoticed: {error}.", file=sys.stderr)

    def leave() -> NoReturn:
        """Python's own exit would wait for a call that nobody wants any more."""
        closing.close()
        os._exit(0)

    def leave_with_parent() -> None:
        """Standard input stays open after a client's death if another of its children holds the pipe."""
        outlive(parent)
        leave()

    async def serve() -> None:
        server = build_server(workspace, lambda _: caller, most_bytes)
        # From here on the SDK has the wire to itself: descriptor 1 leads to standard error, for children too.
        async with stdio_server() as (incoming, outgoing):
            sys.stdout = sys.stderr
            workspace.start(caller.folder)
            await server.run(incoming, outgoing, server.create_initialization_options())
        leave()

    threading.Thread(target=leave_with_parent, daemon=True).start()
    asyncio.run(serve())

"""The MCP server: the agent's tools as handlers, the repository behind them, and the stdio transport.

The repository is opened and indexed in the background, while the server already talks to its clients.
"""

import asyncio
import contextlib
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.metadata import version
from typing import Any, NoReturn

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

import ctxkit
from ctxkit.api.replies import ERROR, error_reply
from ctxkit.api.tools import Tools
from ctxkit.api.verbs import VERBS, tool_definitions
from ctxkit_indexers.cancellation import Cancellation, holding
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.notices import messages
from ctxkit_indexers.phrases import show, suggest
from ctxkit_indexers.system import outlive

_SECONDS_TO_CLOSE = 1.5
"""Clients kill a server that takes two."""
_MOST_CALLS_AT_ONCE = 16


class Workspace:
    """The repositories that a server answers from."""

    def __init__(self, places: Sequence[str], config: str | None, max_budget: int) -> None:
        self.max_budget = max_budget
        self.activity = "opening the repository"
        """The long work in hand, in words."""
        self._places, self._config = list(places) or ["."], config
        self._repository: ctxkit.Repository | None = None
        self._opening = threading.Lock()

    def start(self) -> None:
        threading.Thread(target=self._warm_up, name="ctxkit-start", daemon=True).start()

    def repository(self) -> "ctxkit.Repository":
        """Waits for the quick views. A failure is not kept, so a mended config needs no restart."""
        with holding(self._opening):
            if self._repository is None:
                self._repository = Cancellation().run(self._open)  # Other calls need it, if this one ends.
            return self._repository

    def is_traced(self) -> bool:
        """Does not wait for the repository to open. A broken config is reported by the first call."""
        from ctxkit.config.load import ConfigSources

        if self._repository is not None:
            from ctxkit.api.methods import Project

            return Project.of(self._repository).tracer is not None
        try:
            return len(self._places) == 1 and ConfigSources(self._config).enable_traces()
        except CtxkitError:
            return False

    def close(self) -> None:
        """Does not wait for long work: an index survives being cut off at any instant."""
        if self._repository is not None:
            closing = threading.Thread(target=self._repository.close, daemon=True)
            closing.start()
            closing.join(_SECONDS_TO_CLOSE)

    def _open(self) -> "ctxkit.Repository":
        from ctxkit.engine import engine_of

        places = self._places if len(self._places) > 1 else self._places[0]
        with contextlib.ExitStack() as on_failure:
            repository = on_failure.enter_context(ctxkit.open(places, config=self._config, progress=self._note))
            # Any query builds the quick views, loads the model and sets the missing vectors going.
            engine = engine_of(repository)
            with engine.call() as notices:
                engine.read_consistently(lambda reading: engine.rank_topic("main", reading, budget=200))
            for warning in messages(notice for notice in notices if notice.kind != "query"):
                print(f"warning: {warning}", file=sys.stderr)
            on_failure.pop_all()
        return repository

    def _warm_up(self) -> None:
        from ctxkit.engine import engine_of
        from ctxkit_indexers.models import load_tokenizer

        try:
            load_tokenizer(engine_of(self.repository()).config.pack.tokenizer)
        except (CtxkitError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)

    def _note(self, stage: str, done: int, total: int) -> None:
        self.activity = f"{stage}, {done:,} of {total:,}" if done < total else "updating the index"


class Caller:
    """One client's session. Its calls run side by side, off the event loop."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._tools: Tools | None = None
        self._threads = ThreadPoolExecutor(_MOST_CALLS_AT_ONCE, thread_name_prefix="ctxkit-call")
        self._lock, self._must_clear = threading.Lock(), False

    def submit(self, name: str, arguments: Mapping[str, object] | None, cancellation: Cancellation) -> Future[str]:
        if name == "window_cleared":  # A call that is sent just after it may be the first to get a thread.
            self._must_clear = True
        return self._threads.submit(cancellation.run, lambda: self._call(name, arguments))

    def abandon(self, cancellation: Cancellation) -> None:
        """Stop a call whose reply the client will not see. The session may already count its code as given."""
        cancellation.cancel()
        self._must_clear = True

    def _call(self, name: str, arguments: Mapping[str, object] | None) -> str:
        with holding(self._lock):
            if self._tools is None:
                try:
                    session = self._workspace.repository().session()
                except (CtxkitError, OSError) as error:
                    return error_reply(
                        f"{error} Tell the user, who can name the project with `ctxkit serve --repo DIR` in this "
                        "server's settings. Until then use your other tools."
                    )
                self._tools = Tools(session, max_budget=self._workspace.max_budget)
            if self._must_clear:
                self._must_clear = False
                self._tools.call("window_cleared")
        return self._tools.call(name, arguments)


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


def build_server(workspace: Workspace, caller_of: Callable[[Context], Caller]) -> Server[Any]:
    async def list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=tool.name,
                description=tool.description,
                input_schema={**tool.schema},
                annotations=_ADDS if VERBS[tool.name].writes else _READS,
            )
            for tool in tool_definitions(traced=workspace.is_traced())
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in VERBS or not VERBS[params.name].tool:
            raise MCPError(
                types.INVALID_PARAMS, f"there is no tool {show(params.name)}. {suggest(params.name, schemas)}"
            )
        text = await _reply(workspace, caller_of(context), context, params)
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


def serve_stdio(workspace: Workspace, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The thread that reads standard input cannot be interrupted.
    threading.Thread(target=_leave_with, args=(parent, workspace), daemon=True).start()
    asyncio.run(_serve(workspace))


async def _serve(workspace: Workspace) -> None:
    caller = Caller(workspace)
    server = build_server(workspace, lambda _: caller)
    # From here on the SDK has the wire to itself: descriptor 1 leads to standard error, for children too.
    async with stdio_server() as (incoming, outgoing):
        sys.stdout = sys.stderr
        workspace.start()
        await server.run(incoming, outgoing, server.create_initialization_options())
    _leave(workspace)


def _leave_with(parent: int, workspace: Workspace) -> None:
    """Standard input stays open after a client's death if another of its children holds the pipe."""
    outlive(parent)
    _leave(workspace)


def _leave(workspace: Workspace) -> NoReturn:
    """Python's own exit would wait for a call that nobody wants any more."""
    workspace.close()
    os._exit(0)

"""The official Python and TypeScript MCP clients behind one blocking face, for the tests and the server benchmark.

A target is a URL, or a command that serves on its standard input and output.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

TYPESCRIPT = Path(__file__).parent / "typescript"
INSTALL_TYPESCRIPT = "the TypeScript client is missing: npm install --prefix tests/typescript"


@dataclass(frozen=True)
class Reply:
    text: str
    failed: bool
    seconds: float


@dataclass(frozen=True)
class Connection:
    handshake: float
    tools: list[dict]
    call: Callable[..., Reply]
    start: Callable[..., Future] | None = None
    """As `call`, without waiting. Cancelling the future cancels the request. Only the Python client has it."""


def serving(*arguments):
    return [sys.executable, "-m", "ctxkit", "serve", *map(str, arguments)]


@contextmanager
def http_server(*arguments):
    with subprocess.Popen(serving("--http", "--port", 0, *arguments), stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("Serving "), line
            yield line.split()[1]
        finally:
            process.terminate()


@contextmanager
def python_client(target, on_progress=None, **options):
    if isinstance(target, list):
        target = StdioServerParameters(command=target[0], args=target[1:], env=dict(os.environ))

    async def timed_call(tool, arguments):
        started = time.perf_counter()
        result = await client.call_tool(tool, arguments, progress_callback=on_progress)
        return Reply(result.content[0].text, result.is_error, time.perf_counter() - started)

    started = time.perf_counter()
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(target, **options)) as client:
        handshake = time.perf_counter() - started
        tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in portal.call(client.list_tools).tools]

        def start(tool, /, **arguments):
            return portal.start_task_soon(timed_call, tool, arguments)

        yield Connection(handshake, tools, lambda tool, /, **arguments: start(tool, **arguments).result(), start)


def has_typescript_client():
    return (TYPESCRIPT / "node_modules").is_dir()


@contextmanager
def typescript_client(target):
    command = ["node", TYPESCRIPT / "relay.mjs", *(target if isinstance(target, list) else [target])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as relay:

        def call(tool, /, **arguments):
            print(json.dumps({"name": tool, "arguments": arguments}), file=relay.stdin, flush=True)
            return Reply(**json.loads(relay.stdout.readline()))

        yield Connection(**json.loads(relay.stdout.readline()), call=call)

"""Serve any number of clients over streamable HTTP."""

import functools
import hmac
import ipaddress
import os
import signal
import socket
import sys
from collections.abc import Sequence

import uvicorn
from mcp import MCPError, types
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ctxkit.mcp.caller import Caller
from ctxkit.mcp.server import Context, build_server
from ctxkit.mcp.workspace import Workspace
from ctxkit_indexers.errors import CtxkitError, UsageError

_TOKEN = "CTXKIT_SERVER_TOKEN"
_MOST_SESSIONS = 256
"""Past this the longest unused is forgotten, which only means that its client is sent some code again."""


def serve_http(
    workspace: Workspace, host: str, port: int, other_names: Sequence[str], most_bytes: int | None = None
) -> None:
    token = os.environ.get(_TOKEN, "").strip()
    if not token and not all(map(_is_loopback, [host, *other_names])):
        raise UsageError(f"other machines could read the code. Set {_TOKEN} to a secret, or serve on 127.0.0.1 alone.")
    app = _application(workspace, ["localhost", "127.0.0.1", "::1", host, *other_names], most_bytes)
    listener = _listen(host, port)
    print(f"Serving http://{_bracketed(host)}:{listener.getsockname()[1]}/mcp", file=sys.stderr, flush=True)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # uvicorn raises it again once it has stopped; no call is awaited.
    workspace.start()
    config = uvicorn.Config(
        _behind_token(app, token) if token else app, log_level="warning", ws="none", timeout_graceful_shutdown=1
    )
    uvicorn.Server(config).run([listener])


def _application(workspace: Workspace, names: Sequence[str], most_bytes: int | None) -> ASGIApp:
    @functools.lru_cache(_MOST_SESSIONS)
    def caller_with(session_id: str) -> Caller:
        return Caller(workspace)

    def caller_of(context: Context) -> Caller:
        session_id = context.request.headers.get("mcp-session-id") if context.request else None
        return caller_with(session_id) if session_id else Caller(workspace)

    server = build_server(workspace, caller_of, most_bytes)
    server.add_request_handler("server/discover", types.RequestParams, _decline_discovery)
    hosts = [_bracketed(name) + port for name in names for port in ("", ":*")]
    origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
    security = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
    return server.streamable_http_app(transport_security=security)


async def _decline_discovery(context: Context, params: types.RequestParams) -> types.DiscoverResult:
    """Since 2026-07-28 the protocol cannot tell HTTP clients apart. This sends them to `initialize`, which can."""
    raise MCPError(code=types.METHOD_NOT_FOUND, message="Use initialize, which gives each client a session.")


def _behind_token(app: ASGIApp, token: str) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode("latin-1"), os.fsencode(token)):
                message = f"Send the header `Authorization: Bearer` with the server's {_TOKEN}."
                return await PlainTextResponse(message, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        return await app(scope, receive, send)

    return guarded


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise CtxkitError(f"cannot listen: {error.strerror or error}. Choose another --port or --host.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each reply waits 40 ms for an ACK.
    return listener


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host

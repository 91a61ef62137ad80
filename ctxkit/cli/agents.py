"""The commands for agents and models: `serve` and `ask`."""

import dataclasses
import json
import os
import sys
from typing import Any

import click

from ctxkit.cli import terminal
from ctxkit.cli.terminal import print_json, print_result, print_warnings, query_from
from ctxkit_indexers.phrases import printable

_PORT = 8765
_SECONDS_BETWEEN_THREAD_SWITCHES = 0.001
"""At Python's 0.005, a query waits that long behind background work each time numpy lets go of the interpreter."""


@click.command()
@click.option(
    "--repo", "places", metavar="DIR|URL", multiple=True, help="A folder or git URL. Can be repeated. [default: .]"
)
@click.option("--follow", is_flag=True, help="Follow the agent into other worktrees. It is the default without --repo.")
@click.option("--http", is_flag=True, help="Serve streamable HTTP in place of standard input and output.")
@click.option(
    "--host", metavar="ADDRESS", help="Where to listen. Beyond loopback, set CTXKIT_SERVER_TOKEN. [default: 127.0.0.1]"
)
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="PORT", help=f"The port; 0 takes a free one. [default: {_PORT}]"
)
@click.option("--allow-host", metavar="NAME", multiple=True, help="Another name of this server. Can be repeated.")
@click.option(
    "--max-budget", type=click.IntRange(200), metavar="TOKENS", help="The most tokens in any reply. [default: 18000]"
)
@click.option(
    "--max-bytes",
    type=click.IntRange(2000),
    metavar="BYTES",
    help="The most bytes in any reply. [default: the client's]",
)
@terminal.config
def serve(
    places: tuple[str, ...],
    follow: bool,
    http: bool,
    host: str | None,
    port: int | None,
    allow_host: tuple[str, ...],
    max_budget: int | None,
    max_bytes: int | None,
    config: str | None,
) -> None:
    """Serve a coding agent over MCP."""
    if not http and (host is not None or port is not None or allow_host):
        raise click.UsageError("--host, --port and --allow-host go with --http.")
    if follow and (http or len(places) > 1):
        raise click.UsageError("--follow goes with one folder, and not with --http.")
    parent = os.getppid()
    from ctxkit.api.tools import MAX_BUDGET
    from ctxkit.mcp.server import serve_stdio
    from ctxkit.mcp.workspace import Workspace

    sys.setswitchinterval(_SECONDS_BETWEEN_THREAD_SWITCHES)
    workspace = Workspace(
        places, config, max_budget or MAX_BUDGET, follows=follow or (not http and places in ((), (".",)))
    )
    if http:
        from ctxkit.mcp.http import serve_http

        serve_http(workspace, host or "127.0.0.1", _PORT if port is None else port, allow_host, max_bytes)
    else:
        serve_stdio(workspace, parent, max_bytes)


@click.command()
@click.argument("question")
@terminal.model_url
@terminal.model
@click.option(
    "--window", type=click.IntRange(2048), default=32_000, show_default=True, help="The model's window, in tokens."
)
@click.option("--reserve", type=click.IntRange(1), help="Most tokens in a reply. [default: window / 8, up to 4000]")
@click.option("--max-steps", type=click.IntRange(1), default=12, show_default=True, help="Most requests to the model.")
@click.option(
    "--max-tokens", type=click.IntRange(1), help="Stop after this many tokens, in and out, over all requests."
)
@click.option("--max-seconds", type=click.IntRange(1), help="Stop after this many seconds.")
@click.option("--checkpoint", metavar="NAME", help="Save the run. The same name, question and folder resume it.")
@terminal.repo
@terminal.config
@terminal.as_json
def ask(
    question: str,
    url: str | None,
    model: str | None,
    window: int,
    reserve: int | None,
    checkpoint: str | None,
    repo: tuple[str, ...],
    config: str | None,
    as_json: bool,
    **ceilings: Any,
) -> None:
    """Have a model answer QUESTION from the code, and check its citations.

    The server is any that speaks OpenAI's chat completions, with tools. QUESTION may be - for standard input.
    """
    from ctxkit.agent import ask as loop
    from ctxkit.agent.chat import Chat
    from ctxkit.agent.limits import Stop

    if not (url and model):
        raise click.UsageError("Name the model with both --url and --model, or CTXKIT_MODEL_URL and CTXKIT_MODEL.")
    if not (question := query_from(question)).strip():
        raise click.UsageError("The question is empty.")
    chat = Chat(url, model, timeout=ceilings["max_seconds"] or 300, retries=0)  # The guard retries.
    reserve = reserve or min(window // 8, 4000)
    warnings: list[str] = []

    def warn(warning: str) -> None:
        if warning not in warnings:
            warnings.append(warning)
            print_warnings([warning])

    try:
        with terminal.opened(repo, config) as repository:
            # Another question, or another repository, must not get this one's answer.
            name = checkpoint and json.dumps([checkpoint, question, str(repository.root)])
            answer = loop.ask(question, repository, chat, window, reserve, warn, checkpoint=name, **ceilings)
    except Stop as stop:
        if as_json:
            print_json({"stop": stop.reason, "message": str(stop), "warnings": warnings})
        raise Stop(stop.reason, f"stopped ({stop.reason}): {stop}") from None
    if not answer.citations:
        warn("the answer cites no lines, so nothing in it was checked.")
    for citation in answer.citations:
        if not citation.shown:
            lines = "-".join(map(str, dict.fromkeys([citation.start_line, citation.end_line])))
            warn(f"{citation.path}:{lines} is cited, but the model was not shown those lines as they are now.")
    if as_json:
        print_json({"stop": None, **dataclasses.asdict(answer), "warnings": warnings})
    else:
        print_result("".join(f"{printable(line.expandtabs(4))}\n" for line in answer.text.strip().splitlines()))

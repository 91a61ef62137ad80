"""`ctxkit traces`."""

import os
from pathlib import Path

import click

from ctxkit.cli import terminal
from ctxkit.cli.commands import table
from ctxkit.cli.terminal import print_json, print_result, print_warnings

_QUERY_WIDTH = 60


@click.group()
def traces() -> None:
    """List, label and delete the local log of packs."""


@traces.command("list")
@terminal.folder
@terminal.as_json
def list_traces(repo: str, as_json: bool) -> None:
    """List the traced packs, oldest first."""
    import msgspec

    from ctxkit.traces.log import HOW_TO_TURN_ON, Log

    log = Log(root_of(repo))
    found = log.read()
    print_warnings(found.warnings)
    if as_json:
        print_json({"folder": str(log.folder), **msgspec.to_builtins(found)})
    elif not found.traces:
        click.echo(f"No pack of this repository has been traced. {HOW_TO_TURN_ON}.", err=True)
    else:
        by = {trace: report.by for trace, report in found.reports.items()}
        rows = [(t.id, t.time, f"{t.tokens:,}", by.get(t.id, "none"), shortened(t.query)) for t in found.traces]
        print_result(table([("id", "time", "tokens", "report", "query"), *rows]))
        click.echo(f"Kept in {log.folder}", err=True)


@traces.command()
@click.argument("places", metavar="PLACE...", nargs=-1, required=True)
@click.option("--trace", metavar="ID", help="The pack's id or query. [default: the latest pack]")
@terminal.folder
def needed(places: tuple[str, ...], trace: str | None, repo: str) -> None:
    """Report the code that a pack should have shown, whether or not it did.

    A PLACE is path:10-25, path:10 or path:Name. Lines are numbered as they were at the pack.
    """
    from ctxkit.traces.tracer import Tracer
    from ctxkit_indexers.source import SourceRules

    reported = Tracer(root_of(repo), SourceRules()).report(places, trace)
    print_result(table([("Recorded for", reported.id, shortened(reported.query))]))


@traces.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--all", "whole", is_flag=True, help="Delete all of this repository's traces.")
@click.option("--everywhere", is_flag=True, help="Delete the traces of every repository.")
@terminal.folder
def delete(ids: tuple[str, ...], whole: bool, everywhere: bool, repo: str) -> None:
    """Delete traces, with their reports and copies of files."""
    from ctxkit.traces.log import Log, clear_all_logs

    if bool(ids) + whole + everywhere != 1:
        raise click.UsageError("Give one of: ids, --all, --everywhere.")
    if everywhere:
        print_result(f"Logs deleted: {clear_all_logs()}.\n")
        return
    log = Log(root_of(repo))
    found = log.read()
    doomed = {trace.id for trace in (found.traces if whole else map(found.find, ids))}
    if whole:
        log.clear()
    else:
        log.delete(doomed)
    print_result(f"Traces deleted: {len(doomed)}.\n")


def root_of(folder: str) -> Path:
    """The folder may be gone: its traces outlive it."""
    from ctxkit_indexers.system import real_path

    return real_path(os.path.expanduser(folder))


def shortened(query: str) -> str:
    words = " ".join(query.split())
    return words if len(words) <= _QUERY_WIDTH else f"{words[: _QUERY_WIDTH - 3]}..."

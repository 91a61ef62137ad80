"""`ctxkit memory`."""

import contextlib
import dataclasses
import functools
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from ctxkit.cli import terminal
from ctxkit.cli.terminal import print_json, print_result, print_warnings, query_from
from ctxkit_indexers.notices import gather, messages
from ctxkit_indexers.phrases import printable

if TYPE_CHECKING:
    from ctxkit.memory.anchors import Checked
    from ctxkit.memory.api import Memory
    from ctxkit.memory.records import MemoryRecord, Saved, Transfer, Version

# The results of `ctxkit memory`, as text and as JSON.


@dataclasses.dataclass(frozen=True, slots=True)
class Result:
    text: str
    fields: Mapping[str, object]
    warnings: Sequence[str] = ()


def of_record(record: "MemoryRecord") -> dict[str, Any]:
    import msgspec

    fields = msgspec.to_builtins(dataclasses.replace(record, anchors=()))
    return {**fields, "anchors": list(map(_of_anchor, record.anchors))}


def of_saved(saved: "Saved") -> Result:
    from ctxkit.memory import disclosure

    record, rivals = saved.record, saved.contradictions
    text = f"{record.id} {saved.outcome}\n" + "".join(
        f"  about {each.place}: {each.state}\n" for each in record.anchors
    )
    if rivals:
        text += "It seems to contradict:\n" + "".join(disclosure.line(rival).text for rival in rivals)
        text += f"Settle it with: ctxkit memory resolve {record.id} supersedes|conflicts|compatible ID\n"
    fields = {"memory": of_record(record), "outcome": saved.outcome, "contradictions": list(map(of_record, rivals))}
    return Result(text, fields, saved.warnings)


def of_history(record: "MemoryRecord", versions: Sequence["Version"]) -> Result:
    import msgspec

    lines = [record.id + "".join(f" [{label}]" for label in record.labels)]
    for each in versions:
        lines.append(f"version {each.number}, {each.time:%Y-%m-%d %H:%M} UTC{'' if each.trusted else ' [untrusted]'}")
        lines += [f"  > {line}" for line in f"{each.title}\n{each.text}".strip().split("\n")]
    listed = [
        {name: msgspec.to_builtins(getattr(each, name)) for name in each.__struct_fields__ if name != "anchors"}
        for each in versions
    ]
    return Result("\n".join([*lines, ""]), {"memory": of_record(record), "versions": listed})


def of_transfer(done: str, transfer: "Transfer") -> Result:
    text = f"{done}: {transfer.changed} changed, {transfer.forgotten} forgotten.\n"
    return Result(text, {"changed": transfer.changed, "forgotten": transfer.forgotten}, transfer.warnings)


def _of_anchor(checked: "Checked") -> dict[str, object]:
    return {name: getattr(checked, name) for name in ("state", "path", "symbol", "start_line", "end_line", "saved_as")}


_KINDS = click.Choice(["fact", "decision", "procedure", "preference", "episode"])
_SPAN = re.compile(r"(\d{1,5})([hdw])")
_HOURS = {"h": 1, "d": 24, "w": 7 * 24}

_SCOPE = (
    click.option("--repo", metavar="DIR|URL", help="The repository. [default: ., or none with --project]"),
    click.option("--project", metavar="NAME", help="The project. [default: its remote, or its first commit]"),
    click.option("--tenant", metavar="NAME", default="default", show_default=True, help="The organisation."),
    click.option(
        "--user", metavar="NAME", default="default", show_default=True, help="The user within the organisation."
    ),
    click.option("--session", metavar="NAME", help="The session, for memories of that level."),
    click.option("--store", "path", metavar="FILE", help="The database. [default: memory.sqlite in the data folder]"),
    terminal.config,
    terminal.as_json,
)
_level = click.option(
    "--level",
    type=click.Choice(["tenant", "user", "project", "session"]),
    default="project",
    show_default=True,
    help="How widely the memories are shared.",
)
_untrusted = click.option("--untrusted", is_flag=True, help="It came from outside: a web page, an issue, a stranger.")
_source = click.option("--source", default="command line", show_default=True, help="Where it came from.")
_budget = click.option(
    "--budget", type=int, metavar="TOKENS", default=2000, show_default=True, help="The most tokens of text to print."
)
_near = click.option("--near", metavar="FILE", multiple=True, help="A file being worked on. Can be repeated.")


@click.group("memory")
def group() -> None:
    """Save and recall what was learned, tied to the code that it is about."""


def _command(name: str) -> Callable[[Callable[..., Result]], click.Command]:
    """A subcommand that is given the scope's open `Memory`, and whose result is printed."""

    def register(work: Callable[..., Result]) -> click.Command:
        @functools.wraps(work)
        def run(repo: str | None, config: str | None, as_json: bool, **given: Any) -> None:
            scope = {key: given.pop(key) for key in ("project", "tenant", "user", "session", "path")}
            scope["judge"] = given.pop("judge", None)
            with gather() as notices, _opened(repo, config, scope) as memory:
                result = work(memory, **given)
                warnings = tuple(dict.fromkeys([*result.warnings, *memory.warnings, *messages(notices)]))
            print_warnings(warnings)
            if as_json:
                print_json({**result.fields, "project": memory.project, "warnings": warnings})
            else:
                print_result("\n".join(printable(line.expandtabs(4)) for line in result.text.split("\n")))

        command = group.command(name)(run)
        for option in _SCOPE:
            option(command)
        return command

    return register


@contextlib.contextmanager
def _opened(repo: str | None, config: str | None, scope: dict[str, Any]) -> Iterator["Memory"]:
    from ctxkit.memory.api import Memory

    has_code = repo is not None or scope["project"] is None
    if config and not has_code:
        raise click.UsageError("--config needs a repository. Add --repo, or set CTXKIT_CONFIG.")
    with (
        terminal.opened(repo, config) if has_code else contextlib.nullcontext() as repository,
        Memory(repository, **scope) as memory,
    ):
        yield memory


def _moment(context: click.Context, option: click.Parameter, given: str | None) -> datetime | timedelta | None:
    if given and option.name != "time" and (span := _SPAN.fullmatch(given)):
        return timedelta(hours=int(span[1]) * _HOURS[span[2]])
    try:
        return None if given is None else datetime.fromisoformat(given)
    except ValueError:
        spans = ", or a span such as 12h, 30d or 6w" if option.name != "time" else ""
        raise click.BadParameter(f"give a time such as 2030-01-31 or 2030-01-31T09:00{spans}.") from None


@_command("remember")
@click.argument("text")
@click.option("--kind", type=_KINDS, default="fact", show_default=True, help="What sort of memory it is.")
@click.option("--title", default="", help="A heading for it.")
@click.option("--why", default="", help="The reason for it.")
@click.option("--learned", default="", help="The lesson in it.")
@click.option(
    "--about", metavar="PLACE", multiple=True, help="Its code: path, path:Name, path:10-25 or Name. Can be repeated."
)
@click.option("--topic", metavar="KEY", help="A memory with the same key is updated in place.")
@click.option("--expires", metavar="WHEN", callback=_moment, help="When it expires: a date, or a span such as 30d.")
@click.option("--review", metavar="WHEN", callback=_moment, help="When to label it needs-review: a date or a span.")
@click.option("--if-version", type=int, metavar="N", help="Fail unless the topic is at this version; 0 if it is new.")
@click.option("--judge", metavar="MODEL", help="An inference model on disk that judges contradictions.")
@click.option("--time", metavar="WHEN", callback=_moment, help="When it happened. [default: now]")
@_source
@_untrusted
@_level
def remember(memory: "Memory", text: str, untrusted: bool, **given: Any) -> Result:
    """Save TEXT as a memory; - reads it from standard input."""
    return of_saved(memory.remember(query_from(text), trusted=not untrusted, **given))


@_command("recall")
@click.argument("query", default="")
@click.option("--limit", type=int, default=10, show_default=True, help="The most memories to list.")
@click.option("--kind", "kinds", type=_KINDS, multiple=True, help="Only this kind. Can be repeated.")
@_near
@_budget
def recall(memory: "Memory", query: str, budget: int, **given: Any) -> Result:
    """List the best memories for QUERY, or without one the newest."""
    from ctxkit.memory.api import listing_of

    found = memory.recall(query_from(query), **given)
    text = listing_of(memory, found, budget)
    return Result(text if found else "No memory was found.\n", {"memories": list(map(of_record, found))})


@_command("timeline")
@click.argument("id")
@click.option("--around", type=int, default=5, show_default=True, help="How many on each side.")
@_budget
def timeline(memory: "Memory", id: str, **given: Any) -> Result:
    """List the memories that were saved just before and after one."""
    text = memory.timeline(id, **given)
    return Result(text, {"text": text})


@_command("show")
@click.argument("id", required=False)
@click.option("--topic", metavar="KEY", help="The memory with this key, in place of an id.")
@_budget
def show(memory: "Memory", id: str | None, topic: str | None, budget: int) -> Result:
    """Print a whole memory, with the state of its code."""
    record = memory.get(id, topic=topic)
    return Result(memory.show(record.id, budget), {"memory": of_record(record)})


@_command("history")
@click.argument("id")
def history(memory: "Memory", id: str) -> Result:
    """Print every version of a memory, oldest first."""
    return of_history(memory.get(id), memory.history(id))


@_command("brief")
@click.argument("task", default="")
@_near
@_budget
def brief(memory: "Memory", task: str, near: tuple[str, ...], budget: int) -> Result:
    """Print what TASK should start from: its best memories, and the latest episode."""
    text = memory.brief(query_from(task), budget, near=near)
    return Result(text, {"text": text})


@_command("resolve")
@click.argument("id")
@click.argument("verdict", type=click.Choice(["supersedes", "conflicts", "compatible"]))
@click.argument("other")
def resolve(memory: "Memory", id: str, verdict: Any, other: str) -> Result:
    """Give a verdict on two memories that seem to contradict each other."""
    record = memory.resolve(id, other, verdict)
    return Result(f"Recorded: {id} {verdict} {other}.\n", {"memory": of_record(record)})


@_command("forget")
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--expired", is_flag=True, help="Erase all that have expired.")
def forget(memory: "Memory", ids: tuple[str, ...], expired: bool) -> Result:
    """Erase memories for good."""
    if bool(ids) == expired:
        raise click.UsageError("Give either ids or --expired.")
    if ids:
        memory.forget(*dict.fromkeys(ids))
    forgotten = memory.forget_expired() if expired else len(set(ids))
    return Result(f"Forgotten: {forgotten}.\n", {"forgotten": forgotten})


@_command("distil")
@click.argument("file", type=click.File("rb"))
@click.option("--url", help="A chat server to write it, such as http://localhost:8080/v1. [default: none]")
@click.option("--model", help="Its model's name. A key is read from CTXKIT_MODEL_KEY.")
@_source
@_untrusted
@_level
def distil(
    memory: "Memory", file: BinaryIO, url: str | None, model: str | None, untrusted: bool, **given: Any
) -> Result:
    """Save a finished task as an episode. FILE, or -, holds a JSON list of OpenAI's or Anthropic's messages."""
    from ctxkit.agent.chat import Chat

    if bool(url) != bool(model):
        raise click.UsageError("Give both --url and --model, or neither.")
    try:
        messages = json.load(file)
    except (ValueError, RecursionError):
        raise click.UsageError("FILE is not JSON. It must hold a list of messages.") from None
    return of_saved(
        memory.distil(messages, Chat(url, model) if url and model else None, trusted=not untrusted, **given)
    )


@_command("export")
@click.argument("folder")
@_level
def export(memory: "Memory", folder: str, level: Any) -> Result:
    """Write one level's memories to FOLDER, as files that merge through git."""
    return of_transfer("Exported", memory.export_to(folder, level=level))


@_command("import")
@click.argument("folder")
@_untrusted
@_level
def import_(memory: "Memory", folder: str, untrusted: bool, level: Any) -> Result:
    """Merge an export into one level."""
    return of_transfer("Imported", memory.import_from(folder, level=level, trusted=not untrusted))


@_command("projects")
@click.option("--merge", "other", metavar="NAME", help="First move that project's memories into this one.")
def list_projects(memory: "Memory", other: str | None) -> Result:
    """List the projects that have memories. A * marks those that this one reads."""
    from ctxkit.memory import projects, records
    from ctxkit.memory.access import ACCESS

    access, moved = ACCESS[memory], 0
    if other is not None:
        with access.database.writing() as sql:
            moved = projects.merge(sql, access.scope, access.former, other, records.now())
        access.database.scrub()
    with access.database.reading() as sql:
        counts = projects.counts(sql, access.scope)
        ours = {memory.project, *projects.other_names(sql, access.scope, access.former)}
    lines = [f"Merged {other} into {memory.project}: {moved} moved.\n"] if moved else []
    lines += [f"{'*' if name in ours else ' '} {count:>6}  {name}\n" for name, count in counts.items()]
    listed = [{"name": name, "memories": count, "current": name in ours} for name, count in counts.items()]
    return Result("".join(lines) or "No project has memories.\n", {"projects": listed, "moved": moved})


@_command("index")
def index(memory: "Memory") -> Result:
    """Make every missing vector now, as after a large import."""
    embedded = memory.index()
    return Result(f"Embedded: {embedded}.\n", {"embedded": embedded})


@_command("skill")
@click.argument("id")
@click.argument("folder")
def skill(memory: "Memory", id: str, folder: str) -> Result:
    """Write a procedure to FOLDER/NAME/SKILL.md."""
    path = memory.export_skill(id, folder)
    return Result(f"{path}\n", {"path": str(path)})

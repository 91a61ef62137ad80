"""Write reference.md from the commands' help, the table of verbs and configs/default.toml."""

import inspect
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import getitem
from pathlib import Path

import click
import tomlkit

from ctxkit.api.verbs import VERBS, Parameter
from ctxkit.cli.program import program

PAGE = Path(__file__).with_suffix(".md")
DEFAULTS = PAGE.parents[1] / "configs" / "default.toml"
SHARED_BY = 3
"""An option that this many of a group's commands take is explained once, before them."""

OPENING = """\
<!-- Written by `python docs/reference.py`. Edit the help text or configs/default.toml, and run that again. -->

# Reference

This page lists every [command](#commands), every [tool](#tools) that an agent gets, and every [setting](#settings). \
[The library guide](library.md#terms) explains terms such as *pack*, *view* and *unit*. A command also describes itself:

```sh
ctxkit pack --help
```

## Commands

Results go to standard output, and warnings, progress and errors to standard error. The exit status is 0 on success, \
1 on failure, 2 for wrong usage and 130 after Ctrl-C. `ctxkit --version` prints the version."""

TOOLS = """\
## Tools

A [coding agent](coding-agents.md) gets these tools, with these descriptions. Arguments in bold are required. An \
argument means the same as the command's option of that name. The last column is the default of `budget`, the most \
tokens in a reply. `report_needed` is offered only while [traces](studies.md#traces-of-real-use) are on.

| Tool | Arguments | Description | Budget |
|---|---|---|---|"""

SETTINGS = """\
## Settings

Each setting is shown with its default. [Configuration](configuration.md) says where to write it. "Yours only" marks \
a setting that is not obeyed in a repository's own file."""


def commands(group: click.Group, path: str) -> Iterator[str]:
    """The group's own commands, and then a section for each group within it."""
    context = click.Context(group)
    members = {f"{path} {name}": group.get_command(context, name) for name in group.list_commands(context)}
    groups = {name: each for name, each in members.items() if isinstance(each, click.Group)}
    plain = {name: each for name, each in members.items() if each and name not in groups}
    options = {name: options_of(each) for name, each in plain.items()}

    uses = Counter(option for each in options.values() for option in each.items())
    # Where one flag has several meanings, the commonest is the shared one.
    shared = dict(option for option, count in reversed(uses.most_common()) if count >= min(SHARED_BY, len(plain)))
    everywhere = [option for option in uses if uses[option] == len(plain)]
    sometimes = [option for option in uses if option in shared.items() and option not in everywhere]
    if everywhere:
        yield from ("Each of these commands takes:", bullets(everywhere))
    if sometimes:
        yield from ("A command takes these options where it names them:", bullets(sometimes))

    for name, command in plain.items():
        arguments = command.collect_usage_pieces(context)[1:]
        also = ", ".join(f"`{flag.split()[0]}`" for flag, text in options[name].items() if (flag, text) in sometimes)
        yield f"**`{' '.join([name, *arguments])}`**\\\n{prose(command.help)}" + (f" Takes {also}." if also else "")
        yield bullets(option for option in options[name].items() if option not in shared.items())
    for name, inner in groups.items():
        yield from (f"### {name}", prose(inner.help), *commands(inner, name))


def options_of(command: click.Command) -> dict[str, str]:
    records = (each.get_help_record(click.Context(command)) for each in command.params if each.opts[0][0] == "-")
    return {flags.replace("INTEGER RANGE", "N").replace("INTEGER", "N"): text for flags, text in filter(None, records)}


def bullets(entries: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"- `{term}`: {prose(text)}" for term, text in entries)


def prose(text: str | None) -> str:
    """One line, without click's ranges of numbers, and with nothing that Markdown would take for emphasis."""
    text = re.sub(r"; [\d<=]*x[<>]=\d+|\[[\d<=]*x[<>]=\d+\]", "", inspect.cleandoc(text or ""))
    return re.sub(r"(`[^`]*`)|\*", lambda found: found[1] or r"\*", " ".join(text.split()))


def tools() -> Iterator[str]:
    for verb in VERBS.values():
        if verb.tool:
            arguments = ", ".join(map(argument, verb.tool_parameters))
            takes_budget = any(each.name == "budget" for each in verb.tool_parameters)
            budget = (verb.tool_budget or "A pack's") if takes_budget else ""
            yield f"| `{verb.name}` | {arguments} | {verb.tool} | {budget} |"


def argument(parameter: Parameter) -> str:
    name = f"**`{parameter.name}`**" if parameter.required else f"`{parameter.name}`"
    detail = ", ".join(parameter.choices) or (parameter.hint if parameter.name != "budget" else "")
    return f"{name} ({detail})" if detail else name


def settings() -> Iterator[str]:
    """Each table of the file that has settings with a comment above them."""
    text = DEFAULTS.read_text(encoding="utf-8")
    values = tomllib.loads(text)
    for block in text.split("\n\n"):
        table, heading, entries = values, [], []
        for comment, name, key in re.findall(r"(?m)((?:^#.*\n)*)^(?:\[([\w.]+)\]|(\w+) =)", block):
            meaning = re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", re.sub(r"(?m)^#", "", comment))
            if name:
                table, heading = reduce(getitem, name.split("."), values), [f"### [{name}]", prose(meaning)]
            elif meaning:
                default = tomlkit.item(table[key]).as_string() or "{}"
                entries.append((f"{key} = {default}", meaning))
        if entries:
            yield from (*heading, bullets(entries))


def page() -> str:
    parts = [OPENING, *commands(program, "ctxkit"), "\n".join([TOOLS, *tools()]), SETTINGS, *settings()]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")

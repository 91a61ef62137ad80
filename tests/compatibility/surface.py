"""Describe all that programs may rely on, a line for each name. Run this file to rewrite `surface.txt`.

Add public names, but never remove or rename one. A new parameter must be optional, and either last or keyword-only.
This script refuses a break, and its `--allow-breaks` is only for names that no release has had. It does not see types,
defaults or the keys of `--json` output, so check those yourself.
"""

import dataclasses
import importlib
import inspect
import json
import pkgutil
import re
import sys
from pathlib import Path

import click
import msgspec

import ctxkit.integrations
from ctxkit.api.verbs import tool_definitions
from ctxkit.cli.program import program
from ctxkit.config.settings import Config, view_names
from ctxkit_evals.experiments.config import Experiment

PINNED = Path(__file__).with_name("surface.txt")
REWRITE = "python tests/compatibility/surface.py"
HEADER = f"# Written by `{REWRITE}`.\n# `?` marks what is optional. Order counts before `*`.\n"

RETURNED = {
    "Guard.log[]": "ctxkit.agent.calls:Observation",
    "Guard.spent": "ctxkit.agent.limits:Spent",
    "Memory.export_to()": "ctxkit.memory.records:Transfer",
    "Memory.history()[]": "ctxkit.memory.records:Version",
    "Memory.remember()": "ctxkit.memory.records:Saved",
    "MemoryRecord.anchors[]": "ctxkit.memory.anchors:Checked",
    "Team.delegate()": "ctxkit.agent.team.jobs:Outcome",
    "Team.ledger()[]": "ctxkit.agent.team.ledger:Finding",
    "Team.phases()[]": "ctxkit.agent.team.phases:PhaseStatus",
    "Team.plan_review()": "ctxkit.agent.team.review:ReviewPlan",
    "Team.report()": "ctxkit.agent.team.delegation:Report",
    "Team.report().total": "ctxkit.agent.team.delegation:RoleUsage",
    "Team.review()": "ctxkit.agent.team.review:ReviewStatus",
    "Team.worker.job": "ctxkit.agent.team.jobs:Job",
    "Tools.definitions[]": "ctxkit.api.verbs:Definition",
    "Window.build()": "ctxkit.window.records:Request",
    "Window.build().report": "ctxkit.window.records:Report",
    "Window.build().report.cuts[]": "ctxkit.window.records:Cut",
    "handoff()": "ctxkit.agent.team.handoffs:Handoff",
    "run()[]": "ctxkit_evals.records:Row",
}
"""Records that callers get and never import. Their fields are public, and their own names are not."""
_NEVER_CONSTRUCTED = {"Repository", "Session", "AsyncRepository", "AsyncSession"}
_SYNTAX = {"__enter__", "__aenter__", "__await__", "__iter__", "__len__", "__getitem__", "__call__"}


def current():
    lines = [*_python(), *_command("ctxkit", program)]
    for tool in sorted(tool_definitions(traced=True), key=lambda tool: tool.name):
        lines += _schema(f"mcp {tool.name}", tool.schema)
    for name, table in ("config", Config), ("experiment", Experiment):
        lines += _setting(name, msgspec.inspect.type_info(table))
    return lines


def pinned():
    return [line for line in PINNED.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]


def breaks(before, after):
    """What a program written against `before` could trip over."""
    now = dict(map(_parsed, after))
    return [
        f"{line} has changed" if name in now else f"{line} was removed"
        for line, (name, parts) in zip(before, map(_parsed, before), strict=True)
        if name not in now or not _accepts(now[name], parts)
    ]


def _parsed(line):
    name, _, parts = line.partition(": ")
    return name, parts.split()


def _accepts(new, old):
    def places(parts):
        ordered = parts[: parts.index("*")] if "*" in parts else parts
        return [part.removesuffix("?") for part in ordered]

    return (
        places(new)[: len(places(old))] == places(old)
        and all(part in new or f"{part}?" in new for part in old if part != "*")
        and all(part in old or part.endswith("?") for part in new if part != "*")
    )


def _line(name, ordered=(), named=()):
    parts = [*ordered, *(["*", *sorted(named)] if named else [])]
    return f"{name}: {' '.join(parts)}" if parts else name


def _marked(name, required):
    return name if required else f"{name}?"


def _choices(name, values):
    return _line(f"{name} is one of", named=[f"{value}?" for value in values])


def _integrations():
    return sorted(f"ctxkit.integrations.{each.name}" for each in pkgutil.iter_modules(ctxkit.integrations.__path__))


def uninstalled_integrations():
    """The integrations that cannot be described here, because their frameworks are not installed."""
    uninstalled = []
    for name in _integrations():
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            if error.name.startswith("ctxkit"):
                raise
            uninstalled.append(name)
    return uninstalled


def _python():
    unchecked = uninstalled_integrations()
    for module_name in ["ctxkit", "ctxkit.aio", *_integrations(), "ctxkit_evals"]:
        if module_name in unchecked:  # Its lines stay as they were pinned.
            yield from (line for line in pinned() if line.startswith(f"{module_name}."))
            continue
        module = importlib.import_module(module_name)
        for name in sorted(getattr(module, "__all__", ())):
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield from _class(path, value) if inspect.isclass(value) else [_call(path, value)]
    for path, home in RETURNED.items():
        yield from _members(f"returned {path}", pkgutil.resolve_name(home))


def _call(path, function, skip=0):
    ordered, named = [], []
    for each in list(inspect.signature(function).parameters.values())[skip:]:
        if each.kind is each.VAR_POSITIONAL:
            ordered.append("*args?")
        elif each.kind is each.VAR_KEYWORD:
            named.append("**kwargs?")
        else:
            name = f"{each.name}/" if each.kind is each.POSITIONAL_ONLY else each.name
            (named if each.kind is each.KEYWORD_ONLY else ordered).append(_marked(name, each.default is each.empty))
    return _line(f"{path}(){' async' * inspect.iscoroutinefunction(function)}", ordered, named)


def _class(path, kind):
    members = list(_members(path, kind))
    if vars(kind).get("_is_protocol"):  # Users write these, so a new member is a new demand on them.
        yield _line(f"{path} demands", named=[re.match(r"\w+", line[len(path) + 1 :])[0] for line in members])
    elif issubclass(kind, msgspec.Struct):
        yield _call(path, kind)
    elif hasattr(kind, "model_fields"):
        own = {name: kind.model_fields[name] for name in inspect.get_annotations(kind)}
        yield _line(f"{path}()", named=[_marked(name, field.is_required()) for name, field in own.items()])
    elif inspect.isfunction(kind.__init__) and kind.__name__ not in _NEVER_CONSTRUCTED:
        yield _call(path, kind.__init__, skip=1)
    else:
        yield path
    for base in kind.__mro__[1:]:
        if base.__name__ in ("BaseRetriever", "CtxkitError", "ValueError", "Exception", "list"):
            yield f"{path} inherits {base.__name__}"
    yield from members


def _members(path, kind):
    names = set()
    for own in (each for each in kind.__mro__ if each.__module__.startswith("ctxkit")):
        names |= {*vars(own), *inspect.get_annotations(own)}
        if not dataclasses.is_dataclass(own) and "__init__" in vars(own):
            names |= set(re.findall(r"\bself\.(\w+)(?=(?:, self\.\w+)*(?:: [^=\n]+)? = )", inspect.getsource(own)))
    for name in sorted(names - {"model_config", "model_post_init"}):
        if name in _SYNTAX or not name.startswith("_"):
            member = inspect.getattr_static(kind, name, None)
            is_method = inspect.isfunction(member) and name not in _SYNTAX - {"__call__"}
            yield _call(f"{path}.{name}", member, skip=1) if is_method else f"{path}.{name}"


def _command(path, command):
    ordered, named, choices = [], [], []
    for each in command.params:
        many = "..." * (each.multiple or each.nargs == -1)
        if isinstance(each, click.Argument):
            ordered.append(_marked(each.name.upper() + many, each.required))
        else:
            flags = [*each.opts, *each.secondary_opts]
            named += [_marked(flag + "=" * (not each.is_flag) + many, each.required) for flag in flags]
            named += [f"${each.envvar}?"] if each.envvar else []
        if isinstance(each.type, click.Choice):
            choices.append(_choices(f"$ {path} {max(each.opts, key=len)}", each.type.choices))
    yield _line(f"$ {path}", ordered, named)
    yield from choices
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in sorted(command.list_commands(context)):
            yield from _command(f"{path} {name}", command.get_command(context, name))


def _schema(path, schema):
    nested = ("description", "enum", "items", "properties", "required")
    rest = {key: value for key, value in schema.items() if key not in nested}
    properties = schema.get("properties", {})
    named = [_marked(name, name in schema.get("required", ())) for name in properties]
    yield _line(f"{path} {json.dumps(rest, sort_keys=True, separators=(',', '='))}".replace('"', ""), named=named)
    if "enum" in schema:
        yield _choices(path, schema["enum"])
    if "items" in schema:
        yield from _schema(f"{path}[]", schema["items"])
    for name in sorted(properties):
        yield from _schema(f"{path}.{name}", properties[name])


def _setting(path, kind):
    match kind:
        case _ if path.endswith(".views[]"):
            yield _choices(path, view_names())
        case msgspec.inspect.StructType(fields=fields):
            yield _line(path, named=[_marked(field.encode_name, field.required) for field in fields])
            for field in fields:
                yield from _setting(f"{path}.{field.encode_name}", field.type)
        case msgspec.inspect.DictType(value_type=value):
            yield from _setting(f"{path}.NAME", value)
        case msgspec.inspect.VarTupleType(item_type=item):
            yield from _setting(f"{path}[]", item)
        case msgspec.inspect.UnionType(types=types):
            for each in types:
                yield from _setting(path, each)
        case msgspec.inspect.LiteralType(values=values):
            yield _choices(path, values)


if __name__ == "__main__":
    lines = current()
    if "--allow-breaks" not in sys.argv and (broken := breaks(pinned(), lines)):
        sys.exit("\n".join([*broken, "Nothing was written. If no release had these, add --allow-breaks."]))
    PINNED.write_text(HEADER + "\n".join(lines) + "\n", encoding="utf-8", newline="\n")

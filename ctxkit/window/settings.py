"""Check a window's arguments, and share its room among the slices."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from ctxkit.arguments import one_of
from ctxkit.window.messages import MessageFormat, Native, plain
from ctxkit_indexers.errors import UsageError

STRATEGIES = ("mask", "evict", "truncate", "summarise", "retrieve")
_LATER_CODE, _LEAST_LATER_CODE = 4, 1000
"""Later packs get one part in so many of the first one's room, but at least so many tokens."""
_OWN_TOOLS = {
    "recall_cut": (
        "Read what was cut from this conversation, by its handle. The handle `index` lists all handles.",
        {
            "type": "object",
            "properties": {
                "handle": {"type": "string"},
                "start": {"type": "integer", "description": "Character offset"},
            },
            "required": ["handle"],
        },
    ),
    "load_skill": (
        "Get the instructions of a skill that the system prompt lists, before you do the work that it describes.",
        {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
    ),
}


def texts(value: Any, name: str) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, Sequence) or not all(isinstance(item, str) for item in items):
        raise UsageError(f"{name} must be text or a list of texts, not {str(value)[:80]!r}.")
    return tuple(item for item in items if item.strip())


def strategies(names: Sequence[str] | None) -> frozenset[str]:
    chosen = STRATEGIES if names is None else texts(names, "overflow")
    for name in chosen:
        one_of(name, "overflow strategy", STRATEGIES)
    return frozenset(chosen)


def tool_list(tools: Sequence[Mapping[str, Any]], format: MessageFormat, recall: bool, skills: bool) -> list[Native]:
    listed = plain(tools) if isinstance(tools, list | tuple) else None
    if listed is None or not all(isinstance(tool, dict) for tool in listed):
        raise UsageError(f'tools must be a list of schemas, such as Tools(repo).schemas("{format.name}").')
    listed = [format.accept_tool(tool) for tool in listed]
    own = [name for name, wanted in (("recall_cut", recall and listed), ("load_skill", skills)) if wanted]
    for tool in map(format.read_tool, listed):
        if tool and tool.name in own:
            raise UsageError(f"a tool is already called {tool.name}. Rename it, or pass {tool.name}=False.")
    return [*listed, *(format.write_tool(name, *_OWN_TOOLS[name]) for name in own)]


@dataclass(frozen=True, slots=True)
class Slice:
    """One kind of content in a request. Sizes are tokens if whole numbers, and shares of the room if floats."""

    priority: float
    floor: float = 0
    """Its guaranteed minimum at a compaction, if it has that much to show."""
    cap: float = 1.0
    each: float = 1.0
    """The most that one addition brings, in a slice that the window fills by itself."""


DEFAULTS = {
    "rules": Slice(math.inf),
    "tools": Slice(math.inf),
    "state": Slice(math.inf, cap=0.3, each=0.15),
    "skills": Slice(70, floor=0.1, each=0.2),
    "memory": Slice(60, floor=0.02, each=0.04),
    "code": Slice(50, floor=0.08, each=0.15),
    "recalled": Slice(40, each=0.17),
    "summary": Slice(30, floor=0.03, each=0.6),
    "output": Slice(20, floor=0.1),
    "history": Slice(10, floor=0.04),
}


def settled(changes: Mapping[str, Mapping[str, float]], room: int, margin: float) -> dict[str, Slice]:
    """Every slice, with its sizes in the counter's own tokens."""
    settings = [field.name for field in fields(Slice)]
    for name, change in changes.items():
        one_of(name, "slice", DEFAULTS)
        if not isinstance(change, Mapping) or not set(change) <= set(settings):
            raise UsageError(f"the slice {name!r} takes a dict with any of {', '.join(settings)}, not {change!r}.")
        for setting, value in change.items():
            is_share = isinstance(value, float) and setting != "priority"
            if not isinstance(value, int | float) or not 0 <= value <= (1 if is_share else math.inf):
                raise UsageError(f"{name}'s {setting} cannot be {value!r}. Give a whole number, or a share up to 1.0.")

    def tokens(size: float) -> int:
        return int(size * room if isinstance(size, float) else size / (1 + margin))

    slices = {}
    for name, default in DEFAULTS.items():
        change = changes.get(name, {})
        chosen = replace(default, **change)
        floor, cap, each = tokens(chosen.floor), tokens(chosen.cap), tokens(chosen.each)
        if "floor" in change:
            if floor > cap and "cap" in change:
                raise UsageError(f"{name}'s floor is above its cap. Lower the one or raise the other.")
            cap, each = max(cap, floor), each if "each" in change else max(each, floor)
        slices[name] = Slice(chosen.priority, min(floor, cap), cap, min(each, cap))
    return slices


def later_code(slices: Mapping[str, Slice], changes: Mapping[str, Mapping[str, float]]) -> int:
    """A model with tools fetches its own code, so a full pack would repeat it and crowd out the history."""
    each = int(slices["code"].each)
    is_chosen = changes.get("code", {}).keys() & {"each", "floor"}
    return each if is_chosen else max(each // _LATER_CODE, min(each, _LEAST_LATER_CODE))


def share(slices: Mapping[str, Slice], wanted: Mapping[str, int], aim: int, most: int) -> dict[str, int]:
    """Give each slice its floor out of `most`, then what is left of `aim` by priority, but no more than it wants."""
    order = sorted(wanted, key=lambda name: -slices[name].priority)
    granted = dict.fromkeys(order, 0)
    for bound, room in (("floor", most), ("cap", aim)):
        for name in order:
            lacking = min(wanted[name], int(getattr(slices[name], bound))) - granted[name]
            granted[name] += max(min(lacking, room - sum(granted.values())), 0)
    return granted

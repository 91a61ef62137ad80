"""Write `ctxkit hook` into an agent's settings, beside the user's own hooks, and take it out again."""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from ctxkit.mcp.agents import PARTS, Hooks
from ctxkit.mcp.config_edits import JSON, entry_in, items_in, with_entry, with_item, without_item, without_setting

_OURS = re.compile(r"""(?:(?:[^;&|]* )?-m ctxkit|["']?(?:[^;&|]*[/\\])?ctxkit(?:\.exe)?["']?) hook [^;&|<>]+""")
"""A command that runs the hook and nothing else. One that the user has built around it is theirs."""
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_PLUGIN = Path(__file__).with_name("opencode_plugin.js")
_PLUGIN_MARK = b"// Written by `ctxkit setup"
_TABLE = "hooks"


def commands_in(data: bytes, hooks: Hooks) -> list[str]:
    """Those of ctxkit's hooks that are installed."""
    if hooks.style == "plugin":
        return [shlex.join(json.loads(found)) for found in re.findall(rb"(?m)^const COMMAND = (\[.*\])", data)]
    return [command for _, _, command in _ours(data)]


def with_hooks(data: bytes, hooks: Hooks, command: Sequence[str], without: Collection[str]) -> bytes:
    if hooks.style == "plugin":
        without_hooks(data, hooks)  # It refuses to replace a file of the user's own.
        return _PLUGIN.read_bytes().replace(b"COMMAND = []", f"COMMAND = {json.dumps(command)}".encode())
    handler = {"type": "command", "command": _command_line(command), "timeout": hooks.timeout}
    wanted: dict[str, Any] = {}
    for name, event in hooks.events.items():
        if any(PARTS[moment] not in without for moment in event.moments):
            matcher = {"matcher": event.matcher} if event.matcher else {}
            wanted[name] = matcher | ({"hooks": [handler]} if hooks.style == "grouped" else handler)
    found = [(name, items_in(data, (_TABLE, name))[path[0]]) for name, path, _ in _ours(data)]
    if len(found) == len(wanted) and dict(found) == wanted:  # Codex's approval of a hook goes by its position too.
        return data
    data = without_hooks(data, hooks) or b""
    if hooks.style == "cursor" and "version" not in (entry_in(data, JSON, ()) or {}):
        data = with_entry(data, JSON, (), {"version": 1})
    for name, item in wanted.items():
        data = with_item(data, (_TABLE, name), item)
    return data


def without_hooks(data: bytes, hooks: Hooks) -> bytes | None:
    """None if the whole file is ours. A group, a list or a table that is left empty goes too."""
    if hooks.style == "plugin":
        if data and _PLUGIN_MARK not in data:
            raise ValueError("`ctxkit setup` did not write it")
        return None
    for name, path, _ in reversed(list(_ours(data))):
        items = items_in(data, (_TABLE, name))
        if path[1:] and len(items[path[0]]["hooks"]) > 1:
            data = without_item(data, (_TABLE, name), path)
        elif len(items) > 1:
            data = without_item(data, (_TABLE, name), path[:1])
        else:
            is_last = len(entry_in(data, JSON, (_TABLE,)) or {}) == 1
            data = without_setting(data, JSON, (_TABLE,) if is_last else (_TABLE, name))
    return data


def _ours(data: bytes) -> Iterator[tuple[str, tuple[Any, ...], str]]:
    """Each one's event, its path in that event's list, and its command."""
    for name, items in (entry_in(data, JSON, (_TABLE,)) or {}).items():
        for at, item in enumerate(items if isinstance(items, list) else ()):
            inner = item.get("hooks") if isinstance(item, dict) else None
            grouped: list[tuple[tuple[str | int, ...], Any]]
            grouped = [((at, "hooks", n), each) for n, each in enumerate(inner)] if isinstance(inner, list) else []
            for path, handler in grouped or [((at,), item)]:
                command = handler.get("command") if isinstance(handler, dict) else None
                if isinstance(command, str) and _OURS.fullmatch(_QUOTED.sub(_defused, command)):
                    yield name, path, command


def _defused(quoted: re.Match[str]) -> str:
    """Inside quotes, the shell's operators are only part of a path."""
    return re.sub("[;&|<>]", "_", quoted[0])


def _command_line(command: Sequence[str]) -> str:
    if sys.platform == "win32":  # Agents use cmd, PowerShell or Git's bash there, and all three take forward slashes.
        return subprocess.list2cmdline(word.replace("\\", "/") for word in command)
    return shlex.join(command)

"""`ctxkit hook`: read an agent's event, ask its server what to add, and print that in the agent's own form.

The agent waits for this process, so nothing heavy is imported unless there is no server to ask.
"""

import json
import math
import os
import re
import sys
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ctxkit.mcp.agents import AGENTS, HOOK_SECONDS, PARTS, Hooks, Moment
from ctxkit.mcp.channel import ask, sockets_of_agent

_MOST_BYTES = 20_000_000
_SECONDS_FOR_SERVER = 3
"""An agent starts its servers and its first hook together. Waiting saves opening the repository twice."""
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Update File|Delete File|Add File|Move to): (.+?)\r?$", re.MULTILINE)
_ADDED_BY_A_HOOK = re.compile(r"\A<hook_context>.*?</hook_context>", re.DOTALL)
_ESCAPED = "In the text below, &lt; and &gt; stand for the less-than and greater-than signs.\n"


class HookEvent(NamedTuple):
    """An event in the same terms for every agent."""

    moment: Moment
    folder: str
    conversation: str = ""
    subagent: str = ""
    takes_text: bool = True
    is_pinned: bool = False
    """The user named the folder."""
    avoids_angles: bool = False
    prompt: str = ""
    paths: Sequence[str] = ()
    """The files that were edited."""
    replaced: str | None = None
    replacement: str | None = None
    """None if `replaced` is the whole file as it was."""
    moves_server: bool = False
    """The agent has one server, so that is the one whose tools should follow it to `folder`."""
    deadline: float = math.inf
    """By `time.time()`. An answer that is ready later reaches nobody."""


def run_hook(agent: str, without: Collection[str], repo: str | None, config: str | None, env: Sequence[str]) -> None:
    printed: list[str] = []
    deadline = time.time() + HOOK_SECONDS

    def work() -> None:
        try:
            hooks = AGENTS[agent].hooks
            assert hooks
            given = json.loads(sys.stdin.buffer.read(_MOST_BYTES))
            if (event := read_event(hooks, given, repo)) and PARTS[event.moment] not in without:
                text = _context_for(event._replace(deadline=deadline), config, env)
                printed.append(reply_for(hooks, given["hook_event_name"], text))
        except Exception as error:  # Whatever went wrong, the agent must go on.
            print(f"warning: the hook adds nothing: {error!s:.500}", file=sys.stderr)

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(HOOK_SECONDS)
    if worker.is_alive():
        print(f"warning: the hook adds nothing: it had no answer in {HOOK_SECONDS} seconds.", file=sys.stderr)
    sys.stdout.write("".join(printed))


def read_event(hooks: Hooks, given: object, repo: str | None = None) -> HookEvent | None:
    if not isinstance(given, dict) or not (name := _text(given, "hook_event_name")):
        raise ValueError('its input is not a JSON object with a "hook_event_name".')
    if not (kind := hooks.events.get(name)):
        return None
    is_compaction = given.get("source") == "compact" or given.get("trigger") == "manual"
    folder = _text(given, "cwd") or (given.get("workspace_roots") or [os.getcwd()])[0]
    tool, result = (part if isinstance(part := given.get(key), dict) else {} for key in ("tool_input", "tool_response"))
    named = _text(tool, "file_path", "filePath")
    paths = [named] if named else _PATCHED_FILE.findall(_text(tool, "command", "patchText") or "")
    original = _text(result, "originalFile")
    return HookEvent(
        kind.moments[-1 if is_compaction else 0],
        os.path.abspath(repo or folder),
        _text(given, "session_id", "conversation_id") or "",
        _text(given, "agent_id", "subagent_id") or "",
        kind.takes_text,
        repo is not None,
        hooks.escapes_angles,
        _ADDED_BY_A_HOOK.sub("", _text(given, "prompt") or "").strip(),
        [os.path.join(folder, path) for path in paths],
        original or _text(tool, "old_string", "oldString"),
        None if original else _text(tool, "new_string", "newString") or "",
    )


def reply_for(hooks: Hooks, event_name: str, text: str) -> str:
    if not text:
        return ""
    if hooks.escapes_angles and re.search("[<>]", text):
        text = _ESCAPED + text
    if hooks.style == "cursor":
        return json.dumps({"additional_context": text}) + "\n"
    return json.dumps({"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": text}}) + "\n"


def _context_for(event: HookEvent, config: str | None, env: Sequence[str]) -> str:
    """Every server of this agent hears of the event. One answers, unless none serves its folder."""
    patience = time.monotonic() + (_SECONDS_FOR_SERVER if event.moment == "start" else 0)
    while not (sockets := sockets_of_agent()) and time.monotonic() < patience:
        time.sleep(0.03)
    answer = None
    for socket in sockets:
        asked = event._replace(takes_text=event.takes_text and answer is None, moves_server=len(sockets) == 1)
        if (reply := ask(socket, asked._asdict())) is not None:
            answer = answer or str(reply)
    if answer is not None or not event.takes_text:
        return answer or ""
    os.environ.update(setting.partition("=")[::2] for setting in env)
    from ctxkit.mcp.conversations import answer_alone

    return answer_alone(event, config)


def _text(table: Mapping[str, Any], *keys: str) -> str | None:
    return next((value for key in keys if isinstance(value := table.get(key), str)), None)

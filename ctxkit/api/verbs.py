"""What a model is told about each tool. Every word here is paid for in every request that the agent makes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Definition:
    name: str
    description: str
    schema: Mapping[str, Any] = field(hash=False)
    """The JSON schema of its arguments."""


def _tool(name: str, description: str, /, *required: str, **properties: Mapping[str, Any]) -> Definition:
    schema = {"type": "object", "properties": properties}
    return Definition(name, description, {**schema, "required": list(required)} if required else schema)


_TEXT = {"type": "string"}
_NUMBER = {"type": "integer"}
_TEXTS = {"type": "array", "items": _TEXT}
_GLOBS = {**_TEXTS, "description": "Path globs"}

DEFINITIONS = (
    _tool(
        "pack",
        "Use first, instead of grep. Give a question, task, error or traceback; "
        "get the code it needs, with line numbers.",
        "query",
        query=_TEXT,
        include=_GLOBS,
        memories={"type": "boolean"},
        budget={**_NUMBER, "description": "Most tokens in the reply"},
    ),
    _tool(
        "search",
        "Find where something is, by meaning or name. Lists ranked locations, no code.",
        "query",
        query=_TEXT,
        include=_TEXTS,
        limit=_NUMBER,
        budget=_NUMBER,
    ),
    _tool(
        "symbol",
        "Definition and uses of a function, class or Class.method. Use instead of grepping a name.",
        "name",
        name=_TEXT,
        budget=_NUMBER,
    ),
    _tool(
        "outline",
        "Get oriented: a file's or folder's signatures (default), a file's imports and importers, "
        "or a map of key code, optionally around a topic.",
        path=_TEXT,
        view={**_TEXT, "enum": ["signatures", "imports", "map"]},
        topic=_TEXT,
        budget=_NUMBER,
    ),
    _tool(
        "read",
        "Read a file's lines, such as a body shown as a signature.",
        "path",
        path=_TEXT,
        start=_NUMBER,
        end=_NUMBER,
        budget=_NUMBER,
    ),
    _tool(
        "diff",
        "To review a change: changed code with its callers, callees and tests.",
        range={**_TEXT, "description": "Git range; default uncommitted"},
        budget=_NUMBER,
    ),
    _tool(
        "remember",
        "Save a lasting fact or lesson, naming its code. Same topic updates. source: only if from outside.",
        "text",
        text=_TEXT,
        kind={"type": "string", "enum": ["fact", "decision", "procedure", "episode"]},
        topic=_TEXT,
        source=_TEXT,
        verdict=_TEXT,
    ),
    _tool("recall", "Search notes from earlier tasks.", query=_TEXT, id=_TEXT, budget=_NUMBER),
    _tool(
        "window_cleared",
        "pack does not resend code. Call this if you no longer have it (compaction, subagent).",
    ),
)
REPORT_NEEDED = _tool(
    "report_needed",
    "When a task is done, list the existing code it needed, whether or not pack showed it.",
    "places",
    places={**_GLOBS, "description": "path:Name, or path:10-25 as numbered before your edits"},
    trace={**_TEXT, "description": "That pack's query; default the last"},
)
"""Listed only while tracing is on."""

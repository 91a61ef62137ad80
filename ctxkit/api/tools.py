"""Describe the tools to a model, and carry out its calls."""

import copy
import json
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

import msgspec

from ctxkit.api.verbs import DEFINITIONS, REPORT_NEEDED, Definition
from ctxkit.arguments import whole_number
from ctxkit.engine import engine_of
from ctxkit.navigate.code import WAS_CUT
from ctxkit.records import Hit, Hits, Pack
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.phrases import printable, show, suggest

if TYPE_CHECKING:
    from ctxkit.api.repository import Repository
    from ctxkit.api.session import Session
    from ctxkit.memory.api import Memory

# Write a result, its warnings and the way to get more as one text, within one budget.

Count = Callable[[str], int]

ERROR = "error: "
"""How the reply to a failed call starts, and no other."""
LEAST_BUDGET = 200

_SEAM = 4
"""Pieces are counted apart, and a tokenizer may spend a little more where two meet."""
_MOST_MISSES = 3
_MOST_ERROR_BYTES = 1000


def room_for_notes(budget: int) -> int:
    """Set aside before packing: a session remembers a pack as given, so it cannot be cut afterwards."""
    return min(max(budget // 10, 90), 250)


def pack_reply(pack: Pack, warnings: Sequence[str], more: str, budget: int, count: Count) -> str:
    # A symbol or a path may be called `error`.
    lead = "Found:\n" if pack.text.startswith(ERROR) else "" if pack.text else "Nothing to show.\n"
    room = budget - count(lead) - pack.tokens - _SEAM
    of_pack = [warning for warning in pack.warnings if not (pack.text and warning.startswith(WAS_CUT))]
    notes = _notes([*warnings, *of_pack], more, room, count)
    if pack.near_misses:
        misses = f"Next best, not shown: {'; '.join(map(_place, pack.near_misses[:_MOST_MISSES]))}\n"
        if count(misses + notes) <= room:
            notes = misses + notes
    return lead + pack.text + notes


def text_reply(text: str, warnings: Sequence[str], more: str, budget: int, count: Count) -> str:
    """The text has left room for the notes."""
    return text + _notes(warnings, more, budget - count(text) - _SEAM, count)


def hits_reply(hits: Hits, warnings: Sequence[str], more: str, budget: int, count: Count) -> str:
    warnings = [*warnings, *hits.warnings]
    rows = [f"{_place(hit)}\n" for hit in hits]

    def reply(shown: int) -> str:
        heading = "Best first:\n" if rows else "Nothing was found.\n"
        cut = [f"the budget holds {shown} of the {len(rows)} hits."] if shown < len(rows) else []
        return heading + "".join(rows[:shown]) + _notes([*cut, *warnings], more, room_for_notes(budget), count)

    return reply(_most(len(rows), lambda shown: count(reply(shown)) <= budget))


def error_reply(message: str, budget: int | None = None) -> str:
    """Bounded in bytes, which no token is shorter than: the tokenizer may be what failed."""
    most = min(budget or _MOST_ERROR_BYTES, _MOST_ERROR_BYTES)
    data = (ERROR + printable(message)).encode()
    if len(data) > most:  # The cause is at the start and the remedy at the end.
        data = data[: most // 3] + b"..." + data[-(most - most // 3 - 3) :]
    return data.decode(errors="ignore")


def _notes(warnings: Sequence[str], more: str, room: int, count: Count) -> str:
    """Where not everything fits, the longest warnings lose their ends."""
    lines = [printable(warning) for warning in dict.fromkeys(warnings)]

    def cut_to(length: int) -> str:
        cut = (line if len(line) <= length else f"{line[:length]}..." for line in lines)
        return "".join(f"warning: {line}\n" for line in cut) + f"More: {more}\n"

    longest = max(map(len, lines), default=0)
    if count(notes := cut_to(_most(longest, lambda length: count(cut_to(length)) <= room))) <= room:
        return notes
    return f"More, and {len(lines)} warnings: raise budget.\n"


def _most(limit: int, fits: Callable[[int], bool]) -> int:
    """A number up to `limit` that fits while the next does not, or 0."""
    if fits(limit):
        return limit
    low, high = 0, limit
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low


def _place(hit: Hit) -> str:
    return printable(" ".join(filter(None, [f"{hit.path}:{hit.start_line}-{hit.end_line}", hit.kind, hit.name])))


# The replies of `remember` and `recall`.

_SOURCE = "agent"
_MOST_PLACES = 8
_SHARE_OF_NEIGHBOURS = 0.3


def remember(
    memory: "Memory", budget: int, count: Count, text: str, source: str = "", verdict: str = "", **given: Any
) -> str:
    """What comes from an outside source is untrusted. Saving a text again merges, so a verdict can follow later."""
    from ctxkit.memory import disclosure
    from ctxkit.memory.records import Verdict

    ruling: Any
    ruling, _, other = " ".join(verdict.replace(":", " ").split()).partition(" ")
    if verdict:
        if ruling not in get_args(Verdict) or not other:
            raise UsageError('a verdict is "supersedes ID", "conflicts ID" or "compatible ID". Call again with one.')
        memory.get(other)  # An unknown id is refused before anything is saved.
    origin = f"{_SOURCE}, from {source}" if source else _SOURCE
    saved = memory.remember(text, source=origin, trusted=not source, **given)
    record, warnings = saved.record, list(saved.warnings)
    if verdict and record.id != other:
        if record.trusted or ruling != "supersedes" or not memory.get(other).trusted:
            record = memory.resolve(record.id, other, ruling)
        else:
            warnings.append(f"a note from an outside source cannot supersede {other}. Both were kept.")
    said = f"Saved as {record.id} ({saved.outcome}).\n"
    if places := [anchor.place for anchor in record.anchors]:
        warnings += [] if not record.stale else ["it is stale: code that it was tied to earlier has changed."]
        tied = f"Tied to {', '.join(map(ascii, places[:_MOST_PLACES]))}.\n"
        said += tied if count(tied) <= budget // 4 else f"Tied to {len(places)} places in the code.\n"
    rivals = [rival for rival in saved.contradictions if rival.id in record.conflicts and rival.id != other]
    if not rivals:
        return text_reply(said, warnings, "recall(query) finds it.", budget, count)
    said += "It seems to contradict:\n"
    said += disclosure.listing(rivals, max(budget - room_for_notes(budget) - count(said), 0), count)
    more = 'send the same text with verdict="supersedes ID", "conflicts ID" or "compatible ID".'
    return text_reply(said, warnings, more, budget, count)


def recall(memory: "Memory", budget: int, count: Count, warnings: list[str], query: str = "", id: str = "") -> str:
    room = budget - room_for_notes(budget)
    if id:
        text = memory.show(id, room)
        warnings = [*warnings, *memory.warnings]
        around = memory.timeline(id, min(max(room - count(text), 0), int(_SHARE_OF_NEIGHBOURS * budget)))
        text += around if "\n- " in around else ""
    else:
        text = memory.listing(query, room)
        warnings = [*warnings, *memory.warnings]
    return text_reply(
        text or "No note to show.\n", warnings, "recall(id) for a whole note and its neighbours.", budget, count
    )


MAX_BUDGET = 18_000
"""Clients refuse replies of over 25,000 tokens, by tokenizers that may count a third more than ours."""

_BUDGETS = {"search": 1000, "symbol": 3000, "outline": 3000, "read": 4000, "remember": 800, "recall": 1000}
"""The others take the config's budget for a pack."""
_MORE = {
    "pack": "read(path, start, end) for lines left out, symbol(name) for uses",
    "search": "read(path, start, end) for one hit, pack(query) for the code of all, a higher limit",
    "symbol": "read(path, start, end) for the lines around a use",
    "outline": "read(path, start, end) or symbol(name) for a body, a narrower path",
    "read": "read(path, start, end) for other lines",
    "diff": "read(path, start, end) for lines left out, a narrower range",
}


class Tools:
    """The tools over a repository, or over a session, which does not send the same code twice."""

    def __init__(
        self, repo: "Repository | Session", *, max_budget: int = MAX_BUDGET, memory: "Memory | None" = None
    ) -> None:
        """`repo` is what `ctxkit.open` returns, or its `session()`. No reply has more tokens than `max_budget`.

        `memory` sets the scope of the memories, which is otherwise the project's, for the default user.
        """
        self._source, self._memory = repo, memory
        self._max_budget = whole_number(max_budget, "max_budget", LEAST_BUDGET)
        self._repository = repo._repository if hasattr(repo, "_repository") else repo
        self._config = engine_of(self._repository).config

    @property
    def definitions(self) -> tuple[Definition, ...]:
        """Each tool's `name`, `description` and JSON `schema`."""
        return copy.deepcopy((*DEFINITIONS, REPORT_NEEDED) if self._repository._tracer else DEFINITIONS)

    def schemas(self, style: Literal["openai", "openai-responses", "anthropic"]) -> list[Any]:
        """The `tools` argument of OpenAI's Chat Completions or Responses API, or of Anthropic's Messages API."""
        named = [({"name": each.name, "description": each.description}, each.schema) for each in self.definitions]
        match style:
            case "openai":
                return [{"type": "function", "function": {**tool, "parameters": schema}} for tool, schema in named]
            case "openai-responses":
                return [{"type": "function", **tool, "parameters": schema, "strict": False} for tool, schema in named]
            case "anthropic":
                return [{**tool, "input_schema": schema} for tool, schema in named]
        raise UsageError(f'there is no schema style {style!r}. Use "openai", "openai-responses" or "anthropic".')

    def call(self, name: str, arguments: Mapping[str, object] | str | None = None) -> str:
        """The reply for the model. `arguments` may be JSON text. A failure is a reply that starts with `error: `."""
        # Not needed for a server's handshake, which must be quick.

        asked = None
        try:
            given = checked(name, arguments)
            if name == "window_cleared":
                return self._clear()
            if name == REPORT_NEEDED.name:
                return f"Recorded for pack {self._source.report_needed(**given)}."
            if given.get("budget", LEAST_BUDGET) < LEAST_BUDGET:
                raise UsageError(f"a reply needs a budget of {LEAST_BUDGET} tokens or more. Raise it, or leave it out.")
            asked = given.pop("budget", None)
            return self._reply(name, given, asked)
        except CtxkitError as error:
            message = str(error)
        except OSError as error:
            message = f"{error}. Call again; if it fails again, tell the user."
        return error_reply(message, min(asked or self._max_budget, self._max_budget))

    def _reply(self, name: str, given: dict[str, Any], asked: int | None) -> str:
        from ctxkit_indexers.models.tokenizers import load_tokenizer

        settings = self._config.pack
        budget = min(asked or _BUDGETS.get(name) or max(settings.budget, LEAST_BUDGET), self._max_budget)
        warnings = [f"the budget was lowered to {budget}, the most allowed."] if asked and asked > budget else []

        def count(text: str) -> int:
            return load_tokenizer(settings.tokenizer)[0].count(text)

        if name == "remember":
            return remember(self._memories(), budget, count, **given)
        if name == "recall":
            return recall(self._memories(), budget, count, warnings, **given)
        if given.get("memories"):
            given["memories"] = self._memories()
        more = _MORE[name] + (f", or a budget above {budget}." if budget < self._max_budget else ".")
        if name == "search":
            given["limit"] = min(given.get("limit", 10), budget)  # No more could be shown.
            return hits_reply(self._source.search(**given), warnings, more, budget, count)
        room = budget - room_for_notes(budget)
        pack = self._outline(room, **given) if name == "outline" else getattr(self._source, name)(**given, budget=room)
        return pack_reply(pack, warnings, more, budget, count)

    def _memories(self) -> "Memory":
        return self._memory or self._repository._own_memory()

    def _outline(self, budget: int, path: str = "", view: str = "", topic: str = "") -> Pack:
        view = view or ("map" if topic else "signatures")
        if view == "map":
            around = " ".join(filter(None, [topic, "" if path == "." else path]))
            return self._source.map(around or None, budget=budget)
        if topic:
            raise UsageError("a topic goes with view=map. Call again with that view, or with no topic.")
        if view == "signatures":
            return self._source.outline(path or ".", budget=budget)
        if not path:
            raise UsageError("view=imports needs a file. Call again with its path.")
        return self._source.imports(path, budget=budget)

    def _clear(self) -> str:
        if hasattr(self._source, "clear"):
            self._source.clear()
        return "Done: code will be sent in full again. Repeat the call that you need."


# Check a model's arguments against a tool's schema, forgiving the slips whose meaning is plain.

_SCHEMAS = {definition.name: definition.schema for definition in (*DEFINITIONS, REPORT_NEEDED)}
_TYPES: dict[str, tuple[Any, str]] = {
    "string": (str, "text"),
    "integer": (int, "a whole number"),
    "boolean": (bool, "true or false"),
    "array": (list[str] | str, "a list of texts"),
}


def checked(tool: str, arguments: object) -> dict[str, Any]:
    """A null stands for an argument left out, "40" for 40, and one glob for a list of one."""
    if not isinstance(tool, str) or tool not in _SCHEMAS:
        raise UsageError(
            f"there is no tool {show(str(tool))}. {suggest(str(tool), [each.name for each in DEFINITIONS])}"
        )
    properties = _SCHEMAS[tool]["properties"]
    given = {name: value for name, value in _as_mapping(arguments).items() if value is not None}
    takes = f"Call {tool} with {', '.join(properties) or 'no arguments'}."
    for name in given:
        if name not in properties:
            raise UsageError(f"{tool} has no argument {show(str(name))}. {takes}")
    for name in _SCHEMAS[tool].get("required", ()):
        if name not in given:
            raise UsageError(f"{tool} needs the argument {name}. {takes}")
    return {name: _converted(name, value, properties[name]) for name, value in given.items()}


def _as_mapping(arguments: object) -> Mapping[Any, object]:
    try:
        parsed = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        parsed = arguments
    if parsed is not None and not isinstance(parsed, Mapping):
        raise UsageError("the arguments are not a JSON object. Call again with one.")
    return parsed or {}


def _converted(name: str, value: object, schema: Mapping[str, Any]) -> Any:
    kind, in_words = _TYPES[schema["type"]]
    try:
        converted = msgspec.convert(value, kind, strict=False)
    except ValueError:
        raise UsageError(f"{name} must be {in_words}, not {show(value)}. Call again with that.") from None
    if "enum" in schema and converted not in schema["enum"]:
        raise UsageError(f"there is no {name} {show(converted)}. {suggest(converted, schema['enum'])}")
    return converted


# The tools that an agent calls, apart from any protocol.

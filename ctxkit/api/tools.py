"""Describe the tools to a model, and carry out its calls."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from ctxkit.api import replies
from ctxkit.api.replies import LEAST_BUDGET
from ctxkit.api.verbs import VERBS, Definition, Parameter, Verb, tool_definitions
from ctxkit.arguments import whole_number
from ctxkit.records import Pack
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.phrases import show, suggest

if TYPE_CHECKING:
    from ctxkit.api.repository import Repository
    from ctxkit.api.session import Session
    from ctxkit.memory.api import Memory

MAX_BUDGET = 18_000
"""Clients refuse replies of over 25,000 tokens, by tokenizers that may count a third more than ours."""

_TYPES: dict[type, tuple[Any, str]] = {
    str: (str, "text"),
    int: (int, "a whole number"),
    bool: (bool, "true or false"),
    list: (list[str] | str, "a list of texts"),
}
"""For each type of parameter, what is accepted and how an error names it."""


class Tools:
    """The tools over a repository, or over a session, which does not send the same code twice."""

    def __init__(
        self, repo: "Repository | Session", *, max_budget: int = MAX_BUDGET, memory: "Memory | None" = None
    ) -> None:
        """`repo` is what `ctxkit.open` returns, or its `session()`. No reply has more tokens than `max_budget`.

        `memory` sets the scope of the memories, which is otherwise the project's, for the default user.
        """
        from ctxkit.api.methods import Project  # Not at the top: a server's handshake must not wait for numpy.

        self._source, self._memory = repo, memory
        self._max_budget = whole_number(max_budget, "max_budget", LEAST_BUDGET)
        self._project = Project.of(repo)

    @property
    def definitions(self) -> tuple[Definition, ...]:
        """Each tool's `name`, `description` and JSON `schema`."""
        return tool_definitions(traced=self._project.tracer is not None)

    def schemas(self, style: str) -> list[Any]:
        """A request's `tools`, in the style "openai" (Chat Completions), "openai-responses" or "anthropic"."""
        from ctxkit.window.formats import write_tools  # Kept out of a server's start-up.

        return write_tools(style, ((each.name, each.description, each.schema) for each in self.definitions))

    def call(self, name: str, arguments: Mapping[str, object] | str | None = None) -> str:
        """The reply for the model. `arguments` may be JSON text. A failure is a reply that starts with `error: `."""
        asked = None
        try:
            verb = _verb_named(name)
            given = _checked(verb, arguments)
            if name == "window_cleared":
                return self._clear()
            if name == "report_needed":
                return f"Recorded for pack {self._source.report_needed(**given)}."
            if given.get("budget", LEAST_BUDGET) < LEAST_BUDGET:
                raise UsageError(f"a reply needs a budget of {LEAST_BUDGET} tokens or more. Raise it, or leave it out.")
            asked = given.pop("budget", None)
            return self._reply(verb, given, asked)
        except CtxkitError as error:
            message = str(error)
        except OSError as error:
            message = f"{error}. Call again; if it fails again, tell the user."
        return replies.error_reply(message, min(asked or self._max_budget, self._max_budget))

    def _reply(self, verb: Verb, given: dict[str, Any], asked: int | None) -> str:
        from ctxkit_indexers.models import load_tokenizer

        name, settings = verb.name, self._project.engine.config.pack
        budget = min(asked or verb.tool_budget or max(settings.budget, LEAST_BUDGET), self._max_budget)
        warnings = [f"the budget was lowered to {budget}, the most allowed."] if asked and asked > budget else []

        def count(text: str) -> int:
            return load_tokenizer(settings.tokenizer)[0].count(text)

        if name == "remember":
            return replies.remember(self._memories(), budget, count, **given)
        if name == "recall":
            return replies.recall(self._memories(), budget, count, warnings, **given)
        if given.get("memories"):
            given["memories"] = self._memories()
        more = verb.more + (f", or a budget above {budget}." if budget < self._max_budget else ".")
        if name == "search":
            given["limit"] = min(given.get("limit", 10), budget)  # No more could be shown.
            return replies.hits_reply(self._source.search(**given), warnings, more, budget, count)
        if name == "pack":
            given["leads"] = True  # An agent with these tools can read on.
        room = budget - replies.room_for_notes(budget)
        folded: dict[str, Any] = {"outline": self._outline, "symbol": self._symbol}
        pack = (folded.get(name) or getattr(self._source, name))(**given, budget=room)
        # A larger budget would add nothing to a reply that was shortened for the client, or that is whole.
        if pack.budget < room or (name != "pack" and replies.is_whole(pack)):
            more = f"{verb.more}."
        return replies.pack_reply(pack, warnings, more, budget, count)

    def _memories(self) -> "Memory":
        return self._memory or self._project.memory()

    def _symbol(self, name: str, budget: int, tree: str = "", to: str = "", depth: int = 0, **scope: Any) -> Pack:
        if not (tree or to or depth):
            return self._source.symbol(name, budget, **scope)
        if any(scope.values()):
            raise UsageError(f"call paths cover the whole repository. Call again without {' and '.join(scope)}.")
        return self._source.calls(name, to or None, budget, callees=tree == "callees", depth=depth or 2)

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


def _verb_named(name: object) -> Verb:
    if not isinstance(name, str) or name not in VERBS or not VERBS[name].tool:
        listed = [tool.name for tool in tool_definitions(traced=False)]
        raise UsageError(f"there is no tool {show(str(name))}. {suggest(str(name), listed)}")
    return VERBS[name]


def _checked(verb: Verb, arguments: object) -> dict[str, Any]:
    """Forgives the slips whose meaning is plain: null for an argument left out, "40" for 40, one glob for a list."""
    parameters = {each.name: each for each in verb.tool_parameters}
    given = {name: value for name, value in _as_mapping(arguments).items() if value is not None}
    takes = f"Call {verb.name} with {', '.join(parameters) or 'no arguments'}."
    for name in given:
        if name not in parameters:
            raise UsageError(f"{verb.name} has no argument {show(str(name))}. {takes}")
    for each in verb.parameters:
        if each.required and each.name not in given:
            raise UsageError(f"{verb.name} needs the argument {each.name}. {takes}")
    return {name: _converted(parameters[name], value) for name, value in given.items()}


def _as_mapping(arguments: object) -> Mapping[Any, object]:
    try:
        parsed = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        parsed = arguments
    if parsed is not None and not isinstance(parsed, Mapping):
        raise UsageError("the arguments are not a JSON object. Call again with one.")
    return parsed or {}


def _converted(parameter: Parameter, value: object) -> Any:
    name, (kind, in_words) = parameter.name, _TYPES[parameter.type]
    try:
        converted = msgspec.convert(value, kind, strict=False)
    except ValueError:
        raise UsageError(f"{name} must be {in_words}, not {show(value)}. Call again with that.") from None
    if parameter.choices and converted not in parameter.choices:
        raise UsageError(f"there is no {name} {show(converted)}. {suggest(converted, parameter.choices)}")
    return converted

"""A model's tool calls: whether each may run, how it ended, and what their log shows of loops and failing tools."""

import itertools
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NoReturn

from jsonschema import Draft202012Validator
from jsonschema.exceptions import SchemaError, best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from ctxkit.agent.limits import Stop
from ctxkit.api.replies import ERROR
from ctxkit.window.formats import read_tool
from ctxkit.window.formats.blocks import is_attachment
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.phrases import show, suggest


class CallValidator:
    """Checks that a call names an allowed tool, with arguments that fit its schema."""

    def __init__(self, tools: Iterable[Mapping[str, Any]], allow: Collection[str] | None) -> None:
        self.definitions: dict[str, Mapping[str, Any]] = {}
        self._validators: dict[str, Any] = {}
        self.has_own_tools = False
        for tool in tools:
            # The provider defines such a tool, and may run it too.
            is_providers = isinstance(tool, Mapping) and tool.get("type") not in (None, "function", "custom")
            self.has_own_tools |= not is_providers
            if (schema := read_tool(tool)) is None:
                if is_providers:
                    continue
                raise UsageError("a tool has no name. Give the `tools` list that you send to OpenAI or Anthropic.")
            if (name := schema.name) in self.definitions:
                raise UsageError(f"two tools are called {show(name)}. Rename one.")
            self.definitions[name] = schema.definition
            self._validators[name] = _validator(name, schema.parameters)
        self.allowed = frozenset(self.definitions) if allow is None else self.known(allow, "allow")

    def known(self, names: Collection[str], setting: str) -> frozenset[str]:
        """A misspelt name would leave a tool without its gate."""
        names = [names] if isinstance(names, str) else names
        for name in names:
            if name not in self.definitions:
                raise UsageError(f"{setting} names no tool {show(name)}. {suggest(name, list(self.definitions))}")
        return frozenset(names)

    def objection(self, tool: str, arguments: str) -> str | None:
        """What to tell the model, if the call may not run."""
        if tool not in self.allowed:
            return f"the tool {show(tool)} is not available. Use one of: {', '.join(sorted(self.allowed)) or 'none'}."
        try:
            if not isinstance(parsed := _parsed(arguments), dict):
                raise ValueError
            error = best_match(self._validators[tool].iter_errors(parsed))
        except (ValueError, RecursionError):
            return "the arguments are not a JSON object. Call again with one."
        except Unresolvable as unresolved:
            raise UsageError(f"the schema of {tool} refers to {show(unresolved.ref)}. Put that in its $defs.") from None
        return None if error is None else f"{tool} was not run: {error.json_path}: {error.message}. Fix the arguments."


def canonical(arguments: Mapping[str, object] | str | None) -> str:
    """One spelling for calls that mean the same."""
    try:
        parsed = _parsed(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
        return json.dumps({} if parsed is None else parsed, sort_keys=True, default=dict)
    except (ValueError, TypeError, RecursionError):
        return str(arguments)


def _parsed(text: str) -> object:
    def refuse(constant: str) -> NoReturn:  # NaN is within every minimum and maximum.
        raise ValueError(constant)

    return json.loads(text, parse_constant=refuse)


def _validator(name: str, schema: Any) -> Any:
    try:
        kind = validator_for(schema, default=Draft202012Validator)
        kind.check_schema(schema)
    except (SchemaError, TypeError) as error:
        raise UsageError(f"the schema of {name} is not valid: {getattr(error, 'message', error)}. Fix it.") from None
    return kind(schema, registry=Registry())  # The default registry would download a $ref.


Result = str | Sequence[Mapping[str, Any]]
Outcome = Literal["done", "failed", "refused", "unfinished"]

_LONGEST_CYCLE = 32
_DISABLED_STEPS = 3


@dataclass(frozen=True, slots=True)
class Observation:
    """One tool call, and what the model was told of it."""

    step: int
    tool: str
    arguments: str
    """JSON with sorted keys, or the model's own text if that was not JSON."""
    key: str
    outcome: Outcome
    result: str = ""
    has_attachments: bool = False
    """Whether `result` is the JSON of content blocks with an image or a file."""


def loop_at_end(log: Sequence[Observation], times: int) -> Sequence[Observation]:
    """The shortest run of calls that the log ends with `times` over. A result that changes is progress."""
    tail = [(each.tool, each.arguments, each.result) for each in log[-_LONGEST_CYCLE * times :]]
    for length in range(1, len(tail) // times + 1):
        if tail[-length * times :] == tail[-length:] * times:
            return log[-length:]
    # Calls that run at once end in any order, so whole steps are compared too.
    steps = [list(calls) for _, calls in itertools.groupby(log[-_LONGEST_CYCLE * times :], lambda each: each.step)]
    last = [sorted((each.tool, each.arguments, each.result) for each in calls) for calls in steps[-times:]]
    return steps[-1] if last and last == last[:1] * times else ()


def disabled_until(log: Sequence[Observation], tool: str, failures: int) -> int:
    """The last step in which a failing tool is off, or 0. Steps, not seconds, so that a resumed run agrees."""
    ran = [each for each in log if each.tool == tool and each.outcome in ("done", "failed")][-failures:]
    return (
        ran[-1].step + _DISABLED_STEPS if len(ran) == failures and all(each.outcome == "failed" for each in ran) else 0
    )


def ended(call: Observation, result: object) -> Observation:
    blocks = result if isinstance(result, list | tuple) else [result]
    has_attachments = any(map(is_attachment, blocks))
    result = blocks if has_attachments else result
    text = result if isinstance(result, str) else as_json(result, f"the result of {call.tool}")
    outcome: Outcome = "failed" if text.startswith(ERROR) else "done"
    return replace(call, outcome=outcome, result=text, has_attachments=has_attachments)


def told(call: Observation) -> Result:
    """What the model is told of a call that has ended."""
    result: Result = json.loads(call.result) if call.has_attachments else call.result
    return result


def unfinished(call: Observation, cause: str = "") -> Stop:
    message = (
        f"{describe(call)} was started and did not finish{cause}. Find out whether it happened, then `resolve` it."
    )
    return Stop("unfinished_effect", message, call.key)


def describe(call: Observation) -> str:
    text = f"{call.tool}({call.arguments})"
    return "".join(each if each.isprintable() else " " for each in text[:200]) + "..." * (len(text) > 200)


def in_words(error: Exception) -> str:
    return str(error) if isinstance(error, CtxkitError) else f"{type(error).__name__}: {error}"


def as_json(value: object, what: str) -> str:
    def plain(model: Any) -> object:
        return model.model_dump(mode="json", exclude_none=True, warnings=False)

    try:
        return json.dumps(value, ensure_ascii=False, default=plain)
    except (AttributeError, TypeError, ValueError):
        raise UsageError(f"{what} cannot be stored as JSON. Return plain data; a coroutine needs AsyncGuard.") from None


def as_data(value: object, what: str) -> Any:
    return json.loads(as_json(value, what))

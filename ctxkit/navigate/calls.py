"""Call paths on the resolved graph: callers or callees to a depth, and the shortest chain between two symbols."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from ctxkit.arguments import whole_number
from ctxkit.navigate.code import Code, Plan, Shown, Step, summary_then
from ctxkit.navigate.symbols import named_units, one_definition, resolved_uses, resolving
from ctxkit.retrieve.references import ReferenceGraph
from ctxkit_indexers.cancellation import until_cancelled
from ctxkit_indexers.chunking import Kind
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.phrases import counted
from ctxkit_indexers.source import Role

_POSSIBLE, _OVERRIDE = "possible", "override"
_CHARACTERS_OF_A_TOKEN = 3
_MOST_FORWARD, _MOST_BACKWARD = 5000, 300
"""Definitions visited in search of a chain. Finding callers reads many files, and finding callees few."""


@dataclass(frozen=True, slots=True)
class Call:
    caller: int
    callee: int
    """Each is the first unit of a definition."""
    line: int
    """In the caller's file."""
    doubt: str = ""


def callees(code: Code, references: ReferenceGraph, unit: int) -> list[Call]:
    """The functions that a definition calls or passes on, the types that it constructs, and what overrides those."""
    table = code.snapshot.units
    file, found = int(table.file[unit]), dict[int, Call]()
    end = int(table.end[code.members(unit)[-1]])
    for use, used in references.used_by(file, int(table.start[unit]), end):
        if table.kind[used.unit] == Kind.FUNCTION or (use.is_call and table.kind[used.unit] <= Kind.VALUES):
            for target in (used, *(references.implementations(used) if table.kind[used.unit] == Kind.FUNCTION else ())):
                callee = int(table.definition[target.unit])
                # A name that is declared inside a function, such as a parameter, lies in that function's unit.
                if table.kind[callee] == Kind.VALUES or table.name(callee).rpartition(".")[2] == target.name:
                    found.setdefault(callee, Call(unit, callee, use.line, "" if target is used else _OVERRIDE))
    roles, secrets = code.snapshot.unit_roles, code.snapshot.entries[file].secrets
    constructed = {(int(table.parent[call.callee]), call.line) for call in found.values()}
    return [
        call
        for call in found.values()
        if call.line not in secrets
        and (call.callee, call.line) not in constructed  # Its constructor stands for it.
        and (roles[call.callee] != Role.TEST or roles[unit] == Role.TEST)
    ]


def callers(code: Code, references: ReferenceGraph, unit: int) -> list[Call]:
    """The definitions that use it, certain ones first. A use of a method that it overrides may reach it too."""
    table = code.snapshot.units
    own = references.defined_in(unit)
    above = [base for definition in own for base in references.overridden(definition)]
    uses = resolved_uses(code, references, own)
    if table.kind[unit] == Kind.TYPE:  # To name a type is not to call it.
        called = {(use.file, use.line) for use in references.uses(own) if use.is_call}
        uses = [use for use in uses if (use.file, use.line) in called]
    through = [use for use in resolved_uses(code, references, above) if use.is_certain]
    found: dict[int, Call] = {}
    for doubt, some in ("", [use for use in uses if use.is_certain]), (_OVERRIDE, through), (_POSSIBLE, uses):
        for use in some:
            if table.kind[use.unit] != Kind.IMPORTS:
                caller = int(table.definition[use.unit])
                found.setdefault(caller, Call(caller, unit, use.line, doubt))
    return sorted(found.values(), key=lambda call: code.snapshot.unit_roles[call.caller] == Role.TEST)


def plan_calls(code: Code, name: object, to: object, upward: bool, depth: int) -> Plan:
    depth = whole_number(depth, "the depth", 1)
    starts = named_units(code, name) if to else one_definition(code, name)
    with resolving(code) as references:
        if not any(references.defined_in(unit) for unit in starts):
            raise UsageError(f"{name} is no function or type whose calls can be resolved. Look it up as a symbol.")
        if to:
            return _chain(code, references, starts, named_units(code, to), f"{name} to {to}")
        return _tree(code, references, starts, upward, depth, str(name))


def _tree(code: Code, references: ReferenceGraph, starts: Sequence[int], upward: bool, depth: int, name: str) -> Plan:
    """Explored level by level until the budget is spent, so that a cut tree loses its deepest level."""
    children: dict[int, list[tuple[int | None, str]]] = {}
    seen, queue, unshown = set(starts), deque((unit, 1) for unit in starts), 0
    room = (code.budget - 60) * _CHARACTERS_OF_A_TOKEN
    while queue and room > 0:
        unit, level = queue.popleft()
        for call in until_cancelled((callers if upward else callees)(code, references, unit)):
            other = call.caller if upward else call.callee
            line = call.line if upward else _first_line(code, other)
            remarks = ", ".join(filter(None, [call.doubt, "again" * (other in seen)]))
            row = f"{'  ' * (level - 1)}- {_placed(code, other, line)}{f' ({remarks})' if remarks else ''}"
            if (room := room - len(row)) < 0:
                unshown += 1
                continue
            is_followed = other not in seen and call.doubt != _POSSIBLE and level < depth and _runs(code, other)
            children.setdefault(unit, []).append((other if is_followed else None, row))
            if is_followed:
                seen.add(other)
                queue.append((other, level + 1))

    rows, stack = [], [child for unit in starts for child in children.get(unit, ())][::-1]
    while stack:
        followed, row = stack.pop()
        rows.append(row)
        stack += children.get(followed, [])[::-1] if followed is not None else ()
    noun, remedy = "callers" if upward else "callees", "Raise the budget, or start from one of these."
    steps = [Step(noun, note=row) for row in rows]
    if unshown or queue:
        cut = [counted(unshown, noun)] * bool(unshown) + [f"the {noun} of {len(queue):,} of these"] * bool(queue)
        steps.append(Step(noun, note=f"Left out: {', and '.join(cut)}. {remedy}", count=unshown))
    place = f"{name} ({code.snapshot.path_of(starts[0])}:{_first_line(code, starts[0])})"
    heading = f"{noun.capitalize()} of {place}, to depth {depth}." if steps else f"No {noun} of {place} were found."
    return Plan(heading, steps, summary_then(remedy))


def _chain(code: Code, references: ReferenceGraph, starts: Sequence[int], ends: Sequence[int], subject: str) -> Plan:
    """Possible calls are tried only if no chain is certain. They can be found from the callee's side alone."""
    roles = code.snapshot.unit_roles

    def forward(unit: int) -> Iterator[tuple[int, Call]]:
        calls = callees(code, references, unit)
        return ((call.callee, call) for call in calls if call.callee in ends or _runs(code, call.callee))

    def backward(unit: int) -> Iterator[tuple[int, Call]]:
        calls = [call for call in callers(code, references, unit) if call.caller in starts or _runs(code, call.caller)]
        return ((call.caller, call) for call in calls if roles[call.caller] != Role.TEST or call.caller in starts)

    chain, is_complete = _shortest(starts, ends, forward, _MOST_FORWARD)
    if not (chain := chain[::-1]):
        chain, is_complete = _shortest(ends, starts, backward, _MOST_BACKWARD)
    if not chain:
        limit = "" if is_complete else f" among the {_MOST_BACKWARD} nearest callers"
        advice = "Calls through a library or by reflection are not seen. List the callers of its end."
        return Plan(f"No chain of calls from {subject} was found{limit}. {advice}", (), summary_then(""))
    steps = []
    for call in chain:
        row = f"- {_placed(code, call.caller, call.line)} calls{f' ({call.doubt})' if call.doubt else ''}"
        steps.append(Step("calls", note=row))
    last = chain[-1].callee
    steps.append(Step("calls", note=f"- {_placed(code, last, _first_line(code, last))}"))
    for call in chain:
        shown = [Shown(int(code.snapshot.units.file[call.caller]), call.line, call.line, "body", "caller")]
        steps.append(Step("lines", code.snapshot.path_of(call.caller), shown))
    heading = f"The shortest chain from {subject} has {counted(len(chain), 'calls')}."
    return Plan(heading, steps, summary_then("Raise the budget."))


def _shortest(
    starts: Sequence[int], ends: Collection[int], onward: Callable[[int], Iterator[tuple[int, Call]]], most: int
) -> tuple[list[Call], bool]:
    """The calls from an end back to a start, and whether the search had looked everywhere when it stopped."""
    trails: dict[int, list[Call]] = {unit: [] for unit in starts}
    queue = list(starts)
    for visited, unit in enumerate(until_cancelled(queue)):
        if visited == most:
            return [], False
        for other, call in onward(unit):
            if other in ends:
                return [call, *trails[unit]], True
            if other not in trails:
                trails[other] = [call, *trails[unit]]
                queue.append(other)
    return [], True


def _runs(code: Code, unit: int) -> bool:
    """Whether a path goes on through it. To construct a type is not to call its methods."""
    return bool(code.snapshot.units.kind[unit] != Kind.TYPE)


def _first_line(code: Code, unit: int) -> int:
    return int(code.snapshot.units.signature_start[unit] or code.snapshot.units.start[unit])


def _placed(code: Code, unit: int, line: int) -> str:
    return f"{code.snapshot.units.name(unit) or 'top level'} {code.snapshot.path_of(unit)}:{line}"

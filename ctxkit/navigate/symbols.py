"""A name's definitions and its references."""

import contextlib
import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ctxkit.navigate.code import LONGEST_LINE, Code, Plan, Step, in_turns, summary_then
from ctxkit.retrieve.references import DefinitionSite, ReferenceGraph, references_of
from ctxkit_indexers.arrays import Bools, Ints
from ctxkit_indexers.chunking import Kind
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.phrases import counted, show, some_of
from ctxkit_indexers.views import name_keys, term_keys, words_of

_COMMENT = re.compile(r"\s*(?:#\s|#$|//|/\*|\*\s)")
_DENSE_LINE = 20
"""In tokens: about twice the mean of ordinary code."""
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]*")


@dataclass(frozen=True, slots=True)
class Use:
    unit: int
    file: int
    line: int
    is_near: bool
    """Its file can reach the definition through imports."""
    is_certain: bool = False

    def step(self, code: Code, counts_as: str, why: str, section: str = "") -> Step:
        shown = code.excerpt(self.unit, self.line, self.line, why)
        return Step(counts_as, code.snapshot.files.paths[self.file], shown, section=section)


def uses_of(code: Code, name: str, homes: Sequence[int], *, is_member: bool = False) -> list[Use]:
    """The lines that hold a name, for when it cannot be resolved. The files that import `homes` come first."""
    snapshot, table = code.snapshot, code.snapshot.units
    near = np.zeros(len(snapshot.files), bool)
    for file in dict.fromkeys(homes):
        near |= code.within_reach(file)
    parsed = snapshot.symbols.uses(name)
    certain, defining = set(parsed.tolist()), set(spelled_exactly(code, name))
    word = re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")
    # Where the parser saw no call, a plain word must look like code: it may as well be a local or prose.
    loose = word
    if _PLAIN_WORD.fullmatch(name) and is_member:
        loose = re.compile(rf"(?:\.|->|::){name}\b")
    elif name.isalpha() and name.islower():
        loose = re.compile(rf"(?:[=(,\[]\s*|import\s+|^\s*){name}(?=\s*(?:[,)\].;]|$))")
    uses = []
    for unit in np.union1d(parsed, _mentions(code, name, near)).tolist():
        file, start = int(table.file[unit]), int(table.start[unit])
        pattern, secrets = word if unit in certain else loose, snapshot.entries[file].secrets
        own = enumerate(code.lines(file)[start - 1 : table.end[unit]], start)
        lines = [at for at, text in own if name in text and pattern.search(text) and not _COMMENT.match(text)]
        if unit in defining:
            declared = max(int(table.signature_start[unit]), start)
            own = enumerate(code.lines(file)[declared - 1 : table.end[unit]], declared)
            declaration = next((at for at, text in own if word.search(text) and not _COMMENT.match(text)), 0)
            lines = [line for line in lines if line > declaration]
        doc = range(table.doc_start[unit], table.doc_start[unit] + table.doc_lines[unit] * bool(table.doc_start[unit]))
        uses += [Use(unit, file, line, bool(near[file])) for line in lines if line not in secrets and line not in doc]

    def order(use: Use) -> tuple[object, ...]:
        role, *centrality = code.standing(use.file)
        text = code.lines(use.file)[use.line - 1]
        # `x.name()` is seldom a free function, and a mere mention may be a local or a docstring's word.
        is_doubtful = use.unit not in certain or (not is_member and f".{name}" in text)
        is_import = table.kind[use.unit] == Kind.IMPORTS
        is_aside = is_import or text.partition(name)[0].count('"') % 2 == 1  # Or within a string.
        return len(text) > LONGEST_LINE, role, is_aside, not use.is_near, is_doubtful, *centrality, use.line

    return sorted(uses, key=order)


@contextlib.contextmanager
def resolving(code: Code) -> Iterator[ReferenceGraph]:
    with references_of(code.engine.index, code.snapshot) as references:
        yield references
        for file in references.files.changed:
            code.lines(file)  # Noticing the change starts the reply again.


def resolved_uses(code: Code, references: ReferenceGraph, definitions: Sequence[DefinitionSite]) -> list[Use]:
    """Certain uses before possible ones, and within each source before tests."""
    snapshot = code.snapshot
    near = np.zeros(len(snapshot.files), bool)
    for file in dict.fromkeys(definition.file for definition in definitions):
        near |= code.within_reach(file)
    found = [one for one in references.uses(definitions) if one.line not in snapshot.entries[one.file].secrets]

    def order(use: Use) -> tuple[object, ...]:
        role, *centrality = code.standing(use.file)
        table = snapshot.units
        is_import = table.kind[use.unit] == Kind.IMPORTS
        # Reading every file for one line's length would cost more than resolving, so only dense units are read.
        is_dense = table.tokens[use.unit] > _DENSE_LINE * (table.end[use.unit] - table.start[use.unit] + 1)
        is_long = bool(is_dense) and len("".join(code.lines(use.file)[use.line - 1 : use.line])) > LONGEST_LINE
        return not use.is_certain, is_long, role, is_import, not use.is_near, *centrality, use.line

    return sorted((Use(one.unit, one.file, one.line, bool(near[one.file]), one.is_certain) for one in found), key=order)


def spelled_exactly(code: Code, name: str) -> list[int]:
    """The units that define this very name, which may hold dots or slashes, as the key `server.port` does."""
    return sorted(code.snapshot.symbols.defines.find(name_keys([name])).documents.tolist())


def _mentions(code: Code, name: str, near: Bools) -> Ints:
    """The units that may name it without calling it, as with a constant or a callback."""
    snapshot = code.snapshot
    keys = list(term_keys(words_of(name)))[-1:]  # The last term is the whole name.
    units = snapshot.bm25.text.find(np.array(keys, np.uint64)).matches.documents
    is_unique = snapshot.symbols.defines.frequencies(name_keys([name]))[0] <= 1
    return units if is_unique and not _PLAIN_WORD.fullmatch(name) else units[near[snapshot.units.file[units]]]


_SEPARATOR = re.compile(r"::|->|[.#:/\\]")
_GO_RECEIVER = re.compile(r"\(\*?(\w+)\)(?=\.)")
_LONGEST_NAME = 300
_DEFINITIONS_SHARE = 0.6
"""The rest of the budget is kept for references, as far as they need it."""
_SUGGESTIONS = 5
_POSSIBLE = "Possible references, which may mean something else of this name:"


def named_units(code: Code, name: object) -> list[int]:
    """The first unit of each definition of a name, source first. There is at least one."""
    bare, found = _definitions(code, name := _checked(name))
    if not found:
        raise UsageError(_unknown(code, name, bare))
    return found


def one_definition(code: Code, name: object) -> list[int]:
    """As `named_units`, for a name that must mean one thing. Overloads count as one, and a top-level name wins."""
    table, found = code.snapshot.units, named_units(code, name)
    bare = _definitions(code, name := _checked(name))[0]
    found = [unit for unit in found if table.name(unit) == name.rpartition(":")[2]] or found
    spellings = list(dict.fromkeys(_qualified(code, unit, bare) for unit in found))
    if len(spellings) > 1:
        raise UsageError(f"{name} has {len(spellings)} definitions. Choose one: {some_of(spellings, _SUGGESTIONS)}.")
    return found


def _checked(name: object) -> str:
    if not isinstance(name, str) or not name.strip() or len(name) > _LONGEST_NAME:
        raise UsageError(f"give one name, such as total or Cart.total, not {show(name)}. For a question, use pack.")
    return name.strip().strip("`").removesuffix("()")


def plan_symbol(code: Code, name: object, is_wanted: Callable[[str], bool] = lambda path: True) -> Plan:
    """`is_wanted` chooses among the uses and implementations, and among the definitions if it keeps any."""
    with resolving(code) as references:
        return _plan(code, references, _checked(name), is_wanted)


def _plan(code: Code, references: ReferenceGraph, name: str, is_wanted: Callable[[str], bool]) -> Plan:
    snapshot = code.snapshot
    bare, found = _definitions(code, name)
    found = [unit for unit in found if is_wanted(snapshot.path_of(unit))] or found
    references.files.load(snapshot.units.file[found].tolist())
    definitions = {unit: references.defined_in(unit, bare) for unit in found}
    resolved = [one for some in definitions.values() for one in some]
    unresolved = [unit for unit in found if not definitions[unit]]
    uses = resolved_uses(code, references, resolved)
    uses += _by_name(code, references, bare, resolved, unresolved) if bare else ()
    if not found and (spelled_exactly(code, bare) or not uses):
        raise UsageError(_unknown(code, name, bare))
    uses = [use for use in _each_line_once(uses) if is_wanted(snapshot.files.paths[use.file])]
    certain = [use for use in uses if use.is_certain or not resolved]
    possible = [use for use in uses if resolved and not use.is_certain]
    implementing = dict.fromkeys(one.unit for each in resolved for one in references.implementations(each))
    below = [unit for unit in implementing if unit not in definitions and is_wanted(snapshot.path_of(unit))]
    below.sort(key=lambda unit: (code.standing(int(snapshot.units.file[unit])), unit))

    counts = [counted(len(found), "definitions"), counted(len(certain), "references")]
    counts += [counted(len(possible), "possible references")] * bool(possible)
    counts += [counted(len(below), "implementations")] * bool(below)
    heading = (
        f"{name}: {', '.join(counts)}." if found else f"No definition of {name} was found here. It has {counts[1]}."
    )
    if len(found) > 1:
        heading += f" To choose one, qualify it, as in {_qualified(code, found[0], bare)}."
    if unresolved and not resolved:
        language = snapshot.entries[snapshot.units.file[unresolved[0]]].language
        heading += f" References to this {language} definition are not resolved, so they are matched by name."
    first, rest = code.split(_definition_steps(code, found), _DEFINITIONS_SHARE * code.budget)
    if found and not first:
        first, rest = rest[:1], rest[1:]
    implementations = [_implementation(code, unit) for unit in below]
    steps = [
        *first,
        *in_turns([implementations, [use.step(code, "references", "reference") for use in certain]]),
        *(use.step(code, "possible references", "possible_reference", _POSSIBLE) for use in possible),
        *rest,
    ]
    return Plan(heading, steps, summary_then("Raise the budget, or read those files."))


def _implementation(code: Code, unit: int) -> Step:
    own, *around = code.signature(unit, "implementation", doc=False)
    return Step("implementations", code.snapshot.path_of(unit), [replace(own, label="implementation"), *around])


def _by_name(
    code: Code, references: ReferenceGraph, name: str, resolved: Sequence[DefinitionSite], unresolved: Sequence[int]
) -> list[Use]:
    """The uses that the resolver cannot judge, because it cannot read their files or the definition's."""
    table = code.snapshot.units
    files, units = references.files, [*unresolved, *(one.unit for one in resolved)]
    homes = table.file[units].tolist()
    is_member = bool(units) and all(table.parent[unit] >= 0 for unit in units)
    if not resolved:
        return uses_of(code, name, homes, is_member=is_member)
    others = table.file[list(unresolved)].tolist()

    def is_unjudged(file: int) -> bool:
        return any(files.modules.can_refer_to(file, home) for home in (others if files.can_resolve(file) else homes))

    if not any(map(is_unjudged, references.mentioning(name))):
        return []
    return [use for use in uses_of(code, name, homes, is_member=is_member) if is_unjudged(use.file)]


def _each_line_once(uses: Sequence[Use]) -> list[Use]:
    first: dict[tuple[int, int], Use] = {}
    for use in uses:
        first.setdefault((use.file, use.line), use)
    return list(first.values())


def _definitions(code: Code, name: str) -> tuple[str, list[int]]:
    """A name may be qualified by scopes, a module or a path, in any language's spelling."""
    snapshot = code.snapshot
    path, _, inner = name.partition(":")
    file = snapshot.files.ids.get(path) if inner else None
    dotted = _GO_RECEIVER.sub(r"\1", name if file is None else inner)
    parts = [part for part in _SEPARATOR.split(dotted) if part] or [""]
    if parts[0] in ("self", "this", "cls") and len(parts) > 1:
        del parts[0]
    found = snapshot.symbols.definitions(".".join(parts)).tolist() or _in_namespace(code, parts)
    if not found and (found := spelled_exactly(code, dotted)):
        parts = [dotted]
    found = [unit for unit in found if file is None or snapshot.units.file[unit] == file]
    if parts[-2:-1] == parts[-1:]:  # `Cart.Cart` is the constructor, if there is one.
        found = [unit for unit in found if snapshot.units.name(unit).split(".")[-2:] == parts[-2:]] or found

    def order(unit: int) -> tuple[object, ...]:
        role, *centrality = code.standing(int(snapshot.units.file[unit]))
        return role, snapshot.units.kind[unit] > Kind.TYPE, snapshot.units.parent[unit] >= 0, *centrality, unit

    return parts[-1], sorted(found, key=order)


def _in_namespace(code: Code, parts: Sequence[str]) -> list[int]:
    """A namespace may show only in a path, in any case: Ruby's `MyGem` as my_gem/, Go's top package as the root."""
    *qualifiers, bare = parts
    symbols = code.snapshot.symbols

    def matches(unit: int) -> bool:
        *places, file = code.root.name, *code.snapshot.path_of(unit).split("/")
        owner = code.snapshot.units.name(unit).split(".")[-2:-1]
        if owner in ([], qualifiers[-1:]):  # Or Cart.total would mean Line.total too, if that is in cart.py.
            places.append(file.rsplit(".", 1)[0])
        folders = iter(map(_folded, places))
        for taken, qualifier in enumerate(qualifiers, 1):
            if _folded(qualifier) not in folders:
                break
            if symbols.stands_within(unit, qualifiers[taken:]):
                return True
        return False

    return list(filter(matches, symbols.definitions(bare).tolist()))


def _folded(name: str) -> str:
    return re.sub(r"[-_]", "", name).lower()


def _definition_steps(code: Code, found: Sequence[int]) -> list[Step]:
    """Every signature, then those of a type's members, then the bodies."""
    table, path_of = code.snapshot.units, code.snapshot.path_of
    members = [member for unit in found for member in code.members(unit)]
    inner = [unit for unit in members if unit not in found and table.signature_start[unit] and not table.part[unit]]
    inner.sort(key=lambda unit: table.name(unit).rpartition(".")[2].startswith("_"))
    steps = [
        Step(
            "definitions",
            path_of(unit),
            code.signature(unit, "definition", fields=True)
            if table.kind[unit] <= Kind.TYPE
            else code.body(unit, "definition"),
        )
        for unit in found
    ]
    steps += [Step("members", path_of(unit), code.signature(unit, "definition", doc=False)) for unit in inner]
    for unit in members:
        lines = int(table.end[unit] - table.start[unit]) + 1
        steps.append(Step("defining lines", path_of(unit), code.body(unit, "definition"), count=lines))
    return steps


def _qualified(code: Code, unit: int, bare: str) -> str:
    table = code.snapshot.units
    is_scoped = table.parent[unit] >= 0 and not _SEPARATOR.search(bare)
    scope = table.name(int(table.parent[unit])) + "." if is_scoped else ""
    return f"{code.snapshot.path_of(unit)}:{scope}{bare}"


def _unknown(code: Code, name: str, bare: str) -> str:
    snapshot = code.snapshot
    if namesakes := _definitions(code, bare)[1]:
        near = list(dict.fromkeys(_qualified(code, unit, bare) for unit in namesakes))[:_SUGGESTIONS]
    else:
        defined = np.flatnonzero((snapshot.units.kind <= Kind.VALUES) & (snapshot.units.part == 0)).tolist()
        names = (snapshot.units.name(unit).rpartition(".")[2] for unit in defined)
        spellings = {known.lower(): known for known in names if known and " " not in known}
        near = [spellings[match] for match in difflib.get_close_matches(bare.lower(), spellings, _SUGGESTIONS, 0.7)]
    advice = f"Did you mean {', '.join(near)}? Otherwise search" if near else "Search"
    return f"no symbol is named {show(name)}. {advice} for it in words."

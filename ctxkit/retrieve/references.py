"""The resolved graph: who uses a definition, what some lines use, and what implements or overrides what.

The index narrows each question to the files that mention a name. Only those are read, and the resolver judges them.
"""

import contextlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary, proxy

import numpy as np

from ctxkit.retrieve.resolver import TYPES, Resolver
from ctxkit.retrieve.values import UNBOUND, UNKNOWN, Symbol, Values, symbols_in
from ctxkit_indexers.build import Index, ScopedFiles
from ctxkit_indexers.cancellation import holding
from ctxkit_indexers.chunking import CONSTRUCTOR, Declares, Expression, Op
from ctxkit_indexers.store import Snapshot
from ctxkit_indexers.views import name_keys, term_keys, words_of

_MOST_NAMES = 200


@dataclass(frozen=True, slots=True)
class DefinitionSite:
    file: int
    line: int
    """That of its name."""
    name: str
    unit: int
    symbol: Symbol


@dataclass(frozen=True, slots=True)
class Reference:
    file: int
    line: int
    unit: int
    is_certain: bool
    """Otherwise it is only possible: the receiver's type is unknown, or the call may be dispatched here."""
    is_call: bool


class ReferenceGraph:
    """The questions that can be asked of one snapshot. Answers are worked out when first asked for, and kept."""

    def __init__(self, files: ScopedFiles) -> None:
        self.files, self.snapshot, self._resolver = files, files.snapshot, Resolver(files)
        self._mentioning: dict[str, list[int]] = {}
        self._uses: dict[frozenset[Symbol], list[Reference]] = {}
        self._extensions: dict[str, bool] = {}

    def defined_in(self, unit: int, name: str = "") -> list[DefinitionSite]:
        """A unit's definitions of a bare name, which by default is the unit's own. Empty if it cannot be resolved."""
        table = self.snapshot.units
        file, name = int(table.file[unit]), name or table.name(unit).rpartition(".")[2]
        scopes, lines = self.files[file], range(table.start[unit], table.end[unit] + 1)
        found = [number for number in scopes.declarations.get(name, ()) if scopes.bindings[number].line in lines]
        outermost = min((self._depth(file, scopes.bindings[number].scope) for number in found), default=0)
        kept = (number for number in found if self._depth(file, scopes.bindings[number].scope) == outermost)
        return [self._definition(Symbol(file, number)) for number in kept]

    def at(self, file: int, line: int, name: str) -> list[DefinitionSite]:
        """What a name on a line declares, or else certainly refers to."""
        scopes = self.files[file]
        declared = [Symbol(file, one) for one in scopes.declarations.get(name, ()) if scopes.bindings[one].line == line]
        used = [number for number in scopes.uses.get(name, ()) if scopes.expressions[number].line == line]
        found = [one for one in declared if self._resolver.binding(one).kind != Declares.ALIAS]
        found = found or [one for number in used for one in symbols_in(self._resolver.targets(file, number))]
        return [self._definition(one) for one in dict.fromkeys(found or declared)]

    def used_by(self, file: int, start: int, end: int) -> list[tuple[Reference, DefinitionSite]]:
        """What the lines certainly use, in their order, leaving out local variables.

        A call of a class uses its constructor too.
        """
        scopes, found = self.files[file], dict[tuple[Reference, DefinitionSite], None]()
        numbers = [
            one for named in scopes.uses.values() for one in named if start <= scopes.expressions[one].line <= end
        ]
        for number in sorted(numbers, key=lambda number: scopes.expressions[number].offset):
            use = scopes.expressions[number]
            for symbol in symbols_in((*self._resolver.targets(file, number), *self._constructed(file, number))):
                if self._resolver.binding(symbol).name and not self._is_local_variable(symbol):
                    found[self._reference(file, use, True), self._definition(symbol)] = None
        return list(found)

    def uses(self, definitions: Iterable[DefinitionSite]) -> list[Reference]:
        """The lines that use any of the definitions, under any name, in order of file and line."""
        wanted = frozenset(definition.symbol for definition in definitions)
        if wanted not in self._uses:
            lines: dict[tuple[int, int], Reference] = {}
            for use in sorted(self._find_uses(sorted(wanted)), key=lambda use: (not use.is_certain, not use.is_call)):
                lines.setdefault((use.file, use.line), use)
            self._uses[wanted] = [lines[key] for key in sorted(lines)]
        return self._uses[wanted]

    def implementations(self, definition: DefinitionSite) -> list[DefinitionSite]:
        """The types that extend or implement a type, or the members that override or implement a member."""
        resolver, symbol = self._resolver, definition.symbol
        if resolver.binding(symbol).kind in TYPES:
            return [self._definition(one) for one in self._subtypes(symbol)]
        owners = resolver.owners(symbol)
        namesakes = self._namesakes(symbol) if owners and not self._is_constructor(symbol) else []
        return [self._definition(one) for one in namesakes if self._is_below(resolver.owners(one), owners)]

    def overridden(self, definition: DefinitionSite) -> list[DefinitionSite]:
        """The members that a member overrides or implements."""
        resolver, symbol = self._resolver, definition.symbol
        owners = resolver.owners(symbol)
        namesakes = self._namesakes(symbol) if owners and not self._is_constructor(symbol) else []
        return [self._definition(one) for one in namesakes if self._is_below(owners, resolver.owners(one))]

    def mentioning(self, name: str) -> list[int]:
        """The files that may hold a name."""
        snapshot = self.snapshot
        if name not in self._mentioning:
            keys = np.array(list(term_keys(words_of(name)))[-1:], np.uint64)  # The last term is the whole name.
            units = np.union1d(snapshot.bm25.text.find(keys).matches.documents, snapshot.symbols.uses(name))
            files = snapshot.units.file[units.astype(int)] if len(keys) else np.arange(len(snapshot.files))
            self._mentioning[name] = np.unique(files).tolist()
        return self._mentioning[name]

    def _find_uses(self, wanted: list[Symbol]) -> Iterator[Reference]:
        resolver = self._resolver
        owners = [owner for symbol in wanted for owner in resolver.owners(symbol)]
        built = [owner for symbol in wanted if self._is_constructor(symbol) for owner in resolver.owners(symbol)]
        built += [subtype for one in built for subtype in self._subtypes(one)]
        for file, number in self._mentions([*wanted, *built]):
            targets, use = resolver.targets(file, number), self.files[file].expressions[number]
            if any(one in wanted for one in symbols_in(targets + (self._constructed(file, number) if built else ()))):
                yield self._reference(file, use, True)
            elif not built and self._may_mean(use, file, wanted) and self._is_possible(file, use, targets, owners):
                yield self._reference(file, use, False)
        for file in dict.fromkeys(one.file for one in built):  # Through `super(...)`, `this(...)` or `cls(...)`.
            for number in self.files[file].uses.get(CONSTRUCTOR, ()):
                if any(one in wanted for one in symbols_in(self._constructed(file, number))):
                    yield self._reference(file, self.files[file].expressions[number], True)

    def _mentions(self, sought: list[Symbol]) -> Iterator[tuple[int, int]]:
        """The files and expressions that end in one of the symbols' names, or in an alias of one."""
        resolver, seen = self._resolver, set[tuple[str, int]]()
        names = list(dict.fromkeys((resolver.binding(symbol).name, symbol.file) for symbol in sought))
        for name, home in names:
            files = self.snapshot.imports.importers(home).tolist() if name == "default" else self.mentioning(name)
            files = [file for file in dict.fromkeys([home, *files]) if (name, file) not in seen]
            seen.update((name, file) for file in files)
            self.files.load(files := [file for file in files if self.files.modules.can_refer_to(file, home)])
            for file in files:
                scopes = self.files[file]
                yield from ((file, number) for number in scopes.uses.get(name, ()))
                for alias, number in scopes.aliases:
                    is_new = alias != name and (alias, file) not in names and len(names) < _MOST_NAMES
                    may_lead_here = is_new and scopes.expressions[number].name in (name, "")
                    if may_lead_here and any(one in sought for one in symbols_in(resolver.targets(file, number))):
                        names.append((alias, file))

    def _constructed(self, file: int, number: int) -> Values:
        resolver = self._resolver
        if not self.files[file].expressions[number].is_called:
            return ()
        called = [one for one in resolver.values(file, number) if isinstance(one, Symbol) and not one.is_instance]
        classes = [one for one in called if resolver.binding(one).kind in TYPES]
        return tuple(found for one in classes for found in resolver.member(one, CONSTRUCTOR, True))

    def _may_mean(self, use: Expression, file: int, wanted: list[Symbol]) -> bool:
        return not self.files[file].rules.separate_methods or use.is_called in map(self._is_function, wanted)

    def _is_function(self, symbol: Symbol) -> bool:
        return self._resolver.binding(symbol).kind == Declares.FUNCTION

    def _is_possible(self, file: int, use: Expression, targets: Values, owners: list[Symbol]) -> bool:
        """Of a use that is not known to mean what is sought, whether it still may."""
        rules = self.files[file].rules
        if use.name == "default":
            return False
        is_open_call = rules.open_types and use.op == Op.NAME and use.is_called
        if is_open_call and any(map(self._is_local_variable, symbols_in(targets))):
            return True  # In Kotlin and Ruby, a call passes over a variable that cannot be called.
        if use.op == Op.NAME and not (owners and rules.implicit_self):
            return not owners and (UNKNOWN in targets or UNBOUND in targets)
        if UNKNOWN in targets or UNBOUND in targets or not targets:
            return bool(owners) or rules.top_level == "file" or not rules.closed
        if rules.open_types and not symbols_in(targets) and self._is_extension(use.name, file):
            return True
        if not owners:
            return False
        # The receiver may be of a subtype at run time, or the member that it has may override the one sought.
        found = [owner for one in symbols_in(targets) for owner in self._resolver.owners(one)]
        receivers = symbols_in(self._resolver.values(file, use.operands[0])) if use.op == Op.MEMBER else found
        return self._is_below(owners, receivers) or self._is_below(found, owners)

    def _is_extension(self, name: str, asker: int) -> bool:
        if name not in self._extensions:
            self._extensions[name] = any(map(self._resolver.is_extension, self._named(name, asker)))
        return self._extensions[name]

    def _is_below(self, types: Sequence[Symbol], others: Sequence[Symbol]) -> bool:
        """Whether one of the types extends or implements one of the others."""
        return any(
            other in symbols_in(self._resolver.ancestors(one)) or self._satisfies(one, other)
            for one in types
            for other in others
            if one not in others
        )

    def _satisfies(self, one: Symbol, interface: Symbol) -> bool:
        """Methods are compared by name alone."""
        methods = self._required(interface)
        return bool(methods) and all(symbols_in(self._resolver.member(one, name, True)) for name in methods)

    def _required(self, interface: Symbol) -> list[str]:
        """The methods of an interface that needs no mention to be implemented."""
        resolver = self._resolver
        if resolver.binding(interface).kind != Declares.INTERFACE:
            return []
        return [
            name
            for one in symbols_in(resolver.ancestors(interface))
            if resolver.binding(one).kind in TYPES
            for name, numbers in self.files[one.file].scopes[resolver.binding(one).inner].names.items()
            if self.files[one.file].bindings[numbers[0]].kind == Declares.FUNCTION
        ]

    def _namesakes(self, member: Symbol) -> list[Symbol]:
        found = [one for one in self._named(self._resolver.binding(member).name, member.file) if one != member]
        if self.files[member.file].rules.separate_methods:
            return [one for one in found if self._is_function(one) and self._is_function(member)]
        return found

    def _named(self, name: str, asker: int) -> list[Symbol]:
        homes = dict.fromkeys(file for file, _ in self._resolver.definers(name))
        self.files.load(files := [file for file in homes if self.files.modules.can_refer_to(file, asker)])
        return [Symbol(file, number) for file in files for number in self.files[file].declarations.get(name, ())]

    def _subtypes(self, base: Symbol) -> list[Symbol]:
        resolver, snapshot, found = self._resolver, self.snapshot, {base: None}
        queue = [base]
        for parent in queue:
            units = snapshot.symbols.bases.find(name_keys([resolver.binding(parent).name])).documents
            # The index knows a base by the name that is written, which may be an alias.
            aliased = [file for file, _ in self._mentions([base])] if parent == base else []
            self.files.load(files := sorted({parent.file, *aliased, *snapshot.units.file[units].tolist()}))
            for file in files:
                for scope in self.files[file].scopes:
                    if any(parent in symbols_in(resolver.values(file, number)) for number in scope.bases):
                        child = Symbol(file, scope.binding)
                        is_block = resolver.binding(child).kind == Declares.EXTENSION
                        new = [one for one in (resolver.owners(child) if is_block else [child]) if one not in found]
                        found |= dict.fromkeys(new)
                        queue += new
        if methods := self._required(base):
            rarest = min(methods, key=lambda name: len(resolver.definers(name)))
            owners = (owner for method in self._named(rarest, base.file) for owner in resolver.owners(method))
            found |= dict.fromkeys(owner for owner in owners if self._satisfies(owner, base))
        return list(found)[1:]

    def _is_constructor(self, symbol: Symbol) -> bool:
        scope = self.files[symbol.file].scopes[self._resolver.binding(symbol).scope]
        return symbol.number in scope.names.get(CONSTRUCTOR, ())

    def _is_local_variable(self, symbol: Symbol) -> bool:
        binding = self._resolver.binding(symbol)
        if binding.kind not in (Declares.VARIABLE, Declares.ASSIGNED):
            return binding.kind == Declares.TYPE_PARAMETER
        return (
            bool(binding.scope) and binding.owner < 0 and self._resolver.opener(symbol.file, binding.scope) not in TYPES
        )

    def _depth(self, file: int, scope: int) -> int:
        scopes, depth = self.files[file].scopes, 0
        while scope:
            scope, depth = scopes[scope].parent, depth + 1
        return depth

    def _unit_at(self, file: int, line: int) -> int:
        units = self.snapshot.units_between(file, line, line)
        return units[0] if units else self.snapshot.files.units_of(file)[0]

    def _definition(self, symbol: Symbol) -> DefinitionSite:
        binding = self._resolver.binding(symbol)
        return DefinitionSite(symbol.file, binding.line, binding.name, self._unit_at(symbol.file, binding.line), symbol)

    def _reference(self, file: int, use: Expression, is_certain: bool) -> Reference:
        return Reference(file, use.line, self._unit_at(file, use.line), is_certain, use.is_called)


_latest: WeakKeyDictionary[Index, ReferenceGraph] = WeakKeyDictionary()
_locks: WeakKeyDictionary[Index, threading.Lock] = WeakKeyDictionary()


@contextlib.contextmanager
def references_of(index: Index, snapshot: Snapshot) -> Iterator[ReferenceGraph]:
    """The snapshot's resolved graph, which keeps its answers until a file changes. Threads take turns with it."""
    with holding(_locks.setdefault(index, threading.Lock())):
        last = _latest.get(index)
        if last is None or last.snapshot is not snapshot or last.files.changed:
            last = _latest[index] = ReferenceGraph(ScopedFiles(proxy(index), snapshot, last.files if last else None))
        yield last

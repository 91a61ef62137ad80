"""What a name refers to, and what type an expression has, worked out on demand from the files' scopes.

One resolver serves every language. Each answer is a tuple of possibilities, of which `UNKNOWN` may be one.
"""

from collections.abc import Iterable, Iterator

from ctxkit.retrieve.values import (
    LIBRARY,
    UNBOUND,
    UNKNOWN,
    Memo,
    ModuleValue,
    Outside,
    PackageValue,
    Symbol,
    Value,
    Values,
    as_instance,
    as_outside,
    is_own_module,
    symbols_in,
    with_arguments,
)
from ctxkit_indexers.build import ScopedFiles
from ctxkit_indexers.chunking import Binding, Declares, Expression, Op
from ctxkit_indexers.views import name_keys

TYPES = (Declares.CLASS, Declares.INTERFACE, Declares.NAMESPACE, Declares.EXTENSION)
_VARIABLES = (Declares.VARIABLE, Declares.ASSIGNED)
_MOST_VALUES = 12
_MOST_ANCESTORS = 60
_OWN_PATHS = (".", "/", "@/", "~", "#", "$")
"""How the path of a module starts that cannot be a library's."""


class Resolver:
    def __init__(self, files: ScopedFiles) -> None:
        self.files, self._modules, self._snapshot = files, files.modules, files.snapshot
        self._remembered = Memo().answer
        self._definers: dict[str, list[tuple[int, list[str]]]] = {}

    def binding(self, symbol: Symbol) -> Binding:
        return self.files[symbol.file].bindings[symbol.number]

    # What names refer to.

    def targets(self, file: int, number: int) -> Values:
        """What an expression names. Aliases are followed, but a variable is not replaced by its value."""
        return self._remembered(self._targets, file, number)

    def _targets(self, file: int, number: int) -> Iterable[Value]:
        expression = self.files[file].expressions[number]
        if expression.op == Op.NAME:
            return self._followed(self._look_up(file, expression))
        if expression.op != Op.MEMBER:
            return self.values(file, number)
        holders = self.values(file, expression.operands[0]) or (UNKNOWN,)
        found = [self.member(holder, expression.name, expression.is_called) for holder in holders]
        if self.files[file].rules.open_types:
            found += [self._beyond_sight(file, expression, holder) for holder in holders]
        members = [member for some in found for member in some]
        if not members and not expression.is_called:  # A method may be imported, even where it cannot be read.
            members = [member for holder in holders for member in self.member(holder, expression.name, True)]
        return self._followed(members) if members else (UNKNOWN,)

    def _beyond_sight(self, file: int, use: Expression, holder: Value) -> Values:
        """What else a member may be, in a language with open types."""
        if UNBOUND in self.targets(file, use.operands[0]):
            name = self.files[file].expressions[use.operands[0]].name
            if not name[:1].isupper():  # Only a capitalised name is taken for a library's type.
                return (UNKNOWN,)
            # It may also be a module that only serves as a namespace, which the index does not name.
            homes = [home for home, _ in self.definers(use.name) if self.files[file].rules.top_level == "global"]
            modules = [Symbol(home, one) for home in homes for one in self.files[home].scopes[0].names.get(name, ())]
            return tuple(found for one in modules for found in self.member(one, use.name, use.is_called))
        # A library's wrapper may pass on to what it holds, and a type may have parts or mixins elsewhere.
        wrapped = [one for some in holder.arguments for one in some] if isinstance(holder, Outside) else []
        if any(isinstance(found, Symbol) for one in wrapped for found in self.member(one, use.name, use.is_called)):
            return (UNKNOWN,)
        is_lacking = isinstance(holder, Symbol) and self.member(holder, use.name, use.is_called) == (LIBRARY,)
        return (UNKNOWN,) if is_lacking else ()

    def _followed(self, found: Iterable[Value]) -> Iterator[Value]:
        for value in found:
            if isinstance(value, Symbol) and (binding := self.binding(value)).kind == Declares.ALIAS:
                if binding.name != "default" and self._is_member(value):
                    yield value
                for number in binding.values:
                    yield from self.targets(value.file, number)
            else:
                yield value

    def _is_member(self, symbol: Symbol) -> bool:
        return self.opener(symbol.file, self.binding(symbol).scope) in TYPES

    def opener(self, file: int, scope: int) -> Declares | None:
        scopes = self.files[file]
        return scopes.bindings[number].kind if (number := scopes.scopes[scope].binding) >= 0 else None

    def _look_up(self, file: int, use: Expression) -> Values:
        scopes, at, name = self.files[file], use.scope, use.name
        rules, is_in_closure = scopes.rules, False
        found: Values
        doubt: Values = ()
        while at >= 0:
            scope, opener = scopes.scopes[at], self.opener(file, at)
            numbers = scope.names.get(name, ())
            if opener in TYPES and opener != Declares.NAMESPACE:
                if rules.implicit_self and use.offset >= scope.body_offset:
                    classes = self._selves(file, at)
                    members = [member for one in classes for member in self.member(one, name, use.is_called)]
                    if found := tuple(member for member in members if isinstance(member, Symbol)):
                        return found
                elif not (rules.top_level == "file" and rules.closed and at == use.scope):
                    numbers = [number for number in numbers if number in scope.type_parameters]
                elif use.offset < scope.body_offset:
                    numbers = ()
                else:
                    numbers = [number for number in numbers if scopes.bindings[number].line < use.line]
            elif numbers and at:
                numbers = self._visible(file, numbers, use, is_in_closure)
            if numbers and (found := self._fitting(file, numbers, use.is_called)):
                return found
            if opener == Declares.FUNCTION and rules.implicit_self and scopes.bindings[scope.binding].owner >= 0:
                members = [member for one in self._selves(file, at) for member in self.member(one, name, use.is_called)]
                if found := tuple(member for member in members if isinstance(member, Symbol)):
                    return found
            if not at and (found := self._in_own_package(file, name, use.is_called)):
                return found
            if scope.wildcards and not self._is_in_wildcard(file, scope.wildcards, use):
                taken = self._remembered(self._through_wildcards, file, at, name, use.is_called)
                if taken and taken != (UNKNOWN,):
                    return taken
                doubt = doubt or taken
            is_in_closure, at = is_in_closure or opener == Declares.FUNCTION, scope.parent
        if rules.bare_modules and (module := self._modules.file_of(name, file)) >= 0:
            return (ModuleValue(file, name, module),)
        if rules.top_level == "namespace" and (found := self.member(PackageValue("", file), name, use.is_called)):
            return found if found != (LIBRARY,) or rules.closed else (UNBOUND,)
        return doubt or (LIBRARY if rules.closed else UNBOUND,)

    def _is_in_wildcard(self, file: int, wildcards: list[int], use: Expression) -> bool:
        """The path of a wildcard import is not sought through wildcards."""
        return any(self.files[file].expressions[number].line == use.line for number in wildcards)

    def _visible(self, file: int, numbers: Iterable[int], use: Expression, is_in_closure: bool) -> list[int]:
        """Of a local name's bindings, those that may hold at the use. A closure may run after any of them."""
        bindings, visible = self.files[file].bindings, list[int]()
        for number in sorted(numbers, key=lambda number: bindings[number].offset):
            binding = bindings[number]
            if binding.kind not in _VARIABLES:
                visible.append(number)
            elif binding.offset <= use.offset:
                visible = [*visible, number] if binding.kind == Declares.ASSIGNED else [number]
            elif (binding.kind == Declares.ASSIGNED and not visible) or (
                is_in_closure and self.files[file].rules.top_level == "file" and not visible
            ):
                visible.append(number)
        return visible

    def _fitting(self, file: int, numbers: Iterable[int], is_called: bool, receiver: Symbol | None = None) -> Values:
        """Where a method and a field share a name, a call means the method."""
        scopes = self.files[file]
        if scopes.rules.separate_methods:
            unfit = _VARIABLES if is_called else (Declares.FUNCTION,)
            numbers = [number for number in numbers if scopes.bindings[number].kind not in unfit]
        return tuple(Symbol(file, number, receiver=receiver) for number in numbers)

    def _through_wildcards(self, file: int, scope: int, name: str, is_called: bool) -> Values:
        doubt: Values = ()
        for number in self.files[file].scopes[scope].wildcards:
            for holder in self.values(file, number):
                members = self.member(holder, name, is_called)
                if found := tuple(one for one in members if isinstance(one, Symbol) or is_own_module(one)):
                    return found
                doubt = (UNKNOWN,) if holder == UNKNOWN else doubt
        return doubt

    def _in_own_package(self, file: int, name: str, is_called: bool) -> Values:
        rules = self.files[file].rules
        if rules.top_level == "file":
            return ()
        package = self._package_of(file)
        while True:
            found = self._remembered(self._in_package, PackageValue(package, file), name, is_called)
            if found or rules.top_level != "namespace" or rules.closed or not package:
                return found
            package = package.rpartition(".")[0]

    def _package_of(self, file: int) -> str:
        match self.files[file].rules.top_level:
            case "folder":
                return self._modules.package_of(file)
            case "namespace":
                return self._modules.namespace_of(file)
        return ""

    def _in_package(self, package: PackageValue, name: str, is_called: bool) -> Values:
        modules, top_level = self._modules, self.files[package.member].rules.top_level
        name_of = modules.package_of if top_level == "folder" else modules.namespace_of
        homes = dict.fromkeys(file for file, owners in self.definers(name) if not owners)
        found: list[Symbol] = []
        for file in homes:
            if (top_level == "global" or name_of(file) == package.name) and modules.can_refer_to(file, package.member):
                scopes = self.files[file]
                own = [
                    one for one in scopes.scopes[0].names.get(name, ()) if scopes.bindings[one].kind != Declares.ALIAS
                ]
                found += [one for one in self._fitting(file, own, is_called) if isinstance(one, Symbol)]
        return tuple(found)

    def definers(self, name: str) -> list[tuple[int, list[str]]]:
        """The files in which the index has a definition of the name, each with the names around that definition."""
        if name not in self._definers:
            table, units = self._snapshot.units, self._snapshot.symbols.defines.find(name_keys([name])).documents
            self._definers[name] = [
                (int(table.file[unit]), table.name(unit).split(".")[:-1]) for unit in sorted(units.tolist())
            ]
        return self._definers[name]

    # Members and inheritance.

    def member(self, holder: Value, name: str, is_called: bool) -> Values:
        """Empty if the holder is known, and has no such member."""
        if isinstance(holder, Outside):
            return (UNKNOWN if holder == UNKNOWN else LIBRARY,)
        return self._remembered(self._member, holder, name, is_called)

    def _member(self, holder: Symbol | ModuleValue | PackageValue, name: str, is_called: bool) -> Values:
        if isinstance(holder, ModuleValue):
            return self._in_module(holder, name, is_called)
        if isinstance(holder, PackageValue):
            if found := self._remembered(self._in_package, holder, name, is_called):
                return found
            inner = f"{holder.name}.{name}".lstrip(".")
            return (PackageValue(inner, holder.member) if inner in self._modules.namespaces else LIBRARY,)
        outside: Values = ()
        for ancestor in self.ancestors(holder):
            if not isinstance(ancestor, Symbol):
                outside = (UNKNOWN,) if UNKNOWN in (ancestor, *outside) else (LIBRARY,)
            elif found := self.own_members(ancestor, name, is_called):
                return found
        return outside

    def _in_module(self, module: ModuleValue, name: str, is_called: bool) -> Values:
        if module.file >= 0:
            found: Values = tuple(
                Symbol(module.file, one) for one in self.files[module.file].scopes[0].names.get(name, ())
            )
            if name == "default":  # What is required or imported by default may also be the module as a whole.
                return (*found, module)
            if found := tuple(dict.fromkeys(self._followed(found))):
                return found
        if separator := self.files[module.asker].rules.separator:
            path = module.path + ("" if module.path.endswith(separator) else separator) + name
            if (file := self._modules.file_of(path, module.asker)) not in (-1, module.file) or module.file < 0:
                return (ModuleValue(module.asker, path, file),)
        if module.file < 0:
            return (LIBRARY,)
        if found := self._remembered(self._through_wildcards, module.file, 0, name, is_called):
            return found
        defaults = [Symbol(module.file, one) for one in self.files[module.file].scopes[0].names.get("default", ())]
        holders = [value for one in self._followed(defaults) for value in self._value_of(one) if value != module]
        return tuple(member for holder in holders for member in self.member(holder, name, is_called))

    def own_members(self, holder: Symbol, name: str, is_called: bool) -> Values:
        """Those that a class declares itself, within its body or elsewhere."""
        scopes, binding = self.files[holder.file], self.binding(holder)
        has_body = binding.kind in TYPES
        numbers = scopes.scopes[binding.inner].names.get(name, ()) if has_body else ()
        found = self._fitting(holder.file, numbers, is_called, holder)
        if binding.name and (not found or scopes.rules.top_level == "global" or scopes.rules.bare_modules):
            elsewhere = self._remembered(self._declared_outside, holder.plain, name)
            found += tuple(one._replace(receiver=holder) for one in elsewhere if isinstance(one, Symbol))
        if len(found) > 1 and scopes.rules.bare_modules:
            kinds = [isinstance(one, Symbol) and self.binding(one).kind == Declares.FUNCTION for one in found]
            return tuple(one for one, is_method in zip(found, kinds, strict=True) if is_method == is_called) or found
        return found

    def _declared_outside(self, holder: Symbol, name: str) -> Iterator[Value]:
        class_name = self.binding(holder).name
        # The index does not name a module that only serves as a namespace.
        is_global = self.files[holder.file].rules.top_level == "global" and name[:1].isupper()
        definers = self.definers(name)
        homes = [
            holder.file,
            *(file for file, owners in definers if class_name in owners or (is_global and not owners)),
        ]
        for file in dict.fromkeys(homes):
            for number in self.files[file].declarations.get(name, ()):
                member = Symbol(file, number)
                is_inside = file == holder.file and self.binding(member).scope == self.binding(holder).inner
                if not is_inside and any(self._is_same_class(holder, owner) for owner in self.owners(member)):
                    yield member

    def _is_same_class(self, one: Symbol, other: Symbol) -> bool:
        """Where all files share their top-level names, a class of the same name is the same class, reopened."""
        first, second = self.binding(one), self.binding(other)
        is_global = self.files[one.file].rules.top_level == "global" and not (first.scope or second.scope)
        return one == other or (is_global and first.name == second.name)

    def owners(self, member: Symbol) -> list[Symbol]:
        """The classes of which it is a member. A class may be declared in several parts."""
        binding = self.binding(member)
        if binding.owner >= 0:
            found = self.values(member.file, binding.owner)
        elif self.opener(member.file, binding.scope) in TYPES:
            found = self._selves(member.file, binding.scope)
        else:
            return []
        return [one.plain for one in found if isinstance(one, Symbol)]

    def is_extension(self, member: Symbol) -> bool:
        """Whether it adds a member to types that cannot be searched for it, such as a library's."""
        binding = self.binding(member)
        if self.opener(member.file, binding.scope) != Declares.EXTENSION:
            return binding.is_extension
        return not any(self.binding(owner).kind in TYPES for owner in self.owners(member))

    def _selves(self, file: int, at: int) -> Values:
        return self._remembered(self._class_around, file, at)

    def _class_around(self, file: int, at: int) -> Values:
        scopes = self.files[file]
        while at > 0:
            scope = scopes.scopes[at]
            if scope.binding >= 0:
                binding = scopes.bindings[scope.binding]
                if binding.owner >= 0:
                    return self.values(file, binding.owner)
                if binding.kind in TYPES:
                    is_open = not scopes.rules.closed and binding.name
                    return (Symbol(file, scope.binding), *(self._parts(file, binding) if is_open else ()))
            if scope.rebinds_self:
                break
            at = scope.parent
        return (UNKNOWN,)

    def _parts(self, file: int, binding: Binding) -> Values:
        """Every declaration of a class that may be partial, or reopened."""
        if not binding.scope:
            return self._in_own_package(file, binding.name, False)
        if self.files[file].rules.top_level != "global" or self.opener(file, binding.scope) not in TYPES:
            return ()
        outer = self._selves(file, binding.scope)[0]
        return tuple(symbols_in(self.own_members(outer, binding.name, False))) if isinstance(outer, Symbol) else ()

    def ancestors(self, holder: Symbol) -> Values:
        """A class and all that it inherits from, nearest first."""
        return self._remembered(self._ancestors, holder._replace(is_instance=False, receiver=None))

    def _ancestors(self, holder: Symbol) -> Values:
        line: list[Value] = [holder]
        for base in self.bases(holder):
            is_new = isinstance(base, Symbol) and base.plain != holder.plain
            further = self.ancestors(base) if is_new and isinstance(base, Symbol) else (as_outside(base),)
            line = [*(one for one in line if one == holder or one not in further), *further]  # A shared base goes last.
        return tuple(line[:_MOST_ANCESTORS])

    def bases(self, holder: Symbol) -> Iterator[Value]:
        scopes, binding = self.files[holder.file], self.binding(holder)
        if binding.kind == Declares.TYPE_PARAMETER:
            yield from self.values(holder.file, binding.type) if binding.type >= 0 else (UNKNOWN,)
        elif binding.kind in TYPES:
            blocks = [binding] + [
                one
                for one in (scopes.bindings if scopes.rules.bare_modules else ())
                if one.kind == Declares.EXTENSION
                and one.owner >= 0
                and holder.plain in symbols_in(self.values(holder.file, one.owner))
            ]
            for number in (number for block in blocks for number in scopes.scopes[block.inner].bases):
                yield from self._filled_in(self.values(holder.file, number), holder)
        else:
            yield UNKNOWN

    # What expressions are worth.

    def values(self, file: int, number: int) -> Values:
        """The types, functions or modules that an expression may stand for."""
        values = self._remembered(self._values, file, number)
        return values if len(values) <= _MOST_VALUES else (*values[:_MOST_VALUES], UNKNOWN)

    def _values(self, file: int, number: int) -> Iterable[Value]:
        expression = self.files[file].expressions[number]
        operands = expression.operands
        match expression.op:
            case Op.NAME | Op.MEMBER:
                targets = self.targets(file, number)
                typed = [one for one in targets if isinstance(one, Symbol) and self._is_typed_variable(one)]
                values = [value for target in targets if target not in typed for value in self._value_of(target)]
                # What is assigned later may narrow a declared type, but cannot make it unknown.
                declared = [value for target in typed for value in self._value_of(target)]
                return [*declared, *(value for value in values if not typed or isinstance(value, Symbol))]
            case Op.CALL:
                return [
                    value for callee in self.values(file, operands[0]) for value in self._result(file, number, callee)
                ]
            case Op.ELEMENT:
                return [value for holder in self.values(file, operands[0]) for value in self._elements(holder)]
            case Op.LITERAL:
                return [Outside("library", tuple(self.values(file, one) for one in operands))]
            case Op.GENERIC:
                arguments = tuple(self.values(file, one) for one in operands[1:])
                return [with_arguments(value, arguments) for value in self.values(file, operands[0])]
            case Op.SELF:
                return self._selves(file, expression.scope)
            case Op.SUPER:
                selves = self._selves(file, expression.scope)[:1]
                return [base for one in selves for base in (self.bases(one) if isinstance(one, Symbol) else [one])] or [
                    LIBRARY
                ]
            case Op.MODULE:
                return [self._module(file, expression.name)]
            case Op.EITHER:
                return [value for one in operands for value in self.values(file, one)]
            case Op.FIRST_KNOWN:
                tried = (self.values(file, one) for one in operands)
                return next((values for values in tried if values and values != (UNKNOWN,)), (UNKNOWN,))
            case Op.DECLARED:
                return [Symbol(file, operands[0])]
        return [UNKNOWN]

    def _module(self, asker: int, path: str) -> Value:
        rules, file = self.files[asker].rules, self._modules.file_of(path, asker)
        if rules.top_level == "namespace":
            return PackageValue(path.replace("\\", ".").strip("."), asker)
        if rules.top_level == "folder":
            return PackageValue(self._modules.package_of(file), file) if file >= 0 else LIBRARY
        files = self._snapshot.files
        is_beside = any(
            files.folder[one] == files.folder[asker] and one != asker for one in files.by_stem.get(path, ())
        )
        is_lost = file < 0 and (is_beside if rules.separator else path.startswith(_OWN_PATHS))
        return UNKNOWN if is_lost else ModuleValue(asker, path, file)

    def _is_typed_variable(self, symbol: Symbol) -> bool:
        return (binding := self.binding(symbol)).kind in _VARIABLES and binding.type >= 0

    def _value_of(self, target: Value) -> Values:
        if not isinstance(target, Symbol):
            return (target,)
        binding = self.binding(target)
        if binding.kind == Declares.ALIAS:
            return ()
        return self._declared_value(target) if binding.kind in _VARIABLES or binding.is_property else (target,)

    def _declared_value(self, symbol: Symbol) -> Values:
        """A variable's value or a function's result: as it is declared, or else as it is assigned or returned."""
        binding = self.binding(symbol)
        if binding.type >= 0:
            values = tuple(map(as_instance, self.values(symbol.file, binding.type)))
        elif binding.values:
            values = tuple(value for number in binding.values for value in self.values(symbol.file, number))
        else:
            return (UNKNOWN,)
        return self._filled_in(values, symbol.receiver) if symbol.receiver else values

    def _filled_in(self, values: Values, holder: Symbol) -> Values:
        """With the holder's type arguments in place of its type parameters."""
        if not holder.arguments:
            return values
        filled: list[Value] = []
        for value in values:
            if isinstance(value, Symbol) and self.binding(value).kind == Declares.TYPE_PARAMETER:
                scope = self.binding(value).scope
                is_holders = self.opener(value.file, scope) in TYPES and holder.plain in self.owners(value)
                at = self.files[value.file].scopes[scope].type_parameters.index(value.number)
                given = holder.arguments[at] if is_holders and at < len(holder.arguments) else (value,)
                filled += map(as_instance, given) if value.is_instance else given
            elif isinstance(value, Symbol | Outside) and value.arguments:
                filled.append(value._replace(arguments=tuple(self._filled_in(one, holder) for one in value.arguments)))
            else:
                filled.append(value)
        return tuple(filled)

    def _result(self, file: int, call: int, callee: Value) -> Values:
        if isinstance(callee, Symbol):
            kind = self.binding(callee).kind
            if kind == Declares.FUNCTION:
                return self._declared_value(callee)
            return (as_instance(callee),) if kind in TYPES and not callee.is_instance else (UNKNOWN,)
        if is_own_module(callee):
            return ()
        scopes = self.files[file]
        called = scopes.expressions[scopes.expressions[call].operands[0]]
        if callee != UNKNOWN and (called.op in (Op.GENERIC, Op.LITERAL) or scopes.rules.plain_libraries):
            return (as_outside(callee),)
        is_class = called.op == Op.NAME and called.name[:1].isupper() and callee != UNKNOWN
        return (LIBRARY if is_class else UNKNOWN,)

    def _elements(self, holder: Value) -> Values:
        """What a library's container holds is its last type argument, as in a list or a map."""
        for one in self.ancestors(holder) if isinstance(holder, Symbol) else (holder,):
            if isinstance(one, Outside) and one.arguments:
                return tuple(map(as_instance, one.arguments[-1]))
        return (UNKNOWN,)

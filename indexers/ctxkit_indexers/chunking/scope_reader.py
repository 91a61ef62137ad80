"""Reads the matches of a language's scope query into `FileScopes`.

A line `; inherits: OTHER` includes another query, and several patterns may each tell a part of one node. The captures:

@function, @constructor,  a definition that opens a scope, with its @name, its result's @type, and its @owner if it
@class, @namespace        stands outside its class
@interface, @extension    a type that is implemented without mention; a block that adds members to its @owner
@scope, @not_scope        any other scope; an exception
@base, @returned          what the class around it (or the match's @class) extends; what the function around it returns
@property, @rebinds_self  a function that is read like a field; one in which `this` is not the enclosing class
@variable, @assigned      a name that is declared; one that may be assigned several times
@field, @type_parameter   a name that belongs to the enclosing class; a type parameter
@type, @value, @each      beside such a name: its type; its value; the collection that it runs over
@key, @after              beside such a name: the member of the value that it takes; the node after which it is visible
@alias                    another name for a @value or @module, or for its @key, as in an import
@wildcard                 something whose members all become visible
@narrows                  a scope in which the name @called has another @type
@use, @ignore             every identifier, less those captured as names above; one that refers to nothing
@words                    unparsed text, such as a macro's body, in which every word is a possible use
@receiver                 beside a @function or @variable, the type that it extends. Such uses are only possible ones.
@member, @call            @object and @name; a call of a @callee, or of a @name with or without an @object
@self, @super, @module    the enclosing class; its bases; a module's path
@same, @element           a node that is worth any of its @values, as a union is; an element of its @value
@passes                   a call that is worth its @value, unless the repository defines the callee. @element on a call
                          works likewise.
@generic, @list           a @value with type @arguments; a built-in collection of @argument
@literal, @unknown        anything else that is built in; a type that says nothing

On a name, `#set!` gives a `name`, `key` or `module` that is not written, or moves it to `scope "file"` or
`scope "function"`. On the root, captured as @file, it sets the language's `Rules`, which `scopes.py` describes.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import cache
from importlib import resources

import msgspec
from tree_sitter import Node, Query, QueryCursor

from ctxkit_indexers.chunking.grammars import TOO_DEEP, Unparsable, grammar_of
from ctxkit_indexers.chunking.repairs import parse_tolerantly
from ctxkit_indexers.chunking.scopes import CONSTRUCTOR, Binding, Declares, Expression, FileScopes, Op, Rules, Scope
from ctxkit_indexers.languages.language import Embedded, Match
from ctxkit_indexers.languages.project import LONGEST_NAME
from ctxkit_indexers.languages.registry import LANGUAGES

_OPENERS = {
    "constructor": Declares.FUNCTION,
    "function": Declares.FUNCTION,
    "interface": Declares.INTERFACE,
    "class": Declares.CLASS,
    "namespace": Declares.NAMESPACE,
    "extension": Declares.EXTENSION,
}
_BINDERS = {
    "alias": Declares.ALIAS,
    "type_parameter": Declares.TYPE_PARAMETER,
    "field": Declares.ASSIGNED,
    "variable": Declares.VARIABLE,
    "assigned": Declares.ASSIGNED,
}
_FORMS = (
    "unknown",
    "self",
    "super",
    "module",
    "same",
    "generic",
    "list",
    "literal",
    "call",
    "element",
    "passes",
    "member",
)
"""The captures that make a node an expression. Where a node has several, the first counts."""
_MARKS = ("scope", "rebinds_self", "ignore", "base", "returned", "wildcard", "file", "property", "not_scope", "narrows")
_MAIN_CAPTURES = frozenset({*_OPENERS, *_BINDERS, *_FORMS, *_MARKS, "words"})
_MAX_DEPTH = 150
_INHERITS = re.compile(r"^; inherits: (.+)$", re.MULTILINE)
_WORD = re.compile(rb"[A-Za-z_]\w*(?:[?!]$)?")
_LAST_WORD_OF_PATH = re.compile(r"(\w+?)(?:[./]v\d+|[.-]go)?$")

_Settings = dict[str, str | None]
_Found = dict[str, list[tuple[Node, Match, _Settings]]]


def has_scopes(language: str) -> bool:
    """Whether the language has a query from which its references can be resolved."""
    return bool(_patterns(LANGUAGES[language].parsed_as))


def read_scopes(language: str, text: str, component: str = "") -> FileScopes:
    """`component` names what the file itself defines and exports. Raises `Unparsable` if the grammar fails."""
    first_line = text.count("\n", 0, len(text) - len(text.lstrip())) + 1
    if isinstance(syntax := LANGUAGES[language].syntax, Embedded):
        text = syntax.extract(text)
    source, root = parse_tolerantly(LANGUAGES[language].parsed_as, text)
    try:
        reader = _Reader(source, root, _query(LANGUAGES[language].parsed_as))
    except RecursionError:
        raise Unparsable(TOO_DEEP) from None
    if component:
        reader.export(component, first_line)
    return reader.file


@cache
def _patterns(name: str) -> str:
    file = resources.files("ctxkit_indexers.languages") / "queries" / "scopes" / f"{name}.scm"
    text = file.read_text(encoding="utf-8") if file.is_file() else ""
    return _INHERITS.sub(lambda found: "\n".join(map(_patterns, found[1].split())), text)


@cache
def _query(language: str) -> Query:
    return Query(grammar_of(language).language, _patterns(language))


class _Reader:
    def __init__(self, source: bytes, root: Node, query: Query) -> None:
        self._source = source
        self._forms: dict[int, dict[str, list[Match]]] = defaultdict(dict)
        self._names: dict[int, Node] = {}
        self._not_uses: set[int] = set()
        self._numbers: dict[int, int] = {}
        self._declared: dict[int, int] = {}
        found = self._gather(root, query)
        settings = {key: value or True for _, _, given in found["file"] for key, value in given.items()}
        self.file = FileScopes(msgspec.convert(settings, Rules))
        self._not_uses |= (ignored := {node.id for node, _, _ in found["ignore"]})
        self._open_scopes(root, found)
        declared = [
            (self._open(capture, node, match, given), node, match, given)
            for capture in _OPENERS
            for node, match, given in found[capture]
        ]
        bound: dict[tuple[int, bool], tuple[str, int]] = {}
        for capture in _BINDERS:
            for node, match, given in found[capture]:
                key = node.id, capture == "field"
                if key not in bound:
                    bound[key] = capture, self._bind(capture, node, match, given)
                if bound[key][0] == capture:
                    declared.append((bound[key][1], node, match, given))
        for declaration in declared:
            self._describe(*declaration)
        self._attach(found)
        for capture in ("member", "call"):
            for node, match, _ in found[capture]:
                if node.id in ignored:
                    continue
                self._expression(node)
                if (forms := self._forms[node.id]) and next(form for form in _FORMS if form in forms) != capture:
                    self._call(match, 0) if capture == "call" else self._member(match, 0)  # It still uses its name.
        for node_id, node in self._names.items():
            if node_id not in self._not_uses:
                self._expression(node)
        for node, _, _ in found["words"]:
            self._add_words(node)

    def export(self, name: str, line: int) -> None:
        """Declare the file's default export, which no line of it names."""
        value = self._new(Op.DECLARED, self._add(Binding(Declares.VARIABLE, name, line, 0)))
        self._add(Binding(Declares.ALIAS, "default", line, 0, values=[value]), "default")
        self.file.aliases.append(("default", value))

    def _gather(self, root: Node, query: Query) -> _Found:
        """Each main capture's node, with its match and its pattern's settings."""
        found: _Found = defaultdict(list)
        settings = [query.pattern_settings(pattern) for pattern in range(query.pattern_count)]
        for pattern, match in QueryCursor(query).matches(root):
            for capture, nodes in match.items():
                if capture == "use":
                    self._names[nodes[0].id] = nodes[0]
                elif capture in _MAIN_CAPTURES:
                    found[capture] += [(node, match, settings[pattern]) for node in nodes]
                    if capture in _FORMS:
                        self._forms[nodes[0].id].setdefault(capture, []).append(match)
                elif capture in ("name", "key"):
                    self._not_uses.add(nodes[0].id)
        return found

    def _add_words(self, node: Node) -> None:
        """Each word of a text that the grammar does not parse, such as a macro's body, may name anything."""
        unknown = self._new(Op.UNKNOWN)
        for row, line in enumerate(self._source[node.start_byte : node.end_byte].split(b"\n")):
            for word in _WORD.findall(line):
                use = self.file.expressions[self._named(Op.MEMBER, node, unknown, name=word.decode())]
                use.line, use.is_called = use.line + row, self.file.rules.separate_methods

    def _text(self, node: Node) -> str:
        end = min(node.end_byte, node.start_byte + LONGEST_NAME)
        return self._source[node.start_byte : end].decode(errors="replace").strip("\"'`:")

    def _open_scopes(self, root: Node, found: _Found) -> None:
        nodes = {node.id: node for capture in ("scope", "rebinds_self", *_OPENERS) for node, _, _ in found[capture]}
        for node, _, _ in found["not_scope"]:
            del nodes[node.id]
        self._starts, self._ends, self._scope_of = [0], [len(self._source) + 1], {root.id: 0}
        for node in sorted(nodes.values(), key=lambda node: (node.start_byte, -node.end_byte, -node.descendant_count)):
            self._scope_of[node.id] = len(self._starts)
            self.file.scopes.append(Scope(self._scope_at(node.start_byte)))
            self._starts.append(node.start_byte)
            self._ends.append(node.end_byte)
        for node, _, _ in found["rebinds_self"]:
            self.file.scopes[self._scope_of[node.id]].rebinds_self = True

    def _scope_at(self, offset: int) -> int:
        scope = bisect_right(self._starts, offset) - 1
        while self._ends[scope] <= offset:
            scope = self.file.scopes[scope].parent
        return scope

    def _scope_around(self, node: Node) -> int:
        """A scope that starts with the node, and lies within it, is not around it."""
        scope = self._scope_at(node.start_byte)
        while scope and (self._ends[scope] < node.end_byte or scope == self._scope_of.get(node.id)):
            scope = self.file.scopes[scope].parent
        return scope

    def _enclosing(self, scope: int, *, function: bool) -> int:
        """The innermost scope of a function, or else of a class; 0 if there is none."""
        while scope:
            opener = self.file.scopes[scope].binding
            if opener >= 0 and (self.file.bindings[opener].kind == Declares.FUNCTION) == function:
                break
            scope = self.file.scopes[scope].parent
        return scope

    def _add(self, binding: Binding, *keys: str) -> int:
        number = len(self.file.bindings)
        self.file.bindings.append(binding)
        if binding.name:
            self.file.declarations.setdefault(binding.name, []).append(number)
        for key in filter(None, keys):
            self.file.scopes[binding.scope].names.setdefault(key, []).append(number)
        return number

    def _open(self, capture: str, node: Node, match: Match, given: _Settings) -> int:
        """Declare a function or class. Several patterns may each tell a part of one."""
        scope = self.file.scopes[inner := self._scope_of[node.id]]
        if scope.binding < 0:
            binding = Binding(_OPENERS[capture], "", node.start_point[0] + 1, scope.parent, inner=inner)
            self._declared[node.id] = scope.binding = self._add(binding, CONSTRUCTOR * (capture == "constructor"))
        binding = self.file.bindings[scope.binding]
        if "name" in match and (not binding.name or "owner" in match):
            binding.name, binding.line = self._text(match["name"][0]), match["name"][0].start_point[0] + 1
            self.file.declarations.setdefault(binding.name, []).append(scope.binding)
            # A constructor that is named after its class must not hide the class.
            is_hidden = capture == "constructor" and self.file.rules.implicit_self
            if "owner" not in match and not is_hidden:
                home = 0 if given.get("scope") == "file" else scope.parent
                self.file.scopes[home].names.setdefault(binding.name, []).append(scope.binding)
        return scope.binding

    def _bind(self, capture: str, node: Node, match: Match, given: _Settings) -> int:
        name, scope = given.get("name") or self._text(node), self._scope_around(node)
        if not given.get("name") and "use" not in match:
            self._not_uses.add(node.id)
        if "/" in name or (capture == "alias" and "." in name):
            name = word[1] if (word := _LAST_WORD_OF_PATH.search(name)) else name
        if capture == "field":
            scope = self._enclosing(scope, function=False)
        elif given.get("scope") == "file":
            scope = 0
        elif given.get("scope") == "function":
            scope = self._enclosing(scope, function=True)
        end = max(part.end_byte for key in (capture, "value", "each", "after") for part in match.get(key, ()))
        binding = Binding(_BINDERS[capture], name, node.start_point[0] + 1, scope, end)
        is_loose = "owner" in match or (capture == "field" and not scope)
        number = self._add(binding, "" if is_loose else name)
        if capture == "type_parameter":
            self.file.scopes[scope].type_parameters.append(number)
        return number

    def _describe(self, number: int, node: Node, match: Match, given: _Settings) -> None:
        binding = self.file.bindings[number]
        if "type" in match:
            binding.type = self._expression(match["type"][0])
        if "owner" in match:
            binding.owner = self._expression(match["owner"][0])
        binding.is_extension |= "receiver" in match
        if module := given.get("module"):
            value = self._named(Op.MODULE, node, name=module)
        elif "each" in match:
            value = self._new(Op.ELEMENT, self._expression(match["each"][0]))
        elif nodes := match.get("value") or match.get("module"):
            value = self._expression(nodes[0])
        else:
            return
        if "key" in match:
            value = self._named(Op.MEMBER, match["key"][0], value)
        elif key := given.get("key"):
            value = self._named(Op.MEMBER, node, value, name=key)
        binding.values.append(value)
        if binding.kind == Declares.ALIAS:
            self.file.aliases.append((binding.name, value))

    def _attach(self, found: _Found) -> None:
        scopes = self.file.scopes
        for node, match, _ in sorted(found["base"], key=lambda one: one[0].start_byte):
            if "class" in match:
                scope = self._scope_of[match["class"][0].id]
            else:
                scope = self._enclosing(self._scope_around(node), function=False)
            if scope:
                scopes[scope].bases.append(self._expression(node))
                if not scopes[scope].names or min(self._member_lines(scope)) >= node.start_point[0] + 1:
                    scopes[scope].body_offset = node.end_byte
        for node, _, _ in found["returned"]:
            if scope := self._enclosing(self._scope_around(node), function=True):
                self.file.bindings[scopes[scope].binding].values.append(self._expression(node))
        for node, _, _ in found["property"]:
            self.file.bindings[self._declared[node.id]].is_property = True
        for node, match, _ in found["narrows"]:
            name, inner = self._text(match["called"][0]), self._scope_of[node.id]
            narrowed = Binding(
                Declares.VARIABLE, "", node.start_point[0] + 1, inner, type=self._expression(match["type"][0])
            )
            self._add(narrowed, name)
        for node, _, _ in found["wildcard"]:
            scopes[self._scope_around(node)].wildcards.append(self._expression(node))

    def _member_lines(self, scope: int) -> list[int]:
        members = (self.file.bindings[numbers[0]] for numbers in self.file.scopes[scope].names.values())
        return [member.line for member in members if member.kind != Declares.TYPE_PARAMETER] or [1 << 30]

    def _new(self, op: Op, *operands: int, name: str = "") -> int:
        self.file.expressions.append(Expression(op, operands, name))
        return len(self.file.expressions) - 1

    def _named(self, op: Op, node: Node, *operands: int, name: str = "") -> int:
        name, offset, number = name or self._text(node), node.start_byte, len(self.file.expressions)
        scope = self._scope_at(offset)
        self.file.expressions.append(Expression(op, operands, name, scope, offset, node.start_point[0] + 1))
        if op in (Op.NAME, Op.MEMBER):
            self.file.uses.setdefault(name, []).append(number)
        return number

    def _expression(self, node: Node, depth: int = 0) -> int:
        if (number := self._numbers.get(key := node.id)) is None:
            if depth > _MAX_DEPTH:
                return self._new(Op.UNKNOWN)
            number = self._numbers[key] = self._read(node, self._forms.get(key), depth + 1)
        return number

    def _read(self, node: Node, forms: dict[str, list[Match]] | None, depth: int) -> int:
        if node.id in self._declared and not (forms and "same" in forms):
            return self._new(Op.DECLARED, self._declared[node.id])
        if not forms:
            return self._named(Op.NAME, node) if node.id in self._names else self._new(Op.UNKNOWN)
        form = next(form for form in _FORMS if form in forms)
        match = forms[form][0]

        def all_of(capture: str, form: str = form) -> list[int]:
            parts = {part.start_byte: part for one in forms[form] for part in one.get(capture, ()) if part != node}
            return [self._expression(parts[start], depth) for start in sorted(parts)]

        match form:
            case "self" | "super" | "module":
                return self._named(Op[form.upper()], node)
            case "same":
                values = all_of("value")
                return values[0] if len(values) == 1 else self._new(Op.EITHER, *values)
            case "generic":
                return self._new(Op.GENERIC, *all_of("value")[:1] or [self._new(Op.UNKNOWN)], *all_of("argument"))
            case "list" | "literal":
                return self._new(Op.LITERAL, *all_of("argument"))
            case "element":
                return self._new(Op.ELEMENT, *all_of("value")[:1] or [self._new(Op.UNKNOWN)])
            case "member":
                return self._member(match, depth)
            case "call":
                call = self._call(max(forms[form], key=len), depth)
                others = all_of("value", "passes") if "passes" in forms else []
                if "element" in forms:
                    others = [self._new(Op.ELEMENT, value) for value in all_of("value", "element")]
                return self._new(Op.FIRST_KNOWN, call, *others) if others else call
        return self._new(Op.UNKNOWN)

    def _member(self, match: Match, depth: int) -> int:
        if "object" in match:
            return self._named(Op.MEMBER, match["name"][0], self._expression(match["object"][0], depth))
        return self._named(Op.NAME, match["name"][0])

    def _call(self, match: Match, depth: int) -> int:
        callee = self._expression(match["callee"][0], depth) if "callee" in match else self._member(match, depth)
        called = self.file.expressions[named := callee]
        if called.op == Op.GENERIC:
            called = self.file.expressions[named := called.operands[0]]
        called.is_called = True
        if called.op in (Op.SELF, Op.SUPER):
            self.file.uses.setdefault(CONSTRUCTOR, []).append(named)
        return self._new(Op.CALL, callee)

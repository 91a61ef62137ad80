"""Reads a query's matches into what a file defines, uses and imports. These are the captures:

@function, @type, @value        a definition, named by @name or by a C @declarator
@test                           a block named by its description
@extension                      a block that adds to a type defined elsewhere
@mixin                          a type, unless it only serves as a namespace
@owner, @body, @docstring       a definition's receiver type; the end of its signature; the doc inside it
@derived with @base             a type and what it extends
@wrapper, @ignore               a node that starts the definition inside it; a definition to drop
@overload                       a function that the next one of its name continues
@since_2                        a pattern that memories' older anchors must not see. A new kind of definition in a
                                released language needs such a mark.
@reference                      a name that is called or used as a type
@import, @module, @imported     an import; its target; the names taken
@namespace, @head, @module_doc  the file's package; other lines of its head; its doc
@comment, @attribute            lines that belong to the definition below
"""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field

from tree_sitter import Node

from ctxkit_indexers.chunking.grammars import TOO_DEEP, Unparsable, grammar_of
from ctxkit_indexers.chunking.names import MAX_NAME_CHARACTERS, bare, declared, dotted, macro_test, title
from ctxkit_indexers.chunking.page import Mention
from ctxkit_indexers.chunking.records import Kind
from ctxkit_indexers.chunking.repairs import parse_tolerantly
from ctxkit_indexers.languages.language import Match
from ctxkit_indexers.languages.project import LONGEST_NAME, Import
from ctxkit_indexers.languages.registry import GRAMMARS

_MAX_NESTED_DEFINITIONS = 60
_PATHS = ("method_index_expression", "object_reference")
"""Names that `dotted` cannot take apart: Lua's `Cart:total` and SQL's `shop."carts"`."""
_KINDS = {
    "function": Kind.FUNCTION,
    "test": Kind.FUNCTION,
    "type": Kind.TYPE,
    "extension": Kind.TYPE,
    "mixin": Kind.TYPE,
    "value": Kind.VALUES,
}


def stop_row(node: Node) -> int:
    """The row after a node's last. Some nodes swallow their line's end."""
    row, column = node.end_point
    return row + 1 if column or row == node.start_point[0] else row


@dataclass(slots=True)
class Definition:
    node: Node
    capture: str
    kind: Kind
    start: int
    stop: int
    name: str
    defines: list[str]
    body: Node | None = None
    docstring: Node | None = None
    is_overload: bool = False
    """Whether the next function of its name is more of the same one."""
    bases: list[str] = field(default_factory=list)
    children: list["Definition"] = field(default_factory=list)

    @property
    def end_byte(self) -> int:
        """In Dart, the body follows the node."""
        return max(self.node.end_byte, self.body.end_byte) if self.body else self.node.end_byte


class Facts:
    """One file as its language's grammar and queries see it. Raises `Unparsable` if they cannot.

    Patterns that have the capture `without` are passed over, which gives the definitions of an earlier version.
    """

    def __init__(self, language: str, text: str, without: str = "") -> None:
        self.source, self.root = parse_tolerantly(language, text)
        self.imports: list[Import] = []
        self.namespace = ""
        self.heads: list[Node] = []
        self.comments: list[Node] = []
        self.attributes: list[Node] = []
        self.module_doc: Node | None = None
        self._grammar = GRAMMARS[language]
        self._found: dict[int, Definition] = {}
        self._bases: list[tuple[Node, Node]] = []
        self._wrappers: list[Node] = []
        self._ignored: list[Node] = []
        self._name_bytes: set[int] = set()
        used, values = [], []
        for match in grammar_of(language).matches(self.root):
            if nodes := match.get("reference"):
                used.append(nodes[0])
            elif without in match:
                continue
            elif "value" in match:
                values.append(match)
            else:
                self._read(match)
        self._read_values(values)
        self.references: list[Mention] = [
            (node.start_point[0], self.source[start : node.end_byte].rpartition(b".")[2].decode(errors="replace"))
            for node in used
            if (start := node.start_byte) not in self._name_bytes
        ]
        self._amend()
        self.definitions = _without_wrappers(_nested(self._found.values()))

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def _read(self, match: Match) -> None:
        for capture, nodes in match.items():
            if capture in _KINDS:
                self._define(capture, nodes[0], match)
            elif capture == "comment":
                self.comments += nodes
            elif capture == "attribute":
                self.attributes += nodes
            elif capture == "base":
                self._bases += [(match["derived"][0], node) for node in nodes]
            elif capture == "import":
                self.heads += nodes
                imports = self._grammar.read_import(match, self.text)
                self.imports += [found for found in imports if 0 < len(found.module) <= LONGEST_NAME]
            elif capture == "head":
                self.heads += nodes
            elif capture == "module_doc":
                self.module_doc = nodes[0]
            elif capture == "namespace" and self._grammar.joins_namespaces:
                self.namespace = ".".join(filter(None, (self.namespace, self.text(nodes[0]))))[:LONGEST_NAME]
            elif capture == "namespace":
                self.namespace = self.namespace or self.text(nodes[0])[:LONGEST_NAME]
            elif capture == "wrapper":
                self._wrappers += nodes
            elif capture == "ignore":
                self._ignored += nodes

    def _read_values(self, matches: list[Match]) -> None:
        """Most are local variables, which are cheaper to pass over than to build and drop."""
        functions = sorted(found.node.byte_range for found in self._found.values() if found.kind == Kind.FUNCTION)
        types = sorted(found.node.start_byte for found in self._found.values() if found.kind == Kind.TYPE)
        plain = [(start, end) for start, end in functions if bisect_left(types, start) == bisect_left(types, end)]
        starts = [start for start, _ in plain]
        for match in matches:
            node = match["value"][0]
            latest = bisect_left(starts, node.start_byte) - 1
            if latest < 0 or plain[latest][1] <= node.start_byte:
                self._define("value", node, match)

    def _define(self, capture: str, node: Node, match: Match) -> None:
        capture, name = self._capture_and_name(capture, match)
        is_name = name != "_" and name not in self._grammar.not_names
        defines = [bare(name)] if is_name and capture not in ("test", "extension") else []
        kind = _KINDS[capture]
        known = self._found.get(node.id)
        if not known or (known.kind == Kind.VALUES and kind != Kind.VALUES):
            last = self._grammar.last_node(node) if self._grammar.last_node else node
            known = Definition(node, capture, kind, node.start_point[0], stop_row(last), name, defines)
            known.body = last if last.end_byte > node.end_byte else None
            self._found[node.id] = known
        elif known.kind == kind:
            known.defines += defines
            if "since_2" in match and known.name in self._grammar.not_names:
                known.name = name
        known.body = known.body or (match["body"][0] if "body" in match else node.child_by_field_name("body"))
        known.is_overload |= "overload" in match
        if "docstring" in match:
            known.docstring = match["docstring"][0]

    def _capture_and_name(self, capture: str, match: Match) -> tuple[str, str]:
        if "declarator" in match:
            declarator = match["declarator"][0]
            self._name_bytes.add(declarator.start_byte)
            if capture == "function" and (test := macro_test(declarator, self.text)):
                return "test", test
            name, is_function = declared(declarator, self.text)
            is_prototype = is_function and capture == "value" and match[capture][0].type != "type_definition"
            return "function" if is_prototype else capture, name
        node = match["name"][0]
        if capture == "test":
            return capture, title(self.text(node))
        name = dotted(self.text(node))
        if node.type in _PATHS:
            name = ".".join(self.text(part).strip('"`[]') for part in node.named_children)[:MAX_NAME_CHARACTERS]
            self._name_bytes.update(part.start_byte for part in node.named_children)
        if capture == "extension":
            return capture, bare(name)
        self._name_bytes.add(node.start_byte)
        return capture, f"{dotted(self.text(match['owner'][0]))}.{name}" if "owner" in match else name

    def _amend(self) -> None:
        """Apply the captures that speak of a definition from another pattern."""
        for node in self._ignored:
            self._found.pop(node.id, None)
        for derived, base in self._bases:
            if (definition := self._found.get(derived.id)) and definition.kind == Kind.TYPE:
                definition.bases.append(bare(dotted(self.text(base))))
                self.references.append((base.start_point[0], definition.bases[-1]))
        for wrapper in self._wrappers:
            for child in wrapper.named_children:
                if definition := self._found.get(child.id):
                    definition.start = wrapper.start_point[0]


def _nested(definitions: Iterable[Definition]) -> list[Definition]:
    outermost: list[Definition] = []
    enclosing: list[Definition] = []
    for definition in sorted(definitions, key=lambda d: (d.node.start_byte, -d.node.end_byte)):
        while enclosing and enclosing[-1].end_byte <= definition.node.start_byte:
            enclosing.pop()
        if enclosing and enclosing[-1].kind == Kind.FUNCTION and _is_local(definition):
            continue
        (enclosing[-1].children if enclosing else outermost).append(definition)
        enclosing.append(definition)
        if len(enclosing) > _MAX_NESTED_DEFINITIONS:
            raise Unparsable(TOO_DEEP)
    return outermost


def _is_local(definition: Definition) -> bool:
    """In a C++ function, `Lock guard(mutex);` reads as a prototype but is a variable."""
    return definition.kind == Kind.VALUES or definition.node.type == "declaration"


def _without_wrappers(definitions: list[Definition]) -> list[Definition]:
    kept = []
    for definition in definitions:
        if definition.children:
            definition.children = _without_wrappers(definition.children)
        kept += definition.children if definition.children and _only_wraps(definition) else [definition]
    return kept


def _only_wraps(definition: Definition) -> bool:
    """True of a module that serves as a namespace, and of the value in `exports = class {`."""
    if definition.capture == "mixin":
        kinds = {child.kind for child in definition.children}
        return Kind.TYPE in kinds and Kind.FUNCTION not in kinds
    child = definition.children[0]
    is_same_rows = (child.start, child.stop) == (definition.start, definition.stop)
    return (
        definition.capture == "value"
        and is_same_rows
        and child.kind == Kind.TYPE
        and child.node.parent == definition.node
    )

"""Reads a query's matches into what a file defines, uses and imports. docs/languages.md lists the captures."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from tree_sitter import Node

from ctxkit_indexers.chunking.grammars import TOO_DEEP, Match, Unparsable
from ctxkit_indexers.chunking.page import Mention
from ctxkit_indexers.chunking.records import LONGEST_NAME, Import, Kind

# Turns names as a language spells them into dotted and bare names.

Text = Callable[[Node], str]

MAX_NAME_CHARACTERS = 120
_ARGUMENTS = re.compile(r"(?<=\w)\s*(?:<[^<>]*>|\[[^\[\]]*\]|\([^()]*\))")
_NOISE = re.compile(r"^(?:[&*:\s]|'\w+ |mut |dyn |(?:module\.)?exports\.|this\.|r#)+|\.prototype\b| by .*")
_COMPUTED = re.compile(r"\[([\w$.]+)\]")
_OPERATOR = re.compile(r"\boperator\b\s*(?:\(\)|[^(]*)")
_WRAPPING_DECLARATORS = ("reference_declarator", "parenthesized_declarator", "attributed_declarator")


def dotted(spelling: str) -> str:
    """`&mut a::B<T>` gives `a.B`, and `Cart.prototype.total` gives `Cart.total`."""
    if spelling.isidentifier():
        return spelling
    spelling = " ".join(spelling[: 4 * MAX_NAME_CHARACTERS].split())
    if operator := _OPERATOR.search(spelling):
        return (dotted(spelling[: operator.start()]) if operator.start() else "") + operator[0].strip()
    if computed := _COMPUTED.fullmatch(spelling):
        return computed[1][:MAX_NAME_CHARACTERS]
    removed = 1
    while removed:
        spelling, removed = _ARGUMENTS.subn("", spelling)
    plain = _NOISE.sub("", spelling).replace("::", ".").replace("\\", ".").strip("\"'`")
    return (plain or spelling)[:MAX_NAME_CHARACTERS]


def bare(dotted_name: str) -> str:
    return dotted_name.rpartition(".")[2]


def title(spelling: str) -> str:
    """A test's description, without its quotes."""
    return " ".join(spelling[:MAX_NAME_CHARACTERS].strip("\"'`.").split())


def declared(declarator: Node, text: Text) -> tuple[str, bool]:
    """The dotted name inside a C declarator, and whether it names a function rather than a pointer to one."""
    is_function = False
    while declarator.type.endswith("_declarator"):
        inner = declarator.child_by_field_name("declarator")
        if not inner and declarator.type in _WRAPPING_DECLARATORS:
            inner = next(iter(declarator.named_children), None)
        if not inner:
            break
        is_function = declarator.type == "function_declarator"
        declarator = inner
    return dotted(text(declarator)), is_function


def macro_test(declarator: Node, text: Text) -> str:
    """The name of a test that a macro declares, as in `TEST(Suite, Case) {`, or nothing."""
    call = re.fullmatch(r"(?=[A-Z_]*TEST)[A-Z_]++\s*\(([\w\s,]*)\)", text(declarator))
    return ".".join(call[1].replace(",", " ").split())[:MAX_NAME_CHARACTERS] if call else ""


# Turns the match of an import into records. A language whose `@module` is the whole story needs no reader.

_PHP_PATH = re.compile(r"""\(?\s*(?:(__DIR__|dirname\(__FILE__\))\s*\.\s*)?["']([^"'$]+)["']\s*\)?""")


def imports_of(language: str, match: Match, text: Text) -> list[Import]:
    imports = _READERS.get(language, _as_written)(match, text)
    return [found for found in imports if 0 < len(found.module) <= LONGEST_NAME]


def _as_written(match: Match, text: Text) -> list[Import]:
    return [Import(text(match["module"][0]).strip("\"'`"), tuple(map(text, match.get("imported", ()))))]


def _python(match: Match, text: Text) -> list[Import]:
    statement = match["import"][0]
    names = tuple(_unspaced(text(_original(name))) for name in statement.children_by_field_name("name"))
    if statement.type == "import_statement":
        return [Import(name) for name in names]
    module = statement.child_by_field_name("module_name")
    return [Import(_unspaced(text(module)) if module else "__future__", names or ("*",))]


def _ecmascript(match: Match, text: Text) -> list[Import]:
    statement = match["import"][0]
    names: list[str] = []
    clauses = statement.children
    if statement.type == "call_expression":
        binding = statement.parent
        pattern = binding.child_by_field_name("name") if binding and binding.type == "variable_declarator" else None
        clauses = [pattern] if pattern else []
    for clause in clauses:
        for part in clause.named_children if clause.type == "import_clause" else [clause]:
            if part.type == "identifier" and clause.type == "import_clause":
                names.append("default")
            elif part.type in ("*", "namespace_import", "namespace_export"):
                names.append("*")
            elif part.type in ("named_imports", "export_clause", "object_pattern"):
                taken = (name for name in part.named_children if name.type not in ("comment", "rest_pattern"))
                names += (text(_original(name)) for name in taken)
    return [Import(text(match["module"][0])[1:-1], tuple(names))]


def _rust(match: Match, text: Text) -> list[Import]:
    statement = match["import"][0]
    inline_modules = _inline_modules(statement, text)
    imports = []
    pending = [(["self"] if statement.type == "mod_item" else [], match["module"][0])]
    while pending:
        prefix, tree = pending.pop()
        if len("::".join([*inline_modules, *prefix])) > LONGEST_NAME:
            continue
        if tree.type == "use_list":
            pending += [(prefix, child) for child in reversed(tree.named_children) if "comment" not in child.type]
        elif branches := tree.child_by_field_name("list"):
            stem = tree.child_by_field_name("path")
            pending.append(([*prefix, *(_unspaced(text(stem)).split("::") if stem else ())], branches))
        else:
            leaf = tree.child_by_field_name("path") if tree.type == "use_as_clause" else tree
            path = [step for step in (*prefix, *_unspaced(text(leaf or tree)).split("::")) if step]
            names = ("*",) if path[-1:] == ["*"] else ()
            if names or (prefix and path[-1:] == ["self"]):
                path.pop()
            imports.append(Import("::".join(_seen_from_file(path, inline_modules)), names))
    return imports


def _inline_modules(node: Node, text: Text) -> list[str]:
    modules: list[str] = []
    while parent := node.parent:
        node = parent
        if node.type == "mod_item":
            modules.insert(0, text(_original(node)))
    return modules


def _seen_from_file(path: list[str], inline_modules: list[str]) -> list[str]:
    """Inside `mod tests { }`, `super` is this very file, which a resolver could not know."""
    if not inline_modules or path[:1] not in (["self"], ["super"]):
        return path
    path, inside = path[path[0] == "self" :], list(inline_modules)
    while inside and path[:1] == ["super"]:
        path, inside = path[1:], inside[:-1]
    return path if path[:1] == ["super"] else ["self", *inside, *path]


def _ruby(match: Match, text: Text) -> list[Import]:
    path = text(match["module"][0])
    is_relative = text(match["_verb"][0]) == "require_relative"
    return [Import(_relative(path) if is_relative else path)]


def _php(match: Match, text: Text) -> list[Import]:
    if "module" in match:
        literal = _PHP_PATH.fullmatch(text(match["module"][0]))
        return [Import(_relative(literal[2].lstrip("/") if literal[1] else literal[2]))] if literal else []
    statement = match["import"][0]
    group = statement.child_by_field_name("body")
    prefix = [text(child)[:LONGEST_NAME] for child in statement.named_children if child.type == "namespace_name"]
    clauses = (child for child in (group or statement).named_children if child.type == "namespace_use_clause")
    return [Import("\\".join([*prefix, text(clause.named_children[0])]).lstrip("\\")) for clause in clauses]


def _scala(match: Match, text: Text) -> list[Import]:
    """One statement may hold several paths, and each may end in a wildcard or a list."""
    imports: list[Import] = []
    path: list[str] = []
    for child in (*match["import"][0].children, None):
        if child and child.type == "identifier":
            path.append(text(child))
        elif child and child.is_named and "comment" not in child.type:
            for taken in child.named_children if child.type == "namespace_selectors" else [child]:
                if taken.type == "namespace_wildcard":
                    imports.append(Import(".".join(path), ("*",)))
                elif "identifier" in taken.type:
                    imports.append(Import(".".join([*path, text(_original(taken))])))
            path = []
        elif not child or child.type == ",":
            imports.append(Import(".".join(path)))
            path = []
    return imports


def _original(name: Node) -> Node:
    """The `a` of `a as b`."""
    return name.child_by_field_name("name") or name.child_by_field_name("key") or name


def _relative(path: str) -> str:
    return path if path.startswith(("./", "../", "/")) else f"./{path}"


def _unspaced(path: str) -> str:
    return "".join(path.split())


_READERS = {
    "python": _python,
    "javascript": _ecmascript,
    "typescript": _ecmascript,
    "tsx": _ecmascript,
    "rust": _rust,
    "ruby": _ruby,
    "php": _php,
    "scala": _scala,
}

_MAX_NESTED_DEFINITIONS = 60
_NOT_NAMES = {
    **dict.fromkeys(("javascript", "typescript", "tsx"), ("default", "module.exports")),
    "csharp": ("operator", "this"),
    "scala": ("this",),
}
"""Keywords that stand where a name would. In other languages they are names like any other."""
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
    bases: list[str] = field(default_factory=list)
    children: list["Definition"] = field(default_factory=list)


class Facts:
    def __init__(self, language: str, source: bytes, matches: list[tuple[int, Match]]) -> None:
        self.source = source
        self.imports: list[Import] = []
        self.namespace = ""
        self.heads: list[Node] = []
        self.comments: list[Node] = []
        self.attributes: list[Node] = []
        self.module_doc: Node | None = None
        self._language = language
        self._found: dict[int, Definition] = {}
        self._bases: list[tuple[Node, Node]] = []
        self._wrappers: list[Node] = []
        self._ignored: list[Node] = []
        self._name_bytes: set[int] = set()
        used, values = [], []
        for _, match in matches:
            if nodes := match.get("reference"):
                used.append(nodes[0])
            elif "value" in match:
                values.append(match)
            else:
                self._read(match)
        self._read_values(values)
        self.references: list[Mention] = [
            (node.start_point[0], source[start : node.end_byte].decode(errors="replace"))
            for node in used
            if (start := node.start_byte) not in self._name_bytes
        ]
        self._amend()
        self.definitions = _looked_through(_nested(self._found.values()))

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
                self.imports += imports_of(self._language, match, self.text)
            elif capture == "head":
                self.heads += nodes
            elif capture == "module_doc":
                self.module_doc = nodes[0]
            elif capture == "namespace" and self._language == "scala":  # Its package clauses add up.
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
        is_name = name != "_" and name not in _NOT_NAMES.get(self._language, ())
        defines = [bare(name)] if is_name and capture not in ("test", "extension") else []
        kind = _KINDS[capture]
        known = self._found.get(node.id)
        if not known or (known.kind == Kind.VALUES and kind != Kind.VALUES):
            known = Definition(node, capture, kind, node.start_point[0], self._stop_row(node), name, defines)
            self._found[node.id] = known
        elif known.kind == kind:
            known.defines += defines
        known.body = known.body or (match["body"][0] if "body" in match else node.child_by_field_name("body"))
        if "docstring" in match:
            known.docstring = match["docstring"][0]

    def _stop_row(self, node: Node) -> int:
        """An indented Scala body runs on over blanks and comments, up to the next definition's first word."""
        if self._language == "scala":
            while inner := [child for child in node.children if not child.type.endswith("comment")]:
                if inner[-1].type.startswith(("string", "interpolated")):
                    return stop_row(inner[-1])
                node = inner[-1]
        return stop_row(node)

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
        while enclosing and enclosing[-1].node.end_byte <= definition.node.start_byte:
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


def _looked_through(definitions: list[Definition]) -> list[Definition]:
    kept = []
    for definition in definitions:
        if definition.children:
            definition.children = _looked_through(definition.children)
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

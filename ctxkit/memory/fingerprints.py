"""The parts of one file that a memory can be anchored to: each symbol, and the whole."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

from tree_sitter import Node

from ctxkit_indexers.chunking import Definition, Facts, Kind, Unparsable, language_in, stop_row
from ctxkit_indexers.languages import GRAMMARS, LANGUAGES, Formatting, Language

# Spell code as tokens that a formatter leaves alone. Brackets stand for the tree, so Python's indentation counts.

VERSION = "2"
"""Raise it when any code is spelled or divided otherwise, and keep reading the old one: fingerprints are users' data.

A fingerprint is `METHOD:HASH`. The method is this version, the file's language and how it was read, as in
`2/lua/tree` or `2/perl/text`. Version 1 wrote only its number.
"""

_GRAMMARS_IN_1 = "c cpp csharp go java javascript kotlin php python ruby rust scala shell swift tsx typescript"

OPEN, CLOSE = b"\0(", b"\0)"

_GROUPINGS = ("parenthesized_expression", "tuple", "tuple_pattern", "with_clause", "import_from_statement")
_LITERAL = re.compile(r"string|str_|heredoc|regex|char|rune|text_block|template_literal|nowdoc|format_specifier")
_ESCAPE = re.compile(rb"""(\\\\|\\[xu][0-9A-Fa-f]{2}(?:(?<=u..)[0-9A-Fa-f]{2})?)|\\(['"])""")
_LEXEME = re.compile(rb"""(?<!\\)(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')|[\w\x80-\xff]+|\\\n|\S""")


def hash_of(tokens: Sequence[bytes]) -> str:
    return hashlib.sha256(b"\xff".join(tokens)).hexdigest()[:24]


def spell_code(node: Node, source: bytes, style: Formatting) -> list[bytes]:
    tokens: list[bytes] = []
    pending: list[Node | bytes] = [node]  # Not recursive: a tree may be thousands of levels deep.
    while pending:
        item = pending.pop()
        if isinstance(item, bytes):
            tokens.append(item)
            continue
        parts = _parts(item, source, style)
        pending += (CLOSE, *reversed(parts), OPEN) if len(parts) > 1 else parts
    return tokens


def spell_text(source: bytes, language: Language) -> list[bytes]:
    """Without a grammar, only what is layout in every such file is dropped."""
    if language.formatting.free_spacing:
        return _lexemes(source)
    lines = [line.rstrip() for line in source.split(b"\n") if line.strip()]
    if language.is_prose:
        return [word for line in lines for word in ([line] if line[:1].isspace() else line.split())]
    return lines


def _parts(node: Node, source: bytes, style: Formatting) -> Sequence[Node | bytes]:
    kind, start, end = node.type, node.start_byte, node.end_byte
    if kind in ("string", "concatenated_string") and style.strings == "prefixed" and not node.has_error:
        return _prefixed_string(node, source)
    if kind == "string" and style.strings == "any_quotes" and node.is_named:
        return [b'"' + _plainly_escaped(source[start + 1 : end - 1])]
    if kind in ("jsx_text", "preproc_arg"):
        return _lexemes(source[start:end])
    is_verbatim = kind in style.verbatim_nodes
    if not node.child_count or is_verbatim or (_LITERAL.search(kind) and kind != "concatenated_string"):
        return [source[start:end]]
    parts: list[Node | bytes] = []
    for child in node.children:
        if not (gap := source[start : child.start_byte]).isspace():
            parts += _lexemes(gap)  # What the parser was spared, such as a half-typed line, is still code.
        start = child.end_byte
        if not _is_layout(child, source, kind, style):
            parts.append(child)
    parts += _lexemes(source[start:end])
    return _without_optional_marks(parts, kind, style)


def _is_layout(node: Node, source: bytes, within: str, style: Formatting) -> bool:
    kind = node.type
    if kind == ";":
        return style.optional_semicolons and not within.startswith("for_")
    if kind.endswith("comment") or kind == "line_continuation":
        return True
    return not node.child_count and not source[node.start_byte : node.end_byte].strip()


def _without_optional_marks(parts: list[Node | bytes], kind: str, style: Formatting) -> list[Node | bytes]:
    """Trailing commas and grouping parentheses. The tree still shows what the parentheses did."""
    marks = ["" if isinstance(part, bytes) else part.type for part in parts]
    optional = set()
    last = len(marks) - (2 if marks and marks[-1] in (")", "]", "}", ">") else 1)
    if last > 0 and marks[last] == "," and marks[last - 1] not in (",", "["):
        makes_a_tuple = marks.count(",") == 1 and kind.startswith(("tuple", "subscript", "expression_list", "pattern_"))
        if not makes_a_tuple:
            optional.add(last)
    is_lone_parameter = (
        kind == "formal_parameters" and style.optional_parameter_parentheses and len(marks) - len(optional) == 3
    )
    if (kind in _GROUPINGS or is_lone_parameter) and len(marks) > 2:
        optional.update(at for at, mark in enumerate(marks) if mark in ("(", ")"))
    return [part for at, part in enumerate(parts) if at not in optional] if optional else parts


def _prefixed_string(node: Node, source: bytes) -> list[Node | bytes]:
    """What it holds, however it is quoted or split over lines. Space is layout in a docstring, and in no other."""
    parts: list[Node | bytes] = []
    text, prefix = b"", b""
    for string in [node] if node.type == "string" else node.named_children:
        for child in string.children:
            written = source[child.start_byte : child.end_byte]
            if child.type == "string_start":
                prefix = written.lower()
            elif child.type == "interpolation":
                parts += (b'"' + text, child)
                text = b""
            elif child.type != "string_end":
                written = written.replace(b"{{", b"{").replace(b"}}", b"}") if b"f" in prefix else written
                text += written.replace(b"\\", b"\\\\") if b"r" in prefix else _plainly_escaped(written)
    if (parent := node.parent) and parent.type == "expression_statement" and parent.named_child_count == 1:
        text = b" ".join(text.split())
    return [*parts, prefix.strip(b"fru'\"") + b'"' + text]


def _plainly_escaped(content: bytes) -> bytes:
    return _ESCAPE.sub(lambda found: found[2] or found[1].lower(), content)


def _lexemes(text: bytes) -> list[bytes]:
    return [lexeme for lexeme in _LEXEME.findall(text) if lexeme != b"\\\n"] if text else []


_FILES_KEPT = 48
_WRAPPERS = ("decorated_definition", "export_statement", "template_declaration")
_DECLARATIONS = ("lexical_declaration", "variable_declaration")


@dataclass(frozen=True)
class CodePiece:
    """Definitions that share a name in a file, such as overloads, are one piece."""

    lines: Sequence[tuple[int, int]]
    spell: Callable[[], list[bytes]]
    method: str

    @cached_property
    def tokens(self) -> list[bytes]:
        return self.spell()

    @cached_property
    def hash(self) -> str:
        return hash_of(self.tokens)

    @property
    def fingerprint(self) -> str:
        return f"{self.method}:{self.hash}"


def method_for(language: str) -> str:
    """How a new anchor in this language is made."""
    return f"{VERSION}/{language}/{'tree' if language in GRAMMARS else 'text'}"


def method_in_version_1(file_name: str, text: str) -> str:
    """It had fewer grammars and extensions, and no setting that changed a file's language."""
    language, extension = language_in(file_name, text).name, file_name.lower().rpartition(".")[2]
    language = {("objective-c", "h"): "c", ("cpp", "ino"): "text"}.get((language, extension), language)
    return f"1/{language}/{'tree' if language in _GRAMMARS_IN_1.split() else 'text'}"


@lru_cache(_FILES_KEPT)
def pieces_of(text: str, method: str) -> dict[str, CodePiece]:
    """By qualified name. The whole file's is empty."""
    source, whole = text.encode(errors="replace"), [(1, text.count("\n"))]
    version, language, form = method.split("/")
    try:
        if form == "text":
            raise Unparsable
        facts = Facts(language, text, without="since_2" if version == "1" else "")
    except Unparsable:
        return {"": CodePiece(whole, partial(spell_text, source, LANGUAGES[language]), f"{version}/{language}/text")}
    root, style = facts.root, LANGUAGES[language].formatting

    def spelled(nodes: Sequence[Node]) -> list[bytes]:
        return [token for node in nodes for token in spell_code(node, source, style)]

    def spelled_whole() -> list[bytes]:
        outside = source[: root.start_byte] + source[root.end_byte :]  # Lines that a repair blanked out.
        return spelled([root]) + outside.split()

    attributes = {node.id for node in facts.attributes}
    found: dict[str, list[list[Node]]] = {}
    for name, definition in _named(facts.definitions, ""):
        after = [definition.body] if definition.body and definition.end_byte > definition.node.end_byte else []
        found.setdefault(name, []).append(_nodes_of(definition.node, attributes) + after)
    pieces = {"": CodePiece(whole, spelled_whole, method)}
    for name, groups in found.items():
        lines = [(nodes[0].start_point[0] + 1, stop_row(nodes[-1])) for nodes in groups]
        pieces[name] = CodePiece(lines, partial(spelled, [node for nodes in groups for node in nodes]), method)
    return pieces


def _named(definitions: Sequence[Definition], scope: str) -> Iterator[tuple[str, Definition]]:
    for definition in definitions:
        others = definition.defines[1:] if definition.kind == Kind.VALUES else []
        for name in filter(None, dict.fromkeys([definition.name, *others])):
            yield scope + name, definition
        yield from _named(definition.children, f"{scope}{definition.name}." if definition.name else scope)


def _nodes_of(node: Node, attributes: set[int]) -> list[Node]:
    """With its decorators, attributes and `export`; a Go constant with those before it, which give it its value."""
    while (parent := node.parent) and (
        parent.type in _WRAPPERS or (parent.type in _DECLARATIONS and parent.named_child_count == 1)
    ):
        node = parent
    nodes, before = [node], node.prev_named_sibling
    while before:
        is_counted_on = nodes[0].type == "const_spec" and not nodes[0].child_by_field_name("value")
        if not before.type.endswith("comment"):
            if before.id not in attributes and not is_counted_on:
                break
            nodes.insert(0, before)
        before = before.prev_named_sibling
    return nodes

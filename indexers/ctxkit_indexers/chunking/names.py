"""Turns names as a language spells them into dotted and bare names."""

import re

from tree_sitter import Node

from ctxkit_indexers.languages.language import NodeText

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


def declared(declarator: Node, text: NodeText) -> tuple[str, bool]:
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


def macro_test(declarator: Node, text: NodeText) -> str:
    """The name of a test that a macro declares, as in `TEST(Suite, Case) {`, or nothing."""
    call = re.fullmatch(r"(?=[A-Z_]*TEST)[A-Z_]++\s*\(([\w\s,]*)\)", text(declarator))
    return ".".join(call[1].replace(",", " ").split())[:MAX_NAME_CHARACTERS] if call else ""

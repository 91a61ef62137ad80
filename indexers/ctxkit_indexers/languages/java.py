"""Java, Kotlin and Scala, which import from one another.

Explicit imports come first. The other names that a file uses are sought in its own package and its wildcards.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ctxkit_indexers.languages.language import Formatting, Grammar, ImportRules, Language, Match, NodeText
from ctxkit_indexers.languages.project import Import, Module, Namespaces, Project, foreign_names, name_of
from ctxkit_indexers.languages.spelling import CLASS_TESTS, blank, blanked, original_name

if TYPE_CHECKING:
    from tree_sitter import Node


class _Resolver:
    def __init__(self, project: Project) -> None:
        files = project.own_files()
        self._types = Namespaces((path, module.namespace, _offered(path, module)) for path, module in files)

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        names, packages = foreign_names(module), [module.namespace]
        for entry in module.imports:
            yield from self._types.defining(entry.module, path)
            if "*" in entry.names:
                packages.append(entry.module)
            else:
                names.discard(entry.module.rpartition(".")[2])
        if module.language == SCALA.name:  # A file may see the packages around its own.
            parts = module.namespace.split(".")
            packages += (".".join(parts[:length]) for length in range(len(parts) - 1, 0, -1))
        yield from self._types.used(names, packages, path)


def _offered(path: str, module: Module) -> tuple[str, ...]:
    """Java sees the functions of Tax.kt in a class `TaxKt`, which is often renamed `Tax`."""
    if module.language != KOTLIN.name:
        return module.defines
    stem = name_of(path).partition(".")[0]
    return tuple(dict.fromkeys((*module.defines, f"{stem}Kt", stem)))


def _with_constructors_opened_early(source: bytes) -> bytes:
    """Kotlin's grammar loses a class's whole body if its primary constructor starts on a later line."""
    late = rb"(\bclass \w+(?:<[^\n]{1,80}>)?)(\r?\n(?:[ \t]*(?://|@)[^\n]*\n){0,5}[ \t@\w]{0,80}\bconstructor)\("
    return re.sub(late, lambda found: found[1] + b"(" + blanked(found[2]), source)


def _without_annotation_modifiers(source: bytes) -> bytes:
    """With an annotation above it and no body, a Kotlin annotation class reads as an expression."""
    return blank(rb"\bannotation(?= class \w+[ \t]*\r?$)", source)


def _without_misread_accessors(source: bytes) -> bytes:
    """Kotlin's grammar can lose a whole class to an annotated getter, or to a call that it takes for a getter."""
    return blank(rb"@\w+(?:\([^()\n]*\))?(?=\s+[gs]et\()", re.sub(rb"(?<=  )get(?=\(\w)", b"___", source))


def _read_scala_import(match: Match, text: NodeText) -> list[Import]:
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
                    imports.append(Import(".".join([*path, text(original_name(taken))])))
            path = []
        elif not child or child.type == ",":
            imports.append(Import(".".join(path)))
            path = []
    return imports


def _last_scala_node(node: "Node") -> "Node":
    """An indented body runs on over blanks and comments, up to the next definition's first word."""
    while inner := [child for child in node.children if not child.type.endswith("comment")]:
        node = inner[-1]
        if node.type.startswith(("string", "interpolated")):
            break
    return node


_IMPORTS = ImportRules(_Resolver, implicit=True)

JAVA = Language(
    "java",
    extensions="java",
    syntax=Grammar("tree_sitter_java", ("java",), probe="class probe {}"),
    line_comment="//",
    imports=_IMPORTS,
    test_names=CLASS_TESTS + "java",
)
KOTLIN = Language(
    "kotlin",
    extensions="kt kts",
    syntax=Grammar(
        "tree_sitter_kotlin",
        ("kotlin",),
        probe="fun probe() {}",
        prepare=(_with_constructors_opened_early, _without_annotation_modifiers),
        repairs=(_without_misread_accessors,),
    ),
    line_comment="//",
    imports=_IMPORTS,
    test_names=CLASS_TESTS + "kt",
    formatting=Formatting(optional_semicolons=True),
)
SCALA = Language(
    "scala",
    extensions="scala",
    other_extensions="sc sbt",
    interpreters="scala",
    syntax=Grammar(
        "tree_sitter_scala",
        ("scala",),
        probe="def probe(): Unit = {}",
        read_import=_read_scala_import,
        not_names=("this",),
        joins_namespaces=True,
        last_node=_last_scala_node,
    ),
    line_comment="//",
    imports=_IMPORTS,
    test_names=CLASS_TESTS + "scala",
    formatting=Formatting(optional_semicolons=True),
)

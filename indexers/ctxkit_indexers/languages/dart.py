"""Dart.

An import is a relative path, or `package:NAME/PATH` under the `lib` folder beside the pubspec.yaml of that name.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ctxkit_indexers.languages.language import Grammar, ImportRules, Language
from ctxkit_indexers.languages.project import Module, Nearest, Project, folder_of, follow, inside

if TYPE_CHECKING:
    from tree_sitter import Node

_PACKAGE_NAME = re.compile(r"""^name[ \t]*:[ \t]*["']?(\w+)""", re.MULTILINE)


class _Resolver:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._libraries = Nearest[str]()
        for folder, text in project.manifests_named("pubspec.yaml"):
            if name := _PACKAGE_NAME.search(text):
                self._libraries.add(f"package:{name[1]}", inside(folder, "pubspec.yaml"), inside(folder, "lib"))

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        for entry in module.imports:
            package, _, inner = entry.module.partition("/")
            candidates = [follow(library, inner) for library in self._libraries.find(package, path)]
            if file := self._project.first(candidates or [follow(folder_of(path), entry.module)]):
                yield file


def _last_node(node: "Node") -> "Node":
    """A function's body follows its signature, and no node holds both."""
    following = node.next_named_sibling if node.type.endswith("_signature") else None
    return following if following and following.type == "function_body" else node


DART = Language(
    "dart",
    extensions="dart",
    syntax=Grammar("tree_sitter_dart", ("dart",), probe="void probe() {}", last_node=_last_node),
    line_comment="//",
    imports=ImportRules(_Resolver, manifests=("pubspec.yaml",)),
)

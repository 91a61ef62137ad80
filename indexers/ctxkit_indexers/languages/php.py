"""PHP.

Names are found by the namespaces that files declare, so no autoloader's map is needed.
"""

import re
from collections.abc import Iterator

from ctxkit_indexers.languages.language import Grammar, ImportRules, Language, Match, NodeText
from ctxkit_indexers.languages.project import (
    LONGEST_NAME,
    Import,
    Module,
    Namespaces,
    Project,
    folders_above,
    follow,
    foreign_names,
)
from ctxkit_indexers.languages.spelling import CLASS_TESTS, as_relative

_REQUIRED_PATH = r"""\(?(?:(?:dirname\()*(__DIR__|__FILE__)((?:(?:,\d)?\))*)\.)?["']([^"'$]+)["']\)?"""


class _Resolver:
    def __init__(self, project: Project) -> None:
        self._project = project
        files = project.own_files()
        self._definitions = Namespaces((path, _dotted(module.namespace), module.defines) for path, module in files)

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        names, namespaces = foreign_names(module), [_dotted(module.namespace)]
        for entry in module.imports:
            if "/" in entry.module or "." in entry.module:
                # The path may be relative to the script that was started, which usually lies further up.
                if file := self._project.first(follow(folder, entry.module) for folder in folders_above(path)):
                    yield file
                continue
            qualified = _dotted(entry.module)
            if files := self._definitions.defining(qualified, path):
                yield from files
            else:
                namespaces.append(qualified)  # `use App\Models;`, and then `Models\User`.
            names.discard(qualified.rpartition(".")[2])
        yield from self._definitions.used(names, namespaces, path)


def _dotted(name: str) -> str:
    return name.strip("\\").replace("\\", ".")


def _required(expression: str) -> list[Import]:
    """A literal path, which may follow the file's folder or one above it, as in `dirname(__DIR__, 2) . "/a.php"`."""
    if not (found := re.fullmatch(_REQUIRED_PATH, re.sub(r"""(["'].*["'])|\s+""", r"\1", expression))):
        return []
    start, calls, path = found.groups("")
    climbs = sum(int(levels or 1) for levels in re.findall(r"(\d?)\)", calls)) - (start == "__FILE__")
    return [Import(as_relative("../" * climbs + path.lstrip("/") if start else path))]


def _read_import(match: Match, text: NodeText) -> list[Import]:
    if "module" in match:
        return _required(text(match["module"][0]))
    statement = match["import"][0]
    group = statement.child_by_field_name("body")
    prefix = [text(child)[:LONGEST_NAME] for child in statement.named_children if child.type == "namespace_name"]
    clauses = (child for child in (group or statement).named_children if child.type == "namespace_use_clause")
    return [Import("\\".join([*prefix, text(clause.named_children[0])]).lstrip("\\")) for clause in clauses]


PHP = Language(
    "php",
    extensions="php",
    other_extensions="phtml",
    interpreters="php",
    opening="<?php",
    syntax=Grammar(
        "tree_sitter_php",
        ("php",),
        probe="<?php function probe() {}",
        function="language_php",
        read_import=_read_import,
    ),
    line_comment="//",
    imports=ImportRules(_Resolver, implicit=True),
    test_names=CLASS_TESTS + "php",
)

"""Go.

An import names a folder, and the names that the importer uses pick the files in it.
"""

import re
from collections.abc import Iterator

from ctxkit_indexers.languages.language import Formatting, Grammar, ImportRules, Language
from ctxkit_indexers.languages.project import (
    MAX_NAMESAKES,
    Module,
    Nearest,
    Project,
    folder_of,
    folders_above,
    follow,
    foreign_names,
    inside,
    name_of,
)

_MODULE = re.compile(r"""^[ \t]*module[\s("`]+([^\s"`]+)""", re.MULTILINE)
_LOCAL_REPLACE = re.compile(r"^[ \t]*(?:replace[ \t]+)?([^\s=]+)(?:[ \t]+v\S+)?[ \t]*=>[ \t]*(\.\S*)", re.MULTILINE)

Definers = dict[str, list[str]]


class _Resolver:
    def __init__(self, project: Project) -> None:
        self._module_folders = Nearest[str]()
        for folder, text in project.manifests_named("go.mod"):
            if declared := _MODULE.search(text):
                self._module_folders.add(declared[1], inside(folder, "go.mod"), folder)
            for name, target in _LOCAL_REPLACE.findall(text):
                self._module_folders.add(name, inside(folder, "go.mod"), follow(folder, target))
        self._exported: dict[str, Definers] = {}
        self._in_package: dict[tuple[str, str, bool], Definers] = {}
        self._main_files: dict[str, str] = {}
        for path, module in project.own_files():
            self._add(path, module)

    def _add(self, path: str, module: Module) -> None:
        folder, is_test = folder_of(path), path.endswith("_test.go")
        own = self._in_package.setdefault((folder, module.namespace, is_test), {})
        for name in module.defines:
            own.setdefault(name, []).append(path)
        if is_test or module.namespace == "main":
            return
        exported = self._exported.setdefault(folder, {})
        for name in module.defines:
            if name[:1].isupper():
                exported.setdefault(name, []).append(path)
        if folder not in self._main_files or name_of(path) == f"{module.namespace}.go":
            self._main_files[folder] = path

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        names = foreign_names(module)
        for is_test in {False, path.endswith("_test.go")}:
            yield from _defining(names, self._in_package.get((folder_of(path), module.namespace, is_test), {}))
        for entry in module.imports:
            folder = next((one for one in self._folders(entry.module, path) if one in self._exported), None)
            if folder is not None:
                # A package imported for its side effects is stood for by one file.
                yield from _defining(set(module.references), self._exported[folder]) or [self._main_files[folder]]

    def _folders(self, package: str, asker: str) -> Iterator[str]:
        if package.startswith("."):
            yield follow(folder_of(asker), package)
            return
        for prefix in (package, *folders_above(package)):
            for folder in self._module_folders.find(prefix, asker):
                yield inside(folder, package[len(prefix) + 1 :])
        for folder in folders_above(asker):
            yield inside(folder, f"vendor/{package}")


def _defining(names: set[str], definers: Definers) -> list[str]:
    return [file for name in names if name in definers for file in definers[name][:MAX_NAMESAKES]]


GO = Language(
    "go",
    extensions="go",
    syntax=Grammar("tree_sitter_go", ("go",), probe="func probe() {}"),
    line_comment="//",
    imports=ImportRules(_Resolver, manifests=("go.mod",), implicit=True),
    folders_are_packages=True,
    formatting=Formatting(optional_semicolons=True),
)

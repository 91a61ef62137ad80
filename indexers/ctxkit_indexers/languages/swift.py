"""Swift.

A file sees all of its own module and of those that it imports, so the names that it uses pick the files.
"""

from collections.abc import Iterator
from itertools import pairwise

from ctxkit_indexers.languages.c import without_conditionals
from ctxkit_indexers.languages.language import Formatting, Grammar, ImportRules, Language
from ctxkit_indexers.languages.project import Module, Namespaces, Project, foreign_names
from ctxkit_indexers.languages.spelling import CLASS_TESTS

_HOLDERS_OF_MODULES = ("Sources", "Tests", "Plugins")


class _Resolver:
    def __init__(self, project: Project) -> None:
        files = project.own_files()
        self._names = Namespaces((path, _module_name(path), module.defines) for path, module in files)

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        imported = [entry.module.partition(".")[0] for entry in module.imports]
        # A package of one module may keep it straight in Sources, under a name that only its manifest knows.
        visible = [_module_name(path), *imported, *(("Sources", "Source") if imported else ())]
        return self._names.used(foreign_names(module), visible, path)


def _module_name(path: str) -> str:
    """The folder under a package's Sources or Tests, or else the top folder, as in an Xcode project."""
    folders = path.split("/")[:-1]
    inner = [name for holder, name in pairwise(folders) if holder in _HOLDERS_OF_MODULES]
    return next(iter(inner[-1:] or folders), "")


SWIFT = Language(
    "swift",
    extensions="swift",
    interpreters="swift",
    syntax=Grammar("tree_sitter_swift", ("swift",), probe="func probe() {}", repairs=(without_conditionals,)),
    line_comment="//",
    imports=ImportRules(_Resolver, implicit=True),
    test_names=CLASS_TESTS + "swift",
    formatting=Formatting(optional_semicolons=True),
)

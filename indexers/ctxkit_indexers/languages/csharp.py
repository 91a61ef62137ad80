"""C#.

The names that a file uses are sought in its own and enclosing namespaces, and then in its usings.
"""

import re
from collections.abc import Iterator

from ctxkit_indexers.languages.c import without_conditionals
from ctxkit_indexers.languages.language import Grammar, ImportRules, Language
from ctxkit_indexers.languages.project import (
    Module,
    Namespaces,
    Project,
    folder_of,
    folders_above,
    foreign_names,
    qualify,
)
from ctxkit_indexers.languages.spelling import CLASS_TESTS

_PROJECT_USING = re.compile(r"""<Using\s+Include\s*=\s*["']([\w.]+)""")


class _Resolver:
    def __init__(self, project: Project) -> None:
        files = list(project.own_files())
        self._types = Namespaces((path, module.namespace, module.defines) for path, module in files)
        self._projects = {folder_of(path) for path in project.manifests if path.endswith(".csproj")}
        self._global_usings: dict[str, dict[str, None]] = {}
        for path, text in project.manifests.items():
            if path.endswith((".csproj", "Directory.Build.props")):
                self._add_global(folder_of(path), _PROJECT_USING.findall(text))
        for path, module in files:
            # Usings in a file that holds nothing else can only be meant as global ones.
            if not (module.defines or module.namespace or module.references):
                home = next((folder for folder in folders_above(path) if folder in self._projects), folder_of(path))
                self._add_global(home, [entry.module for entry in module.imports])

    def _add_global(self, folder: str, usings: list[str]) -> None:
        self._global_usings.setdefault(folder, {}).update(dict.fromkeys(usings))

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        parts = module.namespace.split(".") if module.namespace else []
        enclosing = [".".join(parts[:length]) for length in range(len(parts), -1, -1)]
        usings = [entry.module.removeprefix("global::") for entry in module.imports]
        for using in usings:  # `using static` and aliases name a type.
            yield from self._types.defining(using, path)
        visible = [*enclosing, *usings, *(qualify(outer, using) for outer in enclosing[:-1] for using in usings)]
        visible += [using for folder in folders_above(path) for using in self._global_usings.get(folder, ())]
        names = foreign_names(module)
        yield from self._types.used(names | {f"{name}Attribute" for name in names}, visible, path)


CSHARP = Language(
    "csharp",
    extensions="cs",
    other_extensions="csx",
    syntax=Grammar(
        "tree_sitter_c_sharp",
        ("csharp",),
        probe="class probe {}",
        repairs=(without_conditionals,),
        not_names=("operator", "this"),
    ),
    line_comment="//",
    imports=ImportRules(_Resolver, manifests=("*.csproj", "Directory.Build.props"), implicit=True),
    test_names=CLASS_TESTS + "cs",
)

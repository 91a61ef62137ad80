"""Python.

Modules are found from the folders that could be on `sys.path`, and names are followed through re-exports.
"""

import sys
from collections.abc import Iterator

from ctxkit_indexers.languages.language import Formatting, Grammar, ImportRules, Language, Match, NodeText
from ctxkit_indexers.languages.project import (
    Import,
    Module,
    Nearest,
    Project,
    Reexports,
    TakenNames,
    folder_of,
    folders_above,
    inside,
    name_of,
)
from ctxkit_indexers.languages.spelling import original_name, unspaced

_SOURCE_FOLDERS = ("src", "lib", "python")
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_SUFFIXES = ("/__init__.py", ".py", "/__init__.pyi", ".pyi", ".pyx")


class _Resolver:
    """A stem is a module's path without its suffix: `src/shop/cart`, or `src/shop` for the package."""

    def __init__(self, project: Project) -> None:
        self._modules = project.modules
        self._files: dict[str, str] = {}
        for suffix in _SUFFIXES:
            for path in project.modules:
                if f"/{path}".endswith(suffix):
                    self._files.setdefault(path[: -len(suffix)], path)
        self._packages = {stem for stem, path in self._files.items() if name_of(path).startswith("__init__.")}
        self._folders = {folder for path in self._files.values() for folder in folders_above(path)}
        self._installed = self._find_installed(project)
        self._roots: dict[str, list[str]] = {}
        self._absolute: dict[tuple[str, str], str | None] = {}
        self._reexports = Reexports(project.modules, self._sources)

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        for entry in module.imports:
            if (stem := self._stem(path, entry.module)) is None:
                continue
            if file := self._files.get(stem):
                yield file
            for name in entry.names:
                if submodule := self._files.get(inside(stem, name)):
                    yield submodule
                elif file and name != "*":
                    yield self._reexports.origin(file, name)

    def _find_installed(self, project: Project) -> Nearest[str]:
        """For each top-level name, the folders from which an install would offer it to the whole repository."""
        projects = {folder_of(path) for path in project.modules if name_of(path) in _PROJECT_FILES}
        installed = Nearest[str]()
        for stem in sorted(self._files.keys() | self._folders):
            root = folder_of(stem)
            if not stem or root in self._packages:
                continue
            in_source_folder = name_of(root) in _SOURCE_FOLDERS
            if root in projects or (in_source_folder and (folder_of(root) in projects or "/" not in root)):
                if in_source_folder or stem in self._folders or name_of(stem) not in ("setup", "conftest"):
                    installed.add(name_of(stem), stem, root)
            elif stem in self._packages and (in_source_folder or self._is_product(root)):
                installed.add(name_of(stem), stem, root)
        return installed

    def _is_product(self, folder: str) -> bool:
        """Fixtures and vendored copies take the names of third-party packages."""
        return not any(
            part in self._packages or name_of(part).lstrip("_").startswith(("test", "fixture", "example", "vendor"))
            for part in (folder, *folders_above(folder))
            if part
        )

    def _stem(self, path: str, module: str) -> str | None:
        folder = folder_of(path)
        dotted = module.lstrip(".")
        if dots := len(module) - len(dotted):
            for _ in range(dots - 1):
                if not folder:
                    return None
                folder = folder_of(folder)
            return inside(folder, dotted.replace(".", "/"))
        if (folder, module) not in self._absolute:
            self._absolute[folder, module] = self._search(path, module.replace(".", "/")) if module else None
        return self._absolute[folder, module]

    def _search(self, path: str, relative: str) -> str | None:
        top = relative.partition("/")[0]
        if top in sys.stdlib_module_names:
            # Only a script's own folder, or the top of the repository, comes before the standard library.
            is_script = self._packages.isdisjoint(folders_above(path))
            roots = [folder_of(path), ""] if is_script else [] if "" in self._packages else [""]
            return next((stem for root in roots if (stem := inside(root, relative)) in self._files), None)
        roots = [*self._roots_of(path), *self._installed.find(top, path)]
        stems = [inside(root, relative) for root in roots]
        for known in (self._files, self._folders):
            for stem in stems:
                if stem in known:
                    return stem
        # Where the root is itself a package, its name is unknown: any top-level name may stand for it.
        rest = relative.partition("/")[2]
        return rest if rest and "" in self._packages and rest in self._files else None

    def _roots_of(self, path: str) -> list[str]:
        """Any enclosing folder that is not a package may be where the program is started."""
        folder = folder_of(path)
        if folder not in self._roots:
            roots = self._roots[folder] = []
            for above in folders_above(path):
                if not above or above not in self._packages:
                    roots.append(above)
                    roots += [root for name in _SOURCE_FOLDERS if (root := inside(above, name)) in self._folders]
        return self._roots[folder]

    def _sources(self, file: str) -> TakenNames:
        sources = TakenNames()
        for entry in self._modules[file].imports:
            if not entry.names or (stem := self._stem(file, entry.module)) is None:
                continue
            for name in entry.names:
                if name == "*" and stem in self._files:
                    sources.whole.append(self._files[stem])
                elif source := self._files.get(inside(stem, name)) or self._files.get(stem):
                    sources.named.setdefault(name, source)
        return sources


def _read_import(match: Match, text: NodeText) -> list[Import]:
    statement = match["import"][0]
    names = tuple(unspaced(text(original_name(name))) for name in statement.children_by_field_name("name"))
    if statement.type == "import_statement":
        return [Import(name) for name in names]
    module = statement.child_by_field_name("module_name")
    return [Import(unspaced(text(module)) if module else "__future__", names or ("*",))]


PYTHON = Language(
    "python",
    extensions="py pyi",
    other_extensions="pyw",
    file_names="sconstruct sconscript",
    interpreters="python pypy uv",
    syntax=Grammar("tree_sitter_python", ("python",), probe="def probe(): pass", read_import=_read_import),
    line_comment="#",
    imports=ImportRules(_Resolver),
    test_names=r"conftest\.py|tests\.py",
    ships_test_folders=True,
    formatting=Formatting(optional_semicolons=True, strings="prefixed"),
)

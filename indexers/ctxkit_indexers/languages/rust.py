"""Rust.

A path is followed through the module tree, which is known from the files' places and Cargo's manifests.
"""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from ctxkit_indexers import formats
from ctxkit_indexers.languages.language import Grammar, ImportRules, Language, Match, NodeText
from ctxkit_indexers.languages.project import (
    LONGEST_NAME,
    MAX_NAMESAKES,
    Import,
    Module,
    Nearest,
    Project,
    Reexports,
    TakenNames,
    folder_of,
    folders_above,
    follow,
    inside,
    name_of,
    table_at,
)
from ctxkit_indexers.languages.spelling import original_name, unspaced

if TYPE_CHECKING:
    from tree_sitter import Node

_TARGET_FOLDERS = ("src/bin", "tests", "examples", "benches")
_MAX_ALIASES = 3
"""How many `use` lines deep a module's other name is followed."""


class _Resolver:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._libraries = Nearest[str]()
        self._roots: set[str] = set()
        self._target_folders: set[str] = set()
        self._renamed: dict[tuple[str, str], str] = {}
        for folder, text in project.manifests_named("Cargo.toml"):
            self._add_package(folder, _parse(text) or {})
        self._roots_in: dict[str, list[str]] = {}
        self._declarers: dict[str, str] = {}
        for path, module in project.own_files():
            if name_of(path) in ("lib.rs", "main.rs") or folder_of(path) in self._target_folders or path in self._roots:
                self._roots_in.setdefault(folder_of(path), []).append(path)
                self._roots.add(path)
                for entry in module.imports:
                    if entry.module.startswith("self::"):
                        self._declarers.setdefault(inside(folder_of(path), entry.module[len("self::") :]), path)
        self._parent = cache(self._find_parent)
        self._aliases = cache(self._find_aliases)
        self._walk = cache(self._find_module)
        self._reexports = Reexports(project.modules, self._sources)

    def _add_package(self, folder: str, manifest: dict[str, Any]) -> None:
        library = table_at(manifest, "lib")
        root = follow(folder, str(library.get("path", "src/lib.rs")))
        name = library.get("name") or table_at(manifest, "package").get("name")
        if isinstance(name, str) and root in self._project.modules:
            self._libraries.add(name.replace("-", "_"), root, root)
        self._roots |= {root, inside(folder, "build.rs")}
        self._target_folders |= {inside(folder, name) for name in _TARGET_FOLDERS}
        for kind in ("bin", "test", "example", "bench"):
            if isinstance(targets := manifest.get(kind), list):
                self._roots |= {follow(folder, str(table_at(target).get("path"))) for target in targets}
        for keys in (("dependencies",), ("dev-dependencies",), ("workspace", "dependencies")):
            for alias, dependency in table_at(manifest, *keys).items():
                if isinstance(package := table_at(dependency).get("package"), str):
                    self._renamed[folder, alias.replace("-", "_")] = package.replace("-", "_")

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        for entry in module.imports:
            file, item = self._walk(path, entry.module, _MAX_ALIASES)
            if file:
                yield file
                if item:
                    yield self._reexports.origin(file, item)

    def _find_module(self, asker: str, use: str, aliases: int) -> tuple[str | None, str]:
        """The last module of the path that has a file, and the name that follows it, if any."""
        first, *rest = use.removeprefix("::").replace("r#", "").split("::")
        file: str | None
        if first == "crate":
            file = asker
            for _ in range(asker.count("/") + 2):  # No deeper than its folders, so odd files cannot make a loop.
                file = self._parent(file) or file
        elif first in ("self", "super"):
            file, rest = asker, [first, *rest]
        else:
            file = self._child(asker, first, 0) or self._library(first, asker) or self._child(asker, first, aliases)
        for name in rest:
            if file is None:
                break
            if name == "super":
                file = self._parent(file)
            elif name != "self":
                if (child := self._child(file, name, aliases)) is None:
                    return file, name
                file = child
        return file, ""

    def _child(self, file: str, name: str, aliases: int) -> str | None:
        owns_folder = file in self._roots or name_of(file) == "mod.rs"
        stem = inside(folder_of(file) if owns_folder else file.removesuffix(".rs"), name)
        if child := self._project.first((f"{stem}.rs", f"{stem}/mod.rs")):
            return child
        if aliases and (use := self._aliases(file).get(name)):
            module, item = self._walk(file, use, aliases - 1)
            return None if item else module
        return None

    def _find_aliases(self, file: str) -> dict[str, str]:
        imports = self._project.modules[file].imports
        uses = [entry.module for entry in imports if "*" not in entry.names]
        # A facade offers `shop_cart as cart`. Imports do not record new names, so the convention stands in.
        shortened = {use.partition("_")[2]: use for use in uses if use in self._libraries}
        return shortened | {use.rpartition("::")[2]: use for use in uses}

    def _library(self, name: str, asker: str) -> str | None:
        name = next(
            (self._renamed[key] for above in folders_above(asker) if (key := (above, name)) in self._renamed), name
        )
        return next(iter(self._libraries.find(name, asker)), None)

    def _find_parent(self, file: str) -> str | None:
        stem = file.removesuffix("/mod.rs").removesuffix(".rs")
        if file in self._roots:
            # Beside a test crate's root, a file may be a crate of its own or one of its modules.
            declarer = self._declarers.get(stem)
            return declarer if declarer and declarer.removesuffix(".rs") not in self._declarers else None
        if stem in self._declarers:
            return self._declarers[stem]
        for folder in folders_above(stem):
            roots = self._roots_in.get(folder, [])[:MAX_NAMESAKES]
            if parent := self._project.first([*roots, f"{folder}/mod.rs", f"{folder}.rs"]):
                return parent
        return None

    def _sources(self, file: str) -> TakenNames:
        sources = TakenNames()
        for entry in self._project.modules[file].imports:
            source, item = self._walk(file, entry.module, _MAX_ALIASES)
            if source and source != file:
                if "*" not in entry.names:
                    sources.named.setdefault(entry.module.rpartition("::")[2], source)
                elif not item:
                    sources.whole.append(source)
        return sources


def _parse(text: str) -> dict[str, Any] | None:
    try:
        return formats.loads(text)
    except (ValueError, RecursionError):
        return None


def _read_import(match: Match, text: NodeText) -> list[Import]:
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
            pending.append(([*prefix, *(unspaced(text(stem)).split("::") if stem else ())], branches))
        else:
            leaf = tree.child_by_field_name("path") if tree.type == "use_as_clause" else tree
            path = [step for step in (*prefix, *unspaced(text(leaf or tree)).split("::")) if step]
            names = ("*",) if path[-1:] == ["*"] else ()
            if names or (prefix and path[-1:] == ["self"]):
                path.pop()
            imports.append(Import("::".join(_seen_from_file(path, inline_modules)), names))
    return imports


def _inline_modules(node: "Node", text: NodeText) -> list[str]:
    modules: list[str] = []
    while parent := node.parent:
        node = parent
        if node.type == "mod_item":
            modules.insert(0, text(original_name(node)))
    return modules


def _seen_from_file(path: list[str], inline_modules: list[str]) -> list[str]:
    """Inside `mod tests { }`, `super` is this very file, which a resolver could not know."""
    if not inline_modules or path[:1] not in (["self"], ["super"]):
        return path
    path, enclosing = path[path[0] == "self" :], list(inline_modules)
    while enclosing and path[:1] == ["super"]:
        path, enclosing = path[1:], enclosing[:-1]
    return path if path[:1] == ["super"] else ["self", *enclosing, *path]


RUST = Language(
    "rust",
    extensions="rs",
    syntax=Grammar("tree_sitter_rust", ("rust",), probe="fn probe() {}", read_import=_read_import),
    line_comment="//",
    imports=ImportRules(_Resolver, manifests=("Cargo.toml",), read_manifest=_parse),
    test_names=r"tests\.rs",
    inline_tests=r"(?m)^#\[cfg\((?:all\()?test\b.*\n(?:#.*\n)*mod \w+ \{\r?\n(?:(?!\}).*\n)*+",
)

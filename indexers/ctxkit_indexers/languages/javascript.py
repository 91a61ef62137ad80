"""JavaScript and TypeScript: relative paths, tsconfig aliases and workspace packages, then through barrels."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from ctxkit_indexers.chunking.records import LONGEST_NAME, Module
from ctxkit_indexers.formats import load_jsonc
from ctxkit_indexers.languages.project import (
    Family,
    Nearest,
    Project,
    Reexports,
    Sources,
    folder_of,
    folders_above,
    follow,
    inside,
    name_of,
    table_at,
)

# What tsconfig.json and package.json say about where a specifier leads.

_ENTRY_FIELDS = ("source", "module", "main", "types", "typings")
_NOT_WORKSPACES = frozenset({"node_modules", "fixtures", "__fixtures__", "__mocks__"})


class Patterns:
    """Keys with at most one `*`, as in `paths`, `exports` and `imports`. The longest prefix wins."""

    def __init__(self, table: Mapping[str, object]) -> None:
        self._exact = {key: _strings(value) for key, value in table.items() if "*" not in key}
        self._by_prefix: dict[str, list[tuple[str, list[str]]]] = {}
        for key in sorted(table, key=len, reverse=True):
            prefix, star, suffix = key.partition("*")
            if star:
                self._by_prefix.setdefault(prefix, []).append((suffix, _strings(table[key])))
        self._lengths = sorted({len(prefix) for prefix in self._by_prefix}, reverse=True)

    def targets(self, specifier: str) -> list[str]:
        if specifier in self._exact:
            return self._exact[specifier]
        for length in self._lengths:
            for suffix, targets in self._by_prefix.get(specifier[:length], ()):
                if specifier[length:].endswith(suffix):
                    return [target.replace("*", specifier[length:].removesuffix(suffix)) for target in targets]
        return []


@dataclass(frozen=True, slots=True)
class Package:
    folder: str
    entries: list[str]
    exports: Patterns
    imports: Patterns


@dataclass(frozen=True, slots=True)
class _Aliases:
    paths: Patterns
    paths_folder: str
    base_url: str | None


class NodeManifests:
    def __init__(self, project: Project) -> None:
        self._texts = project.manifests
        self._read = cache(lambda path: _parse(self._texts[path]))
        self._aliases_in = cache(self._find_aliases)
        self.packages: dict[str, Package] = {}
        """By folder."""
        self._named = Nearest[Package]()
        for path in project.manifests:
            if name_of(path) == "package.json":
                self._add_package(path, self._read(path))

    def _add_package(self, path: str, manifest: dict[str, Any]) -> None:
        exports = table_at(manifest, "exports")
        if not any(key.startswith(".") for key in exports):
            exports = {".": manifest.get("exports")}
        entries = _strings([manifest.get(field) for field in _ENTRY_FIELDS])
        package = Package(folder_of(path), entries, Patterns(exports), Patterns(table_at(manifest, "imports")))
        self.packages[package.folder] = package
        if isinstance(name := manifest.get("name"), str) and _NOT_WORKSPACES.isdisjoint(path.split("/")):
            self._named.add(name, path, package)

    def workspace(self, specifier: str, asker: str) -> tuple[Package | None, str]:
        """The repository's own package that a bare specifier names, and the path within it."""
        parts = specifier.split("/")
        length = 2 if specifier.startswith("@") else 1
        return next(iter(self._named.find("/".join(parts[:length]), asker)), None), "/".join(parts[length:])

    def aliased(self, specifier: str, asker: str) -> Iterator[str]:
        """Where `paths` and `baseUrl` of the nearest config may put a bare specifier."""
        folder = next((folder for folder in folders_above(asker) if self._aliases_in(folder)), "")
        for aliases in self._aliases_in(folder):
            for target in aliases.paths.targets(specifier):
                yield _locate(target, aliases.paths_folder, folder)
            if aliases.base_url is not None:
                yield follow(aliases.base_url, specifier)

    def _find_aliases(self, folder: str) -> list[_Aliases]:
        configs = [path for name in ("tsconfig.json", "jsconfig.json") if (path := inside(folder, name)) in self._texts]
        # A config may only list others beside it, such as tsconfig.app.json.
        for config in configs[:1]:
            if isinstance(references := self._read(config).get("references"), list):
                listed = (follow(folder, str(table_at(reference).get("path"))) for reference in references)
                configs += [path for path in listed if path in self._texts and folder_of(path) == folder]
        return [self._inherit(config) for config in dict.fromkeys(configs)]

    def _inherit(self, config: str) -> _Aliases:
        """Each option comes from the first config in the `extends` chain that has it, and is relative to that one."""
        options: dict[str, tuple[Any, str]] = {}
        pending, seen = [config], set()
        while pending:
            if (path := pending.pop()) in seen:
                continue
            seen.add(path)
            for key, value in table_at(self._read(path), "compilerOptions").items():
                options.setdefault(key, (value, folder_of(path)))
            pending += filter(None, (self._extended(name, path) for name in _strings(self._read(path).get("extends"))))
        url, url_folder = options.get("baseUrl", (None, ""))
        base_url = _locate(url, url_folder, folder_of(config)) if isinstance(url, str) else None
        paths, paths_folder = options.get("paths", (None, ""))
        return _Aliases(Patterns(table_at(paths)), paths_folder if base_url is None else base_url, base_url)

    def _extended(self, name: str, config: str) -> str | None:
        package, subpath = self.workspace(name, config)
        stem = follow(package.folder, subpath) if package else follow(folder_of(config), name)
        return next(
            (path for path in (stem, f"{stem}.json", inside(stem, "tsconfig.json")) if path in self._texts), None
        )


def _locate(target: str, folder: str, config_folder: str) -> str:
    if target.startswith("${configDir}"):
        return follow(config_folder, "." + target.removeprefix("${configDir}"))
    return follow(folder, target)


def _parse(text: str) -> dict[str, Any]:
    return read_json(text) or {}


def read_json(text: str) -> dict[str, Any] | None:
    """With comments and trailing commas. An empty tsconfig.json is valid."""
    try:
        return table_at(load_jsonc(text.removeprefix("\ufeff")))
    except (ValueError, RecursionError):
        return None


def _strings(value: object) -> list[str]:
    """Every string in nested lists and condition tables, in order."""
    strings, pending = [], [value]
    while pending:
        match pending.pop():
            case str(text) if len(text) <= LONGEST_NAME:
                strings.append(text)
            case list(items):
                pending += reversed(items)
            case dict(table):
                pending += reversed(table.values())
    return strings


_TYPED = (".ts", ".tsx", ".mts", ".cts")
_PLAIN = (".js", ".jsx", ".mjs", ".cjs")
_OTHER = (".d.ts", ".d.mts", ".d.cts", ".json", ".vue", ".svelte")
_SOURCES_OF = {".js": (".ts", ".tsx", ".jsx"), ".jsx": (".tsx",), ".mjs": (".mts",), ".cjs": (".cts",)}
_BUILT_SUFFIX = re.compile(r"(\.(d|esm|cjs|umd|min))?\.[cm]?[jt]sx?$")
_BUILD_FOLDERS = frozenset({"dist", "build", "lib", "out", "esm", "es", "cjs", "commonjs", "umd", "types"})


class _JavaScript:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._manifests = NodeManifests(project)
        self._found: dict[tuple[str, str, bool], str | None] = {}
        self._reexports = Reexports(project.modules, self._sources)

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        for entry in module.imports:
            if file := self._resolve(entry.module, path):
                yield file
                # A default import is not traced: a file's own default cannot be told from those that it imports.
                yield from (self._reexports.origin(file, name) for name in entry.names if name not in ("*", "default"))

    def _resolve(self, specifier: str, asker: str) -> str | None:
        typed = asker.endswith(_TYPED)
        key = (folder_of(asker), specifier, typed)
        if key not in self._found:
            self._found[key] = self._project.first(self._candidates(specifier.partition("?")[0], asker, typed))
        return self._found[key]

    def _candidates(self, specifier: str, asker: str, typed: bool) -> Iterator[str]:
        packages = self._manifests.packages
        if specifier.partition("/")[0] in (".", ".."):
            path = follow(folder_of(asker), specifier)
            if name_of(specifier) not in ("", ".", ".."):
                yield from _as_file(path, typed)
            if path in packages:
                yield from _in_package(packages[path], [*packages[path].entries, "index"], typed)
            yield from _as_file(inside(path, "index"), typed)
            return
        for path in self._manifests.aliased(specifier, asker):
            yield from _as_file_or_folder(path, typed)
        package, subpath = self._manifests.workspace(specifier, asker)
        if package:
            targets = package.exports.targets(f"./{subpath}" if subpath else ".")
            yield from _in_package(package, [*targets, *([subpath] if subpath else [*package.entries, "index"])], typed)
        elif own := next((packages[folder] for folder in folders_above(asker) if folder in packages), None):
            yield from _in_package(own, own.imports.targets(specifier), typed)
            # No package can have these names, and bundlers' templates all point them at the sources.
            if specifier.startswith(("@/", "~/")):
                yield from _in_package(own, [specifier[2:]], typed)

    def _sources(self, file: str) -> Sources:
        sources = Sources()
        for entry in self._project.modules[file].imports:
            if source := self._resolve(entry.module, file):
                for name in entry.names:
                    if name == "*":
                        sources.whole.append(source)
                    else:
                        # `export { default as Button } from "./Button"`: the new name is taken to be the file's.
                        offered = name_of(entry.module).partition(".")[0] if name == "default" else name
                        sources.named.setdefault(offered, source)
        return sources


def _as_file(path: str, typed: bool) -> Iterator[str]:
    stem, dot, extension = path.rpartition(".")
    sources = [stem + suffix for suffix in _SOURCES_OF.get(dot + extension, ())]
    yield from (*sources, path) if typed else (path, *sources)
    for suffix in (*_TYPED, *_PLAIN, *_OTHER) if typed else (*_PLAIN, *_TYPED, *_OTHER):
        yield path + suffix
    if sources:
        yield f"{stem}.d.{extension.replace('j', 't').removesuffix('x')}"


def _as_file_or_folder(path: str, typed: bool) -> Iterator[str]:
    yield from _as_file(path, typed)
    yield from _as_file(inside(path, "index"), typed)


def _in_package(package: Package, targets: list[str], typed: bool) -> Iterator[str]:
    """The targets as written, then the sources that they would be built from; declarations come last."""
    for target in sorted(targets, key=lambda target: ".d." in target):
        yield from _as_file_or_folder(follow(package.folder, target), typed)
        parts = _BUILT_SUFFIX.sub("", follow("", target)).split("/")
        while True:
            for sources in ("src", "source", ""):
                yield from _as_file_or_folder(inside(inside(package.folder, sources), "/".join(parts)), typed)
            if len(parts) == 1 or parts.pop(0) not in _BUILD_FOLDERS:
                break


FAMILY = Family(
    ("javascript", "typescript", "tsx", "vue", "svelte"),
    _JavaScript,
    manifests=("package.json", "tsconfig*.json", "jsconfig*.json", "*.tsconfig.json", "base.json"),
    read_manifest=read_json,
)

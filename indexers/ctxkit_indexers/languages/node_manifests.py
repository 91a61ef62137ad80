"""What tsconfig.json and package.json say about where a JavaScript or TypeScript import leads."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from msgspec import Struct

from ctxkit_indexers.formats import load_jsonc
from ctxkit_indexers.languages.project import (
    LONGEST_NAME,
    Nearest,
    Project,
    folder_of,
    folders_above,
    follow,
    inside,
    name_of,
    table_at,
)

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


class Package(Struct, frozen=True):
    folder: str
    entries: list[str]
    exports: Patterns
    imports: Patterns


class _Aliases(Struct, frozen=True):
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

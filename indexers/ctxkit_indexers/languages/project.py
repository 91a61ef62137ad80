"""What import resolvers work with: the repository's files by relative POSIX path, and ways to search them."""

import posixpath
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, TypeVar

from msgspec import Struct

T = TypeVar("T")

LONGEST_NAME = 512
"""Of a unit, an import, a namespace or a manifest's target.

Every member repeats its owner's name, and resolvers try every prefix, so a name costs its length squared.
"""

MAX_NAMESAKES = 8
"""Partial classes and per-platform variants share a name. Beyond this many, more edges say nothing."""


class Import(Struct, frozen=True, array_like=True, gc=False):
    module: str
    """As written, without quotes: `..models`, `./cart`, `crate::tax`, `java.util.List`, `<stdio.h>`."""
    names: tuple[str, ...] = ()
    """The names taken from it, as the module spells them; `*` for all."""


class Module(Struct, frozen=True, array_like=True, gc=False):
    """What an import resolver may know of one file."""

    language: str
    imports: tuple[Import, ...] = ()
    namespace: str = ""
    defines: tuple[str, ...] = ()
    """The bare names of its top-level definitions, sorted."""
    references: tuple[str, ...] = ()
    """The bare names that it uses, sorted; only for languages that can use a file without naming it."""


class Project(Struct, frozen=True):
    """Both mappings are in path order, so whatever a resolver builds from them is deterministic."""

    modules: Mapping[str, Module]
    manifests: Mapping[str, str]
    languages: frozenset[str]
    """Those that this resolver is for."""

    def own_files(self) -> Iterator[tuple[str, Module]]:
        return ((path, module) for path, module in self.modules.items() if module.language in self.languages)

    def manifests_named(self, name: str) -> Iterator[tuple[str, str]]:
        """The folder and text of each."""
        for path, text in self.manifests.items():
            if name_of(path) == name:
                yield folder_of(path), text.removeprefix("\ufeff")

    def first(self, paths: Iterable[str]) -> str | None:
        return next((path for path in paths if path in self.modules), None)


Resolver = Callable[[str, Module], Iterable[str]]
"""From one file to the files that it imports. Repeats and the file itself are dropped afterwards."""


class Nearest(Generic[T]):
    """Among things of one name, those that share the longest run of leading folders with the asker.

    Filed under every enclosing folder, so that a look-up costs the asker's depth however many namesakes there are.
    """

    def __init__(self) -> None:
        self._named: dict[str, list[tuple[str, T]]] = {}
        self._by_folder: dict[str, dict[str, list[T]]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._named

    def add(self, name: str, path: str, thing: T) -> None:
        """All adding comes before any finding."""
        self._named.setdefault(name, []).append((path, thing))

    def find(self, name: str, asker: str) -> list[T]:
        named = self._named.get(name, ())
        if len(named) < 2:
            return [thing for _, thing in named]
        if (by_folder := self._by_folder.get(name)) is None:
            by_folder = self._by_folder[name] = {}
            for path, thing in named:
                for folder in folders_above(path):
                    by_folder.setdefault(folder, []).append(thing)
        return next(by_folder[folder] for folder in folders_above(asker) if folder in by_folder)[:MAX_NAMESAKES]


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def folders_above(path: str) -> Iterator[str]:
    """Innermost first, ending with the root, which is ""."""
    while path := folder_of(path):
        yield path
    yield ""


def inside(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and name else folder or name


def follow(folder: str, relative: str) -> str:
    """Apply `.` and `..`. What leaves the repository starts with `..` or `/`, and so matches no file."""
    path = posixpath.normpath(posixpath.join(folder, relative))
    return "" if path == "." else path


def table_at(data: object, *keys: str) -> dict[str, Any]:
    """A table in a parsed manifest; empty if anything else stands there."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


class Namespaces:
    """Top-level definitions by dotted namespace, for languages whose imports name these and not files."""

    def __init__(self, files: Iterable[tuple[str, str, Sequence[str]]]) -> None:
        """From each file's path, namespace and defined names."""
        self._files = Nearest[str]()
        self._names: dict[str, set[str]] = {}
        for path, namespace, names in files:
            self._names.setdefault(namespace, set()).update(names)
            for name in names:
                self._files.add(qualify(namespace, name), path, path)

    def defining(self, qualified: str, asker: str) -> list[str]:
        """The files of a definition, or of the one that it is a member of."""
        while qualified:
            if qualified in self._files:
                return self._files.find(qualified, asker)
            qualified = qualified.rpartition(".")[0]
            if qualified in self._names:
                break
        return []

    def used(self, names: set[str], namespaces: Iterable[str], asker: str) -> Iterator[str]:
        """The files that define bare names, each in the first namespace that has it."""
        names = set(names)
        for namespace in namespaces:
            found = names & self._names.get(namespace, set())
            names -= found
            for name in found:
                yield from self._files.find(qualify(namespace, name), asker)


def qualify(namespace: str, name: str) -> str:
    return f"{namespace}.{name}" if namespace else name


def foreign_names(module: Module) -> set[str]:
    return set(module.references).difference(module.defines)


MAX_HOPS = 12
"""Far longer than real chains. It ends cycles, and keeps a generated chain from costing its length squared."""


@dataclass(frozen=True, slots=True)
class TakenNames:
    """The files from which one file takes names: one by one, or all that they have."""

    named: dict[str, str] = field(default_factory=dict)
    whole: list[str] = field(default_factory=list)


class Reexports:
    """Follows a name from the file that offers it to the file that defines it."""

    def __init__(self, modules: Mapping[str, Module], sources: Callable[[str], TakenNames]) -> None:
        self._modules = modules
        self._sources = cache(sources)
        self._searches: dict[str, tuple[dict[str, str], Iterator[str]]] = {}
        self._defines = cache(lambda file: frozenset(modules[file].defines))

    def origin(self, file: str, name: str) -> str:
        """Where the trail ends: at `file` itself if it does not pass the name on."""
        for _ in range(MAX_HOPS):
            if name in self._defines(file):
                break
            source = self._sources(file).named.get(name) or self._behind_stars(file, name)
            if source is None:
                break
            file = source
        return file

    def _behind_stars(self, file: str, name: str) -> str | None:
        """One search for each file, resumed for each new name, so that a wide barrel is read once."""
        if file not in self._searches:
            self._searches[file] = ({}, self._taken_whole(file))
        holders, remaining = self._searches[file]
        while name not in holders and (source := next(remaining, None)):
            for offered in (*self._modules[source].defines, *self._sources(source).named):
                holders.setdefault(offered, source)
        return holders.get(name)

    def _taken_whole(self, start: str) -> Iterator[str]:
        pending, seen = deque([(start, 0)]), {start}
        while pending:
            file, hops = pending.popleft()
            for source in self._sources(file).whole if hops < MAX_HOPS else ():
                if source not in seen:
                    seen.add(source)
                    pending.append((source, hops + 1))
                    yield source

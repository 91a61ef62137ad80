"""Turns imports as they are written into the repository's files. It reads no disk, and no input makes it raise."""

import fnmatch
import re
from collections.abc import Iterator, Mapping

from ctxkit_indexers.languages.project import Module, Project, Resolver, name_of
from ctxkit_indexers.languages.registry import LANGUAGES, languages_with

_RULES = tuple(dict.fromkeys(language.imports for language in LANGUAGES.values() if language.imports))
_MANIFEST = re.compile("|".join(fnmatch.translate(name) for rules in _RULES for name in rules.manifests))


def resolve_imports(modules: Mapping[str, Module], manifests: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """For every file in `modules`, in path order, the other files there that it imports, sorted."""
    edges: dict[str, tuple[str, ...]] = dict.fromkeys(sorted(modules), ())
    for path, module, resolve in files_with_resolvers(modules, manifests):
        edges[path] = tuple(sorted(set(resolve(path, module)) - {path}))
    return edges


def files_with_resolvers(
    modules: Mapping[str, Module], manifests: Mapping[str, str]
) -> Iterator[tuple[str, Module, Resolver]]:
    """Each file whose language has import rules. A resolver is built only if a file needs it."""
    modules, manifests = {path: modules[path] for path in sorted(modules)}, dict(sorted(manifests.items()))
    for rules in _RULES:
        project = Project(modules, manifests, languages_with(rules))
        if files := list(project.own_files()):
            resolve = rules.resolver(project)
            yield from ((path, module, resolve) for path, module in files)


def is_manifest(path: str) -> bool:
    """Whether `resolve_imports` wants this file's text."""
    return _MANIFEST.match(name_of(path)) is not None


def is_broken_manifest(name: str, text: str) -> bool:
    return is_manifest(name) and any(
        rules.read_manifest(text) is None
        for rules in _RULES
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in rules.manifests)
    )

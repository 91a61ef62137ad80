"""From imports as written to the repository's files. Pure: no disk is read, and no input raises.

To add a language, write a module that defines a `FAMILY`, and list it here.
"""

import fnmatch
import re
from collections.abc import Mapping

from ctxkit_indexers.chunking.records import Kind, Module, Outline, Unit
from ctxkit_indexers.languages import c, csharp, go, java, javascript, php, python, ruby, rust, swift
from ctxkit_indexers.languages.project import Project, name_of

__all__ = ["FAMILIES", "IMPLICIT_IMPORT_LANGUAGES", "is_broken_manifest", "is_manifest", "module_of", "resolve_imports"]

FAMILIES = tuple(module.FAMILY for module in (c, csharp, go, java, javascript, php, python, ruby, rust, swift))
_MANIFEST = re.compile("|".join(fnmatch.translate(name) for family in FAMILIES for name in family.manifests))

IMPLICIT_IMPORT_LANGUAGES = frozenset(name for family in FAMILIES if family.implicit for name in family.languages)
"""The languages whose `Module.references` are needed."""


def is_manifest(path: str) -> bool:
    """Whether `resolve_imports` wants this file's text."""
    return _MANIFEST.match(name_of(path)) is not None


def is_broken_manifest(name: str, text: str) -> bool:
    return is_manifest(name) and any(
        family.read_manifest(text) is None
        for family in FAMILIES
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in family.manifests)
    )


def module_of(outline: Outline) -> Module:
    units = outline.units
    defines = {name for unit in units if unit.parent < 0 for name in _importable(unit)}
    references: set[str] = set()
    if outline.language in IMPLICIT_IMPORT_LANGUAGES:
        references = {name for unit in units for name in (*unit.references, *unit.bases)}
    return Module(
        outline.language, outline.imports, outline.namespace, tuple(sorted(defines)), tuple(sorted(references))
    )


def resolve_imports(modules: Mapping[str, Module], manifests: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """For every file in `modules`, in path order, the other files there that it imports, sorted."""
    project = Project({path: modules[path] for path in sorted(modules)}, dict(sorted(manifests.items())))
    edges: dict[str, tuple[str, ...]] = dict.fromkeys(project.modules, ())
    for family in FAMILIES:
        if files := list(project.written_in(*family.languages)):
            resolve = family.resolver(project)
            for path, module in files:
                edges[path] = tuple(sorted(set(resolve(path, module)) - {path}))
    return edges


def _importable(unit: Unit) -> tuple[str, ...]:
    """Not a type's fields, nor a method that stands outside its type, as in Go."""
    if unit.kind == Kind.TYPE:
        own = unit.name.rpartition(".")[2]
        return (own,) if own in unit.defines else ()
    is_method = unit.kind == Kind.FUNCTION and "." in unit.name
    return () if is_method or unit.kind == Kind.SECTION else unit.defines

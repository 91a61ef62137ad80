"""Zig. An import of a file is a relative path. Modules that build.zig names are not followed."""

from ctxkit_indexers.languages.language import Grammar, ImportRules, Language
from ctxkit_indexers.languages.project import Project, Resolver, folder_of, follow


def _resolver(project: Project) -> Resolver:
    return lambda path, module: (
        file for entry in module.imports if (file := follow(folder_of(path), entry.module)) in project.modules
    )


ZIG = Language(
    "zig",
    extensions="zig",
    syntax=Grammar("tree_sitter_zig", ("zig",), probe="fn probe() void {}"),
    line_comment="//",
    imports=ImportRules(_resolver),
)

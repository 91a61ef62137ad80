"""Lua.

The search path is unknown, so `require "a.b"` leads to the nearest file whose path ends in a/b.lua or a/b/init.lua.
"""

from collections.abc import Iterator

from ctxkit_indexers.languages.language import Formatting, Grammar, ImportRules, Language
from ctxkit_indexers.languages.project import Module, Nearest, Project, folders_above, name_of

_SOURCE_FOLDERS = ("", "lua", "src", "lib")


class _Resolver:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._files = Nearest[str]()
        for path, _ in project.own_files():
            stem = path.removesuffix(".lua").removesuffix("/init")
            for folder in folders_above(stem):
                ending = stem[len(folder) :].lstrip("/")
                # `require "socket"` is a library, not src/app/compat/socket.lua.
                if "/" in ending or name_of(folder) in _SOURCE_FOLDERS:
                    self._files.add(ending, path, path)

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        for entry in module.imports:
            wanted = entry.module.replace(".", "/").removesuffix("/init")
            if found := self._files.find(wanted, path):
                yield found[0]
            elif file := self._project.first(f"{folder}/{wanted}.lua" for folder in folders_above(path)):
                yield file


LUA = Language(
    "lua",
    extensions="lua",
    interpreters="lua luajit",
    syntax=Grammar("tree_sitter_lua", ("lua",), probe="function probe() end"),
    line_comment="--",
    imports=ImportRules(_Resolver),
    test_names=r".*_spec\.lua",
    formatting=Formatting(optional_semicolons=True),
)

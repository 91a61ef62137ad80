"""Ruby.

`require` searches the usual load paths, and constants are found as Rails autoloads them.
"""

from collections.abc import Iterator

from ctxkit_indexers.languages.language import Formatting, Grammar, ImportRules, Language, Match, NodeText
from ctxkit_indexers.languages.project import (
    Import,
    Module,
    Nearest,
    Project,
    folder_of,
    folders_above,
    follow,
    foreign_names,
    inside,
    name_of,
)
from ctxkit_indexers.languages.spelling import as_relative

_TEST_FOLDERS = ("test", "spec")


class _Resolver:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._libraries, self._autoloaded = Nearest[str](), Nearest[str]()
        for path, module in project.own_files():
            for folder in folders_above(path):
                if name_of(folder) == "lib":
                    self._libraries.add(path[len(folder) + 1 :], path, path)
            if "/app/" in f"/{path}":
                spelled = name_of(path).removesuffix(".rb").replace("_", "")
                for name in module.defines:
                    if name[:1].isupper() and name.lower() == spelled:
                        self._autoloaded.add(name, path, path)

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        for entry in module.imports:
            wanted = entry.module.removesuffix(".rb") + ".rb"
            if wanted.startswith("."):
                # `require "./x"` starts from the working folder, which is usually the root.
                file = self._project.first(follow(folder, wanted) for folder in (folder_of(path), ""))
            else:
                tests = (folder for folder in folders_above(path) if name_of(folder) in _TEST_FOLDERS)
                libraries = self._libraries.find(wanted, path)
                file = self._project.first([*libraries, *(inside(folder, wanted) for folder in tests), wanted])
            if file:
                yield file
        for name in foreign_names(module):
            yield from self._autoloaded.find(name, path)[:1]


def _read_import(match: Match, text: NodeText) -> list[Import]:
    path = text(match["module"][0])
    is_relative = text(match["_verb"][0]) == "require_relative"
    return [Import(as_relative(path) if is_relative else path)]


RUBY = Language(
    "ruby",
    extensions="rb",
    other_extensions="rake gemspec ru",
    file_names="rakefile gemfile guardfile podfile vagrantfile brewfile fastfile",
    interpreters="ruby jruby",
    syntax=Grammar("tree_sitter_ruby", ("ruby",), probe="def probe; end", read_import=_read_import),
    line_comment="#",
    imports=ImportRules(_Resolver, implicit=True),
    test_names=r".*_spec\.rb",
    formatting=Formatting(optional_semicolons=True, verbatim_nodes=("subshell",)),
)

"""Ruby: `require` from the usual load paths, `require_relative`, and constants as Rails autoloads them."""

from collections.abc import Iterator

from ctxkit_indexers.chunking.records import Module
from ctxkit_indexers.languages.project import (
    Family,
    Nearest,
    Project,
    folder_of,
    folders_above,
    follow,
    foreign_names,
    inside,
    name_of,
)

_TEST_FOLDERS = ("test", "spec")


class _Ruby:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._libraries, self._autoloaded = Nearest[str](), Nearest[str]()
        for path, module in project.written_in("ruby"):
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


FAMILY = Family(("ruby",), _Ruby, implicit=True)

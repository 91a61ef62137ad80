"""C and C++: beside the includer first. The include path is unknown, so then the nearest file with that ending."""

from collections.abc import Iterator

from ctxkit_indexers.chunking.records import Module
from ctxkit_indexers.languages.project import Family, Nearest, Project, folder_of, folders_above, follow, name_of

_LANGUAGES = ("c", "cpp")
_INCLUDE_FOLDERS = ("", "include", "includes", "inc", "src")


class _C:
    def __init__(self, project: Project) -> None:
        self._modules = project.modules
        wanted = {name_of(_path(entry.module)) for _, file in project.written_in(*_LANGUAGES) for entry in file.imports}
        self._quoted, self._angled = Nearest[str](), Nearest[str]()
        for path in sorted((path for path in project.modules if name_of(path) in wanted), key=lambda p: p.count("/")):
            for folder in folders_above(path):
                ending = path[len(folder) :].lstrip("/")
                self._quoted.add(ending, path, path)
                # `<time.h>` is the system's, not `compat/win/time.h`.
                if name_of(folder) in _INCLUDE_FOLDERS or ("/" in ending and not ending.startswith("sys/")):
                    self._angled.add(ending, path, path)

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        for entry in module.imports:
            header = _path(entry.module)
            if entry.module.startswith("<"):
                found = self._angled.find(header, path)
            elif (beside := follow(folder_of(path), header)) in self._modules:
                found = [beside]
            else:
                found = self._quoted.find(header.removeprefix("./"), path)
            yield from found[:1]


def _path(include: str) -> str:
    return include.strip("<>").replace("\\", "/")


FAMILY = Family(_LANGUAGES, _C)

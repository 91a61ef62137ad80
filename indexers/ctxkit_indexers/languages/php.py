"""PHP: `use` and same-namespace names go by declared namespace, so no autoloader's map is needed."""

from collections.abc import Iterator

from ctxkit_indexers.chunking.records import Module
from ctxkit_indexers.languages.project import Family, Namespaces, Project, folders_above, follow, foreign_names


class _Php:
    def __init__(self, project: Project) -> None:
        self._project = project
        files = project.written_in("php")
        self._definitions = Namespaces((path, _dotted(module.namespace), module.defines) for path, module in files)

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        names, namespaces = foreign_names(module), [_dotted(module.namespace)]
        for entry in module.imports:
            if "/" in entry.module or "." in entry.module:
                # The path may be relative to the script that was started, which usually lies further up.
                if file := self._project.first(follow(folder, entry.module) for folder in folders_above(path)):
                    yield file
                continue
            qualified = _dotted(entry.module)
            if files := self._definitions.defining(qualified, path):
                yield from files
            else:
                namespaces.append(qualified)  # `use App\Models;`, and then `Models\User`.
            names.discard(qualified.rpartition(".")[2])
        yield from self._definitions.used(names, namespaces, path)


def _dotted(name: str) -> str:
    return name.strip("\\").replace("\\", ".")


FAMILY = Family(("php",), _Php, implicit=True)

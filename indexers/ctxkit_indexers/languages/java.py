"""Java, Kotlin and Scala: explicit imports, then the file's own package and wildcards by the names that it uses."""

from collections.abc import Iterator

from ctxkit_indexers.chunking.records import Module
from ctxkit_indexers.languages.project import Family, Namespaces, Project, foreign_names, name_of

_LANGUAGES = ("java", "kotlin", "scala")


class _Java:
    def __init__(self, project: Project) -> None:
        files = project.written_in(*_LANGUAGES)
        self._types = Namespaces((path, module.namespace, _offered(path, module)) for path, module in files)

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        names, packages = foreign_names(module), [module.namespace]
        for entry in module.imports:
            yield from self._types.defining(entry.module, path)
            if "*" in entry.names:
                packages.append(entry.module)
            else:
                names.discard(entry.module.rpartition(".")[2])
        if module.language == "scala":  # A file may see the packages around its own.
            parts = module.namespace.split(".")
            packages += (".".join(parts[:length]) for length in range(len(parts) - 1, 0, -1))
        yield from self._types.used(names, packages, path)


def _offered(path: str, module: Module) -> tuple[str, ...]:
    """Java sees the functions of Tax.kt in a class `TaxKt`, which is often renamed `Tax`."""
    if module.language != "kotlin":
        return module.defines
    stem = name_of(path).partition(".")[0]
    return tuple(dict.fromkeys((*module.defines, f"{stem}Kt", stem)))


FAMILY = Family(_LANGUAGES, _Java, implicit=True)

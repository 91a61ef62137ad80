"""JavaScript and TypeScript.

An import is a relative path, a tsconfig alias or a workspace package. Names are then followed through re-exports.
"""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ctxkit_indexers.languages.language import Formatting, Grammar, ImportRules, Language, Match, NodeText
from ctxkit_indexers.languages.node_manifests import NodeManifests, Package, read_json
from ctxkit_indexers.languages.project import (
    Import,
    Module,
    Project,
    Reexports,
    TakenNames,
    folder_of,
    folders_above,
    follow,
    inside,
    name_of,
)
from ctxkit_indexers.languages.spelling import blank, original_name

_TYPED = (".ts", ".tsx", ".mts", ".cts")
_PLAIN = (".js", ".jsx", ".mjs", ".cjs")
_OTHER = (".d.ts", ".d.mts", ".d.cts", ".json", ".vue", ".svelte")
_SOURCES_OF = {".js": (".ts", ".tsx", ".jsx"), ".jsx": (".tsx",), ".mjs": (".mts",), ".cjs": (".cts",)}
_BUILT_SUFFIX = re.compile(r"(\.(d|esm|cjs|umd|min))?\.[cm]?[jt]sx?$")
_USUAL_ALIASES = {"@": ("", "app"), "~": ("", "app"), "@@": ("",), "~~": ("",), "$lib": ("lib",)}
"""No package can have these names. SvelteKit and Nuxt define them in a generated tsconfig, which git ignores."""
_BUILD_FOLDERS = frozenset({"dist", "build", "lib", "out", "esm", "es", "cjs", "commonjs", "umd", "types"})


class _Resolver:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._manifests = NodeManifests(project)
        self._found: dict[tuple[str, str, bool], str | None] = {}
        self._reexports = Reexports(project.modules, self._sources)

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        for entry in module.imports:
            if file := self._resolve(entry.module, path):
                yield file
                # A default import is not traced: a file's own default cannot be told from those that it imports.
                yield from (self._reexports.origin(file, name) for name in entry.names if name not in ("*", "default"))

    def _resolve(self, specifier: str, asker: str) -> str | None:
        typed = asker.endswith(_TYPED)
        key = (folder_of(asker), specifier, typed)
        if key not in self._found:
            self._found[key] = self._project.first(self._candidates(specifier.partition("?")[0], asker, typed))
        return self._found[key]

    def _candidates(self, specifier: str, asker: str, typed: bool) -> Iterator[str]:
        packages = self._manifests.packages
        if specifier.partition("/")[0] in (".", ".."):
            path = follow(folder_of(asker), specifier)
            if name_of(specifier) not in ("", ".", ".."):
                yield from _as_file(path, typed)
            if path in packages:
                yield from _in_package(packages[path], [*packages[path].entries, "index"], typed)
            yield from _as_file(inside(path, "index"), typed)
            return
        for path in self._manifests.aliased(specifier, asker):
            yield from _as_file_or_folder(path, typed)
        package, subpath = self._manifests.workspace(specifier, asker)
        if package:
            targets = package.exports.targets(f"./{subpath}" if subpath else ".")
            yield from _in_package(package, [*targets, *([subpath] if subpath else [*package.entries, "index"])], typed)
        elif own := next((packages[folder] for folder in folders_above(asker) if folder in packages), None):
            yield from _in_package(own, own.imports.targets(specifier), typed)
            alias, _, rest = specifier.partition("/")
            yield from _in_package(own, [inside(folder, rest) for folder in _USUAL_ALIASES.get(alias, ())], typed)

    def _sources(self, file: str) -> TakenNames:
        sources = TakenNames()
        for entry in self._project.modules[file].imports:
            if source := self._resolve(entry.module, file):
                for name in entry.names:
                    if name == "*":
                        sources.whole.append(source)
                    else:
                        # `export { default as Button } from "./Button"`: the new name is taken to be the file's.
                        offered = name_of(entry.module).partition(".")[0] if name == "default" else name
                        sources.named.setdefault(offered, source)
        return sources


def _as_file(path: str, typed: bool) -> Iterator[str]:
    stem, dot, extension = path.rpartition(".")
    sources = [stem + suffix for suffix in _SOURCES_OF.get(dot + extension, ())]
    yield from (*sources, path) if typed else (path, *sources)
    for suffix in (*_TYPED, *_PLAIN, *_OTHER) if typed else (*_PLAIN, *_TYPED, *_OTHER):
        yield path + suffix
    if sources:
        yield f"{stem}.d.{extension.replace('j', 't').removesuffix('x')}"


def _as_file_or_folder(path: str, typed: bool) -> Iterator[str]:
    yield from _as_file(path, typed)
    yield from _as_file(inside(path, "index"), typed)


def _in_package(package: Package, targets: list[str], typed: bool) -> Iterator[str]:
    """The targets as written, then the sources that they would be built from; declarations come last."""
    for target in sorted(targets, key=lambda target: ".d." in target):
        yield from _as_file_or_folder(follow(package.folder, target), typed)
        parts = _BUILT_SUFFIX.sub("", follow("", target)).split("/")
        while True:
            for sources in ("src", "source", ""):
                yield from _as_file_or_folder(inside(inside(package.folder, sources), "/".join(parts)), typed)
            if len(parts) == 1 or parts.pop(0) not in _BUILD_FOLDERS:
                break


def _read_import(match: Match, text: NodeText) -> list[Import]:
    statement = match["import"][0]
    names: list[str] = []
    clauses = statement.children
    if statement.type == "call_expression":
        binding = statement.parent
        pattern = binding.child_by_field_name("name") if binding and binding.type == "variable_declarator" else None
        clauses = [pattern] if pattern else []
    for clause in clauses:
        for part in clause.named_children if clause.type == "import_clause" else [clause]:
            if part.type == "identifier" and clause.type == "import_clause":
                names.append("default")
            elif part.type in ("*", "namespace_import", "namespace_export"):
                names.append("*")
            elif part.type in ("named_imports", "export_clause", "object_pattern"):
                taken = (name for name in part.named_children if name.type not in ("comment", "rest_pattern"))
                names += (text(original_name(name)) for name in taken)
    return [Import(text(match["module"][0])[1:-1], tuple(names))]


def _without_variance(source: bytes) -> bytes:
    """TypeScript's grammar does not know the `out` of `Box<out T>`."""
    return blank(rb"(?:(?<=<)|(?<=, )|(?<=  )|(?<=\t))(?:in out|in|out)(?= [A-Z]\w*(?:[,>]| =| extends))", source)


_IMPORTS = ImportRules(
    _Resolver,
    manifests=("package.json", "tsconfig*.json", "jsconfig*.json", "*.tsconfig.json", "base.json"),
    read_manifest=read_json,
)
_FORMATTING = Formatting(optional_semicolons=True, optional_parameter_parentheses=True, strings="any_quotes")
_TEST_SUFFIX = r".*[.-](?:test|spec|test-d|cy)\."
_JAVASCRIPT_GRAMMAR = Grammar(
    "tree_sitter_javascript",
    ("ecmascript", "javascript", "jsx"),
    probe="function probe() {}",
    read_import=_read_import,
    not_names=("default", "module.exports"),
)
_TYPESCRIPT_GRAMMAR = replace(
    _JAVASCRIPT_GRAMMAR,
    module="tree_sitter_typescript",
    function="language_typescript",
    queries=("ecmascript", "typescript"),
    probe="function probe(): void {}",
    repairs=(_without_variance,),
)

JAVASCRIPT = Language(
    "javascript",
    extensions="js jsx mjs cjs",
    interpreters="node nodejs bun",
    syntax=_JAVASCRIPT_GRAMMAR,
    line_comment="//",
    imports=_IMPORTS,
    test_names=rf".*_spec\.js|{_TEST_SUFFIX}[cm]?jsx?",
    formatting=_FORMATTING,
)
TYPESCRIPT = Language(
    "typescript",
    extensions="ts mts cts",
    interpreters="deno ts-node tsx",
    syntax=_TYPESCRIPT_GRAMMAR,
    line_comment="//",
    imports=_IMPORTS,
    test_names=rf".*_spec\.ts|{_TEST_SUFFIX}[cm]?ts",
    formatting=_FORMATTING,
)
TSX = Language(
    "tsx",
    extensions="tsx",
    syntax=replace(
        _TYPESCRIPT_GRAMMAR,
        function="language_tsx",
        queries=("ecmascript", "typescript", "jsx"),
        probe="function probe() { return <p />; }",
    ),
    line_comment="//",
    imports=_IMPORTS,
    test_names=_TEST_SUFFIX + "tsx",
    formatting=_FORMATTING,
)

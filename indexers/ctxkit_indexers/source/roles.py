"""Judge what a file is for from its path, by the conventions of the mainstream languages."""

import re
from functools import lru_cache

from ctxkit_indexers.languages.registry import LANGUAGES
from ctxkit_indexers.source.records import Role


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_VENDORED_FOLDERS = _words("""
    vendor vendors vendored _vendor _vendored third_party third-party thirdparty 3rdparty 3rd_party node_modules
    bower_components site-packages pods carthage .yarn
""")
_TEST_FOLDERS = _words("""
    tests _tests __tests__ __test__ __mocks__ __snapshots__ testsuite unittests e2e cypress androidtest testfixtures
""")
_DATA_FOLDERS = _words("fixtures __fixtures__ testdata test_data test-data locale locales translations i18n l10n data")
_EXAMPLE_FOLDERS = _words("examples _examples samples demos benchmarks benches tutorials")
_CONFIG_FOLDERS = _words("requirements ci buildsrc build-logic cmake m4 gemfiles")
# These names mean something only at the top of a project. Deeper down they are packages that it ships.
_AT_PROJECT_TOP = {
    **dict.fromkeys(_words("test testing spec specs t xt fuzz"), Role.TEST),
    **dict.fromkeys(_words("doc documentation man changelog license licenses licences"), Role.DOC),
    **dict.fromkeys(_words("example sample demo benchmark bench tutorial playground eg"), Role.EXAMPLE),
    **dict.fromkeys(_words("extern external externals deps dist"), Role.VENDORED),
}
_WORKSPACES = _words("packages apps crates libs modules services plugins projects components extensions tools")
_CODE_ROOTS = _words("lib src include pkg internal app")
_PACKAGE_ROOTS = _words("java kotlin scala groovy")

_CODE = {extension: language for language in LANGUAGES.values() for extension in language.extensions.split()}
_DOC = _words("md markdown mdx rmd qmd rst adoc asciidoc txt rdoc pod org tex texi bib cff")
_DATA = _words("""
    po pot mo xlf xliff arb resx strings csv tsv jsonl ndjson geojson svg eps dat log snap golden arff kml afm ics
    asc sig gpg crt cer
""")
_CONFIG = _words("""
    toml ini cfg conf config yaml yml json jsonc json5 properties gradle cmake mk bazel bzl csproj fsproj vbproj
    vcxproj sln props targets gemspec podspec sbt cabal plist pbxproj xcconfig dockerfile tfvars env
    xcscheme xcworkspacedata xcprivacy dotsettings neon mill m4 rockspec nuspec spec pc pro
""")
_CONFIG_NAMES = _words("""
    makefile gnumakefile dockerfile containerfile justfile rakefile gemfile podfile procfile vagrantfile jenkinsfile
    pipfile brewfile codeowners cmakelists.txt meson.build configure.ac makefile.am makefile.in manifest.in go.mod
    go.work pom.xml build.xml phpunit.xml phpunit.xml.dist package.swift noxfile.py gruntfile.js gulpfile.js mix.exs
    py.typed pkg-info gradlew gradlew.bat mvnw mvnw.cmd mill mill.bat cname
""")
_CONFIG_NAME = re.compile(
    r"(?:requirements|constraints)[\w.-]*\.(?:txt|in)|dockerfile\..*|.*\.gradle\.kts|[\w-]+\.conf(?:ig)?\.[cm]?js"
)
_TOP_CONFIG_NAME = re.compile(r"setup\.py|build\.rs|.*\.(?:xml|dist)|[\w.-]+\.config\.[cm]?ts|vitest\.\w+\.[jt]s")
_DOC_NAME = re.compile(
    r"(?:readme|(?:un|\w+-)?licen[cs]e|copying|notice|authors|citation|changelog|changes|history|news|install"
    r"|maintainers|contributors|thanks|todo)\b"
)
_MAN_PAGE = re.compile(r"[\w-]+\.[1-9](?:\.prebuilt|\.ronn)?")
_TEST_NAME = re.compile(
    "|".join(
        [r"test_.*|.*_(?:test|tests|unittest)\.\w+", *(one.test_names for one in LANGUAGES.values() if one.test_names)]
    )
)
_TEST_FOLDER = re.compile(r".*[._-](?:[Tt]ests|Specs)|.*\.Test|.*[a-z](?:UI)?Tests|tests?[_-](?:suite|cases)")


def role_of(path: str) -> Role:
    folder, _, name = path.rpartition("/")
    lowered = name.lower()
    filled = lowered.removesuffix(".in")  # A template counts as what it becomes.
    extension = filled.rpartition(".")[2] if "." in filled[1:] else ""
    language = _CODE.get(extension)
    by_folder, holds_data, at_top = _judge_folder(folder, bool(language and language.ships_test_folders))
    if by_folder is Role.VENDORED:
        return by_folder
    is_code = language is not None
    if extension in _DATA or (holds_data and not is_code and not lowered.startswith("readme")):
        return Role.DATA
    if extension == "feature" or (is_code and _TEST_NAME.fullmatch(name)):
        return Role.TEST
    if by_folder is Role.CONFIG and extension == "md":
        return Role.DOC
    is_package = language and language.folders_are_packages and folder == "doc"
    if by_folder is not None and not is_package:
        return by_folder
    if lowered in _CONFIG_NAMES or _CONFIG_NAME.fullmatch(lowered) or (at_top and _TOP_CONFIG_NAME.fullmatch(name)):
        return Role.CONFIG
    if extension in _CONFIG or name.startswith(".") or name in ("BUILD", "WORKSPACE"):
        return Role.CONFIG
    if extension == "txt" and "/templates/" in f"/{folder}/":
        return Role.SOURCE
    if extension in _DOC or _MAN_PAGE.fullmatch(filled):
        return Role.DOC
    if not is_code and (name[0:2].isupper() or not extension) and _DOC_NAME.match(lowered):
        return Role.DOC
    return Role.SOURCE


@lru_cache(maxsize=1 << 14)
def _judge_folder(folder: str, ships_test_folders: bool) -> tuple[Role | None, bool, bool]:
    """The role that a folder gives its files, whether it is a place for data, and whether it is a project's top."""
    names = folder.split("/") if folder else []
    parts = [name.lower() for name in names]
    role, holds_data = None, False
    for depth, part in enumerate(parts):
        holds_data |= part in _DATA_FOLDERS or part.endswith(".egg-info")
        if part in _PACKAGE_ROOTS and depth >= 2 and parts[depth - 2] == "src":
            break  # What follows src/main/java is a package name, such as com/example.
        found = _role_of_part(names[depth], parts[:depth])
        if found is None and depth == 1 and not ships_test_folders and _is_tests_of_module(parts[0], part):
            found = Role.TEST
        if found is Role.VENDORED or role is None:
            role = found
    return role, holds_data, _is_project_top(parts)


def _role_of_part(name: str, above: list[str]) -> Role | None:
    part, parent = name.lower(), above[-1] if above else ""
    if part in _TEST_FOLDERS or _TEST_FOLDER.fullmatch(name):
        return Role.TEST
    if parent == "src" and (part == "test" or re.fullmatch(r"[a-z]+Test", name)):
        return Role.TEST
    if parent in ("com", "org", "net", "io"):
        return None
    if part in _VENDORED_FOLDERS:
        return Role.VENDORED
    if part in _EXAMPLE_FOLDERS:
        return Role.EXAMPLE
    if part == "docs":
        return Role.DOC
    if not above and (part in _CONFIG_FOLDERS or part.startswith(".")):
        return Role.CONFIG
    if above == ["packages"] and _AT_PROJECT_TOP.get(part) is Role.EXAMPLE:
        return Role.EXAMPLE
    return _AT_PROJECT_TOP.get(part) if _is_project_top(above) else None


def _is_tests_of_module(module: str, part: str) -> bool:
    """Whether the folder holds the tests of a top-level module, as core/test does."""
    return module not in _CODE_ROOTS and (part == "test" or (part == "spec" and "-" in module))


def _is_project_top(parts: list[str]) -> bool:
    """The root, or a workspace member such as packages/x or packages/@scope/x."""
    parts = [part for part in parts if not part.startswith("@")]
    return not parts or (len(parts) == 2 and parts[0] in _WORKSPACES) or parts[-2:-1] in (["packages"], ["crates"])

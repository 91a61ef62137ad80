"""Every language that ctxkit knows, and how a file's language is told from its name and first line.

To add a language:

1. Write its `Language` record, for which `lua.py` is a short model, and list it here. Add the grammar's own wheel to
   pyproject.toml. Bundles such as `tree-sitter-languages` fall behind `tree-sitter`, or download at run time.
2. Write `queries/NAME.scm`, with the captures that `chunking/facts.py` lists. `queries/go.scm` is a short model.
3. Add a sample to tests/indexers/chunking/conftest.py, and its row to `test_code.py` beside it.
4. To follow its imports, give the record `ImportRules`, as `swift.py` does. To resolve uses of names, and not only
   match them, write `queries/scopes/NAME.scm` with the captures that `chunking/scope_reader.py` lists.

A language without a grammar is only a row in `by_keyword.py`, and a config format a row in `plain.py`.
"""

import re

from ctxkit_indexers.languages import (
    by_keyword,
    c,
    components,
    csharp,
    dart,
    go,
    java,
    javascript,
    lua,
    php,
    plain,
    python,
    ruby,
    rust,
    shell,
    swift,
    without_imports,
    zig,
)
from ctxkit_indexers.languages.language import Grammar, ImportRules, Language

LANGUAGES = {
    language.name: language
    for language in (
        c.C,
        c.CPP,
        c.OBJECTIVE_C,
        csharp.CSHARP,
        dart.DART,
        go.GO,
        java.JAVA,
        java.KOTLIN,
        java.SCALA,
        javascript.JAVASCRIPT,
        javascript.TYPESCRIPT,
        javascript.TSX,
        lua.LUA,
        php.PHP,
        python.PYTHON,
        ruby.RUBY,
        rust.RUST,
        shell.SHELL,
        swift.SWIFT,
        zig.ZIG,
        *without_imports.LANGUAGES,
        *components.LANGUAGES,
        *by_keyword.LANGUAGES,
        *plain.LANGUAGES,
        plain.TEXT,
    )
}
GRAMMARS = {name: one.syntax for name, one in LANGUAGES.items() if isinstance(one.syntax, Grammar)}

_BY_NAME = {word: one for one in LANGUAGES.values() for word in one.file_names.split()}
_BY_INTERPRETER = {word: one for one in LANGUAGES.values() for word in one.interpreters.split()}
_BY_EXTENSION = {word: one for one in LANGUAGES.values() for word in f"{one.extensions} {one.other_extensions}".split()}


def languages_with(rules: ImportRules) -> frozenset[str]:
    """The names of the languages that these rules resolve together."""
    return frozenset(name for name, one in LANGUAGES.items() if one.imports == rules)


def language_of(name: str, first_line: str = "") -> Language:
    """The language of the file with this base name. Its whole text may still show it to be that one's lookalike."""
    name = name.lower()
    _, dot, extension = name.rpartition(".")
    language = _BY_NAME.get(name) or _BY_EXTENSION.get(extension if dot else "", plain.TEXT)
    return _language_of_script(first_line) if language is plain.TEXT else language


def _language_of_script(first_line: str) -> Language:
    if first_line.startswith("#!"):
        for word in first_line[2:200].split():
            program = re.sub(r"[\d.]+$", "", word.rpartition("/")[2])
            if program in _BY_INTERPRETER:
                return _BY_INTERPRETER[program]
    return next((one for one in LANGUAGES.values() if one.opening and first_line.startswith(one.opening)), plain.TEXT)

"""Every language that ctxkit knows, and how a file's language is told from its name and first line."""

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
from ctxkit_indexers.languages.language import Grammar, Language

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

"""Which language a file is in, judged by its name and first line."""

import re

_EXTENSIONS = {
    "python": "py pyi pyw",
    "javascript": "js jsx mjs cjs",
    "typescript": "ts mts cts",
    "tsx": "tsx",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "c": "c h",
    "cpp": "cpp cc cxx c++ hpp hh hxx h++ ipp tpp inl cu cuh",
    "csharp": "cs csx",
    "ruby": "rb rake gemspec ru",
    "php": "php phtml",
    "kotlin": "kt kts",
    "swift": "swift",
    "scala": "scala sc sbt",
    "shell": "sh bash zsh ksh",
    "markdown": "md markdown mdx rmd qmd",
    "rst": "rst rest",
    "notebook": "ipynb",
    "toml": "toml",
    "yaml": "yaml yml cff",
    "json": "json jsonc json5",
    "ini": "ini cfg",
    "properties": "properties",
    "html": "html htm xhtml",
    "xml": "xml xsd xsl svg plist csproj props targets",
    "css": "css scss sass less",
    "sql": "sql",
    "csv": "csv tsv",
    "cython": "pyx pxd pxi",
    "make": "mk mak",
    "cmake": "cmake",
    "docker": "dockerfile",
    "protobuf": "proto",
    "graphql": "graphql gql",
    "terraform": "tf tfvars",
    "groovy": "groovy gradle",
    "objective-c": "m mm",
    "perl": "pl pm t psgi",
    "lua": "lua",
    "r": "r",
    "dart": "dart",
    "elixir": "ex exs",
    "erlang": "erl hrl",
    "haskell": "hs",
    "julia": "jl",
    "zig": "zig",
    "vue": "vue",
    "svelte": "svelte",
    "powershell": "ps1 psm1",
    "batch": "bat cmd",
    "tex": "tex",
    "gettext": "po pot",
}
_NAMES = {
    "python": "sconstruct sconscript",
    "ruby": "rakefile gemfile guardfile podfile vagrantfile brewfile fastfile",
    "shell": ".bashrc .bash_profile .zshrc .profile pkgbuild",
    "toml": "pipfile",
    "yaml": ".clang-format .clang-tidy",
    "json": ".babelrc .eslintrc .prettierrc",
    "ini": ".editorconfig .flake8 .coveragerc .pylintrc pylintrc .gitmodules",
    "make": "makefile gnumakefile makefile.am makefile.in",
    "cmake": "cmakelists.txt",
    "docker": "dockerfile containerfile",
    "groovy": "jenkinsfile",
}
_INTERPRETERS = {
    "python": "python pypy uv",
    "javascript": "node nodejs bun",
    "typescript": "deno ts-node tsx",
    "ruby": "ruby jruby",
    "php": "php",
    "shell": "sh bash zsh ksh dash ash",
    "scala": "scala",
    "swift": "swift",
    "perl": "perl",
    "lua": "lua",
}


def _inverted(table: dict[str, str]) -> dict[str, str]:
    return {word: language for language, words in table.items() for word in words.split()}


_BY_EXTENSION, _BY_NAME, _BY_INTERPRETER = _inverted(_EXTENSIONS), _inverted(_NAMES), _inverted(_INTERPRETERS)


def language_of(name: str, first_line: str) -> str:
    """The language of the file with this base name, or `text`.

    An outline sees the whole file, so it may refine the answer: `.h` to `cpp`, `.txt` to `rst`.
    """
    name = name.lower()
    _, dot, extension = name.rpartition(".")
    return _BY_NAME.get(name) or (dot and _BY_EXTENSION.get(extension)) or _language_of_script(first_line)


def _language_of_script(first_line: str) -> str:
    if first_line.startswith("#!"):
        for word in first_line[2:200].split():
            program = re.sub(r"[\d.]+$", "", word.rpartition("/")[2])
            if program in _BY_INTERPRETER:
                return _BY_INTERPRETER[program]
    return "php" if first_line.startswith("<?php") else "text"

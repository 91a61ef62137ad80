"""Shell scripts. The files that one reads with `source` are not resolved."""

from ctxkit_indexers.languages.language import Grammar, Language

SHELL = Language(
    "shell",
    extensions="sh bash zsh",
    other_extensions="ksh",
    file_names=".bashrc .bash_profile .zshrc .profile pkgbuild",
    interpreters="sh bash zsh ksh dash ash",
    syntax=Grammar("tree_sitter_bash", ("shell",), probe="probe() { :; }"),
    line_comment="#",
)

"""Languages that have a grammar, but whose imports are not resolved."""

from ctxkit_indexers.languages.language import Formatting, Grammar, Keywords, Language

_CREATE = r"(?i)create +(?:[\w=`@%%]+ +){0,5}?(?:%s) +(?:if not exists )?([\w.\"`\[\]]+)"
_SQL_DIALECTS = Keywords(
    _CREATE % "function|procedure|proc|trigger",
    _CREATE % "table|view|type|package body|package",
    ("--", "/*"),
    (("/*", "*/"),),
)
"""The grammar lacks much of T-SQL, PL/SQL and MySQL's procedures."""

LANGUAGES = (
    Language(
        "elixir",
        extensions="ex exs",
        interpreters="elixir",
        syntax=Grammar("tree_sitter_elixir", ("elixir",), probe="def probe, do: 1", not_names=("unquote",)),
        line_comment="#",
        formatting=Formatting(verbatim_nodes=("sigil", "quoted_atom", "quoted_keyword")),
    ),
    Language(
        "sql",
        extensions="sql",
        syntax=Grammar("tree_sitter_sql", ("sql",), probe="CREATE TABLE probe (id int);", fallback=_SQL_DIALECTS),
        line_comment="--",
        formatting=Formatting(free_spacing=True, verbatim_nodes=("literal",)),
    ),
    Language(
        "terraform",
        other_extensions="tf tfvars hcl",
        syntax=Grammar("tree_sitter_hcl", ("hcl",), probe='variable "probe" {}'),
        line_comment="#",
        formatting=Formatting(verbatim_nodes=("quoted_template",)),
    ),
)

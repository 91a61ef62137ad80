"""The record that describes a language. All that ctxkit knows of one stands here, so no other module names any.

Records are plain data and load no parser. Patterns are strings, which are compiled only when they are needed.
"""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import TYPE_CHECKING, Literal, TypeAlias

from msgspec import Struct

from ctxkit_indexers.languages.project import Import, Project, Resolver

if TYPE_CHECKING:
    from tree_sitter import Node

Match: TypeAlias = "dict[str, list[Node]]"
"""The nodes that one pattern of a query captured, by the capture's name."""
NodeText: TypeAlias = "Callable[[Node], str]"
Repair = Callable[[bytes], bytes]
"""Hides from the parser what would derail it. Every name must keep its row and its offset."""


def import_as_written(match: Match, text: NodeText) -> list[Import]:
    return [Import(text(match["module"][0]).strip("\"'`"), tuple(map(text, match.get("imported", ()))))]


class Grammar(Struct, frozen=True):
    """Split with a tree-sitter grammar. Its queries mark definitions, references, imports, comments and docs."""

    module: str
    queries: tuple[str, ...]
    """Names of files in `queries/`, without `.scm`. `chunking/facts.py` lists the captures."""
    probe: str
    """A line that defines `probe`, with which `ctxkit doctor` tries the installed grammar."""
    function: str = "language"
    """The function of the module that returns the grammar."""
    prepare: tuple[Repair, ...] = ()
    """Applied to every file."""
    repairs: tuple[Repair, ...] = ()
    """Tried in turn on a file with syntax errors, and kept only if it then parses better."""
    read_import: Callable[[Match, NodeText], Iterable[Import]] = import_as_written
    """Needed where the `@module` and `@imported` captures do not tell all."""
    not_names: tuple[str, ...] = ()
    """Keywords that stand where a definition's name would."""
    joins_namespaces: bool = False
    """Whether a file's namespace clauses add up. Otherwise the first one counts."""
    last_node: "Callable[[Node], Node] | None" = None
    """Finds where a definition really ends, if the grammar lets it run on or ends it before its body."""
    fallback: "Keywords | None" = None
    """Splits the files that have syntax errors, for a language with more dialects than its grammar knows."""

    @property
    def package(self) -> str:
        return self.module.replace("_", "-")


class Embedded(Struct, frozen=True):
    """Split by the code in another language that the file holds."""

    language: "Language"
    extract: Callable[[str], str]
    """Blanks out all but that code, so that rows stay true."""
    defines: Callable[[str], str]
    """From a file's base name to the symbol that the file itself is, or to nothing."""


class Keywords(Struct, frozen=True):
    """Split without a grammar: a pattern starts a definition, and indentation ends it.

    The patterns match a line without its indentation. The group that takes part is the name.
    """

    functions: str = ""
    types: str = ""
    margins: tuple[str, ...] = ("#",)
    """What starts a comment or attribute."""
    literals: tuple[tuple[str, str], ...] = ()
    """What opens and closes a comment or string of several lines."""
    has_clauses: bool = False
    """Whether a function goes on over the later lines that start with its name. Those are never indented."""


class ConfigKeys(Struct, frozen=True):
    """Split configuration by its keys."""

    key: str
    """Matches a line without its indentation. The first group is the key."""
    has_tables: bool = False
    """Whether lines such as `[name]` group the keys."""


class Layout(Enum):
    """The ways of splitting that need no settings."""

    BLOCKS = auto()
    HASH_HEADINGS = auto()
    """Sections as in Markdown."""
    UNDERLINED_HEADINGS = auto()
    """Sections as in reStructuredText."""
    CELLS = auto()
    """The cells of a Jupyter notebook."""


class ImportRules(Struct, frozen=True):
    """How imports lead to files. Languages that share one of these are resolved together."""

    resolver: Callable[[Project], Resolver]
    manifests: tuple[str, ...] = ()
    """Glob patterns for the names of the files whose text the resolver reads."""
    implicit: bool = False
    """Whether a file can use another without naming it, so that the resolver needs its references."""
    read_manifest: Callable[[str], object] = str
    """Gives None for a text that is too broken to use."""


class Formatting(Struct, frozen=True):
    """What a formatter may change without changing the meaning.

    Memories store fingerprints that depend on this, so changing it for a language would mark their anchors as changed.
    """

    optional_semicolons: bool = False
    optional_parameter_parentheses: bool = False
    """Whether `(x) => x` is the same as `x => x`."""
    strings: Literal["verbatim", "any_quotes", "prefixed"] = "verbatim"
    """Prefixed strings also take any quotes. They may start with letters such as `f`, and adjacent ones are joined."""
    verbatim_nodes: tuple[str, ...] = ()
    """Types of node in which space matters, although their names do not mark them as literals."""
    free_spacing: bool = False
    """For a language without a grammar, whether all space outside of strings is layout."""


class Lookalike(Struct, frozen=True):
    """Another language that uses one of the same extensions, and a pattern for lines that give it away."""

    extension: str
    language: "Language"
    marker: str


class Language(Struct, frozen=True):
    """Extensions, file names and interpreters are in lower case, with spaces between them."""

    name: str
    extensions: str = ""
    """Those that mark a file as a program's code when its role is judged."""
    other_extensions: str = ""
    """Those of its other files, such as build scripts, markup and data."""
    file_names: str = ""
    interpreters: str = ""
    """Programs that a shebang may name, without a version."""
    opening: str = ""
    """What a file that has no known name or shebang may start with."""
    lookalikes: tuple[Lookalike, ...] = ()
    syntax: Grammar | Embedded | Keywords | ConfigKeys | Layout = Layout.BLOCKS
    line_comment: str = ""
    imports: ImportRules | None = None
    test_names: str = ""
    """A pattern for the whole names of its test files, besides the common `test_x` and `x_test`."""
    inline_tests: str = ""
    """A pattern for a block of tests that stands inside a source file."""
    ships_test_folders: bool = False
    """Whether a folder such as `core/test` is a package that the project ships, and not the tests of `core`."""
    folders_are_packages: bool = False
    """Whether code directly in a top folder named `doc` is a package of that name, and not documentation."""
    formatting: Formatting = Formatting()

    @property
    def suffix(self) -> str:
        """Its first extension, with the dot."""
        return "." + (self.extensions or self.other_extensions).split()[0]

    @property
    def parsed_as(self) -> str:
        """The name of the language whose grammar reads its code."""
        return self.syntax.language.name if isinstance(self.syntax, Embedded) else self.name

    @property
    def is_prose(self) -> bool:
        return self.syntax in (Layout.HASH_HEADINGS, Layout.UNDERLINED_HEADINGS)

    @property
    def has_unknown_imports(self) -> bool:
        """True of code whose imports are not resolved, so that any of its files may use any other."""
        return self.imports is None and isinstance(self.syntax, Grammar | Embedded | Keywords)

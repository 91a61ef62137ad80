"""What splitting a file produces. Lines are 1-based, ranges are inclusive, and lines end at `\\n` alone."""

from enum import IntEnum

from msgspec import Struct

from ctxkit_indexers.languages.project import Import

Lines = tuple[int, int]
NO_LINES: Lines = (0, 0)


class Kind(IntEnum):
    FUNCTION = 0
    TYPE = 1
    VALUES = 2
    """Constants, variables or fields."""
    IMPORTS = 3
    """A file's head: licence, module doc, package clause and imports."""
    STATEMENTS = 4
    SECTION = 5
    CELL = 6
    BLOCK = 7


class Unit(Struct, frozen=True, array_like=True, gc=False):
    """The smallest piece that is ranked and packed."""

    start: int
    end: int
    kind: Kind
    name: str = ""
    """Qualified within the file, with dots in every language: `Cart.total`. A section's is its heading."""
    parent: int = -1
    """The earlier unit whose signature encloses this one; for a later part of a definition, its first part."""
    part: int = 0
    """0, or the position among the pieces of a definition or section that was too long for one unit."""
    signature: Lines = NO_LINES
    doc: Lines = NO_LINES
    """The opening of the doc comment, through its first line of words."""
    defines: tuple[str, ...] = ()
    """Bare names: the definition's own, or those of the constants, fields or config keys that it holds."""
    references: tuple[str, ...] = ()
    """Bare names that it calls, instantiates, inherits or uses as types, each once."""
    bases: tuple[str, ...] = ()
    """For a type, the bare names that it extends or implements."""
    doc_lines: int = 0
    """How many of its lines are doc comment."""
    fields: Lines = NO_LINES
    """A type's first fields or variants. They are shown with its signature, unless that only encloses other code."""


class Outline(Struct, frozen=True, array_like=True, gc=False):
    """One file's units, in line order."""

    language: str
    units: tuple[Unit, ...]
    imports: tuple[Import, ...] = ()
    namespace: str = ""
    """The package or namespace that the file declares, as written."""
    problem: str = ""
    """Why the file was split as plain text although its language has a grammar."""
    lacks_grammar: bool = False
    """Whether the problem is that the grammar is not installed or does not fit."""

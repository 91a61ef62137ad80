"""One file's scopes, the names that they bind and the expressions that use them, in terms that all languages share.

Nothing here depends on another file, so it is cached by content. Records refer to each other by their positions in
the tables of `FileScopes`, and -1 means none.
"""

from enum import IntEnum
from typing import Literal

from msgspec import Struct, field

CONSTRUCTOR = "()"
"""The key under which a class binds its constructors."""


class Rules(Struct, frozen=True, gc=False):
    """How a language looks names up. Its query sets them with `#set!` on `@file`."""

    top_level: Literal["file", "folder", "namespace", "global"] = "file"
    """Who sees a file's top-level names without importing them."""
    separator: str = ""
    """What joins a module's path to the name of a module within it."""
    implicit_self: bool = False
    """Whether a method may name its class's members without `self`."""
    separate_methods: bool = False
    """Whether a call never means a variable, and nothing but a call means a method."""
    bare_modules: bool = False
    """Whether a name that nothing binds may be a module's."""
    closed: bool = False
    """Whether a name that nothing binds is surely built in."""
    open_types: bool = False
    """Whether a type may gain members that it does not declare, through extensions, mixins or smart pointers."""
    plain_libraries: bool = False
    """Whether what a library's function returns is nearly always of a library's type."""


class Op(IntEnum):
    UNKNOWN = 0
    LITERAL = 1
    """A value or type that is built in. Its operands are its type arguments, such as a list's element."""
    NAME = 2
    MEMBER = 3
    CALL = 4
    ELEMENT = 5
    GENERIC = 6
    SELF = 7
    SUPER = 8
    MODULE = 9
    EITHER = 10
    FIRST_KNOWN = 11
    DECLARED = 12
    """A function or class that is written in place. Its operand is a binding."""


class Expression(Struct, array_like=True, gc=False):
    op: Op
    operands: tuple[int, ...] = ()
    name: str = ""
    scope: int = 0
    offset: int = 0
    line: int = 0
    is_called: bool = False


class Declares(IntEnum):
    VARIABLE = 0
    ASSIGNED = 1
    """One of several assignments to a name, any of which may hold."""
    ALIAS = 2
    """Another name for its value, as an import is."""
    FUNCTION = 3
    CLASS = 4
    INTERFACE = 5
    """One that every type with its methods implements, without saying so."""
    NAMESPACE = 6
    EXTENSION = 7
    """A block that adds members to its owner."""
    TYPE_PARAMETER = 8


class Binding(Struct, array_like=True, gc=False):
    kind: Declares
    name: str
    line: int
    scope: int
    offset: int = 0
    """From where a local variable is visible."""
    type: int = -1
    """What is declared of a variable, a function's result or a type parameter's bound."""
    values: list[int] = field(default_factory=list)
    """What is assigned to a variable, or returned by a function."""
    owner: int = -1
    """The type of a member that is declared outside it."""
    inner: int = -1
    """The scope that it opens."""
    is_property: bool = False
    """Whether it is a function that is read like a field."""
    is_extension: bool = False
    """Whether it is called like a member of a type that does not declare it."""


class Scope(Struct, array_like=True, gc=False):
    parent: int
    binding: int = -1
    """The function or class that opens it."""
    names: dict[str, list[int]] = field(default_factory=dict)
    wildcards: list[int] = field(default_factory=list)
    """Expressions all of whose members are visible here."""
    bases: list[int] = field(default_factory=list)
    type_parameters: list[int] = field(default_factory=list)
    body_offset: int = 0
    """Where the list of bases ends. Names before it do not see the members."""
    rebinds_self: bool = False


class FileScopes(Struct, frozen=True, array_like=True, gc=False):
    rules: Rules = Rules()
    scopes: list[Scope] = field(default_factory=lambda: [Scope(-1)])
    """The first is the file's own."""
    bindings: list[Binding] = field(default_factory=list)
    expressions: list[Expression] = field(default_factory=list)
    uses: dict[str, list[int]] = field(default_factory=dict)
    """The expressions that end in each name."""
    declarations: dict[str, list[int]] = field(default_factory=dict)
    """The bindings of each name."""
    aliases: list[tuple[str, int]] = field(default_factory=list)
    """Each alias's name, and the expression that it stands for."""

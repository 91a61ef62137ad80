"""What a name or an expression may stand for, and the memo in which the resolver keeps its answers."""

from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeAlias

_MAX_DEPTH = 90
_MAX_STEPS = 3000
"""For one question. Answers that met a cycle are not remembered, so a tangle of cycles could take very long."""


class Symbol(NamedTuple):
    """A binding in one of the repository's files, or an instance of the class that it declares."""

    file: int
    number: int
    arguments: "tuple[Values, ...]" = ()
    """A class's type arguments."""
    is_instance: bool = False
    receiver: "Symbol | None" = None
    """For a member, the class that has it, whose type arguments fill in the member's type."""

    @property
    def plain(self) -> "Symbol":
        return Symbol(self.file, self.number)


class ModuleValue(NamedTuple):
    asker: int
    path: str
    file: int
    """-1 for a library, or for a folder that only holds modules."""


class PackageValue(NamedTuple):
    """The files that share their top-level names. `member` is one of them, and tells the language."""

    name: str
    member: int


class Outside(NamedTuple):
    """Something that the repository does not define."""

    what: str
    arguments: "tuple[Values, ...]" = ()


Value: TypeAlias = Symbol | ModuleValue | PackageValue | Outside
Values: TypeAlias = tuple[Value, ...]

UNKNOWN, LIBRARY, UNBOUND = Outside("unknown"), Outside("library"), Outside("unbound")


def is_own_module(value: Value) -> bool:
    return isinstance(value, PackageValue) or (isinstance(value, ModuleValue) and value.file >= 0)


def as_outside(value: Value) -> Outside:
    return value if isinstance(value, Outside) else LIBRARY


def symbols_in(values: Values) -> list[Symbol]:
    return [value.plain for value in values if isinstance(value, Symbol)]


def as_instance(value: Value) -> Value:
    return value._replace(is_instance=True, receiver=None) if isinstance(value, Symbol) else as_outside(value)


def with_arguments(value: Value, arguments: tuple[Values, ...]) -> Value:
    if isinstance(value, Symbol):
        return value._replace(arguments=arguments)
    return value if value == UNKNOWN else Outside("library", arguments)


class Memo:
    """For questions that lead to other questions, and at times back to themselves."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Values] = {}
        self._open: dict[Hashable, int] = {}
        self._steps, self._lowest_met = 0, _MAX_DEPTH

    def answer(self, work: Callable[..., Iterable[Value]], *arguments: Hashable) -> Values:
        """A question that leads back to itself adds nothing. An answer that lacks such a part is not kept."""
        key = (work.__name__, *arguments)
        if (known := self._known.get(key)) is not None:
            return known
        depth = len(self._open)
        self._steps = self._steps + 1 if depth else 0
        if key in self._open:
            self._lowest_met = min(self._lowest_met, self._open[key])
            return ()
        if depth >= _MAX_DEPTH or self._steps > _MAX_STEPS:
            self._lowest_met = -1
            return (UNKNOWN,)
        self._open[key], before, self._lowest_met = depth, self._lowest_met, _MAX_DEPTH
        try:
            values = tuple(dict.fromkeys(work(*arguments)))
        finally:
            del self._open[key]
        if self._lowest_met > depth:
            self._known[key] = values
        self._lowest_met = min(before, self._lowest_met if self._lowest_met < depth else _MAX_DEPTH)
        return values

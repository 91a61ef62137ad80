"""Values, numbers and names as a message spells them."""

import json
from collections.abc import Iterable, Mapping, Sequence

_LONGEST_SHOWN = 60


def counted(count: int, plural: str) -> str:
    return f"{count:,} {plural.removesuffix('s') if count == 1 else plural}"


def some_of(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def printable(text: str) -> str:
    """With escapes, so that a name from a repository can neither drive a terminal nor start a line of its own."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def show(value: object) -> str:
    """A value much as TOML spells it, on one short line."""
    if isinstance(value, Mapping):
        return "a table"
    text = printable(json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)[: _LONGEST_SHOWN + 1])
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."


def suggest(word: object, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else all of them."""
    import difflib

    choices = list(choices)
    if near := difflib.get_close_matches(str(word).lower(), choices, n=1, cutoff=0.7):
        return f"Did you mean {show(near[0])}?"
    return f"Choose from {', '.join(map(show, choices))}."

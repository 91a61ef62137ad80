"""Parse TOML that a stranger may have written."""

import re
import tomllib
from typing import Any, Generic, TypeVar

import msgspec

_MOST_KEY_PARTS = 100
_LONG_KEY = re.compile(
    rf"""(?:^|[\[{{,])[ \t]*+(?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{_MOST_KEY_PARTS}}}""",
    re.MULTILINE,
)


def loads(text: str) -> dict[str, Any]:
    """Raises ValueError or RecursionError. tomllib's time and memory grow with the square of a dotted key's length."""
    if key := _LONG_KEY.search(text):
        line = text.count("\n", 0, key.start()) + 1
        raise ValueError(f"A key has over {_MOST_KEY_PARTS} parts (at line {line})")
    return tomllib.loads(text)


# Read a stored record's version first, since the rest of it may be of a shape that is not known yet.

V = TypeVar("V", int, str)


class Versioned(msgspec.Struct, Generic[V]):
    version: V

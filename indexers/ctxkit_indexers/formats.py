"""Parse TOML and JSON with comments that a stranger may have written, and the version of a stored record."""

import json
import re
import tomllib
from typing import Any, Generic, TypeVar

import msgspec

_MOST_KEY_PARTS = 100
_LONG_KEY = re.compile(
    rf"""(?:^|[\[{{,])[ \t]*+(?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{_MOST_KEY_PARTS}}}""",
    re.MULTILINE,
)
# A string or comment that is never closed is passed over whole, and left for the parser to refuse.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")


def loads(text: str) -> dict[str, Any]:
    """Raises ValueError or RecursionError. tomllib's time and memory grow with the square of a dotted key's length."""
    if key := _LONG_KEY.search(text):
        line = text.count("\n", 0, key.start()) + 1
        raise ValueError(f"A key has over {_MOST_KEY_PARTS} parts (at line {line})")
    return tomllib.loads(text)


def load_jsonc(text: str) -> Any:
    """JSON with comments and trailing commas. An empty file is an empty object. Raises ValueError or RecursionError."""
    plain = plain_json(text)
    return json.loads(plain) if plain.strip() else {}


def plain_json(text: str) -> str:
    """Comments and trailing commas become spaces, so that offsets into the result hold for the original."""
    return _blank(_TRAILING_COMMA, blank_comments(text))


def blank_comments(text: str) -> str:
    return _blank(_COMMENT, text)


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: re.sub(r"[^\r\n]", " ", match[0]) if match[1] else match[0], text)


V = TypeVar("V", int, str)


class Versioned(msgspec.Struct, Generic[V]):
    """Read this first, since the rest of a stored record may be of a shape that is not known yet."""

    version: V

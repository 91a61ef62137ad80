"""Ways of spelling imports, names and tests that several languages have in common."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

CLASS_TESTS = r".*[a-z0-9](?:Tests?|IT)\."
"""The name of a test file, up to its extension, where files are named after classes."""


def original_name(name: "Node") -> "Node":
    """The `a` of `a as b`."""
    return name.child_by_field_name("name") or name.child_by_field_name("key") or name


def as_relative(path: str) -> str:
    return path if path.startswith(("./", "../", "/")) else f"./{path}"


def unspaced(path: str) -> str:
    return "".join(path.split())


def blank(pattern: bytes, source: bytes) -> bytes:
    """Put spaces in place of every match, keeping its line breaks. `^` and `$` match at each line."""
    return re.sub(pattern, lambda found: blanked(found[0]), source, flags=re.MULTILINE)


def blanked(text: bytes) -> bytes:
    return b"\n".join(b" " * len(line) for line in text.split(b"\n"))

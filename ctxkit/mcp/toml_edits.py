"""Change one key of a TOML text, and no other byte."""

import contextlib
import re
import tomllib
from collections.abc import Callable, Sequence
from typing import Any

import tomlkit

from ctxkit_indexers import formats


def put_toml(text: str, keys: Sequence[str], value: object, newline: str) -> str:
    if isinstance(value, dict):  # A new table goes last, where it cannot part a comment from what it describes.
        gap = "" if not text else newline if text.endswith("\n") else newline * 2
        table = f"[{'.'.join(keys)}]\n" + tomlkit.dumps({key: _inline(inner) for key, inner in value.items()})
        with contextlib.suppress(tomllib.TOMLDecodeError):  # Its parent is an inline table.
            formats.loads(appended := text + gap + table.replace("\n", newline))
            return appended
    return _edited(text, keys, lambda parent: parent.__setitem__(keys[-1], _inline(value)))


def remove_toml(text: str, keys: Sequence[str]) -> str:
    """By lines where the table has a header: tomlkit would take the next table's comments along."""
    kept, is_inside = list[str](), False
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        if re.match(_header(keys), line):
            is_inside = True
            if kept and not kept[-1].strip():
                kept.pop()
        elif line.lstrip().startswith("["):
            is_inside = False
        if not is_inside or not line.strip() or line.lstrip().startswith("#"):
            kept.append(line)
    if (without := "".join(kept)) != text:
        return without
    return _edited(text, keys, lambda parent: parent.pop(keys[-1]))


def _header(keys: Sequence[str]) -> str:
    """A pattern for the header of a table, or of one inside it."""
    name = r"\s*\.\s*".join(rf"""["']?{re.escape(key)}["']?""" for key in keys)
    return rf"[ \t]*\[\s*{name}\s*[.\]]"


def _edited(text: str, keys: Sequence[str], edit: Callable[[Any], object]) -> str:
    """tomlkit regroups tables that are out of order, so it is shown only the server's own where it can be."""
    header = _header(keys[:2])
    own = list(re.finditer(rf"^{header}.*?(?=^(?!{header})[ \t]*\[|\Z)", text, re.MULTILINE | re.DOTALL))
    start, end = own[0].span() if len(own) == 1 else (0, len(text))
    return text[:start] + _through_tomlkit(text[start:end], keys, edit) + text[end:]


def _through_tomlkit(text: str, keys: Sequence[str], edit: Callable[[Any], object]) -> str:
    is_crlf = text.count("\r\n") == text.count("\n") > 0
    source = text.replace("\r\n", "\n") if is_crlf else text
    document = tomlkit.parse(source)
    if document.as_string() != source:
        raise ValueError("its tables are in an order that editing would change")
    parent: Any = document
    for key in keys[:-1]:
        parent = parent[key]
    edit(parent)
    return document.as_string().replace("\n", "\r\n" if is_crlf else "\n")


def _inline(value: object) -> object:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(inner) for key, inner in value.items()})
    return table

"""Put a setting into the bytes of a config, or take it out. Every result is read back before it is trusted."""

import codecs
import contextlib
import functools
import json
import operator
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import tomlkit

from ctxkit_indexers import formats
from ctxkit_indexers.formats import blank_comments, load_jsonc, plain_json


class ConfigSyntax(NamedTuple):
    """Each function raises ValueError for a text that it cannot handle."""

    load: Callable[[str], Any]
    put: Callable[[str, Sequence[str], object, str], str]
    remove: Callable[[str, Sequence[str]], str]


def entry_in(data: bytes, syntax: ConfigSyntax, keys: Sequence[str]) -> dict[str, Any] | None:
    return _table_at(syntax.load(_decode(data)[1]), keys)


def with_entry(data: bytes, syntax: ConfigSyntax, keys: Sequence[str], entry: Mapping[str, Any]) -> bytes:
    """Settings that `entry` does not name stay as they are."""
    mark, before = _decode(data)
    text, newline = before, _newline_of(before)
    for path, value in _differences(_table_at(syntax.load(before), keys), entry, tuple(keys)):
        text = syntax.put(text, path, value, newline)
    after = syntax.load(text)
    _check(not _differences(_table_at(after, keys), entry, ()), syntax.load(before), after, keys)
    return mark + text.encode()


def without_setting(data: bytes, syntax: ConfigSyntax, keys: Sequence[str]) -> bytes:
    mark, before = _decode(data)
    text = syntax.remove(before, keys)
    after = syntax.load(text)
    _check(keys[-1] not in (_table_at(after, keys[:-1]) or {}), syntax.load(before), after, keys)
    return mark + text.encode()


def with_item(data: bytes, keys: Sequence[str], item: object) -> bytes:
    """Add to the end of a list in JSON, which is made if it is missing."""
    mark, before = _decode(data)
    items = items_in(data, keys)
    text = put_json(before, [*keys, len(items)], item, _newline_of(before))
    _check(items_in(text.encode(), keys) == [*items, item], load_jsonc(before), load_jsonc(text), keys)
    return mark + text.encode()


def without_item(data: bytes, keys: Sequence[str], path: Sequence[str | int]) -> bytes:
    """Remove what `path` leads to, inside the JSON list at `keys`."""
    mark, before = _decode(data)
    text, expected = remove_json(before, [*keys, *path]), items_in(data, keys)
    del functools.reduce(operator.getitem, path[:-1], cast(Any, expected))[path[-1]]
    _check(items_in(text.encode(), keys) == expected, load_jsonc(before), load_jsonc(text), keys)
    return mark + text.encode()


def items_in(data: bytes, keys: Sequence[str]) -> list[Any]:
    if not isinstance(items := (entry_in(data, JSON, keys[:-1]) or {}).get(keys[-1], []), list):
        raise ValueError(f'"{keys[-1]}" is not a list')
    return items


def _newline_of(text: str) -> str:
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def _decode(data: bytes) -> tuple[bytes, str]:
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    try:
        if b"\0" not in data:
            return mark, data[len(mark) :].decode()
    except UnicodeDecodeError:
        pass
    raise ValueError("it is not saved as UTF-8")


def _table_at(document: Any, keys: Sequence[str]) -> dict[str, Any] | None:
    if not isinstance(document, dict):
        raise ValueError("its top level is not an object")
    for key in keys:
        if key not in document:
            return None
        if not isinstance(document := document[key], dict):
            raise ValueError(f'"{key}" is not an object or a table')
    return dict(document)


def _differences(found: Any, wanted: Any, keys: tuple[str, ...]) -> list[tuple[tuple[str, ...], Any]]:
    if isinstance(found, dict) and isinstance(wanted, dict):
        return [pair for key in wanted for pair in _differences(found.get(key), wanted[key], (*keys, key))]
    return [] if found == wanted else [(keys, wanted)]


def _check(is_done: bool, before: Any, after: Any, keys: Sequence[str]) -> None:
    if not is_done or _others(before, keys) != _others(after, keys):
        raise ValueError("it is laid out so that the edit would change other settings")


def _others(table: dict[str, Any], keys: Sequence[str]) -> tuple[object, ...]:
    """Everything but the entry, in a form that can be compared."""
    if not keys:
        return ()
    return {key: value for key, value in table.items() if key != keys[0]}, _others(table.get(keys[0], {}), keys[1:])


# Change one member of a JSON text, which may have comments and trailing commas, and no other byte.
#
# Comments and trailing commas are blanked in a copy of the same length, so that the standard parser reads it and
# its offsets hold for the original.

_BETWEEN_VALUES = re.compile(r"[\s:,]*")


@dataclass(frozen=True, slots=True)
class _Member:
    key: str | int
    """In a list, its position."""
    start: int
    value_start: int
    end: int


def put_json(text: str, keys: Sequence[str | int], value: object, newline: str) -> str:
    if not plain_json(text).strip():
        text += (newline if text and not text.endswith("\n") else "") + "{}" + newline
    plain = plain_json(text)
    opening = plain.index("{")
    on_one_line = bool(load_jsonc(text)) and "\n" not in plain.strip()
    found = re.search(r'^([ \t]+)"', plain, re.MULTILINE)
    step = None if on_one_line else found[1] if found else "  "
    for depth, key in enumerate(keys):
        if not (member := _member(plain, opening, key)):
            for inner in reversed(keys[depth + 1 :]):
                value = [value] if isinstance(inner, int) else {inner: value}
            return _append(text, plain, opening, key, value, step, newline)
        opening = member.value_start
    assert member
    return text[:opening] + _spelled(value, step, newline + _indent(text, member.start)) + text[member.end :]


def remove_json(text: str, keys: Sequence[str | int]) -> str:
    plain = plain_json(text)
    opening = plain.index("{")
    for key in keys:
        member = _member(plain, opening, key)
        assert member
        opening = member.value_start
    assert member
    code = blank_comments(text)
    start, end = member.start, member.end
    previous = len(code[:start].rstrip()) - 1
    if following := re.match(r"\s*,", code[end:]):
        text = text[: end + following.end() - 1] + text[end + following.end() :]
    if re.match(r"[ \t]*\r?\n", text[end:]):
        start = len(re.sub(r"\r?\n\Z", "", text[:start].rstrip(" \t")))
    elif not following:
        start = len(text[:start].rstrip(" "))
    text = text[:start] + text[end:]
    return text[:previous] + text[previous + 1 :] if not following and code[previous] == "," else text


def _append(text: str, plain: str, opening: int, key: str | int, value: object, step: str | None, newline: str) -> str:
    members, closing = _members(plain, opening)
    last = members[-1].end if members else opening + 1
    has_comma = "," in blank_comments(text[last:closing])
    comma = "," if members and not has_comma else ""
    at, label = len(text[:closing].rstrip()), "" if isinstance(key, int) else f"{_spelled(key)}: "
    if step is None or (members and "\n" not in text[opening:closing]):
        added = f"{' ' if members else ''}{label}{_spelled(value)}"
    else:
        outer = _indent(text, opening)
        margin = newline + (_indent(text, members[-1].start) if members else outer + step)
        added = f"{margin}{label}{_spelled(value, step, margin)}{',' if has_comma else ''}"
        if line_end := re.search(r"\r?\n", text[at:closing]):
            at += line_end.start()
        else:
            added += newline + outer
    return text[:last] + comma + text[last:at] + added + text[at:]


def _members(plain: str, opening: int) -> tuple[list[_Member], int]:
    """Of an object or a list, with the offset of its closing bracket."""
    decode, members, end = json.JSONDecoder().raw_decode, list[_Member](), opening + 1
    while plain[start := _next_value(plain, end)] not in "]}":
        key, end = decode(plain, start) if plain[opening] == "{" else (len(members), start)
        value_start = _next_value(plain, end)
        end = decode(plain, value_start)[1]
        members.append(_Member(key, start, value_start, end))
    return members, start


def _member(plain: str, opening: int, key: str | int) -> _Member | None:
    found = [member for member in _members(plain, opening)[0] if member.key == key]
    if len(found) > 1:
        raise ValueError(f'"{key}" is given twice')
    return found[0] if found else None


def _next_value(plain: str, at: int) -> int:
    match = _BETWEEN_VALUES.match(plain, at)
    return match.end() if match else at


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _spelled(value: object, step: str | None = None, margin: str = "") -> str:
    is_nested = isinstance(value, dict) or (isinstance(value, list) and any(isinstance(each, dict) for each in value))
    indent = step if is_nested else None
    return json.dumps(value, ensure_ascii=False, indent=indent).replace("\n", margin)


# Change one key of a TOML text, and no other byte.


def load_toml(text: str) -> Any:
    return formats.loads(text)


def put_toml(text: str, keys: Sequence[str], value: object, newline: str) -> str:
    if isinstance(value, dict):  # A new table goes last, where it cannot part a comment from what it describes.
        gap = "" if not text else newline if text.endswith("\n") else newline * 2
        table = f"[{'.'.join(keys)}]\n" + tomlkit.dumps({key: _inline(inner) for key, inner in value.items()})
        with contextlib.suppress(tomllib.TOMLDecodeError):  # Its parent is an inline table.
            load_toml(appended := text + gap + table.replace("\n", newline))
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


JSON = ConfigSyntax(load_jsonc, put_json, remove_json)
TOML = ConfigSyntax(load_toml, put_toml, remove_toml)

"""Put a setting into the bytes of a config, or take it out. Every result is read back before it is trusted."""

import codecs
import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, cast

from ctxkit.mcp.json_edits import put_json, remove_json
from ctxkit.mcp.toml_edits import put_toml, remove_toml
from ctxkit_indexers import formats
from ctxkit_indexers.formats import load_jsonc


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


JSON = ConfigSyntax(load_jsonc, put_json, remove_json)
TOML = ConfigSyntax(formats.loads, put_toml, remove_toml)

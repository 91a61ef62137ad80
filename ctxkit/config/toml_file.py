"""Read a TOML file into a Struct, with errors that name the file, the table, the setting and the remedy."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Struct, inspect

from ctxkit_indexers import formats
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.phrases import show, suggest
from ctxkit_indexers.source import to_text, with_unix_line_ends

S = TypeVar("S", bound=Struct)
Keys = tuple[str | int, ...]

MAX_BYTES = 2_000_000


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), str(path))


def read_text(path: Path) -> str:
    """Decode as editors save. Bytes that are not UTF-8 survive as surrogates: in a comment they do no harm."""
    try:
        if not path.is_file():  # Opening a pipe would hang.
            raise UsageError(f"{path}: {'not a file' if path.exists() else 'no such file'}. Name a TOML file.")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read ({error.strerror}). Check its path and permissions.") from None
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path}: over {MAX_BYTES:,} bytes, too large for a file of settings. Name another file.")
    text = to_text(data).replace("\0", "")  # UTF-16 with no byte order mark can pass for UTF-8 with NULs in it.
    return with_unix_line_ends(text).lstrip("\ufeff").removesuffix("\x1a")


def parse_toml(text: str, source_label: str) -> dict[str, Any]:
    try:
        return formats.loads(text)
    except ValueError as error:
        raise UsageError(f"{source_label}: not valid TOML: {error}. {_syntax_remedy(text, str(error))}") from None
    except RecursionError:
        raise UsageError(f"{source_label}: its values are nested too deeply. Flatten them.") from None


def convert(data: Mapping[str, object], struct: type[S], source_label: str, *, table: tuple[str, ...] = ()) -> S:
    """`table` is where `data` stands in its file. Unknown settings are errors where the Struct forbids them."""
    try:
        return msgspec.convert(data, struct)
    except msgspec.ValidationError as error:
        fault = next(_faults(data, struct, table), f"{error}.")
        raise UsageError(f"{source_label}: {fault}") from None


def name_setting(keys: Keys) -> str:
    """`[pack] budget`, as a reader would look for it."""
    *table, last = keys
    if isinstance(last, int):
        return f"item {last + 1} of {name_setting(tuple(table))}"
    return f"{_name_table(tuple(table))} {_name_key(last)}" if table else _name_key(last)


def _name_table(keys: Keys) -> str:
    if not keys:
        return "the top level"
    dotted = ".".join(_name_key(key) for key in keys if not isinstance(key, int))
    return f"[[{dotted}]] number {keys[-1] + 1}" if isinstance(keys[-1], int) else f"[{dotted}]"


def _name_key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]{1,60}", key) else show(key)


def _syntax_remedy(text: str, error: str) -> str:
    place = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(place[1]) - 1 if place else -1]
    if "\\" in line:
        return "Write paths with / or in 'single quotes'."
    if re.search("[“”‘’\xa0]", line):
        return "Replace its curly quotes or no-break spaces with plain ones."
    if "Invalid value" in error:
        return 'Put text in "quotes", and write true and false in lower case.'
    return "Correct that line."


def _faults(value: object, annotation: Any, keys: Keys) -> Iterator[str]:
    """Descend to the innermost values that fail, since msgspec's own message leaves out the keys of a dict."""
    try:
        msgspec.convert(value, annotation)
        return
    except msgspec.ValidationError as error:
        reason = str(error)
    bare = _bare(annotation)
    origin, arguments = get_origin(bare), get_args(bare)
    if isinstance(value, Mapping) and isinstance(bare, type) and issubclass(bare, Struct):
        yield from _table_faults(value, bare, keys)
        yield f"{_name_table(keys)}: {reason.rstrip('.')}."  # From the Struct's own __post_init__.
    elif isinstance(value, Mapping) and origin in (dict, Mapping):
        for key, item in value.items():
            yield from _faults(item, arguments[1], (*keys, str(key)))
    elif isinstance(value, list | tuple) and (origin in (list, set, frozenset) or arguments[1:] == (...,)):
        for position, item in enumerate(value):
            yield from _faults(item, arguments[0], (*keys, position))
    if keys:
        expected = inspect.type_info(annotation)
        yield f"{name_setting(keys)} must be {_describe(expected)}, not {show(value)}.{_hint(value, expected)}"


def _table_faults(table: Mapping[str, object], struct: type[Struct], keys: Keys) -> Iterator[str]:
    fields = {field.encode_name: field for field in msgspec.structs.fields(struct)}
    for key, value in table.items():
        if key in fields:
            yield from _faults(value, fields[key].type, (*keys, key))
        elif struct.__struct_config__.forbid_unknown_fields:
            homes = [name for name, field in fields.items() if key in getattr(field.type, "__struct_fields__", ())]
            remedy = f"It belongs under {_name_table((*keys, homes[0]))}." if homes else suggest(key, fields)
            yield f"{_name_table(keys)} has no setting {show(key)}. {remedy}"
    for name, field in fields.items():
        if field.required and name not in table:
            yield f"{_name_table(keys)} lacks {show(name)}. Add it, as {_describe(inspect.type_info(field.type))}."


def _bare(annotation: Any) -> Any:
    """Without `Annotated` and `| None`."""
    members = [member for member in get_args(annotation) if member is not NoneType]
    origin = get_origin(annotation)
    if origin is Annotated or (origin in (Union, UnionType) and len(members) == 1):
        return _bare(members[0])
    return annotation


def _describe(expected: inspect.Type) -> str:
    match expected:
        case inspect.Metadata():
            return _describe(expected.type)
        case inspect.UnionType():
            return " or ".join(_describe(one) for one in expected.types if not isinstance(one, inspect.NoneType))
        case inspect.LiteralType(values=[only]):
            return show(only)
        case inspect.LiteralType():
            return f"one of {', '.join(map(show, expected.values))}"
        case inspect.EnumType():
            return f"one of {', '.join(show(member.value) for member in expected.cls)}"
        case inspect.BoolType():
            return "true or false"
        case inspect.IntType() | inspect.FloatType():
            bounds = {"above": expected.gt, "at least": expected.ge, "below": expected.lt, "at most": expected.le}
            limits = " and ".join(f"{word} {bound}" for word, bound in bounds.items() if bound is not None)
            noun = "a whole number" if isinstance(expected, inspect.IntType) else "a number"
            return f"{noun} ({limits})" if limits else noun
        case inspect.StrType():
            length = f" of {expected.min_length} or more characters" if expected.min_length else ""
            return f"text in quotes{length}" + (f" that matches {expected.pattern}" if expected.pattern else "")
        case inspect.CollectionType():
            return f"a list of {expected.min_length} or more items" if expected.min_length else "a list"
        case inspect.TupleType():
            return f"a list of {len(expected.item_types)} items"
        case inspect.StructType() | inspect.DictType():
            return "a table"
    return f"a {type(expected).__name__.removesuffix('Type').lower()}"


def _hint(value: object, expected: inspect.Type) -> str:
    if not isinstance(value, str) or not value:
        return ""
    match expected:
        case inspect.LiteralType(values=[int(), *_]):
            return " Write it without quotes."
        case inspect.LiteralType():
            sentence = suggest(value, map(str, expected.values))
            return f" {sentence}" if sentence.endswith("?") else ""
        case inspect.CollectionType():
            return f" Write [{show(value)}]."
        case inspect.IntType() | inspect.FloatType() | inspect.BoolType():
            return " Write it without quotes."
    return ""

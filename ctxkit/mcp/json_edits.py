"""Change one member of a JSON text, which may have comments and trailing commas, and no other byte.

Comments and trailing commas are blanked in a copy of the same length, so that the standard parser reads it and
its offsets hold for the original.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ctxkit_indexers.formats import blank_comments, load_jsonc, plain_json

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

"""Splits a Jupyter notebook by finding the lines of its JSON that hold the cells' sources."""

import json
import re
from bisect import bisect_right

from ctxkit_indexers.chunking.page import Page, indent_of, line_range
from ctxkit_indexers.chunking.records import NO_LINES, Kind, Lines, Outline, Unit

_CELLS = re.compile(r'"cells"\s*:\s*\[')
_SOURCE = re.compile(r'"(?:source|input)"\s*:\s*')
_DEFINITION = re.compile(r'\s*"(?:async )?(?:def|class) (\w+)')
_HEADING = re.compile(r'\s*"#{1,6} +([^"\\]{1,200})')
_CELL_TYPE = re.compile(r'"cell_type"\s*:\s*"(\w+)"')
_INSEPARABLE = "its cells are not on lines of their own: save it with Jupyter to index it"


def notebook_outline(language: str, page: Page) -> Outline:
    opening = next((row for row, words in enumerate(page.stripped) if _CELLS.fullmatch(words)), None)
    if opening is None:
        is_empty = any(words.rstrip(",") == '"cells": []' for words in page.stripped)
        return Outline(language, (), problem="" if is_empty else _INSEPARABLE)
    sources = _sources(page, opening)
    units: list[Unit] = []
    types = {row: found[1] for row, words in enumerate(page.stripped) if (found := _CELL_TYPE.match(words))}
    type_rows = list(types)
    for start, stop in sources:
        if start == stop:
            continue
        first = len(units)
        defines = tuple(found[1] for line in page.lines[start:stop] if (found := _DEFINITION.match(line)))
        starts = page.cut(start, stop, {row + 1: 0.0 for row in range(start, stop) if page.stripped[row] == '"\\n",'})
        above = bisect_right(type_rows, start)
        title = _HEADING if above and types[type_rows[above - 1]] == "markdown" else _DEFINITION
        for part, (row, end) in enumerate(zip(starts, [*starts[1:], stop], strict=True)):
            parent, names = (first, ()) if part else (-1, defines)
            name, signature = _title(page, row, end, title)
            units.append(Unit(row + 1, end, Kind.CELL, name, parent, part, signature, defines=names))
    return Outline(language, tuple(units), problem="" if sources else _INSEPARABLE)


def _title(page: Page, start: int, stop: int, pattern: re.Pattern[str]) -> tuple[str, Lines]:
    """The first heading or definition, and its line."""
    for row in range(start, stop):
        if found := pattern.match(page.lines[row]):
            return found[1].strip(), line_range(row, row + 1)
    return "", NO_LINES


def _sources(page: Page, opening: int) -> list[tuple[int, int]]:
    """The rows of each cell's source. Indentation tells a cell's own key from one in its outputs or metadata."""
    if opening + 2 >= len(page) or page.stripped[opening + 1] != "{":
        return []
    margin = indent_of(page.lines[opening + 2])
    if margin <= indent_of(page.lines[opening + 1]):
        return []
    sources = []
    for row in range(opening + 2, len(page)):
        words = page.stripped[row]
        if not (key := _SOURCE.match(words)) or indent_of(page.lines[row]) != margin:
            continue
        if words[key.end() :] == "[":
            stop = row + 1
            while stop < len(page) and page.stripped[stop].startswith('"') and not _SOURCE.match(page.stripped[stop]):
                stop += 1
            sources.append((row + 1, stop))
        elif (source := _whole_value(words[key.end() :])) is not None:
            sources.append((row, row + bool(source)))
    return sources


def _whole_value(text: str) -> object:
    try:
        return json.loads(text.rstrip(","))
    except (ValueError, RecursionError):
        return None

"""Splits text that has no grammar into blocks, and configuration by its tables and keys."""

import re
from itertools import pairwise

from ctxkit_indexers.chunking.page import Page, Tiling, indent_of, line_range
from ctxkit_indexers.chunking.records import Kind, Unit
from ctxkit_indexers.languages.language import ConfigKeys

_BLOCK_SIZE = 0.7
_SETTINGS_SIZE = 0.5
_LONG_ENTRY_LINES = 5
"""A top-level key with a longer value gets a block of its own."""
_TABLE = re.compile(r"""\[\[?([\w"'*.][^\[\]=]{0,200})\]\]?\s*(?:[#;].*)?""")


def block_units(page: Page) -> tuple[Unit, ...]:
    tiling = Tiling(len(page))
    for row in page.cut(page.skip_blanks(0, len(page)), len(page), page.text_seams(0, len(page)), _BLOCK_SIZE):
        tiling.add(row, Kind.BLOCK)
    return tiling.units()


def config_units(page: Page, syntax: ConfigKeys) -> tuple[Unit, ...]:
    tiling, pattern = Tiling(len(page)), re.compile(syntax.key)
    keys = {row: key[1] for row, words in enumerate(page.stripped) if (key := pattern.match(words))}
    headers = _tables(page) if syntax.has_tables else _long_entries(page, keys)
    row = 0
    for header, stop, name in headers:
        top = _top(page, header, row)
        _add_loose_keys(tiling, page, keys, row, top)
        unit = tiling.add(top, Kind.BLOCK, name, signature=line_range(header, header + 1))
        for start in page.cut(top, stop, _seams(page, keys, top, stop), _BLOCK_SIZE, header + 1)[1:]:
            tiling.add(start, Kind.BLOCK, name, unit)
        row = stop
    _add_loose_keys(tiling, page, keys, row, len(page))
    return tiling.units(keys.items())


def _tables(page: Page) -> list[tuple[int, int, str]]:
    """Each table's header row, the row after its last, and its name."""
    names = {row: table[1].strip() for row, line in enumerate(page.lines) if (table := _TABLE.fullmatch(line))}
    rows = list(names)
    return [(row, stop, names[row]) for row, stop in zip(rows, _stops(page, rows), strict=False)]


def _long_entries(page: Page, keys: dict[int, str]) -> list[tuple[int, int, str]]:
    margin = min((indent_of(page.lines[row]) for row in keys), default=0)
    rows = [row for row in keys if indent_of(page.lines[row]) == margin and not page.stripped[row].startswith("- ")]
    entries = zip(rows, _stops(page, rows), strict=False)
    return [(row, stop, keys[row]) for row, stop in entries if page.trim_blanks(row, stop) - row > _LONG_ENTRY_LINES]


def _stops(page: Page, rows: list[int]) -> list[int]:
    return [*(_top(page, row, previous + 1) for previous, row in pairwise(rows)), len(page)]


def _top(page: Page, row: int, floor: int) -> int:
    """The first of the comments directly above `row`, as far as they leave room for it in a block."""
    floor = max(floor, row - 20)
    while row > floor and page.stripped[row - 1].startswith(("#", ";", "//")):
        row -= 1
    return row


def _add_loose_keys(tiling: Tiling, page: Page, keys: dict[int, str], start: int, stop: int) -> None:
    start = page.skip_blanks(start, stop)
    if start == stop or (stop < len(page) and not tiling and page.stripped[start:stop] in (["{"], ["---"])):
        return
    starts = page.cut(start, stop, _seams(page, keys, start, stop), _SETTINGS_SIZE)
    for first, end in zip(starts, [*starts[1:], stop], strict=True):
        tiling.add(first, Kind.BLOCK, next((keys[row] for row in range(first, end) if row in keys), ""))


def _seams(page: Page, keys: dict[int, str], start: int, stop: int) -> dict[int, float]:
    """Before a key and its comments; the less it is indented, the better."""
    seams = {row: cost + 0.8 for row, cost in page.text_seams(start, stop).items()}
    for row in range(start + 1, stop):
        if row in keys or page.stripped[row] == "{":
            top = _top(page, row, start)
            seams[top] = min(indent_of(page.lines[row]) / 8, 1.0) + (0.15 if page.stripped[top - 1] else 0.0)
    return seams

"""Splits Markdown and reStructuredText into sections."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from ctxkit_indexers.chunking.page import Page, Tiling, indent_of, lines_of
from ctxkit_indexers.chunking.records import Kind, Unit

_MAX_TITLE_CHARACTERS = 200
_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]+(?=\S)")
_FENCE = re.compile(r"(?:[-*+] +|\d+[.)] +)?(`{3,}(?!.*`)|~{3,})")
_UNDERLINE = re.compile(r" {0,3}(?:={2,}|-{2,})\s*")
_ADORNMENT = re.compile(r"""([-=~^"'`#*+_:.])\1+\s*""")
_LABEL = re.compile(r"\.\. _.*:")
_RST_MARKUP = re.compile(r"^\.\. (?:[\w:-]+::|_.*:)|:[a-z]+:`|``\w|::\r?$|^([=~^-])\1{3,}\r?$", re.MULTILINE)
_COST_INSIDE_FENCE = 0.8
_COST_AFTER_INTRODUCTION = 0.4
_BONUS_AT_DIRECTIVE = 0.3
_DIRECTIVE = re.compile(r"\.\. (?:\w+:)?(?:class|\w*method|function|attribute|data|exception|option|setting)::")


class _Heading(NamedTuple):
    start: int
    row: int
    level: int
    title: str


def looks_like_rst(text: str) -> bool:
    """Whether plain text has underlined headings or directives."""
    return _RST_MARKUP.search(text) is not None and any(_rst_headings(Page(text)))


def markdown_units(page: Page) -> tuple[Unit, ...]:
    literal = _literal_rows(page)
    return _sections(page, list(_markdown_headings(page, literal)), literal)


def rst_units(page: Page) -> tuple[Unit, ...]:
    return _sections(page, list(_rst_headings(page)), set())


def _literal_rows(page: Page) -> set[int]:
    """Front matter, and the rows after the opening of a code fence or comment through its end."""
    rows: set[int] = set()
    if page.stripped[0] == "---" and "---" in page.stripped[1:]:
        rows.update(range(page.stripped.index("---", 1) + 1))
    closing = ""
    for row in range(len(rows), len(page)):
        words = page.stripped[row]
        if closing:
            rows.add(row)
            if closing in words if closing == "-->" else words.startswith(closing) and not words.strip(closing[0]):
                closing = ""
        elif fence := _FENCE.match(words[:_MAX_TITLE_CHARACTERS]):
            closing = fence[1]
        elif words.startswith("<!--") and "-->" not in words:
            closing = "-->"
    return rows


def _markdown_headings(page: Page, literal: set[int]) -> Iterator[_Heading]:
    for row, line in enumerate(page.lines):
        words = page.stripped[row]
        if row in literal or not words:
            continue
        if hashes := _HASHES.match(line):
            title = line[hashes.end() :].rstrip()
            unclosed = title.rstrip("#")
            yield _Heading(row, row, len(hashes[1]), unclosed.rstrip() if unclosed.endswith(" ") else title)
        elif (
            row + 1 < len(page)
            and _UNDERLINE.fullmatch(page.lines[row + 1])
            and (row == 0 or not page.stripped[row - 1] or row - 1 in literal)
            and not words.startswith(("- ", "* ", ">", "|", "<", "```", "~~~", "--"))
        ):
            yield _Heading(row, row, 1 if "=" in page.lines[row + 1] else 2, words)


def _rst_headings(page: Page) -> Iterator[_Heading]:
    levels: dict[tuple[str, bool], int] = {}
    floor = 0
    for row in range(len(page) - 1):
        title, underline = page.stripped[row], page.stripped[row + 1]
        if row < floor or not title or not _ADORNMENT.fullmatch(page.lines[row + 1]) or _ADORNMENT.fullmatch(title):
            continue
        overlined = row > floor and page.stripped[row - 1] == underline
        start = row - overlined
        if len(underline) < min(len(title), 4) or (start > floor and _continues(page.stripped[start - 1])):
            continue
        if not overlined and page.lines[row][0].isspace():
            continue
        for above in range(start - 1, floor - 1, -1):
            if _LABEL.fullmatch(page.lines[above].rstrip()):
                start = above
            elif page.stripped[above]:
                break
        yield _Heading(start, row, levels.setdefault((underline[0], overlined), len(levels)), title)
        floor = row + 2


def _continues(line_above: str) -> bool:
    return bool(line_above) and not line_above.startswith("..")


def _sections(page: Page, headings: list[_Heading], literal: set[int]) -> tuple[Unit, ...]:
    tiling = Tiling(len(page))
    bounds = [*(heading.start for heading in headings), len(page)]
    if (start := page.skip_blanks(0, bounds[0])) < bounds[0]:
        starts = _cut(page, start, bounds[0], literal, keep=0)
        tiling.add_parts(starts[1:], tiling.add(start, Kind.SECTION))
    enclosing = [(-1, -1)]
    for heading, stop in zip(headings, bounds[1:], strict=True):
        while enclosing[-1][0] >= heading.level:
            enclosing.pop()
        title, signature = heading.title[:_MAX_TITLE_CHARACTERS], lines_of(heading.row, heading.row + 1)
        unit = tiling.add(heading.start, Kind.SECTION, title, enclosing[-1][1], signature=signature)
        tiling.add_parts(_cut(page, heading.start, stop, literal, keep=heading.row + 2)[1:], unit)
        enclosing.append((heading.level, unit))
    return tiling.units()


def _cut(page: Page, start: int, stop: int, literal: set[int], keep: int) -> list[int]:
    if page.size(start, stop) <= 1:
        return [start]
    seams = page.text_seams(start, stop)
    for row in seams:
        if row in literal:
            seams[row] += _COST_INSIDE_FENCE
        elif _DIRECTIVE.match(page.stripped[row]):
            seams[row] -= _BONUS_AT_DIRECTIVE
        elif (page.stripped[row - 1] or page.stripped[row - 2]).endswith(":"):
            seams[row] += _COST_AFTER_INTRODUCTION
    return page.cut(start, stop, seams, keep=keep)


# Splits text without a grammar into blocks, and configuration by its tables and keys.

_BLOCK_SIZE = 0.7
_SETTINGS_SIZE = 0.5
_LONG_ENTRY_LINES = 5
"""A top-level key with a longer value gets a block of its own."""
_TABLE = re.compile(r"""\[\[?([\w"'*.][^\[\]=]{0,200})\]\]?\s*(?:[#;].*)?""")
_KEYS = {
    "toml": re.compile(r"""["']?([\w.-]{1,100})["']?\s*="""),
    "ini": re.compile(r"([\w.-]{1,100})\s*(?::|=(?!=))"),
    "properties": re.compile(r"([\w.-]{1,100})\s*[=:]"),
    "yaml": re.compile(r"""(?:- +)?["']?([\w$./@-]{1,100})["']?:(?:\s|$)"""),
    "json": re.compile(r'"([^"\\]{1,100})"\s*:'),
}


def block_units(page: Page, language: str) -> tuple[Unit, ...]:
    tiling = Tiling(len(page))
    if language not in _KEYS:
        for row in page.cut(page.skip_blanks(0, len(page)), len(page), page.text_seams(0, len(page)), _BLOCK_SIZE):
            tiling.add(row, Kind.BLOCK)
        return tiling.units()
    keys = {row: key[1] for row, words in enumerate(page.stripped) if (key := _KEYS[language].match(words))}
    headers = _tables(page) if language in ("toml", "ini") else _long_entries(page, keys)
    row = 0
    for header, stop, name in headers:
        top = _top(page, header, row)
        _add_loose_keys(tiling, page, keys, row, top)
        unit = tiling.add(top, Kind.BLOCK, name, signature=lines_of(header, header + 1))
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

"""Splits Markdown and reStructuredText into sections."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ctxkit_indexers.chunking.page import Page, Tiling, line_range
from ctxkit_indexers.chunking.records import Kind, Unit

_MAX_TITLE_CHARACTERS = 200
_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]+(?=\S)")
_FENCE = re.compile(r"(?:[-*+] +|\d+[.)] +)?(`{3,}(?!.*`)|~{3,})")
_UNDERLINE = re.compile(r" {0,3}(?:={2,}|-{2,})\s*")
_ADORNMENT = re.compile(r"""([-=~^"'`#*+_:.])\1+\s*""")
_LABEL = re.compile(r"\.\. _.*:")
_COST_INSIDE_FENCE = 0.8
_COST_AFTER_INTRODUCTION = 0.4
_BONUS_AT_DIRECTIVE = 0.3
_DIRECTIVE = re.compile(r"\.\. (?:\w+:)?(?:class|\w*method|function|attribute|data|exception|option|setting)::")


class _Heading(NamedTuple):
    start: int
    row: int
    level: int
    title: str


def has_rst_headings(page: Page) -> bool:
    return any(_rst_headings(page))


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
        title, signature = heading.title[:_MAX_TITLE_CHARACTERS], line_range(heading.row, heading.row + 1)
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

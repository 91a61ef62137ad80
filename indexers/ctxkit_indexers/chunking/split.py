"""Splits one file into units."""

import json
import re
from bisect import bisect_right

from ctxkit_indexers.chunking.code import code_units
from ctxkit_indexers.chunking.facts import Facts
from ctxkit_indexers.chunking.grammars import GRAMMARS, Unparsable, grammar_of
from ctxkit_indexers.chunking.keywords import KEYWORDS, indented_units
from ctxkit_indexers.chunking.page import Page, indent_of, lines_of
from ctxkit_indexers.chunking.records import NO_LINES, Kind, Lines, Outline, Unit
from ctxkit_indexers.chunking.repairs import parse_tolerantly
from ctxkit_indexers.chunking.text import block_units, looks_like_rst, markdown_units, rst_units
from ctxkit_indexers.languages.registry import language_of

# Finds the code in a Vue or Svelte component.

_OPENING = re.compile(r"^<script\b(?:[^>\"]|\"[^\"]{0,500}\"){0,500}>", re.MULTILINE)
_NOT_BLANK = re.compile(r"[^\n]")


def scripts_of(text: str) -> str:
    """The text with all but its top-level scripts blanked out, so that rows stay true."""
    pieces: list[str] = []
    position = 0
    while (opening := _OPENING.search(text, position)) and (end := text.find("</script>", opening.end())) >= 0:
        pieces += (_NOT_BLANK.sub(" ", text[position : opening.end()]), text[opening.end() : end])
        position = end
    return "".join(pieces) + _NOT_BLANK.sub(" ", text[position:])


# Finds the lines of a notebook's JSON that hold its cells' sources.

_CELLS = re.compile(r'"cells"\s*:\s*\[')
_SOURCE = re.compile(r'"(?:source|input)"\s*:\s*')
_DEFINITION = re.compile(r'\s*"(?:async )?(?:def|class) (\w+)')
_HEADING = re.compile(r'\s*"#{1,6} +([^"\\]{1,200})')
_CELL_TYPE = re.compile(r'"cell_type"\s*:\s*"(\w+)"')
_INSEPARABLE = "its cells are not on lines of their own: save it with Jupyter to index it"


def notebook_outline(page: Page) -> Outline:
    opening = next((row for row, words in enumerate(page.stripped) if _CELLS.fullmatch(words)), None)
    if opening is None:
        is_empty = any(words.rstrip(",") == '"cells": []' for words in page.stripped)
        return Outline("notebook", (), problem="" if is_empty else _INSEPARABLE)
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
    return Outline("notebook", tuple(units), problem="" if sources else _INSEPARABLE)


def _title(page: Page, start: int, stop: int, pattern: re.Pattern[str]) -> tuple[str, Lines]:
    """The first heading or definition, and its line."""
    for row in range(start, stop):
        if found := pattern.match(page.lines[row]):
            return found[1].strip(), lines_of(row, row + 1)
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


_COMPONENTS = ("vue", "svelte")
_CPP = re.compile(
    r"^[ \t]*(?:namespace[ \w:]*(?:\{|\r?$)|template ?<|class \w[\w ]*(?:[:{;]|\r?$)|using [\w: ]+[=;]|#include <\w+>)",
    re.MULTILINE,
)


def outline(name: str, text: str) -> Outline:
    """Split the decoded text of the file with this base name. Nothing else bears on the result."""
    page = Page(text)
    language = language_of(name, page.lines[0] if page.lines else "")
    if not any(page.stripped):
        return Outline(language, ())
    if language == "notebook":
        return notebook_outline(page)
    if language == "c" and name.lower().endswith(".h") and _CPP.search(text):
        language = "cpp"
    if language in GRAMMARS or language in _COMPONENTS:
        try:
            return _code_outline(language, text, page)
        except Unparsable as problem:
            return Outline(language, block_units(page, language), problem=str(problem))
    if language in KEYWORDS:
        return Outline(language, indented_units(page, KEYWORDS[language]))
    if language == "markdown":
        return Outline(language, markdown_units(page))
    if language == "rst" or (name.lower().endswith(".txt") and language == "text" and looks_like_rst(text)):
        return Outline("rst", rst_units(page))
    return Outline(language, block_units(page, language))


def plain_outline(name: str, text: str, problem: str) -> Outline:
    """Without any parser. A notebook gets no units, as most of its text is outputs."""
    page = Page(text)
    language = language_of(name, page.lines[0] if page.lines else "")
    has_blocks = language != "notebook" and any(page.stripped)
    return Outline(language, block_units(page, language) if has_blocks else (), problem=problem)


def _code_outline(language: str, text: str, page: Page) -> Outline:
    parsed_as, code = ("typescript", scripts_of(text)) if language in _COMPONENTS else (language, text)
    grammar = grammar_of(parsed_as)
    source, root = parse_tolerantly(grammar, parsed_as, code)
    facts = Facts(parsed_as, source, grammar.matches(root))
    return Outline(language, code_units(page, root, facts), tuple(dict.fromkeys(facts.imports)), facts.namespace)

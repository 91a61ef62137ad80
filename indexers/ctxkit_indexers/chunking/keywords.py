"""Splits code that has no grammar: a keyword starts a definition, and indentation ends it."""

import re
from dataclasses import dataclass

from ctxkit_indexers.chunking.names import bare
from ctxkit_indexers.chunking.page import Mention, Page, Tiling, indent_of, line_range
from ctxkit_indexers.chunking.records import Kind, Unit
from ctxkit_indexers.languages.language import Keywords

_LONGEST_LINE = 400
"""The patterns see no more of a line, which bounds their time."""
_LONGEST_SIGNATURE = 12
_LONGEST_MARGIN = 100
_DEEPEST_NESTING = 20
_BLOCK_SIZE = 0.7
_BRACKET = re.compile(r"[)\]}{(]|(?i:begin|as|end)\b|\$\$")
"""Such a line belongs to the definition above though it is not indented."""
_REFERENCE = re.compile(r"(?<![\w-])[^\W\d]\w*+[?!]?(?=\()|(?<=[\w)\]][.:])[^\W\d]\w*|\b[A-Z][a-z]\w*")
_SEPARATOR = re.compile(r'::?|" "')


@dataclass(frozen=True, slots=True)
class _Definition:
    top: int
    """The first row of the comments and attributes above it."""
    row: int
    stop: int
    kind: Kind
    name: str


def indented_units(page: Page, keywords: Keywords) -> tuple[Unit, ...]:
    return _KeywordSplitter(page, keywords).units()


class _KeywordSplitter:
    def __init__(self, page: Page, keywords: Keywords) -> None:
        self._page, self._keywords = page, keywords
        kinds = ((Kind.TYPE, keywords.types), (Kind.FUNCTION, keywords.functions))
        self._patterns = [(kind, re.compile(pattern)) for kind, pattern in kinds if pattern]
        self._literal = _literal_rows(page, keywords)
        self._tiling = Tiling(len(page))
        self._defines: list[Mention] = []

    def units(self) -> tuple[Unit, ...]:
        self._add_members(0, len(self._page), "", -1, 0)
        own = set(self._defines)
        references = [
            (row, name)
            for row, words in enumerate(self._page.stripped)
            if not self._is_margin(row)
            for name in _REFERENCE.findall(words[:_LONGEST_LINE])
            if (row, name) not in own
        ]
        return self._tiling.units(self._defines, references)

    def _add_members(self, start: int, stop: int, scope: str, parent: int, depth: int) -> None:
        while found := self._next_definition(start, stop):
            self._add_gap(start, found.top, scope, parent)
            self._add_definition(found, scope, parent, depth)
            start = found.stop
        self._add_gap(start, stop, scope, parent)

    def _add_gap(self, start: int, stop: int, scope: str, parent: int) -> None:
        words = self._page.stripped
        while start < stop and (not words[start] or (self._tiling and _BRACKET.match(words[start]))):
            start += 1
        for row in self._cut(start, stop, _BLOCK_SIZE) if start < stop else ():
            self._tiling.add(row, Kind.BLOCK, scope, parent)

    def _add_definition(self, found: _Definition, scope: str, parent: int, depth: int) -> None:
        name, top, body = f"{scope}.{found.name}" if scope else found.name, found.top, self._signature_stop(found)
        if self._page.size(top, found.row) > 1:
            self._add_gap(top, found.row, name, parent)
            top = found.row
        unit = self._tiling.add(top, found.kind, name, parent, signature=line_range(found.row, body))
        self._defines.append((found.row, bare(found.name)))
        has_members = found.kind == Kind.TYPE and depth < _DEEPEST_NESTING
        member = self._next_definition(body, found.stop) if has_members else None
        self._tiling.add_parts(self._cut(top, member.top if member else found.stop, keep=body)[1:], unit)
        if member:
            self._add_members(member.top, found.stop, name, unit, depth + 1)

    def _next_definition(self, floor: int, stop: int) -> _Definition | None:
        for row in range(floor, stop):
            if opened := self._opened_at(row):
                return _Definition(self._top(row, floor), row, self._stop(row, stop, opened), *opened)
        return None

    def _opened_at(self, row: int) -> tuple[Kind, str] | None:
        if self._is_margin(row) or (self._keywords.has_clauses and indent_of(self._page.lines[row])):
            return None
        for kind, pattern in self._patterns:
            if found := pattern.match(self._page.stripped[row][:_LONGEST_LINE]):
                name = _SEPARATOR.sub(".", "".join(filter(None, found.groups())))
                return kind, re.sub(r'["`\[\]]', "", name)
        return None

    def _top(self, row: int, floor: int) -> int:
        """An attribute may run over several lines, so indented ones are passed over in search of its first."""
        page, top, indent = self._page, row, indent_of(self._page.lines[row])
        for above in range(row - 1, max(floor, row - _LONGEST_MARGIN) - 1, -1):
            if above in self._literal or (page.stripped[above] and indent_of(page.lines[above]) > indent):
                continue
            if page.stripped[above].startswith(self._keywords.margins):
                top = above
            elif not page.stripped[above].startswith((")", "]", "}")):
                break
        return top

    def _stop(self, first: int, limit: int, opened: tuple[Kind, str]) -> int:
        page, stop, indent = self._page, first + 1, indent_of(self._page.lines[first])
        clause = re.compile(rf"{re.escape(opened[1])}(?![\w'])")
        for row in range(first + 1, limit):
            words, deeper = page.stripped[row], indent_of(page.lines[row]) - indent
            if not words or (deeper <= 0 and self._is_margin(row)) or (row in self._literal and row > stop):
                continue
            is_more = _BRACKET.match(words) or (self._keywords.has_clauses and clause.match(words))
            if deeper < 0 or not (deeper or is_more or self._opened_at(row) == opened):
                break
            stop = row + 1
        return stop

    def _signature_stop(self, found: _Definition) -> int:
        """After the line that closes the parameters."""
        unclosed = 0
        for row in range(found.row, min(found.stop, found.row + _LONGEST_SIGNATURE)):
            unclosed += self._page.stripped[row].count("(") - self._page.stripped[row].count(")")
            if unclosed <= 0:
                return row + 1
        return found.row + 1

    def _is_margin(self, row: int) -> bool:
        return row in self._literal or self._page.stripped[row].startswith(self._keywords.margins)

    def _cut(self, start: int, stop: int, limit: float = 1.0, keep: int = 0) -> list[int]:
        return self._page.cut(start, stop, self._page.text_seams(start, stop), limit, keep)


def _literal_rows(page: Page, keywords: Keywords) -> set[int]:
    """The rows after the opening of a long comment or string, through its end. One that never ends is none."""
    rows: set[int] = set()
    first, closing = 0, ""
    for row, words in enumerate(page.stripped):
        if not closing:
            unclosed = (
                end for start, end in keywords.literals if start in words and end not in words.partition(start)[2]
            )
            first, closing = row + 1, next(unclosed, "")
        elif closing in words:
            rows.update(range(first, row + 1))
            closing = ""
    return rows

"""Lays a parsed file out as units: its definitions, and whatever lies between them."""

import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from itertools import takewhile

from tree_sitter import Node

from ctxkit_indexers.chunking.facts import Definition, Facts, stop_row
from ctxkit_indexers.chunking.page import Mention, Page, Tiling, line_range
from ctxkit_indexers.chunking.records import NO_LINES, Kind, Lines, Unit
from ctxkit_indexers.languages.project import LONGEST_NAME

MAX_SIGNATURE_LINES = 12
_MAX_FIELD_LINES = 20
_WHOLE_DOC_LINES = 3
_COMMENT, _ATTRIBUTE, _GAP = 1, 2, 3
_MARKUP = re.compile(r"""^[a-zA-Z]{1,2}(?=["'])|</?\w+>""")
_WORD = re.compile(r"[^\W_]")


class Margins:
    """What stands around a definition's code: the comments and attributes above it, its header and its doc."""

    def __init__(self, page: Page, facts: Facts) -> None:
        self._page = page
        self._source = facts.source
        self._roles = bytearray(len(page) + 1)
        self.doc_rows = bytearray(len(page) + 1)
        for role, nodes in ((_COMMENT, facts.comments), (_ATTRIBUTE, facts.attributes)):
            for node in nodes:
                if self._starts_line(node) and self._ends_line(node):
                    start, stop = node.start_point[0], stop_row(node)
                    self._roles[start:stop] = bytes([role]) * (stop - start)
                    if _is_detached_doc(page, start, stop):
                        self._roles[stop] = _GAP

    def is_comment(self, row: int) -> bool:
        return self._roles[row] == _COMMENT

    def is_margin(self, row: int) -> bool:
        return self._roles[row] != 0

    def top(self, row: int, floor: int) -> int:
        """The first of the comments and attributes directly above `row`."""
        top = row
        while top > floor and self._roles[top - 1]:
            top -= 1
        return self._page.skip_blanks(top, row)

    def signature(self, definition: Definition) -> Lines:
        start, stop = definition.start, definition.stop
        while start + 1 < stop and self._roles[start]:
            start += 1
        if body := definition.body:
            stop = min(stop, body.start_point[0] + (not self._starts_line(body)))
            while stop > start and (self._roles[stop - 1] or not self._page.stripped[stop - 1]):
                stop -= 1
        return line_range(start, max(start + 1, min(stop, start + MAX_SIGNATURE_LINES)))

    def doc(self, definition: Definition, top: int) -> Lines:
        """Find the definition's doc, and count all its rows as doc."""
        if definition.docstring:
            return self.doc_at(definition.docstring.start_point[0], stop_row(definition.docstring))
        start = self._roles.find(_COMMENT, top, definition.start)
        if start < 0:
            return NO_LINES
        stop = start
        while stop < definition.start and self.is_comment(stop):
            stop += 1
        return self.doc_at(start, stop)

    def doc_at(self, start: int, stop: int) -> Lines:
        self.doc_rows[start:stop] = b"\1" * (stop - start)
        if stop - start <= _WHOLE_DOC_LINES:
            return line_range(start, stop)
        for row in range(start, min(stop, start + MAX_SIGNATURE_LINES)):
            if _WORD.search(_MARKUP.sub("", self._page.stripped[row])):
                return line_range(start, row + 1)
        return line_range(start, start + 1)

    def _starts_line(self, node: Node) -> bool:
        column = node.start_point[1]
        return column < 200 and not self._source[node.start_byte - column : node.start_byte].strip()

    def _ends_line(self, node: Node) -> bool:
        rest = self._source[node.end_byte - 1 : node.end_byte + 80].partition(b"\n")[0][1:].strip()
        return not rest or rest.startswith((b"//", b"# "))


def _is_detached_doc(page: Page, start: int, stop: int) -> bool:
    """Some styles leave one blank line under `/** ... */`. At the top of a file, that is a licence."""
    return start > 0 and page.stripped[start] == "/**" and page.skip_blanks(stop, len(page)) == stop + 1 < len(page)


_COST_PER_LEVEL = 0.25
_HIGHEST_COST = 1.0
_COST_WITHOUT_BLANK = 0.12
_COST_OF_FIRST_CHILD = 0.5
"""Cutting there parts a header, such as `if x:`, from all that it governs."""


def syntax_seams(root: Node, page: Page, margins: Margins, start: int, stop: int, limit: float) -> dict[int, float]:
    """Where a syntax tree allows a cut: between statements, and inside one only if it is long."""
    seams: dict[int, float] = {}
    pending = [(root, 0.0)]
    while pending:
        node, cost = pending.pop()
        children = _children_within(node, start, stop)
        previous_stop = start + 1
        inner_cost = cost
        for position, child in enumerate(children):
            row = child.start_point[0]
            if previous_stop <= row < stop and row > node.start_point[0] and not margins.is_margin(row - 1):
                is_first = position == 0 or child.type in ("block", "body_statement", "statement_list")
                extra = _COST_OF_FIRST_CHILD if is_first else _COST_WITHOUT_BLANK if page.stripped[row - 1] else 0.0
                seams.setdefault(row, cost + extra)
                if not is_first:
                    inner_cost = min(cost + _COST_PER_LEVEL, _HIGHEST_COST)
            previous_stop = max(previous_stop, stop_row(child))
        for child in children:
            if page.size(max(child.start_point[0], start), min(stop_row(child), stop)) > limit / 2:
                pending.append((child, inner_cost))
    return seams


def _children_within(node: Node, start: int, stop: int) -> list[Node]:
    children = []
    cursor = node.walk()
    more = cursor.goto_first_child_for_point((start, 0)) is not None
    while more and (child := cursor.node) and child.start_point[0] < stop:
        if child.is_named and not child.type.startswith(("string_", "escape_", "interpolation")):
            children.append(child)
        more = cursor.goto_next_sibling()
    return children


_LONG_DOCSTRING_LINES = 12
_LONG_VALUE_LINES = 10
"""A longer value is a unit of its own, and shorter ones are grouped."""
_VALUES_SIZE = 0.5
_SMALL_CODE_SIZE = 0.2
"""So little code stays with its doc comment, however long that is."""
_SHORTEST_NESTED_LINES = 3
_LONGEST_PREAMBLE = 2.0
"""In units. Doc and attributes stay with the signature even past the usual limit, but not past this."""
_LEAD_IN_LINES = 6
_LONGEST_BREAK_IN_HEAD = 12
_CLOSER = re.compile(r"(?:[\s)\]};,(]|@?end\b|fi\b|done\b|#\s*endif\b|[A-Z]++_END_[A-Z_]++|\?>)*(?:(?://|/\*|# ).*)?")
_OPENER = re.compile(
    r".*[:{]|type \(|#\s*(?:if|el).*|(?:module|namespace) .*|[A-Z]+_[A-Z_]+|class << self|private|protected|public"
)


@dataclass(slots=True)
class _Scope:
    """The file, or a definition whose members are units."""

    definition: Definition | None
    name: str = ""
    unit: int = -1
    parts: int = 1


def _fields(definition: Definition, signature: Lines) -> Lines:
    """From a type's first field or variant to the last that stands before any method."""
    fields = list(takewhile(lambda child: child.kind == Kind.VALUES, definition.children))
    if not fields or fields[-1].stop <= signature[1]:
        return NO_LINES
    start = max(fields[0].start, signature[1])
    return line_range(start, min(fields[-1].stop, start + _MAX_FIELD_LINES))


def code_units(page: Page, facts: Facts) -> tuple[Unit, ...]:
    return _CodeSplitter(page, facts).units()


class _CodeSplitter:
    def __init__(self, page: Page, facts: Facts) -> None:
        self._page, self._root, self._facts = page, facts.root, facts
        self._margins = Margins(page, facts)
        self._tiling = Tiling(len(page))
        self._defines: list[Mention] = []
        self._value_rows = bytearray(len(page) + 1)

    def units(self) -> tuple[Unit, ...]:
        stop = len(self._page)
        members = self._members(self._facts.definitions, 0, stop, inside_function=False)
        first = members[0][0] if members else stop
        self._add_members(_Scope(None), members, self._add_file_head(first), stop)
        if not self._tiling:
            self._tiling.add(0, Kind.STATEMENTS)
        self._defines.sort(key=lambda mention: mention[0])
        return self._tiling.units(self._defines, self._facts.references, self._margins.doc_rows)

    def _members(
        self, definitions: list[Definition], floor: int, stop: int, inside_function: bool
    ) -> list[tuple[int, Definition]]:
        """Those that become units, each with its first row. The rest lend their names to the unit that holds them."""
        members = []
        for definition in self._with_overloads_joined(definitions):
            definition.stop = min(definition.stop, stop)
            length = definition.stop - definition.start
            if definition.kind == Kind.VALUES:
                stands_alone = length > _LONG_VALUE_LINES or any(
                    child.kind != Kind.VALUES and child.start > definition.start for child in definition.children
                )
            else:
                stands_alone = length >= (_SHORTEST_NESTED_LINES if inside_function else 1)
            if stands_alone and definition.start >= floor:
                members.append((self._lead_in(self._margins.top(definition.start, floor), floor), definition))
                floor = definition.stop
            else:
                self._absorb(definition, definition.start)
                if definition.kind == Kind.VALUES and length > 0:
                    self._value_rows[definition.start : definition.stop] = b"\1" * length
        return members

    def _with_overloads_joined(self, definitions: list[Definition]) -> list[Definition]:
        """A function takes in the signatures and clauses of its name that stand directly above it."""
        joined: list[Definition] = []
        for definition in definitions:
            above = joined[-1] if joined else None
            if (
                above
                and above.is_overload
                and (above.name, above.kind) == (definition.name, definition.kind)
                and self._page.skip_blanks(above.stop, definition.start) >= self._margins.top(definition.start, 0)
            ):
                joined[-1] = replace(
                    definition,
                    start=above.start,
                    body=above.body or definition.body,
                    children=above.children + definition.children,
                )
            else:
                joined.append(definition)
        return joined

    def _absorb(self, definition: Definition, row: int) -> None:
        self._defines += [(row, name) for name in definition.defines]
        for child in definition.children:
            self._absorb(child, row)

    def _lead_in(self, top: int, floor: int) -> int:
        """A banner comment or a line such as `else:` is too small for a unit, so it joins the definition below."""
        above = top - 1
        if above >= floor and _OPENER.fullmatch(self._page.stripped[above]) and not self._value_rows[above]:
            top = self._margins.top(above, floor)
        if floor == 0 or top - floor > 3 * _LEAD_IN_LINES:
            return top
        rows = [row for row in range(floor, top) if self._page.stripped[row]]
        while rows and self._is_closer(rows[0]):
            rows.pop(0)
        if 0 < len(rows) <= _LEAD_IN_LINES and all(
            self._margins.is_margin(row) or _OPENER.fullmatch(self._page.stripped[row]) for row in rows
        ):
            return rows[0]
        return top

    def _is_closer(self, row: int) -> bool:
        return not self._margins.is_margin(row) and _CLOSER.fullmatch(self._page.stripped[row]) is not None

    def _add_file_head(self, stop: int) -> int:
        """Add the licence, module doc and leading imports, and return the row after them."""
        page, doc = self._page, NO_LINES
        start = end = page.skip_blanks(0, stop)
        while end < stop and (self._margins.is_comment(end) or not page.stripped[end]):
            end += 1
        if end < stop:
            end = max(start, self._margins.top(end, start))
        if (node := self._facts.module_doc) and stop_row(node) <= stop:
            end = stop_row(node)
            doc = self._margins.doc_at(node.start_point[0], end)
        for node in sorted(self._facts.heads, key=lambda node: node.start_byte):
            row = node.start_point[0]
            between = (r for r in range(end, row) if page.stripped[r] and not self._margins.is_comment(r))
            if row >= stop or sum(1 for _ in between) > _LONGEST_BREAK_IN_HEAD:
                break
            statement = self._root.first_child_for_byte(node.start_byte) or node
            is_small = stop_row(statement) <= min(stop, row + _LONGEST_BREAK_IN_HEAD)
            end = max(end, min(stop_row(statement if is_small else node), stop))
        if end > start:
            for row in self._cut(start, end):
                self._tiling.add(row, Kind.IMPORTS, doc=doc)
        return end

    def _add_members(self, scope: _Scope, members: list[tuple[int, Definition]], row: int, stop: int) -> None:
        for top, member in members:
            self._add_gap(scope, row, top)
            self._add_definition(scope, member, top)
            row = member.stop
        self._add_gap(scope, row, stop)

    def _add_gap(self, scope: _Scope, start: int, stop: int) -> None:
        while start < stop and (not self._page.stripped[start] or (self._tiling and self._is_closer(start))):
            start += 1
        if start >= stop:
            return
        if scope.definition and scope.definition.kind != Kind.TYPE:
            starts = self._cut(start, stop)
            self._tiling.add_parts(starts, scope.unit, scope.parts)
            scope.parts += len(starts)
            return
        starts = self._cut(start, stop, _VALUES_SIZE if self._holds_values(start, stop) else 1.0)
        for row, end in zip(starts, [*starts[1:], stop], strict=True):
            kind = Kind.VALUES if scope.definition or self._holds_values(row, end) else Kind.STATEMENTS
            self._tiling.add(row, kind, scope.name, scope.unit)

    def _holds_values(self, start: int, stop: int) -> bool:
        values = others = 0
        for row in range(start, stop):
            if self._value_rows[row]:
                values += 1
            elif not (self._margins.is_margin(row) or self._is_closer(row) or self._page.stripped[row].endswith("(")):
                others += 1
        return values >= max(others, 1)

    def _add_definition(self, scope: _Scope, definition: Definition, top: int) -> None:
        page, stop = self._page, definition.stop
        name = ".".join(filter(None, (scope.name, definition.name)))[-LONGEST_NAME:]
        doc = self._margins.doc(definition, self._margins.top(definition.start, top))
        signature = self._margins.signature(definition)
        if definition.kind == Kind.VALUES:
            signature = line_range(signature[0] - 1, signature[0])
        if page.size(top, signature[1]) > _LONGEST_PREAMBLE and top < signature[0] - 1:
            for row in self._cut(top, signature[0] - 1):
                self._tiling.add(row, Kind.BLOCK, name, scope.unit, doc=doc)
            top = signature[0] - 1
        bases = tuple(dict.fromkeys(definition.bases))
        fields = _fields(definition, signature) if definition.kind == Kind.TYPE else NO_LINES
        unit = self._tiling.add(
            top, definition.kind, name, scope.unit, signature=signature, doc=doc, fields=fields, bases=bases
        )
        self._defines += [(top, defined) for defined in definition.defines]

        header_stop = max(signature[1], stop_row(definition.docstring) if definition.docstring else 0)
        is_function = definition.kind == Kind.FUNCTION
        members = []
        if is_function and page.size(definition.start, stop) <= 1:
            for child in definition.children:
                self._absorb(child, top)
        else:
            members = self._members(definition.children, header_stop, stop, is_function)
        head_stop = members[0][0] if members else stop
        starts = self._cut_head(definition, top, head_stop, keep=max(signature[1], doc[1]))
        if definition.kind == Kind.TYPE:
            self._add_rest_of_type_head(starts[1:], head_stop, unit, name)
        else:
            self._tiling.add_parts(starts[1:], unit)
        if members:
            self._add_members(_Scope(definition, name, unit, len(starts)), members, head_stop, stop)

    def _add_rest_of_type_head(self, starts: list[int], stop: int, unit: int, name: str) -> None:
        """The rest of a long docstring is parts; fields that did not fit are values."""
        first_field = self._value_rows.find(1, starts[0], stop) if starts else -1
        parts = len(starts) if first_field < 0 else bisect_right(starts, first_field) - 1
        self._tiling.add_parts(starts[:parts], unit)
        for row in starts[parts:]:
            self._tiling.add(row, Kind.VALUES, name, unit)

    def _cut_head(self, definition: Definition, start: int, stop: int, keep: int) -> list[int]:
        if self._page.size(start, min(keep, stop)) > _LONGEST_PREAMBLE:
            keep = definition.start + 1
        if self._page.size(definition.start, stop) <= _SMALL_CODE_SIZE:
            return [start]
        if docstring := definition.docstring:
            code = self._page.skip_blanks(stop_row(docstring), stop)
            if stop_row(docstring) - docstring.start_point[0] > _LONG_DOCSTRING_LINES and code < stop:
                return self._cut(start, code, keep=keep) + self._cut(code, stop)
        return self._cut(start, stop, keep=keep)

    def _cut(self, start: int, stop: int, limit: float = 1.0, keep: int = 0) -> list[int]:
        stop = self._page.trim_blanks(start, stop)
        if self._page.size(start, stop) <= limit:
            return [start]
        seams = syntax_seams(self._root, self._page, self._margins, start, stop, limit)
        return self._page.cut(start, stop, seams, limit, keep)

"""Parses a file that may be broken, by hiding what would derail the parser. Rows and names keep their places."""

import re
from contextlib import suppress
from itertools import pairwise

from tree_sitter import Node

from ctxkit_indexers.chunking.grammars import Unparsable, grammar_of
from ctxkit_indexers.languages.registry import GRAMMARS

_MERGE_MARKER = re.compile(rb"^(?:<{7} .*|\|{7}(?: .*)?|={7}|>{7} .*)\r?$", re.MULTILINE)
_LONGEST_TYPED_LINE = 300
_NOT_CODE = (b"#", b"//", b"/*", b"*")
_OPENING = re.compile(rb'[(\[{"]')
_STRING_OR_COMMENT = re.compile(rb""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|(?://|/\*|# ).*""")


def parse_tolerantly(language: str, text: str) -> tuple[bytes, Node]:
    """The source as it was parsed, and its tree. A repair is kept only if the file parses better for it."""
    grammar, record, source = grammar_of(language), GRAMMARS[language], text.encode(errors="replace")
    if b"<<<<<<< " in source:
        source = _MERGE_MARKER.sub(lambda found: b" " * len(found[0]), source)
    for repair in record.prepare:
        source = repair(source)
    root = grammar.parse(source)
    for repair in () if record.fallback else (*record.repairs, _without_half_typed_lines):
        if root.has_error and (mended := repair(source)) != source:
            with suppress(Unparsable):
                mended_root = grammar.parse(mended)
                if _damage(mended_root) < _damage(root):
                    source, root = mended, mended_root
    return source, root


def _without_half_typed_lines(source: bytes) -> bytes:
    """An unclosed bracket or quote swallows the definitions after it. Indentation gives such a line away."""
    lines = source.split(b"\n")
    rows = [row for row, line in enumerate(lines) if line.strip()]
    for row, following in pairwise(rows):
        if _OPENING.search(lines[row]) and _is_half_typed(lines[row], lines[following]):
            lines[row] = b" " * len(lines[row])
    return b"\n".join(lines)


def _is_half_typed(line: bytes, following: bytes) -> bool:
    code, next_code = line.lstrip(), following.lstrip()
    deeper = (len(following) - len(next_code)) - (len(line) - len(code))
    if deeper > 0 or len(code) > _LONGEST_TYPED_LINE or code.startswith(_NOT_CODE) or next_code.startswith(b"#"):
        return False
    if b'"""' in code or code.rstrip().endswith(b"\\"):
        return False
    code = _STRING_OR_COMMENT.sub(b"", code)
    if b'"' in code:
        return True
    if code.count(b"(") + code.count(b"[") > code.count(b")") + code.count(b"]"):
        return deeper < 0 or not next_code.startswith((b")", b"]", b"}"))
    return deeper < 0 and code.count(b"{") > code.count(b"}") and not next_code.rstrip().endswith(b":")


def _damage(root: Node) -> int:
    """How many bytes the parser could make nothing of, and how many tokens it had to invent."""
    damage, pending = 0, [root]
    while pending:
        node = pending.pop()
        if node.is_error or not node.child_count:
            damage += node.end_byte - node.start_byte + 1
        else:
            pending += (child for child in node.children if child.has_error)
    return damage if root.has_error else 0

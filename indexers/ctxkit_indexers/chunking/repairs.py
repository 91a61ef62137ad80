"""Blanks out what would derail a parser. Every name keeps its place, so rows and names stay true."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from tree_sitter import Node

from ctxkit_indexers.chunking.grammars import Grammar, Unparsable

# Blanks out the macros and conditionals that a grammar cannot read without a preprocessor. Rows and columns stay.

_PIECES = {
    b"macro": rb"_{0,2}[A-Z][A-Z0-9]*_[A-Z0-9_]+",
    b"arguments": rb"\((?:[^(){};]|\((?:[^(){};]|\([^(){};]{0,200}\)){0,200}\)){0,300}\)",
}
_DECORATIONS = re.compile(
    rb"^%(macro)b(?=[ \t]*\r?\n(?![ \t]*[\w:]+[ \t]*\())"  # Alone on a line, as in LIB_BEGIN_NAMESPACE.
    rb"|(?:(?<=class )|(?<=struct ))%(macro)b(?:\([\w\"]*\))?"
    rb"(?= +(?!final\b)\w+ *(?:final *)?(?:[:{]|\r?$))"  # class LIB_API Cart
    rb"|\b(?<!define )(?<!def )%(macro)b(?= +(?:(?:auto|void|int|bool|char|const|static|inline|explicit|friend|virtual"
    rb"|constexpr|template|struct|class|unsigned|extern|operator)\b|~|std::|[\w:]+ +[*&]*\w+\())"  # LIB_API int size()
    rb"|\bfriend(?= +constexpr\b)" % _PIECES,
    re.MULTILINE,
)
_SUSPECTS = re.compile(
    rb"^[ \t]*%(macro)b(?= +(?:%(macro)b |[\w:]+(?:[(<]|[*&]+ \w)))"  # LIB_INLINE Cart(int size)
    rb"|(?<=\bif )%(macro)b(?= \(.{0,500}(?:\) *\w|\{))"  # if LIB_CONSTEXPR (x) {
    rb"|^[ \t]*%(macro)b(?:%(arguments)b)?(?=[ \t]*\r?\n(?!\s*[{:.,)<|&+?-]))"  # LIB_PRAGMA(push), with no semicolon
    rb"|,\s*%(macro)b%(arguments)b(?=>)"  # template <class T, LIB_ENABLE_IF(x)>
    rb"|(?<=\) )%(macro)b(?:%(arguments)b)?(?= *[{;:])" % _PIECES,  # int size() LIB_NOEXCEPT {
    re.MULTILINE,
)
_CONDITIONAL = re.compile(rb"^[ \t]*#[ \t]*(if|el|endif)(?:.*\\\r?\n)*.*", re.MULTILINE)
_DEFINE = re.compile(rb"^[ \t]*#[ \t]*define(?:.*\\\r?\n)*.*", re.MULTILINE)
_BLANKS = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
_DEEPEST_CONDITIONAL = 64
"""The C standard promises no more. Each level reads its branches again."""


@dataclass(slots=True)
class _Conditional:
    first_branch: int
    later_branches: int = 0


def _blanked(text: bytes) -> bytes:
    return text.translate(_BLANKS)


def without_decorations(source: bytes) -> bytes:
    """A grammar takes these macros for types, and misreads all that follows."""
    return _DECORATIONS.sub(lambda found: _blanked(found[0]), source)


def without_suspect_macros(source: bytes) -> bytes:
    """These may be real types or calls, so this is only worth trying on a file that does not parse."""
    pieces: list[bytes] = []
    start = 0
    for define in _DEFINE.finditer(source):
        pieces += (source[start : define.start()], define[0])
        start = define.end()
    pieces.append(source[start:])
    pieces[::2] = [_SUSPECTS.sub(lambda found: _blanked(found[0]), code) for code in pieces[::2]]
    return b"".join(pieces)


def without_conditionals(source: bytes) -> bytes:
    """Branches follow one another, but where they are rival halves of one construct, only the first stays."""
    result = bytearray(source)
    enclosing: list[_Conditional] = []
    for directive in _CONDITIONAL.finditer(source):
        start, end = directive.span()
        result[start:end] = _blanked(directive[0])
        if directive[1] == b"if":
            enclosing.append(_Conditional(end))
        elif enclosing and directive[1] == b"el":
            enclosing[-1].later_branches = enclosing[-1].later_branches or start
        elif enclosing:
            ended = enclosing.pop()
            later = ended.later_branches if len(enclosing) < _DEEPEST_CONDITIONAL else 0
            if later and _is_unfinished(bytes(result[ended.first_branch : later])):
                result[later:start] = _blanked(source[later:start])
    return bytes(result)


def _is_unfinished(branch: bytes) -> bool:
    last_line = branch.rstrip().rpartition(b"\n")[2].strip()
    is_header = last_line.endswith(b")") and b"#" not in branch
    return is_header or branch.count(b"{") != branch.count(b"}") or branch.count(b"(") != branch.count(b")")


_MERGE_MARKER = re.compile(rb"^(?:<{7} .*|\|{7}(?: .*)?|={7}|>{7} .*)\r?$", re.MULTILINE)
_LONGEST_TYPED_LINE = 300
_NOT_CODE = (b"#", b"//", b"/*", b"*")
_OPENING = re.compile(rb'[(\[{"]')
_STRING_OR_COMMENT = re.compile(rb""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|(?://|/\*|# ).*""")
# The grammar loses a class's whole body if its primary constructor starts on a later line.
_LATE_CONSTRUCTOR = re.compile(
    rb"(\bclass \w+(?:<[^\n]{1,80}>)?)(\r?\n(?:[ \t]*(?://|@)[^\n]*\n){0,5}[ \t@\w]{0,80}\bconstructor)\("
)
# With an annotation above and no body, it reads as an expression.
_ANNOTATION_CLASS = re.compile(rb"\bannotation(?= class \w+[ \t]*\r?$)", re.MULTILINE)
_ACCESSOR_ANNOTATION = re.compile(rb"@\w+(?:\([^()\n]*\))?(?=\s+[gs]et\()")
_CALL_OF_GET = re.compile(rb"(?<=  )get(?=\(\w)")
_VARIANCE = re.compile(rb"(?:(?<=<)|(?<=, )|(?<=  )|(?<=\t))(?:in out|in|out)(?= [A-Z]\w*(?:[,>]| =| extends))")


def parse_tolerantly(grammar: Grammar, language: str, text: str) -> tuple[bytes, Node]:
    """The source as it was parsed, and its tree. A repair is kept only if the file parses better for it."""
    source = _without_known_traps(language, text.encode(errors="replace"))
    root = grammar.parse(source)
    for repair in (*_REPAIRS.get(language, ()), _without_half_typed_lines):
        if root.has_error and (mended := repair(source)) != source:
            with suppress(Unparsable):
                mended_root = grammar.parse(mended)
                if _damage(mended_root) < _damage(root):
                    source, root = mended, mended_root
    return source, root


def _without_known_traps(language: str, source: bytes) -> bytes:
    if b"<<<<<<< " in source:
        source = _MERGE_MARKER.sub(_blank, source)
    if language in ("c", "cpp"):
        source = without_decorations(source)
    elif language == "kotlin":
        source = _LATE_CONSTRUCTOR.sub(lambda found: found[1] + b"(" + re.sub(rb".", b" ", found[2]), source)
        source = _ANNOTATION_CLASS.sub(_blank, source)
    return source


def _without_variance(source: bytes) -> bytes:
    """TypeScript's grammar does not know the `out` of `Box<out T>`."""
    return _VARIANCE.sub(_blank, source)


def _without_misread_accessors(source: bytes) -> bytes:
    """Kotlin's grammar can lose a whole class to an annotated getter, or to a call that it takes for a getter."""
    return _ACCESSOR_ANNOTATION.sub(_blank, _CALL_OF_GET.sub(b"___", source))


def _without_half_typed_lines(source: bytes) -> bytes:
    """An unclosed bracket or quote swallows the definitions after it. Indentation gives such a line away."""
    lines = source.split(b"\n")
    rows = [row for row, line in enumerate(lines) if line.strip()]
    for row, following in pairwise(rows):
        if _is_half_typed(lines[row], lines[following]):
            lines[row] = b" " * len(lines[row])
    return b"\n".join(lines)


def _is_half_typed(line: bytes, following: bytes) -> bool:
    code, next_code = line.lstrip(), following.lstrip()
    deeper = (len(following) - len(next_code)) - (len(line) - len(code))
    if deeper > 0 or len(code) > _LONGEST_TYPED_LINE or code.startswith(_NOT_CODE) or next_code.startswith(b"#"):
        return False
    if not _OPENING.search(code) or b'"""' in code or code.rstrip().endswith(b"\\"):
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


def _blank(found: re.Match[bytes]) -> bytes:
    return b" " * len(found[0])


_REPAIRS: dict[str, tuple[Callable[[bytes], bytes], ...]] = {
    "c": (without_conditionals, without_suspect_macros),
    "cpp": (without_suspect_macros, without_conditionals),
    "csharp": (without_conditionals,),
    "kotlin": (_without_misread_accessors,),
    "swift": (without_conditionals,),
    "typescript": (_without_variance,),
    "tsx": (_without_variance,),
}

"""C, C++ and Objective-C.

A header is sought beside the file that includes it. The include path is unknown, so the next choice is the nearest
file whose path ends that way. A grammar has no preprocessor, so the repairs hide macros and conditionals from it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ctxkit_indexers.languages.language import Grammar, ImportRules, Language, Lookalike
from ctxkit_indexers.languages.plain import TEXT
from ctxkit_indexers.languages.project import Module, Nearest, Project, folder_of, folders_above, follow, name_of
from ctxkit_indexers.languages.spelling import CLASS_TESTS, blank, blanked

_INCLUDE_FOLDERS = ("", "include", "includes", "inc", "src")
_ONLY_IN_CPP = (
    r"^[ \t]*(?:namespace[ \w:]*(?:\{|\r?$)|template ?<|class \w[\w ]*(?:[:{;]|\r?$)|using [\w: ]+[=;]|#include <\w+>)"
)

_ONLY_IN_OBJECTIVE_C = r"^(?:@interface|@protocol|#import) "
_ONLY_IN_MATLAB = r"^(?:function|classdef) |^%[% ]"

_PIECES = {
    b"macro": rb"_{0,2}[A-Z][A-Z0-9]*_[A-Z0-9_]+",
    b"arguments": rb"\((?:[^(){};]|\((?:[^(){};]|\([^(){};]{0,200}\)){0,200}\)){0,300}\)",
}
# The first line of each pattern only saves time, by turning most places away before every choice is tried.
_DECORATIONS = (
    rb"\b(?=[A-Z_f])(?:"
    rb"^%(macro)b(?=[ \t]*\r?\n(?![ \t]*[\w:]+[ \t]*\())"  # Alone on a line, as in LIB_BEGIN_NAMESPACE.
    rb"|(?:(?<=class )|(?<=struct ))%(macro)b(?:\([\w\"]*\))?"
    rb"(?= +(?!final\b)\w+ *(?:final *)?(?:[:{]|\r?$))"  # class LIB_API Cart
    rb"|\b(?<!define )(?<!def )%(macro)b(?= +(?:(?:auto|void|int|bool|char|const|static|inline|explicit|friend|virtual"
    rb"|constexpr|template|struct|class|unsigned|extern|operator)\b|~|std::|[\w:]+ +[*&]*\w+\())"  # LIB_API int size()
    rb"|\bfriend(?= +constexpr\b))" % _PIECES
)
_SUSPECTS = (
    rb"(?=[A-Z_, \t])(?:"
    rb"^[ \t]*%(macro)b(?= +(?:%(macro)b |[\w:]+(?:[(<]|[*&]+ \w)))"  # LIB_INLINE Cart(int size)
    rb"|(?<=\bif )%(macro)b(?= \(.{0,500}(?:\) *\w|\{))"  # if LIB_CONSTEXPR (x) {
    rb"|^[ \t]*%(macro)b(?:%(arguments)b)?(?=[ \t]*\r?\n(?!\s*[{:.,)<|&+?-]))"  # LIB_PRAGMA(push), with no semicolon
    rb"|,\s*%(macro)b%(arguments)b(?=>)"  # template <class T, LIB_ENABLE_IF(x)>
    rb"|(?<=\) )%(macro)b(?:%(arguments)b)?(?= *[{;:]))" % _PIECES  # int size() LIB_NOEXCEPT {
)
_CONDITIONAL = rb"(?m)^[ \t]*#[ \t]*(if|el|endif)(?:.*\\\r?\n)*.*"
_DEFINE = rb"(?m)^[ \t]*#[ \t]*define(?:.*\\\r?\n)*.*"
_DEEPEST_CONDITIONAL = 64
"""The C standard promises no more. Each level reads its branches again."""


class _Resolver:
    def __init__(self, project: Project) -> None:
        self._modules = project.modules
        wanted = {name_of(_path(entry.module)) for _, file in project.own_files() for entry in file.imports}
        self._quoted, self._angled = Nearest[str](), Nearest[str]()
        for path in sorted((path for path in project.modules if name_of(path) in wanted), key=lambda p: p.count("/")):
            for folder in folders_above(path):
                ending = path[len(folder) :].lstrip("/")
                self._quoted.add(ending, path, path)
                # `<time.h>` is the system's, not `compat/win/time.h`.
                if name_of(folder) in _INCLUDE_FOLDERS or ("/" in ending and not ending.startswith("sys/")):
                    self._angled.add(ending, path, path)

    def __call__(self, path: str, module: Module) -> Iterator[str]:
        for entry in module.imports:
            header = _path(entry.module)
            if entry.module.startswith("<"):
                found = self._angled.find(header, path)
            elif (beside := follow(folder_of(path), header)) in self._modules:
                found = [beside]
            else:
                found = self._quoted.find(header.removeprefix("./"), path)
            yield from found[:1]


def _path(include: str) -> str:
    return include.strip("<>").replace("\\", "/")


@dataclass(slots=True)
class _Conditional:
    first_branch: int
    later_branches: int = 0


def without_decorations(source: bytes) -> bytes:
    """A grammar takes these macros for types, and misreads all that follows."""
    return blank(_DECORATIONS, source)


def without_suspect_macros(source: bytes) -> bytes:
    """These may be real types or calls, so this is only worth trying on a file that does not parse."""
    pieces: list[bytes] = []
    start = 0
    for define in re.finditer(_DEFINE, source):
        pieces += (source[start : define.start()], define[0])
        start = define.end()
    pieces.append(source[start:])
    pieces[::2] = [blank(_SUSPECTS, code) for code in pieces[::2]]
    return b"".join(pieces)


def without_conditionals(source: bytes) -> bytes:
    """Branches follow one another, but where they are rival halves of one construct, only the first stays."""
    result = bytearray(source)
    enclosing: list[_Conditional] = []
    for directive in re.finditer(_CONDITIONAL, source):
        start, end = directive.span()
        result[start:end] = blanked(directive[0])
        if directive[1] == b"if":
            enclosing.append(_Conditional(end))
        elif enclosing and directive[1] == b"el":
            enclosing[-1].later_branches = enclosing[-1].later_branches or start
        elif enclosing:
            ended = enclosing.pop()
            later = ended.later_branches if len(enclosing) < _DEEPEST_CONDITIONAL else 0
            if later and _is_unfinished(bytes(result[ended.first_branch : later])):
                result[later:start] = blanked(source[later:start])
    return bytes(result)


def _is_unfinished(branch: bytes) -> bool:
    last_line = branch.rstrip().rpartition(b"\n")[2].strip()
    is_header = last_line.endswith(b")") and b"#" not in branch
    return is_header or branch.count(b"{") != branch.count(b"}") or branch.count(b"(") != branch.count(b")")


def _with_plain_enums(source: bytes) -> bytes:
    """`typedef NS_ENUM(NSInteger, Size) {` becomes `enum Size {`."""
    macro = rb"typedef( +(?:NS|CF)_(?:\w+_)?(?:ENUM|OPTIONS) *\([\w ]+, *)(\w+ *)\)"
    return re.sub(macro, lambda found: b"enum   " + blanked(found[1]) + found[2] + b" ", source)


_IMPORTS = ImportRules(_Resolver)

CPP = Language(
    "cpp",
    extensions="cpp cc cxx hpp hh",
    other_extensions="c++ hxx h++ ipp tpp inl cu cuh ino",
    syntax=Grammar(
        "tree_sitter_cpp",
        ("c", "cpp"),
        probe="void probe() {}",
        prepare=(without_decorations,),
        repairs=(without_suspect_macros, without_conditionals),
    ),
    line_comment="//",
    imports=_IMPORTS,
)
OBJECTIVE_C = Language(
    "objective-c",
    extensions="m mm",
    lookalikes=(Lookalike("m", TEXT, _ONLY_IN_MATLAB),),
    syntax=Grammar(
        "tree_sitter_objc",
        ("c", "objc"),
        probe="void probe(void) {}",
        prepare=(_with_plain_enums, without_decorations),
        repairs=(without_conditionals, without_suspect_macros),
    ),
    line_comment="//",
    imports=_IMPORTS,
    test_names=CLASS_TESTS + "m",
)
C = Language(
    "c",
    extensions="c h",
    lookalikes=(Lookalike("h", CPP, _ONLY_IN_CPP), Lookalike("h", OBJECTIVE_C, _ONLY_IN_OBJECTIVE_C)),
    syntax=Grammar(
        "tree_sitter_c",
        ("c",),
        probe="void probe(void) {}",
        prepare=(without_decorations,),
        repairs=(without_conditionals, without_suspect_macros),
    ),
    line_comment="//",
    imports=_IMPORTS,
)

"""Everything that the index takes from one file's content. Pure, so it is cached and runs in any process."""

import contextlib
import hashlib
import importlib
import itertools
import json
import re
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct, msgpack, structs

from ctxkit_indexers.arrays import Floats, positions_in
from ctxkit_indexers.chunking.records import NO_LINES, Lines, Unit
from ctxkit_indexers.languages.language import Layout
from ctxkit_indexers.languages.project import Module
from ctxkit_indexers.languages.registry import LANGUAGES
from ctxkit_indexers.source.records import Skip
from ctxkit_indexers.source.screen import screen
from ctxkit_indexers.source.secrets import secret_lines
from ctxkit_indexers.source.text import BINARY, decode, encoding_of, is_surely_binary, lines_of
from ctxkit_indexers.views.embeddings import gist_of
from ctxkit_indexers.views.postings import Bags, Rows
from ctxkit_indexers.views.terms import packed_name_keys, packed_term_keys, term_keys, words_of

# Estimate token counts without a tokenizer, so that one index serves every tokenizer and builds sooner.
#
# Estimates only order the packer's choices. What goes into a pack is counted with the real tokenizer.

_SPACE, _NEWLINE, _LOWER, _UPPER, _DIGIT, _MARK, _WIDE = range(7)
_CLASS_OF = np.full(256, _MARK, np.uint8)
for _members, _class in (
    (b" \t\r", _SPACE),
    (b"\n", _NEWLINE),
    (range(ord("a"), ord("z") + 1), _LOWER),
    (range(ord("A"), ord("Z") + 1), _UPPER),
    (b"0123456789", _DIGIT),
    (range(128, 256), _WIDE),
):
    _CLASS_OF[list(_members)] = _class

# What a byte adds, by the class of the byte before it (row) and its own (column). A least-squares fit to o200k_base
# counts of source code, prose and translations.
_COST = np.array(
    [
        [0.0, 0.0, 0.32, 0.44, 1.45, 0.39, 0.0],
        [1.78, 0.0, 2.0, 0.85, 0.0, 1.34, 0.0],
        [0.5, 0.35, 0.06, 0.58, 0.58, 0.0, 0.92],
        [0.3, 0.34, 0.11, 0.1, 0.0, 0.0, 2.0],
        [0.0, 0.95, 1.79, 1.35, 0.13, 0.63, 0.53],
        [1.15, 0.0, 1.08, 1.38, 1.59, 0.19, 1.52],
        [0.65, 0.0, 1.26, 0.0, 0.0, 1.21, 0.11],
    ]
)


def tokens_before_lines(text: str) -> Floats:
    """Element `n` estimates the tokens of the first `n` lines."""
    classes = np.frombuffer(f"\n{text}\n".encode(errors="replace").translate(_CLASS_OF.data), np.uint8)
    costs = _COST.take(classes[:-1] * len(_COST) + classes[1:])
    line_starts = np.flatnonzero(classes[:-1] == _NEWLINE)
    return np.concatenate([[0], np.cumsum(np.add.reduceat(costs, line_starts))])


BROKEN_MANIFEST = "a manifest with a syntax error, so imports that need it are not resolved"
CRASHED = "crashed the parser"

_BRANCH_WORDS = words_of("if elif elsif unless for foreach while case when catch except rescue")
_BRANCH_KEYS = np.sort(np.array(term_keys(_BRANCH_WORDS), np.uint64))
_LONG_RUN = re.compile(r"""(?:\\.|[^\s"'\\]){12,}""")
_PLAIN_NAME = re.compile(r"[a-z_./-]+=?")


class Links(Struct, frozen=True, array_like=True):
    """What the import graph needs of a file."""

    module: Module
    manifest: str


class Analysis(Struct, frozen=True, array_like=True, gc=False):
    language: str
    problem: str
    lacks_grammar: bool
    secrets: tuple[int, ...]
    links: bytes
    units: bytes
    """A row of `views.units.COLUMNS` for each unit."""
    names: tuple[str, ...]
    gists: tuple[str, ...]
    body_terms: Bags
    name_terms: Bags
    defines: Bags
    references: Bags
    bases: Bags
    encoding: str


_DECODER: msgpack.Decoder[Analysis | str] = msgpack.Decoder(Analysis | str)


def digest_of(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()[:16]


def analyse(name: str, data: bytes, keep: bool = False, crashed: bool = False) -> bytes:
    """A file's analysis, or the reason to skip it, encoded for `decode_analysis`."""
    if is_surely_binary(data):
        return msgpack.encode(BINARY.reason)
    encoding = encoding_of(data)
    text = decode(data, encoding)
    if isinstance(text, Skip):
        return msgpack.encode(text.reason)
    skip = screen(name, text, keep)
    return msgpack.encode(skip.reason if skip else _analyse_text(name, text, encoding, crashed))


def decode_analysis(encoded: bytes) -> Analysis | Skip:
    decoded = _DECODER.decode(encoded)
    return Skip(decoded) if isinstance(decoded, str) else decoded


def has_grammar(language: str) -> bool:
    from ctxkit_indexers.chunking.grammars import Unparsable, grammar_of

    importlib.invalidate_caches()  # It may have been installed since this process last looked.
    try:
        grammar_of(LANGUAGES[language].parsed_as)
    except Unparsable:
        return False
    return True


def _analyse_text(name: str, text: str, encoding: str, crashed: bool) -> Analysis | str:
    from ctxkit_indexers.chunking.split import module_of, outline, plain_outline
    from ctxkit_indexers.languages.imports import is_broken_manifest, is_manifest

    shape = plain_outline(name, text, CRASHED) if crashed else outline(name, text)
    if shape.problem and not shape.units:
        return shape.problem
    secrets = secret_lines(text, name)
    lines = _searchable_lines(text, shape.language, secrets)
    hidden = frozenset(secrets)
    # A heading or a test's title is free text, so a name may hold the secret that its line does.
    names = tuple("" if hidden and secret_lines(unit.name) else unit.name for unit in shape.units)
    module = _without_secret_names(module_of(shape)) if secrets else module_of(shape)
    words = [words_of("\n".join(lines[unit.start - 1 : unit.end])) for unit in shape.units]
    bodies = Bags.counted(list(map(packed_term_keys, words)))
    return Analysis(
        language=shape.language,
        problem=shape.problem or (BROKEN_MANIFEST if is_broken_manifest(name, text) else ""),
        lacks_grammar=shape.lacks_grammar,
        secrets=secrets,
        links=msgpack.encode(Links(module, _masked(text, secrets) if is_manifest(name) else "")),
        units=_table(shape.units, Rows.of([bodies]), tokens_before_lines(text).tolist()),
        names=names,
        gists=tuple(
            gist_of(_text_of(lines, unit.signature), _text_of(lines, unit.doc), of_unit)
            for unit, of_unit in zip(shape.units, words, strict=True)
        ),
        body_terms=bodies,
        name_terms=Bags.listed([packed_term_keys(words_of(name)) for name in names]),
        defines=_name_bags(unit.defines for unit in shape.units),
        references=_name_bags(unit.references for unit in shape.units),
        bases=_name_bags(unit.bases for unit in shape.units),
        encoding=encoding,
    )


def _searchable_lines(text: str, language: str, secrets: Iterable[int]) -> list[str]:
    lines = lines_of(text)
    for line in secrets:
        lines[line - 1] = ""
    if LANGUAGES[language].syntax is Layout.CELLS:  # Its cells' lines are JSON strings, whose escapes would hide words.
        for at, raw in enumerate(lines):
            if "\\" in raw and raw.lstrip().startswith('"'):
                with contextlib.suppress(ValueError):
                    lines[at] = json.loads(raw.rstrip(", ")).encode(errors="replace").decode()
    return lines


def _without_secret_names(module: Module) -> Module:
    """An import may be a URL with a password, and a key may be a token."""
    return structs.replace(
        module,
        imports=tuple(found for found in module.imports if not secret_lines(found.module)),
        defines=tuple(name for name in module.defines if not secret_lines(name)),
    )


def _masked(manifest: str, secrets: Iterable[int]) -> str:
    """Replace words rather than lines, each with a name of its own, so that JSON and TOML still parse."""
    lines, numbers = manifest.split("\n"), itertools.count()
    for line in secrets:
        lines[line - 1] = _LONG_RUN.sub(
            lambda run: run[0] if _PLAIN_NAME.fullmatch(run[0]) else f"hidden{next(numbers)}", lines[line - 1]
        )
    return "\n".join(lines)


def _text_of(lines: list[str], span: Lines) -> str:
    return "" if span == NO_LINES else "\n".join(lines[span[0] - 1 : span[1]])


def _table(units: Sequence[Unit], terms: Rows, tokens: Sequence[float]) -> bytes:
    def cost(start: int, end: int) -> int:
        return int(tokens[end] - tokens[start - 1]) + 1 if start else 0

    is_branch = positions_in(_BRANCH_KEYS, terms.keys) >= 0
    branches = np.bincount(terms.documents[is_branch], terms.counts[is_branch], len(units)).tolist()
    rows = [
        (
            unit.start,
            unit.end,
            int(unit.kind),
            unit.part,
            at - unit.parent if unit.parent >= 0 else 0,
            *unit.signature,
            *unit.doc,
            unit.doc_lines,
            *unit.fields,
            int(branches[at]),
            cost(unit.start, unit.end),
            cost(*unit.signature) + cost(*unit.doc) + cost(*unit.fields),
        )
        for at, unit in enumerate(units)
    ]
    return np.array(rows, np.int32).tobytes()


def _name_bags(names: Iterable[tuple[str, ...]]) -> Bags:
    return Bags.listed([packed_name_keys(dict.fromkeys(of_unit)) if of_unit else b"" for of_unit in names])

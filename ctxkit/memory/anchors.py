"""Tie a memory to the code that it is about, and tell later whether that code is still the same."""

import contextlib
import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Struct, structs

from ctxkit.engine import attempts
from ctxkit.memory.fingerprints import CLOSE, OPEN, CodePiece, fingerprint_of, pieces_of
from ctxkit.pack.sources import Sources
from ctxkit.retrieve.scope import relative_path
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.phrases import show
from ctxkit_indexers.source.records import Role
from ctxkit_indexers.store.snapshot import Snapshot
from ctxkit_indexers.views.terms import term_keys, words_of

if TYPE_CHECKING:
    from ctxkit.api.repository import Repository

# What ties a memory to code, and what became of that code.

State = Literal["fresh", "moved", "changed", "gone"]


class Anchor(Struct, frozen=True, omit_defaults=True):
    """A file or symbol as it was when a memory was saved. It holds no source text, and never changes."""

    path: str
    symbol: str = ""
    """Qualified within its file, as `Cart.total`. Empty for the whole file."""
    start_line: int = 0
    end_line: int = 0
    fingerprint: str = ""
    """Of the code without its layout and comments. It starts with the version of that rule."""
    file_digest: str = ""
    size: int = 0
    """The tokens in the fingerprint, which rule out most candidates for a move at once."""
    clues: tuple[str, ...] = ()
    """The keys of its rarest search terms, by which the index finds where it went."""
    twins: tuple[str, ...] = ()
    """The places that already looked like it, and so are not where it went."""

    @property
    def place(self) -> str:
        return place_of(self.path, self.symbol)


class Checked(Struct, frozen=True):
    """An anchor's state now, and its present place. One that is gone keeps its last path and has no lines."""

    saved_as: str
    """Its place when the memory was saved."""
    state: State
    path: str
    symbol: str = ""
    start_line: int = 0
    end_line: int = 0

    @property
    def stale(self) -> bool:
        return self.state in ("changed", "gone")

    @property
    def place(self) -> str:
        return place_of(self.path, self.symbol)


def place_of(path: str, symbol: str) -> str:
    return f"{path}:{symbol}" if symbol else path


def find(repo: "Repository", text: str, named: str | Iterable[str] = ()) -> list[Anchor]:
    """Anchors for what is named (`path`, `path:Name`, `path:10-25` or `Name`), then for what the text mentions.

    A name that is unknown or ambiguous is an error. Such a mention is passed over.
    """

    names = [named] if isinstance(named, str) else list(named)

    def anchors(tree: CodeTree) -> list[Anchor]:
        places = [place for name in names for place in named_places(tree, name)]
        paths = {path for path, _ in places}
        places += [(path, symbol) for path, symbol in mentioned_places(tree, text) if symbol or path not in paths]
        return [anchor_at(tree, *place) for place in dict.fromkeys(places)]

    return on_tree(repo, anchors)


def check(repo: "Repository", anchors: Iterable[Anchor]) -> list[Checked]:
    """Each anchor's state in the files as they are now, in order. Pass many at once: a call scans the tree."""

    given = list(anchors)
    return on_tree(repo, lambda tree: [checked(tree, anchor) for anchor in given]) if given else []


# The repository at one moment, as anchors read it.

T = TypeVar("T")


class _Changed(Exception):
    """A file no longer matches the snapshot."""


@dataclass(frozen=True, slots=True)
class CodeTree:
    root: Path
    snapshot: Snapshot
    sources: Sources

    def digest(self, path: str) -> str:
        """Empty for a path that is not indexed."""
        file = self.snapshot.files.ids.get(path)
        return "" if file is None else self.snapshot.entries[file].digest.hex()

    def pieces(self, path: str) -> dict[str, CodePiece]:
        if (file := self.snapshot.files.ids.get(path)) is None:
            return {}
        if (lines := self.sources.lines(file)) is None:
            raise _Changed
        return pieces_of("\n".join([*lines, ""]), self.snapshot.entries[file].language)

    def defining(self, name: str) -> list[str]:
        """The paths that define a name's last part."""
        return list(dict.fromkeys(map(self.snapshot.path_of, self.snapshot.symbols.definitions(bare(name)))))


def bare(symbol: str) -> str:
    return symbol.rpartition(".")[2]


def on_tree(repo: "Repository", work: Callable[[CodeTree], T]) -> T:
    """Do the work on the files as they are now, and again if one changes meanwhile."""
    with repo._turn():
        for fresh, sources in attempts(repo._engine, []):
            with contextlib.suppress(_Changed):
                return work(CodeTree(repo.root, fresh.snapshot, sources))
    raise CtxkitError(f"{sources.changed[0]} kept changing while a memory's code was read. Try again.")


# Make an anchor, and find out later what became of its code.

_CLUES = 8
_MOST_FILES = 20
"""Code that the index cannot narrow down to so few files is too ordinary to be followed out of its own."""
_LEAST_TO_RENAME = 8
"""Tokens. `RETRIES = 5` is not what became of `TIMEOUT = 5`."""


def anchor_at(tree: CodeTree, path: str, symbol: str) -> Anchor:
    piece = tree.pieces(path)[symbol]
    clues = _clues(tree, piece, symbol)
    anchor = Anchor(path, symbol, *piece.lines[0], piece.fingerprint, tree.digest(path), len(piece.tokens), clues)
    return structs.replace(anchor, twins=tuple(place_of(*place) for place, _ in _lookalikes(tree, anchor)))


def follow(tree: CodeTree, anchor: Anchor) -> Checked:
    def at(state: State, path: str, symbol: str) -> Checked:
        return Checked(anchor.place, state, path, symbol, *tree.pieces(path)[symbol].lines[0])

    if piece := tree.pieces(anchor.path).get(anchor.symbol):
        return at("fresh" if piece.fingerprint == anchor.fingerprint else "changed", anchor.path, anchor.symbol)
    # A twin under another name is known by that name alone, since its file may have moved too.
    other_names = {twin.rpartition(":")[2] for twin in anchor.twins} - {anchor.symbol}
    new = {
        place: is_same
        for place, is_same in _lookalikes(tree, anchor)
        if place_of(*place) not in anchor.twins and place[1] not in other_names
    }
    if (scope := anchor.symbol.rpartition(".")[0]) and scope in tree.pieces(anchor.path):
        # Its class is still there, so a field such as `name: str` in another class is another field.
        new = {
            (path, symbol): is_same
            for (path, symbol), is_same in new.items()
            if symbol == anchor.symbol or not _is_small(tree.pieces(path)[symbol])
        }
    same = [place for place, is_same in new.items() if is_same]
    if likeliest := _likeliest(anchor, same):
        return at("moved", *likeliest)
    if len(new) == 1 and not same:
        return at("changed", *next(iter(new)))
    return Checked(anchor.place, "gone", anchor.path, anchor.symbol)


def _likeliest(anchor: Anchor, places: Sequence[tuple[str, str]]) -> tuple[str, str] | None:
    """The one whose name, and then path, is most like the anchor's. None in a tie."""
    likeness = {
        (path, symbol): [
            SequenceMatcher(None, *pair).ratio() for pair in ((symbol, anchor.symbol), (path, anchor.path))
        ]
        for path, symbol in places
    }
    best = [place for place in places if likeness[place] == max(likeness.values())]
    return best[0] if len(best) == 1 else None


def _lookalikes(tree: CodeTree, anchor: Anchor) -> Iterator[tuple[tuple[str, str], bool]]:
    """Other places with its code or its very name, and whether the code is the same."""
    for path in likely_paths(tree, anchor):
        pieces = tree.pieces(path)
        for symbol in filter(None, pieces) if anchor.symbol else pieces.keys() & {""}:
            if (path, symbol) != (anchor.path, anchor.symbol):
                is_same = _is_same(anchor, symbol, pieces[symbol])
                if is_same or (symbol and symbol == anchor.symbol):
                    yield (path, symbol), is_same


def likely_paths(tree: CodeTree, anchor: Anchor) -> list[str]:
    paths, by_clues = tree.snapshot.files.paths, []
    if anchor.clues:
        holding = tree.snapshot.bm25.file.find(np.array([int(clue, 16) for clue in anchor.clues], np.uint64)).matches
        by_clues = [paths[int(file)] for file in np.flatnonzero(np.bincount(holding.documents) == len(anchor.clues))]
    if anchor.symbol:
        by_name = tree.defining(anchor.symbol)
    else:
        by_name = [paths[file] for file in tree.snapshot.files.by_stem.get(_stem(anchor.path), ())]
    lists = (by_name, by_clues, sorted({*by_name} & {*by_clues}))
    return list(dict.fromkeys([anchor.path, *(path for found in lists if len(found) <= _MOST_FILES for path in found)]))


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def _is_same(anchor: Anchor, symbol: str, piece: CodePiece) -> bool:
    if len(piece.tokens) != anchor.size:
        return False
    if bare(symbol) != bare(anchor.symbol) and _is_small(piece):
        return False
    names = zip(reversed(symbol.split(".")), reversed(anchor.symbol.split(".")), strict=False)
    old_names = {new.encode(): old.encode() for new, old in names if new != old}
    return piece.fingerprint == anchor.fingerprint or any(
        fingerprint_of(tokens) == anchor.fingerprint for tokens in _renamed_back(piece.tokens, old_names)
    )


def _is_small(piece: CodePiece) -> bool:
    return sum(token not in (OPEN, CLOSE) for token in piece.tokens) < _LEAST_TO_RENAME


def _renamed_back(tokens: Sequence[bytes], old_names: dict[bytes, bytes]) -> Iterator[list[bytes]]:
    """Everywhere, as for a function that calls itself; then only where defined, as for one that wraps a namesake."""
    if old_names:
        yield [old_names.get(token, token) for token in tokens]
        unused = dict(old_names)
        yield [unused.pop(token, token) for token in tokens]


def _clues(tree: CodeTree, piece: CodePiece, symbol: str) -> tuple[str, ...]:
    words = words_of(b" ".join(piece.tokens).decode(errors="replace"))
    keys = np.array(sorted({*term_keys(words)} - {*term_keys(words_of(symbol))}), np.uint64)
    files = np.bincount(tree.snapshot.bm25.file.find(keys).matches.asked, minlength=len(keys))
    rarest = [at for at in np.argsort(files, kind="stable") if files[at]][:_CLUES]
    return tuple(f"{int(keys[at]):x}" for at in rarest)


# Answer for an anchor without reading a file, where that is possible.

_KNOWN: WeakKeyDictionary[Snapshot, dict[Anchor, Checked]] = WeakKeyDictionary()
"""An index keeps its snapshot until a file changes."""


def checked(tree: CodeTree, anchor: Anchor) -> Checked:
    if anchor.file_digest and tree.digest(anchor.path) == anchor.file_digest:
        return Checked(anchor.place, "fresh", anchor.path, anchor.symbol, anchor.start_line, anchor.end_line)
    known = _KNOWN.setdefault(tree.snapshot, {})
    if anchor not in known:
        known[anchor] = follow(tree, anchor)
    return known[anchor]


# The files and symbols that a caller names, or that a text mentions.

Place = tuple[str, str]

_MOST_MENTIONED = 8
_MOST_NAMESAKES = 20
_LINES = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")
_MENTION = re.compile(r"(`?)([\w$./@+-]{1,300}(?:(?:::?|#)[\w$.-]{1,200}){0,5})([`(]?)")
_LOOKS_LIKE_CODE = re.compile(r"_|[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}|\w\.\w")


def named_places(tree: CodeTree, given: str) -> list[Place]:
    """From `path`, `path:Name`, `path:10-25` or `Name`."""
    if not isinstance(given, str) or not given.strip() or "\0" in given:
        raise UsageError(
            f"an anchor is text such as shop/cart.py, shop/cart.py:total or Cart.total, not {show(given)}."
        )
    path, name = _split(tree, given.strip().removesuffix("()"))
    if path and (lines := _LINES.fullmatch(name)):
        start, end = int(lines[1]), int(lines[2] or lines[1])
        if not 1 <= start <= min(end, length := tree.pieces(path)[""].lines[0][1]):
            raise UsageError(f"{show(given)} names no line: the file has {length}. Give lines in it, or a symbol.")
        return _at_lines(tree, path, start, end)
    found = _symbols(tree, name, [path] if path else tree.defining(name)) if name else [(path, "")]
    if len(found) > 1:
        some = ", ".join(place_of(*place) for place in found[:5])
        raise UsageError(f"{show(given)} is defined in {len(found)} places. Name one, such as: {some}.")
    if not found:
        near = difflib.get_close_matches(name, tree.pieces(path) if path else tree.snapshot.files.paths, 1)
        advice = f"Did you mean {near[0]}?" if near else "Give a path from the root, a Name or path:Name."
        raise UsageError(f"no indexed file or symbol is called {show(given)}. {advice}")
    return found


def mentioned_places(tree: CodeTree, text: str) -> list[Place]:
    """Only what is written as code and has one meaning: a wrong anchor would make a true memory stale."""
    mentions = [(*_split(tree, word), is_marked) for word, is_marked in dict.fromkeys(_words(text))]
    paths = list(dict.fromkeys(path for path, _, _ in mentions if path))
    places: list[Place] = []
    for path, name, is_marked in mentions:
        if len(set(places)) >= _MOST_MENTIONED:
            break
        if path and (lines := _LINES.fullmatch(name)):
            places += _at_lines(tree, path, int(lines[1]), int(lines[2] or lines[1]))
        elif name and (path or is_marked or _LOOKS_LIKE_CODE.search(name)):
            defining = [path] if path else tree.defining(name)
            found = _symbols(tree, name, [each for each in defining if each in paths])
            if not found and len(defining) <= _MOST_NAMESAKES:
                found = _symbols(tree, name, defining)
            files = tree.snapshot.files
            found = [place for place in found if files.role[files.ids[place[0]]] == Role.SOURCE] or found
            places += found if len(found) == 1 else []
    # A file that only says where a symbol is would make the memory stale with every edit to it.
    places += [(path, "") for path in paths if all(path != other for other, _ in places)]
    return list(dict.fromkeys(places))[:_MOST_MENTIONED]


def _words(text: str) -> Iterator[tuple[str, bool]]:
    for opening, word, closing in _MENTION.findall(text):
        if word := word.rstrip(".-"):
            yield word, closing == "(" or bool(opening and closing)


def _split(tree: CodeTree, word: str) -> Place:
    """A path that the word starts with, if any, and the rest."""
    if path := _path(tree, word):
        return path, ""
    head, colon, rest = word.replace("::", ":").partition(":")
    path = _path(tree, head) if colon else ""
    return path, re.sub(r"::?|#", ".", rest if path else word)


def _path(tree: CodeTree, word: str) -> str:
    """An indexed path, or the end of only one."""
    files = tree.snapshot.files
    if "." not in word and "/" not in word:  # Makefile is a file, but test or build is likelier a word.
        return word if word in files.ids and not word.islower() else ""
    if (path := relative_path(tree.root, word)) in files.ids:
        return path
    alike = (files.paths[file] for file in files.by_stem.get(path.rpartition("/")[2].partition(".")[0], ()))
    ending = [known for known in alike if known.endswith("/" + path)]
    return ending[0] if len(ending) == 1 else ""


def _symbols(tree: CodeTree, name: str, paths: list[str]) -> list[Place]:
    """Those whose folders, file and scopes hold the name's qualifiers in order; a full name beats an ending."""
    found = []
    for path in paths:
        for symbol in tree.pieces(path):
            if symbol and bare(symbol) == bare(name):
                scopes = iter([*path.rsplit(".", 1)[0].split("/"), *symbol.split(".")[:-1]])
                if all(qualifier in scopes for qualifier in name.split(".")[:-1]):
                    found.append((path, symbol))
    return [place for place in found if place[1] == name] or found


def _at_lines(tree: CodeTree, path: str, start: int, end: int) -> list[Place]:
    """The innermost symbols on the lines, or else the file."""
    touched = [
        symbol
        for symbol, piece in tree.pieces(path).items()
        if symbol and any(first <= end and start <= last for first, last in piece.lines)
    ]
    innermost = [symbol for symbol in touched if not any(other.startswith(symbol + ".") for other in touched)]
    return [(path, symbol) for symbol in innermost or [""]]

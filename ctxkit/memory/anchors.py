"""Tie a memory to the code that it is about, and tell later whether that code is still the same."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Struct, structs

from ctxkit.engine import Engine
from ctxkit.memory.fingerprints import CLOSE, OPEN, CodePiece, hash_of
from ctxkit.memory.places import CodeTree, Place, bare, mentioned_places, named_places, place_of, read_code, stem
from ctxkit_indexers.store import Snapshot
from ctxkit_indexers.views import term_keys, words_of

State = Literal["fresh", "moved", "changed", "gone"]


_CLUES = 8
_MOST_FILES = 20
"""Code that the index cannot narrow down to so few files is too ordinary to be followed out of its own."""
_LEAST_TO_RENAME = 8
"""Tokens. `RETRIES = 5` is not what became of `TIMEOUT = 5`."""


class Anchor(Struct, frozen=True, omit_defaults=True):
    """A file or symbol as it was when a memory was saved. It holds no source text, and never changes."""

    path: str
    symbol: str = ""
    """Qualified within its file, as `Cart.total`. Empty for the whole file."""
    start_line: int = 0
    end_line: int = 0
    fingerprint: str = ""
    """Of the code without its layout and comments. It starts with the method by which it was made."""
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


def _hash(anchor: Anchor) -> str:
    return anchor.fingerprint.rpartition(":")[2]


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


def find(engine: Engine, text: str, named: str | Iterable[str] = ()) -> list[Anchor]:
    """Anchors for what is named (`path`, `path:Name`, `path:10-25` or `Name`), then for what the text mentions.

    A name that is unknown or ambiguous is an error. Such a mention is passed over.
    """

    names = [named] if isinstance(named, str) else list(named)

    def anchors(tree: CodeTree) -> list[Anchor]:
        places = [place for name in names for place in named_places(tree, name)]
        paths = {path for path, _ in places}
        places += [(path, symbol) for path, symbol in mentioned_places(tree, text) if symbol or path not in paths]
        return [_anchor_at(tree, *place) for place in dict.fromkeys(places)]

    return read_code(engine, anchors)


def check(engine: Engine, anchors: Iterable[Anchor]) -> list[Checked]:
    """Each anchor's state in the files as they are now, in order. Pass many at once: a call scans the tree."""

    given = list(anchors)
    return read_code(engine, lambda tree: [_checked(tree, anchor) for anchor in given]) if given else []


_KNOWN: WeakKeyDictionary[Snapshot, dict[Anchor, Checked]] = WeakKeyDictionary()
"""The states found so far. They hold until a file changes, when the index takes a new snapshot."""


def _checked(tree: CodeTree, anchor: Anchor) -> Checked:
    """Without reading a file, where that is possible."""
    if anchor.file_digest and tree.digest(anchor.path) == anchor.file_digest:
        return Checked(anchor.place, "fresh", anchor.path, anchor.symbol, anchor.start_line, anchor.end_line)
    known = _KNOWN.setdefault(tree.snapshot, {})
    if anchor not in known:
        known[anchor] = _follow(replace(tree, method=anchor.fingerprint.rpartition(":")[0], home=anchor.path), anchor)
    return known[anchor]


def _anchor_at(tree: CodeTree, path: str, symbol: str) -> Anchor:
    piece = tree.pieces(path)[symbol]
    clues = _clues(tree, piece, symbol)
    anchor = Anchor(path, symbol, *piece.lines[0], piece.fingerprint, tree.digest(path), len(piece.tokens), clues)
    return structs.replace(anchor, twins=tuple(place_of(*place) for place, _ in _lookalikes(tree, anchor)))


def _follow(tree: CodeTree, anchor: Anchor) -> Checked:
    def at(state: State, path: str, symbol: str) -> Checked:
        return Checked(anchor.place, state, path, symbol, *tree.pieces(path)[symbol].lines[0])

    if piece := tree.pieces(anchor.path).get(anchor.symbol):
        return at("fresh" if piece.hash == _hash(anchor) else "changed", anchor.path, anchor.symbol)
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


def _likeliest(anchor: Anchor, places: Sequence[Place]) -> Place | None:
    """The one whose name, and then path, is most like the anchor's. None in a tie."""
    likeness = {
        (path, symbol): [
            SequenceMatcher(None, *pair).ratio() for pair in ((symbol, anchor.symbol), (path, anchor.path))
        ]
        for path, symbol in places
    }
    best = [place for place in places if likeness[place] == max(likeness.values())]
    return best[0] if len(best) == 1 else None


def _lookalikes(tree: CodeTree, anchor: Anchor) -> Iterator[tuple[Place, bool]]:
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
        by_name = [paths[file] for file in tree.snapshot.files.by_stem.get(stem(anchor.path), ())]
    lists = (by_name, by_clues, sorted({*by_name} & {*by_clues}))
    return list(dict.fromkeys([anchor.path, *(path for found in lists if len(found) <= _MOST_FILES for path in found)]))


def _is_same(anchor: Anchor, symbol: str, piece: CodePiece) -> bool:
    if len(piece.tokens) != anchor.size:
        return False
    if bare(symbol) != bare(anchor.symbol) and _is_small(piece):
        return False
    names = zip(reversed(symbol.split(".")), reversed(anchor.symbol.split(".")), strict=False)
    old_names = {new.encode(): old.encode() for new, old in names if new != old}
    return piece.hash == _hash(anchor) or any(
        hash_of(tokens) == _hash(anchor) for tokens in _renamed_back(piece.tokens, old_names)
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

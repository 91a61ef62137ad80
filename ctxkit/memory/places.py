"""The files and symbols that a memory can be about, and those that a caller names or a text mentions."""

import difflib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeVar

from ctxkit.engine import Engine, Reading
from ctxkit.memory.fingerprints import VERSION, CodePiece, method_for, method_in_version_1, pieces_of
from ctxkit.pack.sources import Sources
from ctxkit.retrieve.scope import relative_path
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.notices import gather
from ctxkit_indexers.phrases import show
from ctxkit_indexers.source import Role
from ctxkit_indexers.store import Snapshot

T = TypeVar("T")

Place = tuple[str, str]
"""A path, and a symbol in that file or "" for all of it."""

_MOST_MENTIONED = 8
_MOST_NAMESAKES = 20
_LINES = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")
_MENTION = re.compile(r"(`?)([\w$./@+-]{1,300}(?:(?:::?|#)[\w$.-]{1,200}){0,5})([`(]?)")
_LOOKS_LIKE_CODE = re.compile(r"_|[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}|\w\.\w")


class _FileChanged(Exception):
    """A file no longer matches the snapshot."""


@dataclass(frozen=True, slots=True)
class CodeTree:
    """The repository at one moment, as files and the symbols in them."""

    root: Path
    snapshot: Snapshot
    sources: Sources
    method: str = ""
    """That of the fingerprint being checked, if any. Files are then read the way that it was made."""
    home: str = ""
    """The path at which that fingerprint was made."""

    def digest(self, path: str) -> str:
        """Empty for a path that is not indexed."""
        file = self.snapshot.files.ids.get(path)
        return "" if file is None else self.snapshot.entries[file].digest.hex()

    def pieces(self, path: str) -> dict[str, CodePiece]:
        if (file := self.snapshot.files.ids.get(path)) is None:
            return {}
        if (lines := self.sources.lines(file)) is None:
            raise _FileChanged(path)
        text = "\n".join([*lines, ""])
        if self.method == "1":
            return pieces_of(text, method_in_version_1(path.rpartition("/")[2], text))
        is_known = self.method.startswith(f"{VERSION}/")
        is_alike = is_known and PurePosixPath(path).suffix == PurePosixPath(self.home).suffix
        return pieces_of(text, self.method if is_alike else method_for(self.snapshot.entries[file].language))

    def defining(self, name: str) -> list[str]:
        """The paths that define a name's last part."""
        return list(dict.fromkeys(map(self.snapshot.path_of, self.snapshot.symbols.definitions(bare(name)))))


def bare(symbol: str) -> str:
    return symbol.rpartition(".")[2]


def stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def place_of(path: str, symbol: str) -> str:
    return f"{path}:{symbol}" if symbol else path


def read_code(engine: Engine, work: Callable[[CodeTree], T]) -> T:
    """Do the work on the files as they are now. A file that keeps changing is an error, lest its code seem gone."""

    def answer(reading: Reading) -> T | _FileChanged:
        try:
            return work(CodeTree(reading.root, reading.snapshot, reading.sources))
        except _FileChanged as changed:
            return changed  # The engine has seen the change too, and reads again.

    with gather():  # The index's warnings are reported by the repository's own calls.
        result = engine.read_consistently(answer)
    if isinstance(result, _FileChanged):
        raise CtxkitError(f"{result} kept changing while a memory's code was read. Try again.")
    return result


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
    alike = (files.paths[file] for file in files.by_stem.get(stem(path), ()))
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

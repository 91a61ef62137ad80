"""Choose a review's lenses from what a change touches, by the config's table of risks."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ctxkit.config.settings import LENSES, Lens
from ctxkit.engine import Engine, Reading
from ctxkit.navigate.changes import Change, Line
from ctxkit.navigate.code import Code
from ctxkit.navigate.diffs import changes_named
from ctxkit_indexers.notices import gather
from ctxkit_indexers.source import Role
from ctxkit_indexers.views import parts_of, words_of

_WORD = re.compile(r"(\w+)")
_MOVED = "renamed from "
_BINDING = r"\b(?:for|as|let|var|val|const) {0}\b|^[\w\s,<>$]*\b{0}\b[\w\s,]*(?::[^=]*)?=(?!=).*[^,]$"
"""A line that binds a variable. One that ends in a comma is likelier to pass an argument by name."""


@dataclass(frozen=True, slots=True)
class Assessment:
    lenses: tuple[Lens, ...]
    risks: Mapping[str, str]
    """Each risk that the change has, with what showed it."""
    changed_lines: int


def assess(engine: Engine, range: str | None) -> Assessment:
    with gather():  # The hand-offs report the same warnings.
        return engine.read_consistently(lambda reading: _assess(engine, reading, range))


def _assess(engine: Engine, reading: Reading, range: str | None) -> Assessment:
    code, settings = Code(engine, reading, 0), engine.config.review
    if not (changes := changes_named(code, range)[0]):
        return Assessment((), {}, 0)
    moves, changes = _without_moves(changes)
    size = sum(len(edit.lines) for change in changes for edit in change.edits)
    renamed = _renamed_names(code, changes, moves)
    if renamed is None:
        lenses, risks = set(settings.lenses), {}
        words = {change.path: _words(_texts(code, change)) for change in changes}
        words |= {new: words.get(new, set()) | _words([old, new]) for old, new in moves}
    else:
        # A framework may find a method by its name, so a risky name still counts. A file's name and the size do not.
        lenses, risks = set(settings.rename_lenses), {"rename": "only names changed"}
        words = {f"the name {old}": _words([old, new]) for old, new in renamed.items()}
    for name, risk in settings.risks.items():
        found = next((f'"{word}" in {place}' for place in words if (word := _match(risk.words, words[place]))), "")
        if renamed is None and 0 < risk.over_lines < size:
            found = f"{size:,} changed lines, which is over {risk.over_lines:,}"
        if found:
            risks[name] = found
            lenses.update(risk.lenses)
    return Assessment(tuple(lens for lens in LENSES if lens in lenses), risks, size)


def _texts(code: Code, change: Change) -> Iterator[str]:
    """The path, the changed lines and the names of the definitions around them. Prose is passed over."""
    yield change.path
    snapshot, file = code.snapshot, code.snapshot.files.ids.get(change.path)
    if file is not None and snapshot.files.role[file] == Role.DOC:
        return
    for edit in change.edits:
        yield from (line.text or "" for line in edit.lines)
        if file is not None:
            numbers = [line.number for line in edit.lines]
            yield from map(snapshot.units.name, snapshot.units_between(file, min(numbers), max(numbers)))


def _words(texts: Iterable[str]) -> set[str]:
    """`check_log_in` gives check, log, in, checklog and login. There is no stemming: `authorize` would be `author`."""
    found: set[str] = set()
    for word in set(words_of("\n".join(texts))):
        parts = parts_of(word)
        found.update(parts, map("".join, itertools.pairwise(parts)), ["".join(parts)])
    return found


def _match(patterns: Sequence[str], words: set[str]) -> str:
    for pattern in patterns:
        stem = re.sub(r"[\W_]", "", pattern.lower())
        if pattern.endswith("*"):
            matching = {word for word in words if word.startswith(stem)}
        else:
            matching = words & {stem, f"{stem}s"}
        if matching:
            return min(matching)
    return ""


def _without_moves(changes: Sequence[Change]) -> tuple[list[tuple[str, str]], list[Change]]:
    """Old and new paths, and the changes that are more than a move. Git pairs files only once they are staged."""
    moves = [
        (change.status.removeprefix(_MOVED), change.path) for change in changes if change.status.startswith(_MOVED)
    ]
    gone: dict[tuple[str | None, ...], list[str]] = {}
    for change in changes:
        if change.status == "deleted":
            gone.setdefault(_content(change), []).append(change.path)
    for change in changes:
        if change.status == "new" and (sources := gone.get(_content(change))):
            moves.append((sources.pop(), change.path))
    moved = set(itertools.chain(*moves))
    return moves, [c for c in changes if c.path not in moved or (c.status.startswith(_MOVED) and c.edits)]


def _content(change: Change) -> tuple[str | None, ...]:
    return tuple(line.text for edit in change.edits for line in edit.lines)


def _renamed_names(code: Code, changes: Sequence[Change], moves: Sequence[tuple[str, str]]) -> dict[str, str] | None:
    """The new names by their old ones, or None if the edits do more than follow renames and moves.

    `min` to `max` and `is_admin` to `is_user` are no renames: the old name must be gone, and the new one be new.
    """
    pairs: set[tuple[str, str]] = set()
    for change in changes:
        if not change.edits or change.status in ("new", "deleted"):
            return None
        for edit in change.edits:
            if len(edit.deleted) != len(edit.added):
                return None
            for old, new in zip(edit.deleted, edit.added, strict=True):
                if (swapped := _swapped_words(old, new)) is None:
                    return None
                pairs |= swapped
    of_moves = {pair for old, new in moves for pair in itertools.product(_WORD.findall(old), _WORD.findall(new))}
    names = pairs - of_moves
    known = {word for change in changes for word in _WORD.findall(change.old_text)} if names else set()
    paths, symbols = {change.path for change in changes}, code.snapshot.symbols

    def is_rename(old: str, new: str) -> bool:
        is_defined_here = any(code.snapshot.path_of(unit) in paths for unit in symbols.definitions(new))
        is_definition = is_defined_here and not len(symbols.definitions(old))
        return new not in known and (is_definition or _is_variable_renamed(code, changes, old, new))

    is_one_to_one = all(count == 1 for count in Counter(itertools.chain(*names)).values())
    return dict(sorted(names)) if is_one_to_one and all(is_rename(*pair) for pair in names) else None


def _is_variable_renamed(code: Code, changes: Sequence[Change], old: str, new: str) -> bool:
    """The index has no local variables. Each unit that has the new name must bind it, use it, and lack the old one."""
    snapshot, units = code.snapshot, list[Sequence[str]]()
    for change in changes:
        if (file := snapshot.files.ids.get(change.path)) is None:
            return False
        added = [line for edit in change.edits for line in edit.added if new in _WORD.findall(line.text or "")]
        for unit in {unit for line in added for unit in snapshot.units_between(file, line.number, line.number)}:
            units.append(code.lines(file)[snapshot.units.start[unit] - 1 : snapshot.units.end[unit]])

    def is_renamed_in(lines: Sequence[str]) -> bool:
        words = Counter(_WORD.findall("\n".join(lines)))
        is_bound = any(re.search(_BINDING.format(new), line) for line in lines if new in line)
        return is_bound and words[new] > 1 and not words[old]

    return bool(units) and all(map(is_renamed_in, units))


def _swapped_words(old: Line, new: Line) -> set[tuple[str, str]] | None:
    """None if the lines differ in anything but words."""
    if old.text is None or new.text is None:
        return None
    before, after = _WORD.split(old.text), _WORD.split(new.text)
    if before[::2] != after[::2]:
        return None
    return {pair for pair in zip(before[1::2], after[1::2], strict=True) if pair[0] != pair[1]}

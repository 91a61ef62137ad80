"""Find a task's facts in its corpus, as regions of lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from ctxkit.pack.draft import consecutive
from ctxkit_evals.records import Fact, Located, Region, Task
from ctxkit_evals.tasks.commits import is_plain_path
from ctxkit_indexers.chunking.records import NO_LINES, Unit
from ctxkit_indexers.chunking.split import outline
from ctxkit_indexers.source.text import decode, lines_of

Choices = list[tuple[Region, ...]]


class _Absent(Exception):
    """Why a fact is not in the corpus."""


def locate(task: Task, root: Path) -> list[Located]:
    """One for each fact, in order. One that is not in the corpus has no choices, and says why."""
    return [_locate(fact, _texts(root, fact.path)) for fact in task.facts]


def locate_in_text(fact: Fact, text: str) -> Located:
    """For a fact's file that is not on disk, such as an earlier version."""
    return _locate(fact, [(fact.path, text)])


def _locate(fact: Fact, texts: Iterable[tuple[str, str]]) -> Located:
    find = _by_lines if fact.lines else _by_symbol if fact.symbol else _by_text
    try:
        choices = tuple(choice for path, text in texts for choice in find(fact, path, text))
        if not choices:
            lacking = f"definition of {fact.symbol}" if fact.symbol else f"text {fact.text[:60]!r}"
            raise _Absent(f"{fact.path or 'the corpus'} has no {lacking}")
        return Located(fact, choices)
    except _Absent as absent:
        return Located(fact, (), str(absent))


def _read(root: Path, path: str) -> str:
    file = root / path
    try:
        if not (is_plain_path(path) and file.is_file() and file.resolve().is_relative_to(root.resolve())):
            raise _Absent(f"{path} is not a file of the corpus")
        text = decode(file.read_bytes())
    except OSError as error:
        raise _Absent(f"{path} cannot be read ({error.strerror})") from None
    if not isinstance(text, str):
        raise _Absent(f"{path} is not text")
    return text


def _texts(root: Path, path: str) -> Iterator[tuple[str, str]]:
    """The named file, or else every text file: also those that a provider would leave out."""
    if path:
        yield path, _read(root, path)
        return
    for found in _files(root, ""):
        try:
            yield found, _read(root, found)
        except _Absent:
            continue


def _files(folder: Path, prefix: str) -> Iterator[str]:
    for entry in sorted(folder.iterdir()):
        if entry.is_symlink() or entry.name in (".git", "node_modules"):
            continue
        if not entry.is_dir():
            yield prefix + entry.name
        elif not (entry / "pyvenv.cfg").exists():
            yield from _files(entry, f"{prefix}{entry.name}/")


def _by_lines(fact: Fact, path: str, text: str) -> Choices:
    last = len(lines_of(text))
    present = sorted({line for line in fact.lines if 1 <= line <= last})
    if not present or (fact.need == "all" and len(present) < len(set(fact.lines))):
        raise _Absent(f"{path} has {last} lines, so no line {max(set(fact.lines) - set(present))}")
    if fact.need == "any":
        return [_regions(path, [line], fact.form) for line in present]
    return [_regions(path, present, fact.form)]


def _by_text(fact: Fact, path: str, text: str) -> Choices:
    """Any run of white space matches any other."""
    lines = lines_of(text)
    choices = []
    for match in re.finditer(r"\s+".join(map(re.escape, fact.text.split())), text):
        first = text.count("\n", 0, match.start()) + 1
        choices.append(_regions(path, _filled(lines, first, first + match[0].count("\n")), "body"))
    return list(dict.fromkeys(choices))


def _by_symbol(fact: Fact, path: str, text: str) -> Choices:
    symbol = re.sub(r"::|#|->", ".", fact.symbol).removesuffix("()")
    bare = symbol.rpartition(".")[2]
    if bare not in text:
        return []
    units, lines = outline(path.rpartition("/")[2], text).units, lines_of(text)
    named = {at: name for at, unit in enumerate(units) for name in _names(unit, units) if _ends_in(name, symbol)}
    found = [at for at, name in named.items() if name == symbol] or list(named)
    found = [at for at in found if bare in units[at].defines] or found  # A type, and not a block that extends it.
    if fact.form == "body":
        found = [at for at in found if not _is_stub(at, units, lines)] or found
    choices = []
    for at in found:
        unit = units[at]
        if not _ends_in(unit.name, bare) or (unit.signature == NO_LINES and len(unit.defines) > 1):
            numbers = _among_others(unit, bare, lines)
        elif fact.form == "signature":
            first, last = (unit.start, unit.start) if unit.signature == NO_LINES else unit.signature
            numbers = _filled(lines, first, last)
        else:
            numbers = _body(at, units, lines)
        choices.append(_regions(path, numbers, fact.form))
    return [choice for choice in dict.fromkeys(choices) if choice]


def _names(unit: Unit, units: tuple[Unit, ...]) -> list[str]:
    if unit.part:
        return []
    owner = f"{units[unit.parent].name}." if unit.parent >= 0 else ""
    return [*(owner + name for name in unit.defines if not _ends_in(unit.name, name)), unit.name]


def _ends_in(name: str, ending: str) -> bool:
    return f".{name}".endswith(f".{ending}")


def _is_stub(at: int, units: tuple[Unit, ...], lines: list[str]) -> bool:
    """A prototype or an overload's declaration."""
    return all(n <= units[at].signature[1] or lines[n - 1].strip() == "..." for n in _body(at, units, lines))


def _body(at: int, units: tuple[Unit, ...], lines: list[str]) -> list[int]:
    """From the signature on, with later parts and members. A comment above the definition is not needed."""
    family = {at}
    for later in range(at + 1, len(units)):
        if units[later].parent in family:
            family.add(later)
    first = units[at].signature[0] or units[at].start
    numbers = [n for unit in sorted(family) for n in _filled(lines, max(first, units[unit].start), units[unit].end)]
    while numbers and _indent(lines[numbers[-1] - 1]) < _indent(lines[first - 1]):
        numbers.pop()  # A last member's unit also holds the brace that closes its class.
    return numbers


def _among_others(unit: Unit, name: str, lines: list[str]) -> list[int]:
    """The lines of one constant or field in a unit that holds several: its own, and those indented under it."""
    numbers = _filled(lines, unit.start, unit.end)
    naming = [n for n in numbers if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", lines[n - 1])]
    first = next((n for n in naming if not re.match(r"\s*(?://|/\*|\*|#(?!\s*define))", lines[n - 1])), None)
    if first is None:
        return numbers
    found = [first]
    for number in numbers[numbers.index(first) + 1 :]:
        if _indent(lines[number - 1]) <= _indent(lines[first - 1]):
            break
        found.append(number)
    return found


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _filled(lines: list[str], first: int, last: int) -> list[int]:
    return [number for number in range(first, last + 1) if lines[number - 1].strip()]


def _regions(path: str, numbers: Sequence[int], form: Literal["body", "signature"]) -> tuple[Region, ...]:
    return tuple(Region(path, start, end, form) for start, end in consecutive(numbers))

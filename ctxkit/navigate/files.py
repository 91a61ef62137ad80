"""The verbs about one file or folder: `outline`, `read` and `imports`."""

from collections.abc import Iterator, Sequence

from ctxkit.arguments import whole_number
from ctxkit.navigate.code import Code, Plan, Shown, Step, in_turns, summary_then
from ctxkit.pack.long_lines import LONG_LINE
from ctxkit_indexers.chunking import Kind
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.languages import LANGUAGES
from ctxkit_indexers.phrases import counted

_OUTLINED = (Kind.FUNCTION, Kind.TYPE, Kind.VALUES, Kind.SECTION)
_LISTS_SHARE = 0.9
"""Within this share of the budget the two lists take turns, so that a long one cannot crowd out the other."""


def plan_outline(code: Code, path: str) -> Plan:
    if path == "." or code.files_under(path):
        return _of_folder(code, path)
    file, table = code.file_at(path), code.snapshot.units
    units = _outlined(code, file) or code.snapshot.files.units_of(file)
    # Every name before any doc line, and the outer ones first, so that a cut outline still spans the file.
    tests = code.reading.sources.inline_tests(file)
    units = sorted(units, key=lambda unit: (unit in tests, table.parent[unit] >= 0))
    steps = [Step("signatures", path, code.signature(unit, "outline", doc=False)) for unit in units]
    steps += [Step("doc lines", path, code.signature(unit, "outline")) for unit in units if table.doc_start[unit]]
    heading = f"Outline of {path}." if units else f"{path} is empty."
    return Plan(heading, steps, summary_then("Raise the budget, or look up a class as a symbol."))


def _outlined(code: Code, file: int) -> list[int]:
    table = code.snapshot.units
    return [
        unit
        for unit in code.snapshot.files.units_of(file)
        if (table.kind[unit] in _OUTLINED and not table.part[unit])
        or (table.kind[unit] == Kind.CELL and table.signature_start[unit])
    ]


def _of_folder(code: Code, folder: str) -> Plan:
    snapshot, files = code.snapshot, code.files_under(folder)
    table, prefix = snapshot.units, "" if folder == "." else folder + "/"
    own = [file for file in files if "/" not in snapshot.files.paths[file][len(prefix) :]]
    steps = list(_listing(code, prefix, files))
    queues = []
    for file in sorted(own, key=code.standing):
        path = snapshot.files.paths[file]
        units = [unit for unit in _outlined(code, file) if table.parent[unit] < 0 and table.kind[unit] != Kind.VALUES]
        units.sort(key=lambda unit: table.name(unit).startswith("_"))
        queues.append([Step("signatures", path, code.signature(unit, "outline", doc=False)) for unit in units])
    heading = f"Outline of {prefix or './'} ({counted(len(files), 'files')})."
    return Plan(heading, steps + in_turns(queues), summary_then("Raise the budget, or outline one file or subfolder."))


def _listing(code: Code, prefix: str, files: Sequence[int]) -> Iterator[Step]:
    snapshot = code.snapshot
    entries: dict[str, list[int]] = {}
    for file in files:
        name, slash, _ = snapshot.files.paths[file][len(prefix) :].partition("/")
        entries.setdefault(name + slash, []).append(file)
    for name, members in sorted(entries.items(), key=lambda entry: not entry[0].endswith("/")):
        if name.endswith("/"):
            yield Step("folders", note=f"- {prefix}{name} ({counted(len(members), 'files')})")
        else:
            yield Step("files", note=f"- {prefix}{name} ({counted(len(code.lines(members[0])), 'lines')})")


def plan_reading(code: Code, path: str, start: int, end: int | None) -> Plan:
    start, end = whole_number(start, "the start", 1), None if end is None else whole_number(end, "the end", 1)
    file = code.file_at(path)
    if end is not None and end < start:
        raise UsageError(f"the end, {end}, is before the start, {start}. Both are line numbers.")
    length = len(code.lines(file))
    if length and start > length:
        raise UsageError(f"{path} ends at line {length}, before {start}. Start earlier.")
    last = min(end or length, length)

    def left_out(rest: Sequence[Step]) -> str:
        first = rest[0].shown[0].start
        remedy = "Raise the budget." if first == start else f"Read on from line {first}, or raise the budget."
        if (width := len(code.lines(file)[first - 1])) > LONG_LINE:
            remedy = f"Line {first} has {width:,} characters. Raise the budget, or pack its words for an excerpt."
        return f"Left out: lines {first}-{last}. {remedy}"

    steps = [Step("lines", path, [Shown(file, line, line, "body", "asked_for")]) for line in range(start, last + 1)]
    return Plan("" if length else f"{path} is empty.", steps, left_out)


def plan_imports(code: Code, path: str) -> Plan:
    snapshot, file = code.snapshot, code.file_at(path)
    paths = snapshot.files.paths
    imported, importers = (
        sorted(files.tolist(), key=code.standing)
        for files in (snapshot.imports.imports(file), snapshot.imports.importers(file))
    )
    outward = [Step("imported files", note=f"imports {paths[other]}") for other in imported]
    inward = [Step("importers", note=f"imported by {paths[other]}") for other in importers]
    first, rest = code.split(in_turns([outward, inward]), _LISTS_SHARE * code.budget)
    # The statements come too, since only they name packages from outside the repository.
    statements = [
        Step("import blocks", path, code.body(unit, "imports"))
        for unit in snapshot.files.units_of(file)
        if snapshot.units.kind[unit] == Kind.IMPORTS
    ]
    steps = [step for part in (first, rest) for step in sorted(part, key=lambda step: step.counts_as)]
    heading = f"{path} imports {counted(len(imported), 'files')} of the repository and is imported by {len(importers)}."
    if not LANGUAGES[language := snapshot.entries[file].language].imports:
        heading += f" But imports are not resolved in {language} files, so others may use it. Try symbol or grep."
    return Plan(heading, steps + statements, summary_then("Raise the budget."))

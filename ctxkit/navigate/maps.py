"""A map for a newcomer: the main folders, then the most used definitions of the most central files."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ctxkit.navigate.code import Code, Plan, Step, in_turns
from ctxkit_indexers.arrays import Floats
from ctxkit_indexers.chunking import Kind
from ctxkit_indexers.phrases import counted, some_of
from ctxkit_indexers.source import Role

_LEFT_OUT = "Left out: less central definitions. Raise the budget, map a topic, or outline a folder or file."
_FOLDERS_SHARE = 0.15
_TOKENS_OF_A_FILE = 25
"""About the least that a file costs, which bounds how many are worth weighing."""
_TOKENS_OF_A_DEFINITION = 5
_NEXT_IN_FILE = 0.7
"""Each further definition of a file is worth this much less."""
_METHOD_WORTH = 0.4
_ASIDE_WORTH = 0.03
"""Of a test, an example or a private name."""
_TEST_USE = 0.1
"""What a use counts outside the source. Tests are many, and would fill the map with their own tools."""
_NEIGHBOUR_WORTH = 0.15
"""The share of a file's bearing on the topic that passes to the files it imports."""
_MOSTLY_PROSE = 3
"""With this many times more prose than source code, a repository is a book, and its headings are its map."""
_TOPIC_TOKENS = 16_000
"""The budget for which a topic's candidates are gathered."""


def plan_map(code: Code, topic: str | None) -> Plan:
    snapshot, budget = code.snapshot, code.budget
    chances = None if topic in (None, "") else _chances_for(topic, code)
    worth = _worth_of_files(code, chances)
    files = np.argsort(-worth, kind="stable")[: min(np.count_nonzero(worth), budget // _TOKENS_OF_A_FILE + 1)]
    scored, folders = [], Counter[int]()
    for file in files.tolist():
        folders[folder := int(snapshot.files.folder[file])] += 1
        # Without this, a folder of helpers that everything imports would be the whole map.
        spread = 1 if chances is not None else folders[folder] ** -0.5
        scored += [(-worth[file] * spread * value, unit) for value, unit in _definitions(code, file, chances)]
    steps = [
        Step("definitions", snapshot.path_of(unit), code.signature(unit, "central", doc=_has_brief_doc(code, unit)))
        for _, unit in sorted(scored)[: budget // _TOKENS_OF_A_DEFINITION + 1]
    ]
    if np.count_nonzero(worth) > len(files) or len(scored) > len(steps):
        # More files are weighed than can fit, so this step only keeps the reply from passing for whole.
        steps.append(Step("files", note=_LEFT_OUT))
    listing = code.split(list(_folders(code)), _FOLDERS_SHARE * budget)[0] if chances is None else ()
    about = "most used definitions of the most central files" if chances is None else "definitions around the topic"
    if headings := _headings(code, chances, budget):
        own = [step for step in steps if step.shown and snapshot.files.role[step.shown[0].file] == Role.SOURCE]
        steps, about = in_turns([headings, own]), f"main headings, and the {about}" if own else "main headings"
    heading = f"Map of {counted(len(snapshot.files), 'files')}: the {about}."
    return Plan(heading, [*listing, *steps], lambda _: _LEFT_OUT)


def _chances_for(topic: str, code: Code) -> Floats:
    """For each unit, the ranker's chance that the topic needs its definition."""
    ranking, table = code.engine.rank_topic(topic, code.reading, _TOPIC_TOKENS), code.snapshot.units
    return np.bincount(table.definition[ranking.units], ranking.chances, len(table)).astype(float)


def _headings(code: Code, chances: Floats | None, budget: int) -> list[Step]:
    """None, unless the repository is mostly documents and notebooks. Titles come first, or else the topic's."""
    snapshot = code.snapshot
    table, roles = snapshot.units, snapshot.files.role[snapshot.units.file]
    is_prose = np.isin(table.kind, (Kind.SECTION, Kind.CELL)) & np.isin(roles, (Role.DOC, Role.SOURCE, Role.EXAMPLE))
    is_code = (table.kind <= Kind.TYPE) & (roles == Role.SOURCE)
    if table.tokens[is_prose].sum() <= _MOSTLY_PROSE * table.tokens[is_code].sum():
        return []
    units = np.flatnonzero(is_prose & (table.signature_start > 0))
    if chances is None:
        files = table.file[units]
        place_in_file = np.arange(len(units)) - np.searchsorted(files, files)
        is_hidden = np.array([path.startswith(".") for path in snapshot.files.paths])[files]
        units = units[np.lexsort((place_in_file, is_hidden))]
    else:
        units = units[np.argsort(-chances[units], kind="stable")[: np.count_nonzero(chances[units])]]
    return [
        Step("headings", snapshot.path_of(unit), code.signature(unit, "central"))
        for unit in units[: budget // _TOKENS_OF_A_DEFINITION + 1].tolist()
    ]


def _worth_of_files(code: Code, chances: Floats | None) -> Floats:
    snapshot = code.snapshot
    files, centrality = snapshot.files, snapshot.imports.centrality
    has_definitions = files.combined(np.add, (snapshot.units.kind <= Kind.TYPE).astype(int)) > 0
    aside = np.where(files.role == Role.SOURCE, 1, _ASIDE_WORTH) * has_definitions
    if chances is None:
        # PageRank alone favours the leaves that everything imports. What also imports much is where the work is done.
        imported = np.array([len(snapshot.imports.imports(file)) for file in range(len(files))])
        worth: Floats = aside * centrality**0.4 * (1 + imported) ** 0.3 * np.log1p(snapshot.file_tokens / 200)
        return worth
    own = files.combined(np.add, chances) * aside
    passed = np.zeros(len(files))
    for file in np.flatnonzero(own).tolist():
        neighbours = snapshot.imports.imports(file)
        passed[neighbours] += _NEIGHBOUR_WORTH * own[file] / max(len(neighbours), 1)
    around: Floats = np.sqrt(own + passed * aside) * centrality**0.1
    return around


def _definitions(code: Code, file: int, chances: Floats | None) -> Iterator[tuple[float, int]]:
    """A file's functions and types, each with its worth: by how many files that can reach it use its name."""
    snapshot, table, symbols = code.snapshot, code.snapshot.units, code.snapshot.symbols
    units = [unit for unit in snapshot.files.units_of(file) if table.kind[unit] <= Kind.TYPE and not table.part[unit]]
    names = [symbols.names_in(symbols.defines, unit)[:1] for unit in units]
    tests = code.reading.sources.inline_tests(file)
    units = [unit for unit, name in zip(units, names, strict=True) if len(name)]
    if not units:
        return
    keys = np.concatenate(names)
    found = symbols.references.find(keys)
    users = table.file[found.documents]
    kept = code.within_reach(file)[users] & (users != file)
    pairs = np.unique(found.asked[kept] * len(snapshot.files) + users[kept])
    asked, using = np.divmod(pairs, len(snapshot.files))
    uses = np.bincount(asked, np.where(snapshot.files.role[using] == Role.SOURCE, 1, _TEST_USE), len(units))
    is_member = table.parent[units] >= 0
    # A method's name is often shared, and then says little about which one is used.
    is_ambiguous = is_member | (not code.knows_imports(file))
    values = np.log(2 + uses / np.where(is_ambiguous, symbols.defines.frequencies(keys), 1))
    values *= np.where(is_member, _METHOD_WORTH, 1)
    is_aside = [unit in tests or table.name(unit).rpartition(".")[2].startswith("_") for unit in units]
    values *= np.where(is_aside, _ASIDE_WORTH, 1)
    if chances is not None and (best := chances[units].max()):
        values = values / values.max() + 3 * np.sqrt(chances[units] / best)
    for place, at in enumerate(np.argsort(-values, kind="stable").tolist()):
        yield float(values[at]) * _NEXT_IN_FILE**place, units[at]


def _has_brief_doc(code: Code, unit: int) -> bool:
    table = code.snapshot.units
    if table.parent[unit] >= 0 or not 0 < table.doc_end[unit] < table.doc_start[unit] + 2:
        return False
    last = code.lines(int(table.file[unit]))[table.doc_end[unit] - 1 : table.doc_end[unit]]
    return "".join(last).rstrip().endswith((".", '"', "*/"))  # Half a sentence is not worth its tokens.


def _folders(code: Code) -> Iterator[Step]:
    """Folders with their subfolders: the top level, and then those with the most source."""
    snapshot = code.snapshot
    sizes, source, children = Counter[str](), Counter[str](), dict[str, dict[str, None]]()
    for file, path in enumerate(snapshot.files.paths):
        parent = ""
        for name in path.split("/")[:-1]:
            children.setdefault(parent, {})[name + "/"] = None
            parent += name + "/"
            sizes[parent] += 1
            source[parent] += int(snapshot.file_tokens[file]) * bool(snapshot.files.role[file] == Role.SOURCE)
    for folder in sorted(children, key=lambda folder: (bool(folder), -source[folder])):
        names = sorted(children[folder], key=lambda name: (-source[folder + name], -sizes[folder + name]))
        if not folder or (source[folder] and len(names) > 1):
            listed = some_of([f"{name} {sizes[folder + name]}" for name in names], 12)
            yield Step("folders", note=f"{folder or 'Folders, with their numbers of files'}: {listed}")

"""The context of a diff: what changed, its callers, its tests and what it calls."""

import itertools
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ctxkit.navigate.changes import Change, Line, changes_of
from ctxkit.navigate.code import Code, Plan, Shown, Step, in_turns, summary_then
from ctxkit.navigate.git_changes import changes_in
from ctxkit.navigate.symbols import Use, resolved_uses, resolving, uses_of
from ctxkit.pack.frame import Passage
from ctxkit.retrieve.graph import callees_of
from ctxkit.retrieve.references import ReferenceGraph
from ctxkit_indexers.cancellation import until_cancelled
from ctxkit_indexers.chunking import Kind
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.notices import warn
from ctxkit_indexers.phrases import counted, show
from ctxkit_indexers.source import Role
from ctxkit_indexers.views import key_of, words_of

LONGEST_DIFF = 20_000_000

_LIST_SHARE = 0.15
_EDITS_SHARE = 0.55
_BODIES_SHARE = 0.15
_RELATED_SHARE = 0.2
"""Each part first gets its share of the budget, and then what is left, in the same order."""
_LINES_OF_A_STEP = 20
_CONTEXT_LINES = 2
_MOST_FOLLOWED = 40
"""Changed definitions whose callers and callees are looked up."""
_MOST_NAMESAKES = 3
"""Of an unresolved name with more definitions, only uses in importing files are believed."""
_MOST_POSSIBLE = 10
"""More uses on receivers of unknown type are mostly those of namesakes, as with a method named `get`."""
_LEAST_BELIEF = 0.3
_CONSTRUCTORS = ("__init__", "__new__", "constructor", "initialize", "__construct", "init")
_SECRET_LINE = "[secret withheld]"
_ADDED, _STILL_ON_DISK, _ONLY_ON_DISK = "added", "deleted, still on disk", "only on disk"


def changes_named(code: Code, range: object) -> tuple[list[Change], str]:
    """The changes of a git range or of a diff's text, and what to call them."""
    if code.engine.has_several_roots and "\n" not in str(range):
        raise UsageError(
            "several repositories share no history. Open one alone, or give a diff's text with prefixed paths."
        )
    if not isinstance(range, str | None):
        raise UsageError(f"give a git range such as main...HEAD, or the text of a unified diff, not {show(range)}.")
    if range and len(range) > LONGEST_DIFF:
        raise UsageError(f"the diff has over {LONGEST_DIFF:,} characters. Give a part of it, or a git range.")
    given = (range or "").strip()
    is_pasted = "\n" in given
    changes = changes_of(code, range or "") if is_pasted else changes_in(code, code.engine.index.rules, given)
    return changes, "the diff" if is_pasted else given or "the working tree"


def plan_diff(code: Code, range: object) -> Plan:
    changes, subject = changes_named(code, range)
    if not changes:
        return Plan(f"Nothing has changed in {subject}. For the last commit, give HEAD~1..HEAD.", (), summary_then(""))
    ids = code.snapshot.files.ids
    changes.sort(key=lambda change: code.standing(ids[change.path])[0] if change.path in ids else 0)
    if secret := [c.path for c in changes if any(line.text is None for edit in c.edits for line in edit.lines)]:
        warn("secret", f"changed lines that seem to hold secrets are left out, in {', '.join(secret)}.")

    units = list(dict.fromkeys(unit for change in changes for unit in _touched(code, change)))
    of_code = [unit for unit in units if code.snapshot.units.kind[unit] <= Kind.VALUES]
    if len(of_code) > _MOST_FOLLOWED:
        warn("budget", f"only the first {_MOST_FOLLOWED} changed definitions were followed. Give a smaller range.")
    listing = [Step("file names", note=_described(change)) for change in changes]
    edits = [step for change in changes for step in _edit_steps(code, change)]
    bodies = [Step("enclosing blocks", code.snapshot.path_of(unit), code.body(unit, "changed")) for unit in of_code]
    with resolving(code) as references:
        related = _related(code, references, changes, of_code[:_MOST_FOLLOWED])
    parts = (listing, _LIST_SHARE), (edits, _EDITS_SHARE), (related, _RELATED_SHARE), (bodies, _BODIES_SHARE)
    firsts, rests = zip(*(code.split(steps, share * code.budget) for steps, share in parts), strict=True)
    heading = f"{counted(len(changes), 'files')} changed in {subject}. Line numbers are those on disk now."
    remedy = "Raise the budget, give a smaller range, or look up a changed symbol."
    labels = {ids[change.path]: _labels(change) for change in changes if change.path in ids}
    steps = [_labelled(step, labels) for step in until_cancelled(itertools.chain(*firsts, *rests))]
    return Plan(heading, steps, summary_then(remedy))


def _described(change: Change) -> str:
    added, deleted = sum(len(edit.added) for edit in change.edits), sum(len(edit.deleted) for edit in change.edits)
    return f"- {change.path}: {change.status}" + (f", +{added} -{deleted}" if change.edits else "")


def _labels(change: Change) -> dict[int, str]:
    """For each line on disk that the diff does not simply keep, what it is."""
    labels = dict.fromkeys(change.only_on_disk, _ONLY_ON_DISK)
    for edit in change.edits:
        labels |= {line.number: _STILL_ON_DISK for line in edit.deleted if line.on_disk}
        labels |= {line.number: _ADDED for line in edit.added if line.on_disk}
    return labels


def _labelled(step: Step, labels: Mapping[int, Mapping[int, str]]) -> Step:
    """A line has its label wherever it is shown: in a caller too, and when its own edit did not fit."""
    marked = [
        Shown(shown.file, line, line, shown.form, shown.why if label == _ONLY_ON_DISK else "changed", label)
        for shown in step.shown
        if shown.file in labels and not shown.label
        for line in range(shown.start, shown.end + 1)
        if (label := labels[shown.file].get(line))
    ]
    return replace(step, shown=[*step.shown, *marked]) if marked else step


def _touched(code: Code, change: Change) -> Iterator[int]:
    if (file := code.snapshot.files.ids.get(change.path)) is None:
        return
    for edit in until_cancelled(change.edits):
        written = [line for line in edit.lines if line.text is None or line.text.strip()]
        if on_disk := [line.number for line in written if line.on_disk]:
            yield from code.snapshot.units_between(file, min(on_disk), max(on_disk))
        elif written and (written[0].text or "")[:1].isspace():
            # What is not on disk belongs to the line above, unless it starts a definition of its own.
            yield from code.snapshot.units_between(file, written[0].number - 1, written[0].number - 1)


def _edit_steps(code: Code, change: Change) -> Iterator[Step]:
    path, file = change.path, code.snapshot.files.ids.get(change.path)

    def on_disk(first: int, last: int, label: str = "") -> list[Shown]:
        if file is None or (first := max(first, 1)) > last:
            return []
        units, why = code.snapshot.units_between(file, first, last), "changed" if label else "near_change"
        if not units:
            return [Shown(file, first, last, "body", why, label)]
        return code.excerpt(units[0], first, last, why, label)

    def steps_of(lines: Sequence[Line], sign: str, label: str, note: str) -> Iterator[Step]:
        for run in _runs(lines):
            first = run[0].number
            if run[0].on_disk:
                yield Step("changed lines", path, on_disk(first, run[-1].number, label), count=len(run))
            else:
                texts = [sign + (_SECRET_LINE if line.text is None else line.text) for line in run]
                yield Step("changed lines", path, quoted=Passage(first, first, note, texts), count=len(run))

    for edit in until_cancelled(change.edits):
        first, *rest = (
            *steps_of(edit.deleted, "-", _STILL_ON_DISK, "deleted here"),
            *steps_of(edit.added, "+", _ADDED, "added here, not on disk"),
        )
        start = min(line.number for line in edit.lines)
        after = max(line.number + line.on_disk for line in edit.lines)
        around = [*on_disk(start - _CONTEXT_LINES, start - 1), *on_disk(after, after + _CONTEXT_LINES - 1)]
        yield replace(first, shown=[*first.shown, *around])
        yield from rest


def _runs(lines: Sequence[Line]) -> Iterator[list[Line]]:
    """Lines that stand together, all on disk or all not, and few enough for one step."""
    run: list[Line] = []
    for line in lines:
        follows = run and line.on_disk == run[-1].on_disk and line.number == run[-1].number + line.on_disk
        if run and (not follows or len(run) == _LINES_OF_A_STEP):
            yield run
            run = []
        run.append(line)
    if run:
        yield run


def _related(code: Code, references: ReferenceGraph, changes: Sequence[Change], units: Sequence[int]) -> list[Step]:
    snapshot, table = code.snapshot, code.snapshot.units
    definitions = list(dict.fromkeys(int(table.definition[unit]) for unit in units))
    used = [
        _users(code, references, unit, name)
        for unit in until_cancelled(definitions)
        for name in _names_of(code, unit, changes)
    ]
    gone = dict.fromkeys(pair for change in changes[:_MOST_FOLLOWED] for pair in _gone(code, change))
    used += [uses_of(code, name, [] if file < 0 else [file]) for name, file in until_cancelled(gone)]
    callers, tests = list[list[Step]](), list[list[Step]]()
    for uses in used:
        uses = [use for use in uses if table.kind[use.unit] != Kind.SECTION]
        in_tests = dict.fromkeys(use.unit for use in uses if snapshot.unit_roles[use.unit] == Role.TEST)
        callers.append([use.step(code, "callers", "caller") for use in uses if use.unit not in in_tests])
        tests.append(
            [
                Step("tests", snapshot.path_of(unit), code.body(unit, "test"))
                for unit in in_tests
                if table.kind[unit] != Kind.IMPORTS
            ]
        )
    called = dict.fromkeys(
        callee for unit in units for callee in _used_by(code, references, unit) if callee not in definitions
    )
    callees = [Step("callees", snapshot.path_of(unit), code.signature(unit, "callee", fields=True)) for unit in called]
    return in_turns([in_turns(callers), in_turns(tests), callees])


def _users(code: Code, references: ReferenceGraph, unit: int, name: str) -> list[Use]:
    """Certain uses, those of what it overrides, and as many doubtful ones as can be believed."""
    table = code.snapshot.units
    is_common = len(code.snapshot.symbols.definitions(name)) > _MOST_NAMESAKES
    if not (own := references.defined_in(unit, name)):
        *outer, _ = table.name(unit).split(".")
        name = outer[-1] if outer and name in _CONSTRUCTORS else name
        uses = uses_of(code, name, [int(table.file[unit])], is_member=bool(table.parent[unit] >= 0))
        return [use for use in uses if use.is_near or not is_common]
    uses = resolved_uses(code, references, own)
    above = [base for definition in own for base in references.overridden(definition)]
    certain = [use for use in (*uses, *resolved_uses(code, references, above)) if use.is_certain]
    possible = [use for use in uses if not use.is_certain]
    if len(possible) > _MOST_POSSIBLE:
        left_out = f"{len(possible):,} possible uses of {table.name(unit) or name} are left out"
        warn("budget", f"{left_out}, since their receivers' types are unknown. Look it up as a symbol to see them.")
        return certain
    return certain + possible


def _used_by(code: Code, references: ReferenceGraph, unit: int) -> list[int]:
    """The functions and types that a unit certainly uses, or, where its language is not resolved, likely calls."""
    table = code.snapshot.units
    if references.files[file := int(table.file[unit])].expressions:
        used = references.used_by(file, int(table.start[unit]), int(table.end[unit]))
        found = [int(table.definition[definition.unit]) for _, definition in used]
    else:
        likely, beliefs = callees_of(code.snapshot, unit)
        found = likely[beliefs > _LEAST_BELIEF].tolist()
    return [callee for callee in found if table.kind[callee] <= Kind.TYPE]


def _names_of(code: Code, unit: int, changes: Sequence[Change]) -> list[str]:
    """The names that a changed unit defines. Of a group of constants, only those that changed."""
    table, symbols = code.snapshot.units, code.snapshot.symbols
    if table.kind[unit] != Kind.VALUES:
        return [name] if (name := table.name(unit).rpartition(".")[2]) else []
    path, defined = code.snapshot.path_of(unit), set(symbols.names_in(symbols.defines, unit).tolist())
    edits = [edit for change in changes if change.path == path for edit in change.edits]
    words = words_of("\n".join(line.text or "" for edit in edits for line in edit.lines))
    return [word for word in dict.fromkeys(words) if key_of(word) in defined][:_MOST_FOLLOWED]


def _gone(code: Code, change: Change) -> Iterator[tuple[str, int]]:
    """Names that the file defined and nothing defines now. Whatever still uses one is broken."""
    deleted = set(words_of("\n".join(line.text or "" for edit in change.edits for line in edit.deleted)))
    if deleted:
        from ctxkit_indexers.chunking import outline

        units = outline(change.path.rpartition("/")[2], textwrap.dedent(change.old_text)).units
        names = dict.fromkeys(name for unit in units if unit.kind <= Kind.VALUES for name in unit.defines)
        gone = [name for name in names if name in deleted and not len(code.snapshot.symbols.definitions(name))]
        yield from ((name, code.snapshot.files.ids.get(change.path, -1)) for name in gone[:_MOST_FOLLOWED])

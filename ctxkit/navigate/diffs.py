"""The context of a diff: what changed, its callers, its tests and what it calls."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ctxkit.navigate.changes import Change, Edit, Lines, changes_in, changes_of
from ctxkit.navigate.code import Code, Plan, Shown, Step, in_turns, summary_then
from ctxkit.navigate.symbols import uses_of
from ctxkit.pack.frame import Passage
from ctxkit.retrieve.graph import callees_of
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
"""Of a name with more definitions, only uses in importing files are believed."""
_LEAST_BELIEF = 0.3
_CONSTRUCTORS = ("__init__", "__new__", "constructor", "initialize", "__construct", "init")
_SECRET_LINE = "[secret withheld]"


def plan_diff(code: Code, range: object) -> Plan:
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
    subject = "the diff" if is_pasted else given or "the working tree"
    if not changes:
        return Plan(f"Nothing has changed in {subject}. For the last commit, give HEAD~1..HEAD.", (), summary_then(""))
    ids = code.snapshot.files.ids
    changes.sort(key=lambda change: code.standing(ids[change.path])[0] if change.path in ids else 0)
    if secret := [c.path for c in changes if any(None in (*edit.deleted, *edit.added) for edit in c.edits)]:
        warn("secret", f"changed lines that seem to hold secrets are left out, in {', '.join(secret)}.")

    units = list(dict.fromkeys(unit for change in changes for unit in _touched(code, change)))
    of_code = [unit for unit in units if code.snapshot.units.kind[unit] <= Kind.VALUES]
    if len(of_code) > _MOST_FOLLOWED:
        warn("budget", f"only the first {_MOST_FOLLOWED} changed definitions were followed. Give a smaller range.")
    listing = [Step("file names", note=_described(change)) for change in changes]
    edits = [step for change in changes for edit in change.edits for step in _edit_steps(code, change.path, edit)]
    bodies = [Step("enclosing blocks", code.snapshot.path_of(unit), code.body(unit, "changed")) for unit in of_code]
    related = _related(code, changes, of_code[:_MOST_FOLLOWED])
    parts = (listing, _LIST_SHARE), (edits, _EDITS_SHARE), (related, _RELATED_SHARE), (bodies, _BODIES_SHARE)
    firsts, rests = zip(*(code.split(steps, share * code.budget) for steps, share in parts), strict=True)
    heading = f"{counted(len(changes), 'files')} changed in {subject}. Line numbers are those on disk now."
    remedy = "Raise the budget, give a smaller range, or look up a changed symbol."
    return Plan(heading, [step for steps in (*firsts, *rests) for step in steps], summary_then(remedy))


def _described(change: Change) -> str:
    added, deleted = sum(len(edit.added) for edit in change.edits), sum(len(edit.deleted) for edit in change.edits)
    return f"- {change.path}: {change.status}" + (f", +{added} -{deleted}" if change.edits else "")


def _touched(code: Code, change: Change) -> Iterator[int]:
    if (file := code.snapshot.files.ids.get(change.path)) is None:
        return
    lines = code.lines(file)
    for edit in change.edits:
        if edit.on_disk and edit.added:
            written = [at for at, text in enumerate(edit.added, edit.line) if text is None or text.strip()]
        else:
            # What is not on disk belongs to the line above, unless it starts a definition of its own.
            first = next((text for text in (*edit.deleted, *edit.added) if text and text.strip()), "")
            is_there = lines[edit.line - 1 : edit.line] == list(edit.deleted[:1])
            written = [edit.line] if is_there else [edit.line - 1] if first[:1].isspace() else []
        if written:
            yield from code.snapshot.units_between(file, written[0], written[-1])


def _edit_steps(code: Code, path: str, edit: Edit) -> Iterator[Step]:
    file = code.snapshot.files.ids.get(path)

    def on_disk(start: int, end: int, label: str = "") -> Iterator[Step]:
        for first in range(max(start, 1), end + 1, _LINES_OF_A_STEP):
            last = min(first + _LINES_OF_A_STEP - 1, end)
            if file is not None and (units := code.snapshot.units_between(file, first, last)):
                shown = code.excerpt(units[0], first, last, "changed" if label else "near_change", label)
            elif file is not None:
                shown = [Shown(file, first, last, "body", "changed" if label else "near_change", label)]
            else:
                return
            yield Step("changed lines", path, shown, count=last - first + 1)

    def quoted(lines: Lines, sign: str, note: str) -> Iterator[Step]:
        for at in range(0, len(lines), _LINES_OF_A_STEP):
            texts = [sign + (_SECRET_LINE if line is None else line) for line in lines[at : at + _LINES_OF_A_STEP]]
            yield Step("changed lines", path, quoted=Passage(edit.line, edit.line, note, texts), count=len(texts))

    end = edit.line - 1 + (len(edit.added) if edit.on_disk else 0)
    steps = list(quoted(edit.deleted, "-", "deleted here"))
    steps += on_disk(edit.line, end, "added") if edit.on_disk else quoted(edit.added, "+", "added here, not on disk")
    around = [*on_disk(edit.line - _CONTEXT_LINES, edit.line - 1), *on_disk(end + 1, end + _CONTEXT_LINES)]
    if steps:
        yield replace(steps[0], shown=[*steps[0].shown, *(shown for step in around for shown in step.shown)])
        yield from steps[1:]


def _related(code: Code, changes: Sequence[Change], units: Sequence[int]) -> list[Step]:
    snapshot, table = code.snapshot, code.snapshot.units
    definitions = list(dict.fromkeys(int(table.definition[unit]) for unit in units))
    names = [
        (name, int(table.file[unit]), bool(table.parent[unit] >= 0))
        for unit in definitions
        for name in _names_of(code, unit, changes)
    ]
    names += [(name, file, False) for change in changes[:_MOST_FOLLOWED] for name, file in _gone(code, change)]
    callers, tests = list[list[Step]](), list[list[Step]]()
    for name, file, is_member in dict.fromkeys(names):
        is_common = len(snapshot.symbols.definitions(name)) > _MOST_NAMESAKES
        uses = uses_of(code, name, [] if file < 0 else [file], is_member=is_member)
        uses = [use for use in uses if (use.is_near or not is_common) and table.kind[use.unit] != Kind.SECTION]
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
        int(callee)
        for unit in units
        for callee, belief in zip(*callees_of(snapshot, unit), strict=True)
        if belief > _LEAST_BELIEF and table.kind[callee] <= Kind.TYPE and callee not in definitions
    )
    callees = [Step("callees", snapshot.path_of(unit), code.signature(unit, "callee")) for unit in called]
    return in_turns([in_turns(callers), in_turns(tests), callees])


def _names_of(code: Code, unit: int, changes: Sequence[Change]) -> list[str]:
    """The names by which others use a changed unit: a constructor's is its type's."""
    table, symbols = code.snapshot.units, code.snapshot.symbols
    if table.kind[unit] != Kind.VALUES:
        *outer, name = table.name(unit).split(".")
        return [found for found in [outer[-1] if outer and name in _CONSTRUCTORS else name] if found]
    path, defined = code.snapshot.path_of(unit), set(symbols.names_in(symbols.defines, unit).tolist())
    edits = [edit for change in changes if change.path == path for edit in change.edits]
    words = words_of("\n".join(line or "" for edit in edits for line in (*edit.deleted, *edit.added)))
    return [word for word in dict.fromkeys(words) if key_of(word) in defined][:_MOST_FOLLOWED]


def _gone(code: Code, change: Change) -> Iterator[tuple[str, int]]:
    """Names that the file defined and nothing defines now. Whatever still uses one is broken."""
    deleted = set(words_of("\n".join(line or "" for edit in change.edits for line in edit.deleted)))
    if deleted:
        from ctxkit_indexers.chunking import outline

        units = outline(change.path.rpartition("/")[2], textwrap.dedent(change.old_text)).units
        names = dict.fromkeys(name for unit in units if unit.kind <= Kind.VALUES for name in unit.defines)
        gone = [name for name in names if name in deleted and not len(code.snapshot.symbols.definitions(name))]
        yield from ((name, code.snapshot.files.ids.get(change.path, -1)) for name in gone[:_MOST_FOLLOWED])

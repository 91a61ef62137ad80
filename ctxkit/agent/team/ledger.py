"""A review's findings: tie each to its code, and work out which of them the judges agree on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from msgspec.structs import replace

from ctxkit.agent.checkpoint import digest
from ctxkit.agent.team.results import MOST_LINES_OF_A_FINDING, Claim, Severity
from ctxkit.agent.team.store import Agreement, FindingStatus, LedgerEntry, Location
from ctxkit.config.settings import Lens
from ctxkit.engine import Engine
from ctxkit.memory import anchors
from ctxkit.memory.anchors import Checked
from ctxkit.memory.places import CodeTree, read_code
from ctxkit.retrieve.scope import relative_path
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.phrases import show

_NEAR = 2
"""Two judges mean the same fault if the lines that they name, through one lens, are at most this far apart."""


@dataclass(frozen=True, slots=True)
class Finding:
    """An entry of the ledger, at the place that its code has now."""

    id: str
    lens: Lens
    path: str
    start_line: int
    end_line: int
    """Both are 0 if the code is gone."""
    code: anchors.State
    severity: Severity
    evidence: tuple[str, ...]
    objections: tuple[str, ...]
    agreement: Agreement
    status: FindingStatus

    @property
    def place(self) -> str:
        lines = "-".join(map(str, dict.fromkeys([self.start_line, self.end_line])))
        return f"{self.path}:{lines}" if self.start_line else f"{self.path} (gone)"


@dataclass(frozen=True, slots=True)
class JudgeReport:
    """What one judge reported through one lens."""

    lens: Lens
    judge: int
    claims: Sequence[Claim]
    locations: Sequence[Location]


def locate(engine: Engine, claim: Claim) -> Location:
    """Raises `UsageError` unless the lines exist."""
    path, end = relative_path(engine.root, claim.path), claim.end_line or claim.line
    named = show(f"{claim.path}:{claim.line}" + (f"-{end}" if end != claim.line else ""))
    if not (lines := read_code(engine, lambda tree: _lines(tree, path))):
        raise UsageError(f"the finding at {named} is in no indexed file. Give a path from the repository's root.")
    if not claim.line <= end <= len(lines):
        raise UsageError(f"the finding at {named} names lines that do not exist: the file has {len(lines)}.")
    if end - claim.line >= MOST_LINES_OF_A_FINDING:
        raise UsageError(f"the finding at {named} spans over {MOST_LINES_OF_A_FINDING} lines. Name those at fault.")
    anchor = anchors.find(engine, "", f"./{path}:{claim.line}")[0]
    return Location(anchor, claim.line - anchor.start_line, end - claim.line, digest(lines[claim.line - 1].strip()))


def findings_of(engine: Engine, ledger: Mapping[str, LedgerEntry]) -> list[Finding]:
    places = _places(engine, [entry.location for entry in ledger.values()])
    return [
        Finding(
            id,
            entry.lens,
            place.path,
            place.start_line,
            place.end_line,
            place.state,
            entry.severity,
            tuple(dict.fromkeys(entry.evidence.values())),
            tuple(dict.fromkeys(entry.objections.values())),
            entry.agreement,
            entry.status,
        )
        for (id, entry), place in zip(ledger.items(), places, strict=True)
    ]


def enter(engine: Engine, ledger: dict[str, LedgerEntry], reports: Sequence[JudgeReport]) -> int:
    """Add one round of the judges' claims to the ledger, and return how many findings are new."""
    live = {id: entry.location for id, entry in ledger.items() if entry.status != "verified"}
    locations = [*live.values(), *(location for report in reports for location in report.locations)]
    place_of, before = dict(zip(locations, _places(engine, locations), strict=True)), len(ledger)

    def near(lens: Lens, location: Location) -> list[str]:
        """The nearest first."""
        place = place_of[location]
        ids = [id for id in live if ledger[id].lens == lens and _are_near(place, place_of[live[id]])]
        return sorted(ids, key=lambda id: abs(place_of[live[id]].start_line - place.start_line))

    objections = []
    for report in reports:
        lens, judge, own = report.lens, report.judge, set[str]()
        for claim, location in zip(report.claims, report.locations, strict=True):
            if claim.severity == "none":
                objections.append((lens, judge, claim, location))
                continue
            # Two claims of one reply are two faults, however close they stand.
            id = next((id for id in near(lens, location) if id not in own), f"F{len(ledger) + 1}")
            entry = ledger.setdefault(id, LedgerEntry(lens, location, claim.severity))
            entry.evidence.setdefault(judge, claim.evidence)
            entry.severity = min(entry.severity, claim.severity, key=get_args(Severity).index)
            live[id] = entry.location
            own.add(id)
    for lens, judge, claim, location in objections:
        for id in near(lens, location):
            if judge not in ledger[id].evidence:
                ledger[id].objections.setdefault(judge, claim.evidence)
    for entry in (ledger[id] for id in live):
        if not entry.is_decided:
            agreement: Agreement = "confirmed" if len(entry.evidence) > 1 else "suspect"
            entry.agreement = "contradicted" if entry.objections else agreement
    return len(ledger) - before


def _places(engine: Engine, locations: Sequence[Location]) -> list[Checked]:
    """The anchor finds the symbol. Within it, the line is found by its text, or else by its old offset."""
    if not locations:
        return []
    checks = anchors.check(engine, [location.anchor for location in locations])

    def place(tree: CodeTree, location: Location, check: Checked) -> Checked:
        if not (lines := _lines(tree, check.path)) or check.state == "gone":
            return replace(check, state="gone", start_line=0, end_line=0)
        expected = check.start_line + location.offset
        within = range(max(check.start_line, 1), min(max(check.end_line, expected), len(lines)) + 1)
        nearest = sorted(within, key=lambda line: abs(line - expected))
        same = (line for line in nearest if digest(lines[line - 1].strip()) == location.line_digest)
        start = next(same, max(min(expected, check.end_line), 1))
        return replace(check, start_line=start, end_line=min(start + location.length, len(lines)))

    return read_code(engine, lambda tree: [place(tree, *pair) for pair in zip(locations, checks, strict=True)])


def _are_near(one: Checked, other: Checked) -> bool:
    is_close = one.start_line <= other.end_line + _NEAR and other.start_line <= one.end_line + _NEAR
    return one.path == other.path and is_close and bool(one.start_line and other.start_line)


def _lines(tree: CodeTree, path: str) -> Sequence[str]:
    file = tree.snapshot.files.ids.get(path)
    return () if file is None else tree.sources.lines(file) or ()

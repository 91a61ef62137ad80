"""Name the likeliest code that a pack does not show. A name costs about ten tokens, and a body about two hundred."""

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ctxkit.pack.draft import Draft
from ctxkit.pack.frame import quoted
from ctxkit.rank.ranking import Ranking
from ctxkit.records import Lead
from ctxkit_indexers.chunking import Kind
from ctxkit_indexers.store import Snapshot

_HEADING = "Also likely, but not shown (lines, and the likeliest name in them):\n"
_SHARE = 0.125
"""Of the budget. It buys some eighty leads for the price of five bodies in a pack of 8,000 tokens."""
_MOST_TOKENS = 1000
_LONGEST = 120
"""Lines. Neighbours share a lead as long as one short read gets them all."""
_JOINING = 0.1
"""Joining a lead is free, so a unit may do it with this share of the chance of the last one that was paid for."""
_LONGEST_NAME = 60
_NOT_OF_A_NAME = re.compile(r"[^\w$.]+")


@dataclass(slots=True)
class _Run:
    """Consecutive units of one file."""

    first: int
    last: int
    name: str


def room_for_leads(budget: int) -> int:
    return min(int(_SHARE * budget), _MOST_TOKENS)


def choose_leads(ranking: Ranking, draft: Draft, room: int, count: Callable[[str], int]) -> list[Lead]:
    """Best first, for about `room` tokens. No lead reaches across a body that the reader has."""
    snapshot, table = ranking.snapshot, ranking.snapshot.units
    runs: list[_Run] = []
    of_file: dict[int, list[_Run]] = {}
    room, floor = room - count(_HEADING), 0.0

    def join(run: _Run, unit: int) -> bool:
        first, last = min(run.first, unit), max(run.last, unit)
        if table.end[last] - table.start[first] >= _LONGEST or any(map(draft.is_known, range(first, last))):
            return False
        run.first, run.last = first, last
        return True

    for unit, chance in zip(ranking.units.tolist(), ranking.chances.tolist(), strict=True):
        if draft.is_known(unit):
            continue
        if chance < floor or (room <= 0 and not runs):
            break
        near = of_file.get(file := int(table.file[unit]), [])
        # Only the nearest run on each side may grow, so that runs never overlap.
        before = max((run for run in near if run.first <= unit), key=lambda run: run.first, default=None)
        after = min((run for run in near if run.first > unit), key=lambda run: run.first, default=None)
        if (before and join(before, unit)) or (after and join(after, unit)) or room <= 0:
            continue
        run = _Run(unit, unit, _name_of(unit, snapshot))
        lead = _lead(run, snapshot)
        room -= count(_row(lead)) + (0 if near else count(_path_row(lead.path)))
        if room >= 0:
            runs.append(run)
            of_file[file] = [*near, run]
        if room <= 0:
            floor = _JOINING * chance
    return [_lead(run, snapshot) for run in runs]


def by_file(leads: Sequence[Lead]) -> tuple[Lead, ...]:
    """Files stand in the order of their best leads, and so do the leads of one file."""
    paths = list(dict.fromkeys(lead.path for lead in leads))
    return tuple(sorted(leads, key=lambda lead: paths.index(lead.path)))


def render_leads(leads: Sequence[Lead]) -> str:
    groups = itertools.groupby(by_file(leads), lambda lead: lead.path)
    rows = "".join(_path_row(path) + "".join(map(_row, group)) for path, group in groups)
    return rows and _HEADING + rows


def _lead(run: _Run, snapshot: Snapshot) -> Lead:
    table = snapshot.units
    return Lead(snapshot.path_of(run.first), int(table.start[run.first]), int(table.end[run.last]), run.name)


def _name_of(unit: int, snapshot: Snapshot) -> str:
    """A heading or a key can hold anything. Only its words are kept, so it cannot pass for a part of the frame."""
    table = snapshot.units
    head = table.start[table.definition[unit]]
    is_secret = table.kind[unit] > Kind.TYPE and any(
        head <= line <= table.end[unit] for line in snapshot.entries[table.file[unit]].secrets
    )
    name = "" if is_secret else _NOT_OF_A_NAME.sub(" ", table.name(unit))[-_LONGEST_NAME:].strip()
    return name or Kind(table.kind[unit]).name.lower()


def _path_row(path: str) -> str:
    return f"{quoted(path)}:\n"


def _row(lead: Lead) -> str:
    return f"{lead.start_line}-{lead.end_line} {lead.name}\n"

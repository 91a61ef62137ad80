"""The second pass: from the top hits to the rest of a change, which often shares no word with the query.

Each top hit has a share of one vote, and gives it to all that it leads to. So what several of them lead to counts most.
"""

from dataclasses import dataclass

import numpy as np

from ctxkit.retrieve.graph import TopHits, callees_of
from ctxkit.retrieve.history import History
from ctxkit_indexers.arrays import Bools, Floats, Ints, Keys, best
from ctxkit_indexers.chunking import Kind
from ctxkit_indexers.store import Snapshot
from ctxkit_indexers.views import name_keys

_FOLLOWED_CALLEES = 6


@dataclass(frozen=True, slots=True)
class Related:
    """Votes, by the name of the signal that they make."""

    of_units: dict[str, Floats]
    of_files: dict[str, Floats]


def retrieve_related(
    top_hits: TopHits, callees: Floats, snapshot: Snapshot, wanted: Bools, history: History
) -> Related:
    """`callees` are the top hits' own. `wanted` marks the files of the kind that the query is after."""
    units, files = snapshot.units, snapshot.files
    twins, registries, further = np.zeros((3, len(units)))
    imported, declarations, partners = np.zeros((3, len(files)))
    votes = top_hits.weights / (top_hits.weights.sum() or 1)
    for unit, vote in zip(top_hits.units.tolist(), votes.tolist(), strict=True):
        for scores, found in ((twins, _twins(snapshot, unit)), (registries, _users_of_type(snapshot, unit))):
            _share(scores, found[wanted[units.file[found]]], vote)
    of_top_files = np.bincount(units.file[top_hits.units], votes)
    for file in np.flatnonzero(of_top_files).tolist():
        vote, same_stem = of_top_files[file], _same_stem(snapshot, file)
        _share(imported, snapshot.imports.imports(file), vote)
        _share(declarations, same_stem[wanted[same_stem]], vote)
        partners += vote * history.partners(file)
    for callee in best(callees, _FOLLOWED_CALLEES).tolist():
        found, confidence = callees_of(snapshot, callee)
        np.maximum.at(further, found, callees[callee] * confidence)
    return Related(
        of_units={
            "twin_of_top_hit": units.spread_to_parts(twins),
            "registers_top_hit": registries,
            "called_through_helper": units.spread_to_parts(further),
        },
        of_files={
            "imported_by_top_hits": imported,
            "declares_top_hit": declarations,
            "changes_with_top_hit": partners,
        },
    )


def _share(scores: Floats, found: Ints, vote: float) -> None:
    """Each of many says less than a sole one."""
    scores[found] += vote / np.sqrt(max(len(found), 1))


def _twins(snapshot: Snapshot, unit: int) -> Ints:
    """Definitions of the same name in the same folder, or one import away: overrides, siblings and declarations."""
    units, folders = snapshot.units, snapshot.files.folder
    own, file = units.definition[unit], units.file[unit]
    found = snapshot.symbols.defines.find(_name_key(snapshot, own)).documents
    is_near = folders == folders[file]
    is_near[snapshot.imports.imports(file)] = is_near[snapshot.imports.importers(file)] = True
    twins: Ints = found[(found != own) & is_near[units.file[found]]]
    return twins


def _users_of_type(snapshot: Snapshot, unit: int) -> Ints:
    """Where other files use the unit's type, as does the code that registers it and its siblings."""
    units = snapshot.units
    own = units.definition[unit]
    owner = units.definition[units.parent[own]] if units.parent[own] >= 0 else own
    if units.kind[owner] != Kind.TYPE:
        return np.empty(0, np.intp)
    found = snapshot.symbols.references.find(_name_key(snapshot, owner)).documents
    users: Ints = found[units.file[found] != units.file[unit]]
    return users


def _same_stem(snapshot: Snapshot, file: int) -> Ints:
    """Files such as `cart.h` for `cart.c`, and `cart.d.ts` for `cart.js`."""
    stem = snapshot.files.paths[file].rpartition("/")[2].partition(".")[0]
    return np.array([other for other in snapshot.files.by_stem[stem] if other != file], np.intp)


def _name_key(snapshot: Snapshot, unit: int) -> Keys:
    return name_keys([snapshot.units.name(unit).rpartition(".")[2]])

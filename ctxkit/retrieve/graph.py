"""The graph retriever: what the top hits call, are called by and import."""

from dataclasses import dataclass

import numpy as np

from ctxkit_indexers.arrays import Floats, Ints
from ctxkit_indexers.store import Snapshot

_NOT_IMPORTED = 0.2
"""The confidence that a name links two files when neither imports the other, as with an argument's method."""
_LEAST_CONFIDENCE = 0.05


@dataclass(frozen=True, slots=True)
class TopHits:
    units: Ints
    weights: Floats
    """1 for the best hit, and less for the others."""


@dataclass(frozen=True, slots=True)
class Neighbours:
    callees: Floats
    callers: Floats
    imported_files: Floats


def retrieve_neighbours(top_hits: TopHits, snapshot: Snapshot) -> Neighbours:
    callees, callers = np.zeros((2, len(snapshot.units)))
    imported = np.zeros(len(snapshot.files))
    for unit, weight in zip(top_hits.units.tolist(), top_hits.weights.tolist(), strict=True):
        for scores, (linked, confidence) in (
            (callees, callees_of(snapshot, unit)),
            (callers, callers_of(snapshot, unit)),
        ):
            np.maximum.at(scores, linked, weight * confidence)
        files = snapshot.imports.imports(snapshot.units.file[unit])
        imported[files] = np.maximum(imported[files], weight)
    return Neighbours(snapshot.units.spread_to_parts(callees), callers, imported)


def callees_of(snapshot: Snapshot, unit: int) -> tuple[Ints, Floats]:
    """The definitions of the names that a unit uses, each with the confidence that it is the one meant."""
    symbols, file = snapshot.symbols, snapshot.units.file[unit]
    found = symbols.defines.find(symbols.names_in(symbols.references, unit))
    files = snapshot.units.file[found.documents]
    near = _among(snapshot, files, file, snapshot.imports.imports(file)) * np.where(files == file, 2.0, 1.0)
    near_rivals = np.bincount(found.asked, near).take(found.asked)
    rivals = np.bincount(found.asked).take(found.asked)
    confidence = np.where(near_rivals > 0, near / np.maximum(near_rivals, 1), 2 * _NOT_IMPORTED / rivals)
    kept = (confidence > _LEAST_CONFIDENCE) & (found.documents != snapshot.units.definition[unit])
    return found.documents[kept], confidence[kept]


def callers_of(snapshot: Snapshot, unit: int) -> tuple[Ints, Floats]:
    """The units that use a name which this one defines. Each of many callers says less than a sole one."""
    symbols, file = snapshot.symbols, snapshot.units.file[unit]
    found = symbols.references.find(symbols.names_in(symbols.defines, snapshot.units.definition[unit]))
    near = _among(snapshot, snapshot.units.file[found.documents], file, snapshot.imports.importers(file))
    confidence = np.where(near, 1, _NOT_IMPORTED)
    confidence /= np.sqrt(np.maximum(np.bincount(found.asked, confidence), 1)).take(found.asked)
    kept = (confidence > _LEAST_CONFIDENCE) & (found.documents != unit)
    return found.documents[kept], confidence[kept]


def _among(snapshot: Snapshot, files: Ints, own: int, neighbours: Ints) -> Floats:
    members = np.zeros(len(snapshot.files))
    members[own] = members[neighbours] = 1
    return members.take(files)

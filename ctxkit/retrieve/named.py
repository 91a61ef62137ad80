"""The symbol retriever: the definitions, files and stack frames that a query names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctxkit.retrieve.query import Mention, Query
from ctxkit.retrieve.stack_traces import Frame
from ctxkit_indexers.arrays import Floats, Ints, best
from ctxkit_indexers.chunking import Kind
from ctxkit_indexers.store import Snapshot
from ctxkit_indexers.views import Files, key_of, name_keys, terms_of

_PARTIAL_MATCH = 0.3
"""For paths that end alike and then differ: probably another project's file of the same name."""
_PLAIN_WORD_STRENGTH = 0.35
"""How much a word of prose counts beside one that is written as code."""
_OUTSIDE_TITLE_STRENGTH = 0.7
_OWNER_STRENGTH = 0.6
_MOST_CHECKED_BY_NAME = 64
_MOST_TYPES = 6
_GENERATIONS = 4
_DECAY_PER_GENERATION = 0.8
_ANOTHER_PART = 0.6
"""For the parts of a traced function other than the traced line's: the trace may be of another version."""


@dataclass(frozen=True, slots=True)
class Named:
    definitions: Floats
    """The name's rarity, shared among its definitions."""
    ancestors: Floats
    """For the types that a named type inherits from, where its methods may really be."""
    uses: Floats
    traced: Floats
    """1 for the innermost frame's unit, fading outward: the fault is usually near the raise."""
    lines: Floats
    """For a unit that holds a line which is cited as `path:line`."""
    of_files: Floats
    asked_for: tuple[Ints, ...]
    """For each name that a short query writes as code, the definitions that it may mean."""


def retrieve_named(query: Query, snapshot: Snapshot, role_weight: Floats) -> Named:
    mentions, count = query.mentions, len(snapshot.units)
    found = _definitions_of(snapshot, [mention.name for mention in mentions])
    known = [mention for mention in mentions if mention.name in found]
    strengths = np.array([_strength(mention) for mention in known]) * _rarities(snapshot, known)
    definitions, asked_for = np.zeros(count), []
    for mention, strength in zip(known, strengths, strict=True):
        units = found[mention.name]
        if len(owned := _owned_by(snapshot, units, mention.owner, found)):
            units, strength = owned, max(strength, _strength(mention))
        definitions[units] = np.maximum(definitions[units], strength / max(role_weight[units].sum(), 1) ** 0.5)
        if query.is_short and mention.as_code and not mention.is_owner and (len(owned) or not mention.owner):
            asked_for.append(units)
    of_files, lines = _places(query, snapshot)
    ancestors = _ancestors(snapshot, definitions, role_weight)
    return Named(
        definitions=snapshot.units.spread_to_parts(definitions),
        ancestors=ancestors,
        uses=_uses(snapshot, [mention for mention in mentions if mention.as_code or query.wants_callers]),
        traced=_traced(snapshot, query.frames),
        lines=lines,
        of_files=of_files,
        asked_for=tuple(asked_for),
    )


def _definitions_of(snapshot: Snapshot, names: Sequence[str]) -> dict[str, Ints]:
    names = list(dict.fromkeys(names))
    found = snapshot.symbols.defines.find(name_keys(names))
    order = np.lexsort((found.documents, found.asked))
    asked, starts = np.unique(found.asked[order], return_index=True)
    return dict(zip((names[at] for at in asked), np.split(found.documents[order], starts[1:]), strict=False))


def _strength(mention: Mention) -> float:
    return (
        (1.0 if mention.as_code else _PLAIN_WORD_STRENGTH)
        * (1.0 if mention.in_title else _OUTSIDE_TITLE_STRENGTH)
        * (_OWNER_STRENGTH if mention.is_owner else 1.0)
    )


def _rarities(snapshot: Snapshot, mentions: Sequence[Mention]) -> Floats:
    wholes = [key_of((terms_of(mention.name) or [mention.name])[-1]) for mention in mentions]
    return snapshot.bm25.text.rarity(np.array(wholes, np.uint64))


def _owned_by(snapshot: Snapshot, units: Ints, owner: str, definitions: dict[str, Ints]) -> Ints:
    if not owner:
        return units[:0]
    if len(units) <= _MOST_CHECKED_BY_NAME:
        return units[[snapshot.symbols.stands_within(unit, [owner]) for unit in units.tolist()]]
    in_type = np.isin(snapshot.units.parent[units], definitions.get(owner, ()))
    return units[in_type | np.isin(snapshot.units.file[units], snapshot.files.by_stem.get(owner, ()))]


def _ancestors(snapshot: Snapshot, definitions: Floats, role_weight: Floats) -> Floats:
    symbols, kinds, ancestors = snapshot.symbols, snapshot.units.kind, np.zeros(len(definitions))
    named = np.flatnonzero(definitions > 0)
    named = named[best(definitions[named] * role_weight[named] * (kinds[named] == Kind.TYPE), _MOST_TYPES)]
    generation = dict(zip(named.tolist(), definitions[named].tolist(), strict=True))
    for _ in range(_GENERATIONS):
        parents = {}
        for unit, strength in list(generation.items())[: 2 * _MOST_TYPES]:
            if len(bases := symbols.names_in(symbols.bases, unit)):
                found = np.sort(symbols.defines.find(bases).documents)
                found = found[(kinds[found] == Kind.TYPE) & (role_weight[found] == 1) & (ancestors[found] == 0)]
                for base in found[:_MOST_TYPES].tolist():
                    parents[base] = ancestors[base] = _DECAY_PER_GENERATION * strength
        generation = parents
    return ancestors


def _uses(snapshot: Snapshot, mentions: Sequence[Mention]) -> Floats:
    found = snapshot.symbols.references.find(name_keys(mention.name for mention in mentions))
    count = len(snapshot.units)
    rarity = np.log((count + 2) / np.maximum(np.bincount(found.asked, minlength=len(mentions)), 1)) / np.log(count + 2)
    worth = np.array([_strength(mention) for mention in mentions]) * rarity**2
    return np.bincount(found.documents, worth.take(found.asked), count).astype(float, copy=False)


def _places(query: Query, snapshot: Snapshot) -> tuple[Floats, Floats]:
    of_files, lines = np.zeros(len(snapshot.files)), np.zeros(len(snapshot.units))
    for place in query.places:
        named = _files_named(snapshot.files, place.path)
        if not named and "/" not in place.path:
            named = {
                file: _OWNER_STRENGTH * s for file, s in _modules_named(snapshot.files, place.path.split(".")).items()
            }
        for file, share in named.items():
            of_files[file] = max(of_files[file], share)
            if place.start:
                cited = snapshot.units_between(file, place.start, max(place.start, place.end))
                lines[cited] = np.maximum(lines[cited], share)
    return of_files, lines


def _traced(snapshot: Snapshot, frames: Sequence[Frame]) -> Floats:
    traced = np.zeros(len(snapshot.units))
    functions = _definitions_of(snapshot, [frame.function for frame in frames])
    depth = 0  # Other projects' frames do not count.
    for frame in frames:
        files = _files_named(snapshot.files, frame.path)
        for file, share in files.items():
            parts, at_line = _units_of_frame(snapshot, file, frame, functions.get(frame.function))
            closeness = share / (1 + depth) ** 0.5
            traced[parts] = np.maximum(traced[parts], closeness * np.where(at_line, 1, _ANOTHER_PART))
        depth += max(files.values(), default=0) == 1
    return traced


def _units_of_frame(snapshot: Snapshot, file: int, frame: Frame, namesakes: Ints | None) -> tuple[Ints, Ints]:
    """The parts of the frame's function, and which of them is nearest to its line."""
    units = snapshot.units
    in_file = snapshot.files.units_in(np.array([file]))
    parts = in_file[np.isin(units.definition[in_file], () if namesakes is None else namesakes)]
    if not len(parts):
        parts = np.array(snapshot.units_between(file, frame.line, frame.line), np.intp)
        return parts, np.ones_like(parts)
    nearest = parts[np.argmin(np.maximum(units.start[parts] - frame.line, frame.line - units.end[parts]))]
    parts = parts[units.definition[parts] == units.definition[nearest]]
    return parts, (parts == nearest).astype(np.intp)


def _files_named(files: Files, written: str) -> dict[int, float]:
    """The files that a whole or partial path may mean, each with its share of the confidence."""
    parts = [part for part in written.split("/") if part not in ("", ".")]
    if not parts:
        return {}
    if (exact := files.ids.get("/".join(parts))) is not None:
        return {exact: 1.0}
    namesakes = files.by_stem.get(parts[-1].partition(".")[0], ())
    return _best_matches(parts, {file: files.paths[file].split("/") for file in namesakes})


def _modules_named(files: Files, names: Sequence[str]) -> dict[int, float]:
    """The files that a dotted name such as `shop.cart.Cart.total` may be in. The longest module name wins."""
    for length in range(len(names), 1, -1):
        namesakes = files.by_stem.get(names[length - 1], ())
        paths = {file: files.paths[file].rsplit(".", 1)[0].split("/") for file in namesakes}
        if matches := _best_matches(names[:length], paths):
            return matches
    return {}


def _best_matches(written: Sequence[str], paths: dict[int, list[str]]) -> dict[int, float]:
    shared = {file: _shared_ending(written, parts) for file, parts in paths.items()}
    longest = max(shared.values(), default=0)
    closest = [file for file, length in shared.items() if length == longest]
    matches = {}
    for file in closest:
        unmatched = paths[file][: len(paths[file]) - longest]
        # An installed package has lost its `src` or `lib`.
        if longest and (longest == len(written) or unmatched in ([], ["src"], ["lib"])):
            matches[file] = 1 / len(closest)
        elif longest > 1:
            matches[file] = _PARTIAL_MATCH / len(closest)
    return matches


def _shared_ending(first: Sequence[str], second: Sequence[str]) -> int:
    pairs = list(zip(reversed(first), reversed(second), strict=False))
    return next((at for at, (one, other) in enumerate(pairs) if one != other), len(pairs))

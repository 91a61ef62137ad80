"""Ask each view, and gather the units worth ranking with all the evidence about them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ctxkit.retrieve.graph import Leaders, Neighbours, retrieve_neighbours
from ctxkit.retrieve.lexical import Lexical, retrieve_lexical
from ctxkit.retrieve.named import Named, retrieve_named
from ctxkit.retrieve.query import Query
from ctxkit.retrieve.semantic import Semantic, Vectors, retrieve_semantic
from ctxkit_indexers.arrays import Bools, Floats, Ints, best
from ctxkit_indexers.source.records import Role
from ctxkit_indexers.store.snapshot import Snapshot

HITS_OF_A_VIEW = 200
_FIRST_PASS_HITS = 700
_UNITS_FOR_A_LARGE_BUDGET = 1 / 60
"""Candidates for each token of the budget, where that gives more than the usual number."""
_FAVOURED_HITS = 1500
_LEADERS = 8
_LEADING_FILES = 10
_FROM_LEADING_FILES = 900

_AFFINITY = {
    Role.SOURCE: 1.0,
    Role.CONFIG: 0.65,
    Role.DOC: 0.55,
    Role.EXAMPLE: 0.55,
    Role.TEST: 0.5,
    Role.VENDORED: 0.55,
    Role.DATA: 0.3,
}
"""What a match is worth in each kind of file. Tests and docs repeat a report's words more than the faulty code does."""
_SOURCE_WHEN_NOT_WANTED = 0.7


@dataclass(frozen=True)
class Evidence:
    """What the views found, for every unit. A view that was not asked is None."""

    query: Query
    snapshot: Snapshot
    affinity_of_files: Floats
    """From 0, for a file that was filtered out, to 1, for the kind that the query wants."""
    affinity: Floats
    lexical: Lexical | None
    semantic: Semantic | None
    named: Named | None
    supplied: Mapping[str, Floats]
    """From the user's own retrievers."""

    def relative(self, scores: Floats) -> Floats:
        """Units' scores as a share of the best, after allowing for the kind of file."""
        weighed = scores * self.affinity
        weighed /= weighed.max(initial=0) or 1
        return weighed

    def relative_of_files(self, scores: Floats) -> Floats:
        return share_of_best(scores * self.affinity_of_files)

    @cached_property
    def own_match(self) -> Floats:
        """How well each unit matches by itself, whatever its file does."""
        match = np.zeros(len(self.affinity))
        if lexical := self.lexical:
            match += self.relative(lexical.text) + 0.4 * self.relative(lexical.title)
            match += 0.3 * self.affinity * lexical.quote
        if self.semantic:
            match += 0.4 * self.relative(self.semantic.text)
        if named := self.named:
            match += self.affinity * (0.5 * named.definitions + 0.3 * (named.traced + named.lines))
        for scores in self.supplied.values():
            match += self.relative(scores)
        return match

    @cached_property
    def first_pass(self) -> Floats:
        """A rough sum that chooses candidates and leaders. It is fixed, so that fitted weights do not move them."""
        of_files = np.zeros(len(self.affinity_of_files))
        if lexical := self.lexical:
            of_files += 0.5 * self.relative_of_files(lexical.of_files)
            of_files += 0.3 * self.relative_of_files(lexical.title_of_files)
        if self.named:
            of_files += 0.2 * self.affinity_of_files * self.named.of_files
        return self.own_match + of_files.take(self.snapshot.units.file)


@dataclass(frozen=True)
class Candidates:
    evidence: Evidence
    units: Ints
    """Sorted."""
    leaders: Leaders
    neighbours: Neighbours | None
    hits: Mapping[str, Ints]
    """Each view's own best units, best first."""

    def __len__(self) -> int:
        return len(self.units)

    @property
    def snapshot(self) -> Snapshot:
        return self.evidence.snapshot

    @cached_property
    def files(self) -> Ints:
        return self.snapshot.units.file[self.units]

    @cached_property
    def distinct_files(self) -> Ints:
        return np.unique(self.files)

    @cached_property
    def affinity(self) -> Floats:
        return self.evidence.affinity[self.units]

    def relative(self, scores: Floats) -> Floats:
        """The candidates' part of some units' scores, as a share of their best, after allowing for the kind of file."""
        return share_of_best(scores[self.units] * self.affinity)

    def best_in_file(self, scores: Floats) -> Floats:
        return self.snapshot.files.combined(np.maximum, scores, self.distinct_files)[self.files]


def gather_evidence(
    query: Query,
    snapshot: Snapshot,
    views: Collection[str],
    vectors: Vectors | None,
    allowed_files: Bools,
    supplied: Mapping[str, Floats],
) -> Evidence:
    by_role = _AFFINITY | {Role.SOURCE: _SOURCE_WHEN_NOT_WANTED} | {query.wanted_role: 1.0}
    of_files = np.array([by_role[role] for role in Role]).take(snapshot.files.role) * allowed_files
    affinity = of_files.take(snapshot.units.file)
    evidence = Evidence(
        query=query,
        snapshot=snapshot,
        affinity_of_files=of_files,
        affinity=affinity,
        lexical=retrieve_lexical(query, snapshot) if "bm25" in views else None,
        semantic=None,
        named=retrieve_named(query, snapshot, (of_files**4).take(snapshot.units.file)) if "symbols" in views else None,
        supplied=supplied,
    )
    if not vectors or "embeddings" not in views:
        return evidence
    # The nearest of a whole tree may all lie outside a filter.
    favoured = _favoured(evidence) if vectors.embeddings.approximate_index and allowed_files.all() else None
    return replace(evidence, semantic=retrieve_semantic(query, vectors, favoured))


def _favoured(evidence: Evidence) -> Ints:
    """The units that are likely to be candidates whatever their vectors, with the others of their files."""
    snapshot = evidence.snapshot
    return snapshot.files.units_in(np.unique(snapshot.units.file[best(evidence.first_pass, _FAVOURED_HITS)]))


def choose_candidates(evidence: Evidence, views: Collection[str], wanted_files: Ints, budget: int) -> Candidates:
    snapshot, first_pass = evidence.snapshot, evidence.first_pass
    front = best(first_pass, max(_FIRST_PASS_HITS, int(budget * _UNITS_FOR_A_LARGE_BUDGET)))
    leaders = _leaders(first_pass[front], front) if set(views) != {"imports"} else _named_leaders(evidence)
    neighbours = retrieve_neighbours(leaders, snapshot) if "imports" in views else None
    by_view = _scores_by_view(evidence, neighbours)
    hits = {view: best(scores * evidence.affinity, HITS_OF_A_VIEW) for view, scores in by_view}
    nearby = snapshot.files.units_in(_leading_files(evidence, front))
    groups = [front, *hits.values(), nearby[best(first_pass[nearby], _FROM_LEADING_FILES)]]
    groups.append(snapshot.files.units_in(wanted_files))
    if evidence.named:
        groups += [units[best(first_pass[units], HITS_OF_A_VIEW)] for units in evidence.named.asked_for]
        if evidence.query.is_short:
            groups.append(snapshot.files.units_in(np.flatnonzero(evidence.named.of_files == 1)))
    units = np.unique(np.concatenate(groups))
    return Candidates(evidence, units[evidence.affinity[units] > 0], leaders, neighbours, hits)


def _leading_files(evidence: Evidence, front: Ints) -> Ints:
    """A fix is often beside what matches the query, in a unit that does not."""
    files = evidence.snapshot.units.file[front[evidence.affinity[front] == 1]]
    return np.array(list(dict.fromkeys(files.tolist()))[:_LEADING_FILES], np.intp)


def _leaders(scores: Floats, units: Ints) -> Leaders:
    return Leaders(units[:_LEADERS], share_of_best(scores[:_LEADERS]) ** 4)


def _named_leaders(evidence: Evidence) -> Leaders:
    """The graph cannot read a query. Alone, it starts from what the query names."""
    named = retrieve_named(evidence.query, evidence.snapshot, evidence.affinity)
    scores = evidence.affinity * (named.definitions + named.traced + named.lines)
    units = best(scores, _LEADERS)
    return _leaders(scores[units], units)


def _scores_by_view(evidence: Evidence, neighbours: Neighbours | None) -> Iterator[tuple[str, Floats]]:
    """One at a time, and summed in place: on a huge tree, each new array costs milliseconds."""
    files, file = evidence.snapshot.files, evidence.snapshot.units.file
    yield from evidence.supplied.items()
    if evidence.lexical:
        yield "bm25", evidence.lexical.text
    if evidence.semantic:
        yield "embeddings", evidence.semantic.text + evidence.semantic.title
    if named := evidence.named:
        scores = named.definitions + named.traced + named.lines
        users, units = np.flatnonzero(named.uses > 0), files.units_in(np.flatnonzero(named.of_files))
        scores[users] += (1.0 if evidence.query.wants_callers else 0.1) * share_of_best(named.uses[users])
        scores[units] += 0.05 * named.of_files[file[units]]
        yield "symbols", scores
    if neighbours:
        scores, units = (
            neighbours.callees + neighbours.callers,
            files.units_in(np.flatnonzero(neighbours.imported_files)),
        )
        scores[units] += 0.02 * neighbours.imported_files[file[units]] * (0.1 + evidence.first_pass[units])
        yield "imports", scores


def share_of_best(scores: Floats) -> Floats:
    return scores / (scores.max(initial=0) or 1)

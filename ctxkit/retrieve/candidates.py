"""Ask each view, and gather the units worth ranking with all the evidence about them.

The four built-in views give several signals each, through their retrievers in this package. Any other view in the
registry gives one plain score for each unit, and is treated like a retriever of the user's.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ctxkit.plugins import Retriever
from ctxkit.retrieve.graph import Neighbours, TopHits, retrieve_neighbours
from ctxkit.retrieve.history import History
from ctxkit.retrieve.lexical import Lexical, retrieve_lexical
from ctxkit.retrieve.named import Named, retrieve_named
from ctxkit.retrieve.query import Query
from ctxkit.retrieve.related import Related, retrieve_related
from ctxkit.retrieve.scope import Scope
from ctxkit.retrieve.semantic import Semantic, Vectors, retrieve_semantic
from ctxkit.retrieve.vectors import without_vectors
from ctxkit_indexers.arrays import Floats, Ints, best, distinct
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.models import ModelUnavailable
from ctxkit_indexers.notices import warn
from ctxkit_indexers.source import Role
from ctxkit_indexers.store import Snapshot
from ctxkit_indexers.views import VIEWS

FindVectors = Callable[[Snapshot], Vectors | None]

_HITS_OF_A_VIEW = 200
_FIRST_PASS_HITS = 700
_UNITS_FOR_A_LARGE_BUDGET = 1 / 60
"""Candidates for each token of the budget, where that gives more than the usual number."""
_FAVOURED_HITS = 1500
_TOP_HITS = 8
_TOP_FILES = 10
_UNITS_FROM_TOP_FILES = 900
_UNITS_OF_A_RELATION = 40

_ROLE_WEIGHTS = {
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
class ViewEvidence:
    """What the views found, for every unit. A view that was not asked is None."""

    query: Query
    snapshot: Snapshot
    role_weight_of_files: Floats
    """From 0, for a file that was filtered out, to 1, for the kind that the query wants."""
    role_weight: Floats
    """The same for each unit."""
    lexical: Lexical | None
    semantic: Semantic | None
    named: Named | None
    plain_scores: Mapping[str, Floats]
    """By name, from the views that have a `score` and from the user's own retrievers."""

    def relative(self, scores: Floats) -> Floats:
        """Units' scores as a share of the best, after allowing for the kind of file."""
        weighed = scores * self.role_weight
        weighed /= weighed.max(initial=0) or 1
        return weighed

    def relative_of_files(self, scores: Floats) -> Floats:
        return share_of_best(scores * self.role_weight_of_files)

    @cached_property
    def own_match(self) -> Floats:
        """How well each unit matches by itself, whatever its file does."""
        match = np.zeros(len(self.role_weight))
        if lexical := self.lexical:
            match += self.relative(lexical.text) + 0.4 * self.relative(lexical.title)
            match += 0.3 * self.role_weight * lexical.quote
        if self.semantic:
            match += 0.4 * self.relative(self.semantic.text)
        if named := self.named:
            match += self.role_weight * (0.5 * named.definitions + 0.3 * (named.traced + named.lines))
        for scores in self.plain_scores.values():
            match += self.relative(scores)
        return match

    @cached_property
    def first_pass(self) -> Floats:
        """A rough sum that chooses candidates and top hits. It is fixed, so that fitted weights do not move them."""
        of_files = np.zeros(len(self.role_weight_of_files))
        if lexical := self.lexical:
            of_files += 0.5 * self.relative_of_files(lexical.of_files)
            of_files += 0.3 * self.relative_of_files(lexical.title_of_files)
        if self.named:
            of_files += 0.2 * self.role_weight_of_files * self.named.of_files
        return self.own_match + of_files.take(self.snapshot.units.file)


@dataclass(frozen=True)
class Candidates:
    evidence: ViewEvidence
    units: Ints
    """Sorted."""
    neighbours: Neighbours | None
    related: Related | None
    history: History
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
        return distinct(self.files)

    @cached_property
    def role_weight(self) -> Floats:
        return self.evidence.role_weight[self.units]

    def relative(self, scores: Floats) -> Floats:
        """The candidates' part of some units' scores, as a share of their best, after allowing for the kind of file."""
        return share_of_best(scores[self.units] * self.role_weight)

    def best_in_file(self, scores: Floats) -> Floats:
        return self.snapshot.files.combined(np.maximum, scores, self.distinct_files)[self.files]


def retrieve(
    query: Query,
    scope: Scope,
    views: Collection[str],
    budget: int,
    find_vectors: FindVectors,
    history: History,
    user_retrievers: Sequence[Retriever] = (),
) -> Candidates:
    """The units in scope that the named views find for a query. A large budget gets more of them."""
    evidence = _gather_evidence(query, scope, views, user_retrievers)
    if "embeddings" in views:
        evidence = _with_semantic(evidence, scope, find_vectors)
    candidates = _choose(evidence, views, np.array(scope.first, np.intp), budget, history)
    by_words = [hits for view, hits in candidates.hits.items() if view not in ("embeddings", "imports")]
    if "bm25" in candidates.hits and scope.allowed_files.any() and not any(map(len, by_words)):
        warn("query", "no word of the query occurs in these files, so any result is a guess. Try other words.")
    return candidates


def scoring_views() -> set[str]:
    """The names of the registered views that give a plain score."""
    return {view.name for view in VIEWS if view.score}


def share_of_best(scores: Floats) -> Floats:
    return scores / (scores.max(initial=0) or 1)


def _gather_evidence(
    query: Query, scope: Scope, views: Collection[str], user_retrievers: Sequence[Retriever]
) -> ViewEvidence:
    snapshot = scope.snapshot
    of_views = {
        view.name: view.score(snapshot.loaded(view), query.text) for view in VIEWS if view.score and view.name in views
    }
    by_role = _ROLE_WEIGHTS | {Role.SOURCE: _SOURCE_WHEN_NOT_WANTED} | {query.wanted_role: 1.0}
    of_files = np.array([by_role[role] for role in Role]).take(snapshot.files.role) * scope.allowed_files
    return ViewEvidence(
        query=query,
        snapshot=snapshot,
        role_weight_of_files=of_files,
        role_weight=of_files.take(snapshot.units.file),
        lexical=retrieve_lexical(query, snapshot) if "bm25" in views else None,
        semantic=None,
        named=retrieve_named(query, snapshot, (of_files**4).take(snapshot.units.file)) if "symbols" in views else None,
        plain_scores=of_views | _user_scores(user_retrievers, query.text, snapshot),
    )


def _user_scores(retrievers: Sequence[Retriever], query: str, snapshot: Snapshot) -> dict[str, Floats]:
    """Call the user's own retrievers, and check what they return."""
    supplied: dict[str, Floats] = {}
    for retriever in retrievers:
        scores = supplied[retriever.name] = np.zeros(len(snapshot.units))
        strays = []
        for hit in retriever.retrieve(query, _HITS_OF_A_VIEW):
            if not 0 <= hit.score < math.inf:
                raise UsageError(f"the retriever {retriever.name} gave the score {hit.score}. Scores are 0 or more.")
            if (file := snapshot.files.ids.get(hit.path)) is None:
                strays.append(hit.path)
            else:
                units = snapshot.units_between(file, hit.start_line, hit.end_line)
                scores[units] = np.maximum(scores[units], hit.score)
        if strays:
            warn("query", f"the retriever {retriever.name} named files that are not indexed, such as {strays[0]}.")
    return supplied


def _with_semantic(evidence: ViewEvidence, scope: Scope, find_vectors: FindVectors) -> ViewEvidence:
    try:
        if not (vectors := find_vectors(scope.snapshot)):
            return evidence
        # Under a filter the search must be exact, since the nearest units of the whole tree may all lie outside it.
        is_approximate = vectors.embeddings.approximate_index and scope.allowed_files.all()
        favoured = _favoured(evidence) if is_approximate else None
        return replace(evidence, semantic=retrieve_semantic(evidence.query, vectors, favoured))
    except ModelUnavailable as error:
        warn("vectors", without_vectors(error))
        return evidence


def _favoured(evidence: ViewEvidence) -> Ints:
    """The units that are likely to be candidates whatever their vectors, with the others of their files."""
    snapshot = evidence.snapshot
    return snapshot.files.units_in(distinct(snapshot.units.file[best(evidence.first_pass, _FAVOURED_HITS)]))


def _choose(
    evidence: ViewEvidence, views: Collection[str], wanted_files: Ints, budget: int, history: History
) -> Candidates:
    snapshot, first_pass = evidence.snapshot, evidence.first_pass
    shortlist = best(first_pass, max(_FIRST_PASS_HITS, int(budget * _UNITS_FOR_A_LARGE_BUDGET)))
    top_hits = _top_hits(first_pass[shortlist], shortlist) if set(views) != {"imports"} else _named_top_hits(evidence)
    neighbours = retrieve_neighbours(top_hits, snapshot) if "imports" in views else None
    by_view = _scores_by_view(evidence, neighbours)
    hits = {view: best(scores * evidence.role_weight, _HITS_OF_A_VIEW) for view, scores in by_view}
    nearby = snapshot.files.units_in(_top_files(evidence, shortlist))
    groups = [shortlist, *hits.values(), nearby[best(first_pass[nearby], _UNITS_FROM_TOP_FILES)]]
    groups.append(snapshot.files.units_in(wanted_files))
    related = None
    if neighbours:
        related = retrieve_related(top_hits, neighbours.callees, snapshot, evidence.role_weight_of_files == 1, history)
        groups += _best_related(related, evidence)
    if evidence.named:
        groups += [units[best(first_pass[units], _HITS_OF_A_VIEW)] for units in evidence.named.asked_for]
        if evidence.query.is_short:
            groups.append(snapshot.files.units_in(np.flatnonzero(evidence.named.of_files == 1)))
    units = distinct(np.concatenate(groups))
    return Candidates(evidence, units[evidence.role_weight[units] > 0], neighbours, related, history, hits)


def _best_related(related: Related, evidence: ViewEvidence) -> Iterator[Ints]:
    """Each relation's best units. Within a related file, those are the ones that match the query best."""
    files, file = evidence.snapshot.files, evidence.snapshot.units.file
    for votes in related.of_units.values():
        yield best(votes, _UNITS_OF_A_RELATION)
    for votes in related.of_files.values():
        units = files.units_in(best(votes * (evidence.role_weight_of_files == 1), _TOP_FILES))
        yield units[best(votes[file[units]] * (0.1 + evidence.first_pass[units]), _UNITS_OF_A_RELATION)]


def _top_files(evidence: ViewEvidence, shortlist: Ints) -> Ints:
    """A fix is often beside what matches the query, in a unit that does not."""
    files = evidence.snapshot.units.file[shortlist[evidence.role_weight[shortlist] == 1]]
    return np.array(list(dict.fromkeys(files.tolist()))[:_TOP_FILES], np.intp)


def _top_hits(scores: Floats, units: Ints) -> TopHits:
    return TopHits(units[:_TOP_HITS], share_of_best(scores[:_TOP_HITS]) ** 4)


def _named_top_hits(evidence: ViewEvidence) -> TopHits:
    """The graph cannot read a query. Alone, it starts from what the query names."""
    named = retrieve_named(evidence.query, evidence.snapshot, evidence.role_weight)
    scores = evidence.role_weight * (named.definitions + named.traced + named.lines)
    units = best(scores, _TOP_HITS)
    return _top_hits(scores[units], units)


def _scores_by_view(evidence: ViewEvidence, neighbours: Neighbours | None) -> Iterator[tuple[str, Floats]]:
    """One at a time, and summed in place: on a huge tree, each new array costs milliseconds."""
    files, file = evidence.snapshot.files, evidence.snapshot.units.file
    yield from evidence.plain_scores.items()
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

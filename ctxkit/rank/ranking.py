"""Turn candidates into a ranking: by weighted signals, or by plain reciprocal-rank fusion."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ctxkit.config.settings import Strategy
from ctxkit.plugins import Ranker
from ctxkit.rank.signals import NOT_REASONS, signals_of
from ctxkit.rank.weights import Weights, load_weights
from ctxkit.records import Hit
from ctxkit.retrieve.candidates import Candidates, ViewEvidence, scoring_views
from ctxkit.retrieve.named import Named
from ctxkit_indexers.arrays import Floats, Ints, best
from ctxkit_indexers.chunking import Kind
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.source import Role
from ctxkit_indexers.store import Snapshot

_DEFAULT_WEIGHT = 5.0
"""For a retriever or view that has no weight of its own: enough to put its best hit among the first."""
_RRF_K = 60  # From Cormack, Clarke and Buettcher (2009).
_RRF_SHARPNESS = 4
"""Fused scores are too flat to serve as chances; the packer would buy only the smallest units."""
_MOST_REASONS = 8
_MOST_NAMES = 4
_MOST_CALLERS = 8
_RERANKED = 300
_NEXT_IN_FILE = 0.2
"""In a search, a unit's chance is multiplied by this for each unit of its file that stands before it."""


@dataclass(frozen=True, slots=True)
class Ranking:
    """Units, best first."""

    snapshot: Snapshot
    units: Ints
    chances: Floats
    signals: Mapping[str, Floats]
    weights: Mapping[str, float]
    question_weight: float
    """As in the query: 0 for a change to make, 1 for a question."""
    asked_for: int = 0
    """How many of the first units are there because the query plainly names them."""

    def __len__(self) -> int:
        return len(self.units)

    def reordered(self, order: Ints, chances: Floats) -> "Ranking":
        signals = {name: values[order] for name, values in self.signals.items()}
        return replace(self, units=self.units[order], chances=chances[order], signals=signals)

    def why(self, at: int) -> dict[str, float]:
        gains = {
            name: gain
            for name, values in self.signals.items()
            if name not in NOT_REASONS and (gain := values.item(at) * self.weights.get(name, 0)) > 0.01
        }
        strongest = sorted(gains, key=gains.__getitem__, reverse=True)[:_MOST_REASONS]
        asked = {"asked_for": 1.0} if at < self.asked_for else {}
        return asked | {name: round(float(self.signals[name].item(at)), 3) for name in strongest}

    def hit(self, at: int) -> Hit:
        unit, table = int(self.units[at]), self.snapshot.units
        return Hit(
            path=self.snapshot.path_of(unit),
            start_line=int(table.start[unit]),
            end_line=int(table.end[unit]),
            score=rounded(self.chances[at]),
            name=table.name(unit),
            kind=Kind(table.kind[unit]).name.lower(),
            why=self.why(at),
        )


def rank(candidates: Candidates, strategy: Strategy, user_ranker: Ranker | None = None) -> Ranking:
    """Order the candidates as the strategy says. A user's ranker has the last word."""
    if strategy.ranker == "rrf":
        ranking = _by_fusion(candidates)
    else:
        ranking = _by_weights(candidates, load_weights(strategy.weights), strategy.retrievers)
    if user_ranker:
        return _reranked(ranking, user_ranker, candidates.evidence.query.text)
    return ranking if strategy.ranker == "rrf" else _put_asked_first(ranking, candidates.evidence)


def across_files(ranking: Ranking, is_calibrated: bool) -> Ranking:
    """Reorder for a list of hits. Its reader can open a file, so another file says more than the same one again.

    A file's first hit stands for the whole file, and so is worth the chances of all its units, if those are
    calibrated. Fused ranks are so flat that the longest file would win.
    """
    table = ranking.snapshot.units
    files = table.file[ranking.units]
    by_file = np.argsort(files, kind="stable")
    place_in_file = np.empty(len(files))
    place_in_file[by_file] = np.arange(len(files)) - np.searchsorted(files[by_file], files[by_file])
    of_files = np.bincount(files, ranking.chances)[files] if is_calibrated else ranking.chances
    worth = np.where(place_in_file == 0, of_files, ranking.chances * _NEXT_IN_FILE**place_in_file)
    worth[: ranking.asked_for] = np.inf
    # One hit is enough for a long definition, unless the query cites lines in its other parts.
    is_listed = ranking.signals.get("line_named", np.zeros(len(worth))) == 1
    is_listed[np.unique(table.definition[ranking.units], return_index=True)[1]] = True
    worth[~is_listed] = 0
    reordered = ranking.reordered(np.argsort(-worth, kind="stable"), ranking.chances)
    return replace(reordered, asked_for=int(np.isinf(worth).sum()))


def rounded(chance: float) -> float:
    return float(f"{chance:.4g}")


def _by_weights(candidates: Candidates, model: Weights, of_retrievers: Mapping[str, float]) -> Ranking:
    evidence = candidates.evidence
    signals, weights = signals_of(candidates), model.blended(evidence.query.question_weight)
    fitted = weights.keys() & scoring_views()
    weights |= {name: of_retrievers.get(name, _DEFAULT_WEIGHT) for name in evidence.plain_scores if name not in fitted}
    sums = np.zeros(len(candidates))
    for name, values in signals.items():
        sums += weights.get(name, 0) * values
    return _ranked(candidates, calibrated(log_shares(sums), *model.calibration), signals, weights)


def log_shares(sums: Floats) -> Floats:
    """The logarithm of the softmax."""
    below_best = sums - sums.max(initial=-np.inf)
    shares: Floats = below_best - np.log(np.exp(below_best).sum() or 1)
    return shares


def calibrated(shares: Floats, slope: float, intercept: float) -> Floats:
    chances: Floats = np.exp(-np.logaddexp(0, -(slope * shares + intercept)))
    return chances


def _by_fusion(candidates: Candidates) -> Ranking:
    signals = {}
    for view, hits in candidates.hits.items():
        signals[view] = np.zeros(len(candidates))
        signals[view][np.searchsorted(candidates.units, hits)] = (_RRF_K + 1) / (_RRF_K + 1 + np.arange(len(hits)))
    odds = sum(signals.values(), np.zeros(len(candidates))) ** _RRF_SHARPNESS
    return _ranked(candidates, odds / (odds.sum() or 1), signals, dict.fromkeys(signals, 1.0))


def _ranked(
    candidates: Candidates, chances: Floats, signals: Mapping[str, Floats], weights: Mapping[str, float]
) -> Ranking:
    unordered = Ranking(
        candidates.snapshot, candidates.units, chances, signals, weights, candidates.evidence.query.question_weight
    )
    return unordered.reordered(np.argsort(-chances, kind="stable"), chances)


def _put_asked_first(ranking: Ranking, evidence: ViewEvidence) -> Ranking:
    """Put first what a short query plainly asks for, whatever its score."""
    query, named = evidence.query, evidence.named
    if not named or not query.is_short:
        return ranking
    groups = [np.flatnonzero(named.lines[ranking.units] == 1)]
    # "Who calls total()" and "tests for Cart" name one thing in order to ask for another.
    if query.wants_callers:
        groups += _callers(ranking, evidence)
    elif query.wanted_role in (Role.SOURCE, Role.CONFIG):
        groups += _definitions(ranking, named, in_line_order=len(query.mentions) <= 2)
        groups.append(_named_files(ranking, named, cited=groups[0]))
    else:
        groups.append(np.flatnonzero(evidence.role_weight[ranking.units] == 1)[:1])
    first = np.array(list(dict.fromkeys(np.concatenate(groups).tolist())), np.intp)
    order = np.concatenate([first, np.setdiff1d(np.arange(len(ranking)), first, assume_unique=True)])
    return replace(ranking.reordered(order, ranking.chances), asked_for=len(first))


def _definitions(ranking: Ranking, named: Named, in_line_order: bool) -> Iterator[Ints]:
    """For each name, the places of all parts of its likeliest definition."""
    definitions = ranking.snapshot.units.definition[ranking.units]
    for namesakes in named.asked_for[:_MOST_NAMES]:
        if len(meant := np.flatnonzero(np.isin(definitions, namesakes))):
            parts = meant[definitions[meant] == definitions[meant[0]]]
            yield parts[np.argsort(ranking.units[parts])] if in_line_order else parts


def _named_files(ranking: Ranking, named: Named, cited: Ints) -> Ints:
    files = ranking.snapshot.units.file[ranking.units]
    return np.flatnonzero((named.of_files[files] == 1) & ~np.isin(files, files[cited]))


def _callers(ranking: Ranking, evidence: ViewEvidence) -> Iterator[Ints]:
    units, snapshot = ranking.units, ranking.snapshot
    wanted = (evidence.role_weight[units] == 1) & (snapshot.units.kind[units] != Kind.IMPORTS)
    names = [mention.name for mention in evidence.query.mentions if mention.as_code and not mention.is_owner]
    for name in names[:1]:
        yield np.flatnonzero(wanted & np.isin(units, snapshot.symbols.uses(name)))[:_MOST_CALLERS]


def _reranked(ranking: Ranking, ranker: Ranker, query: str) -> Ranking:
    hits = [ranking.hit(at) for at in range(min(len(ranking), _RERANKED))]
    worth = np.asarray(ranker.score(query, hits), float)
    if worth.shape != (len(hits),) or not (np.isfinite(worth) & (worth >= 0)).all():
        raise UsageError("a ranker must return one number, 0 or more, for each hit.")
    return ranking.reordered(best(worth, len(hits)), worth / (worth.sum() or 1))

"""Turn candidates into a ranking: by weighted signals, or by plain reciprocal-rank fusion."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from ctxkit.plugins import Ranker, Retriever
from ctxkit.rank.signals import UNTELLING, signals_of
from ctxkit.records import Hit
from ctxkit.retrieve.candidates import HITS_OF_A_VIEW, Candidates, Evidence
from ctxkit.retrieve.named import Named
from ctxkit_indexers.arrays import Floats, Ints, best
from ctxkit_indexers.chunking.records import Kind
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.formats import Versioned
from ctxkit_indexers.source.records import Role
from ctxkit_indexers.source.text import to_text
from ctxkit_indexers.store.snapshot import Snapshot

# The weights file: how much each signal adds to the logarithm of a candidate's odds.

VERSION = 1
_SHIPPED = Path(__file__).with_name("weights.json")
_Weight = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
"""Far past any useful weight, and far short of a sum that overflows."""


class Weights(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: int
    weights: dict[str, _Weight]
    """A signal that is not listed counts for nothing."""
    for_questions: dict[str, _Weight] = {}
    """Weights that take the place of those above when the query is a question or a look-up."""
    calibration: tuple[_Weight, _Weight] = (1.0, 0.0)
    """Slope and intercept from the logarithm of a candidate's softmax share to the log-odds that it is needed."""
    fitted_on: dict[str, int] = {}
    """The number of tasks from each project."""

    def blended(self, asking: float) -> dict[str, float]:
        usual, asked = self.weights, self.weights | self.for_questions
        return {name: (1 - asking) * usual.get(name, 0) + asking * weight for name, weight in asked.items()}


def load_weights(path: str) -> Weights:
    """The weights in a file, or with an empty path those that ship with ctxkit."""
    if not path:
        return _shipped()
    weights = _read(Path(path))
    if unknown := sorted({*weights.weights, *weights.for_questions} - _shipped().weights.keys()):
        raise UsageError(f"{path}: there is no signal {unknown[0]!r}. docs/ranking.md lists the signals.")
    return weights


@functools.cache
def _shipped() -> Weights:
    return msgspec.json.decode(_SHIPPED.read_bytes(), type=Weights)


def _read(path: Path) -> Weights:
    try:
        if not path.is_file():
            raise UsageError(f"{path}: no such weights file. Correct the strategy's `weights`, or remove it.")
        text = to_text(path.read_bytes())
        if (version := msgspec.json.decode(text, type=Versioned[int]).version) != VERSION:
            raise UsageError(f"{path}: its version is {version}, and this ctxkit reads {VERSION}. Upgrade ctxkit.")
        return msgspec.json.decode(text, type=Weights)
    except UsageError:
        raise
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not a usable weights file ({error}). docs/ranking.md gives the format.") from None


_SUPPLIED_WEIGHT = 5.0
"""A user's retriever weighs about as much as BM25 on a unit's text and title."""
_RRF_K = 60  # From Cormack, Clarke and Buettcher (2009).
_RRF_SHARPNESS = 4
"""Fused scores are too flat to serve as chances; the packer would buy only the smallest units."""
_MOST_REASONS = 8


@dataclass(frozen=True, slots=True)
class Ranking:
    """Units, best first."""

    snapshot: Snapshot
    units: Ints
    chances: Floats
    signals: Mapping[str, Floats]
    weights: Mapping[str, float]
    asking: float
    """The query's."""
    asked_for: int = 0
    """How many of the first units are there because the query plainly names them."""

    def __len__(self) -> int:
        return len(self.units)

    def reordered(self, order: Ints, chances: Floats) -> "Ranking":
        signals = {name: values[order] for name, values in self.signals.items()}
        return replace(self, units=self.units[order], chances=chances[order], signals=signals)

    def why(self, at: int) -> dict[str, float]:
        values = {name: float(self.signals[name][at]) for name in self.signals if name not in UNTELLING}
        gains = {name: value * self.weights.get(name, 0) for name, value in values.items()}
        strongest = sorted((name for name in gains if gains[name] > 0.01), key=lambda name: -gains[name])
        asked = {"asked_for": 1.0} if at < self.asked_for else {}
        return asked | {name: round(values[name], 3) for name in strongest[:_MOST_REASONS]}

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


def rounded(chance: float) -> float:
    return float(f"{chance:.4g}")


def rank_by_weights(candidates: Candidates, model: Weights) -> Ranking:
    evidence = candidates.evidence
    supplied = {name: candidates.relative(scores) for name, scores in evidence.supplied.items()}
    signals = signals_of(candidates) | supplied
    weights = model.blended(evidence.query.asking) | dict.fromkeys(supplied, _SUPPLIED_WEIGHT)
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


def rank_by_fusion(candidates: Candidates) -> Ranking:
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
        candidates.snapshot, candidates.units, chances, signals, weights, candidates.evidence.query.asking
    )
    return unordered.reordered(np.argsort(-chances, kind="stable"), chances)


# Put first what a short query plainly asks for, whatever the ranker thinks of it.

_MOST_NAMES = 4
_MOST_CALLERS = 8


def put_asked_first(ranking: Ranking, evidence: Evidence) -> Ranking:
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
        groups.append(np.flatnonzero(evidence.affinity[ranking.units] == 1)[:1])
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


def _callers(ranking: Ranking, evidence: Evidence) -> Iterator[Ints]:
    units, snapshot = ranking.units, ranking.snapshot
    wanted = (evidence.affinity[units] == 1) & (snapshot.units.kind[units] != Kind.IMPORTS)
    names = [mention.name for mention in evidence.query.mentions if mention.as_code and not mention.is_owner]
    for name in names[:1]:
        yield np.flatnonzero(wanted & np.isin(units, snapshot.symbols.uses(name)))[:_MOST_CALLERS]


# Call the user's own retrievers and ranker, and check what they return.

_RERANKED = 300


def supplied_scores(
    retrievers: Sequence[Retriever], query: str, snapshot: Snapshot, warnings: list[str]
) -> dict[str, Floats]:
    supplied: dict[str, Floats] = {}
    for retriever in retrievers:
        scores = supplied[retriever.name] = np.zeros(len(snapshot.units))
        strays = []
        for hit in retriever.retrieve(query, HITS_OF_A_VIEW):
            if not 0 <= hit.score < math.inf:
                raise UsageError(f"the retriever {retriever.name} gave the score {hit.score}. Scores are 0 or more.")
            if (file := snapshot.files.ids.get(hit.path)) is None:
                strays.append(hit.path)
            else:
                units = snapshot.units_between(file, hit.start_line, hit.end_line)
                scores[units] = np.maximum(scores[units], hit.score)
        if strays:
            warnings.append(f"the retriever {retriever.name} named files that are not indexed, such as {strays[0]}.")
    return supplied


def reranked(ranking: Ranking, ranker: Ranker, query: str) -> Ranking:
    hits = [ranking.hit(at) for at in range(min(len(ranking), _RERANKED))]
    worth = np.asarray(ranker.score(query, hits), float)
    if worth.shape != (len(hits),) or not (np.isfinite(worth) & (worth >= 0)).all():
        raise UsageError("a ranker must return one number, 0 or more, for each hit.")
    return ranking.reordered(best(worth, len(hits)), worth / (worth.sum() or 1))

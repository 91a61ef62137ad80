"""Metrics of a ranking. It is first restated as definitions, so that files, windows and units can be compared."""

import math
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ctxkit_evals.experiments.judged_files import CorpusFiles, lines_named
from ctxkit_evals.records import Located, Region

T = TypeVar("T", bound=Hashable)

DEPTH = 10


@dataclass(frozen=True, slots=True)
class RankScores:
    file_at_1: bool
    file_at_5: bool
    function_at_5: bool
    function_at_10: bool
    reciprocal_rank: float
    ndcg: float


def score_ranking(ranked: Sequence[Region], facts: Sequence[Located], files: CorpusFiles) -> RankScores:
    paths = _first_distinct(region.path for region in ranked)
    definitions = _first_distinct(one for region in ranked for one in files.definitions_in(region))
    needed_paths = [[{region.path for region in choice} for choice in fact.choices] for fact in facts]
    needed = [[set(map(files.definition_at, lines_named(choice))) for choice in fact.choices] for fact in facts]
    # Where any of several choices meets a fact, the ranking is held only to the one that it serves best.
    relevant = set[Region]().union(*(max(choices, key=lambda one: _ndcg(definitions, one)) for choices in needed))
    return RankScores(
        file_at_1=_hold_all(paths[:1], needed_paths),
        file_at_5=_hold_all(paths[:5], needed_paths),
        function_at_5=_hold_all(definitions[:5], needed),
        function_at_10=_hold_all(definitions[:10], needed),
        reciprocal_rank=next((1 / rank for rank, one in enumerate(definitions, 1) if one in relevant), 0.0),
        ndcg=_ndcg(definitions, relevant),
    )


def _first_distinct(items: Iterable[T]) -> list[T]:
    seen: dict[T, None] = {}
    for item in items:
        seen[item] = None
        if len(seen) == DEPTH:
            break
    return list(seen)


def _hold_all(top: Sequence[T], facts: Iterable[Iterable[set[T]]]) -> bool:
    return all(any(choice.issubset(top) for choice in choices) for choices in facts)


def _ndcg(ranking: Sequence[Region], relevant: Collection[Region]) -> float:
    gains = [1 / math.log2(rank + 1) for rank in range(1, DEPTH + 1)]
    gained = sum(gain for gain, one in zip(gains, ranking, strict=False) if one in relevant)
    return gained / sum(gains[: len(relevant)])

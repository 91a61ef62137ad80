"""The flow from a query to a ranking, over one open repository. `Repository` is its public face."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ctxkit.config.settings import Config, Strategy
from ctxkit.pack.sources import Sources
from ctxkit.plugins import Embedder, Ranker, Retriever
from ctxkit.rank.ranking import (
    Ranking,
    load_weights,
    put_asked_first,
    rank_by_fusion,
    rank_by_weights,
    reranked,
    supplied_scores,
)
from ctxkit.records import Pack
from ctxkit.retrieve.candidates import Candidates, choose_candidates, gather_evidence
from ctxkit.retrieve.query import Query
from ctxkit.retrieve.scope import Scope
from ctxkit.retrieve.vectors import VectorKeeper, without_vectors
from ctxkit_indexers.arrays import Progress
from ctxkit_indexers.build.index import Fresh, Index
from ctxkit_indexers.build.workers import Machines
from ctxkit_indexers.models.embedders import ModelUnavailable
from ctxkit_indexers.models.tokenizers import Loaded, Tokenizer
from ctxkit_indexers.source.disk import Disk, OneRoot
from ctxkit_indexers.source.multi_root import JoinedRules, SeveralRoots
from ctxkit_indexers.source.records import SourceRules


class Engine:
    def __init__(
        self,
        root: Path,
        rules: SourceRules,
        config: Config,
        embedder: Embedder | None,
        retrievers: Sequence[Retriever],
        ranker: Ranker | None,
        background: bool,
        progress: Progress,
    ) -> None:
        disk: Disk = (
            SeveralRoots(rules, watch=background)
            if isinstance(rules, JoinedRules)
            else OneRoot(root, rules, watch=background)
        )
        self.index = Index(root, rules, disk)
        self.has_several_roots = isinstance(rules, JoinedRules)
        self.vectors = VectorKeeper(self.index, config.embeddings, embedder, background)
        self.progress = progress
        self._retrievers, self._ranker = retrievers, ranker

    def refresh(self, warnings: list[str], cluster: Machines | None = None) -> Fresh:
        fresh = self.index.refresh(self.progress, cluster=cluster)
        warnings += fresh.warnings
        return fresh

    def candidates(
        self, query: Query, scope: Scope, strategy: Strategy, budget: int, warnings: list[str]
    ) -> Candidates:
        snapshot, views = scope.snapshot, strategy.views
        supplied = supplied_scores(self._retrievers, query.text, snapshot, warnings)
        try:
            vectors = self.vectors.for_query(snapshot, warnings) if "embeddings" in views else None
            evidence = gather_evidence(query, snapshot, views, vectors, scope.allowed_files, supplied)
        except ModelUnavailable as error:
            warnings.append(without_vectors(error))
            evidence = gather_evidence(query, snapshot, views, None, scope.allowed_files, supplied)
        return choose_candidates(evidence, views, np.array(scope.first, np.intp), budget)

    def rank(self, query: Query, scope: Scope, strategy: Strategy, budget: int, warnings: list[str]) -> Ranking:
        candidates = self.candidates(query, scope, strategy, budget, warnings)
        if scope.allowed_files.any() and _found_nothing_by_name(candidates):
            warnings.append("no word of the query occurs in these files, so any result is a guess. Try other words.")
        if strategy.ranker == "rrf":
            ranking = rank_by_fusion(candidates)
        else:
            ranking = rank_by_weights(candidates, load_weights(strategy.weights))
        if self._ranker:
            return reranked(ranking, self._ranker, query.text)
        return ranking if strategy.ranker == "rrf" else put_asked_first(ranking, candidates.evidence)

    def close(self) -> None:
        self.vectors.close()
        self.index.close()


def _found_nothing_by_name(candidates: Candidates) -> bool:
    return "bm25" in candidates.hits and not any(
        len(hits) for view, hits in candidates.hits.items() if view not in ("embeddings", "imports")
    )


# Do work again when a file that it read no longer matches the index.

_ATTEMPTS = 3
"""A file that is still changing after so many looks is given up on."""


@dataclass(frozen=True, slots=True)
class Look:
    """What one attempt works from."""

    fresh: Fresh
    sources: Sources
    tokenizer: Tokenizer
    warnings: list[str]
    """The attempt adds its own."""


def attempts(
    engine: Engine, warnings: list[str], meanwhile: Sequence[Callable[[], object]] = ()
) -> Iterator[tuple[Fresh, Sources]]:
    """The files as they are now, and again while one that was read from the last `Sources` had changed."""
    changed: list[str] = []
    for _ in range(_ATTEMPTS):
        fresh = engine.index.refresh(engine.progress, changed, meanwhile)
        warnings += fresh.warnings
        yield fresh, (sources := Sources(engine.index.disk.read, fresh.snapshot))
        if not (changed := sources.changed):
            return


def steadily(
    engine: Engine, load: Callable[[], Loaded], standing: tuple[str, ...], write: Callable[[Look], Pack]
) -> tuple[Pack, Fresh]:
    """The last attempt's reply, with all its warnings after the `standing` ones, and the index that it is from."""
    of_index: list[str] = []
    for fresh, sources in attempts(engine, of_index, [load]):
        tokenizer, of_tokenizer = load()
        warnings = [*standing, *of_tokenizer, *of_index]
        pack = write(Look(fresh, sources, tokenizer, warnings))
    warnings += [f"{path} kept changing while it was read, and was left out. Ask again." for path in sources.changed]
    return replace(pack, warnings=tuple(dict.fromkeys([*warnings, *pack.warnings]))), fresh

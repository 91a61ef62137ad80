"""ctxkit itself as a provider, and the open repository that all providers share."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import ctxkit
from ctxkit.config.load import strategy_named
from ctxkit.config.settings import Config, Strategy
from ctxkit.engine import engine_of
from ctxkit.pack.request import PackRequest
from ctxkit.rank.ranking import Ranking
from ctxkit.retrieve.candidates import Candidates
from ctxkit.retrieve.query import analyse
from ctxkit.retrieve.scope import Scope, skipped_files
from ctxkit_evals.providers.parts import Parts
from ctxkit_evals.records import Context, Region
from ctxkit_indexers.notices import gather
from ctxkit_indexers.source.records import SourceRules
from ctxkit_indexers.store.snapshot import Snapshot

CtxkitConfig = str | os.PathLike[str] | Mapping[str, object] | None


class _Shared:
    """An open repository, and how many providers use it."""

    def __init__(self, root: Path, config: CtxkitConfig, parts: Parts) -> None:
        self.repo = ctxkit.open(
            root,
            config=config,
            embedder=parts.embedder,
            retrievers=parts.retrievers,
            ranker=parts.ranker,
            background=False,
        )
        self.users = 0


_NO_PARTS = Parts()
_opening = threading.Lock()
_open: dict[tuple[Path, str, Parts], _Shared] = {}


class Lease:
    """One provider's hold on a repository. All that use the same root, config and parts share one."""

    def __init__(self, config: CtxkitConfig, parts: Parts | None = None) -> None:
        self._config, self._parts = config, parts or _NO_PARTS
        self._key: tuple[Path, str, Parts] | None = None

    def move_to(self, root: Path) -> None:
        self._parts.prepare(root)
        key = (root.resolve(), repr(self._config), self._parts)
        if key != self._key:
            self.close()
            with _opening:
                if key not in _open:
                    _open[key] = _Shared(root, self._config, self._parts)
                _open[key].users += 1
                self._key = key

    @property
    def _shared(self) -> _Shared:
        if self._key is None:
            raise ctxkit.UsageError("the provider has no folder yet. Call `prepare` first.")
        return _open[self._key]

    @property
    def repo(self) -> ctxkit.Repository:
        return self._shared.repo

    @property
    def settings(self) -> Config:
        return engine_of(self.repo).config

    @property
    def rules(self) -> SourceRules:
        return engine_of(self.repo).index.rules

    def read_files(self) -> tuple[Snapshot, frozenset[str]]:
        """The files as they are now, and the paths that were skipped. Nothing is embedded."""
        with gather():
            fresh = engine_of(self.repo).refresh()
        return fresh.snapshot, frozenset(skipped_files(fresh).keys() - fresh.snapshot.files.ids.keys())

    def pack(self, query: str, budget: int, strategy: str) -> tuple[ctxkit.Pack, Ranking]:
        """Straight from the engine, which keeps no trace: an experiment is not real use."""
        result = engine_of(self.repo).pack(PackRequest(query, budget, strategy=strategy))
        return result.pack, result.ranking

    def candidates(self, query: str) -> Candidates:
        """What the default strategy would rank."""
        engine = engine_of(self.repo)
        with engine.call():
            snapshot = engine.refresh().snapshot
            scope = Scope(snapshot, np.ones(len(snapshot.files), bool))
            return engine.retrieve(analyse(query), scope, Strategy(), 0)

    def close(self) -> None:
        with _opening:
            if self._key is not None:
                _open[self._key].users -= 1
                if not _open[self._key].users:
                    _open.pop(self._key).repo.close()
                self._key = None


class StrategyProvider:
    def __init__(self, strategy: str, config: CtxkitConfig, parts: Parts | None = None) -> None:
        self._strategy, self._lease = strategy, Lease(config, parts)
        self._unindexed = frozenset[str]()

    def prepare(self, root: Path) -> None:
        self._lease.move_to(root)
        settings = self._lease.settings
        try:
            strategy = strategy_named(settings, self._strategy)
        except ctxkit.UsageError as error:
            raise ctxkit.UsageError(
                f'{error} To use strategies of your own, name their config in the experiment: ctxkit = "FILE".'
            ) from None
        if "embeddings" in strategy.views:
            self._lease.repo.index()
        _, self._unindexed = self._lease.read_files()

    def provide(self, query: str, budget: int) -> Context:
        pack, ranking = self._lease.pack(query, budget, self._strategy)
        spans = [Region(span.path, span.start_line, span.end_line, span.form) for span in pack.spans]
        return Context(pack.text, spans, _regions_of(ranking), self._unindexed, pack.warnings)

    def close(self) -> None:
        self._lease.close()


class HandoffProvider:
    """A whole hand-off in place of a pack, so that the task and the form of the reply take from the same budget."""

    def __init__(self) -> None:
        self._lease = Lease(None)

    def prepare(self, root: Path) -> None:
        self._lease.move_to(root)
        self._lease.repo.index()

    def provide(self, query: str, budget: int) -> Context:
        made = ctxkit.handoff(self._lease.repo, query, budget, memories=False)  # They would be this machine's own.
        spans = [Region(span.path, span.start_line, span.end_line, span.form) for span in made.spans]
        return Context(made.text, spans, warnings=made.warnings)

    def close(self) -> None:
        self._lease.close()


def _regions_of(ranking: Ranking) -> list[Region]:
    table, paths, units = ranking.snapshot.units, ranking.snapshot.files.paths, ranking.units
    rows = zip(table.file[units].tolist(), table.start[units].tolist(), table.end[units].tolist(), strict=True)
    return [Region(paths[file], start, end) for file, start, end in rows]

"""The import view: which files each file imports. Queries read arrays, and networkx exports it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from ctxkit_indexers.arrays import Arrays, Floats, Ints, offsets_of, pack_blobs
from ctxkit_indexers.phrases import counted
from ctxkit_indexers.views.view import View

_DAMPING = 0.85
_TOLERANCE = 1e-6
"""PageRank stops when a step changes the mean file's rank by less."""


def build_imports(paths: Sequence[str], imported: Mapping[str, Sequence[str]]) -> Arrays:
    ids = {path: file for file, path in enumerate(paths)}
    pairs = [(file, ids[target]) for file, path in enumerate(paths) for target in imported.get(path, ())]
    sources, targets = np.array(pairs, np.int32).reshape(-1, 2).T
    return {
        "imports": targets,
        "imports.offsets": offsets_of(np.bincount(sources, minlength=len(paths))),
        "importers": sources[np.argsort(targets, kind="stable")],
        "importers.offsets": offsets_of(np.bincount(targets, minlength=len(paths))),
        "centrality": _centrality(len(paths), sources, targets),
    }


def _centrality(file_count: int, sources: Ints, targets: Ints) -> Floats:
    """PageRank, scaled so that a file which nothing imports has 1."""
    centrality = np.ones(file_count)
    if len(sources):
        linked, ends = np.unique([sources, targets], return_inverse=True)
        ranks = _pagerank(len(linked), *ends.reshape(2, -1))
        centrality[linked] = ranks / ranks.min()
    return centrality


def _pagerank(count: int, sources: Ints, targets: Ints) -> Floats:
    """The same as networkx's, which with scipy takes longer to import than a small repository takes to index."""
    degrees = np.bincount(sources, minlength=count)
    ranks, change = np.full(count, 1 / count), np.inf
    while change >= _TOLERANCE:
        passed_on = np.bincount(targets, ranks[sources] / degrees[sources], count) + ranks[degrees == 0].sum() / count
        last, ranks = ranks, _DAMPING * passed_on + (1 - _DAMPING) / count
        change = np.abs(ranks - last).mean()
    return ranks


class ImportGraph(Struct, frozen=True):
    paths: Sequence[str]
    arrays: Arrays

    @property
    def centrality(self) -> Floats:
        return self.arrays["centrality"]

    @property
    def edge_count(self) -> int:
        return len(self.arrays["imports"])

    def imports(self, file: int) -> Ints:
        return self._neighbours("imports", file)

    def importers(self, file: int) -> Ints:
        return self._neighbours("importers", file)

    def to_networkx(self) -> Any:
        import networkx as nx

        graph = nx.DiGraph()
        for file, path in enumerate(self.paths):
            graph.add_node(path, centrality=float(self.centrality[file]))
        for file, path in enumerate(self.paths):
            graph.add_edges_from((path, self.paths[target]) for target in self.imports(file))
        return graph

    def _neighbours(self, direction: str, file: int) -> Ints:
        offsets = self.arrays[f"{direction}.offsets"]
        return self.arrays[direction][offsets[file] : offsets[file + 1]]


VIEW = View(
    "imports",
    # A segment keeps only each file's links. What they resolve to depends on the other files.
    build=lambda segment: pack_blobs("links", list(segment.links)),
    load=lambda stored: ImportGraph(stored.files.paths, stored.graph),
    describe=lambda graph: f"{counted(graph.edge_count, 'edges')} between files",
)

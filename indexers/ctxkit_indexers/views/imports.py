"""The import view: which files each file imports. networkx builds and exports it; queries read arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ctxkit_indexers.arrays import Arrays, Floats, Ints, offsets_of, pack_blobs
from ctxkit_indexers.phrases import counted
from ctxkit_indexers.views.view import View


def build_imports(paths: Sequence[str], imported: Mapping[str, Sequence[str]]) -> Arrays:
    ids = {path: file for file, path in enumerate(paths)}
    pairs = [(file, ids[target]) for file, path in enumerate(paths) for target in imported.get(path, ())]
    sources, targets = np.array(pairs, np.int32).reshape(-1, 2).T
    return {
        "imports": targets,
        "imports.offsets": offsets_of(np.bincount(sources, minlength=len(paths))),
        "importers": sources[np.argsort(targets, kind="stable")],
        "importers.offsets": offsets_of(np.bincount(targets, minlength=len(paths))),
        "centrality": _centrality(len(paths), pairs),
    }


def _centrality(file_count: int, pairs: Sequence[tuple[int, int]]) -> Floats:
    """PageRank, scaled so that a file which nothing imports has 1."""
    centrality = np.ones(file_count)
    if pairs:
        import networkx as nx

        ranks = nx.pagerank(nx.DiGraph(pairs), max_iter=500)
        centrality[list(ranks)] = np.array(list(ranks.values())) / min(ranks.values())
    return centrality


@dataclass(frozen=True, slots=True)
class ImportGraph:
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

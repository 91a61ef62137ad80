"""What approximate vector search loses and gains against exact search, on a tree of any size with all its vectors."""

import argparse
import statistics
import time
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from measuring import latencies, report
from sampling import sample_of

import ctxkit
from ctxkit.engine import engine_of
from ctxkit_evals.experiments.judged_files import lines_named
from ctxkit_indexers.arrays import best
from ctxkit_indexers.store import nearest

_BUDGET = 8000


def answers(repo: ctxkit.Repository, queries: Sequence[str]) -> dict[str, list[set[object]]]:
    engine = engine_of(repo)
    snapshot = engine.refresh().snapshot
    vectors = engine.vectors.for_query(snapshot)
    assert vectors
    scores = (
        vectors.embeddings.roughly_above_mean(codes, np.empty(0, np.intp))
        for codes in vectors.embed_queries([query[:700] for query in queries])
    )
    units = [best(of_units, 200).tolist() for of_units in scores]
    return {
        "the 10 nearest vectors": [set(found[:10]) for found in units],
        "the 200 nearest vectors": [set(found) for found in units],
        "the first 10 hits": [{(hit.path, hit.start_line) for hit in repo.search(query)} for query in queries],
        "the pack's lines": [set(lines_named(repo.pack(query, _BUDGET).spans)) for query in queries],
    }


def _kept(exact: Collection[object], approximate: set[object]) -> float:
    return len(approximate.intersection(exact)) / max(len(exact), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--queries", type=int, default=100, help="of each kind")
    arguments = parser.parse_args()
    sample = sample_of(arguments.tree, arguments.queries)
    with ctxkit.open(arguments.tree) as repo:
        nearest.EXACT_UP_TO, started = 0, time.perf_counter()
        repo.index()
        report("index, with the approximate one if it was missing", f"{time.perf_counter() - started:.0f} s")
        for kind, queries in (("questions", sample.questions), ("25-line reports", sample.reports)):
            print(kind)
            found = []
            for search, limit in (("exact", 2**63), ("approximate", 0)):
                nearest.EXACT_UP_TO = limit
                found.append(answers(repo, queries))
                report(f"warm pack, {search}", latencies(lambda query: repo.pack(query, _BUDGET), queries))
            for what, exact in found[0].items():
                report(f"kept of {what}", f"{statistics.mean(map(_kept, exact, found[1][what])):.1%}")


if __name__ == "__main__":
    main()

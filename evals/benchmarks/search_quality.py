"""NDCG@10 of `search` on Semble's public benchmark, beside the figure that Semble records for the same projects.

usage: search_quality.py BENCHMARKS CLONES PROJECT... [--folds FOLDER]

BENCHMARKS is the `benchmarks` folder of github.com/MinishLab/semble, whose authors labelled the questions. CLONES has
a clone of each project at OWNER+NAME/repo. As in Semble's own runs, only the project's benchmark root is indexed, and
each labelled file or span counts once, at its first hit. FOLDER is from `ctxkit eval train --folds`: a project that has
weights there is searched with those, which were fitted without it.
"""

import argparse
import json
import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import ctxkit
from ctxkit.rank.weights import load_weights
from ctxkit_evals.tasks.corpora import CorpusFolders

_RECORDED = "results/semble-hybrid-5f32cd3b58c1.json"
_HITS = 10


def ndcg(hits: Sequence[ctxkit.Hit], question: dict[str, Any]) -> float:
    labels = [*question.get("relevant", []), *question.get("secondary", [])]
    targets = [{"path": label} if isinstance(label, str) else label for label in labels]
    ranks = {next((at for at, hit in enumerate(hits) if _meets(hit, target)), None) for target in targets}
    ideal = sum(1 / math.log2(at + 2) for at in range(min(len(targets), _HITS)))
    return sum(1 / math.log2(at + 2) for at in ranks if at is not None) / ideal


def _meets(hit: ctxkit.Hit, target: dict[str, Any]) -> bool:
    start, end = int(target.get("start_line") or 0), int(target.get("end_line") or hit.end_line)
    return f"/{target['path']}".endswith(f"/{hit.path}") and hit.start_line <= end and start <= hit.end_line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.split("\n")[0])
    parser.add_argument("benchmarks", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("projects", nargs="+")
    parser.add_argument("--folds", type=Path)
    given = parser.parse_args()
    specs = {spec["name"]: spec for spec in json.loads((given.benchmarks / "repos.json").read_bytes())}
    recorded = {row["repo"]: row["ndcg10"] for row in json.loads((given.benchmarks / _RECORDED).read_bytes())["repos"]}
    fitted_on = {name.lower() for name in load_weights("").fitted_on}
    folds = {file.stem.lower(): file for file in given.folds.glob("*.toml")} if given.folds else {}
    groups: dict[str, list[tuple[float, float]]] = defaultdict(list)
    print("| Project | ctxkit | Semble |\n|---|---|---|")
    with CorpusFolders() as workspace:
        for name in given.projects:
            spec = specs[name]
            clone = given.clones / "+".join(spec["url"].removesuffix(".git").split("/")[-2:]) / "repo"
            root = workspace.root_of(f"git:{clone}@{spec['revision']}") / (spec.get("benchmark_root") or "")
            questions = json.loads((given.benchmarks / "annotations" / f"{name}.json").read_bytes())
            fold = folds.get(name)
            with ctxkit.open(root, config=fold, background=False) as repo:
                repo.index()
                ours = fmean(ndcg(repo.search(each["query"], limit=_HITS), each) for each in questions)
            groups["fitted on" if name in fitted_on and not fold else "not fitted on"].append((ours, recorded[name]))
            print(f"| {name} | {ours:.3f} | {recorded[name]:.3f} |", flush=True)
    for group, rows in sorted(groups.items()):
        ours, theirs = map(fmean, zip(*rows, strict=True))
        print(f"| Mean of the {len(rows)} that the weights were {group} | {ours:.3f} | {theirs:.3f} |")


if __name__ == "__main__":
    main()

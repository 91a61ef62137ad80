"""The cost of indexing and serving whole trees, each from an empty cache. Run nothing else meanwhile.

The trees are used where they are. A few of their files are edited and put back.
"""

import argparse
import tempfile
from pathlib import Path

from measuring import cost_of, median_cost, report
from sampling import sample_of
from speed import COMMAND, RUNS, report_status, time_serving, use_cache, warm_up


def time_tree(root: Path, cache: Path, queries: int) -> None:
    print(root.name)
    use_cache(cache)
    pack = [*COMMAND, "pack", "How is memory freed after an error?", "--repo", str(root)]
    report("new repository to a pack with all four views", cost_of(pack))
    report_status(cost_of([*COMMAND, "status", str(root), "--json"]).output)
    for part in sorted(cache.iterdir()):
        size = sum(file.stat().st_size for file in [part, *part.rglob("*")] if file.is_file())
        report(f"on disk, {part.name}", f"{size / 1e6:,.0f} MB")
    report(f"pack as a new process, median of {RUNS}", median_cost(pack, RUNS))
    time_serving(root, sample_of(root, queries))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", type=Path, nargs="+")
    parser.add_argument("--caches", type=Path, required=True, help="a new folder, to keep each tree's cache in")
    parser.add_argument("--queries", type=int, default=100, help="of each kind")
    arguments = parser.parse_args()
    arguments.caches.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        use_cache(Path(scratch) / "cache")
        warm_up(Path(scratch))
    for number, tree in enumerate(arguments.trees, 1):
        time_tree(tree.resolve(), arguments.caches.resolve() / str(number), arguments.queries)


if __name__ == "__main__":
    main()

"""Count the pairs of memories that are rightly reported, or not reported, as contradictions."""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import ctxkit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="such as datasets/memories/held-out.jsonl")
    parser.add_argument("judge", nargs="?", help="as for `Memory`")
    given = parser.parse_args()
    right, total = Counter[str](), Counter[str]()
    with (
        tempfile.TemporaryDirectory() as folder,
        ctxkit.Memory(project="pairs", path=Path(folder, "memory.sqlite"), judge=given.judge) as memory,
    ):
        for pair in map(json.loads, given.pairs.read_text("utf-8").splitlines()):
            old, new = memory.remember(pair["old"]), memory.remember(pair["new"])
            if new.warnings:
                sys.exit(new.warnings[0])
            total[pair["relation"]] += 1
            right[pair["relation"]] += bool(new.contradictions) == (pair["relation"] == "contradicts")
            memory.forget(*{old.record.id, new.record.id})
    for relation in total:
        print(f"{relation}: {right[relation]} of {total[relation]} right")


if __name__ == "__main__":
    main()

"""The time of `Memory.recall` over a large store, with the query embedded by the real model.

Each memory is two sentences drawn from the docstrings of Python's standard library, so words are as common as in real
technical prose. Queries are other sentences from there. The stored vectors are random, since making real ones would
take many minutes: the search reads every vector whatever it holds. So this measures time, and nothing of quality.
"""

import argparse
import contextlib
import random
import re
import sys
import sysconfig
import tempfile
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import numpy as np
from measuring import latencies, milliseconds_of, report

import ctxkit
from ctxkit.memory import records
from ctxkit.memory.database import Database
from ctxkit_indexers.models.embedders import Embedder, load_embedder

DOCSTRING = re.compile(r'"""(.+?)"""', re.DOTALL)
FILES = [f"src/part{number // 20}/module{number}.py" for number in range(2000)]
QUERIES = 200
SENTENCES_IN_A_LONG_QUERY = 6


def sentences() -> list[str]:
    library, found = Path(sysconfig.get_path("stdlib")), set()
    for file in library.rglob("*.py"):
        if not {"site-packages", "dist-packages", "test"} & set(file.relative_to(library).parts):
            for docstring in DOCSTRING.findall(file.read_text(encoding="utf-8", errors="replace")):
                found.update(re.split(r"(?<=\.) ", " ".join(docstring.split())))
    return sorted(sentence for sentence in found if 6 <= len(sentence.split()) <= 40)


def fill(path: Path, texts: Sequence[str], embedder: Embedder, chance: random.Random) -> None:
    """Straight into the tables of the store's one scope: saving each would wait for the disk."""
    now, width = records.now(), embedder.embed(["width"]).shape[1]
    vectors = np.random.default_rng(0).integers(-127, 128, (len(texts), width), np.int8)
    with contextlib.closing(Database(path)) as database, database.writing() as sql:
        (scope,) = sql.execute("SELECT scope FROM scopes").fetchone()
        for number, text in enumerate(texts):
            id, when = f"{number:012x}", now - timedelta(days=365 * (1 - number / len(texts)))
            version = records.Version(id=id, number=1, time=when, kind="fact", text=text, trusted=True)
            row = sql.execute(
                "INSERT INTO memories (scope, id, created, seen, text) VALUES (?, ?, ?, ?, ?)",
                (scope, id, when.timestamp(), when.timestamp(), text),
            ).lastrowid
            sql.execute(
                "INSERT INTO versions VALUES (?, ?, 1, ?, ?)", (row, id, when.timestamp(), records.encoded(version))
            )
            sql.execute("INSERT INTO places VALUES (?, ?)", (row, chance.choice(FILES)))
            sql.execute("INSERT INTO vectors VALUES (?, ?, ?)", (row, embedder.name, vectors[number].tobytes()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=100_000)
    count = parser.parse_args().memories
    started, chance, embedder = time.perf_counter(), random.Random(0), load_embedder("onnx")
    pool = sentences()
    chance.shuffle(pool)
    queries, pool = pool[:QUERIES], pool[QUERIES:]
    texts = [" ".join(chance.sample(pool, 2)) for _ in range(count - 1)]
    with tempfile.TemporaryDirectory(prefix="ctxkit-recall-") as folder:
        path = Path(folder) / "memory.sqlite"
        with (
            ctxkit.Memory(project="benchmark", path=path, embedder=embedder) as memory,
            ctxkit.Memory(project="benchmark", path=path, embedder=embedder) as writer,
        ):
            writer.remember(pool[0])
            fill(path, texts, embedder, chance)

            def recall(query: str) -> None:
                if len(memory.recall(query, near=chance.sample(FILES, 3))) < 10 or memory.warnings:
                    sys.exit(f"recall was short or degraded for {query!r}: {memory.warnings}")

            def after_a_write(query: str) -> float:
                writer.remember(" ".join(chance.sample(pool, 2)), kind="episode")
                return milliseconds_of(recall, query)

            print(f"{count:,} memories from {len(pool):,} sentences, {path.stat().st_size / 1e6:.0f} MB")
            report("Set-up", f"{time.perf_counter() - started:.0f} s")
            report("First recall, which reads every vector", f"{milliseconds_of(recall, queries[0]):.0f} ms")
            report("Recall", latencies(recall, queries))
            written = np.median([after_a_write(query) for query in queries[:40]])
            report("Recall after another connection's write, which it embeds", f"{written:.1f} ms median")
            long = [" ".join(chance.sample(queries, SENTENCES_IN_A_LONG_QUERY)) for _ in range(40)]
            report(f"Recall for a query of {SENTENCES_IN_A_LONG_QUERY} sentences", latencies(memory.recall, long))


if __name__ == "__main__":
    main()

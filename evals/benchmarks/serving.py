"""Time an open repository. A process of its own, so that its memory is that of serving alone.

usage: serving.py REPOSITORY watched|unwatched < sample.json
"""

import json
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from measuring import latencies, milliseconds_of, report
from other_tools import grep_patterns

import ctxkit

_BUDGET = 8000
_EDITS = 9
_SETTLING_SECONDS = 0.1


def time_edits(repo: ctxkit.Repository, questions: Sequence[str]) -> None:
    """Each edit is of another file, among those that the questions find. Most can be written only in Python."""
    found = dict.fromkeys(hit.path for question in questions for hit in repo.search(question, 3))
    files = [repo.root / path for path in found if path.endswith(".py")][:_EDITS]
    edits: dict[str, Callable[[Path], str]] = {
        "a comment": lambda file: f"# One more word on {file.stem}.",
        "a top-level name": lambda file: f"def added_{len(file.stem)}():\n    return 1",
        "an import of a neighbour": lambda file: f"from . import {_stranger_to(file)}",
    }
    if len(files) < _EDITS:
        files, edits = [repo.root / path for path in found][:_EDITS], {"blank lines": lambda file: ""}
    originals = {file: file.read_bytes() for file in files}
    try:
        for kind, edit in edits.items():
            times = []
            for file, question in zip(files, questions, strict=False):
                file.write_bytes(file.read_bytes() + f"\n{edit(file)}\n".encode())
                times.append(milliseconds_of(partial(repo.pack, budget=_BUDGET), question))
                time.sleep(_SETTLING_SECONDS)
            report(
                f"one edit to a fresh pack: {kind}",
                f"{statistics.median(times):.0f} ms median, {max(times):.0f} ms most",
            )
    finally:
        for file, data in originals.items():
            file.write_bytes(data)


def _stranger_to(file: Path) -> str:
    """A module in the same folder that the file does not mention, if there is one."""
    text = file.read_text(errors="replace")
    others = (other.stem for other in sorted(file.parent.glob("[a-z]*.py")) if other != file)
    return next((stem for stem in others if stem not in text), file.stem)


def time_watched(root: str, sample: Mapping[str, list[str]]) -> None:
    with ctxkit.open(root) as repo:
        pack = partial(repo.pack, budget=_BUDGET)
        pack("first")
        pack("second")  # The watcher starts with the second call.
        report("warm pack, question", latencies(pack, sample["questions"]))
        report("warm pack, 25-line report", latencies(pack, sample["reports"]))
        report("first grep, which reads every file", f"{milliseconds_of(repo.grep, 'first'):.0f} ms")
        for kind, patterns in grep_patterns(sample["questions"]).items():
            report(f"warm grep, {kind}", latencies(partial(repo.grep, budget=_BUDGET), patterns))
        time_edits(repo, sample["questions"])


def time_unwatched(root: str, sample: Mapping[str, list[str]]) -> None:
    with ctxkit.open(root, background=False) as repo:
        pack = partial(repo.pack, budget=_BUDGET)
        pack("first")
        report("warm pack, question, scanning without a watcher", latencies(pack, sample["other_questions"]))


if __name__ == "__main__":
    {"watched": time_watched, "unwatched": time_unwatched}[sys.argv[2]](sys.argv[1], json.load(sys.stdin))

"""Time Semble, bm25s and ripgrep on the same files. They rank or match, and do not count or fit tokens.

As a program, it is bm25s from the files to a first answer: other_tools.py REPOSITORY QUERY
"""

import importlib.util
import itertools
import json
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from measuring import cost_of, latencies, report

if TYPE_CHECKING:
    from sampling import Sample

_WINDOW_LINES = 50
_RESULTS = 100
"""About what 8,000 tokens hold."""
_SEARCHED_WORDS = 3


def time_semble(root: Path, sample: "Sample") -> None:
    from ctxkit import UsageError
    from ctxkit_evals.providers.program import Channel
    from ctxkit_evals.providers.rivals import as_program, lacks_model
    from ctxkit_evals.records import ProviderSpec

    spec = ProviderSpec(rival="semble", options={"results": _RESULTS, "content": ["code", "docs", "config"]})
    try:
        program = as_program("semble", spec)
    except UsageError as error:
        print(f"Semble: not measured. {error}")
        return
    print("Semble, without its own model: it embeds nothing" if lacks_model("semble", spec) else "Semble")
    prepare: dict[str, object] = {"op": "prepare", "root": str(root), "files": [], "options": program.options}

    def provide(query: str) -> dict[str, object]:
        return {"op": "provide", "query": query, "budget": 8000}

    requests = [prepare, provide(sample.questions[0])]
    cost_of(program.command)  # Compiles its bytecode.
    first = cost_of(program.command, "".join(json.dumps({"id": at, **each}) + "\n" for at, each in enumerate(requests)))
    if not json.loads(first.output.splitlines()[-1]).get("ranked"):
        sys.exit(f"Semble gave no answer: {first.output[:500]}")
    report("new repository to first answer", first)
    channel = Channel("semble", program.command, timeout=3600)
    try:
        channel.ask(prepare, len)
        _time_queries(lambda query: channel.ask(provide(query), len), sample)
    finally:
        channel.close()


def time_bm25s(root: Path, sample: "Sample") -> None:
    if not importlib.util.find_spec("bm25s"):
        print("bm25s: not measured. Install it.")
        return
    print(f"bm25s, over windows of {_WINDOW_LINES} lines")
    cost_of([sys.executable, "-c", "import bm25s"])  # Compiles its bytecode.
    report("new repository to first answer", cost_of([sys.executable, __file__, str(root), sample.questions[0]]))
    _time_queries(_bm25s_search(root), sample)


def time_ripgrep(root: Path, sample: "Sample") -> None:
    if not (program := shutil.which("rg")):
        print("ripgrep: not measured. Put rg on the PATH.")
        return

    def search(query: str) -> None:
        words = sorted(dict.fromkeys(query.split()), key=len, reverse=True)[:_SEARCHED_WORDS]
        patterns = itertools.chain.from_iterable(("-e", word) for word in words)
        command = [program, "--no-config", "--ignore-case", "--fixed-strings", "--line-number", *patterns, str(root)]
        if (done := subprocess.run(command, capture_output=True)).returncode > 1:  # 1 is for no match.
            sys.exit(f"ripgrep failed: {done.stderr.decode(errors='replace')}")

    def grep(pattern: str) -> None:
        subprocess.run([program, "--no-config", "--line-number", "-e", pattern, str(root)], capture_output=True)

    print(f"ripgrep, a new process for the query's {_SEARCHED_WORDS} longest words")
    _time_queries(search, sample)
    for kind, patterns in grep_patterns(sample.questions).items():
        report(f"grep, {kind}", latencies(grep, patterns))


def grep_patterns(questions: Sequence[str]) -> dict[str, list[str]]:
    """Patterns of three kinds that ripgrep and ctxkit read alike, made from each question's longest words."""
    words = [sorted(re.findall(r"[A-Za-z]+", f"{question} self def"), key=len, reverse=True) for question in questions]
    return {
        "a word": [first for first, *_ in words],
        "a word in any case": [f"(?i){first}" for first, *_ in words],
        "a regular expression": [rf"\w+_{first}|{second}\(" for first, second, *_ in words],
    }


def _time_queries(search: Callable[[str], object], sample: "Sample") -> None:
    search("first")
    report("warm, question", latencies(search, sample.questions))
    report("warm, 25-line report", latencies(search, sample.reports))


def _bm25s_search(root: Path) -> Callable[[str], object]:
    import bm25s  # type: ignore[import-untyped]
    import Stemmer

    windows = []
    for path in sorted(filter(Path.is_file, root.rglob("*"))):
        lines = path.read_text(errors="replace").splitlines()
        windows += ["\n".join(lines[at : at + _WINDOW_LINES]) for at in range(0, len(lines), _WINDOW_LINES)]
    stemmer, index, results = Stemmer.Stemmer("english"), bm25s.BM25(), min(_RESULTS, len(windows))
    index.index(bm25s.tokenize(windows, stemmer=stemmer, show_progress=False), show_progress=False)
    return lambda query: index.retrieve(
        bm25s.tokenize(query, stemmer=stemmer, show_progress=False), k=results, show_progress=False
    )


if __name__ == "__main__":
    _bm25s_search(Path(sys.argv[1]))(sys.argv[2])

"""Time ctxkit beside Semble, bm25s and ripgrep, from an empty cache. Run nothing else meanwhile.

The folders' files are copied to a scratch folder, code first, until they hold about --tokens. Memory is the peak over
all of a tool's processes. Every tool runs from compiled bytecode, as it does once installed.
"""

import argparse
import dataclasses
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from measuring import cost_of, median_cost, report
from other_tools import time_bm25s, time_ripgrep, time_semble
from sampling import Sample, copy_sample

from ctxkit_indexers.folders import cache_folder
from ctxkit_indexers.models.vocabularies import build_encoding, read_vocabulary

COMMAND = [sys.executable, "-m", "ctxkit"]
RUNS = 5
_BYTES_THAT_START_WORKERS = 2_000_000


def warm_up(scratch: Path) -> None:
    """Compile the bytecode and download the vocabulary, neither of which is timed."""
    root = scratch / "warm-up"
    root.mkdir()
    (root / "a.py").write_text("import b\n")
    (root / "b.py").write_text("def work():\n    return 1\n")
    lines = "".join(f"line {number}\n" for number in range(10_000))
    for number in range(_BYTES_THAT_START_WORKERS // len(lines)):
        (root / f"{number}.po").write_text(f"{number}\n{lines}")
    for arguments in (["index", str(root)], ["pack", "work", "--repo", str(root)], ["--help"]):
        cost_of([*COMMAND, *arguments])


def use_cache(folder: Path) -> None:
    """For the commands that follow. The vocabulary stays where it was downloaded."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(cache_folder() / "tiktoken"))
    os.environ["CTXKIT_CACHE_DIR"] = str(folder)


def time_whole(folder: Path) -> None:
    """Index a whole folder, beside a yardstick that makes machines comparable."""
    print(f"all of {folder.name}")
    encoding = build_encoding("o200k_base", read_vocabulary("o200k_base", retry=True))
    files = (file for file in folder.rglob("*") if file.suffix in (".py", ".txt") and file.is_file())
    texts = [file.read_bytes().decode(errors="replace") for file in files]
    started = time.perf_counter()
    tokens = sum(len(encoding.encode_ordinary(text)) for text in texts)
    one_pass = time.perf_counter() - started
    report("one tiktoken pass over its .py and .txt files", f"{one_pass:.2f} s, {tokens:,} tokens")
    index = cost_of([*COMMAND, "index", str(folder), "--json"])
    report("index from nothing", f"{index}; {index.seconds / one_pass:.1f} passes")
    report_status(index.output)


def report_status(output: str) -> None:
    status = json.loads(output)
    report("what is indexed", f"{status['files']:,} files, {status['units']:,} units, {status['tokens']:,} tokens")
    report("vector coverage", f"{status['vector_coverage']:.0%}")
    for warning in status["warnings"]:
        print(f"  warning: {warning}")


def time_serving(root: Path, sample: Sample) -> None:
    script = Path(__file__).with_name("serving.py")
    for mode in ("unwatched", "watched"):
        serving = cost_of([sys.executable, str(script), str(root), mode], json.dumps(dataclasses.asdict(sample)))
        print(serving.output, end="")
        report(f"memory while serving, {mode}", f"{serving.megabytes:.0f} MB")


def time_ctxkit(root: Path, sample: Sample) -> None:
    print("ctxkit")
    pack = [*COMMAND, "pack", sample.questions[0], "--repo", str(root)]
    report("new repository to a pack with all four views", cost_of(pack))
    report_status(cost_of([*COMMAND, "status", str(root), "--json"]).output)
    report(f"pack as a new process, median of {RUNS}", median_cost(pack, RUNS))
    report(f"--help, median of {RUNS}", f"{median_cost([*COMMAND, '--help'], RUNS).seconds:.3f} s")
    time_serving(root, sample)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--tokens", type=int, default=2_000_000)
    parser.add_argument("--queries", type=int, default=200, help="of each kind, for each tool")
    parser.add_argument("--alone", action="store_true", help="leave out the other tools")
    parser.add_argument("--whole", action="store_true", help="also index the whole of each folder")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder).resolve()
        root = scratch / "repository"
        sample = copy_sample(arguments.folders, arguments.tokens, root, arguments.queries)
        if not arguments.alone:
            for time_tool in (time_semble, time_bm25s, time_ripgrep):
                time_tool(root, sample)
        use_cache(scratch / "cache")
        warm_up(scratch)
        time_ctxkit(root, sample)
        for number, whole in enumerate(arguments.folders if arguments.whole else ()):
            use_cache(scratch / f"cache-{number}")
            time_whole(whole.resolve())


if __name__ == "__main__":
    main()

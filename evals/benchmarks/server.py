"""Drive every tool with both official MCP clients from a cold start, check the replies, and time the server.

    npm install --prefix tests/typescript
    python evals/benchmarks/server.py FOLDER

FOLDER, a Python project, is copied into a new git repository for each client and is never changed. The index is
always new. So is the cache of parsed files and vectors, unless CTXKIT_CACHE_DIR is set.
"""

import argparse
import ast
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tiktoken
from measuring import report

import ctxkit
from ctxkit.api.replies import room_for_notes

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
import mcp_clients

_BUDGET = 8000
_FIRST_COMMIT = "Groundwork"
_ADDED = "def reconcile_lunar_ledger(entries):\n    return sorted(entries)[::7]\n"
_ADDED_BODY = "sorted(entries)[::7]"


@dataclass(frozen=True, slots=True)
class Function:
    """What a reply must hold, found by Python's own parser."""

    path: str
    name: str
    start: int
    end: int
    last_line: str


def functions_of(root: Path) -> list[Function]:
    """Short top-level functions whose names are defined once, in a seeded order."""
    found, definitions = [], Counter[str]()
    for file in sorted(root.rglob("*.py")):
        try:
            text = file.read_text(encoding="utf-8")
            tree = ast.parse(text)
        except (SyntaxError, UnicodeError):
            continue
        definitions.update(node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
        for node in tree.body:
            end = node.end_lineno or 0
            if isinstance(node, ast.FunctionDef) and "_" in node.name and 4 < end - node.lineno < 30:
                path = file.relative_to(root).as_posix()
                found.append(Function(path, node.name, node.lineno, end, text.split("\n")[end - 1]))
    random.Random(0).shuffle(found)
    return [each for each in found if definitions[each.name] == 1 and len(each.last_line) > 40]


def git(root: Path, *commands: str) -> None:
    for command in commands:
        identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "gc.auto=0"]
        subprocess.run(["git", *identity, *command.split()], cwd=root, check=True, capture_output=True)


def check_every_tool(client: mcp_clients.Connection, root: Path, known: Function) -> None:
    encoding, unused = tiktoken.get_encoding("o200k_base"), {tool["name"] for tool in client.tools}

    def expect(tool: str, holds: str = "", lacks: str | None = None, **arguments: object) -> float:
        started = time.perf_counter()
        arguments |= {} if tool in ("window_cleared", "remember") else {"budget": _BUDGET}
        while "not ready yet" in (reply := client.call(tool, **arguments)).text[:30]:
            pass
        seconds, fits = time.perf_counter() - started, len(encoding.encode_ordinary(reply.text)) <= _BUDGET
        if reply.failed or not fits or holds not in reply.text or (lacks and lacks in reply.text):
            sys.exit(f"{tool}({arguments}) should fit, hold {holds!r} and lack {lacks!r}:\n{reply.text}")
        unused.discard(tool)
        return seconds

    report("first pack", f"{expect('pack', known.last_line, query=known.name):.2f} s")
    expect("pack", known.path, known.last_line, query=known.name)
    expect("search", f"{known.path}:", query=known.name)
    calls: list[tuple[str, str, dict[str, Any]]] = [
        ("grep", f"def {known.name}(", {"pattern": rf"def {known.name}\("}),
        ("history", _FIRST_COMMIT, {"target": f"{known.path}:{known.name}"}),
        ("symbol", known.last_line, {"name": known.name}),
        ("read", known.last_line, {"path": known.path, "start": known.start, "end": known.end}),
        ("outline", f"def {known.name}(", {"path": known.path}),
        ("outline", known.path, {"path": known.path, "view": "imports"}),
        ("outline", known.path, {"topic": known.name, "view": "map"}),
    ]
    for tool, holds, arguments in calls:
        expect("window_cleared")
        expect(tool, holds, **arguments)

    expect("remember", known.path, text=f"{known.path}:{known.start} is what the benchmark asks for.")
    expect("recall", "what the benchmark asks for", query="benchmark")

    git(root, "switch -c edited")
    with (root / known.path).open("a", encoding="utf-8") as file:
        file.write(f"\n\n{_ADDED}")
    report("pack after an edit", f"{expect('pack', _ADDED_BODY, query='reconcile_lunar_ledger'):.2f} s")
    expect("window_cleared")
    expect("diff", _ADDED_BODY)
    git(root, "commit -am edit", "switch main")
    expect("window_cleared")
    seconds = expect("pack", lacks=_ADDED_BODY, query="reconcile_lunar_ledger")
    report("pack after a branch switch", f"{seconds:.2f} s")
    expect("search", lacks="reconcile_lunar_ledger", query="reconcile_lunar_ledger")
    git(root, "switch edited")
    expect("symbol", _ADDED_BODY, name="reconcile_lunar_ledger")
    if unused:
        sys.exit(f"not called: {sorted(unused)}")
    report("every tool's reply", "as expected")


def time_warm_calls(client: mcp_clients.Connection, root: Path, queries: list[str]) -> None:
    """Each query is new to both sides, and is packed into an empty session with the same room for code."""
    with ctxkit.open(root) as repository:
        status = repository.index()
        report("repository", f"{status.files:,} files, about {status.tokens:,} tokens")
        session, pairs = repository.session(), []
        for query in queries:
            session.clear()
            client.call("window_cleared")
            started = time.perf_counter()
            session.pack(query, budget=_BUDGET - room_for_notes(_BUDGET))
            library = time.perf_counter() - started
            if (reply := client.call("pack", query=query, budget=_BUDGET)).failed:
                sys.exit(reply.text)
            pairs.append((1000 * library, 1000 * (reply.seconds - library)))
    library, added = map(statistics.median, zip(*pairs[1:], strict=True))  # The first loads the model here.
    report(f"warm pack in the library, median of {len(pairs) - 1}", f"{library:.1f} ms")
    report("added by the server and the client (target: under 10 ms)", f"{added:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--calls", type=int, default=100, help="warm calls to time")
    options = parser.parse_args()
    if not mcp_clients.has_typescript_client():
        sys.exit(mcp_clients.INSTALL_TYPESCRIPT)
    functions, kept_cache = functions_of(options.folder), os.environ.get("CTXKIT_CACHE_DIR")
    if len(functions) < 3:
        sys.exit(f"{options.folder} has too few Python functions to ask about.")
    queries = [f"How does {each.name.replace('_', ' ')} work?" for each in functions[1 : options.calls + 2]]
    for name, connect in [("Python", mcp_clients.python_client), ("TypeScript", mcp_clients.typescript_client)]:
        print(f"{name} client, stdio, {'kept' if kept_cache else 'empty'} cache", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["CTXKIT_CACHE_DIR"] = kept_cache or f"{scratch}/cache"
            os.environ["CTXKIT_DATA_DIR"] = f"{scratch}/data"
            root = Path(scratch, "project")
            prefix = options.folder.name if (options.folder / "__init__.py").exists() else ""
            shutil.copytree(options.folder, root / prefix, ignore=shutil.ignore_patterns(".git"))
            git(root, "init -b main", "add .", f"commit -m {_FIRST_COMMIT}")
            known = replace(functions[0], path=Path(prefix, functions[0].path).as_posix())
            with connect(mcp_clients.serving("--repo", root)) as client:
                report("start and handshake (target: under 1 s)", f"{client.handshake:.2f} s")
                check_every_tool(client, root, known)
                time_warm_calls(client, root, queries)


if __name__ == "__main__":
    main()

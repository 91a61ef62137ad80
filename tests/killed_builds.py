"""Builds indexes in forked children, each of which can be sent SIGKILL at a chosen line of the indexing code.

Reads one JSON request a line, and answers with the child's exit status. Forking spares each build the imports.
"""

import contextlib
import json
import os
import re
import signal
import sys
import threading
import traceback
from collections import Counter
from pathlib import Path

import ctxkit
from indexing import WordEmbedder, python
from samples import NO_VECTORS

WATCHED = re.compile(r"ctxkit_indexers/(build/index|build/vectors|store/\w+|system)\.py$")


@contextlib.contextmanager
def builder(scratch):
    """A function that indexes in another process. It returns the lines visited, or None if the build was killed."""
    report = Path(scratch, "visits.json")
    with python("-m", "killed_builds") as server:

        def ask(root, kill_at=None, vectors=False):
            cache = os.environ["CTXKIT_CACHE_DIR"]
            request = {"root": root, "cache": cache, "report": report, "vectors": vectors, "kill_at": kill_at}
            print(json.dumps(request, default=str), file=server.stdin, flush=True)
            status = int(server.stdout.readline())
            assert status in (0, -signal.SIGKILL)
            return None if status else json.loads(report.read_text())

        yield ask


def build(root, vectors, kill_at, report):
    """`kill_at` is a line and which visit to it, or how many places to reach: a line is a new one for each caller.

    A build that lives writes its visits to `report`.
    """
    visits, places = Counter(), set()

    def visit(frame, event, _):
        if event == "line":
            line = f"{os.path.basename(frame.f_code.co_filename)}:{frame.f_code.co_name}:{frame.f_lineno}"
            visits[line] += 1
            places.add((line, *(caller.f_code for caller, _ in traceback.walk_stack(frame))))
            if kill_at in ([line, visits[line]], len(places)):
                os.kill(os.getpid(), signal.SIGKILL)
        return visit

    def enter(frame, *_):
        in_function = frame.f_code.co_flags & 1  # Not a module's or class's body, which only the first import runs.
        return visit if in_function and WATCHED.search(frame.f_code.co_filename) else None

    options = {"embedder": WordEmbedder()} if vectors else {"config": NO_VECTORS}
    with ctxkit.open(root, background=False, **options) as repo:
        threading.settrace(enter)
        sys.settrace(enter)
        repo.index()
        sys.settrace(None)
    with open(report, "w") as file:
        json.dump(visits, file)


if __name__ == "__main__":
    import ctxkit.api.repository
    from ctxkit_indexers.chunking.analysis import analyse

    analyse("warm.py", b"import os\n")
    for request in map(json.loads, sys.stdin):
        if not (child := os.fork()):
            os.environ["CTXKIT_CACHE_DIR"] = request.pop("cache")
            build(**request)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)

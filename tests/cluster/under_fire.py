"""`under_fire.py NODE_PID ARGUMENTS...` runs ctxkit, killing a worker during parsing and that node during embedding."""

import os
import sys
import threading

import psutil

import ray_nodes
from ctxkit.cli import run
from ctxkit_indexers.build import parsing
from ctxkit_indexers.build.ray_workers import _Actor

node = psutil.Process(int(sys.argv.pop(1)))
call, has_worked, killed, node_is_gone = _Actor.call, set(), {}, threading.Event()


def call_under_fire(actor, function, *arguments):
    """A victim dies with one piece of work done and the next in its hands."""
    if function.__name__ in ("_analyse_batch", "_embed"):
        worker = psutil.Process(call(actor, os.getpid))
        if function.__name__ == "_analyse_batch":
            if actor in has_worked and killed.setdefault("worker", worker) is worker:
                worker.kill()
        elif node not in worker.parents():
            assert node_is_gone.wait(600)  # Or the other node might finish alone.
        elif actor in has_worked:
            ray_nodes.kill(killed.setdefault("node", node))
            node_is_gone.set()
        has_worked.add(actor)
    return call(actor, function, *arguments)


_Actor.call, parsing._BATCH_BYTES = call_under_fire, 2000
try:
    run()
finally:
    done_here = [name for name in ("tree_sitter_python", "onnxruntime") if name in sys.modules]
    print(f"killed: {list(killed)}, loaded here: {done_here}", file=sys.stderr)

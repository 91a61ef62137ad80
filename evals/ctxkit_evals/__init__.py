"""Experiments that measure how often a pack had the right fact.

rows = ctxkit_evals.run(tasks="tasks.jsonl", providers=["default", "rrf"], budgets=[2000, 8000])
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctxkit_evals.experiments.runner import run
    from ctxkit_evals.records import Context, Fact, Provider, Region, Task

__all__ = ["Context", "Fact", "Provider", "Region", "Task", "run"]

if not TYPE_CHECKING:

    def __getattr__(name):
        """Imported on first use, so that `ctxkit --help` does not wait for numpy."""
        if name not in __all__:
            raise AttributeError(f"module 'ctxkit_evals' has no attribute {name!r}")
        return getattr(
            importlib.import_module("ctxkit_evals." + ("experiments.runner" if name == "run" else "records")), name
        )

    def __dir__():
        return __all__

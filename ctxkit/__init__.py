"""Decide what a language model gets to see.

with ctxkit.open("path/to/repo") as repo:
    print(repo.pack("Where is the tax rounded?", budget=8000).text)
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ctxkit.agent.budget import Budget
    from ctxkit.agent.guard import Guard
    from ctxkit.agent.limits import Stop
    from ctxkit.agent.team.handoffs import handoff
    from ctxkit.agent.team.team import Team
    from ctxkit.api.repository import Repository, open
    from ctxkit.api.session import Session
    from ctxkit.api.tools import Tools
    from ctxkit.memory.api import Memory
    from ctxkit.memory.records import MemoryRecord
    from ctxkit.plugins import Embedder, Ranker, Retriever, Tokenizer
    from ctxkit.records import Hit, Hits, Lead, Pack, Span, Status
    from ctxkit.window import Window
    from ctxkit.window.guidance import Guidance
    from ctxkit_indexers.errors import CtxkitError, UsageError

__all__ = [
    "Budget",
    "CtxkitError",
    "Embedder",
    "Guard",
    "Guidance",
    "Hit",
    "Hits",
    "Lead",
    "Memory",
    "MemoryRecord",
    "Pack",
    "Ranker",
    "Repository",
    "Retriever",
    "Session",
    "Span",
    "Status",
    "Stop",
    "Team",
    "Tokenizer",
    "Tools",
    "UsageError",
    "Window",
    "handoff",
    "open",
]

# Imported on first use, so that `ctxkit --help` does not wait for numpy.
_HOMES = {
    "ctxkit.memory.api": ("Memory",),
    "ctxkit.memory.records": ("MemoryRecord",),
    "ctxkit.plugins": ("Embedder", "Ranker", "Retriever", "Tokenizer"),
    "ctxkit.records": ("Hit", "Hits", "Lead", "Pack", "Span", "Status"),
    "ctxkit.api.repository": ("Repository", "open"),
    "ctxkit.window.guidance": ("Guidance",),
    "ctxkit.agent.budget": ("Budget",),
    "ctxkit.agent.guard": ("Guard",),
    "ctxkit.agent.limits": ("Stop",),
    "ctxkit.agent.team.handoffs": ("handoff",),
    "ctxkit.agent.team.team": ("Team",),
    "ctxkit.api.tools": ("Tools",),
    "ctxkit.window": ("Window",),
    "ctxkit.api.session": ("Session",),
    "ctxkit_indexers.errors": ("CtxkitError", "UsageError"),
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name == "aio":
            return importlib.import_module("ctxkit.aio")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(home), name)
        raise AttributeError(f"module 'ctxkit' has no attribute {name!r}")

    def __dir__():
        return __all__

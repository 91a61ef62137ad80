"""With this machine's processes, which serve the same protocol as a cluster's. tests/cluster has the real one."""

import os
import threading
from contextlib import closing
from types import SimpleNamespace

import loky
import numpy as np
import pytest

from ctxkit import UsageError
from ctxkit_indexers.build.cluster import ClusterEmbedder
from ctxkit_indexers.build.workers import ThisMachine


@pytest.fixture
def mine(monkeypatch):
    monkeypatch.setattr(loky, "cpu_count", lambda: 1)
    return SimpleNamespace(name="mine", embed=lambda texts: np.array([[len(text), os.getpid()] for text in texts]))


def test_your_own_embedder_runs_elsewhere_and_its_rows_keep_their_order(mine):
    with closing(ClusterEmbedder(mine, ThisMachine())) as embedder:
        lengths, processes = embedder.embed(["x" * length for length in range(100)]).T.tolist()
    assert lengths == list(range(100)) and os.getpid() not in processes


def test_an_embedder_that_cannot_travel_is_named(mine):
    mine.lock = threading.Lock()
    with closing(ClusterEmbedder(mine, ThisMachine())) as embedder, pytest.raises(UsageError, match="mine cannot be"):
        embedder.embed(["text"])

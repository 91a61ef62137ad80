from contextlib import closing

import pytest

from ctxkit.config.settings import EmbeddingSettings
from ctxkit.retrieve.vectors import VectorKeeper
from ctxkit_indexers import build
from indexing import SHOP, WordEmbedder, open_index, quietly
from samples import write_files


@pytest.mark.usefixtures("cache")
def test_with_a_cluster_no_card_is_embedded_here(tmp_path, monkeypatch):
    here, there = WordEmbedder(), WordEmbedder()
    there.close = lambda: None
    monkeypatch.setattr(build, "ClusterEmbedder", lambda *_: there)
    with (
        open_index(write_files(tmp_path / "shop", SHOP)) as index,
        closing(VectorKeeper(index, EmbeddingSettings(), here, background=False)) as keeper,
    ):
        snapshot = index.refresh(quietly).snapshot
        keeper.complete(snapshot, quietly, cluster=object())
        assert keeper.at_hand(snapshot).coverage == 1
    assert there.embedded and not here.embedded

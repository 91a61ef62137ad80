import numpy as np
import pytest

from ctxkit_indexers.store.version import index_version
from ctxkit_indexers.views.registry import VIEWS
from ctxkit_indexers.views.view import View
from indexing import SHOP, snapshot_of

TAXES = View(
    "taxes",
    build=lambda segment: {"units": np.array([text.count("add_tax(") for text in segment.unit_texts()])},
    load=lambda stored: stored.per_unit("units", int),
    describe=lambda counts: f"{counts.sum()} mentions",
)


@pytest.fixture
def shop(tmp_path):
    for path, text in SHOP.items():
        (tmp_path / "shop" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "shop" / path).write_text(text)
    return tmp_path / "shop"


def test_a_registered_view_is_built_from_the_units_text_and_follows_edits(shop, request):
    version, _ = index_version(), snapshot_of(shop)
    VIEWS.append(TAXES)
    request.addfinalizer(VIEWS.pop)
    assert index_version() != version
    assert snapshot_of(shop).describe_views()["taxes"] == "3 mentions"

    (shop / "shop/cart.py").write_text("def twice(net):\n    return add_tax(add_tax(net))\n")
    snapshot = snapshot_of(shop)
    counts = snapshot.loaded(TAXES)
    assert len(snapshot.manifest.segments) == 2
    found = {snapshot.units.name(unit): counts[unit] for unit in np.flatnonzero(counts)}
    assert found == {"twice": 2, "Invoice.total": 1, "add_tax": 1}

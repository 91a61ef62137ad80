import numpy as np
import pytest

from ctxkit_indexers.arrays import distinct, positions_in


@pytest.mark.parametrize("highest", [100, 2**64 - 1])
@pytest.mark.parametrize(("known", "asked"), [(0, 5), (1, 3000), (50, 5), (3000, 9000)])
def test_each_key_is_found_at_its_place_or_not_at_all(highest, known, asked):
    chance = np.random.default_rng(0)
    pool = chance.integers(highest, size=2 * known + 1, dtype=np.uint64, endpoint=True)
    table, keys = distinct(pool[:known]), chance.choice(pool, asked)
    assert table.tolist() == sorted(set(pool[:known].tolist()))
    places = {key: at for at, key in enumerate(table.tolist())}
    assert positions_in(table, keys).tolist() == [places.get(key, -1) for key in keys.tolist()]

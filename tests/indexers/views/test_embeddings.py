import numpy as np
import pytest

from ctxkit_indexers.views.embeddings import Embeddings, VectorTable


@pytest.mark.parametrize("count", [1, 2, 50])
@pytest.mark.parametrize("width", [1, 31, 384, 1025])
def test_cosines_come_from_exact_sums(count, width):
    codes = np.random.default_rng(width).integers(-127, 128, (count, width), np.int8)
    codes[0] = 127
    keys = np.arange(1, count + 1, dtype=np.uint64)
    whole = codes.astype(np.int64)
    norms = np.sqrt(np.maximum((whole**2).sum(axis=1), 1).astype(np.float32))
    expected = ((whole @ whole[-1]).astype(np.float32) / norms).astype(np.float64) / norms[-1]
    assert np.array_equal(Embeddings(keys, [VectorTable.of(keys, codes)]).cosines(codes[-1]), expected)

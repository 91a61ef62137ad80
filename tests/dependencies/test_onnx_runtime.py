"""ONNX Runtime refuses weights that lie outside the graph's folder, which is where the hub's cache puts them."""

import numpy as np
import pytest
from tokenizers import Tokenizer, models

from ctxkit_indexers.models.onnx import OnnxEmbedder, _onnx_files

FLOAT, INT64, EXTERNAL = 1, 7, 1


def message(*fields):
    """Protocol buffers, for field numbers below 16 and values below 128."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += bytes([number << 3, value])
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += bytes([number << 3 | 2, len(data)]) + data
    return encoded


def look_up_graph(weights_file):
    """Gives each token its row of a 2 by 2 table."""
    location = message((1, "location"), (2, weights_file))
    table = message((1, 2), (1, 2), (2, FLOAT), (8, "w"), (13, location), (14, EXTERNAL))
    node = message((1, "w"), (1, "input_ids"), (2, "y"), (4, "Gather"))
    ids, rows = (
        message((1, name), (2, message((1, message((1, kind)))))) for name, kind in (("input_ids", INT64), ("y", FLOAT))
    )
    return message((1, 8), (7, message((1, node), (2, "g"), (5, table), (11, ids), (12, rows))), (8, message((2, 13))))


@pytest.mark.parametrize("weights_file", ["model.onnx_data", "model.onnx.data"])
def test_weights_in_a_file_of_their_own_are_read_through_the_caches_links(weights_file, tmp_path):
    files = {
        "model.onnx": look_up_graph(weights_file),
        weights_file: np.array([[1, 0], [3, 4]], "<f4").tobytes(),
        "tokenizer.json": Tokenizer(models.WordLevel({"?": 0, "cart": 1}, "?")).to_str().encode(),
    }
    (snapshot := tmp_path / "snapshot").mkdir()
    for number, (name, data) in enumerate(files.items()):
        (blob := tmp_path / f"blobs/{number:02}/blob").parent.mkdir(parents=True)
        blob.write_bytes(data)
        (snapshot / name).symlink_to(blob)
    assert OnnxEmbedder(str(snapshot), retry=False).embed(["cart"])[0] == pytest.approx([0.6, 0.8])


def test_every_part_of_split_weights_is_fetched():
    parts = ["onnx/model.onnx_data", "onnx/model.onnx_data_1"]
    listing = ["onnx/model.onnx", *parts, "onnx/model_fp16.onnx_data", "tokenizer.json"]
    assert _onnx_files(listing) == [*parts, "tokenizer.json", "onnx/model.onnx"]

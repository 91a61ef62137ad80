import pytest

import ctxkit
from ctxkit.pack.sources import Sources
from samples import NO_VECTORS, write_files


@pytest.mark.parametrize("method", ["pack", "symbol"])
@pytest.mark.parametrize("edits", [1, 99])
def test_a_file_that_changes_while_it_is_read_is_read_again_or_named(tmp_path, monkeypatch, method, edits):
    write_files(tmp_path, {"a.py": "def refund():\n    return 0\n"})
    read, values = Sources._read, iter(range(1, edits + 1))

    def edit_then_read(sources, file):
        if value := next(values, None):
            (tmp_path / "a.py").write_text(f"def refund():\n    return {value}\n")
        return read(sources, file)

    monkeypatch.setattr(Sources, "_read", edit_then_read)
    with ctxkit.open(tmp_path, config=NO_VECTORS, background=False) as repo:
        reply = getattr(repo, method)("refund")
    assert ("return 1" in reply.text) == (edits == 1)
    assert ("a.py kept changing" in " ".join(reply.warnings)) == (edits > 1)

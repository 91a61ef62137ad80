from concurrent.futures import ThreadPoolExecutor

import pytest

import ctxkit
from ctxkit.pack.sources import Sources
from ctxkit_indexers.build import ScopedFiles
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


CALLED = {"a.py": "def refund():\n    return 0\n", "b.py": "from a import refund\n\n\ndef cancel():\n    refund()\n"}


@pytest.mark.parametrize("method", ["symbol", "calls"])
def test_a_caller_that_changes_while_it_is_resolved_is_read_again(tmp_path, monkeypatch, method):
    write_files(tmp_path, CALLED)
    read, edits = ScopedFiles._read, [CALLED["b.py"].replace("cancel", "withdraw")]

    def edit_then_read(files, file):
        if edits:
            write_files(tmp_path, {"b.py": edits.pop()})
        return read(files, file)

    monkeypatch.setenv("CTXKIT_CACHE_DIR", str(tmp_path.with_suffix(".cache")))
    monkeypatch.setattr(ScopedFiles, "_read", edit_then_read)
    with ctxkit.open(tmp_path, config=NO_VECTORS, background=False) as repo:
        assert "withdraw" in getattr(repo, method)("refund").text


def test_resolving_references_holds_up_no_other_kind_of_call(tmp_path, monkeypatch):
    write_files(tmp_path, CALLED)
    load, meanwhile = ScopedFiles.load, []

    def read_then_load(files, wanted):
        meanwhile.append(threads.submit(repo.read, "a.py").result(timeout=30).text)
        load(files, wanted)

    monkeypatch.setattr(ScopedFiles, "load", read_then_load)
    with ThreadPoolExecutor() as threads, ctxkit.open(tmp_path, config=NO_VECTORS, background=False) as repo:
        assert "cancel" in repo.calls("refund").text and "def refund" in meanwhile[0]

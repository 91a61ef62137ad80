"""Windows does not replace or remove a file that is open, mapped or read-only."""

import os
import stat
import threading

import pytest

import ctxkit
from ctxkit_indexers.folders import UNUSED_FOR
from ctxkit_indexers.system import remove_tree, write_whole
from indexing import SHOP, WordEmbedder
from samples import NO_VECTORS, write_files

pytestmark = pytest.mark.usefixtures("windows_files")


def opened(root, **options):
    return ctxkit.open(root, background=False, **(options or {"config": NO_VECTORS}))


def test_a_replacement_outwaits_a_reader(tmp_path):
    file = write_files(tmp_path, {"notes/file": "old"}) / "notes/file"
    with file.open("rb") as reader:
        threading.Timer(0.1, reader.close).start()
        write_whole(file, b"new")
        assert reader.closed
    assert file.read_bytes() == b"new"


def test_a_replacement_that_is_never_allowed_leaves_the_old_file_and_no_draft(tmp_path):
    file = write_files(tmp_path, {"notes/file": "old"}) / "notes/file"
    with file.open("rb"), pytest.raises(PermissionError):
        write_whole(file, b"new")
    assert file.read_bytes() == b"old"
    assert os.listdir(file.parent) == ["file"]


def test_a_tree_with_read_only_files_is_removed(tmp_path):
    clone = write_files(tmp_path / "clone", {".git/objects/ab/cdef": "object", "a.py": ""})
    (clone / ".git/objects/ab/cdef").chmod(stat.S_IREAD)
    remove_tree(clone)
    assert not clone.exists()
    remove_tree(clone)


def test_a_tree_that_cannot_be_removed_is_an_error_unless_that_is_allowed(tmp_path):
    folder = write_files(tmp_path / "folder", {"held": "", "free": ""})
    with (folder / "held").open():
        remove_tree(folder, ignore_errors=True)
        assert os.listdir(folder) == ["held"]
        with pytest.raises(PermissionError):
            remove_tree(folder)


def test_an_index_is_updated_while_a_reader_has_it_mapped(tmp_path, cache):
    root = write_files(tmp_path / "root", SHOP)
    with opened(root) as reader, opened(root) as writer:
        reader.pack("add_tax")
        before = set(cache.rglob("*.arrays"))
        write_files(root, {path: f"{text}\n# added_later\n" for path, text in SHOP.items()})
        for repo in (writer, reader):
            pack = repo.pack("added_later")
            assert "added_later" in pack.text
            assert not pack.warnings
        assert before & set(cache.rglob("*.arrays"))
    with opened(write_files(root, {"shop/new.py": "import shop.tax\n"})) as repo:
        repo.index()
    assert not {file for file in before if "graph" not in file.name} & set(cache.rglob("*.arrays"))


def test_vectors_are_replaced_while_a_reader_has_them(tmp_path, monkeypatch):
    monkeypatch.setattr("ctxkit_indexers.store.vector_file._CAN_REPLACE_MAPPED", False)
    root = write_files(tmp_path / "root", SHOP)
    with opened(root, embedder=WordEmbedder()) as reader, opened(root, embedder=WordEmbedder()) as writer:
        writer.index()
        reader.pack("add_tax")
        write_files(root, {"shop/refund.py": "def refund_payment():\n    pass\n"})
        assert not writer.index().warnings
        assert not reader.pack("refund_payment").warnings


def test_a_damaged_index_is_rebuilt_once(tmp_path, cache):
    root = write_files(tmp_path / "root", SHOP)

    def warnings():
        with opened(root) as repo:
            return repo.pack("add_tax").warnings

    warnings()
    [graph] = cache.rglob("graph-*.arrays")  # Its name comes from its inputs, so the next one has the same.
    graph.write_bytes(graph.read_bytes()[:-8] + bytes(8))
    assert "rebuilt" in warnings()[0]
    assert not warnings()


def test_an_unused_index_is_removed_although_its_lock_is_held_meanwhile(tmp_path, cache):
    with opened(write_files(tmp_path / "old", SHOP), embedder=WordEmbedder()) as repo:
        repo.index()
    [folder] = (cache / "indexes").iterdir()
    os.utime(folder, (folder.stat().st_mtime - 2 * UNUSED_FOR,) * 2)
    with opened(write_files(tmp_path / "new", SHOP)) as repo:
        repo.index()
    assert not [path for path in folder.glob("*") if path.name != "lock"]

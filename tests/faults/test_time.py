"""What happens to files and caches while ctxkit runs, between its runs and over months."""

import errno
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import huggingface_hub.constants  # noqa: F401  It reads HF_ENDPOINT once: not while a test has changed it.
import numpy as np
import pytest

import ctxkit
from ctxkit_indexers.build import index, parsing
from ctxkit_indexers.chunking.grammars import grammar_of
from ctxkit_indexers.source import stamps
from ctxkit_indexers.source.scan import Scanner
from ctxkit_indexers.store import array_file, version
from history import History, git
from indexing import SHOP, WordEmbedder, modules, python, record_parsing
from loopback import serve
from samples import NO_VECTORS, write_files

QUERY = "How does Cart.total add tax?"
FILES = SHOP | modules(30)

pytestmark = pytest.mark.usefixtures("cache")


@pytest.fixture
def root(tmp_path):
    return write_files(tmp_path / "root", FILES)


def opened(root, embedder=None):
    return ctxkit.open(root, background=False, **({"embedder": embedder} if embedder else {"config": NO_VECTORS}))


def packed(root, embedder=None):
    with opened(root, embedder) as repo:
        if embedder:
            repo.index()
        return repo.pack(QUERY, budget=500)


def assert_shows_the_disk(pack, root):
    assert pack.spans
    for span in pack.spans:
        lines = (root / span.path).read_text().split("\n")[span.start_line - 1 : span.end_line]
        assert all(line in pack.text for line in lines)


@pytest.mark.parametrize("ctxkit_is", ["running", "not running", "out of watches"])
def test_the_next_pack_matches_the_disk(root, monkeypatch, ctxkit_is):
    if ctxkit_is == "out of watches" and sys.platform == "linux":

        def used_up(*_):
            raise OSError(errno.ENOSPC, "no watch left")

        monkeypatch.setattr("inotify_simple.INotify.add_watch", used_up)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "first"], ["switch", "-c", "refunds"]):
        git(root, *arguments)
    with ctxkit.open(root, config=NO_VECTORS) as running, ExitStack() as others:

        def holders(text):
            repo = others.enter_context(opened(root)) if ctxkit_is == "not running" else running
            pack = repo.pack(text, budget=100_000)
            assert_shows_the_disk(pack, root)
            shown = {span.path for span in pack.spans}
            assert (text in pack.text) == any(text in (root / path).read_text() for path in shown)
            return [path for path in sorted(shown) if text in (root / path).read_text()]

        assert holders("refund_order") == holders("refund_order") == []
        write_files(root, {"returns/refund.py": "def refund_order():\n    pass\n"})
        assert holders("refund_order") == ["returns/refund.py"]
        write_files(root, {"shop/tax.py": "# refund_order undoes this\n" + SHOP["shop/tax.py"]})
        (root / "returns").rename(root / "after")
        assert holders("refund_order") == ["after/refund.py", "shop/tax.py"]
        (root / "shop/mail.py").unlink()
        assert holders("send_message") == []
        for arguments in (["add", "."], ["commit", "-m", "second"], ["switch", "main"]):
            git(root, *arguments)
        assert (holders("refund_order"), holders("send_message")) == ([], ["shop/mail.py"])


@pytest.mark.parametrize("times", ["real", "frozen"])
def test_an_edit_that_keeps_size_and_time_never_shows_stale_text(root, monkeypatch, times):
    file = root / "shop/tax.py"
    if times == "frozen":  # As on a file system that has no change time.
        monkeypatch.setattr(index, "_if_settled", lambda stamp: stamp)
        scan, listings = Scanner.scan, []
        monkeypatch.setattr(Scanner, "scan", lambda self: listings.append(scan(self)) or listings[0])
    with opened(root) as repo:
        assert "(1 + RATE)" in repo.pack("add_tax").text
        before = file.stat()
        file.write_text(SHOP["shop/tax.py"].replace("(1 + RATE)", "(2 - RATE)"))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        text = repo.pack("add_tax").text
    assert "(2 - RATE)" in text and "(1 + RATE)" not in text


@pytest.mark.parametrize("during", ["build", "pack"])
def test_a_file_that_vanishes_does_not_stop_the_rest(root, monkeypatch, during):
    monkeypatch.setattr(index, "_if_settled", lambda stamp: stamp)
    scan = Scanner.scan

    def scan_then_delete(self):
        listing = scan(self)
        (root / "shop/tax.py").unlink(missing_ok=True)
        return listing

    with opened(root) as repo:
        if during == "pack":
            repo.index()
        monkeypatch.setattr(Scanner, "scan", scan_then_delete)
        pack = repo.pack(QUERY, budget=500)
    assert_shows_the_disk(pack, root)
    assert "def total" in pack.text and "RATE" not in pack.text


def test_after_ctrl_c_the_next_build_reuses_finished_work(root, monkeypatch):
    monkeypatch.setattr(parsing, "_BATCH_BYTES", 1)
    parsed, analyse = record_parsing(monkeypatch), parsing.analyse

    def interrupted(name, data):
        if len(parsed) == 20:
            raise KeyboardInterrupt
        return analyse(name, data)

    with opened(root) as repo:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(parsing, "analyse", interrupted)
            repo.index()
        assert packed(root).text == repo.pack(QUERY, budget=500).text
    assert len(parsed) == len(FILES)


CTRL_C = """
import os, signal, time
from ctxkit.cli import run
from ctxkit_indexers.build import index as update
update.build_segment = lambda *_: os.kill(os.getpid(), signal.SIGINT) or time.sleep(60)
signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background starts with it ignored.
run()
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("ending", ["Ctrl-C", "kill -9"])
def test_after_a_signal_the_last_snapshot_stands_and_nothing_is_parsed_twice(root, cache, monkeypatch, ending):
    write_files(root, {"ctxkit.toml": '[embeddings]\nbackend = "none"\n'})
    packed(root)
    [manifest] = cache.glob("indexes/*/manifest")
    last = manifest.read_bytes()
    write_files(root, modules(30, "crates"))
    script = CTRL_C if ending == "Ctrl-C" else CTRL_C.replace("getpid(), signal.SIGINT", "getpid(), signal.SIGKILL")
    with python("-c", script, "index", cwd=root, stderr=subprocess.PIPE) as build:
        said = build.communicate()[1].strip()
    expected = (130, "error: interrupted. Finished work is kept.") if ending == "Ctrl-C" else (-9, "")
    assert (build.returncode, said) == expected and manifest.read_bytes() == last
    parsed = record_parsing(monkeypatch)
    with opened(root) as repo:
        hits = repo.search("count_crates_7_1")
    assert (hits[0].name, hits.warnings, parsed) == ("count_crates_7_1", (), [])


ON_A_FULL_DISK = """
import json, resource, sys
import ctxkit
from indexing import WordEmbedder
sys.dont_write_bytecode = True  # Python would keep what it had cut short, and later imports would fail.
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
with ctxkit.open(sys.argv[1], embedder=WordEmbedder(), background=False) as repo:
    told = repo.pack(sys.argv[2], budget=500).warnings
    repo.index()
    print(json.dumps([repo.pack(sys.argv[2], budget=500).text, told]))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
def test_on_a_full_disk_the_pack_comes_and_the_last_snapshot_survives(root, cache):
    packed(root, WordEmbedder())
    write_files(root, modules(30, "crates"))
    with python("-c", ON_A_FULL_DISK, root, QUERY) as full:
        text, warnings = json.load(full.stdout)
    assert any("could not be saved" in warning and "CTXKIT_CACHE_DIR" in warning for warning in warnings)
    assert not list(cache.rglob("*.draft"))
    with opened(root, WordEmbedder()) as repo:
        assert not any("rebuilt" in warning for warning in repo.pack(QUERY).warnings)
    after = packed(root, WordEmbedder())
    assert after.text == text and not after.warnings


def test_with_no_usable_cache_folder_the_pack_comes_and_says_so(root, cache):
    expected = packed(root, WordEmbedder()).text
    shutil.rmtree(cache)
    cache.write_text("a file")
    with opened(root, WordEmbedder()) as repo:
        assert any("CTXKIT_CACHE_DIR" in warning for warning in repo.pack(QUERY).warnings)
        repo.index()
        assert repo.pack(QUERY, budget=500).text == expected


def flip_a_bit(file, at=None):
    """In place and with the file's times kept, as a failing disk would."""
    before = file.stat()
    with file.open("r+b") as opened_file:
        opened_file.seek(before.st_size // 2 if at is None else at)
        if byte := opened_file.read(1):
            opened_file.seek(-1, os.SEEK_CUR)
            opened_file.write(bytes([byte[0] ^ 1]))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


DAMAGES = {
    "truncated": lambda file: os.truncate(file, file.stat().st_size // 2),
    "emptied": lambda file: file.write_bytes(b""),
    "overwritten": lambda file: file.write_bytes(b"\xff" * file.stat().st_size),
    "one bit": flip_a_bit,
    "missing": lambda file: file.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_index_is_rebuilt_with_one_line_that_says_so(root, cache, damage):
    expected = packed(root).text
    for pattern in ("manifest", "graph-*.arrays", "[!g]*.arrays"):
        [file] = cache.glob(f"indexes/*/{pattern}")
        DAMAGES[damage](file)
        pack = packed(root)
        [warning] = pack.warnings
        assert pack.text == expected and "rebuilt" in warning and "\n" not in warning
    assert not packed(root).warnings


@pytest.mark.skipif(os.name != "posix", reason="Windows does not let a mapped file be cut")
@pytest.mark.parametrize("damage", ["emptied", "one bit"])
def test_an_index_that_is_damaged_under_an_open_repository_is_rebuilt(root, cache, damage):
    with opened(root) as repo:
        expected = repo.pack(QUERY, budget=500).text
        for file in cache.glob("indexes/*/*.arrays"):
            DAMAGES[damage](file)
        pack = repo.pack(QUERY, budget=500)
    assert pack.text == expected and "rebuilt" in pack.warnings[0]


def test_no_changed_byte_of_an_array_file_goes_unnoticed(tmp_path, monkeypatch):
    monkeypatch.setattr(array_file, "_BLOCK_BYTES", 4096)
    file, arrays = tmp_path / "some.arrays", {"numbers": np.arange(1100), "codes": np.ones((3, 5), np.int8)}
    array_file.write_arrays(file, arrays)
    size = file.stat().st_size
    for at in [*range(0, size, 13), *range(size - 80, size)]:
        flip_a_bit(file, at)
        with pytest.raises(array_file.Damaged):
            array_file.read_arrays(file, mapped=False)
        flip_a_bit(file, at)
    assert all(np.array_equal(array, arrays[name]) for name, array in array_file.read_arrays(file).items())


def test_two_swapped_words_of_an_array_file_are_noticed(tmp_path):
    file = tmp_path / "some.arrays"
    array_file.write_arrays(file, {"numbers": np.array([7, 9], "<u8")})
    file.write_bytes(file.read_bytes().replace(np.array([7, 9], "<u8").tobytes(), np.array([9, 7], "<u8").tobytes()))
    with pytest.raises(array_file.Damaged):
        array_file.read_arrays(file)


@pytest.mark.parametrize("changed", ["chunking/split.py", "languages/queries/python.scm", "views/terms.py"])
def test_a_change_to_a_splitter_or_a_query_changes_the_version_and_line_endings_do_not(tmp_path, monkeypatch, changed):
    package = shutil.copytree(Path(version.__file__).parents[1], tmp_path / "package")
    monkeypatch.setattr(version, "__file__", str(package / "store/version.py"))
    current, text = version.analysis_version.__wrapped__, (package / changed).read_text(encoding="utf-8")
    before = current()
    (package / changed).write_text(text, encoding="utf-8", newline="\r\n")
    assert current() == before
    (package / changed).write_text(text + "\n", encoding="utf-8")
    assert current() != before


def test_a_large_index_is_read_whole_only_after_a_write_or_a_week(root, cache, monkeypatch):
    expected, summed, checksum = packed(root).text, [], array_file._checksum
    monkeypatch.setattr(array_file, "_ALWAYS_CHECKED_BYTES", 0)
    monkeypatch.setattr(stamps, "_COARSEST_TICK_NS", 0)
    monkeypatch.setattr(array_file, "_checksum", lambda file, size: summed.append(size) or checksum(file, size))

    def files_read():
        summed.clear()
        assert packed(root).text == expected
        return len(summed)

    assert [files_read(), files_read()] == [2, 0]
    [note] = cache.glob("indexes/*/[!g]*.checked")
    os.utime(note, (0, time.time() - 8 * 24 * 3600))
    assert [files_read(), files_read()] == [1, 0]
    flip_a_bit(note.with_suffix(""))
    assert "rebuilt" in packed(root).warnings[0] and not note.exists()


def test_a_changed_byte_in_the_vectors_is_reported_and_made_good(root, cache):
    expected = packed(root, WordEmbedder())
    [vectors] = cache.glob("indexes/*/vectors-*/main")
    flip_a_bit(vectors)
    with opened(root, WordEmbedder()) as repo:
        assert any("vectors were damaged" in warning for warning in repo.index().warnings)
        assert repo.pack(QUERY, budget=500) == expected


@pytest.mark.parametrize("ctxkit_is", ["running", "not running"])
def test_a_grammar_that_is_mended_is_used_at_once(root, monkeypatch, ctxkit_is):
    monkeypatch.setattr(index, "_if_settled", lambda stamp: stamp)
    grammar_of.cache_clear()
    with opened(root) as running:
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "tree_sitter_python", None)
            assert "tree-sitter-python" in running.pack(QUERY).warnings[0]
            parsed = record_parsing(monkeypatch)
            assert "tree-sitter-python" in packed(root).warnings[0] and not parsed
        with opened(root) as later:
            hits = (running if ctxkit_is == "running" else later).search("Cart.total")
    assert (hits[0].name, hits.warnings) == ("Cart.total", ())
    assert len(parsed) == sum(path.endswith(".py") and text != "" for path, text in FILES.items())


def test_a_changed_byte_in_the_manifest_is_not_believed(root, cache):
    expected = packed(root).text
    [manifest] = cache.glob("indexes/*/manifest")
    manifest.write_bytes(manifest.read_bytes().replace(b"python", b"pythoX"))
    pack = packed(root)
    assert pack.text == expected and "rebuilt" in pack.warnings[0]


def test_an_index_of_another_version_is_rebuilt_with_one_line_that_says_so(root, monkeypatch, request):
    expected, parsed = packed(root).text, record_parsing(monkeypatch)
    monkeypatch.setattr(version, "FORMAT", version.FORMAT + 1)
    version.analysis_version.cache_clear()
    request.addfinalizer(version.analysis_version.cache_clear)
    pack = packed(root)
    [warning] = pack.warnings
    assert pack.text == expected and "another version" in warning and len(parsed) == len(FILES)
    assert f"then format-{version.FORMAT - 1}; now format-{version.FORMAT}" in warning


def test_only_a_grammar_that_would_be_used_changes_the_version(root, tmp_path, monkeypatch, request):
    def warnings_with(package, position):
        (tmp_path / package / f"{package}.dist-info").mkdir(parents=True)
        sys.path.insert(position, str(tmp_path / package))
        version.analysis_version.cache_clear()
        return packed(root).warnings

    monkeypatch.setattr(sys, "path", sys.path.copy())
    request.addfinalizer(version.analysis_version.cache_clear)
    packed(root)
    assert not warnings_with("tree_sitter_language_pack-1.0", 0)
    assert not warnings_with("tree_sitter_go-0.1", len(sys.path))
    [warning] = warnings_with("tree_sitter_go-99.0", 0)
    assert "then tree_sitter_go-0." in warning and "now tree_sitter_go-99.0" in warning


@pytest.mark.parametrize("damage", DAMAGES)
def test_with_every_cached_file_damaged_the_answer_is_the_same(root, cache, damage):
    expected = packed(root, WordEmbedder()).text
    for file in [file for file in cache.rglob("*") if file.is_file()]:
        DAMAGES[damage](file)
    assert packed(root, WordEmbedder()).text == expected
    assert not packed(root, WordEmbedder()).warnings


def test_the_cache_may_be_deleted_under_an_open_repository(root, cache):
    with opened(root, WordEmbedder()) as repo:
        repo.index()
        shutil.rmtree(cache)
        write_files(root, {"shop/tax.py": SHOP["shop/tax.py"].replace("amount", "price")})
        repo.index()
        assert repo.pack(QUERY, budget=500).text == packed(root, WordEmbedder()).text


ONE_OF_EIGHT = """
import json, sys
import ctxkit
from ctxkit_indexers.build import parsing as workers
from indexing import WordEmbedder
embedder, parsed, analyse = WordEmbedder(), [], workers.analyse
workers.analyse = lambda name, data: parsed.append(name) or analyse(name, data)
with ctxkit.open(sys.argv[1], config={"pack": {"tokenizer": "bytes"}}, embedder=embedder, background=False) as repo:
    print("ready", flush=True)
    input()
    repo.index()
    pack = repo.pack(sys.argv[2], budget=2000)
    print(json.dumps([len(parsed), len(embedder.embedded), pack.text, pack.warnings]), flush=True)
    input()
    packs = [repo.pack(sys.argv[2], budget=2000) for _ in range(5)]
    print(json.dumps([["def total" in pack.text, pack.warnings] for pack in packs]), flush=True)
"""


def test_of_eight_processes_one_builds_and_none_fails(root):
    with ExitStack() as stack:
        eight = [stack.enter_context(python("-c", ONE_OF_EIGHT, root, QUERY)) for _ in range(8)]

        def start():
            for process in eight:
                print(file=process.stdin, flush=True)

        assert [process.stdout.readline() for process in eight] == ["ready\n"] * 8
        start()
        parsed, embedded, texts, warnings = zip(*(json.loads(one.stdout.readline()) for one in eight), strict=True)
        assert sorted(parsed) == [0] * 7 + [len(FILES)] and embedded.count(0) == 7
        assert len(set(texts)) == 1 and "def total" in texts[0] and not any(warnings)
        start()
        for turn in range(20):
            write_files(root, {"notes.py": f"def note_{turn}():\n    pass\n"})
            time.sleep(0.02)
        packs = [pack for process in eight for pack in json.loads(process.stdout.readline())]
    assert [has_answer for has_answer, _ in packs] == [True] * 40
    # A process that is slow enough finds the file changed at each of its readings, and rightly says so.
    outrun = "notes.py kept changing while it was read, and was left out. Ask again."
    assert {warning for _, warnings in packs for warning in warnings} <= {outrun}


def test_vectors_of_two_models_never_mix(root, tmp_path, monkeypatch):
    def spans(name, width):
        embedder = WordEmbedder(name, width)
        return packed(root, embedder).spans, len(embedder.embedded)

    first, count = spans("first", 32)
    second, third = spans("second", 32), spans("third", 8)
    assert second[1] == third[1] == count > 0 and second[0] != first
    assert spans("first", 32) == (first, 0)
    monkeypatch.setenv("CTXKIT_CACHE_DIR", str(tmp_path / "never saw the first"))
    assert spans("second", 32) == second


def test_with_no_network_on_first_use_the_pack_comes_and_says_what_to_supply(root, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    with serve() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        for _ in range(2):
            with ctxkit.open(root, config={"embeddings": {"backend": "onnx"}}, background=False) as repo:
                pack = repo.pack(QUERY, budget=500)
            assert "def total" in pack.text
            assert any("could not be downloaded" in warning and "folder" in warning for warning in pack.warnings)
    assert len(hub.requests) == 1


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def test_many_edits_leave_an_index_about_the_size_of_a_fresh_one(root, cache):
    with opened(root) as repo:
        repo.index()
        fresh = size_of(cache / "indexes")
        for turn in range(60):
            path = f"depot/part{turn * 7 % 30}.py"
            write_files(root, {path: modules(30, f"kind{turn}")[path]})
            repo.index()
            assert size_of(cache / "indexes") < 3 * fresh and len(list(cache.rglob("*.arrays"))) <= 7


def test_the_clone_of_a_url_that_is_never_opened_again_goes(tmp_path):
    def clone_of(name):
        history = History(tmp_path / name)
        history.commit("One", SHOP)
        with opened(history.folder.as_uri()) as repo:
            return repo.root

    abandoned, recent = clone_of("abandoned"), clone_of("recent")
    os.utime(abandoned, (0, time.time() - 90 * 24 * 3600))
    assert clone_of("new").exists() and recent.exists() and not abandoned.exists()


def test_indexes_and_vectors_that_nobody_has_used_for_months_go(root, cache, tmp_path):
    packed(write_files(tmp_path / "abandoned", SHOP))
    [abandoned] = cache.glob("indexes/*")
    packed(root, WordEmbedder("old"))
    [old_vectors] = cache.glob("indexes/*/vectors-*")
    long_ago = time.time() - 90 * 24 * 3600
    for folder in (abandoned, old_vectors, old_vectors.parent):
        os.utime(folder, (long_ago, long_ago))
    packed(root, WordEmbedder("new"))
    packed(write_files(tmp_path / "new", SHOP))
    assert old_vectors.parent.exists() and not old_vectors.exists() and not abandoned.exists()

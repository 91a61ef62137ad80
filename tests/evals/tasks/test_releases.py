"""Releases are fetched by the real clients from a registry on this machine, checked, and unpacked safely."""

import functools
import hashlib
import io
import json
import os
import tarfile
from http.server import SimpleHTTPRequestHandler

import pytest

from ctxkit_evals.tasks import releases
from ctxkit_evals.tasks.corpora import CorpusFolders
from ctxkit_indexers.errors import CtxkitError
from history import History, files_in
from loopback import running

FILES = {"cart.py": b"x = 1\n", "package.json": b'{"name": "shop", "version": "1.0.0"}'}


def write_archive(path, files):
    with tarfile.open(path, "w:gz") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path


@pytest.fixture
def url(tmp_path):
    with running(functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "registry")) as url:
        yield url


@pytest.fixture
def archive(url, tmp_path, monkeypatch):
    """The one release that the registry serves."""
    served = tmp_path / "registry"
    (served / "simple/shop").mkdir(parents=True)
    (served / "simple/shop/index.html").write_text('<a href="/shop-1.0.0.tar.gz">shop-1.0.0.tar.gz</a>')
    release = {"name": "shop", "version": "1.0.0", "dist": {"tarball": f"{url}/shop-1.0.0.tar.gz"}}
    (served / "shop").write_text(json.dumps({"name": "shop", "versions": {"1.0.0": release}}))
    for name, value in {
        "CTXKIT_CACHE_DIR": tmp_path / "cache",
        "CTXKIT_CORPORA": "",
        "PIP_INDEX_URL": f"{url}/simple/",
        "npm_config_registry": url,
        "npm_config_cache": tmp_path / "npm",
        "npm_config_update_notifier": "false",
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.delenv(name.upper(), raising=False)
        monkeypatch.setenv(name, str(value))
    return write_archive(served / "shop-1.0.0.tar.gz", FILES)


@pytest.mark.parametrize(
    "name", ["pypi:shop==1.0.0", pytest.param("npm:shop@1.0.0", marks=pytest.mark.needs(program="npm"))]
)
def test_a_release_is_fetched_once(archive, name):
    corpus = f"{name}#sha256={hashlib.sha256(archive.read_bytes()).hexdigest()}"
    root = CorpusFolders().root_of(corpus)
    assert files_in(root) == FILES
    archive.unlink()
    assert CorpusFolders().root_of(corpus) == root


def test_corpora_that_no_run_has_used_for_a_month_go(archive, tmp_path):
    history = History(tmp_path / "lib")
    commit = history.commit("One", {"a.py": "x = 1\n"})
    release, cloned = "pypi:shop==1.0.0", f"git:{history.folder.as_uri()}@{commit}"

    def kept_after_a_month_and(*corpora):
        for home in tmp_path.glob("cache/corpora/*/*"):
            os.utime(home, (0, home.stat().st_mtime - 31 * 24 * 3600))
        with CorpusFolders() as workspace:
            assert all(files_in(workspace.root_of(corpus)) for corpus in corpora)
        return {home.parent.name for home in tmp_path.glob("cache/corpora/*/*") if home.is_dir()}

    for corpora in [(release, cloned), (), (release, cloned)]:
        assert kept_after_a_month_and(*corpora) == {"releases-1", "clones-1", "checkouts-1"}
    assert kept_after_a_month_and(release) == {"releases-1"}
    assert kept_after_a_month_and(cloned) == {"clones-1", "checkouts-1"}


def test_a_wrong_checksum_is_refused_even_after_an_unchecked_fetch(archive):
    CorpusFolders().root_of("pypi:shop==1.0.0")
    with pytest.raises(CtxkitError, match="SHA-256"):
        CorpusFolders().root_of(f"pypi:shop==1.0.0#sha256={'0' * 64}")


@pytest.mark.parametrize(
    ("corpus", "complaint"), [("pypi:shop==2", "no source archive"), ("pypi:till==1", "no such project")]
)
def test_an_unknown_release_is_one_clear_error(archive, corpus, complaint):
    with pytest.raises(CtxkitError, match=complaint):
        CorpusFolders().root_of(corpus)


def test_corpora_that_are_already_unpacked_are_used(archive, tmp_path, monkeypatch):
    (tmp_path / "pypi-shop-2.1").mkdir()
    monkeypatch.setenv("CTXKIT_CORPORA", str(tmp_path))
    assert CorpusFolders().root_of("pypi:shop==2.1") == tmp_path / "pypi-shop-2.1"


def test_an_archive_writes_only_plain_files_inside_its_folder(tmp_path, monkeypatch):
    linked = write_archive(tmp_path / "a.tgz", FILES | {"link": str(tmp_path)})
    assert sorted(file.name for file in releases.unpack(linked, tmp_path / "a", "shop").iterdir()) == sorted(FILES)
    with pytest.raises(CtxkitError, match="unsafe path"):
        releases.unpack(write_archive(tmp_path / "b.tgz", {"../../out": b""}), tmp_path / "b", "shop")
    assert not (tmp_path / "out").exists()
    monkeypatch.setattr(releases, "_MOST_BYTES", 10)
    with pytest.raises(CtxkitError, match="over 10 bytes"):
        releases.unpack(linked, tmp_path / "c", "shop")

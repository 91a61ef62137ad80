"""Case, accents, drives, shares and reserved names."""

import os
import shutil
import subprocess
import unicodedata
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath

import pytest

import ctxkit
from ctxkit.memory.scopes import project_of
from ctxkit_indexers.source import ignores, scan
from ctxkit_indexers.source.records import SourceRules
from ctxkit_indexers.system import can_be_stored, is_on_another_share, leads_out
from indexing import SHOP
from samples import NO_VECTORS, write_files

COMPOSED = "shop/café.py"
DECOMPOSED = unicodedata.normalize("NFD", COMPOSED)


def opened(root):
    return ctxkit.open(root, config=NO_VECTORS, background=False)


def listing(root):
    with closing(scan.Scanner(root, SourceRules())) as scanner:
        return scanner.scan()


def test_a_root_in_another_case_is_the_same_repository(tmp_path, macos_names, cache):
    write_files(tmp_path / "Shop", SHOP)
    for spelling in ("Shop", "sHOP"):
        with opened(tmp_path / spelling) as repo:
            repo.index()
            assert repo.root.name == "Shop"
    assert len(list((cache / "indexes").iterdir())) == 1
    assert project_of(tmp_path / "sHOP") == project_of(tmp_path / "Shop")


def test_a_file_in_another_case_is_the_one_on_disk(tmp_path, macos_names):
    with opened(write_files(tmp_path / "root", SHOP)) as repo:
        for path in ("SHOP/Tax.py", str(tmp_path / "ROOT/shop/TAX.py"), os.path.join("shop", "tax.py")):
            assert {span.path for span in repo.read(path).spans} == {"shop/tax.py"}


@pytest.mark.xfail(os.name == "nt", reason="Windows takes the two forms for two names")
def test_a_file_in_the_other_form_of_accents_is_the_one_on_disk(tmp_path, macos_names):
    with opened(write_files(tmp_path / "root", {DECOMPOSED: "def brew():\n    pass\n"})) as repo:
        assert {span.path for span in repo.read(COMPOSED).spans} == {DECOMPOSED}


def test_names_that_differ_only_in_case_stay_apart_where_they_can(tmp_path):
    root = write_files(tmp_path / "root", {"a.py": "lower = 1\n", "A.py": "upper = 1\n"})
    with opened(root) as repo:
        for name in os.listdir(root):
            assert (root / name).read_text() in repo.read(name).text


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_tracked_file_that_git_lists_in_the_other_form_is_not_ignored(tmp_path, monkeypatch):
    monkeypatch.setattr(ignores, "_GIT_COMPOSES", True)
    root = write_files(tmp_path / "root", {COMPOSED: "x = 1\n", ".gitignore": "shop/\n"})
    for command in (["init", "--quiet"], ["add", "--force", "."]):
        subprocess.run(["git", *command], cwd=root, check=True)
    (root / COMPOSED).rename(root / DECOMPOSED)
    assert DECOMPOSED in listing(root).files


def test_a_file_whose_path_is_too_long_for_windows_is_listed(tmp_path, monkeypatch):
    root, lstat = write_files(tmp_path / "root", {"a.py": "", "a_much_longer_name.py": ""}), os.lstat
    limit = len(str(root / "a_much_longer_name.py"))

    def limited(path, **options):
        if len(str(path)) >= limit:
            raise FileNotFoundError
        return lstat(path, **options)

    monkeypatch.setattr(scan, "_TOO_LONG_A_PATH", limit)
    monkeypatch.setattr(os, "lstat", limited)
    found = listing(root)
    assert list(found.files) == ["a.py"]
    assert "long paths" in found.skipped["a_much_longer_name.py"]


def test_a_qualifier_names_a_file_in_any_case_but_does_not_take_a_member_of_another_type(tmp_path):
    source = "def total():\n    pass\n\n\nclass Line:\n    def price(self):\n        pass\n"
    with opened(write_files(tmp_path / "root", {"shop/cart.py": source})) as repo:
        assert "def total" in repo.symbol("Shop.Cart.total").text
        assert "def price" in repo.symbol("Shop.Cart.Line.price").text
        with pytest.raises(ctxkit.UsageError):
            repo.symbol("Cart.price")


@pytest.mark.parametrize("path", ["C:/x", "C:x", "/x", r"\x", "//host/share/x", "../x", r"..\x"])
def test_what_leads_out_of_a_root_on_windows(path):
    assert leads_out(PureWindowsPath(path))
    assert not leads_out(PureWindowsPath("src", "..x"))


@pytest.mark.parametrize("path", ["//host/share/x", r"\\?\UNC\host\share\x", r"\??\UNC\host\share\x", r"\\.\pipe\x"])
def test_another_share_is_known_by_its_spelling(path):
    for root in ("C:/repo", "//host/own/repo"):
        assert is_on_another_share(PureWindowsPath(path), PureWindowsPath(root))
    assert not is_on_another_share(PurePosixPath(path), PurePosixPath("/repo"))


@pytest.mark.parametrize("path", ["//HOST/own/repo/a.py", "D:/a.py", "a.py"])
def test_a_drive_and_the_share_of_the_root_may_be_looked_at(path):
    assert not is_on_another_share(PureWindowsPath(path), PureWindowsPath("//host/own/repo"))


@pytest.mark.parametrize("path", ["src/aux.c", "NUL", "com1/x", "ab:c", "x/.git./config", "x/a ", "x/a?"])
def test_names_that_windows_cannot_store(path):
    assert not can_be_stored(PureWindowsPath(path))
    assert can_be_stored(PurePosixPath(path))
    assert can_be_stored(PureWindowsPath("src/auxiliary.c/.console"))

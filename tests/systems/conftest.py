"""Other systems' behaviour, imposed where this one lacks it. On a system that has it, the tests meet the real thing."""

import errno
import os
import stat
import unicodedata

import psutil
import pytest

from ctxkit_indexers import system


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXKIT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def windows_files(monkeypatch):
    """A file cannot be removed, moved or replaced while it is read-only, or open or mapped in this process."""
    monkeypatch.setattr(system, "_PATIENCE_SECONDS", 1.0)
    if os.name == "nt":
        return
    unlink, replace = os.unlink, os.replace

    def check(path, dir_fd=None):
        try:
            status = os.lstat(path, dir_fd=dir_fd)
        except FileNotFoundError:
            return
        if not status.st_mode & stat.S_IWUSR or any(is_open_as(f.fd, status) for f in psutil.Process().open_files()):
            raise PermissionError(errno.EACCES, "Access is denied", path)

    def is_open_as(descriptor, status):
        try:
            return os.path.samestat(os.fstat(descriptor), status)
        except OSError:
            return False

    monkeypatch.setattr(os, "unlink", lambda path, dir_fd=None: check(path, dir_fd) or unlink(path, dir_fd=dir_fd))
    monkeypatch.setattr(os, "replace", lambda source, target: check(source) or check(target) or replace(source, target))


@pytest.fixture
def macos_names(tmp_path, monkeypatch):
    """A name is found in any case and either form of accents, and `realpath` does not respell it."""
    if os.path.exists(tmp_path.with_name(tmp_path.name.upper())):
        return
    listdir, lstat = os.listdir, os.lstat

    def fold(name):
        return unicodedata.normalize("NFD", name).lower()

    def stored(path):
        if not isinstance(path, str | os.PathLike) or not os.fspath(path).startswith(f"{tmp_path}/"):
            return path
        found = str(tmp_path)
        for name in os.fspath(path)[len(found) + 1 :].split("/"):
            listed = listdir(found) if os.access(found, os.X_OK) and stat.S_ISDIR(lstat(found).st_mode) else ()
            found += "/" + next((each for each in listed if fold(each) == fold(name)), name)
        return found

    def lenient(call):
        return lambda path, **options: call(stored(path), **options)

    for name in ("stat", "lstat", "listdir"):
        monkeypatch.setattr(os, name, lenient(getattr(os, name)))

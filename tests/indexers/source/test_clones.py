import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import ctxkit
import loopback
from ctxkit_indexers.source import clones
from history import History, files_in
from samples import NO_VECTORS, paths_of, write_files


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CTXKIT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture
def origin(tmp_path):
    history = History(tmp_path / "lib")
    history.first = history.commit("One", {"a.py": "def version():\n    return 'one'\n"})
    history.git("tag", "-a", "v1", "-m", "v1")
    history.commit("Two", {"a.py": "def version():\n    return 'two'\n"})
    history.url = history.folder.as_uri()
    return history


@pytest.fixture
def host(origin):
    """Serves the origin over git's HTTP protocol, to `me` with the password `hunter2`."""

    class Handler(loopback.QuietHandler):
        def do_GET(self):
            asked, listing = self.body(), self.command == "GET"
            if self.headers.get("Authorization") != "Basic bWU6aHVudGVyMg==":
                self.reply(401, headers=[("WWW-Authenticate", 'Basic realm="lib"')])
                return
            command = ["git", "upload-pack", "--stateless-rpc", *["--advertise-refs"] * listing, origin.folder]
            body = b"001e# service=git-upload-pack\n0000" * listing
            body += subprocess.run(command, input=asked, capture_output=True).stdout
            kind = "advertisement" if listing else "result"
            self.reply(200, body, [("Content-Type", f"application/x-git-upload-pack-{kind}")])

        do_POST = do_GET

    with loopback.running(Handler) as url:
        yield url.removeprefix("http://")


def packed(named):
    with ctxkit.open(named, config=NO_VECTORS, background=False) as repo:
        return repo.pack("version")


def test_a_url_gives_its_default_branch_or_the_revision_after_the_hash(origin):
    for suffix, wanted in [("", "two"), ("#main", "two"), (f"#{origin.first}", "one"), ("#v1", "one")]:
        assert wanted in packed(origin.url + suffix).text
    with pytest.raises(ctxkit.UsageError, match="no revision v9"):
        packed(f"{origin.url}#v9")


def test_each_open_follows_the_branch_and_leaves_earlier_readers_their_files(origin):
    with ctxkit.open(origin.url, config=NO_VECTORS, background=False) as earlier:
        origin.commit("Three", {"a.py": "def version():\n    return 'three'\n"})
        assert "three" in packed(origin.url).text and "two" in earlier.pack("version").text
        assert (earlier.root / ".git" / "shallow").exists()
    os.utime(earlier.root, (0, 0))
    packed(origin.url)
    assert not earlier.root.exists()


def test_offline_the_last_copy_is_used_with_a_warning_and_a_commit_needs_none(origin):
    packed(origin.url), packed(f"{origin.url}#{origin.first}")
    origin.folder.rename(origin.folder.with_name("away"))
    pack = packed(origin.url)
    assert "two" in pack.text and any("may be out of date" in warning for warning in pack.warnings)
    assert not any("out of date" in warning for warning in packed(f"{origin.url}#{origin.first}").warnings)
    with pytest.raises(ctxkit.CtxkitError, match="git says"):
        packed(f"{origin.url}#main")


def test_a_killed_clone_and_rival_clones_do_no_harm(origin, cache):
    with pytest.raises(ctxkit.CtxkitError):
        packed(f"{origin.url}#{'0' * 39}1")
    (home,) = filter(os.path.isdir, (cache / "clones-1").iterdir())
    assert not list(home.iterdir())
    write_files(home / "partial", {"half.py": "def version(): ...\n"})
    with ThreadPoolExecutor(3) as pool:
        assert [paths_of(pack) for pack in pool.map(packed, [origin.url] * 3)] == [["a.py"]] * 3


def test_two_revisions_stand_side_by_side(origin):
    assert sorted(paths_of(packed([origin.url, f"{origin.url}#v1"]))) == ["lib-v1/a.py", "lib/a.py"]


def test_a_password_is_used_and_neither_stored_nor_shown(host, cache):
    pack = packed(f"http://me:hunter2@{host}/lib.git")
    assert "two" in pack.text and "hunter2" not in repr(pack)
    assert not [path for path, data in files_in(cache).items() if b"hunter2" in data or "hunter2" in path]
    for login in ("me:hunter3@", "hunter3@", "me:hunter3/x@", "me:hunter3#x@", ""):
        with pytest.raises(ctxkit.CtxkitError) as refused:
            packed(f"http://{login}{host}/other.git")
        assert "hunter3" not in str(refused.value)


def test_a_missing_password_is_an_error_and_not_a_dialog(host, tmp_path, monkeypatch):
    dialog = write_files(tmp_path, {"dialog": f"#!/bin/sh\ntouch '{tmp_path}/asked'\n"}) / "dialog"
    dialog.chmod(0o755)
    monkeypatch.setenv("GIT_ASKPASS", str(dialog))
    with pytest.raises(ctxkit.CtxkitError, match="prompts disabled"):
        packed(f"http://{host}/lib.git")
    assert not (tmp_path / "asked").exists()


def test_a_host_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(clones, "SECONDS_TO_ANSWER", 0.3)
    with loopback.serve() as silent, pytest.raises(ctxkit.CtxkitError, match="did not answer"):
        silent.silent = True
        packed(f"{silent.url}/lib.git")


@pytest.mark.parametrize(
    "text",
    ["ext::true", "fd::3", "--upload-pack=true", "ssh://-v/x", "ssh://-v@/x", "{url}#--all", "{url}#a:b", "{url}#"],
)
def test_a_helper_or_an_option_never_reaches_git(origin, monkeypatch, text):
    monkeypatch.setattr(clones, "git_output", lambda *_, **__: pytest.fail("git was run"))
    with pytest.raises(ctxkit.UsageError):
        packed(text.format(url=origin.url))

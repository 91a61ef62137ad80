"""A listed file may have become anything by the time it is read."""

import os

import pytest

from ctxkit_indexers.source.read import read_bytes
from ctxkit_indexers.source.records import Skip, SourceRules
from ctxkit_indexers.source.skips import printable, reason_by_path


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "root"
    (root / "folder").mkdir(parents=True)
    (tmp_path / "outside.py").write_text("outside")
    for name, text in {"a.py": "inside", "big.py": "x" * 11, "big.ipynb": "x" * 11, ".env": "A=1"}.items():
        (root / name).write_text(text)
    for name, target in {"out.py": "../outside.py", "up": "..", "env.py": ".env", "loop": "loop"}.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    return root


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("a.py", b"inside"),
        ("big.ipynb", b"x" * 11),
        ("big.py", Skip("over 10 bytes")),
        ("gone.py", Skip("vanished")),
        ("a.py/below", Skip("vanished")),
        ("folder", Skip("not a regular file")),
        ("pipe", Skip("not a regular file")),
        ("loop", Skip("unreadable")),
        (".env", Skip("secret file")),
        ("env.py", Skip("secret file")),
        ("../outside.py", Skip("outside the root")),
        ("/a.py", Skip("outside the root")),
        ("out.py", Skip("outside the root")),
        ("up/outside.py", Skip("outside the root")),
    ],
)
def test_a_read_gives_the_bytes_or_the_reason(root, path, expected):
    assert read_bytes(root, path, SourceRules(max_file_bytes=10)) == expected


def test_following_links_reads_outside_the_root_but_no_secret(root):
    assert read_bytes(root, "out.py", SourceRules(follow_links=True)) == b"outside"
    assert read_bytes(root, "env.py", SourceRules(follow_links=True)) == Skip("secret file")


REASONS = {
    "secret file": ".env app/.env.local prod.env .ssh/id_ed25519 tls/Server.PEM .aws/credentials client_secret_1.json",
    "lock file": "Cargo.lock web/package-lock.json go.sum",
    "source map": "app.js.map",
    "binary": "logo.PNG lib.so",
    None: ".env.example env.py secrets.py credentials.go id_rsa.pub key keys.ts lock.py linker.map a",
}


@pytest.mark.parametrize(("path", "reason"), [(path, why) for why, paths in REASONS.items() for path in paths.split()])
def test_some_files_are_skipped_by_name_alone(path, reason):
    assert reason_by_path(path) == reason


def test_a_name_that_cannot_be_shown_is_skipped_and_escaped():
    assert (reason_by_path("caf\udce9"), printable("caf\udce9")) == ("name is not UTF-8", "caf\\xe9")
    assert (reason_by_path("a\nb"), printable("a\nb")) == ("name holds a control character", "a\\nb")

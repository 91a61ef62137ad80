"""Shallow clones in the cache. Each commit has a folder of its own, which appears whole and never changes."""

import contextlib
import hashlib
import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from filelock import FileLock

from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.folders import cache_folder
from ctxkit_indexers.source.git import complaint_in
from ctxkit_indexers.system import NO_WINDOW, end_with_children, find_program, move, remove_tree, write_whole

# Run git so that it asks nothing, runs no hook and speaks only the ordinary protocols.

# The user's settings and credentials. Any other GIT_ variable may describe another repository, as in a hook.
_KEPT_VARIABLES = ("GIT_CONFIG_", "GIT_SSH", "GIT_SSL_", "GIT_EXEC_PATH", "GIT_PROXY_")
_VARIABLES = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "GIT_ASKPASS": "",  # Editors set it to open a dialog.
    "SSH_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    "GIT_LFS_SKIP_SMUDGE": "1",
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "120",
    "LC_ALL": "C",
}
_OPTIONS = (
    *("--no-pager", "--no-replace-objects", "-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}"),
    *("-c", "core.longpaths=true"),  # On Windows, a clone's folder in the cache takes half of the 260 characters.
)


@contextmanager
def git_output(
    source: str, folder: Path, *arguments: str, stdin: bytes = b"", seconds: float | None = None
) -> Iterator[IO[bytes]]:
    """Git's output. A reader that stops early ends the process; one that reads to the end hears of a failure.

    `source` names the repository in errors.
    """
    if not (program := find_program("git")):
        raise CtxkitError("git is not installed. Install it to use a URL or a repository's history.")
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_KEPT_VARIABLES)}
    with tempfile.TemporaryFile() as asked, tempfile.TemporaryFile() as complaints:
        asked.write(stdin)
        asked.seek(0)
        process = subprocess.Popen(
            [program, "-C", str(folder), *_OPTIONS, *arguments],
            env=inherited | _VARIABLES,
            stdin=asked,
            stdout=subprocess.PIPE,
            stderr=complaints,
            start_new_session=True,  # With no terminal, ssh cannot ask either.
            creationflags=NO_WINDOW,
        )
        with process, _deadline(process, seconds) as late:
            assert process.stdout
            finished = False
            try:
                yield process.stdout
                finished = not process.stdout.read(1)
            finally:
                if not finished:
                    end_with_children(process)
        if finished and process.returncode:
            if late.is_set():
                raise CtxkitError(f"{source} did not answer in {seconds:g} seconds. Check the network.")
            complaints.seek(0)
            complaint = complaint_in(complaints.read())
            raise CtxkitError(f"{source}: git says: {complaint}. Check that git can read that repository.")


def object_format(commit: str) -> str:
    """The option with which `git init` makes a repository that can hold this commit. The default is the user's."""
    return f"--object-format={'sha256' if len(commit) == 64 else 'sha1'}"


@contextmanager
def _deadline(process: subprocess.Popen[bytes], seconds: float | None) -> Iterator[threading.Event]:
    late = threading.Event()

    def expire() -> None:
        late.set()
        end_with_children(process)

    timer = threading.Timer(seconds or 0, expire)
    if seconds:
        timer.start()
    try:
        yield late
    finally:
        timer.cancel()


# Read a git URL, with an optional `#revision`.

_LIKE_A_URL = re.compile(r"[A-Za-z][\w+.-]*(?:://|::)|[^\s/@]+@[^\s/:]+:")
_HOST = r"(?:\w[\w.-]*|\[[0-9a-fA-F:]+\])"
_FORMS = (
    re.compile(rf"(?:https?|ssh|git)://(?P<login>(?!-)[^\s/?]+@)?{_HOST}(?::\d+)?/[^\s?]+"),
    re.compile(r"file://(?P<login>)/[^\0\n]+"),
    re.compile(rf"(?P<login>)\w[\w.-]*@{_HOST}:(?![-:])[^\s?]+"),
)
_REVISION = re.compile(r"\w[\w./+@-]*")


@dataclass(frozen=True, slots=True)
class GitUrl:
    address: str = field(repr=False)
    """For git alone: it may hold credentials."""
    login: str = field(repr=False)
    revision: str

    @property
    def shown(self) -> str:
        return self.address.replace(self.login, "", 1)

    @property
    def trail(self) -> list[str]:
        """The parts of its name, widest first."""
        return [part for part in re.split(r"[/:]", self.shown.rstrip("/").removesuffix(".git")) if part]

    def without_credentials(self, message: str) -> str:
        message = message.replace(self.login, "")
        secret = self.login.removesuffix("@").split(":", 1)[-1]
        for spelling in {secret, unquote(secret)} - {"", "git"}:
            message = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", message)
        return message


def is_like_a_url(text: str) -> bool:
    return bool(_LIKE_A_URL.match(text))


def parse_url(text: str) -> GitUrl:
    """Errors do not repeat the text: where a password ends cannot be told in a URL that is not understood."""
    address, has_revision, revision = text.partition("#")
    if not address.isprintable() or not (match := next(filter(None, (f.fullmatch(address) for f in _FORMS)), None)):
        raise UsageError(
            "that git URL cannot be used. Write https://HOST/PATH (or http, ssh, git), USER@HOST:PATH or file:///PATH, "
            "with no query, and percent-encode any password."
        )
    if has_revision and not _REVISION.fullmatch(revision):
        raise UsageError("what follows # in a git URL must be a branch, a tag or a full commit id.")
    return GitUrl(address, match["login"] or "", revision or "HEAD")


SECONDS_TO_ANSWER = 20.0
_SECONDS_TO_FETCH = 1800.0
_KEPT_SECONDS = 30 * 24 * 3600
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def cloned(url: GitUrl, warnings: list[str]) -> Path:
    """The files of the URL's revision. A branch or tag is looked up each time; a commit id is fetched once."""
    home = cache_folder() / "clones-1" / _digest(url.shown)
    last = home / f"{_digest(url.revision)}.last"
    try:
        home.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{home}.lock"):
            try:
                commit = _updated(url, home)
            except UsageError:
                raise
            except CtxkitError as error:
                commit = last.read_text("ascii", "replace") if last.exists() else ""
                if not _COMMIT.fullmatch(commit) or not (home / commit).is_dir():
                    raise
                warnings.append(f"using the cached commit {commit[:12]}, which may be out of date. {error}")
            write_whole(last, commit.encode())
            os.utime(home / commit)
        for each in filter(Path.is_dir, list(home.parent.iterdir())):
            # A busy one is being fetched. Timeout is an OSError.
            with contextlib.suppress(OSError), FileLock(f"{each}.lock", timeout=0):
                _remove_unused(each)
    except OSError as error:
        raise CtxkitError(
            f"{url.shown} could not be stored ({error.strerror or error}). Free some space or set CTXKIT_CACHE_DIR."
        ) from None
    return Path(os.path.realpath(home / commit))


def _updated(url: GitUrl, home: Path) -> str:
    ref, commit = (url.revision,) * 2 if _COMMIT.fullmatch(url.revision) else _looked_up(url, home)
    if (home / commit).is_dir():
        return commit
    partial = home / "partial"
    remove_tree(partial, ignore_errors=True)  # Left by a run that was killed.
    partial.mkdir()
    try:
        _git(url, partial, "init", "--quiet", "--template=", object_format(commit))
        # No remote, reflog or FETCH_HEAD: each would store the address.
        quietly = ("-c", "core.logAllRefUpdates=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false")
        fetch = ("fetch", "--quiet", "--no-tags", "--depth=1", "--no-write-fetch-head", "--no-recurse-submodules")
        _git(url, partial, *quietly, *fetch, "--", url.address, f"+{ref}:refs/fetched")
        commit = _git(url, partial, "rev-parse", "refs/fetched^{commit}").strip()  # The branch may have moved on.
        _git(url, partial, *quietly, "-c", "core.autocrlf=false", "checkout", "--quiet", "--detach", commit)
        if not (home / commit).is_dir():
            move(partial, home / commit)
    finally:
        remove_tree(partial, ignore_errors=True)
    return commit


def _looked_up(url: GitUrl, home: Path) -> tuple[str, str]:
    """The revision's full name, and its commit."""
    name = url.revision
    asked = ("--git-dir=.", "ls-remote", "--", url.address, name, f"{name}^{{}}")  # Not a repository above the cache.
    listed = _git(url, home, *asked, seconds=SECONDS_TO_ANSWER)
    commits = {ref: commit for commit, _, ref in (line.partition("\t") for line in listed.splitlines())}
    for ref in (name, f"refs/tags/{name}", f"refs/heads/{name}"):
        if _COMMIT.fullmatch(commit := commits.get(f"{ref}^{{}}") or commits.get(ref, "")):
            return ref, commit
    raise UsageError(f"{url.shown} has no revision {name}. After #, name a branch, a tag or a full commit id.")


def _git(url: GitUrl, folder: Path, *arguments: str, seconds: float = _SECONDS_TO_FETCH) -> str:
    try:
        with git_output(url.shown, folder, *arguments, seconds=seconds) as output:
            return output.read().decode(errors="replace")
    except CtxkitError as error:
        message = url.without_credentials(str(error))
    raise CtxkitError(message)  # Outside the handler, so that the first error is not kept as its context.


def _remove_unused(home: Path) -> None:
    for folder in list(home.iterdir()):
        if _COMMIT.fullmatch(folder.name) and time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
            remove_tree(home / "partial", ignore_errors=True)
            with contextlib.suppress(PermissionError):  # Windows keeps a folder that is in use.
                folder.rename(home / "partial")
            remove_tree(home / "partial", ignore_errors=True)


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]

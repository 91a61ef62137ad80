"""Run git, and ask it about a work tree. Git never prompts, and a repository cannot make it run anything."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from msgspec import Struct

from ctxkit_indexers.cancellation import on_cancel
from ctxkit_indexers.errors import CtxkitError
from ctxkit_indexers.source.read import read_whole
from ctxkit_indexers.system import NO_WINDOW, end_with_children, find_program, real_path

_TIMEOUT_S = 60
_HARMLESS_OPTIONS = ("--no-pager", "-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}")

# Only the user's own settings are inherited. Any other GIT_ variable may describe another repository, as in a hook.
_OFFLINE_KEPT = tuple(f"GIT_CONFIG_{name}" for name in ("GLOBAL", "SYSTEM", "NOSYSTEM", "COUNT", "KEY_", "VALUE_"))
_ONLINE_KEPT = ("GIT_CONFIG_", "GIT_SSH", "GIT_SSL_", "GIT_EXEC_PATH", "GIT_PROXY_")
# With no protocol allowed, a partial clone cannot fetch, and so cannot run a transport command that it names.
_OFFLINE = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
_ONLINE = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "GIT_ASKPASS": "",  # Editors set it to open a dialog.
    "SSH_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    "GIT_LFS_SKIP_SMUDGE": "1",
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "120",
}


class GitFailure(Exception):
    """Git is missing, or would not answer."""


def run_git(
    folder: str | Path,
    *arguments: str,
    stdin: bytes = b"",
    variables: Mapping[str, str] | None = None,
    seconds: float | None = _TIMEOUT_S,
) -> bytes:
    """The whole output of a command that may not reach the network. `variables` are added to its environment."""
    try:
        with _start(folder, arguments, _OFFLINE_KEPT, {**_OFFLINE, **(variables or {})}) as process:
            try:
                with on_cancel(lambda: end_with_children(process)):
                    output, complaints = process.communicate(stdin, seconds)
            except BaseException:
                end_with_children(process)
                raise
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitFailure(f"git did not answer: {type(error).__name__}") from error
    if process.returncode not in (0, 1):  # 1 means that nothing matched.
        raise GitFailure(f"git says: {complaint_in(complaints)}")
    return output


@contextmanager
def git_output(
    source: str, folder: Path, *arguments: str, stdin: bytes = b"", seconds: float | None = None
) -> Iterator[IO[bytes]]:
    """The output, as a stream, of a command that may fetch. `source` names the repository in errors.

    A reader that stops early ends the process; one that reads to the end hears of a failure.
    """
    # On Windows, a clone's folder in the cache takes half of the 260 characters that a path may have.
    arguments = ("-C", str(folder), "--no-replace-objects", "-c", "core.longpaths=true", *arguments)
    with tempfile.TemporaryFile() as asked, tempfile.TemporaryFile() as complaints:
        asked.write(stdin)
        asked.seek(0)
        try:
            process = _start(None, arguments, _ONLINE_KEPT, _ONLINE, asked, complaints)
        except GitFailure as failure:
            raise CtxkitError(f"{failure}. Install it to use a URL or a repository's history.") from None
        with process, _deadline(process, seconds) as late:
            assert process.stdout
            finished = False
            try:
                with on_cancel(lambda: end_with_children(process)):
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


class Checkout(Struct, frozen=True):
    """A work tree. Folders are absolute and end in a slash."""

    top: str
    git_folder: str
    common_folder: str
    """What all worktrees of one repository share."""

    def tracked(self, under: str) -> list[str]:
        """The absolute paths in the index below a folder."""
        listed = self.run("--literal-pathspecs", "ls-files", "-z", "--cached", "--", self._relative(under))
        return [self.top + path for path in listed.split("\0") if path]

    def ignored(self, paths: Sequence[str]) -> set[str]:
        """Those of the absolute paths that an ignore rule matches, tracked or not."""
        asked = "".join(self._relative(path) + "\0" for path in paths)
        listed = self.run("check-ignore", "-z", "--stdin", "--no-index", stdin=asked)
        return {self.top + path.removeprefix("./") for path in listed.split("\0") if path}

    def head(self) -> str:
        """The full id of the current commit. Empty before the first."""
        return self.run("rev-parse", "--verify", "--quiet", "HEAD").strip()

    def first_commit(self) -> str:
        """The commit that the main line starts from. Empty before the first, and in a shallow clone."""
        if self.is_shallow() or not self.head():
            return ""
        return self.run("rev-list", "--max-parents=0", "--first-parent", "HEAD", "--").strip()

    def is_shallow(self) -> bool:
        return os.path.exists(self.common_folder + "shallow")

    def remote(self) -> str:
        """The URL of `origin`, else of the first remote by name. It may hold credentials."""
        names = sorted(self.run("remote").split(), key=lambda name: (name != "origin", name))
        return self.run("ls-remote", "--get-url", "--", names[0]).strip() if names else ""

    def blobs(self, commit: str) -> dict[str, str]:
        """The id of each of a commit's plain files, by its path from the top."""
        entries = (entry.partition("\t") for entry in self.run("ls-tree", "-r", "-z", commit).split("\0"))
        return {path: about.split()[2] for about, _, path in entries if about.startswith("100")}

    def user_ignore_file(self) -> str:
        named = self.run("config", "--path", "--get", "core.excludesFile").rstrip("\n")
        return os.path.join(self.top, named or os.path.join(_user_git_folder(), "ignore"))

    def config_files(self) -> list[str]:
        own = os.environ.get("GIT_CONFIG_GLOBAL") or os.path.expanduser("~/.gitconfig")
        return [self.common_folder + "config", own, os.path.join(_user_git_folder(), "config")]

    def no_filters(self) -> list[str]:
        """Options for a command that compares with the disk: git passes a recently touched file through its filter."""
        keys = self.run("config", "-z", "--name-only", "--get-regexp", r"^filter\.").split("\0")[:-1]
        if any("=" in key for key in keys):
            raise GitFailure("a filter with = in its name cannot be turned off")
        drivers = dict.fromkeys(key.rpartition(".")[0] for key in keys)
        settings = ("clean=", "smudge=", "process=", "required=false")
        return [word for driver in drivers for setting in settings for word in ("-c", f"{driver}.{setting}")]

    def run(self, *arguments: str, stdin: str = "", folder: str = "") -> str:
        """Git's output. Paths are relative to `folder`, which is the top unless one below it is given."""
        ceiling = {"GIT_CEILING_DIRECTORIES": os.path.dirname(self.top[:-1])}
        arguments = (f"--work-tree={self.top}", *arguments)
        return os.fsdecode(run_git(folder or self.top, *arguments, stdin=os.fsencode(stdin), variables=ceiling))

    def _relative(self, path: str) -> str:
        return "./" + path[len(self.top) :]  # The dot keeps a leading colon from being read as pathspec magic.


def checkout_at(folder: str) -> Checkout | None:
    """The work tree whose top is this folder, found without running git."""
    git_folder = folder + ".git"
    if (pointer := read_whole(git_folder)) is not None:
        git_folder = os.path.join(folder, os.fsdecode(pointer).removeprefix("gitdir:").strip())
    if not os.path.exists(os.path.join(git_folder, "HEAD")):
        return None
    common = os.fsdecode(read_whole(os.path.join(git_folder, "commondir")) or b".").strip()
    return Checkout(folder, real_folder(git_folder), real_folder(os.path.join(git_folder, common)))


def checkout_around(folder: str | os.PathLike[str]) -> Checkout | None:
    """The nearest work tree that holds this folder."""
    inner = real_path(folder)
    return next(filter(None, (checkout_at(real_folder(each)) for each in (inner, *inner.parents))), None)


def complaint_in(stderr: bytes) -> str:
    """The cause of a failure. Git, and ssh under it, may warn of other things first."""
    lines = stderr.decode(errors="replace").strip().splitlines() or ["nothing"]
    cause = next((line for line in lines if not line.lower().startswith(("warning:", "hint:"))), lines[0])
    return cause.removeprefix("fatal: ").removeprefix("error: ").rstrip(".")


def real_folder(path: str | os.PathLike[str]) -> str:
    """The one spelling of a folder: absolute, through no link, with forward slashes and one at the end."""
    return os.path.realpath(path).replace(os.sep, "/").rstrip("/") + "/"


def _start(
    folder: str | Path | None,
    arguments: Sequence[str],
    kept: tuple[str, ...],
    variables: Mapping[str, str],
    stdin: IO[bytes] | int = subprocess.PIPE,
    stderr: IO[bytes] | int = subprocess.PIPE,
) -> subprocess.Popen[bytes]:
    """The one place that starts git."""
    if not (program := find_program("git")):
        raise GitFailure("git is not installed")
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(kept)}
    return subprocess.Popen(
        [program, *_HARMLESS_OPTIONS, *arguments],
        cwd=folder,
        env={**inherited, **variables, "LC_ALL": "C"},
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=stderr,
        start_new_session=True,  # With no terminal, ssh cannot ask for a password either.
        creationflags=NO_WINDOW,
    )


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


def _user_git_folder() -> str:
    return os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")

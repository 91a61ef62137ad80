"""Open a git URL, with an optional `#revision`, as a shallow clone in the cache.

Each commit has a folder of its own, which appears whole and never changes.
"""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from filelock import FileLock

from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.folders import cache_folder, remove_unused
from ctxkit_indexers.notices import warn
from ctxkit_indexers.source.git import git_output, object_format
from ctxkit_indexers.system import move, remove_tree, write_whole

_LIKE_A_URL = re.compile(r"[A-Za-z][\w+.-]*(?:://|::)|[^\s/@]+@[^\s/:]+:")
_HOST = r"(?:\w[\w.-]*|\[[0-9a-fA-F:]+\])"
_FORMS = (
    re.compile(rf"(?:https?|ssh|git)://(?P<login>(?!-)[^\s/?]+@)?{_HOST}(?::\d+)?/[^\s?]+"),
    re.compile(r"file://(?P<login>)/[^\0\n]+"),
    re.compile(rf"(?P<login>)\w[\w.-]*@{_HOST}:(?![-:])[^\s?]+"),
)
_REVISION = re.compile(r"\w[\w./+@-]*")

SECONDS_TO_ANSWER = 20.0
_SECONDS_TO_FETCH = 1800.0
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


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


def cloned(url: GitUrl) -> Path:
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
                warn("files", f"using the cached commit {commit[:12]}, which may be out of date. {error}")
            write_whole(last, commit.encode())
            os.utime(home / commit)
        remove_unused(home.parent.glob("*/*"), lambda clone: Path(f"{clone.parent}.lock"))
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


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]

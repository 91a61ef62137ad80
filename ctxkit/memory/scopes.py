"""Whose memories a caller sees, and which project a folder belongs to."""

import os
import re
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Literal, get_args

from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.phrases import printable
from ctxkit_indexers.source import Checkout, GitFailure, checkout_around, checkout_at, real_folder
from ctxkit_indexers.system import real_path

Level = Literal["tenant", "user", "project", "session"]
LEVELS: tuple[Level, ...] = get_args(Level)

_REMOTE = re.compile(
    r"\w[\w+.-]*://(?:[^/]*@)?(\[[^\]@]*\]|[^/:@]+)(?::\d*)?/(.+)|(?:[^/]*@)?([^/:@\\]{2,}):(?!//)(.+)"
)
_FILE_URL = re.compile(r"^file://(?:/(?=[A-Za-z]:/))?")
_MOST_LOCAL_CLONES = 8


@dataclass(frozen=True, slots=True)
class MemoryScope:
    """A caller sees its own memories and those of each wider level."""

    tenant: str
    user: str
    project: str
    session: str | None = None

    def __post_init__(self) -> None:
        for level, name in zip(LEVELS, astuple(self), strict=True):
            if not (isinstance(name, str) and name.strip() and name.isprintable()) and (level, name) != _NO_SESSION:
                raise UsageError(f"a {level}'s name must be printable text that is not empty, not {name!r:.60}.")

    @property
    def levels(self) -> tuple[Level, ...]:
        return LEVELS if self.session else LEVELS[:-1]

    def key(self, level: Level) -> tuple[str, ...]:
        """The four columns of a level's row in `scopes`."""
        if level not in self.levels:
            raise UsageError(f"the level must be one of {', '.join(self.levels)}; `session` needs a session's name.")
        kept = LEVELS.index(level) + 1
        return (*astuple(self)[:kept], *[""] * (len(LEVELS) - kept))


_NO_SESSION = "session", None


@dataclass(frozen=True, slots=True)
class ProjectFolder:
    names: tuple[str, ...]
    """The project's name: its remote, else its first commit, else its folder. Then the names that it had before."""
    checkout: Checkout | None = None
    first_commit: str = ""
    head: str = ""

    def continues(self, name: str, first_commit: str, head: str) -> bool:
        """Whether it is still the repository that was seen here as `name`, and not another at the same path."""
        has_other_remote = name != self.names[0] and not name.startswith("commit:")
        if not self.checkout or not head or (has_other_remote and first_commit != self.first_commit):
            return False
        try:  # Git keeps an amended commit for weeks.
            return bool(self.checkout.run("rev-parse", "--verify", "--quiet", f"{head}^{{commit}}"))
        except GitFailure:
            return False


def project_of(folder: str | os.PathLike[str]) -> ProjectFolder:
    if not Path(folder).is_dir():
        raise UsageError(f"{folder} is not a folder. Name the project's folder.")
    if not (checkout := checkout_around(folder)):
        return ProjectFolder((_folder_name(real_folder(real_path(folder))),))
    try:
        remote, first, head = _remote(checkout), checkout.first_commit(), checkout.head()
    except GitFailure as failure:
        raise CtxkitError(f"cannot tell which project {folder} is ({failure}). Give the project's name.") from None
    home = checkout.common_folder.removesuffix(".git/") if checkout.common_folder.endswith("/.git/") else None
    names = remote, first and f"commit:{first}", _folder_name(home or checkout.common_folder)
    return ProjectFolder(tuple(filter(None, names)), checkout, first, head)


def folded(project: str) -> str:
    """Equal for two spellings of one project's name. Paths that differ in case may be different folders."""
    return project if project.startswith("folder:") else project.casefold()


def remote_name(url: str) -> str | None:
    """`host/owner/name`, whatever the protocol, login, port or case. None for a folder."""
    if not (match := _REMOTE.fullmatch(url.strip())):
        return None
    host, path = match[1] or match[3], re.split(r"[?#]", match[2] or match[4])[0]
    host, path = host.lower(), path.lower().strip("/").removesuffix(".git")
    if host == "ssh.dev.azure.com":
        path = path.removeprefix("v3/")
    host = re.sub(r"^(?:www|ssh|altssh)\.(?=.+\.)", "", host)
    return f"{host}/{path.replace('/_git/', '/')}"


def _remote(checkout: Checkout) -> str | None:
    """A clone of a folder takes that folder's remote."""
    for _ in range(_MOST_LOCAL_CLONES):
        if not (url := checkout.remote()):
            return None
        if name := remote_name(url):
            return name
        source = os.path.join(checkout.top, _FILE_URL.sub("", url).rstrip("/").removesuffix("/.git"))
        if not (found := checkout_at(real_folder(source))):
            return None
        checkout = found
    return None


def _folder_name(folder: str) -> str:
    return "folder:" + printable(folder)

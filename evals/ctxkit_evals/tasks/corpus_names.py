"""How a corpus is named, where a fetched one is kept, and the checksums that pin it."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from ctxkit.config.toml_file import convert, read_toml
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.folders import cache_folder, remove_unused

_CHECKSUM = r"(?:#sha256=(?P<sha256>[0-9a-f]{64}))?"
_FORMS = {
    "pypi": re.compile(r"(?P<source>\w[\w.-]*)==(?P<version>\w[\w.!+-]*)" + _CHECKSUM, re.ASCII),
    "npm": re.compile(r"(?P<source>(?:@\w[\w.-]*/)?\w[\w.-]*)@(?P<version>\d+\.\d+\.\d[\w.+-]*)" + _CHECKSUM, re.ASCII),
    "git": re.compile(r"(?P<source>[^-\0\n][^\0\n]*)@(?P<version>[0-9a-f]{40}|[0-9a-f]{64})"),
    "dir": re.compile(r"(?P<source>[^\0\n]+)"),
}
_URL = re.compile(r"[a-z][a-z+]*://|[\w.@-]{2,}:")  # One letter before a colon is a drive.


@dataclass(frozen=True, slots=True)
class CorpusName:
    kind: str
    source: str
    """A package's name, a URL or a folder."""
    version: str = ""
    sha256: str = ""

    def __str__(self) -> str:
        return f"{self.name}#sha256={self.sha256}" if self.sha256 else self.name

    @property
    def name(self) -> str:
        separator = {"pypi": "==", "dir": ""}.get(self.kind, "@")
        return f"{self.kind}:{self.source}{separator}{self.version}"

    def anchored(self, folder: Path) -> "CorpusName":
        """With a relative folder taken from `folder`."""
        if self.kind == "dir" or (self.kind == "git" and not is_url(self.source)):
            return replace(self, source=os.path.realpath(folder / os.path.expanduser(self.source)))
        return self


def parse_corpus(name: str) -> CorpusName:
    kind, _, rest = name.partition(":")
    if kind not in _FORMS or not (match := _FORMS[kind].fullmatch(rest)):
        raise UsageError(
            f"{name[:200]!r} is not a corpus. "
            "Write pypi:NAME==VERSION, npm:NAME@VERSION, git:URL_OR_FOLDER@FULL_COMMIT_ID or dir:FOLDER."
        )
    return CorpusName(kind, **match.groupdict(""))


def is_url(source: str) -> bool:
    return bool(_URL.match(source))


def project_of(corpus: str) -> str:
    """The short name that all versions of a project share."""
    parsed = parse_corpus(corpus)
    return parsed.source if parsed.kind in ("pypi", "npm") else last_name(parsed.source)


def last_name(source: str) -> str:
    return re.split(r"[/\\:]", source.rstrip("/\\").removesuffix(".git").rstrip("/\\"))[-1] or "root"


def folder_name(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name)


# Where fetched corpora are kept, and for how long.


def home_for(kind: str, name: str) -> Path:
    """A corpus's folder, marked as used now."""
    home = cache_folder() / "corpora" / kind / name
    home.mkdir(parents=True, exist_ok=True)
    os.utime(home)
    return home


def remove_unused_corpora() -> None:
    remove_unused((cache_folder() / "corpora").glob("*-[0-9]/*"))


# The `corpora.toml` that pins a task file's releases.


class _Checksums(Struct, forbid_unknown_fields=True):
    version: Literal[1]
    sha256: dict[str, Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{64}\Z")]] = {}


def checksums_for(folder: Path) -> dict[str, str]:
    """By corpus, from the nearest `corpora.toml` in or above an absolute folder."""
    for above in (folder, *folder.parents):
        if (path := above / "corpora.toml").is_file():
            listed = convert(read_toml(path), _Checksums, str(path)).sha256
            return {corpus: sha256.lower() for corpus, sha256 in listed.items()}
    return {}

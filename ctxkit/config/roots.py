"""From what a user names, folders and URLs, to one root with its settings, kept equal to the config files."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ctxkit.arguments import PathName, Paths
from ctxkit.config.load import ConfigSources
from ctxkit.config.settings import Config
from ctxkit_indexers.chunking import digest_of
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.folders import cache_folder
from ctxkit_indexers.notices import Notice, gather
from ctxkit_indexers.phrases import show
from ctxkit_indexers.source import JoinedRules, Member, SourceRules, is_like_a_url, parse_url, prefixes, settled_stamp
from ctxkit_indexers.system import real_path


@dataclass(frozen=True, slots=True)
class Settings:
    config: Config
    rules: SourceRules
    notices: tuple[Notice, ...]
    """What went wrong on the way to them. Every call repeats it."""


class Roots:
    """The folders behind one open repository. Not safe across threads."""

    def __init__(self, named: Paths, config: PathName | Mapping[str, object] | None) -> None:
        items = list(named) if isinstance(named, Iterable) and not isinstance(named, str | bytes) else [named]
        with gather() as self._of_clones:
            trails = dict(map(_found, items))
        if not trails:
            raise UsageError("the list of repositories is empty. Name a folder or a git URL.")
        self._members = {name: root for root, name in prefixes(trails).items()} if len(trails) > 1 else {}
        self.root = _stand_in(self._members) if self._members else next(iter(trails))
        self._sources = ConfigSources(config)
        self._files = list(dict.fromkeys(str(file) for root in trails for file in self._sources.files(root)))
        self._stamps = list(map(settled_stamp, self._files))
        self._settings = self._last_sound = self._load()

    def settings(self) -> Settings:
        """As the config files have them now. While one is broken, the last that could be read, with a warning."""
        stamps = list(map(settled_stamp, self._files))
        if stamps != self._stamps or None in stamps or self._settings is not self._last_sound:
            self._stamps = stamps
            try:
                self._settings = self._last_sound = self._load()
            except UsageError as error:
                notice = Notice("config", f"{error} Until that is mended, the settings stay as they were.")
                self._settings = replace(self._last_sound, notices=(*self._last_sound.notices, notice))
        return self._settings

    def _load(self) -> Settings:
        with gather() as of_root:
            config = self._sources.load(self.root)
        if not self._members:
            return Settings(config, _rules_of(config), (*self._of_clones, *of_root))
        notices, members = list(self._of_clones), []
        for name, root in self._members.items():
            with gather() as of_member:
                members.append((name, Member(root, _rules_of(self._sources.load(root)))))
            notices += [replace(notice, message=f"{name}: {notice.message}") for notice in of_member]
        if config.traces.enabled:
            notices.append(
                Notice("trace", "packs over several repositories are not traced. Open one alone to trace it.")
            )
        return Settings(config, JoinedRules(members=tuple(members)), tuple(notices))


def _found(item: object) -> tuple[Path, Sequence[str]]:
    """A root, and the names that lead to it."""
    if isinstance(item, str | os.PathLike) and os.path.isdir(folder := os.path.expanduser(item)):
        root = real_path(folder)
        return root, root.parts
    if not isinstance(item, str) or not is_like_a_url(item):
        raise UsageError(f"{show(str(item))} is not a folder. Name a repository's folder, or a git URL.")
    from ctxkit_indexers.source import cloned

    url = parse_url(item)
    *above, name = url.trail
    return cloned(url), [*above, name if url.revision == "HEAD" else f"{name}-{url.revision[:20]}"]


def _rules_of(config: Config) -> SourceRules:
    index = config.index
    unignore = tuple(Path(os.path.normpath(path)).as_posix().lstrip("/") + "/" for path in index.unignore)
    return SourceRules(
        index.include,
        index.exclude,
        index.max_file_bytes,
        index.max_files,
        index.follow_links,
        index.keep,
        _read_as(index.languages),
        unignore,
    )


def _read_as(languages: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """An extension may be written as `inc`, `.inc` or `*.inc`."""
    if not languages:
        return ()
    from ctxkit_indexers.languages import LANGUAGES

    suffixes = {"." + key.lower().lstrip("*."): LANGUAGES[name].suffix for key, name in languages.items()}
    return tuple(sorted(suffixes.items(), key=lambda pair: (-len(pair[0]), pair)))


def _stand_in(members: Mapping[str, Path]) -> Path:
    """An empty folder, to be the root of what has none."""
    root = (
        cache_folder()
        / "several"
        / digest_of(ascii([(name, str(folder)) for name, folder in members.items()]).encode()).hex()
    )
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CtxkitError(f"{root} cannot be made ({error.strerror}). Set CTXKIT_CACHE_DIR.") from None
    return Path(os.path.realpath(root))

"""From what a user names, folders and URLs, to one root with its settings."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ctxkit.arguments import PathName, Paths
from ctxkit.config.load import load_config
from ctxkit.config.settings import Config
from ctxkit_indexers.chunking import digest_of
from ctxkit_indexers.errors import CtxkitError, UsageError
from ctxkit_indexers.folders import cache_folder
from ctxkit_indexers.notices import gather, messages
from ctxkit_indexers.phrases import show
from ctxkit_indexers.source import JoinedRules, Member, SourceRules, is_like_a_url, parse_url, prefixes
from ctxkit_indexers.system import real_path


def resolve(
    named: Paths, config: PathName | Mapping[str, object] | None
) -> tuple[Path, SourceRules, Config, list[str]]:
    """The root, the rules for its files, the settings and the warnings so far."""
    items = list(named) if isinstance(named, Iterable) and not isinstance(named, str | bytes) else [named]
    with gather() as of_clones:
        trails = dict(map(_found, items))
    warnings = list(messages(of_clones))
    if not trails:
        raise UsageError("the list of repositories is empty. Name a folder or a git URL.")
    if len(trails) == 1:
        (root,) = trails
        settings, refused = load_config(root, config)
        return root, _rules_of(settings), settings, [*warnings, *refused]
    members = {}
    for root, name in prefixes(trails).items():
        settings, refused = load_config(root, config)
        members[name] = Member(root, _rules_of(settings))
        warnings += [f"{name}: {warning}" for warning in refused]
    root = _stand_in(members)
    return root, JoinedRules(members=tuple(members.items())), load_config(root, config)[0], warnings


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
    return SourceRules(
        index.include, index.exclude, index.max_file_bytes, index.max_files, index.follow_links, index.keep
    )


def _stand_in(members: Mapping[str, Member]) -> Path:
    """An empty folder, to be the root of what has none."""
    root = (
        cache_folder()
        / "several"
        / digest_of(ascii([(name, str(member.root)) for name, member in members.items()]).encode()).hex()
    )
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CtxkitError(f"{root} cannot be made ({error.strerror}). Set CTXKIT_CACHE_DIR.") from None
    return Path(os.path.realpath(root))

"""Include and exclude globs, written as in a .gitignore."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

from ctxkit_indexers.errors import UsageError

_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "digit": "0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
_CLASS = re.compile(rf"(\[[^\[\]]*)((?:\[:(?:{'|'.join(_CLASSES)}):\])+)")
# How pathspec spells `*` and `**` in a regex, and for `**` the same with the fewest folders first.
_STAR = "[^/]*"
_FOLDERS = {"(?:.+/)?": "(?:.+?/)??", "(?:/.+)?": "(?:/.+?)??"}
_TOKEN = re.compile("|".join([*map(re.escape, (_STAR, *_FOLDERS)), r"\\.|\[\^?\]?[^\]]*\]|."]), re.DOTALL)


def path_filter(include: Sequence[str], exclude: Sequence[str]) -> Callable[[str], bool]:
    """Whether a relative POSIX path is wanted. An empty `include` means everything, and `exclude` wins."""
    included = _matcher(include) if include else lambda path: True
    if not exclude:
        return included
    excluded = _matcher(exclude)
    return lambda path: included(path) and not excluded(path)


def folder_filter(exclude: Sequence[str]) -> Callable[[str], bool]:
    """Whether a folder may hold a file that `exclude` lets through, and so has to be entered."""
    if not exclude or any(glob.startswith("!") for glob in exclude):
        return lambda folder: True
    excluded = _matcher(exclude)
    excluded_by_stars = _matcher([glob for glob in exclude if not re.search(r"[\[?\0]", glob)])

    def may_hold_a_file(folder: str) -> bool:
        # `*` matches NUL as it does any name, so these two stand for any child and any grandchild. Other wildcards
        # match NUL and yet not every name, so they count only if they match the folder itself.
        judge = excluded if excluded(f"{folder}/") else excluded_by_stars
        return not (judge(f"{folder}/\0") and judge(f"{folder}/\0\0/\0\0"))

    return may_hold_a_file


def matches(path: str, globs: tuple[str, ...]) -> bool:
    return bool(globs) and _cached_matcher(globs)(path)


def pattern_of(line: str) -> Any:
    """pathspec's pattern for a line of a .gitignore. None for a comment, or a blank or malformed line."""
    from pathspec import GitIgnoreSpec

    line = _CLASS.sub(lambda found: found[1] + "".join(map(_CLASSES.__getitem__, re.findall(r"\w+", found[2]))), line)
    try:
        patterns: Any = GitIgnoreSpec.from_lines([line], backend="simple").patterns
    except (ValueError, re.error):
        return None
    for pattern in patterns:
        if pattern.include is not None:
            return type(pattern)(re.compile(_without_backtracking(pattern.regex.pattern)), pattern.include)
    return None


def _without_backtracking(regex: str) -> str:
    """What lies between two wildcards of a kind may as well match at its first chance, and never be tried again.

    Otherwise each further wildcard multiplies the time by the path's length.
    """
    tokens, star, folders = _TOKEN.findall(regex), None, None
    for at, token in enumerate(tokens):
        if token == _STAR:
            if star is not None:
                tokens[star] = f"(?>{_STAR}?"
                tokens[at - 1] += ")"
            star = at
        elif token in _FOLDERS:
            if folders is not None:
                tokens[folders] = f"(?>{_FOLDERS[tokens[folders]]}"
                tokens[at - 1] += "(?=/))"
            star, folders = None, at
        elif token == "/":
            star = None
        elif token.startswith("[") and token != "[^/]":
            tokens[at] = f"(?!/){token}"  # As in git, a class never matches a slash.
    return "".join(tokens)


def _matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    patterns = [pattern_of(re.sub(r"^(!?)\./", r"\1/", glob)) for glob in globs]  # Shells complete paths as ./src.
    for glob, pattern in zip(globs, patterns, strict=True):
        if pattern is None:
            raise UsageError(f'{glob!r} is not a usable glob. Write it as in a .gitignore, such as "src/**/*.py".')
    # By default pathspec takes RE2 or Hyperscan where one is installed, and RE2 refuses our atomic groups.
    return GitIgnoreSpec(patterns, backend="simple").match_file


_cached_matcher = functools.lru_cache(64)(_matcher)

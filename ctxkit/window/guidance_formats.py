"""From a page to a rule or a skill: the Agent Skills format, Cursor's rules and Claude Code's."""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ctxkit.window.markdown import MarkdownPage, items_of, without_comments
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.source import path_filter


@dataclass(frozen=True, slots=True, order=True)
class Problem:
    source: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.source}:{self.line}: {self.message}"


@dataclass(frozen=True, slots=True)
class Globs:
    """Patterns that are relative to a folder, which is empty or ends in a slash."""

    folder: str = ""
    patterns: tuple[str, ...] = ()
    accepts: Callable[[str], bool] = field(default=lambda path: False, compare=False)

    def match(self, paths: Iterable[str]) -> bool:
        return bool(self.patterns) and any(
            path.startswith(self.folder) and self.accepts(path[len(self.folder) :]) for path in paths
        )


@dataclass(frozen=True, slots=True)
class Rule:
    """Applies to everything in `folder`, or only to what its globs match if it has any."""

    source: str
    folder: str
    text: str
    first_line: int = 1
    globs: Globs = Globs()


@dataclass(frozen=True, slots=True)
class Skill:
    source: str
    folder: str
    text: str
    first_line: int
    globs: Globs
    name: str
    description: str
    triggers: tuple[str, ...] = ()
    by_name_only: bool = False


_LONGEST = {"name": 64, "description": 1024, "compatibility": 500}
"""In characters, as the Agent Skills format sets them."""
_NAME = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_MOST_GLOBS = 256
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def skill_of(source: str, folder: str, page: MarkdownPage, problems: list[Problem]) -> Skill | None:
    """A skill that bends the format still loads. As in Claude Code, its opening stands in for a description."""
    own_folder = posixpath.basename(posixpath.dirname(source))
    faults = [*page.faults, *filter(None, [page.not_yaml])]
    if page.fields or not faults:
        faults += [(1, fault) for fault in _skill_faults(page.fields, own_folder)]
    problems += [Problem(source, *fault) for fault in faults]
    metadata = page.fields.get("metadata")
    fields = {**(metadata if isinstance(metadata, dict) else {}), **page.fields}
    opening = "" if page.faults and not page.fields else re.split(r"\n\s*\n", page.body.strip(), maxsplit=1)[0]
    if not (description := _text(page.fields, "description") or " ".join(opening.lstrip("#").split())):
        return None
    return Skill(
        source,
        folder,
        page.body,
        page.first_line,
        _globs(source, folder, fields, problems),
        (_text(page.fields, "name") or own_folder)[: _LONGEST["name"]],
        description[: _LONGEST["description"]],
        items_of(fields.get("triggers")),
        _flag(source, fields, "disable-model-invocation", problems),
    )


def cursor_rule_of(source: str, folder: str, page: MarkdownPage, problems: list[Problem]) -> Rule | Skill:
    """One that is neither always on nor tied to paths loads on demand, as a skill does."""
    problems += [Problem(source, *fault) for fault in page.faults]
    if _flag(source, page.fields, "alwaysApply", problems):
        return Rule(source, folder, page.body, page.first_line)
    if (globs := _globs(source, folder, page.fields, problems)).patterns:
        return Rule(source, folder, page.body, page.first_line, globs)
    name = posixpath.splitext(posixpath.basename(source))[0]
    description = _text(page.fields, "description")[: _LONGEST["description"]]
    return Skill(source, folder, page.body, page.first_line, globs, name, description, by_name_only=not description)


def claude_rule_of(source: str, folder: str, page: MarkdownPage, problems: list[Problem]) -> Rule:
    problems += [Problem(source, *fault) for fault in page.faults]
    globs = _globs(source, folder, page.fields, problems, any_depth=False)
    return Rule(source, folder, without_comments(page.body), page.first_line, globs)


def _skill_faults(fields: Mapping[str, object], own_folder: str) -> Iterator[str]:
    if not fields:
        yield "there is no front matter. Start with `name` and `description` between `---`."
        return
    if not _text(fields, "description"):
        yield "`description` is missing or is not text. Say what the skill does and when to use it."
    if not (name := _text(fields, "name")):
        yield f"`name` is missing. Add `name: {own_folder}`."
    elif not _NAME.fullmatch(name) or name != name.lower():
        yield f'the name "{name}" is not allowed. Use small letters and digits, with single hyphens between.'
    elif name != unicodedata.normalize("NFC", own_folder):
        yield f'the name "{name}" differs from its folder\'s, "{own_folder}". Make them the same.'
    for key, longest in _LONGEST.items():
        if (length := len(_text(fields, key))) > longest:
            yield f"`{key}` has {length:,} characters. Shorten it to {longest:,}."
    if not isinstance(fields.get("metadata") or {}, dict):
        yield "`metadata` is not a mapping. Write indented `key: value` lines under it."


def _text(fields: Mapping[str, object], key: str) -> str:
    value = fields.get(key)
    return unicodedata.normalize("NFC", " ".join(value.split())) if isinstance(value, str) else ""


def _flag(source: str, fields: Mapping[str, object], key: str, problems: list[Problem]) -> bool:
    value = _text(fields, key).lower()
    if fields.get(key) and value not in _BOOLEANS:
        problems.append(Problem(source, 1, f"`{key}` is taken as false. Write true or false."))
    return _BOOLEANS.get(value, False)


def _globs(
    source: str, folder: str, fields: Mapping[str, object], problems: list[Problem], *, any_depth: bool = True
) -> Globs:
    """Without `any_depth`, a glob with no folder in it, such as `*.md`, matches only at the top."""
    patterns = [glob for key in ("globs", "paths") for glob in items_of(fields.get(key)) if glob not in ("null", "~")]
    if not patterns:
        return Globs(folder)
    # A nested rule's author may write from the root or from the rule's own folder.
    relative = [f"/{glob[len(folder) :]}" if folder and glob.startswith(folder) else glob for glob in patterns]
    try:
        globs = [glob if any_depth else re.sub(r"^(!?)(?=[^/]+$)", r"\1/", glob) for glob in _expand(relative)]
        return Globs(folder, tuple(patterns), path_filter(globs, ()))
    except UsageError as error:
        problems.append(Problem(source, 1, str(error)))
        return Globs(folder, tuple(patterns))


def _expand(globs: list[str]) -> list[str]:
    waiting, expanded = globs[::-1], list[str]()
    while waiting:
        if len(waiting) + len(expanded) >= len(globs) + _MOST_GLOBS:
            raise UsageError(f"its braces stand for more than {_MOST_GLOBS} globs. Use a wildcard.")
        if braces := _BRACES.search(current := waiting.pop()):
            waiting += [current.replace(braces[0], choice.strip(), 1) for choice in braces[1].split(",")]
        else:
            expanded.append(current)
    return expanded

"""From a page to a rule or a skill: the Agent Skills format, Cursor's rules and Claude Code's."""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.source import path_filter

# The YAML block at the top of a Markdown file, as people and editors really write it.

_BLOCK = re.compile(r"\A(\s*---[ \t]*\n)(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_OPENING = re.compile(r"\A\s*---[ \t]*\n\s*[\w-]+[ \t]*:")
_KEY = re.compile(r"^([A-Za-z_][\w-]*)[ \t]*:", re.MULTILINE)
_ITEM = re.compile(r"(?:\{[^{}]*\}|[^,\n])+")
_LONGEST_FRONT_MATTER = 20_000


@dataclass(frozen=True, slots=True)
class MarkdownPage:
    body: str
    first_line: int = 1
    fields: Mapping[str, object] = field(default_factory=dict)
    faults: tuple[tuple[int, str], ...] = ()
    """Lines and messages. The fields hold what could be read in spite of them."""
    not_yaml: tuple[int, str] | None = None
    """Apart from the faults, because Cursor writes front matter that is not YAML."""


def parse_page(text: str) -> MarkdownPage:
    if not (block := _BLOCK.match(text)):
        unclosed = ((1, "the front matter is never closed. End it with a line of `---`."),)
        return MarkdownPage(text, faults=unclosed if _OPENING.match(text) else ())
    head = re.sub("[\u00a0\u202f]", " ", block[2])  # Pasted from a web page, these look like spaces.
    top = block[1].count("\n") + 1
    keys = list(_KEY.finditer(head))
    if head.strip() and not keys:
        return MarkdownPage(text)  # Two horizontal rules.
    body, first_line = text[block.end() :], block[0].count("\n") + 1
    if len(head) > _LONGEST_FRONT_MATTER:
        return MarkdownPage(
            body,
            first_line,
            faults=((1, f"the front matter is over {_LONGEST_FRONT_MATTER:,} characters. Shorten it."),),
        )
    first = {key[1]: key.start() for key in reversed(keys)}
    faults = tuple(
        (top + head.count("\n", 0, key.start()), f"`{key[1]}` is given twice, and the last counts. Remove one.")
        for key in keys
        if first[key[1]] != key.start()
    )
    fields, error = _load(head)
    if error is None:
        return MarkdownPage(body, first_line, fields, faults)
    for key, end in zip(keys, [*(key.start() for key in keys[1:]), len(head)], strict=False):
        alone, failed = _load(head[key.start() : end])
        fields |= {key[1]: head[key.end() : end].strip()} if failed else alone
    message = f"the front matter is not YAML ({error[1]}). Quote values that hold `: ` or start with `*`."
    return MarkdownPage(body, first_line, fields, faults, (top + error[0], message))


def items_of(value: object) -> tuple[str, ...]:
    """A list, or text with commas between its items. A comma within braces belongs to its glob."""
    if isinstance(value, list):
        return tuple(item.strip() for item in value if isinstance(item, str) and item.strip())
    text = value.strip() if isinstance(value, str) else ""
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    items = (re.sub(r"^- +|(?:^|\s)#.*", "", item.strip()).strip().strip("\"'") for item in _ITEM.findall(text))
    return tuple(filter(None, items))


def _load(text: str) -> tuple[dict[str, object], tuple[int, str] | None]:
    import yaml

    class Loader(yaml.BaseLoader):  # type: ignore[misc]
        def construct_scalar(self, node: Any) -> str:
            """JSON, which is also YAML, escapes an emoji as two halves. PyYAML leaves them apart."""
            return str(super().construct_scalar(node)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    try:
        loaded = yaml.load(text, Loader)  # Every scalar stays text: a skill may be called `no` or `2024`.
    # The last two come from an escape past Unicode.
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        return {}, (mark.line if mark else 0, getattr(error, "problem", None) or "it cannot be parsed")
    if loaded is None or isinstance(loaded, dict):
        return loaded or {}, None
    return {}, (0, "a space is missing after a colon")


# What reading rules and skills produces.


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


# Tell a Markdown text's prose from its code.

CODE_SPAN = re.compile(r"(?<!`)(`{1,3})([^`]+)\1(?!`)")
_FENCE = re.compile(r"\s*(?:[-*>] +|\d+\. +)?(`{3,}(?=[^`]*$)|~{3,})")


def prose_lines(text: str, first_line: int = 1) -> Iterator[tuple[int, str]]:
    """The numbered lines that are outside fenced blocks."""
    fence = ""
    for number, line in enumerate(text.split("\n"), first_line):
        before, fence = fence, _fence_after(line, fence)
        if not before and not fence:
            yield number, line


def without_comments(text: str) -> str:
    """Without the HTML comments that start a line of prose, as Claude Code reads it. Lines keep their numbers."""
    lines, fence, opened = text.split("\n"), "", None
    for number, line in enumerate(lines):
        if opened is None and not fence and re.match(" {0,3}<!--", line):
            opened = number
        if opened is None:
            fence = _fence_after(line, fence)
        elif "-->" in line:
            lines[opened : number + 1] = [*[""] * (number - opened), line.partition("-->")[2].lstrip()]
            opened = None
    return "\n".join(lines)


def _fence_after(line: str, fence: str) -> str:
    """The fence that is open after a line, if any."""
    if fence:
        return "" if line.strip().startswith(fence) and not line.strip().strip(fence[0]) else fence
    return opening[1] if (opening := _FENCE.match(line)) else ""

"""Read Markdown as people and editors really write it: its YAML front matter, and its prose apart from its code."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

_BLOCK = re.compile(r"\A(\s*---[ \t]*\n)(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_OPENING = re.compile(r"\A\s*---[ \t]*\n\s*[\w-]+[ \t]*:")
_KEY = re.compile(r"^([A-Za-z_][\w-]*)[ \t]*:", re.MULTILINE)
_ITEM = re.compile(r"(?:\{[^{}]*\}|[^,\n])+")
_LONGEST_FRONT_MATTER = 20_000
CODE_SPAN = re.compile(r"(?<!`)(`{1,3})([^`]+)\1(?!`)")
_FENCE = re.compile(r"\s*(?:[-*>] +|\d+\. +)?(`{3,}(?=[^`]*$)|~{3,})")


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

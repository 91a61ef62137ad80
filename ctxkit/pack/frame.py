"""Write excerpts as text. Source is never escaped: the frame takes delimiters that the content does not hold."""

import itertools
import json
import re
from collections.abc import Sequence

from msgspec import Struct

from ctxkit.config.settings import Format

WITHHELD = "secret withheld"
"""The note on lines that are left out because they hold a secret."""
_OPENING = re.compile(r'<(file(?:-\d+)?) path="(.*)" lines="\d+">|## (`++) ?(.*?) ?(?<!`)\3 \(\d+ lines\)')
_PLAIN_PATH = re.compile(r"[\w./+-]+")


class Passage(Struct, frozen=True):
    start: int
    end: int
    note: str
    """Written on its marker, such as `signature` or `continues`."""
    lines: Sequence[str]


class Excerpt(Struct, frozen=True):
    """What is shown of one file, in line order."""

    path: str
    language: str
    line_count: int
    passages: Sequence[Passage]
    heading: str = ""
    """A line of ctxkit's own words above the file."""


def render(excerpts: Sequence[Excerpt], format: Format) -> str:
    if not excerpts:
        return ""
    bodies = [["\n".join([*passage.lines, ""]) for passage in excerpt.passages] for excerpt in excerpts]
    content = "\n".join([*(excerpt.path for excerpt in excerpts), *itertools.chain(*bodies)])
    marker = _unused_marker(content)
    tag = _unused_tag(content)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", content))])
    text = [legend(marker)]
    for excerpt, texts in zip(excerpts, bodies, strict=True):
        opening, closing = file_frame(excerpt, format, tag, fence)
        passages = (marker_line(passage, marker) + body for passage, body in zip(excerpt.passages, texts, strict=True))
        text += [excerpt.heading and f"{excerpt.heading}\n", opening, *passages, closing]
    return "".join(text)


def legend(marker: str = "@@") -> str:
    return f"Repository excerpts. {marker} gives the line numbers of what follows; other lines are left out.\n"


def marker_line(passage: Passage, marker: str = "@@") -> str:
    lines = str(passage.start) if passage.start == passage.end else f"{passage.start}-{passage.end}"
    return f"{marker} {lines} {passage.note}".rstrip() + "\n"


def file_frame(excerpt: Excerpt, format: Format, tag: str = "file", fence: str = "```") -> tuple[str, str]:
    if format == "tagged":
        return f'<{tag} path="{excerpt.path}" lines="{excerpt.line_count}">\n', f"</{tag}>\n"
    quote = "`" * max([1, *(len(run) + 1 for run in re.findall(r"`+", excerpt.path))])
    path = f" {excerpt.path} " if "`" in excerpt.path else excerpt.path
    return f"\n## {quote}{path}{quote} ({excerpt.line_count} lines)\n{fence}{excerpt.language}\n", f"{fence}\n"


def read_opening(line: str) -> tuple[str, str] | None:
    """The path and the tag, if `file_frame` opens a file with this line. In Markdown, the tag is empty."""
    found = _OPENING.fullmatch(line)
    return (found[2] or found[4], found[1] or "") if found else None


def quoted(path: str) -> str:
    """An odd path cannot pass for a part of the frame."""
    return path if _PLAIN_PATH.fullmatch(path) else json.dumps(path, ensure_ascii=False).replace("<", "\\u003c")


def _unused_marker(content: str) -> str:
    if "@@" not in content:
        return "@@"
    used = set(re.findall(r"@(\d{1,9})(?=@)", content))
    return next(f"@{number}@" for number in itertools.count(1) if str(number) not in used)


def _unused_tag(content: str) -> str:
    used = re.findall(r"</?file(-\d{1,9})?", content, re.IGNORECASE)
    return next(f"file-{number}" for number in itertools.count(1) if f"-{number}" not in used) if used else "file"

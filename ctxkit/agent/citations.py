"""Find an answer's citations, and check each against the lines that the model was sent."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ctxkit.api.repository import Repository
from ctxkit.pack.frame import read_opening
from ctxkit_indexers.errors import CtxkitError

_Line = tuple[str, int, str]
"""A path, a line's number and its text."""

_LINES = r":L?(\d{1,9})(?:[-–]L?(\d{1,9}))?"
# A path that was not sent needs an extension or a folder, or a time of day would be a citation.
_OTHER_PATH = r"[\w./@+-]*(?:\.[^\W\d]\w*|/[\w-]+)"
_URL = re.compile(r"\w://\S+")
_MARKER = re.compile(r"(@\d*@) (\d{1,9})(?:-(\d{1,9}))?(?: .*)?")
_WHOLE_FILE = 10**7


@dataclass(frozen=True, slots=True)
class Citation:
    path: str
    start_line: int
    end_line: int
    shown: bool
    """Whether the model was sent these lines as they are on disk now. Not whether they bear out the claim."""


def check_citations(answer: str, messages: Sequence[Mapping[str, Any]], repo: Repository) -> tuple[Citation, ...]:
    sent = {line for message in messages if message["role"] != "assistant" for line in _lines(_text(message))}
    known = sorted({path for path, _, _ in sent}, key=len, reverse=True)
    pattern = rf"(?<![\w./@+-])(?:\./)?({'|'.join([*map(re.escape, known), _OTHER_PATH])}){_LINES}"
    places = dict.fromkeys(
        (path, int(start), int(end or start)) for path, start, end in re.findall(pattern, _URL.sub("", answer))
    )
    return tuple(Citation(*place, place[0] in known and _was_sent(*place, sent, repo)) for place in places)


def _was_sent(path: str, start: int, end: int, sent: set[_Line], repo: Repository) -> bool:
    """By text as well as number, since a window may cut an excerpt's middle and a file may change."""
    try:
        now = [line for line in _lines(repo.read(path, start, end, budget=_WHOLE_FILE).text) if start <= line[1] <= end]
    except CtxkitError:
        return False
    written = {line for line in now if line[2].strip()}  # Packs leave out the blank lines between definitions.
    return bool(written) and len(now) == end - start + 1 and written <= sent


def _text(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)


def _lines(text: str) -> Iterator[_Line]:
    """Read ctxkit's frames, in either format. A frame's content never holds its own marker or closing line."""
    rows = iter(text.split("\n"))
    for row in rows:
        if not (opening := read_opening(row)):
            continue
        path, tag = opening
        closing = f"</{tag}>" if tag else re.sub("[^`].*", "", next(rows, ""))
        marker, numbers = None, iter(range(0))
        for inner in rows:
            if inner == closing:
                break
            if (found := _MARKER.fullmatch(inner)) and marker in (None, found[1]):
                marker, numbers = found[1], iter(range(int(found[2]), int(found[3] or found[2]) + 1))
            elif number := next(numbers, None):
                yield path, number, inner

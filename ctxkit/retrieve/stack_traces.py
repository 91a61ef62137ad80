"""Read stack traces and file paths out of pasted text.

Every repeat in these patterns is bounded, so that any text is read in linear time.
"""

import re
from dataclasses import dataclass

_PATH = r"(?P<path>[^\s\"'`()<>\[\],]{1,300}?)"
_LINE = r"(?P<line>\d{1,7})"
_NAME = r"(?P<name>[\w$.:<>?!]{1,200})"

_INNERMOST_LAST = (
    rf'File "(?P<path>[^"\n]{{1,300}})", line {_LINE}(?:, in {_NAME})?',  # Python
    rf'File "(?P<path>[^"\n]{{1,300}})" in {_NAME}',  # Python web frameworks
    rf"^(?:File )?{_PATH}:{_LINE}[:,] in {_NAME}",  # pytest, IPython
    rf"^{_PATH}(?<=\.py) in {_NAME}\(",  # older IPython
)
_INNERMOST_FIRST = (
    rf"\bat (?:async |new )?{_NAME}(?: \[as \w+\])? ?\({_PATH}:{_LINE}(?::\d+)?\)",  # JavaScript, the JVM
    rf"\bat {_NAME}\([^()\n]{{0,300}}\) in (?P<path>[^\n]{{1,300}}?):line {_LINE}",  # .NET
    rf"^\s{{0,8}}\d+: {_NAME}\n\s{{1,20}}at {_PATH}:{_LINE}",  # Rust
    rf"^(?P<name>[\w./()*-]{{1,200}})\([^()\n]{{0,300}}\)\n\s{{1,8}}{_PATH}:{_LINE}",  # Go
    rf"^\s{{0,8}}(?:from )?{_PATH}:{_LINE}:in [`'](?:block (?:\(\d+ levels\) )?in )?(?:[\w:]+#)?{_NAME}'",  # Ruby
    rf"^#\d+ {_PATH}\({_LINE}\): (?:[\w\\]+(?:->|::))?{_NAME}\(",  # PHP
    rf"#\d+ {{1,4}}(?:0x\w+ in )?{_NAME} ?(?:\([^\n]{{0,300}}?\))? (?:at )?{_PATH}:{_LINE}",  # gdb, sanitizers
    rf"^\s{{1,8}}at {_PATH}:{_LINE}:\d+$",  # anonymous JavaScript
)
_IN_ANY_FRAME = re.compile(r'\d|" in |\.py in ')
"""Most questions lack it, and so do not wait for the patterns to be compiled."""
_MOST_FRAMES = 40
_MOST_PLACES = 60

_PATH_LIKE = re.compile(r"([\w.@+~/\\-]+)(?:(?::|#L|, line | line )(\d{1,7})(?:-L?(\d{1,7}))?)?")
_ONE_WORD_FILE = re.compile(r"[A-Z][a-z]+file|[A-Z]{6,}")


@dataclass(frozen=True, slots=True)
class Frame:
    path: str
    line: int
    """0 if the trace gives none."""
    function: str
    depth: int
    """0 for the innermost."""


@dataclass(frozen=True, slots=True)
class PathMention:
    """Something that may be a path, with the lines that follow it, or zeros."""

    path: str
    start: int
    end: int


def frames_in(text: str) -> tuple[Frame, ...]:
    frames: dict[tuple[str, int | str], Frame] = {}
    for pattern in (*_INNERMOST_LAST, *_INNERMOST_FIRST) if _IN_ANY_FRAME.search(text) else ():
        matches = [match.groupdict() for match in re.finditer(pattern, text, re.MULTILINE)]
        for depth, found in enumerate(matches[::-1] if pattern in _INNERMOST_LAST else matches):
            function = re.split(r"[.:$]", (found.get("name") or "").strip(".:"))[-1]
            path, line = found["path"].replace("\\", "/"), int(found.get("line") or 0)
            frames.setdefault((path, line or function), Frame(path, line, function, depth))
    return tuple(sorted(frames.values(), key=lambda frame: frame.depth)[:_MOST_FRAMES])


def places_in(text: str) -> tuple[PathMention, ...]:
    places: dict[PathMention, None] = {}
    for written, start, end in _PATH_LIKE.findall(text):
        path = written.rstrip(".").replace("\\", "/")
        if ("." in path or "/" in path or _ONE_WORD_FILE.fullmatch(path)) and any(map(str.isalpha, path)):
            places[PathMention(path, int(start or 0), int(end or start or 0))] = None
    likeliest_first = sorted(places, key=lambda place: not (place.start or "/" in place.path))
    return tuple(likeliest_first[:_MOST_PLACES])

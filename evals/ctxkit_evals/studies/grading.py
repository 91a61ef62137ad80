"""Whether a reply is right, decided by matching text and not by another model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

GRADED_CHARACTERS = 300
"""Only a reply's opening counts, or copying out the whole context would always be right."""
_SPARE_LINES = 40  # How much wider than its fact a range may be, or naming every line would always be right.

_WORD = re.compile(r"\d+(?:[,_]\d{3})*(?:\.\d+)*(?!\w)|\w+")
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBERS.split())}
_LINES = re.compile(r"(?<!\w)L?(\d{1,9})(?:\s*(?:-|–|to)\s*L?(\d{1,9}))?(?!\w)")


@dataclass(frozen=True, slots=True)
class FactPlace:
    path: str
    start_line: int
    end_line: int
    names: frozenset[str]
    """The bare names of the innermost definitions on those lines."""


def states(reply: str, answer: str, query: str) -> bool:
    """Whether the reply's opening holds the answer as whole words, other than by repeating the query."""
    opening = re.match(rf"(?s).{{0,{GRADED_CHARACTERS + len(answer)}}}\S*", reply)
    assert opening
    wanted = _words(answer)
    if not wanted:
        return answer.strip() in opening[0]
    # Words ignore punctuation, but `-1` is not `1`, and `>=2` is not `<2`.
    sign = re.match(r"[-<>=!~^]+", answer)
    if sign and sign[0] + wanted[0] not in "".join(opening[0].casefold().split()):
        return False
    return bool(_neighbours(wanted, _words(opening[0])) - _neighbours(wanted, _words(query)))


def mentions(text: str, answer: str) -> bool:
    wanted = _words(answer)
    return bool(_neighbours(wanted, _words(text))) if wanted else answer.strip() in text


def places_allowed(facts: int) -> int:
    return facts + 2


def locates(reply: str, facts: Sequence[Sequence[FactPlace]]) -> bool:
    """Whether, for each fact, one of the reply's first lines names one of its places."""
    lines = [line for line in reply.splitlines() if line.strip("` \t") and not line.rstrip().endswith(":")]
    lines = lines[: places_allowed(len(facts))]
    return all(any(_names(line, place) for line in lines for place in places) for places in facts)


def _words(text: str) -> list[str]:
    words = _WORD.findall(text.casefold())
    return [re.sub("[,_]", "", word) if word[0].isdigit() else _DIGITS.get(word, word) for word in words]


def _neighbours(wanted: list[str], words: list[str]) -> set[tuple[str, str]]:
    """The word before and the word after each occurrence."""
    padded = ["", *words, ""]
    return {
        (padded[at], padded[at + len(wanted) + 1]) for at in range(len(words)) if words[at : at + len(wanted)] == wanted
    }


def _names(line: str, place: FactPlace) -> bool:
    line = line[: GRADED_CHARACTERS + len(place.path)].replace("\\", "/")
    path = re.search(rf"(?<![\w./-])(?:\.?/)?{re.escape(place.path)}(?![\w/-]|\.\w)", line)
    if not path:
        return False
    if place.names & {*re.findall(r"[\w$]+", f"{line[: path.start()]} {line[path.end() :]}")}:
        return True
    ranges = [(int(first), int(last or first)) for first, last in _LINES.findall(line[path.end() :])]
    return any(
        first <= place.end_line
        and last >= place.start_line
        and last - first <= place.end_line - place.start_line + _SPARE_LINES
        for first, last in ranges[:1]
    )

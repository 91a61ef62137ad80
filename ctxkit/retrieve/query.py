"""Read a query: a question, a symbol, a bug report or a pasted log."""

import itertools
import math
import re
from collections import Counter
from dataclasses import dataclass

from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.source.records import Role
from ctxkit_indexers.views.terms import key_of, parts_of, stem_of, term_keys, words_of

# Read stack traces and file paths out of pasted text. Repeats are bounded, so that any text is read in linear time.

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
_FORMATS = [
    (re.compile(pattern, re.MULTILINE), pattern in _INNERMOST_LAST) for pattern in (*_INNERMOST_LAST, *_INNERMOST_FIRST)
]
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
class Place:
    """Something that may be a path, with the lines that follow it, or zeros."""

    path: str
    start: int
    end: int


def frames_in(text: str) -> tuple[Frame, ...]:
    frames: dict[tuple[str, int | str], Frame] = {}
    for pattern, innermost_last in _FORMATS:
        matches = [match.groupdict() for match in pattern.finditer(text)]
        for depth, found in enumerate(matches[::-1] if innermost_last else matches):
            function = re.split(r"[.:$]", (found.get("name") or "").strip(".:"))[-1]
            path, line = found["path"].replace("\\", "/"), int(found.get("line") or 0)
            frames.setdefault((path, line or function), Frame(path, line, function, depth))
    return tuple(sorted(frames.values(), key=lambda frame: frame.depth)[:_MOST_FRAMES])


def places_in(text: str) -> tuple[Place, ...]:
    places: dict[Place, None] = {}
    for written, start, end in _PATH_LIKE.findall(text):
        path = written.rstrip(".").replace("\\", "/")
        if ("." in path or "/" in path or _ONE_WORD_FILE.fullmatch(path)) and any(map(str.isalpha, path)):
            places[Place(path, int(start or 0), int(end or start or 0))] = None
    likeliest_first = sorted(places, key=lambda place: not (place.start or "/" in place.path))
    return tuple(likeliest_first[:_MOST_PLACES])


# What kind of thing a short query asks for.

_LEAD = r"^\W*(?:(?:please|show|find|list|give|get|me|all|the|any|existing|unit|integration)\s+)*"
_ASKING = r"\b(?:which|what|where\s+(?:is|are)|is\s+there|are\s+there)\s+(?:(?:the|an?|any|unit|integration)\s+)*"


def _asks_for(nouns: str, *other_ways: str) -> re.Pattern[str]:
    """The noun must be what is asked for: "tests for Cart" wants tests, and "tests crash the runner" does not."""
    about = r"(?:for|of|on|about|that|which|where|covering|using|showing)\b"
    asking = rf"{_ASKING}(?:{nouns})(?:\s+(?:{about}|(?:cover|check|exercise|verif|say|explain|describ|show|set))|\W*$)"
    ways = [rf"{_LEAD}(?:{nouns})(?:\s+{about}|:)", asking, rf"^(?:\S+\s+){{0,3}}(?:{nouns})\W*$", *other_ways]
    return re.compile("|".join(ways), re.IGNORECASE)


_ROLES = {
    Role.TEST: _asks_for(
        r"tests?|specs?|test\s+cases?",
        r"^(?:how|where|is|are)\b.*\btested\b",
        r"\b(?:write|add)\s+(?:an?\s+)?(?:unit\s+)?tests?\s+(?:for|that)\b",
    ),
    Role.DOC: _asks_for(
        r"docs?|documentation|guide|tutorial|manual|readme|changelog|release\s+notes",
        r"^(?:how|where|is|are)\b.*\bdocumented\b",
        r"\b(?:do|does|in|to)\s+the\s+(?:docs|documentation|readme|guide|manual|changelog)\b",
    ),
    Role.CONFIG: _asks_for(
        r"config|configuration|ci\s+(?:job|workflow)s?",
        r"\b(?:config|configuration)\s+(?:key|entry)\b",
        r"^(?:how|where|what|which)\b.*\b(?:configured|pinned|in\s+ci)\b",
    ),
    Role.EXAMPLE: _asks_for(r"examples?|samples?|demos?"),
}
_CALLERS = re.compile(
    r"\b(?:who|what|which\s+\w+)\s+(?:\w+\s+)?(?:calls?|uses?|invokes?|references?|raises?|throws?)\b"
    r"|\b(?:callers?|usages?|call\s+sites?|references)\s+(?:of|to|for)\b|^\W*uses\s+of\b"
    r"|\bwhere\b.*\b(?:called|used|invoked|referenced|raised|thrown)\b",
    re.IGNORECASE,
)
_QUESTION = re.compile(
    r"^\W*(?:where|how|what|which|who|when|is|are|does|do|can|show|find|list|explain)\b|\?", re.IGNORECASE
)
_MOST_WORDS_OF_A_LOOKUP = 2


def asking(title: str) -> float:
    """1 for a question or a look-up, 0 for a change to make. "Why ...?" asks about a fault, so it is half of each."""
    if re.search(r"\bwhy\b", title, re.IGNORECASE):
        return 0.5
    is_lookup = len(title.split()) <= _MOST_WORDS_OF_A_LOOKUP or wanted_role(title) != Role.SOURCE
    return float(is_lookup or wants_callers(title) or bool(_QUESTION.search(title)))


def wanted_role(title: str) -> Role:
    return next((role for role, pattern in _ROLES.items() if pattern.search(title)), Role.SOURCE)


def wants_callers(title: str) -> bool:
    return bool(_CALLERS.search(title))


MOST_CHARACTERS = 4_000_000
_READ_CHARACTERS = 48_000
_LONGEST_LINE = 4000
_TITLE_CHARACTERS = 400
_SHORT_WORDS = 60
_MOST_TERMS = 400
_MOST_MENTIONS = 200
_MOST_QUOTES = 3

STOP_WORDS = frozenset(
    words_of(
        "a about after again also am an and any are as at be because been being but by can could did do does doesn "
        "doing don each for from had has have having he here how however i if in into is isn it its just ll me my no "
        "not of on or our please re seem seems shall she should so some such than thanks that the their them then "
        "there these they this those to too us ve very was we were what when where whether which while who whom why "
        "will with won would you your"
    )
)
_COMMENT = re.compile(r"<!--(?:(?!<!--).){0,4000}?-->", re.DOTALL)
_ALARMING = re.compile(r"(?i:error|exception|fail|panic|fatal|assert)|File \"|\bat \S|:\d+:in ")
_CHAIN = re.compile(r"(`?)\b((?!\d)\w+(?:(?:\.|::|->|#)(?!\d)\w+){0,12})([(`]?)")
_QUOTE = re.compile(r"""(?<![\w"'`])(["'`“])(\w[^\s"'`”]{0,40} [^\n"'`”]{3,160})["'`”](?!\w)""")
_LINK = re.compile(r"\.|::|->|#")
_SPELLED_AS_CODE = re.compile(r"_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")


@dataclass(frozen=True, slots=True)
class Mention:
    """A word that may be the name of a definition."""

    name: str
    owner: str
    """What stood before its dot, if anything."""
    as_code: bool
    """Written as code is: quoted, called, dotted, or in snake or camel case."""
    is_owner: bool
    """Only seen before a dot, as `Cart` is in `Cart.total`."""
    in_title: bool
    count: int


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    title: str
    is_short: bool
    """A question or a name rather than a report, so whatever it names is what it asks for."""
    terms: dict[int, float]
    """Term keys, each with its weight."""
    title_terms: frozenset[int]
    phrases: tuple[int, ...]
    """The keys of adjacent words joined, which meet names: "script prefix" finds `get_script_prefix`."""
    quotes: tuple[tuple[int, ...], ...]
    """The terms of each quoted message, small words and all."""
    mentions: tuple[Mention, ...]
    places: tuple[Place, ...]
    frames: tuple[Frame, ...]
    asking: float
    """From 0, for a change to make, to 1, for a question about the code."""
    wanted_role: Role
    wants_callers: bool
    warnings: tuple[str, ...]


def analyse(text: str) -> Query:
    if not isinstance(text, str) or not text.strip():
        raise UsageError("the query is empty or not text. Ask a question, name a symbol or paste an error.")
    if len(text) > MOST_CHARACTERS:
        raise UsageError(
            f"the query has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. Paste the part that failed."
        )
    text, warnings = _readable(text.replace("\r\n", "\n").strip())
    text = _COMMENT.sub("", text).strip() or text  # Issue templates keep their instructions in comments.
    title = text.partition("\n")[0][:_TITLE_CHARACTERS]
    words = words_of(text)
    is_short = len(words) <= _SHORT_WORDS and text.count("\n") < 2
    counts = Counter(term_keys(_telling(words)))
    terms = {key: 1 + math.log(count) for key, count in itertools.islice(counts.items(), _MOST_TERMS)}
    return Query(
        text=text,
        title=title,
        is_short=is_short,
        terms=terms,
        title_terms=frozenset(term_keys(_telling(words_of(title)))),
        phrases=_phrases(words),
        quotes=_quotes(text),
        mentions=_mentions(text, len(title)),
        places=places_in(text),
        frames=frames_in(text),
        asking=asking(title) if is_short else 0.0,
        wanted_role=wanted_role(title) if is_short else Role.SOURCE,
        wants_callers=is_short and wants_callers(title),
        warnings=warnings,
    )


def _readable(text: str) -> tuple[str, tuple[str, ...]]:
    """Of a long log, its start, its errors and its end, with errors and end first: only so many terms are kept."""
    if len(text) <= _READ_CHARACTERS:
        return text, ()
    title, *lines = dict.fromkeys(line[:_LONGEST_LINE] for line in text.split("\n"))
    third = _READ_CHARACTERS // 3
    errors, rest = "\n".join(filter(_ALARMING.search, lines)), "\n".join(lines)
    parts = [title, errors[-third:], rest[-third // 8 :], rest[:third], rest[-third:]]
    return "\n".join(parts), ("the query is very long, so only its start, its end and its last errors were read.",)


def _telling(words: list[str]) -> list[str]:
    return [word for word in words if word.lower() not in STOP_WORDS] or words


def _phrases(words: list[str]) -> tuple[int, ...]:
    parts = [parts_of(word) if word.lower() not in STOP_WORDS else [] for word in words[: 2 * _MOST_TERMS]]
    joined = dict.fromkeys(left[-1] + right[0] for left, right in itertools.pairwise(parts) if left and right)
    return tuple(dict.fromkeys(key_of(stem_of(pair)) for pair in joined))


def _quotes(text: str) -> tuple[tuple[int, ...], ...]:
    quotes = (tuple(dict.fromkeys(term_keys(words_of(match[2])))) for match in _QUOTE.finditer(text))
    return tuple(dict.fromkeys(quote for quote in quotes if len(quote) > 2))[:_MOST_QUOTES]


def _mentions(text: str, title_length: int) -> tuple[Mention, ...]:
    sightings: dict[tuple[str, str], list[tuple[bool, bool, bool]]] = {}
    for match in _CHAIN.finditer(text):
        opening, chain, closing = match.groups()
        names = _LINK.split(chain)
        as_code = bool(opening or closing or len(names) > 1 or _SPELLED_AS_CODE.search(chain) or chain == text)
        if as_code or chain.lower() not in STOP_WORDS:
            for at, (owner, name) in enumerate(itertools.pairwise(["", *names]), 1):
                sighting = as_code, at < len(names), match.start() < title_length
                sightings.setdefault((name, owner), []).append(sighting)
    mentions = []
    for (name, owner), seen in sightings.items():
        ever_as_code, as_owner, in_title = zip(*seen, strict=True)
        mentions.append(Mention(name, owner, any(ever_as_code), all(as_owner), any(in_title), len(seen)))
    mentions.sort(key=lambda mention: (not mention.in_title, not mention.as_code))
    return tuple(mentions[:_MOST_MENTIONS])

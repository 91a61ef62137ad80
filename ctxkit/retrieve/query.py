"""Analyse a query, which may be a question, a symbol, a bug report or a pasted log."""

import itertools
import math
import re
from collections import Counter
from dataclasses import dataclass

from ctxkit.retrieve.stack_traces import Frame, PathMention, frames_in, places_in
from ctxkit_indexers.errors import UsageError
from ctxkit_indexers.notices import warn
from ctxkit_indexers.source import Role
from ctxkit_indexers.views import key_of, parts_of, stem_of, term_keys, words_of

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
_ERROR_LINE = re.compile(r"(?i:error|exception|fail|panic|fatal|assert)|File \"|\bat \S|:\d+:in ")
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


@dataclass(frozen=True, slots=True)
class Query:
    text: str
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
    places: tuple[PathMention, ...]
    frames: tuple[Frame, ...]
    question_weight: float
    """From 0, for a change to make, to 1, for a question about the code."""
    wanted_role: Role
    wants_callers: bool


def analyse(text: str) -> Query:
    if not isinstance(text, str) or not text.strip():
        raise UsageError("the query is empty or not text. Ask a question, name a symbol or paste an error.")
    if len(text) > MOST_CHARACTERS:
        raise UsageError(
            f"the query has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. Paste the part that failed."
        )
    text = _readable(text.replace("\r\n", "\n").strip())
    text = _COMMENT.sub("", text).strip() or text  # Issue templates keep their instructions in comments.
    title = text.partition("\n")[0][:_TITLE_CHARACTERS]
    words = words_of(text)
    is_short = len(words) <= _SHORT_WORDS and text.count("\n") < 2
    counts = Counter(term_keys(_keywords(words)))
    terms = {key: 1 + math.log(count) for key, count in itertools.islice(counts.items(), _MOST_TERMS)}
    return Query(
        text=text,
        is_short=is_short,
        terms=terms,
        title_terms=frozenset(term_keys(_keywords(words_of(title)))),
        phrases=_phrases(words),
        quotes=_quotes(text),
        mentions=_mentions(text, len(title)),
        places=places_in(text),
        frames=frames_in(text),
        question_weight=_question_weight(title) if is_short else 0.0,
        wanted_role=_wanted_role(title) if is_short else Role.SOURCE,
        wants_callers=is_short and _wants_callers(title),
    )


def _readable(text: str) -> str:
    """Shorten a long log to its start, errors and end. The last two go first, because later terms are dropped."""
    if len(text) <= _READ_CHARACTERS:
        return text
    title, *lines = dict.fromkeys(line[:_LONGEST_LINE] for line in text.split("\n"))
    third = _READ_CHARACTERS // 3
    errors, rest = "\n".join(filter(_ERROR_LINE.search, lines)), "\n".join(lines)
    parts = [title, errors[-third:], rest[-third // 8 :], rest[:third], rest[-third:]]
    warn("query", "the query is very long, so only its start, its end and its last errors were read.")
    return "\n".join(parts)


def _keywords(words: list[str]) -> list[str]:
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
        mentions.append(Mention(name, owner, any(ever_as_code), all(as_owner), any(in_title)))
    mentions.sort(key=lambda mention: (not mention.in_title, not mention.as_code))
    return tuple(mentions[:_MOST_MENTIONS])


# The rest tells what a short query asks for: tests, docs, callers, or an answer rather than a change.

_REQUEST_START = r"^\W*(?:(?:please|show|find|list|give|get|me|all|the|any|existing|unit|integration)\s+)*"
_QUESTION_START = (
    r"\b(?:which|what|where\s+(?:is|are)|is\s+there|are\s+there)\s+(?:(?:the|an?|any|unit|integration)\s+)*"
)


def _asks_for(nouns: str, *other_ways: str) -> re.Pattern[str]:
    """The noun must be what is asked for: "tests for Cart" wants tests, and "tests crash the runner" does not."""
    about = r"(?:for|of|on|about|that|which|where|covering|using|showing)\b"
    verbs = r"(?:cover|check|exercise|verif|say|explain|describ|show|set)"
    as_question = rf"{_QUESTION_START}(?:{nouns})(?:\s+(?:{about}|{verbs})|\W*$)"
    ways = [
        rf"{_REQUEST_START}(?:{nouns})(?:\s+{about}|:)",
        as_question,
        rf"^(?:\S+\s+){{0,3}}(?:{nouns})\W*$",
        *other_ways,
    ]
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


def _question_weight(title: str) -> float:
    """1 for a question or a look-up, 0 for a change to make. "Why ...?" asks about a fault, so it gets a half."""
    if re.search(r"\bwhy\b", title, re.IGNORECASE):
        return 0.5
    is_lookup = len(title.split()) <= _MOST_WORDS_OF_A_LOOKUP or _wanted_role(title) != Role.SOURCE
    return float(is_lookup or _wants_callers(title) or bool(_QUESTION.search(title)))


def _wanted_role(title: str) -> Role:
    return next((role for role, pattern in _ROLES.items() if pattern.search(title)), Role.SOURCE)


def _wants_callers(title: str) -> bool:
    return bool(_CALLERS.search(title))

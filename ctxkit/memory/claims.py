"""Read a sentence as a claim: what it is about, where it holds, and what it says. The grammar is English."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import Stemmer

from ctxkit.memory.quantities import Quantity, quantities_in
from ctxkit.memory.wording import FILLERS, words_in


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _stems(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(Stemmer.Stemmer("english").stemWords(list(words)))  # A stemmer belongs to one thread.


_BE = _set("is are was were be been am")
_AUXILIARIES = _BE | _set("do does did has have had will would shall should must can may")
_NEGATIONS = _set("not no never none nothing neither nobody without nicht kein keine pas nunca не 不 没")
_CONDITIONS = _set("for when if unless while during")
_PREPOSITIONS = _CONDITIONS | _set("of to in on at by with as from into over under via through per before after")
_FUNCTION_WORDS = (FILLERS | _AUXILIARIES | _NEGATIONS | _PREPOSITIONS) | _set(
    "a we i you they it its our my their this these those there and or but now still always longer anymore any all "
    "each every only also too s out up than"
)
_REFUSING = frozenset(
    _stems(_set("avoid stop disabled forbid forbidden banned prohibited disallowed deprecated off optional dislike"))
)
"""These deny as `not` does."""
_CHANGING = frozenset(_stems(_set("move switch migrate change rename replace upgrade downgrade become became")))
_LINKING = _CHANGING | frozenset(
    _stems(
        _set(
            "use run ran keep kept store save live stay go get take need require prefer like want choose chose "
            "set turn make made happen allow permit enable ok okay fine"
        )
    )
)
"""These join a subject to its value, or allow it, and say little else. So one can stand for another."""
_LISTING = frozenset(_stems(_set("support include contain accept offer provide depend import call handle own")))
"""These can have many objects at once."""
_OURSELVES = _set("team project repo repository codebase")
_SCOPES = (
    {"prod": "production", "dev": "development", "locally": "local"}
    | {name: name for name in _set("production staging development local ci sandbox qa preview")}
    | {"least": "minimum", "min": "minimum", "minimum": "minimum", "most": "maximum", "max": "maximum"}
    | {"maximum": "maximum"}
)

_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|[\n。]")
_REJECTED = re.compile(
    r"(?:, not|\b(?:and|but) not|\binstead of|\brather than) ([^,]{1,60})"
    r"|\bfrom ([^,]{1,60}?)(?= to )|(?<=replaced) ([^,]{1,60}?)(?= with )",
    re.IGNORECASE,
)
_OPENING = re.compile(r"(?:on|in|for|when|if|during) ([^,]{1,60}), ", re.IGNORECASE)
_NAME = re.compile(r"(?<= )[A-Z][\w+#-]*")
_PARTICLE = re.compile(r"(?<=\w{4})(?:out|up)$")
"""Without it, "timeout" is the same as "time out"."""
_MOST_SENTENCES = 40
_MOST_CHARACTERS = 400


@dataclass(frozen=True, slots=True)
class Claim:
    """Its words are stems."""

    words: tuple[str, ...]
    """All that carry meaning, in order."""
    subject: frozenset[str]
    """Empty in a command, and where the subject is we or the project."""
    verb: str
    """Empty if it only links the subject to a value."""
    slots: frozenset[tuple[str, str]]
    """Each word after the subject, with the last preposition before it."""
    scopes: frozenset[str]
    """The environments and bounds that it names."""
    condition: frozenset[str]
    rejected: frozenset[str]
    """What it names in order to turn down, as in "instead of X"."""
    names: frozenset[str]
    quantities: frozenset[Quantity]
    negated: bool
    tells_of_change: bool
    is_one_of_many: bool
    """Another value would add to this one, and not replace it."""


def claims_in(text: str) -> list[Claim]:
    sentences = [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]
    return [_claim(sentence[:_MOST_CHARACTERS]) for sentence in sentences[:_MOST_SENTENCES]]


def keywords(text: str) -> list[str]:
    return list(dict.fromkeys(word for word in re.findall(r"[^\W_]+", text.lower()) if word not in _FUNCTION_WORDS))


def _claim(sentence: str) -> Claim:
    names, rejected, condition = _NAME.findall(sentence), list[str](), list[str]()
    tells_of_change = "now" in (words := _words(sentence)) or not _CHANGING.isdisjoint(_stems(words))
    scopes = frozenset(_SCOPES[word] for word in words if word in _SCOPES)
    for found in _REJECTED.finditer(sentence):
        if tells_of_change or not found[2]:  # Without a change, "from" tells where a thing comes from.
            rejected += _words(found[1] or found[2] or found[3])
            sentence = sentence.replace(found[0], " ")
    if opening := _OPENING.match(sentence):
        condition, sentence = _words(opening[1]), sentence[opening.end() :]
    words = _words(sentence)
    end, verb_at = _subject_end_and_verb(words, has_article=sentence.lower().startswith(("the ", "a ", "our ")))
    subject, verb = [word for word in words[:end] if word not in _AUXILIARIES], _stems(words[verb_at : verb_at + 1])
    # A number in the subject names it, as in "API v2".
    quantities, said = quantities_in(words[end:])
    at = next((at for at, word in enumerate(said) if word in _CONDITIONS), len(said))
    condition += said[at:]
    subject = [] if _OURSELVES.issuperset(_content(subject)) else subject
    return Claim(
        words=_meaning(subject, linking=True) + _meaning(said),
        subject=frozenset(_meaning(subject, linking=True)),
        verb="".join(_meaning(words[verb_at : verb_at + 1])),
        slots=frozenset(_slots(said)),
        scopes=scopes,
        condition=frozenset(_meaning(condition)),
        rejected=frozenset(_meaning(rejected)),
        names=frozenset(_meaning(map(str.lower, names))),
        quantities=quantities,
        negated=not (_NEGATIONS.isdisjoint(words) and _REFUSING.isdisjoint(_stems(words[end:]))),
        tells_of_change=tells_of_change,
        is_one_of_many=(not _LISTING.isdisjoint(verb) and _BE.isdisjoint(words[:verb_at]))
        or not {"also", "too"}.isdisjoint(words)
        or (not subject and not {"before", "after"}.isdisjoint(words)),  # One step of a routine.
    )


def _subject_end_and_verb(words: Sequence[str], has_article: bool) -> tuple[int, int]:
    """Two positions. Nothing here knows parts of speech, so the verb is found by auxiliaries and endings."""
    if not words or words[0] in ("we", "i", "you", "never", "always"):
        return 0, next((at for at, word in enumerate(words) if word not in _FUNCTION_WORDS), len(words))
    for at, word in enumerate(words):
        if word in ("when", "if", "because", "which", "before", "after"):
            break
        if word in _AUXILIARIES:
            following = next((n for n in range(at, len(words)) if words[n] not in _FUNCTION_WORDS), len(words))
            takes_verb = word not in _BE | {"has", "have", "had"} and "be" not in words[at:following]
            is_passive = following < len(words) - 1 and words[following].endswith(("ed", "en", "ilt", "ent"))
            return at, following if takes_verb or is_passive else len(words)
    stems = _stems(words)
    if stems[0] in _LINKING | _REFUSING and not has_article:
        return 0, 0
    for at, word in enumerate(words[1:], 1):
        if word in _PREPOSITIONS - {"of"}:
            break
        is_inflected = re.search(r"[^sui]s$|ed$", word) and stems[min(at + 1, len(words) - 1)] not in _LINKING
        after_plural = re.search(r"[^sui]s$", words[at - 1]) or words[at - 1] == "now"
        if word not in _FUNCTION_WORDS and (stems[at] in _LINKING or is_inflected or after_plural):
            return at, at
    return (1, len(words)) if has_article else (0, 0)


def _slots(words: Iterable[str]) -> Iterator[tuple[str, str]]:
    preposition = ""
    for word in words:
        preposition = word if word in _PREPOSITIONS else preposition
        yield from ((preposition, stem) for stem in _meaning([word]))


def _words(text: str) -> list[str]:
    return [word.lower() for word in words_in(text) if any(map(str.isalnum, word)) or word == "%"]


def _content(words: Iterable[str]) -> list[str]:
    return [word for word in words if word not in _FUNCTION_WORDS]


def _meaning(words: Iterable[str], *, linking: bool = False) -> tuple[str, ...]:
    """`linking` keeps the linking verbs, which in a subject are nouns: "the session store"."""
    stems = _stems(_SCOPES.get(word, word) for word in _content(words))
    return tuple(_PARTICLE.sub("", stem) for stem in stems if linking or stem not in _LINKING | _REFUSING)

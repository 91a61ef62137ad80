"""Compare two texts by their words: whether they say the same, and whether they seem to disagree."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass

import Stemmer

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Scripts without spaces are compared letter by letter.
_TOKEN = re.compile(rf"[{_UNSPACED}]|-{{0,2}}\.?[^\W{_UNSPACED}]+(?:[.,:/-][^\W{_UNSPACED}]+)*|\S")
_PROSE_PUNCTUATION = re.compile(r"(?<=[\w)`\"'])[.,;:!](?=\s|$)|[`\"“”。，]")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|[\n。]")
_SHORT_FORMS = (
    (re.compile(r"\bcan(?:not|['’]t)\b", re.IGNORECASE), "can not"),
    (re.compile(r"\bwon['’]t\b", re.IGNORECASE), "will not"),
    (re.compile(r"n['’]t\b", re.IGNORECASE), " not"),
    (re.compile(r"^(?:(?:please )?(?:note|remember)(?: that|:)|fyi[:,]?|an?(?= [a-z]{3})) ", re.IGNORECASE), ""),
)
_FILLERS = frozenset(["the", "an", "that", "please", "really", "actually", "basically", "currently"])
_NEGATIONS = frozenset(
    re.findall(r"\w+", "not no never none nothing neither without avoid stopped nicht kein keine pas nunca не 不 没")
)
_NUMBER_WORDS = frozenset(
    re.findall(r"\w+", "zero one two three four five six seven eight nine ten twelve once twice hundred thousand")
)
_STOP_WORDS = _FILLERS | frozenset(
    re.findall(
        r"\w+",
        "a is are was were be been am do does did has have had will would should must can may we i you they it its our "
        "this these of to in at by for with as and or now still always longer anymore any also s",
    )
)
_MOST_SENTENCES = 40
_SHARED = 0.66
"""The share of the shorter statement's words that the other must have, for the two to be about one thing."""
_MOST_REPLACED = 2


def gist(text: str) -> bytes:
    """Equal for texts that differ only in spacing, punctuation, capitals, contractions and filler words.

    Every other word and symbol counts, in its order: one of them is all that parts a fact from its opposite.
    """
    words = [word for word in _words(text) if word not in _FILLERS]
    return hashlib.sha256(" ".join(words).encode()).digest()[:16]


@dataclass(frozen=True, slots=True)
class Claim:
    stems: tuple[str, ...]
    numbers: tuple[str, ...]
    negated: bool


def claims(text: str) -> list[Claim]:
    stemmer, found = Stemmer.Stemmer("english"), []
    for sentence in [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()][:_MOST_SENTENCES]:
        words = [word.lower() for word in _words(sentence) if any(map(str.isalnum, word))]
        numbers = tuple(word for word in words if word in _NUMBER_WORDS or re.match(r"[-.v]*\d", word))
        set_aside = _STOP_WORDS.union(_NEGATIONS, numbers)
        others = [word for word in words if word not in set_aside]
        found.append(Claim(tuple(stemmer.stemWords(others)), numbers, any(word in _NEGATIONS for word in words)))
    return found


def disagree(ours: list[Claim], theirs: list[Claim]) -> bool:
    """Statements that both texts make are set aside, lest a text disagree with its own copy."""
    shared = set(ours) & set(theirs)
    return any(_opposed(one, other) for one in set(ours) - shared for other in set(theirs) - shared)


def keywords(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+", text.lower())
    return list(dict.fromkeys(word for word in words if word not in _STOP_WORDS and word not in _NEGATIONS))


def _opposed(one: Claim, other: Claim) -> bool:
    ours, theirs = set(one.stems), set(other.stems)
    shared, fewest = len(ours & theirs), min(len(ours), len(theirs))
    if not shared or (shared == 1 and max(len(ours), len(theirs)) > 2):
        return False
    if one.negated != other.negated or (one.numbers and other.numbers and one.numbers != other.numbers):
        return shared >= _SHARED * fewest
    if ours == theirs:
        return _swapped(one.stems, other.stems)
    replaced = sorted([len(ours - theirs), len(theirs - ours)])
    return not one.negated and 0 < replaced[0] <= min(shared, _MOST_REPLACED) and replaced[1] <= shared + 1


def _swapped(ours: tuple[str, ...], theirs: tuple[str, ...]) -> bool:
    """As in "tabs over spaces" and "spaces over tabs"."""
    return len(ours) == len(theirs) > 2 and sum(a != b for a, b in zip(ours, theirs, strict=True)) == 2


def _words(text: str) -> list[str]:
    text = " ".join(unicodedata.normalize("NFC", text).split())
    for pattern, long_form in _SHORT_FORMS:
        text = pattern.sub(long_form, text)
    tokens = _TOKEN.findall(_PROSE_PUNCTUATION.sub(" ", text))
    # Only a word's opening capital is prose: -r is not -R, and Mb is not MB.
    return [token.lower() if token.isalpha() and token[1:].islower() else token for token in tokens]

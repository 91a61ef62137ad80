"""Split a text into words, and tell whether two texts have the same ones."""

import hashlib
import re
import unicodedata

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Scripts without spaces are compared letter by letter.
_TOKEN = re.compile(rf"[{_UNSPACED}]|-{{0,2}}\.?[^\W{_UNSPACED}]+(?:[.,:/-][^\W{_UNSPACED}]+)*|\S")
_PROSE_PUNCTUATION = re.compile(r"(?<=[\w)`\"'])[.,;:!](?=\s|$)|[`\"“”。，]")
_SHORT_FORMS = (
    (re.compile(r"\bcan(?:not|['’]t)\b", re.IGNORECASE), "can not"),
    (re.compile(r"\bwon['’]t\b", re.IGNORECASE), "will not"),
    (re.compile(r"n['’]t\b", re.IGNORECASE), " not"),
    (re.compile(r"^(?:(?:please )?(?:note|remember)(?: that|:)|fyi[:,]?|an?(?= [a-z]{3})) ", re.IGNORECASE), ""),
)
FILLERS = frozenset(["the", "an", "that", "please", "really", "actually", "basically", "currently"])


def gist(text: str) -> bytes:
    """Equal for texts that differ only in spacing, punctuation, capitals, contractions and filler words.

    Every other word and symbol counts, in its order: one of them is all that parts a fact from its opposite.
    """
    words = [word for word in words_in(text) if word not in FILLERS]
    return hashlib.sha256(" ".join(words).encode()).digest()[:16]


def words_in(text: str) -> list[str]:
    text = " ".join(unicodedata.normalize("NFC", text).split())
    for pattern, long_form in _SHORT_FORMS:
        text = pattern.sub(long_form, text)
    tokens = _TOKEN.findall(_PROSE_PUNCTUATION.sub(" ", text))
    # Only a word's opening capital is prose: -r is not -R, and Mb is not MB.
    return [token.lower() if token.isalpha() and token[1:].islower() else token for token in tokens]

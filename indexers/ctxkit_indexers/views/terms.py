"""Turn text into search terms: identifiers whole and split, stemmed, and hashed to 64-bit keys."""

import functools
import hashlib
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator

import Stemmer

_LONGEST_WORD = 80  # Longer ones are hashes and encoded data.
_MOST_REMEMBERED = 300_000
_MOST_REMEMBERED_PARTS = 20_000

_ASCII_SEPARATORS = bytes(code if chr(code).isalnum() or chr(code) == "_" else ord(" ") for code in range(256))
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, kana, Han and Hangul
_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+")
_RUN_OF_MARKS = re.compile(r"([^\w\x00-\x7f]{30})[^\w\x00-\x7f]+")  # Normalising one takes its length squared.
_STEMMER = Stemmer.Stemmer("english", 0)


def key_of(text: str) -> int:
    """A name's or term's key. Indexes hold keys alone, so they need no vocabulary."""
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), "little")


def words_of(text: str) -> list[str]:
    if text.isascii():
        return text.encode().translate(_ASCII_SEPARATORS).decode().split()  # Bytes translate quicker than text.
    if not unicodedata.is_normalized("NFC", text):
        text = unicodedata.normalize("NFC", _RUN_OF_MARKS.sub(r"\1", text))
    return _word_pattern().findall(text)


@functools.cache
def _word_pattern() -> re.Pattern[str]:
    """Compiled at its first use, since ranges this wide take long and most queries are ASCII."""
    return re.compile(rf"[{_UNSPACED}]{{1,{_LONGEST_WORD}}}|(?:[^\W{_UNSPACED}]+|[\u0900-\u0dff]+)+")


@functools.cache
def _is_unspaced(character: str) -> bool:
    return not character.isascii() and re.match(f"[{_UNSPACED}]", character) is not None


def parts_of(word: str) -> list[str]:
    """`parseHTTPDate` and `parse_http_date` both give parse, http, date."""
    return list(map(str.lower, _PART.findall(word)))


def stem_of(word: str) -> str:
    return str(_STEMMER.stemWord(word))


_stem_of_part = functools.lru_cache(_MOST_REMEMBERED_PARTS)(stem_of)
_key_of_term = functools.lru_cache(_MOST_REMEMBERED_PARTS)(key_of)


def terms_of(word: str) -> list[str]:
    """A word's parts, each adjacent pair joined, and the whole joined, so that any spelling of a name meets it."""
    if len(word) > _LONGEST_WORD:
        return []
    if _is_unspaced(word[:1]):
        return [*word, *map("".join, itertools.pairwise(word))]
    if len(word) == 1:
        return [word] if word.isupper() else []  # A capital may be a class; a small letter is a loop variable.
    if word.isalpha() and word.islower():  # Most new words are these, which have one part.
        return [stem_of(word)]
    parts = parts_of(word)
    terms = [part for part in parts if len(part) > 1]
    if len(parts) > 2:
        terms += map("".join, itertools.pairwise(parts))
    if len(parts) > 1:
        terms.append("".join(parts))
    return list(map(_stem_of_part, terms)) or ([word.lower()] if word.strip("_") else [])


class _KeysByWord(dict[str, tuple[int, ...]]):
    def __missing__(self, word: str) -> tuple[int, ...]:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        keys = self[word] = tuple(map(_key_of_term, terms_of(word)))
        return keys


_KEYS_BY_WORD = _KeysByWord()


def term_keys(words: Iterable[str]) -> Iterator[int]:
    return itertools.chain.from_iterable(map(_KEYS_BY_WORD.__getitem__, words))

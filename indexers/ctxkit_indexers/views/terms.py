"""Turn text into search terms: identifiers whole and split, stemmed, and hashed to 64-bit keys."""

import functools
import hashlib
import itertools
import re
import struct
import unicodedata
from collections.abc import Callable, Iterable

import Stemmer

_LONGEST_WORD = 80  # Longer ones are hashes and encoded data.
_MOST_REMEMBERED = 150_000

_ASCII_SEPARATORS = re.sub(rb"[^\w\x80-\xff]", b" ", bytes(range(256)))
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, kana, Han and Hangul
_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+")
_ASCII_PART = re.compile(r"[a-z]++|[A-Z][a-z]++|[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[0-9]++")  # The same, but quicker.
_RUN_OF_MARKS = re.compile(r"([^\w\x00-\x7f]{30})[^\w\x00-\x7f]+")  # Normalising one takes its length squared.
_STEMMER = Stemmer.Stemmer("english", 0)


class _Remembered(dict[str, bytes]):
    """A function's results. Looking one up takes half as long as in `lru_cache`, and that is done for every word."""

    def __init__(self, function: Callable[[str], bytes]) -> None:
        self._function = function

    def __missing__(self, text: str) -> bytes:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        result = self[text] = self._function(text)
        return result


def key_of(text: str) -> int:
    """A name's or term's key. Indexes hold keys alone, so they need no vocabulary."""
    return int.from_bytes(_packed_key(text), "little")


def _packed_key(text: str) -> bytes:
    return hashlib.blake2b(text.encode("utf-8", "replace"), digest_size=8).digest()


def words_of(text: str) -> list[str]:
    if text.isascii():
        return _split_at_ascii_separators(text)
    if not unicodedata.is_normalized("NFC", text):
        text = unicodedata.normalize("NFC", _RUN_OF_MARKS.sub(r"\1", text))
    words_in, runs = _word_pattern().findall, _split_at_ascii_separators(text)
    return [word for run in runs for word in ((run,) if run.isascii() else words_in(run))]


def _split_at_ascii_separators(text: str) -> list[str]:
    return text.encode(errors="replace").translate(_ASCII_SEPARATORS).decode().split()  # Bytes translate quickest.


@functools.cache
def _word_pattern() -> re.Pattern[str]:
    """Compiled at its first use, since ranges this wide take long and most queries are ASCII."""
    return re.compile(rf"[{_UNSPACED}]{{1,{_LONGEST_WORD}}}|(?:[^\W{_UNSPACED}]++|[\u0900-\u0dff]++)++")


@functools.cache
def _is_unspaced(character: str) -> bool:
    return re.match(f"[{_UNSPACED}]", character) is not None


def parts_of(word: str) -> list[str]:
    """`parseHTTPDate` and `parse_http_date` both give parse, http, date."""
    return list(map(str.lower, (_ASCII_PART if word.isascii() else _PART).findall(word)))


def stem_of(word: str) -> str:
    return str(_STEMMER.stemWord(word))


def terms_of(word: str) -> list[str]:
    """A word's parts, each adjacent pair joined, and the whole joined, so that any spelling of a name meets it."""
    pieces, is_stemmed = _pieces_of(word)
    return list(map(stem_of, pieces)) if is_stemmed else pieces


def _pieces_of(word: str) -> tuple[list[str], bool]:
    """A word's terms before stemming, and whether they are to be stemmed."""
    if len(word) > _LONGEST_WORD:
        return [], False
    if not word.isascii() and _is_unspaced(word[0]):
        return [*word, *map("".join, itertools.pairwise(word))], False
    if len(word) == 1:
        return [word] if word.isupper() else [], False  # A capital may be a class; a small letter is a loop variable.
    if word.isalpha() and word.islower():  # Most new words are these, which have one part.
        return [word], True
    parts = parts_of(word)
    pieces = [part for part in parts if len(part) > 1]
    if len(parts) > 2:
        pieces += map("".join, itertools.pairwise(parts))
    if len(parts) > 1:
        pieces.append("".join(parts))
    return (pieces, True) if pieces else ([word.lower()] if word.strip("_") else [], False)


def _packed_keys_of_word(word: str) -> bytes:
    pieces, is_stemmed = _pieces_of(word)
    return b"".join(map(_key_of_stem if is_stemmed else _key_of_name, pieces))


_key_of_name = _Remembered(_packed_key).__getitem__
_key_of_stem = _Remembered(lambda piece: _packed_key(_STEMMER.stemWord(piece))).__getitem__
_keys_of_word = _Remembered(_packed_keys_of_word).__getitem__


def packed_name_keys(names: Iterable[str]) -> bytes:
    """The names' keys, as little-endian 64-bit integers."""
    return b"".join(map(_key_of_name, names))


def packed_term_keys(words: Iterable[str]) -> bytes:
    """The keys of the words' terms, as little-endian 64-bit integers."""
    return b"".join(map(_keys_of_word, words))


def term_keys(words: Iterable[str]) -> tuple[int, ...]:
    packed = packed_term_keys(words)
    return struct.unpack(f"<{len(packed) // 8}Q", packed)

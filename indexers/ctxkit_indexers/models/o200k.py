"""Count o200k_base tokens without tiktoken's encoder, which takes longer to build than a command takes to pack.

The method is tiktoken's: cut the text into pieces with a pattern, then merge each piece's bytes in order of rank.
A text for which the result is not sure to be the same is left to tiktoken.
"""

import functools
import re
import unicodedata
from binascii import b2a_base64
from bisect import bisect_left
from itertools import pairwise

import numpy as np

_UPPER, _LOWER = "A-ZÀ-ÖØ-Þ", "a-zß-öø-ÿ"
_ENDING = "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_PIECE = re.compile(
    rf"[^\r\n0-9{_UPPER}{_LOWER}]?+(?:[{_LOWER}]++|[{_UPPER}]++[{_LOWER}]*+){_ENDING}"
    rf"|[0-9]{{1,3}}| ?[^\s0-9{_UPPER}{_LOWER}]++[\r\n/]*+|\s*[\r\n]+|\s+(?!\S)|\s+",
    re.ASCII,
)
"""o200k_base's pattern, for a text whose only characters beyond ASCII are these letters, punctuation and symbols."""
_OTHER_CHARACTER = re.compile(rf"[^\0-\x7f{_UPPER}{_LOWER}]")
_LINES = re.compile(r"(?:[^\n]*+\n(?![ \t]*+[^\s/]))*+[^\n]*+\n?")
"""A line, with those after it that are blank or start with a slash. Only such lines can share a piece with it."""
_LONGEST_PIECE = 200
"""Merging takes the square of a piece's length."""
_NO_RANK = 1 << 30
_HEAD = 8


def separable_parts(text: str) -> list[str]:
    """Most are one line. In any script, their counts add up to the count of the whole."""
    return _LINES.findall(text)


class _Ranks:
    """Looks tokens up in the vocabulary's own text, by their heads. A dictionary takes ten times as long to build."""

    def __init__(self, vocabulary: bytes) -> None:
        """Each line of `vocabulary` has a token in base64, a space and the token's rank, which is the line's number."""
        characters = np.frombuffer(vocabulary, np.uint8)
        starts = np.concatenate([[0], np.flatnonzero(characters[:-1] == ord("\n")) + 1])
        heads = np.ndarray(len(vocabulary) - _HEAD + 1, "<u8", vocabulary, strides=(1,))[starts]
        heads[characters[starts + 4] == ord(" ")] &= 0xFFFFFFFF  # Base64 comes in fours, so only these are shorter.
        ranks = heads.argsort()
        self._vocabulary = vocabulary
        self._starts, self._heads, self._ranks = starts.data, heads[ranks].data, ranks.data

    def of(self, token: bytes) -> int:
        written = b2a_base64(token, newline=False)
        head = int.from_bytes(written[:_HEAD], "little")
        at = bisect_left(self._heads, head)
        while at < len(self._heads) and self._heads[at] == head:
            if self._vocabulary.startswith(written + b" ", self._starts[self._ranks[at]]):
                return int(self._ranks[at])
            at += 1
        return _NO_RANK


class PieceCounts:
    """Works out a piece's tokens when it is first met."""

    def __init__(self, vocabulary: bytes) -> None:
        self._rank = functools.cache(_Ranks(vocabulary).of)
        self._count_of = functools.cache(self._tokens_in)

    def count(self, text: str) -> int | None:
        """None for a text that needs tiktoken."""
        others = () if text.isascii() else set(_OTHER_CHARACTER.findall(text))
        if any(unicodedata.category(character)[0] not in "PS" for character in others):
            return None
        pieces = _PIECE.findall(text)
        return sum(map(self._count_of, pieces)) if max(map(len, pieces), default=0) <= _LONGEST_PIECE else None

    def _tokens_in(self, piece: str) -> int:
        data = piece.encode()
        return 1 if self._rank(data) != _NO_RANK else len(self._merged(data))

    def _merged(self, data: bytes) -> list[bytes]:
        parts = [data[at : at + 1] for at in range(len(data))]
        ranks = [self._rank(left + right) for left, right in pairwise(parts)]
        while (lowest := min(ranks, default=_NO_RANK)) != _NO_RANK:
            at = ranks.index(lowest)
            del ranks[at]
            parts[at] += parts.pop(at + 1)
            for pair in range(max(at - 1, 0), min(at + 1, len(ranks))):
                ranks[pair] = self._rank(parts[pair] + parts[pair + 1])
        return parts

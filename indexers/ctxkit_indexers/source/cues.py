"""Find where any of many short words may start, in one pass. Python's regexes would need a pass for each word."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

_WIDTH = 4
_BITS = 18
_MULTIPLIER = np.uint32(0x9E3779B1)  # Fibonacci hashing.
_STEP = 1 << 15  # The arrays of one step stay in the processor's cache.


class Cues:
    """Words of three or more ASCII characters. Only the first four are compared, so the caller checks the rest."""

    def __init__(self, words: Iterable[str]) -> None:
        self._words: dict[str, list[str]] = {}
        for word in dict.fromkeys(words):
            for head in [word[:_WIDTH]] if len(word) >= _WIDTH else (word + chr(code) for code in range(9, 127)):
                self._words.setdefault(head, []).append(word)
        self._is_head = np.zeros(1 << _BITS, bool)
        self._is_head[_hashes(np.frombuffer("".join(self._words).encode(), "<u4"))] = True

    def find(self, text: str) -> dict[str, list[int]]:
        """The offsets of each word in an ASCII text."""
        text += "\n"
        heads = np.ndarray(max(len(text) - _WIDTH + 1, 0), "<u4", text.encode(), strides=(1,))
        found = defaultdict(list)
        for start in range(0, len(heads), _STEP):
            is_head = self._is_head.take(_hashes(heads[start : start + _STEP]), mode="wrap")
            for at in (is_head.nonzero()[0] + start).tolist():
                for word in self._words.get(text[at : at + _WIDTH], ()):
                    found[word].append(at)
        return found


def _hashes(heads: NDArray[np.uint32]) -> NDArray[np.uint32]:
    hashes = heads.copy()  # Arithmetic is far quicker on an aligned copy.
    hashes *= _MULTIPLIER
    hashes >>= 32 - _BITS
    return hashes

"""Fit text into a budget by counting it whole, since the tokens of a text are not the sum of its parts' tokens."""

from collections.abc import Callable
from dataclasses import replace

from ctxkit.records import Pack


def most_that_fit(least: int, most: int, fits: Callable[[int], bool]) -> int | None:
    """The largest size from `least` to `most` that fits, or None if none does.

    A size is a number of rows, characters or anything else whose text grows with it. Counts do not always rise with
    size, so `bisect` will not do: the result here is always a size that was tried. `most` is tried first, as it is
    the usual answer.
    """
    best, size = None, most
    while least <= most:
        if fits(size):
            best, least = size, size + 1
        else:
            most = size - 1
        size = (least + most) // 2
    return best


def pack_with_addition(
    budget: int, pack_within: Callable[[int], Pack], with_addition: Callable[[Pack], str], count: Callable[[str], int]
) -> Pack:
    """A pack that shares its budget with more text, such as memories. It is made smaller until both fit.

    `with_addition` gives the whole text for a pack. It must fit the budget when the pack is empty.
    """
    room = budget
    while True:
        pack = pack_within(room)
        text = with_addition(pack)
        tokens = pack.tokens if text == pack.text else count(text)
        if tokens <= budget:
            return replace(pack, text=text, tokens=tokens, budget=budget)
        room = max(min(room, pack.tokens) - (tokens - budget), 0)

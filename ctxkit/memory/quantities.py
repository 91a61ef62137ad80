"""Read the numbers in a sentence with their units, so that 60 seconds equals a minute."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

_DAY = 86_400
_SIZES: dict[str, dict[str, float]] = {
    "time": {
        "ms millisecond": 0.001,
        "s sec second": 1,
        "min minute": 60,
        "h hr hour": 3600,
        "d day night": _DAY,
        "week": 7 * _DAY,
        "month": 30 * _DAY,
        "year": 360 * _DAY,  # Twelve months.
    },
    "size": {"byte": 1, "kb kib kilobyte": 2**10, "mb mib megabyte": 2**20, "gb gib gigabyte": 2**30, "tb": 2**40},
    "share": {"% percent": 1},
}
_UNITS = {
    name: (measure, size)
    for measure, sizes in _SIZES.items()
    for names, size in sizes.items()
    for name in names.split()
}
_PERIODS = {"hourly": "hour", "daily": "day", "nightly": "day", "weekly": "week", "monthly": "month", "yearly": "year"}
_SPELLED = {
    word: str(number)
    for number, word in enumerate(re.findall(r"\w+", "zero one two three four five six seven eight nine ten eleven"))
} | {"twelve": "12", "twenty": "20", "thirty": "30", "sixty": "60", "hundred": "100", "once": "1", "twice": "2"}
_NUMBER = re.compile(r"v?(-?\.?\d[\d.,:/-]*)([a-z]*)")
_THOUSANDS = re.compile(r",(?=\d{3}\b)")


@dataclass(frozen=True, slots=True)
class Quantity:
    measure: str
    """Empty for a count, a version, a date or any other bare number."""
    value: str


def quantities_in(words: Sequence[str]) -> tuple[frozenset[Quantity], list[str]]:
    """The quantities among some lower-case words, and the other words."""
    found, others, at = set(), [], 0
    while at < len(words):
        word, at = words[at], at + 1
        number = _NUMBER.fullmatch(_SPELLED.get(word, word))
        amount, suffix = (_THOUSANDS.sub("", number[1]), number[2]) if number else ("1", "")
        unit = _unit(words[at]) if number and not suffix and at < len(words) else None
        if unit:
            at += 1
        else:  # A unit that stands alone, as in "every hour", is one of it.
            unit = _unit(suffix) if number else _unit(_PERIODS.get(word, word)) if len(word) > 3 else None
        if unit and re.fullmatch(r"-?\d*\.?\d+", amount):
            found.add(Quantity(unit[0], f"{float(amount) * unit[1]:.9g}"))
        elif number:
            found.add(Quantity("", amount + suffix))
        else:
            others.append(word)
    return frozenset(found), others


def differ(ours: Collection[Quantity], theirs: Collection[Quantity]) -> bool:
    """Whether each side has a value of one measure that the other lacks."""
    return not _unmatched(ours, theirs).isdisjoint(_unmatched(theirs, ours))


def _unmatched(ours: Collection[Quantity], theirs: Collection[Quantity]) -> set[str]:
    return {one.measure for one in ours if not any(_agree(one, other) for other in theirs)}


def _agree(one: Quantity, other: Quantity) -> bool:
    """Version 3.11 agrees with 3.11.2, which only says more."""
    short, long = sorted([one.value, other.value], key=len)
    return one == other or (long.count(".") > 1 and long.startswith(f"{short}."))


def _unit(word: str) -> tuple[str, float] | None:
    return _UNITS.get(word) or _UNITS.get(word.removesuffix("s"))

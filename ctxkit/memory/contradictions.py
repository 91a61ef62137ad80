"""Tell whether two texts contradict each other: they speak of one thing, and give it different values."""

import itertools
from collections.abc import Iterator, Sequence

from ctxkit.memory import quantities
from ctxkit.memory.claims import Claim

_MOST_REPLACED = 3


def contradict(ours: Sequence[Claim], theirs: Sequence[Claim]) -> bool:
    return any(_opposed(one, other) for one, other in _comparable(ours, theirs))


def could_contradict(ours: Sequence[Claim], theirs: Sequence[Claim]) -> bool:
    """False if the two are plainly about different things, which a model of inference often takes for a conflict."""
    return any(
        not (one.is_one_of_many and other.is_one_of_many) or _opposed(one, other)
        for one, other in _comparable(ours, theirs)
    )


def _comparable(ours: Sequence[Claim], theirs: Sequence[Claim]) -> Iterator[tuple[Claim, Claim]]:
    """Claims that both texts make are set aside, lest a text disagree with its own copy."""
    shared = set(ours) & set(theirs)
    return (pair for pair in itertools.product(set(ours) - shared, set(theirs) - shared) if not _parallel(*pair))


def _parallel(one: Claim, other: Claim) -> bool:
    """Whether they hold in different places, or of different things."""
    ours, theirs = _own(one, other), _own(other, one)
    return bool(
        (one.scopes - other.scopes and other.scopes - one.scopes)
        or (one.condition - other.condition - {*other.words} and other.condition - one.condition - {*one.words})
        or (one.subject & ours and other.subject & theirs)
        or (one.subject and other.subject and (one.subject <= ours or other.subject <= theirs))
    )


def _opposed(one: Claim, other: Claim) -> bool:
    ours, theirs = _own(one, other), _own(other, one)
    shared = len(set(one.words) - ours)
    numbers_differ = quantities.differ(one.quantities, other.quantities)
    if one.negated != other.negated:
        denied, affirmed = (ours, theirs) if one.negated else (theirs, ours)
        says_another_thing = (other if one.negated else one).verb in affirmed
        is_covered = not denied or (not affirmed and shared > 1)
        return bool(shared) and is_covered and not numbers_differ and not says_another_thing
    if one.negated:
        return False
    if _turns_down(one, other) or _turns_down(other, one):
        return True
    if numbers_differ:
        named_apart = ours & one.names and theirs & other.names
        return bool(shared) and min(len(ours), len(theirs)) <= min(shared, 1) and not named_apart
    if not ours and not theirs:
        return _swapped(one, other)
    if one.is_one_of_many or other.is_one_of_many:
        return False
    return _alternatives(one, other, shared)


def _turns_down(one: Claim, other: Claim) -> bool:
    rejected, values = one.rejected - {*one.words}, {*other.words}
    return bool(rejected) and rejected <= values and (values == rejected or not values.isdisjoint(one.words))


def _alternatives(one: Claim, other: Claim, shared: int) -> bool:
    """Whether they fill one slot with different values."""
    ours, theirs = _own(one, other), _own(other, one)
    verbs_differ = one.verb in ours and other.verb in theirs
    ours, theirs = ours - one.subject - {one.verb}, theirs - other.subject - {other.verb}
    if not ours or not theirs or min(len(ours), len(theirs)) > _MOST_REPLACED:
        return False
    if not shared:  # As in "Use tabs" and "Use spaces".
        return len(one.words) == len(other.words) == 1 and not (one.subject or other.subject)
    slots = {slot for slot, word in one.slots if word in ours} & {slot for slot, word in other.slots if word in theirs}
    both_named = ours & one.names and theirs & other.names
    if one.tells_of_change or other.tells_of_change:
        return True
    return bool(slots - {""} and both_named if verbs_differ else slots or both_named)


def _own(one: Claim, other: Claim) -> set[str]:
    return {*one.words} - {*other.words}


def _swapped(one: Claim, other: Claim) -> bool:
    """As in "tabs over spaces" and "spaces over tabs"."""
    same_frame = len(one.words) == len(other.words) and (one.subject == other.subject or one.verb)
    return bool(same_frame) and sum(a != b for a, b in zip(one.words, other.words, strict=True)) == 2

"""The order in which the packer tries bodies and signatures.

Each unit is absent, a signature or a body: a multiple-choice knapsack. Taking steps in order of value for each token
solves its linear relaxation, and pieces are small beside a budget, so little is lost.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np
from msgspec import Struct

from ctxkit.config.settings import Form
from ctxkit.rank.ranking import Ranking
from ctxkit.retrieve.graph import callees_of
from ctxkit_indexers.arrays import Floats, Ints
from ctxkit_indexers.chunking import Kind
from ctxkit_indexers.store import Snapshot

OVERHEAD = 60
"""Tokens added to each piece's price: its frame, and the attention that one more fragment asks of the reader."""
_SIGNATURE_WORTH = 0.08
"""The share of a unit's value that its signature has: it tells an agent where to read on."""
_SUPPORT_WORTH = 0.05
"""The share of a body's value that goes to the signature of each thing that it uses."""
_SUPPORTED = 3
_LEAST_CONFIDENCE = 0.3
_WITH_COMMENTS = 5
"""So many of the best units keep the comments above them. Those of the others would take a tenth of a pack."""
_LONG_COMMENT = 3
"""Lines. Leaving out fewer saves no more than the marker of the gap costs."""
_NOISE = (2e-5, 2e-4)
"""A unit this much less likely than the best is not worth its tokens: for a change, and for a question."""
_ENOUGH = 8e-6
"""The least share of all chances, for each token, that a question's pack pays for. See docs/results.md."""
_USUAL_BUDGET = 8000
"""A larger budget says that tokens are cheap, and the floor falls so that packs grow about in proportion."""
_ALWAYS_SUPPORTED = 2
_SHARES_WHEN_TOO_LARGE: tuple[tuple[Form, float], ...] = (("body", 0.5), ("signature", 0.75), ("body", 0.85))
"""Of files that were asked for and do not fit: the likeliest bodies, an outline, then more bodies."""


class Offer(Struct, frozen=True):
    """One unit in one form, for the packer to take if it fits."""

    unit: int
    form: Form
    at: int
    """Its place in the ranking, or that of the body which it supports."""
    density: float = np.inf
    """Its value for each token. Infinite for what goes ahead of all else."""
    share: float = 1.0
    """It is taken only while the pack stays within this share of the budget."""
    supports: bool = False
    reason: str = ""
    """Why it is offered, if not for its place in the ranking."""
    skipped: int = 0
    """How many of a body's first lines are left out: those of a long comment above it."""


def offers_asked_for(ranking: Ranking, first: Sequence[int], budget: int) -> Iterator[Offer]:
    """The files in `first`, and then what the query names."""
    in_first = np.flatnonzero(np.isin(ranking.snapshot.units.file[ranking.units], first))
    for places in (in_first, np.arange(ranking.asked_for)):
        yield from _ahead_of_all(ranking, places, budget)


def until_answered(offers: Iterable[Offer], ranking: Ranking, budget: int) -> Iterator[Offer]:
    """Leave out what is too unlikely for its tokens to be part of a question's answer."""
    floor = _ENOUGH * ranking.chances.sum() * (_USUAL_BUDGET / max(budget, _USUAL_BUDGET)) ** 2
    # Questions often ask what the best hits call, which is cheap to show and which no word of theirs may match.
    return (offer for offer in offers if offer.density > floor or (offer.supports and offer.at < _ALWAYS_SUPPORTED))


def _ahead_of_all(ranking: Ranking, places: Ints, budget: int) -> Iterator[Offer]:
    units = ranking.units[places]
    fits = ranking.snapshot.units.tokens[units].sum() <= budget
    steps: tuple[tuple[Form, float], ...] = (("body", 1.0), ("signature", 1.0)) if fits else _SHARES_WHEN_TOO_LARGE
    for form, share in steps:
        yield from (
            Offer(unit, form, at, share=share) for unit, at in zip(units.tolist(), places.tolist(), strict=True)
        )


def offers_by_density(ranking: Ranking, forms: Collection[Form]) -> Iterator[Offer]:
    table = ranking.snapshot.units
    places = np.flatnonzero(
        ranking.chances > np.interp(ranking.question_weight, (0, 1), _NOISE) * ranking.chances.max(initial=0)
    )
    units, chances = ranking.units[places], ranking.chances[places]
    used, users, support = _support(ranking)
    skipped = _comment_lines(ranking.snapshot, units) * (places >= _WITH_COMMENTS)
    body_price = table.tokens[units] * (1 - skipped / (table.end[units] - table.start[units] + 1)) + OVERHEAD
    densities = np.concatenate(
        [
            ("body" in forms) * chances / body_price,
            ("signature" in forms) * _SIGNATURE_WORTH * chances / (table.signature_tokens[units] + OVERHEAD),
            ("signature" in forms) * support / (table.signature_tokens[used] + OVERHEAD),
        ]
    )
    offered, places = np.concatenate([units, units, used]), np.concatenate([places, places, users])
    for at in np.argsort(-densities, kind="stable")[: np.count_nonzero(densities)].tolist():
        unit, place, density = int(offered[at]), int(places[at]), float(densities[at])
        if at < len(units):
            yield Offer(unit, "body", place, density, skipped=int(skipped[at]))
        else:
            yield Offer(unit, "signature", place, density, supports=at >= 2 * len(units))


def _comment_lines(snapshot: Snapshot, units: Ints) -> Ints:
    """The length of a long doc comment that opens each unit, or else 0. What stands above one may be a decorator."""
    table = snapshot.units
    doc, signature = table.doc_start[units], table.signature_start[units]
    lines = np.minimum(doc + table.doc_lines[units], signature) - doc
    return np.where((doc == table.start[units]) & (doc < signature) & (lines >= _LONG_COMMENT), lines, 0)


def _support(ranking: Ranking) -> tuple[Ints, Ints, Floats]:
    """The functions and types that the best units use, the places of those users, and what each is worth."""
    used, users, worth = [np.empty(0, np.intp)], [np.empty(0, np.intp)], [np.empty(0)]
    for at in range(min(len(ranking), _SUPPORTED)):
        callees, confidence = callees_of(ranking.snapshot, int(ranking.units[at]))
        kept = (confidence > _LEAST_CONFIDENCE) & (ranking.snapshot.units.kind[callees] <= Kind.TYPE)
        chance = ranking.chances.max() if at < ranking.asked_for else ranking.chances[at]
        used.append(callees[kept])
        users.append(np.full(np.count_nonzero(kept), at))
        worth.append(_SUPPORT_WORTH * chance * confidence[kept])
    return np.concatenate(used), np.concatenate(users), np.concatenate(worth)

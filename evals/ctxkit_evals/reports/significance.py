"""Intervals for a rate, and paired tests between two providers."""

from collections.abc import Sequence

import numpy as np

CONFIDENCE = 0.95
SIGNIFICANCE = 0.05
RESAMPLES = 10_000


def bootstrap_interval(hits: int, tasks: int, seed: int) -> tuple[float, float]:
    """The percentile bootstrap over tasks. With no hit or no miss, Clopper and Pearson's exact interval."""
    tail = (1 - CONFIDENCE) / 2
    if hits in (0, tasks):
        # Every resample would be alike, and claim certainty from a handful of tasks.
        bound = float(tail ** (1 / tasks))
        return (bound, 1.0) if hits else (0.0, 1 - bound)
    # The hits in a resample of yes-or-no outcomes are binomial, so the order of the rows cannot matter.
    rates = np.random.default_rng(seed % 2**64).binomial(tasks, hits / tasks, RESAMPLES) / tasks
    low, high = np.quantile(rates, [tail, 1 - tail])
    return float(low), float(high)


def mcnemar(wins: int, losses: int) -> float:
    """The exact two-sided p-value, from the tasks on which only one of two providers had the facts."""
    from scipy.special import bdtr

    return 1.0 if wins == losses else min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, in the order given. It holds however the tests depend on each other."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, highest)
    return adjusted

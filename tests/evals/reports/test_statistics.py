import numpy as np
import pytest
from scipy import stats

from ctxkit_evals.reports.significance import bootstrap_interval, holm, mcnemar


@pytest.mark.parametrize(
    ("wins", "losses", "p"), [(0, 0, 1), (3, 3, 1), (1, 0, 1), (5, 0, 1 / 16), (0, 6, 1 / 32), (2, 8, 112 / 1024)]
)
def test_mcnemar_gives_the_chance_of_as_uneven_a_run_of_coin_tosses(wins, losses, p):
    assert mcnemar(wins, losses) == pytest.approx(p)


def test_mcnemar_agrees_with_the_binomial_test():
    for wins, losses in np.random.default_rng(0).integers(1, 150, (30, 2)).tolist():
        assert mcnemar(wins, losses) == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)


def test_holm_multiplies_by_the_tests_left_and_never_reorders():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.6, 0.7]) == [1, 1]
    assert holm([]) == []


@pytest.mark.parametrize(("hits", "tasks"), [(50, 100), (190, 250), (12, 200)])
def test_the_interval_is_what_resampling_the_tasks_gives(hits, tasks):
    outcomes = np.arange(tasks) < hits
    expected = stats.bootstrap([outcomes], np.mean, method="percentile", random_state=1).confidence_interval
    assert bootstrap_interval(hits, tasks, seed=0) == pytest.approx(tuple(expected), abs=1.01 / tasks)


@pytest.mark.parametrize("hits", [0, 10])
def test_a_clean_sweep_of_ten_tasks_claims_no_certainty(hits):
    assert bootstrap_interval(hits, 10, seed=0) == pytest.approx(tuple(stats.binomtest(hits, 10).proportion_ci()))


def test_the_seed_fixes_the_interval():
    first, again, other = (bootstrap_interval(40_000, 100_000, seed) for seed in (1, 1, -2))
    assert first == again != other


def test_about_95_in_100_intervals_hold_the_true_rate():
    intervals = {hits: bootstrap_interval(hits, 100, seed=0) for hits in range(101)}
    coverage = sum(stats.binom.pmf(hits, 100, 0.7) for hits, (low, high) in intervals.items() if low <= 0.7 <= high)
    assert 0.93 < coverage < 0.97

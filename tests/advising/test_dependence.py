"""The test of dependence: independent series do not pass it, however dependent they look."""

import numpy as np
import pytest

import noise
from causalmint.advising import dependence
from causalmint.advising.dependence import dependent_pairs

TABLES = 10


def tables_that_pass(kind, shape=(1, 500, 5)):
    tables = (kind(np.random.default_rng(seed), shape) for seed in range(TABLES))
    return sum(dependent_pairs(x).any() for x in tables)


@pytest.mark.parametrize("kind", noise.KINDS)
def test_independent_series_pass_in_at_most_one_table_of_ten(kind):
    assert tables_that_pass(noise.KINDS[kind]) <= 1


def test_cycles_would_pass_without_bartletts_variance(monkeypatch):
    def hidden_cycle(rng, shape):
        return noise.one_period(rng, shape) + 2 * noise.white(rng, shape)

    assert tables_that_pass(hidden_cycle, (1, 2500, 5)) <= 1
    monkeypatch.setattr(dependence, "_bartlett_variance", lambda rows: 0)
    assert tables_that_pass(hidden_cycle, (1, 2500, 5)) > 5


def test_calm_and_wild_times_that_all_share_are_no_evidence():
    def wild_together(rng, shape):
        return noise.white(rng, shape) * np.where(np.arange(500) < 50, 100, 1)[:, None]

    assert tables_that_pass(wild_together) <= 1


@pytest.mark.parametrize("kind", ["white", "walk", "heavy_tailed", "shared_gaps"])
def test_a_lagged_effect_passes_and_no_other_pair_does(kind):
    x = noise.KINDS[kind](np.random.default_rng(0), (1, 1000, 3))
    x[:, 2:, 1] += x[:, :-2, 0]
    assert np.argwhere(dependent_pairs(x)).tolist() == [[0, 1], [1, 0]]


def test_an_effect_that_is_weak_at_each_of_many_lags_needs_the_smoothing(monkeypatch):
    x = noise.white(np.random.default_rng(0), (1, 2000, 2))
    x[0, :, 1] += 0.045 * np.convolve(x[0, :, 0], np.ones(9))[:2000]
    assert dependent_pairs(x).any()
    monkeypatch.setattr(dependence, "SMOOTHING", 0)
    assert not dependent_pairs(x).any()


def test_series_that_keep_rising_would_pass_by_their_own_ranks(monkeypatch):
    monkeypatch.setattr(dependence, "SMOOTH", 0)
    assert tables_that_pass(noise.smooth, (1, 500, 12)) > 1


def test_a_few_bursts_would_hide_an_effect_without_the_clipping(monkeypatch):
    x = noise.autoregressive(np.random.default_rng(0), (1, 1000, 2))
    x[:, 1:, 1] += 0.22 * x[:, :-1, 0]
    x[0, 40::100, 0] = 50
    x[0, 90::100, 1] = -50
    assert dependent_pairs(x).any()
    monkeypatch.setattr(dependence, "UNCLIPPED", 1)
    assert not dependent_pairs(x).any()


def test_a_copy_passes_both_ways_and_a_constant_or_empty_column_in_neither():
    x = noise.white(np.random.default_rng(0), (2, 200, 4))
    x[..., 1] = x[..., 0]
    x[..., 2] = 7
    x[..., 3] = np.nan
    assert np.argwhere(dependent_pairs(x)).tolist() == [[0, 1], [1, 0]]

"""Parts and resamples keep the order of time, and never join two episodes."""

import numpy as np
import pytest

from causalmint.transfer.parts import block_resample, first_share, spread_part, step_count

SHAPES = [(1, 20_000), (3, 1900), (400, 30)]


def counting(samples, steps):
    """Each value is one more than the last, except from one sample to the next."""
    return (np.arange(steps) + 2.0 * steps * np.arange(samples)[:, None])[..., None]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_part_is_bounded_and_spread_over_the_table(shape):
    x = counting(*shape)
    part = spread_part(x, 5000)
    assert 4000 < step_count(part) <= 5000
    assert (np.diff(part, axis=1) == 1).all()
    assert len(np.unique(part)) == part.size
    assert np.ptp(part) > 0.75 * np.ptp(x)


def test_a_part_avoids_gaps_and_stretches_where_nothing_moves():
    x = counting(1, 15_000)
    thousands = np.arange(15_000) // 1000
    x[:, thousands % 3 == 0] = np.nan
    x[:, thousands % 3 == 1] = 0
    assert (np.diff(spread_part(x, 5000), axis=1) == 1).all()


@pytest.mark.parametrize("shape", SHAPES)
def test_a_resample_has_whole_blocks_and_the_size_of_the_table(shape):
    x = counting(*shape)
    resample = block_resample(x, np.random.default_rng(0), 250)
    assert step_count(resample) == pytest.approx(step_count(x), rel=0.05)
    assert (np.diff(resample, axis=1) == 1).all()
    assert len(np.unique(resample)) < 0.8 * x.size


@pytest.mark.parametrize("shape", SHAPES)
def test_a_share_has_that_many_steps(shape):
    x = counting(*shape)
    for share in (1 / 8, 1 / 4, 1 / 2):
        assert step_count(first_share(x, share)) == pytest.approx(share * step_count(x), rel=0.02)

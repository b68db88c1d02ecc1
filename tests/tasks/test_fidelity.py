"""Each measure is near its floor on a faithful copy, and far above it on a planted flaw."""

import numpy as np
import pytest
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

from causalmint.tasks.graph.fidelity import Comparison, measure_fidelity
from causalmint.tasks.graph.long_windows import measure_long_windows
from causalmint.tasks.graph.series_figures import FREQUENCY, spectra


def series(runs, steps, memory=0.8, sharing=0.7, seed=0):
    """Return three AR(1) variables of unit variance, with `sharing` as their correlation."""
    noise = np.random.default_rng(seed).normal(size=(runs, steps + 50, 4))
    shocks = np.sqrt(sharing) * noise[..., :1] + np.sqrt(1 - sharing) * noise[..., 1:]
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=1)[:, 50:]


def measured(generated):
    """Compare with real data whose coarse rounding and gaps must give nothing away."""
    real = (series(1, 5000, seed=1) * 4).round() / 4
    real[np.random.default_rng(2).random(real.shape) < 0.1] = np.nan
    with threadpool_limits(1):
        return measure_fidelity(Comparison.of(real, generated))


def test_a_faithful_generator_scores_near_zero_as_do_the_floors():
    distances = measured(series(130, 40)).distances
    assert abs(distances.pop("mmd").value) < 0.003
    for distance in distances.values():
        assert distance.value < 0.06
        assert distance.floor < 0.06 * np.sqrt(2)  # It has half the windows.


@pytest.mark.parametrize(
    ("flawed", "noticed", "unmoved"),
    [
        (series(130, 40, sharing=0), "cross_correlation", "marginal"),
        (series(130, 40, memory=0.2), "autocorrelation", "marginal"),
        (series(130, 40) + 1, "marginal", "autocorrelation"),
    ],
)
@pytest.mark.slow
def test_a_flaw_shows_in_its_own_measure(flawed, noticed, unmoved):
    fidelity = measured(flawed)
    assert fidelity.distances[noticed].value > 0.25
    assert fidelity.distances[unmoved].value < 0.06
    assert fidelity.distances["mmd"].value > 0.01
    scores = [classifier.value for classifier in fidelity.classifiers.values()]
    assert min(scores) > 0.2
    assert fidelity.distances["discriminative"].value == max(scores)


def with_cycle(x, period):
    runs, steps, _ = x.shape
    phases = np.random.default_rng(runs).random((runs, 1, 1))
    return x + 2 * np.sin(2 * np.pi * (np.arange(steps)[:, None] / period + phases))


def test_long_windows_notice_a_missing_cycle_and_nothing_in_a_faithful_copy():
    real = (with_cycle(series(1, 7400, seed=1), 16) * 4).round() / 4
    real[np.random.default_rng(2).random(real.shape) < 0.1] = np.nan
    with threadpool_limits(1):
        faithful = measure_long_windows(real, with_cycle(series(200, 32), 16))
        flawed = measure_long_windows(real, np.sqrt(3) * series(200, 32, memory=0.9))
    assert faithful.windows == 200
    assert faithful.discriminative.value < 0.08 < 0.3 < flawed.discriminative.value
    assert faithful.spectrum.value < 0.5 < 1 < flawed.spectrum.value
    assert measure_long_windows(real, series(200, 31)) is None


def test_a_spectrum_peaks_at_its_cycle_and_never_shows_one_subject():
    names = ["a", "b", "c"]
    real = with_cycle(series(30, 64, seed=1), 8)
    real[4:, :, 2] = np.nan
    generated = with_cycle(series(40, 70), 4)
    table = spectra(real, generated, names, np.arange(30), group_size=5)
    peaks = table[table["variable"] == "a"].set_index(FREQUENCY)[["real", "generated"]].idxmax()
    assert peaks.tolist() == [1 / 8, 1 / 4]
    assert table.groupby("variable")["real"].count().tolist() == [32, 32, 0]
    assert spectra(real, generated[:, :15], names, np.arange(30), group_size=5) is None


def test_no_block_is_on_both_sides_of_a_split():
    comparison = Comparison.of(series(1, 5000), series(130, 40))
    first, second = comparison.halves()
    assert not set(first.blocks) & set(second.blocks)
    folds = comparison.real.folds(3)
    assert len(set(zip(comparison.real.blocks, folds, strict=True))) == 1000 // 8

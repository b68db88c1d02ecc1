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


def spectra_by_variable(real, generated, group_size=5):
    table = spectra(real, generated, ["a", "b", "c"], np.arange(len(real)), group_size)
    return table.pivot(index=FREQUENCY, columns="variable")


def test_a_spectrum_peaks_at_its_cycle_and_is_empty_for_what_was_not_measured():
    real = with_cycle(series(100, 64, seed=1), 8)
    real[:, :, 2] = np.nan
    real[0, 10:12, 2] = [0, 1]  # This gives it a scale.
    real[0, :, :2] = np.nan
    table = spectra_by_variable(real, with_cycle(series(100, 70), 4))
    assert (table["real", "a"].idxmax(), table["generated", "a"].idxmax()) == (1 / 8, 1 / 4)
    assert table.count().tolist() == [32, 32, 0, 32, 32, 0]
    assert spectra(real, series(100, 15), ["a", "b", "c"], np.arange(100), 5) is None


def test_no_point_of_a_spectrum_is_that_of_one_subject():
    real = series(100, 64, seed=1)
    real[1:, 1:, 2] = np.nan  # Only the first subject has more than one value of c.
    real[0, :, 0] = 3 * np.cos(np.pi * np.arange(64) / 2)  # And only it has this cycle in a.
    table = spectra_by_variable(real, series(100, 64))["real"]
    assert table["c"].count() == 0
    assert np.isnan(table["a"][1 / 4])
    assert table["a"].count() > 25
    assert spectra_by_variable(real, series(100, 64), group_size=1)["real"].notna().all(axis=None)


def test_a_few_extreme_subjects_do_not_decide_a_spectrum():
    real = series(100, 64, seed=1)
    real[:20] *= 100
    table = spectra_by_variable(real, series(100, 64))
    assert (table["real"] - table["generated"]).mean(axis=None) < 15  # It would be over 30.


def test_a_spectrum_takes_shorter_windows_where_few_subjects_have_long_ones():
    real = series(104, 2000, seed=1)
    real[4:, 100:] = np.nan
    assert spectra_by_variable(real, series(100, 300))["real"].count().min() > 8


def test_no_block_is_on_both_sides_of_a_split():
    comparison = Comparison.of(series(1, 5000), series(130, 40))
    first, second = comparison.halves()
    assert not set(first.blocks) & set(second.blocks)
    folds = comparison.real.folds(3)
    assert len(set(zip(comparison.real.blocks, folds, strict=True))) == 1000 // 8

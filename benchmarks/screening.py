"""Measure how often the search for codes and outliers errs, on seeded series of many shapes."""

from collections import Counter

import click
import numpy as np
from scipy.signal import lfilter

from causalmint.tables.codes import Readings
from causalmint.tables.screening import screen

CODES = [-9999, -999, -200, -99.99, 9999]


def autoregressive(rng, steps, memory=0.9):
    """Return an autoregressive series with unit variance."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=steps))


def floods(rng, steps):
    """Return a river that rises for two steps after a storm, and then recedes."""
    storms = (rng.random(steps) < 0.02) * 20 * rng.pareto(1.1, steps)
    return 5 + lfilter([0.4, 1, 0.6], [1, -0.8], storms) + 0.2 * autoregressive(rng, steps)


def latency(rng, steps):
    """Return a steady delay with a spike, about 8 times as long, at 2% of the steps."""
    spikes = (rng.random(steps) < 0.02) * rng.lognormal(5, 1, steps)
    return 20 + 2 * rng.normal(size=steps) + spikes


SHAPES = {
    "Gaussian": lambda rng, steps: 50 + 5 * autoregressive(rng, steps),
    "Student, 3 degrees": lambda rng, steps: 10 * rng.standard_t(3, steps),
    "lognormal, sigma 1": lambda rng, steps: 100 * np.exp(autoregressive(rng, steps, 0.5)),
    "lognormal, sigma 2": lambda rng, steps: 20 * rng.lognormal(0, 2, steps),
    "Pareto, index 1.5": lambda rng, steps: 10 + 10 * rng.pareto(1.5, steps),
    "Pareto, index 1": lambda rng, steps: 10 + 10 * rng.pareto(1, steps),
    "rain": lambda rng, steps: (rng.random(steps) < 0.3) * rng.gamma(0.6, 8, steps),
    "floods": floods,
    "latency": latency,
    "capped at 500": lambda rng, steps: (
        (100 * np.exp(autoregressive(rng, steps))).round().clip(0, 500)
    ),
    "capped at 99": lambda rng, steps: (80 + 15 * autoregressive(rng, steps)).round().clip(0, 99),
    "saturation to 100": lambda rng, steps: (
        (101 - np.exp(1 + autoregressive(rng, steps) / 2)).round().clip(0, 100)
    ),
    "-1, 0 or 1": lambda rng, steps: autoregressive(rng, steps).round().clip(-1, 1),
    "off half the time": lambda rng, steps: (
        (autoregressive(rng, steps, 0.97) > 0) * (400 + 20 * autoregressive(rng, steps))
    ),
}


def find_errors(shape, steps, seed):
    """Say, for each kind of error, whether it is made on one series.

    The series is screened as it is, then with a code at 2% of its steps, and then with one reading
    that is 10 or 100 times as far from the median as its farthest.
    """
    rng = np.random.default_rng([seed, steps])
    values = shape(rng, steps).round(1)

    def screened(series):
        readings = Readings(series, np.zeros(steps, dtype=np.int64), subjects=np.arange(1))
        return screen("x", readings, declared=[], real=[])

    _, screening = screened(values)
    errors = {
        "value lost": bool(screening.outliers or screening.found_codes),
        "refused": bool(screening.ambiguous),
    }
    is_code = rng.random(steps) < 0.02
    is_gap, _ = screened(np.where(is_code, CODES[seed % len(CODES)], values))
    errors["code kept"] = not is_gap[is_code].all()

    median = np.median(values)
    position = rng.integers(steps)
    for factor in (10, 100):
        planted = values.copy()
        planted[position] = median + factor * np.abs(values - median).max()
        is_gap, _ = screened(planted)
        errors[f"{factor}x kept"] = not is_gap[position]
    return errors


@click.command()
@click.option("--seeds", default=100, help="Series of each shape and length.")
@click.option("--steps", multiple=True, type=int, default=[300, 2000, 10000])
def main(seeds, steps):
    """Print the share of series with each kind of error."""
    for name, shape in SHAPES.items():
        counts = Counter()
        for length in steps:
            for seed in range(seeds):
                counts.update(find_errors(shape, length, seed))
        shares = [f"{kind} {count / seeds / len(steps):6.1%}" for kind, count in counts.items()]
        click.echo(f"{name:20} {'   '.join(shares)}")


if __name__ == "__main__":
    main()

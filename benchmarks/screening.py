"""How often the search for codes and wild readings errs, on seeded series of many shapes."""

from collections import Counter

import click
import numpy as np
from scipy.signal import lfilter

from causalmint.tables.codes import Readings
from causalmint.tables.screening import screen

CODES = [-9999, -999, -200, -99.99, 9999]


def wandering(rng, steps, memory=0.9):
    """Return an autoregressive series with unit variance."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=steps))


def floods(rng, steps):
    """Return a river that rises for two steps after a storm, and then recedes."""
    storms = (rng.random(steps) < 0.02) * 20 * rng.pareto(1.1, steps)
    return 5 + lfilter([0.4, 1, 0.6], [1, -0.8], storms) + 0.2 * wandering(rng, steps)


def latency(rng, steps):
    """Return a steady delay with a spike, about 8 times as long, at 2% of the steps."""
    spikes = (rng.random(steps) < 0.02) * rng.lognormal(5, 1, steps)
    return 20 + 2 * rng.normal(size=steps) + spikes


SHAPES = {
    "Gaussian": lambda rng, n: 50 + 5 * wandering(rng, n),
    "Student, 3 degrees": lambda rng, n: 10 * rng.standard_t(3, n),
    "lognormal, sigma 1": lambda rng, n: 100 * np.exp(wandering(rng, n, 0.5)),
    "lognormal, sigma 2": lambda rng, n: 20 * rng.lognormal(0, 2, n),
    "Pareto, index 1.5": lambda rng, n: 10 + 10 * rng.pareto(1.5, n),
    "Pareto, index 1": lambda rng, n: 10 + 10 * rng.pareto(1, n),
    "rain": lambda rng, n: (rng.random(n) < 0.3) * rng.gamma(0.6, 8, n),
    "floods": floods,
    "latency": latency,
    "capped at 500": lambda rng, n: (100 * np.exp(wandering(rng, n))).round().clip(0, 500),
    "capped at 99": lambda rng, n: (80 + 15 * wandering(rng, n)).round().clip(0, 99),
    "saturation to 100": lambda rng, n: (
        (101 - np.exp(1 + wandering(rng, n) / 2)).round().clip(0, 100)
    ),
    "-1, 0 or 1": lambda rng, n: wandering(rng, n).round().clip(-1, 1),
    "off half the time": lambda rng, n: (
        (wandering(rng, n, 0.97) > 0) * (400 + 20 * wandering(rng, n))
    ),
}


def errors(shape, steps, seed):
    """Return, by kind of error, whether it is made on one series."""
    rng = np.random.default_rng([seed, steps])
    values = shape(rng, steps).round(1)

    def screened(series):
        episodes = np.zeros(steps, dtype=np.int64)
        return screen("x", Readings(series, episodes, subjects=np.arange(1)), [], [])

    _, sound = screened(values)
    made = {"value lost": bool(sound.wild or sound.found), "refused": bool(sound.doubts)}
    coded = rng.random(steps) < 0.02
    gaps, _ = screened(np.where(coded, CODES[seed % len(CODES)], values))
    made["code kept"] = not gaps[coded].all()
    median, place = np.median(values), rng.integers(steps)
    for times in (10, 100):
        planted = values.copy()
        planted[place] = median + times * np.abs(values - median).max()
        gaps, _ = screened(planted)
        made[f"{times}x kept"] = not gaps[place]
    return made


@click.command()
@click.option("--seeds", default=100, help="Series of each shape and length.")
@click.option("--steps", multiple=True, type=int, default=[300, 2000, 10000])
def main(seeds, steps):
    """Print the share of series with each kind of error."""
    for name, shape in SHAPES.items():
        counts = Counter()
        for length in steps:
            for seed in range(seeds):
                counts.update(errors(shape, length, seed))
        shares = [f"{kind} {count / seeds / len(steps):6.1%}" for kind, count in counts.items()]
        click.echo(f"{name:20} {'   '.join(shares)}")


if __name__ == "__main__":
    main()

"""Measure how often `add` finds a cycle, a same-step edge, a running total or a trend.

Each table is seeded, and has 5 variables of one kind. A kind either has what is looked for, and
then the share is the rule's power, or lacks it, and then it is the rate of false alarms.
"""

import click
import numpy as np
import xarray as xr
from scipy.signal import lfilter

from causalmint.generators.causaltime.draft import draft_lags
from causalmint.generators.causaltime.draft_clocks import draft_clocks
from causalmint.generators.causaltime.draft_same_step import instantaneous_share
from causalmint.tables.advice import find_concerns, find_running_totals

VARIABLES = 5
BURN_IN = 1000


def filtered(noise, *weights):
    """Return the autoregression of noise(time, variable), after a burn-in and of unit variance."""
    x = lfilter([1], [1, *(-weight for weight in weights)], noise, axis=0)[BURN_IN:]
    return x / x.std(axis=0)


def white(rng, steps):
    return rng.normal(size=(BURN_IN + steps, VARIABLES))


def autoregressive(rng, steps, memory=0.8):
    return filtered(white(rng, steps), memory)


def walk(rng, steps, drift=0.0):
    return rng.normal(drift, size=(steps, VARIABLES)).cumsum(axis=0)


def oscillator(rng, steps, radius):
    """Return an AR(2) that swings every 8 to 30 steps, and keeps no time."""
    angle = 2 * np.pi / rng.uniform(8, 30)
    return filtered(white(rng, steps), 2 * radius * np.cos(angle), -(radius**2))


def turns(rng, steps, period):
    """Return the number of cycles so far, as (time, variable), with a phase for each variable."""
    return np.arange(steps)[:, None] / period + rng.random(VARIABLES)


def sine(rng, steps, period):
    return np.sin(2 * np.pi * turns(rng, steps, period))


def harmonic(rng, steps):
    angle = 2 * np.pi * turns(rng, steps, 20)
    return np.sin(angle) + 2 * np.sin(2 * angle) + autoregressive(rng, steps)


def episodes(rng, steps, shared):
    """Return 10 episodes with a cycle of 12 steps, in one phase or each in its own."""
    phases = np.zeros(10) if shared else rng.random(10)
    waves = np.sin(2 * np.pi * (np.arange(steps) / 12 + phases[:, None]))
    return 2 * waves[..., None] + np.stack([autoregressive(rng, steps) for _ in phases])


def chain(rng, steps, within_step):
    """Return a chain of causes that act at lag 1, and with this weight within a step."""
    noise = white(rng, steps)
    x = np.zeros_like(noise)
    for column in range(VARIABLES):
        cause = x[:, column - 1]
        pushes = noise[:, column] + 0.4 * np.roll(cause, 1) + within_step * cause
        x[:, column] = lfilter([1], [1, -0.5], pushes)
    return x[BURN_IN:]


def volatile(rng, steps):
    """Return independent innovations that are volatile together."""
    return filtered(white(rng, steps) * rng.lognormal(0, 0.7, (BURN_IN + steps, 1)), 0.8)


def total(rng, steps):
    return np.exp(autoregressive(rng, steps)).cumsum(axis=0)


def with_gaps(rng, x):
    return np.where(rng.random(x.shape) < 0.2, np.nan, x)


def floods(rng, steps):
    """Return rivers that rise at once, and recede for most of the time."""
    storms = (rng.random((BURN_IN + steps, VARIABLES)) < 0.05) * np.exp(white(rng, steps))
    return filtered(storms, 0.9)


def line(steps, share):
    """Return a line that explains this share of its sum with a series of unit variance."""
    return np.linspace(-1, 1, steps)[:, None] * np.sqrt(3 * share / (1 - share))


NOTHING = {
    "AR(1), 0.8": autoregressive,
    "AR(1), 0.99": lambda rng, steps: autoregressive(rng, steps, 0.99),
    "Random walk": walk,
}
NO_CLOCK = NOTHING | {
    "Random walk and noise": lambda rng, steps: walk(rng, steps) + 3 * autoregressive(rng, steps),
    "Floods": floods,
    "AR(2), radius 0.95": lambda rng, steps: oscillator(rng, steps, 0.95),
    "AR(2), radius 0.99": lambda rng, steps: oscillator(rng, steps, 0.99),
    "Episodes in their own phases": lambda rng, steps: episodes(rng, steps, shared=False),
}
CYCLES = {
    "Sine": ([17.3], lambda rng, steps: sine(rng, steps, 17.3) + autoregressive(rng, steps)),
    "Sine on a walk": ([12], lambda rng, steps: 3 * sine(rng, steps, 12) + walk(rng, steps)),
    "On and off": (
        [15],
        lambda rng, steps: 3 * (turns(rng, steps, 15) % 1 < 0.3) + autoregressive(rng, steps),
    ),
    "Pulses": (
        [20],
        lambda rng, steps: 10 * (np.arange(steps)[:, None] % 20 == 0) + autoregressive(rng, steps),
    ),
    "Stronger harmonic": ([10, 20], harmonic),
    "Two tides": (
        [12, 12.42],
        lambda rng, steps: (
            4 * sine(rng, steps, 12.42) + 2 * sine(rng, steps, 12) + autoregressive(rng, steps)
        ),
    ),
    "Episodes in one phase": ([12], lambda rng, steps: episodes(rng, steps, shared=True)),
}
SAME_STEP = NOTHING | {
    "Volatile together": volatile,
    "Lagged chain": lambda rng, steps: chain(rng, steps, 0),
    "Chain within a step, 0.3": lambda rng, steps: chain(rng, steps, 0.3),
}
TRENDS = NOTHING | {
    "Floods": floods,
    "Total": total,
    "Total with gaps and roll-overs": lambda rng, steps: with_gaps(rng, total(rng, steps) % 50),
    "Line, 80% of the variance": lambda rng, steps: line(steps, 0.8) + autoregressive(rng, steps),
    "Walk with a drift of 0.3": lambda rng, steps: walk(rng, steps, 0.3),
}


def source(x):
    """Return x(time, variable) or x(episode, time, variable) as an hourly source."""
    x = x.reshape(-1, *x.shape[-2:])
    coords = {"variable": list("abcde"), "origin": ("episode", np.zeros(len(x)))}
    return xr.Dataset({"x": (("episode", "time", "variable"), x)}, coords, {"step_seconds": 3600})


def periods(real):
    return sorted(draft_clocks(real, real).values())


def has_just(expected):
    """Return a test of whether a source gets these periods, to within 2%, and no others."""

    def test(real):
        found = periods(real)
        return len(found) == len(expected) and np.allclose(found, expected, rtol=0.02)

    return test


def has_same_step(real):
    return instantaneous_share(real, draft_lags(real), []) > 0


def share_of_totals(real):
    return len(find_running_totals(real)) / VARIABLES


def share_of_trends(real):
    return sum("strong trend" in each.for_owner for each in find_concerns(real)) / VARIABLES


@click.command(help=__doc__)
@click.option("--seeds", default=50, show_default=True)
def main(seeds):
    lengths = (100, 500, 2000)
    studies = {
        "Any clock": [
            (name, make, lambda real: bool(periods(real))) for name, make in NO_CLOCK.items()
        ],
        "Just the right clocks": [
            (name, make, has_just(expected)) for name, (expected, make) in CYCLES.items()
        ],
        "Same-step edges": [(name, make, has_same_step) for name, make in SAME_STEP.items()],
        "Taken for a total": [(name, make, share_of_totals) for name, make in TRENDS.items()],
        "Warned of a trend": [(name, make, share_of_trends) for name, make in TRENDS.items()],
    }
    for title, rows in studies.items():
        click.echo(f"\n| {title} | {' | '.join(f'{steps:,} steps' for steps in lengths)} |")
        for name, make, measure in rows:
            shares = []
            for steps in lengths:
                rngs = (np.random.default_rng([seed, steps]) for seed in range(seeds))
                shares.append(np.mean([measure(source(make(rng, steps))) for rng in rngs]))
            click.echo(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |")


if __name__ == "__main__":
    main()

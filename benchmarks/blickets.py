"""Measure the CPU time of making blicket problems and their images, each beside a baseline.

Problems are timed beside enumerating their labels alone, and images beside Mitsuba's own
Cornell box at the same size and samples.
"""

import time

import click
import mitsuba as mi
import numpy as np

from causalmint.generators.acre.generate import SeededProblems
from causalmint.generators.acre.params import AcreSampleParams
from causalmint.generators.acre.problems import RandomStream
from causalmint.generators.acre.rendering import render_problem
from causalmint.generators.acre.scenes import HEIGHT, WIDTH
from causalmint.methods.blickets.enumeration import oracle


@click.command(help=__doc__)
def main() -> None:
    """Print the rate of each regime, and then the time of an image."""
    params = AcreSampleParams()
    click.echo("| Regime | Problems a CPU second | Enumerating their labels |\n|---|--:|--:|")
    for regime, count in {"hard": 1000, "comp": 10_000, "sys": 10_000, "iid": 10_000}.items():
        start = time.process_time()
        arrays = SeededProblems(regime).draw(0, range(count), params.split.labels(count))
        drawn = time.process_time()
        exact = [*map(oracle, arrays["present"], arrays["lit"])]
        drawing_rate = count / (drawn - start)
        labelling_rate = count / (time.process_time() - drawn)
        assert np.array_equal(exact, arrays["label"])
        click.echo(f"| {regime} | {drawing_rate:,.0f} | {labelling_rate:,.0f} |")

    crowded = np.broadcast_to(np.arange(48) % 8 == 1, (10, 48))
    for title, present in {"a problem": arrays["present"][0], "six objects": crowded}.items():
        start = time.process_time()
        render_problem(present, arrays["lit"][0], params.samples_per_pixel, RandomStream(0))
        seconds = (time.process_time() - start) / len(present)
        click.echo(f"An image of {title}, with its mask: {seconds:.2f} s")
    box = mi.cornell_box()
    box["sensor"]["film"] |= {"width": WIDTH, "height": HEIGHT}
    start = time.process_time()
    mi.render(mi.load_dict(box), spp=params.samples_per_pixel)
    click.echo(f"The Cornell box: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    main()

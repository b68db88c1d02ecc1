"""Measure the CPU time of making blicket problems and their images, each beside a baseline.

Problems are timed beside enumerating their labels alone, and images beside Mitsuba's own
Cornell box at the same size and samples. Small images are timed beside Mitsuba at their size.
"""

import time
from unittest.mock import patch

import click
import mitsuba as mi
import numpy as np

from causalmint.generators.acre import raycasting, rendering
from causalmint.generators.acre.generate import SeededProblems
from causalmint.generators.acre.panels import render_panels
from causalmint.generators.acre.params import AcreSampleParams
from causalmint.generators.acre.problems import RandomStream
from causalmint.generators.acre.scenes import (
    HEIGHT,
    SMALL_HEIGHT,
    SMALL_WIDTH,
    WIDTH,
    arrange_problem,
)
from causalmint.methods.blickets.enumeration import oracle


def seconds_to_render(render, present, lit) -> float:
    """Return the CPU time of a problem, from drawing its scenes to describing its images."""
    start = time.process_time()
    for task in range(len(present)):
        scenes = arrange_problem(present[task], lit[task], RandomStream(task))
        render_panels(scenes, render, AcreSampleParams().samples_per_pixel)
    return (time.process_time() - start) / len(present)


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
        seconds = seconds_to_render(rendering.render, [present], arrays["lit"]) / len(present)
        click.echo(f"An image of {title}, with its mask: {seconds:.2f} s")
    box = mi.cornell_box()
    box["sensor"]["film"] |= {"width": WIDTH, "height": HEIGHT}
    start = time.process_time()
    mi.render(mi.load_dict(box), spp=params.samples_per_pixel)
    click.echo(f"The Cornell box: {time.process_time() - start:.2f} s")

    present, lit = arrays["present"], arrays["lit"]
    compiling = seconds_to_render(raycasting.render, present[:1], lit)
    seconds = seconds_to_render(raycasting.render, present[:100], lit)
    click.echo(f"A small problem, ray cast: {seconds:.3f} s, after {compiling:.1f} s to compile")
    with patch.multiple(rendering, WIDTH=SMALL_WIDTH, HEIGHT=SMALL_HEIGHT):
        seconds = seconds_to_render(rendering.render, present[:3], lit)
    click.echo(f"A small problem, with Mitsuba: {seconds:.2f} s")


if __name__ == "__main__":
    main()

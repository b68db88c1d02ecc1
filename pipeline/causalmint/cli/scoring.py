"""With `bench` a researcher tunes and runs methods on a release. The light install runs it."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from causalmint.cli.common import json_option, printable, show_json, show_lines

diagonal_option = click.option("--diagonal", is_flag=True, help="Score self-edges too.")
by_option = click.option(
    "--by",
    type=click.Choice(["variable", "node"]),
    default="variable",
    help="For dynamical systems, what edges are scored between. By default, variables.",
)


def _by_condition(option: click.Parameter, settings: tuple[str, ...]) -> dict[str, list[str]]:
    """Split each NAME=A,B of an option. The values of a name that is repeated are joined."""
    by_name: dict[str, list[str]] = {}
    for setting in settings:
        name, _, listed = setting.partition("=")
        values = [value.strip() for value in listed.split(",")]
        if not name.strip() or not all(values):
            raise click.BadParameter(f'"{setting}" should have the form {option.metavar}.')
        by_name.setdefault(name.strip(), []).extend(values)
    return by_name


def _as_value(text: str) -> float | str | None:
    """Read a number, or `none`. Any other word stays as it is, for `bench` to judge."""
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return None if text.lower() == "none" else text


def _read_sweeps(
    _: click.Context, option: click.Parameter, settings: tuple[str, ...]
) -> dict[str, list[object]]:
    by_name = _by_condition(option, settings)
    return {name: [_as_value(value) for value in values] for name, values in by_name.items()}


def _read_held(
    _: click.Context, option: click.Parameter, settings: tuple[str, ...]
) -> dict[str, object]:
    held: dict[str, object] = {}
    for name, values in _by_condition(option, settings).items():
        if len(values) > 1 and name != "hide":
            raise click.BadParameter(f"{name} takes one value here. For several, use --sweep.")
        held[name] = values if len(values) > 1 else _as_value(values[0])
    return held


@click.command()
@click.argument("release")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option(
    "--method",
    "methods",
    metavar="NAME",
    multiple=True,
    help="One that ships, or your module:function. 'pcmci(lags=5)' fixes a setting. Repeatable. "
    "By default a quick panel runs, and 'all' runs every one that ships.",
)
@click.option(
    "--sweep",
    metavar="CONDITION=LEVEL,...",
    multiple=True,
    callback=_read_sweeps,
    help="Tune and run at each level, as in noise=0,0.5,1, and plot the curves. The conditions "
    "are noise, gaps, gaps_runs, gaps_value, levels, length, hide, subsample, average and "
    "sensor_lag. "
    "Repeatable, and each is swept alone.",
)
@click.option(
    "--observe",
    metavar="CONDITION=VALUE",
    multiple=True,
    callback=_read_held,
    help="Hold a condition fixed, as in average=3, gap_pattern=runs or seed=1. Repeatable.",
)
@click.option(
    "--condition",
    "conditions",
    metavar="NAME",
    multiple=True,
    help="A published condition of a suite, such as clean, mixed or noise=0.5. Repeatable. "
    "By default, all.",
)
@click.option(
    "--time-limit",
    metavar="SECONDS",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=600.0,
    show_default=True,
    help="For each task, setting and seed.",
)
@click.option("--jobs", type=click.IntRange(1), help="Runs at once. By default, cores.")
@click.option(
    "--cluster",
    metavar="ADDRESS",
    help="Spread the runs over Dask: local, local:4 or tcp://scheduler:8786. By default, "
    "runtime.cluster.",
)
@click.option(
    "--output",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default="leaderboard",
    show_default=True,
    help="For the leaderboard, and the finished runs.",
)
@click.option("--afresh", is_flag=True, help="Repeat the runs that are finished.")
@click.option(
    "--hindsight/--no-hindsight",
    default=True,
    help="Report the gain in hindsight, as by default. Leaving it out saves runs.",
)
@diagonal_option
@by_option
@json_option
def bench(
    release: str, names: tuple[str, ...], methods: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Tune and run methods on the datasets NAME, and write their leaderboard.

    If this is interrupted, run it again. RELEASE is a folder, or owner/name@version on the Hub.
    """
    from causalmint.release.bench import bench

    results = bench(release, names, methods, **options)
    if not as_json:
        show_lines(results.lines())
        return
    show_json(results.document.rows())
    for name, warning in results.document.shortcuts.items():
        click.echo(printable(f"Warning: {name}: {warning}"), err=True)


COMMANDS = [bench]

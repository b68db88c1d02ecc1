"""The compiled step on one thread, beside SciPy on Lorenz and beside qgs on MAOOAM.

Compilation is left out on both sides. MAOOAM needs the extra `maooam`.
"""

import time
from collections.abc import Callable
from typing import Any

import click
import mpmath
import numpy as np
from dysts.flows import Lorenz
from scipy.integrate import solve_ivp
from threadpoolctl import threadpool_limits

from causalmint.generators.dynamics.chaotic import attractors
from causalmint.generators.dynamics.kernels import advance
from causalmint.generators.dynamics.system import System, Variable, pack

SAMPLES, STEPS, HORIZON = 10, 1000, 50


def timed(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The median of the CPU seconds."""
    seconds = []
    for _ in range(repeats):
        start, result = time.process_time(), work()
        seconds.append(time.process_time() - start)
    return float(np.median(seconds)), result


def ours(system: System, starts: np.ndarray, steps: int, dtype: type = np.float64) -> np.ndarray:
    series = np.repeat(starts[:, None].astype(dtype), 1 + steps, axis=1)
    assert advance(system, series, series, np.zeros(len(starts), np.uint64), 1, 0).all()
    return series


def lorenz() -> None:
    (attractor,), flow = attractors(["Lorenz"], [0.0], 0), Lorenz()
    system = pack([attractor.block(range(3))], attractor.variables(np.random.default_rng(0)))
    starts, times = system.starts.T[:SAMPLES].astype(float), np.arange(STEPS + 1) * system.interval

    def slope(t: float, y: Any) -> Any:
        return flow._rhs.py_func(*y, t, *flow.param_list)

    def radau() -> np.ndarray:
        options = {"method": "Radau", "t_eval": times, "rtol": 1e-12, "atol": 1e-12}
        return np.array([solve_ivp(slope, times[[0, -1]], y, **options).y.T for y in starts])

    with mpmath.workdps(30):
        solutions = [mpmath.odefun(slope, 0, start.tolist()) for start in starts]
        exact = np.array([[*map(each, times[: HORIZON + 1])] for each in solutions], dtype=float)
    click.echo("| Lorenz | CPU time | Speed-up | Error over half a period |\n|---|--:|--:|--:|")
    rows = {
        "SciPy's Radau at 1e-12": timed(radau, 1),
        "compiled": timed(lambda: ours(system, starts, STEPS), 9),
        "compiled, rounded to float32": timed(lambda: ours(system, starts, STEPS, np.float32), 9),
    }
    baseline = next(iter(rows.values()))[0]
    for title, (seconds, x) in rows.items():
        error = np.abs(x[:, : HORIZON + 1] - exact).max()
        click.echo(f"| {title} | {seconds:.3g} s | {baseline / seconds:,.0f} | {error:.1e} |")


def maooam() -> None:
    from qgs.integrators.integrate import integrate_runge_kutta

    from causalmint.generators.dynamics import maooam

    slope, _, tensor = maooam.create_tendencies(maooam.configuration(), return_qgtensor=True)
    system = pack([maooam.block(maooam.derivatives_of(tensor.tensor), 10.0)], [Variable()] * 36)
    starts = 0.01 * np.random.default_rng(0).random((2, 36))

    def theirs() -> np.ndarray:
        return integrate_runge_kutta(slope, 0, 10.0 * STEPS, 0.1, starts, write_steps=100)[1]

    (slow, expected), (fast, found) = (
        timed(theirs, 5),
        timed(lambda: ours(system, starts, STEPS), 5),
    )
    difference = np.abs(expected.swapaxes(1, 2) - found)[:, :HORIZON].max()
    click.echo(
        f"\nMAOOAM, {2 * STEPS * 100:,} steps: qgs {slow:.2f} s, compiled {fast:.2f} s, "
        f"speed-up {slow / fast:.1f}. The first {HORIZON} stored steps differ by {difference:.0e}."
    )


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(["lorenz", "maooam"]))
def main(only: str | None) -> None:
    with threadpool_limits(1):
        for benchmark in (lorenz, maooam):
            if only in (None, benchmark.__name__):
                benchmark()


if __name__ == "__main__":
    main()

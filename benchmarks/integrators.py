"""Time the compiled step on one thread, beside SciPy on Lorenz and beside qgs on MAOOAM.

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

SAMPLES = 10
STEPS = 1000
STEPS_COMPARED = 50  # This is half a period of Lorenz.


def timed(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """Return the median of the CPU seconds that some work takes, and its result."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return float(np.median(seconds)), result


def integrate(system: System, starts: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """Run the compiled step from `starts` (sample, variable), giving (sample, time, variable)."""
    series = np.repeat(starts[:, None].astype(dtype), 1 + STEPS, axis=1)
    assert advance(system, series, series, np.zeros(len(starts), np.uint64), 1, 0).all()
    return series


def lorenz() -> None:
    """Compare the speed with SciPy's Radau, and both results with a solution of 30 digits."""
    (attractor,) = attractors(["Lorenz"], [0.0], 0)
    system = attractor.system(np.random.default_rng(0))
    starts = system.starts.T[:SAMPLES].astype(float)
    times = np.arange(STEPS + 1) * system.interval
    flow = Lorenz()

    def slope(t: float, y: Any) -> Any:
        # The public `rhs` is compiled, and does not take mpmath's numbers.
        return flow._rhs.py_func(*y, t, *flow.param_list)

    def radau() -> np.ndarray:
        options = {"method": "Radau", "t_eval": times, "rtol": 1e-12, "atol": 1e-12}
        return np.array([solve_ivp(slope, times[[0, -1]], y, **options).y.T for y in starts])

    with mpmath.workdps(30):
        solutions = [mpmath.odefun(slope, 0, start.tolist()) for start in starts]
        compared = times[: STEPS_COMPARED + 1]
        exact = np.array([list(map(solution, compared)) for solution in solutions], dtype=float)
    click.echo("| Lorenz | CPU time | Speed-up | Error over half a period |\n|---|--:|--:|--:|")
    rows = {
        "SciPy's Radau at 1e-12": timed(radau, 1),
        "compiled": timed(lambda: integrate(system, starts), 9),
        "compiled, rounded to float32": timed(lambda: integrate(system, starts, np.float32), 9),
    }
    baseline, _ = rows["SciPy's Radau at 1e-12"]
    for title, (seconds, x) in rows.items():
        error = np.abs(x[:, : STEPS_COMPARED + 1] - exact).max()
        click.echo(f"| {title} | {seconds:.3g} s | {baseline / seconds:,.0f} | {error:.1e} |")


def maooam() -> None:
    """Compare the speed and the result with the Runge-Kutta integrator of qgs."""
    from qgs.integrators.integrate import integrate_runge_kutta

    from causalmint.generators.dynamics import maooam

    slope, _, tensor = maooam.create_tendencies(maooam.configuration(), return_qgtensor=True)
    derivatives = maooam.derivatives_of(tensor.tensor)
    system = pack([maooam.block_of(derivatives, 10.0)], [Variable()] * 36)
    starts = 0.01 * np.random.default_rng(0).random((2, 36))

    def with_qgs() -> np.ndarray:
        _, states = integrate_runge_kutta(slope, 0, 10.0 * STEPS, 0.1, starts, write_steps=100)
        return states

    slow, expected = timed(with_qgs, 5)
    fast, found = timed(lambda: integrate(system, starts), 5)
    difference = np.abs(expected.swapaxes(1, 2) - found)[:, :STEPS_COMPARED].max()
    click.echo(
        f"\nMAOOAM, {2 * STEPS * 100:,} steps: qgs {slow:.2f} s, compiled {fast:.2f} s, "
        f"speed-up {slow / fast:.1f}. "
        f"The first {STEPS_COMPARED} stored steps differ by {difference:.0e}."
    )


@click.command(help=__doc__)
@click.option("--only", type=click.Choice(["lorenz", "maooam"]))
def main(only: str | None) -> None:
    """Run both benchmarks, or the one that is named."""
    with threadpool_limits(1):
        for benchmark in (lorenz, maooam):
            if only in (None, benchmark.__name__):
                benchmark()


if __name__ == "__main__":
    main()

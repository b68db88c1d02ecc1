"""Fitting, DeepSHAP and generation with an LSTM, each beside one `nn.LSTM` for each variable.

SOURCE is the source.zarr of a dataset; the figures in the docs are for `aqi`.
"""

import contextlib
import copy
import io
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import torch
from baseline import eagerly, looped

from causalmint.generators.causaltime import deepshap
from causalmint.generators.causaltime.core.backbones import Shape
from causalmint.generators.causaltime.core.draws import fit_start
from causalmint.generators.causaltime.core.marginals import fit_marginals
from causalmint.generators.causaltime.core.network import Network, Predictor, absorb, untrained
from causalmint.generators.causaltime.core.sampling import Sampler
from causalmint.generators.causaltime.core.training import Schedule, train
from causalmint.generators.causaltime.core.transition import CausalTime, Noise
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.generators.devices import choose_device, describe_device
from causalmint.io.stores import open_store
from causalmint.schema.stores import SourceAttributes

LAGS, HIDDEN, DENSITY, BATCH = 8, 32, 0.2, 32
SAMPLES, STEPS = 480, 2 * LAGS + 40

Work = Callable[[], object]


def seconds(work: Work) -> float:
    start = time.perf_counter()
    with contextlib.redirect_stderr(io.StringIO()):
        work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def peak(device: str) -> float:
    """Operations a second in the best of some large float32 matrix products."""
    size = 8192 if device == "cuda" else 2048
    a, b = torch.randn(2, size, size, device=device)
    return 2 * size**3 / min(seconds(lambda: a @ b) for _ in range(6))


def row(title: str, ours: Work, baseline: Work, share: float, repeats: int) -> None:
    """`share` is the seconds that the LSTM's matrix products would take at the peak."""
    runs = []
    for _ in range(1 + repeats):  # the first warms up
        with eagerly():
            slow = seconds(baseline)
        runs.append((seconds(ours), slow))
    fast, slow = (statistics.median(times) for times in zip(*runs[1:], strict=True))
    cells = [f"{time:.3g} s, {share / time:.1%}" for time in (fast, slow)]
    click.echo(f"| {title} | {' | '.join(cells)} | {slow / fast:.2f} |")


def compare(real: torch.Tensor, device: str, repeats: int) -> None:
    torch.manual_seed(0)
    n = real.shape[-1]
    marginals = fit_marginals(real.numpy(), ["normal_scores"] * n)
    on_cpu = Windows.of(marginals.encode(real), LAGS, cells=marginals.cells(real))
    windows, shape = on_cpu.to(device), Shape(n, LAGS, HIDDEN, 1, 0, "lstm", "decoder")
    start = fit_start(on_cpu)
    parents = (torch.rand(n, n) < DENSITY) | torch.eye(n).bool()
    learning = untrained(shape, windows, parents)
    plain = [copy.deepcopy(learning), untrained(shape, windows)]
    for network in plain:
        absorb(network)
    window = windows.before(windows.rows()[:16])
    torch.testing.assert_close(looped(learning)(window), learning(window), atol=1e-3, rtol=1e-3)
    one_window = 2 * n * 4 * HIDDEN * (LAGS * 2 * n + (LAGS - 1) * HIDDEN) / (best := peak(device))
    click.echo(f"Peak: {best / 1e9:,.0f} GFLOP/s. Times are medians, with their share of it.\n")
    click.echo("| Work | causalmint | Baseline | Speed-up |\n|---|--:|--:|--:|")

    def fit(network: Network) -> None:
        train(Predictor(network), windows, Schedule(1, BATCH, 0.001, 0.0), "")

    def generate(networks: list[Network]) -> None:
        noise = Noise(n, "independent")
        noise.largest = on_cpu.largest_step()
        generator = CausalTime(copy.deepcopy(marginals), Predictor(*networks), noise, parents)
        list(Sampler(generator.to(device), start, [""] * n, 0).batches(SAMPLES, STEPS))

    training, validation = map(len, windows.split())
    work = one_window * (3 * training + 2 * validation)
    fits = (partial(fit, network) for network in (learning, looped(learning)))
    row(f"Fitting one epoch at batch {BATCH}", *fits, work, repeats)
    for mode, networks in {"direct": plain[:1], "residual": plain}.items():
        runs = partial(generate, networks), partial(generate, [*map(looped, networks)])
        work = one_window * SAMPLES * STEPS * len(networks)
        row(f"Generating {SAMPLES} samples, {mode}", *runs, work, repeats)

    # shap cannot follow nn.LSTM, so this baseline explains the same cells one effect at a time.
    drawn = [deepshap.Explainable(plain[1]).copies(part) for part in window.chunk(2)]
    singles = [_one_effect(plain[1], i) for i in range(n)]
    row(
        "DeepSHAP on 8 windows",
        lambda: deepshap.attributions(deepshap.Explainable(plain[1]), *drawn),
        lambda: [deepshap.attributions(one, *(part[:, :1] for part in drawn)) for one in singles],
        one_window * 8 * 16 * 2,
        repeats=1,
    )


def _one_effect(network: Network, effect: int) -> deepshap.Explainable:
    single = copy.deepcopy(network)
    for name, parameter in single.named_parameters():
        axis = int(name.endswith("recurrent"))
        if parameter.shape[axis] > 1:
            parameter.data = parameter.data.narrow(axis, effect, 1)
    return deepshap.Explainable(single)


@click.command(help=__doc__)
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto")
@click.option("--repeats", default=3, show_default=True)
def main(source: Path, device: str, repeats: int) -> None:
    device = choose_device(device)
    click.echo(describe_device(device))
    compare(torch.tensor(open_store(source, SourceAttributes)["x"].values), device, repeats)


if __name__ == "__main__":
    main()

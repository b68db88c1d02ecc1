"""Time fitting, generating and DeepSHAP with an LSTM, against one `nn.LSTM` for each variable.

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
from baseline import looped, without_cuda_graphs

from causalmint.devices import choose_device, describe_device
from causalmint.generators.causaltime import deepshap
from causalmint.generators.causaltime.core.backbones import Shape
from causalmint.generators.causaltime.core.draws import fit_start
from causalmint.generators.causaltime.core.marginals import fit_marginals
from causalmint.generators.causaltime.core.network import (
    Network,
    Predictor,
    fold_masks,
    untrained_network,
)
from causalmint.generators.causaltime.core.sampling import Sampler
from causalmint.generators.causaltime.core.training import Schedule, train
from causalmint.generators.causaltime.core.transition import CausalTime, Noise
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.io.stores import open_store
from causalmint.schema.stores import SourceAttributes

LAGS = 8
HIDDEN = 32
DENSITY = 0.2
BATCH = 32
SAMPLES = 480
STEPS = 2 * LAGS + 40
EXPLAINED = 8  # DeepSHAP explains so many windows, against as many references.

Work = Callable[[], object]


def seconds(work: Work) -> float:
    """Return the time that `work` takes, until any GPU has finished."""
    start = time.perf_counter()
    with contextlib.redirect_stderr(io.StringIO()):
        work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def peak_flops(device: str) -> float:
    """Return the operations a second in the best of some large float32 matrix products."""
    size = 8192 if device == "cuda" else 2048
    left, right = torch.randn(2, size, size, device=device)
    return 2 * size**3 / min(seconds(lambda: left @ right) for _ in range(6))


def print_row(title: str, ours: Work, baseline: Work, ideal: float, repeats: int) -> None:
    """Time both. `ideal` is the seconds that the LSTM's matrix products would take at the peak."""
    our_times = []
    baseline_times = []
    for _ in range(1 + repeats):  # The first run warms up.
        with without_cuda_graphs():
            baseline_times.append(seconds(baseline))
        our_times.append(seconds(ours))
    fast = statistics.median(our_times[1:])
    slow = statistics.median(baseline_times[1:])
    cells = [f"{taken:.3g} s, {ideal / taken:.1%}" for taken in (fast, slow)]
    click.echo(f"| {title} | {' | '.join(cells)} | {slow / fast:.2f} |")


def compare(real: torch.Tensor, device: str, repeats: int) -> None:
    """Print the table for the series `real` (episode, time, variable)."""
    torch.manual_seed(0)
    variables = real.shape[-1]
    marginals = fit_marginals(real.numpy(), ["normal_scores"] * variables)
    on_cpu = Windows.of(marginals.encode(real), LAGS, intervals=marginals.censoring_intervals(real))
    windows = on_cpu.to(device)
    start = fit_start(on_cpu)
    shape = Shape(variables, LAGS, HIDDEN, layers=1, backbone="lstm", sharing="decoder")
    parents = (torch.rand(variables, variables) < DENSITY) | torch.eye(variables).bool()
    masked = untrained_network(shape, windows, parents)
    causal = copy.deepcopy(masked)
    whole = untrained_network(shape, windows)
    fold_masks(causal)
    fold_masks(whole)
    window = windows.before(windows.rows()[: 2 * EXPLAINED])
    torch.testing.assert_close(looped(masked)(window), masked(window), atol=1e-3, rtol=1e-3)

    peak = peak_flops(device)
    gate_inputs = LAGS * 2 * variables + (LAGS - 1) * HIDDEN
    ideal_per_window = 2 * variables * 4 * HIDDEN * gate_inputs / peak
    click.echo(f"Peak: {peak / 1e9:,.0f} GFLOP/s. Times are medians, with their share of it.\n")
    click.echo("| Work | causalmint | Baseline | Speed-up |\n|---|--:|--:|--:|")

    def fit(network: Network) -> None:
        train(Predictor(network), windows, Schedule(1, BATCH, 0.001, 0.0), "")

    def generate(networks: list[Network]) -> None:
        noise = Noise(variables, "independent")
        noise.largest = on_cpu.largest_step()
        generator = CausalTime(copy.deepcopy(marginals), Predictor(*networks), noise, parents)
        list(Sampler(generator.to(device), start, [""] * variables, 0).batches(SAMPLES, STEPS))

    training, validation = map(len, windows.split())
    print_row(
        f"Fitting one epoch at batch {BATCH}",
        partial(fit, masked),
        partial(fit, looped(masked)),
        ideal_per_window * (3 * training + 2 * validation),
        repeats,
    )
    for mode, networks in {"direct": [causal], "residual": [causal, whole]}.items():
        print_row(
            f"Generating {SAMPLES} samples, {mode}",
            partial(generate, networks),
            partial(generate, [looped(network) for network in networks]),
            ideal_per_window * SAMPLES * STEPS * len(networks),
            repeats,
        )

    # shap cannot follow nn.LSTM, so this baseline explains the same LSTM one effect at a time.
    features = [deepshap.Explainable(whole).features(half) for half in window.chunk(2)]
    one_copy = [half[:, :1] for half in features]
    by_effect = [_one_effect(whole, effect) for effect in range(variables)]
    print_row(
        f"DeepSHAP on {EXPLAINED} windows",
        lambda: deepshap.attributions(deepshap.Explainable(whole), *features),
        lambda: [deepshap.attributions(model, *one_copy) for model in by_effect],
        ideal_per_window * EXPLAINED * len(window) * 2,
        repeats=1,
    )


def _one_effect(network: Network, effect: int) -> deepshap.Explainable:
    """Return the part of a network that predicts one variable."""
    single = copy.deepcopy(network)
    for name, parameter in single.named_parameters():
        axis = 1 if name.endswith("recurrent") else 0
        if parameter.shape[axis] > 1:
            parameter.data = parameter.data.narrow(axis, effect, 1)
    return deepshap.Explainable(single)


@click.command(help=__doc__)
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto")
@click.option("--repeats", default=3, show_default=True)
def main(source: Path, device: str, repeats: int) -> None:
    """Print the device, and then the table."""
    device = choose_device(device)
    click.echo(describe_device(device))
    compare(torch.tensor(open_store(source, SourceAttributes)["x"].values), device, repeats)


if __name__ == "__main__":
    main()

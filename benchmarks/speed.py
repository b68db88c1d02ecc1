"""Fitting and generation beside the baseline: one `nn.LSTM` for each variable, in a Python loop.

Both run the same training and sampling code from the same weights. Only the encoder differs.
"""

import contextlib
import io
import statistics
import time
from collections.abc import Callable

import click
import numpy as np
import torch
from torch import Tensor, nn

from causalmint.generators.causaltime.core.generator import Generator
from causalmint.generators.causaltime.core.marginals import fit_marginals
from causalmint.generators.causaltime.core.network import Network, Shape
from causalmint.generators.causaltime.core.noise import Noise
from causalmint.generators.causaltime.core.sampling import sample
from causalmint.generators.causaltime.core.training import Predictor, Schedule, train
from causalmint.generators.causaltime.core.windows import Windows
from causalmint.generators.devices import choose_device, describe_device

STEPS, SAMPLES, LENGTH, LAGS = 4000, 480, 40, 8


class Looped(Network):
    def __init__(self, batched: Network) -> None:
        super().__init__(shape := batched.shape)
        self.load_state_dict(batched.state_dict())
        self.layers = nn.ModuleList()
        self.lstms = nn.ModuleList(
            nn.LSTM(2 * shape.variables, shape.hidden, batch_first=True)
            for _ in range(shape.variables)
        )
        order = torch.arange(4 * shape.hidden).view(4, -1)[[0, 1, 3, 2]].flatten()  # torch's gates
        (layer,) = batched.layers
        with torch.no_grad():
            for i, lstm in enumerate(self.lstms):
                lstm.weight_ih_l0[:] = layer.input[i, order]
                lstm.weight_hh_l0[:] = layer.recurrent[i, order]
                lstm.bias_ih_l0[:], lstm.bias_hh_l0[:] = layer.bias[i, order, 0], 0

    def encode(self, features: Tensor, keep: Tensor | None) -> Tensor:
        states = [
            lstm(features if keep is None else features * keep[i])[0][:, -1]
            for i, lstm in enumerate(self.lstms)
        ]
        return torch.stack(states, dim=1)


def seconds(work: Callable[[Network], None], network: Network) -> float:
    start = time.perf_counter()
    with contextlib.redirect_stderr(io.StringIO()):
        work(network)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def compare(variables: int, hidden: int, device: str, repeats: int) -> None:
    torch.manual_seed(0)
    real = np.random.default_rng(0).normal(size=(1, STEPS, variables)).cumsum(axis=1)
    marginals = fit_marginals(real, ["normal_scores"] * real.shape[-1])
    windows = Windows.of(marginals.encode(torch.tensor(real)), LAGS)
    parents = ((torch.rand(variables, variables) < 0.2) | torch.eye(variables).bool()).to(device)
    batched = Network(Shape(variables, LAGS, hidden, 1))
    batched.usual_step = windows.usual_step()
    networks = [batched.to(device), Looped(batched).to(device)]
    window = windows.before(windows.rows()[:16]).to(device)
    torch.testing.assert_close(*(network(window, parents) for network in networks))

    def fit(network: Network) -> None:
        train(Predictor(network, parents), windows.to(device), Schedule(1, 128, 0.005, 0.1), "")

    def generate(network: Network) -> None:
        generator = Generator(marginals, network, Noise(variables), parents, "direct").to(device)
        list(sample(generator, windows, [""] * variables, 0, SAMPLES, 2 * LAGS + LENGTH))

    for title, work in {"one epoch": fit, f"{SAMPLES} samples": generate}.items():
        runs = [[seconds(work, network) for network in networks] for _ in range(repeats)]
        ours, loop = (statistics.median(times) for times in zip(*runs, strict=True))
        click.echo(f"| {title} | {variables} | {ours:.2f} s | {loop:.2f} s | {loop / ours:.2f} |")


@click.command(help=__doc__)
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto")
@click.option("--hidden", default=32, show_default=True)
@click.option("--repeats", default=5, show_default=True)
def main(device: str, hidden: int, repeats: int) -> None:
    device = choose_device(device)
    click.echo(f"{describe_device(device)}, {torch.get_num_threads()} threads, medians\n")
    click.echo("| Work | Variables | Batched | Loop | Speed-up |\n|---|--:|--:|--:|--:|")
    for variables in (12, 36):
        compare(variables, hidden, device, repeats)


if __name__ == "__main__":
    main()

"""Drawing again from the seed what replay takes from the store: warmups, and interventions."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.generators.causaltime.core.draws import Draws, Start, first_windows
from causalmint.generators.causaltime.core.sampling import BATCH
from causalmint.generators.causaltime.generate import holds
from causalmint.generators.causaltime.model import (
    GeneratorMechanism,
    describe,
    mechanism,
    unpack_start,
)
from causalmint.generators.causaltime.params import SampleParams
from causalmint.generators.interface import ROUNDING, Unchecked, Verdict
from causalmint.io.stores import Model
from causalmint.progress import track
from causalmint.schema.layout import STORE

# Distances are in the variables' standard deviations.
SAME_VALUE, SAME_WARMUP, ALWAYS_EXCUSED = 1e-4, 1e-3, 1e-2
NUDGE, MARGIN = 1e-5, 100


def check_draws(params: SampleParams, model: Model, store: xr.Dataset) -> Verdict:
    """Check every task. The samples of format 1 began at real windows, which are not released."""
    description, verdict = describe(model), Verdict()
    start = unpack_start(model) if description.format_version > 1 else None
    for task in track(range(description.params.tasks), "repeating the burn-in, tasks"):
        made, data = mechanism(model, "cpu", task), store.isel(task=task)
        if start is not None:
            _check_warmups(verdict, params, made, start, data)
        if params.counterfactual is not None:
            verdict.faults += _intervention_faults(params, made, data)
    return verdict


def _check_warmups(
    verdict: Verdict, params: SampleParams, made: GeneratorMechanism, start: Start, data: xr.Dataset
) -> None:
    """The burn-in feeds its values back, so rounding can carry a few samples far away.

    It is a fault only if most samples are further off than a nudge of their start takes them.
    """
    repeated = _warmups(params, made, start)
    errors = _distances(repeated, data["warmup"].values, made)
    if errors.max() <= SAME_WARMUP:
        return
    wander = _distances(repeated, _warmups(params, made, start, NUDGE), made)
    if np.median(errors) <= ALWAYS_EXCUSED + MARGIN * np.median(wander):
        verdict.unchecked.append(Unchecked(STORE, "warmup", ROUNDING))
    else:
        verdict.faults.append(
            f"Task {made.task}: the samples do not begin where the model and the seed lead. Their "
            f"warmups are typically {np.median(errors):.2g} standard deviations from there."
        )


def _warmups(
    params: SampleParams, made: GeneratorMechanism, start: Start, nudge: float = 0.0
) -> NDArray[np.float32]:
    """As `Sampler` makes them. Its watch for divergence would misjudge a burn-in alone."""
    generator, lags = made.generator, made.lags
    warmups = []
    for first in range(0, params.count, BATCH["cpu"]):
        draws = Draws(params.seed, made.task, range(first, first + BATCH["cpu"]))
        window = first_windows(start, made.marginals, draws, made.periods, lags)
        window[..., : generator.shape.variables] += nudge
        given = draws.given(params.steps_before(lags), generator.noise.draws, made.periods)
        warmups.append(generator.run(window, given)[:, -lags:].numpy().copy())
    return np.concatenate(warmups)[: params.count]


def _distances(
    one: NDArray[np.float32], other: NDArray[np.float32], made: GeneratorMechanism
) -> NDArray[np.float64]:
    """By sample, the largest difference beyond the last bit."""
    difference = np.abs(one - other) - np.spacing(np.abs(one))
    return np.asarray((difference.clip(min=0) / made.scale).max(axis=(1, 2)))


def _intervention_faults(
    params: SampleParams, made: GeneratorMechanism, data: xr.Dataset
) -> list[str]:
    assert params.counterfactual
    names = made.variables[: made.roles.count("observed")]
    draws = Draws(params.seed, made.task, range(params.count))
    drawn = holds(params.counterfactual, made.marginals, names, params.length, draws)
    target, value, step = (part.numpy() for part in drawn)
    allowed = SAME_VALUE * made.scale[target] + np.spacing(np.abs(value))
    agreements = {
        "target": data["counterfactual_target"].values == np.array(names)[target],
        "step": data["counterfactual_step"].values == step,
        "value": np.abs(data["counterfactual_value"].values - value) <= allowed,
    }
    return [
        f"Task {made.task}, sample {sample}: counterfactual_{part} is not what the seed gives."
        for part, agrees in agreements.items()
        for sample in np.flatnonzero(~agrees)
    ]

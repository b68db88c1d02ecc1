"""Drawing again from the seed what the certificate takes from a store.

That is the warmups, the interventions and the change points.
Distances are in the variables' standard deviations.
"""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from causalmint.generators.causaltime.core.draws import Draws, Start, first_windows
from causalmint.generators.causaltime.core.sampling import BATCH
from causalmint.generators.causaltime.generate import change_points, draw_interventions
from causalmint.generators.causaltime.mechanism import GeneratorMechanism, mechanism
from causalmint.generators.causaltime.model import read_description, unpack_start
from causalmint.generators.causaltime.params import CausalTimeParams, SampleParams
from causalmint.generators.interface import ROUNDING, Unchecked, Verdict
from causalmint.io.stores import Model
from causalmint.progress import track
from causalmint.schema.layout import STORE
from causalmint.tasks.graph.mechanisms import Values

VALUE_TOLERANCE = 1e-4
WARMUP_TOLERANCE = 1e-3
ALWAYS_EXCUSED = 1e-2
PERTURBATION = 1e-5
MARGIN = 100  # Rounding may move a warmup so many times as far as the perturbation does.


def redraw(params: CausalTimeParams, model: Model, store: xr.Dataset) -> Verdict:
    """Repeat each sample's burn-in, and draw each counterfactual's intervention again.

    The samples of format 1 began at real windows, which are not released, so they have no burn-in
    to repeat.
    """
    description = read_description(model)
    start = unpack_start(model) if description.format_version > 1 else None
    verdict = Verdict()
    for number in track(range(description.params.tasks), "repeating the burn-in, tasks"):
        task = mechanism(model, "cpu", number)
        data = store.isel(task=number)
        if start is not None:
            _check_warmups(verdict, params.sample, task, start, data)
        if params.model.regimes:
            stored = (np.flatnonzero(np.diff(data["active_regime"].values)) + 1).tolist()
            if stored != change_points(params.sample, task):
                verdict.faults.append(
                    f"Task {number}: the regimes do not change where the seed says."
                )
        if params.sample.counterfactual is not None:
            verdict.faults += _intervention_faults(params.sample, task, data)
    return verdict


def _check_warmups(
    verdict: Verdict, params: SampleParams, task: GeneratorMechanism, start: Start, data: xr.Dataset
) -> None:
    """Add to `verdict` if the stored warmups are not those that the seed gives.

    The burn-in feeds its values back, so rounding can carry a few samples far away. It is a fault
    only if most samples are much further off than a small perturbation of their start takes them.
    """
    repeated = _warmups(params, task, start)
    stored = data["warmup"].values
    if task.drivers:
        stored = np.dstack([stored, task.hidden(range(params.count))[:, : task.lags]])
    errors = _distances(repeated, stored, task)
    if errors.max() <= WARMUP_TOLERANCE:
        return
    sensitivity = _distances(repeated, _warmups(params, task, start, PERTURBATION), task)
    if np.median(errors) <= ALWAYS_EXCUSED + MARGIN * np.median(sensitivity):
        verdict.unchecked.append(Unchecked(STORE, "warmup", ROUNDING))
    else:
        verdict.faults.append(
            f"Task {task.task}: the samples do not begin where the model and the seed lead. Their "
            f"warmups are typically {np.median(errors):.2g} standard deviations from there."
        )


def _warmups(
    params: SampleParams, task: GeneratorMechanism, start: Start, perturbation: float = 0.0
) -> Values:
    """Make the warmups as `Sampler` does, whose check for divergence would misjudge a burn-in."""
    generator = task.generator
    burn_in = params.steps_before(task.lags)
    warmups = []
    for first in range(0, params.count, BATCH["cpu"]):
        draws = Draws(params.seed, task.task, range(first, first + BATCH["cpu"]))
        window = first_windows(start, task.marginals, draws, task.periods, task.lags)
        window[..., : generator.shape.variables] += perturbation
        states = generator.run(
            window, draws.exogenous(burn_in, generator.noise.draws, task.periods)
        )
        warmups.append(states[:, -task.lags :].numpy()[..., task.order])
    return np.concatenate(warmups)[: params.count]


def _distances(one: Values, other: Values, task: GeneratorMechanism) -> NDArray[np.float64]:
    """Return each sample's largest difference beyond the last bit."""
    difference = np.abs(one - other) - np.spacing(np.abs(one))
    return np.asarray((difference.clip(min=0) / task.scale).max(axis=(1, 2)))


def _intervention_faults(
    params: SampleParams, task: GeneratorMechanism, data: xr.Dataset
) -> list[str]:
    """Return a fault for each part of a stored intervention that the seed does not give."""
    drawn = draw_interventions(params, task, range(params.count))
    target, value, step = (part.numpy() for part in drawn)
    allowed = VALUE_TOLERANCE * task.scale[target] + np.spacing(np.abs(value))
    agreements = {
        "target": data["counterfactual_target"].values == np.array(task.variables)[target],
        "step": data["counterfactual_step"].values == step,
        "value": np.abs(data["counterfactual_value"].values - value) <= allowed,
    }
    return [
        f"Task {task.task}, sample {sample}: counterfactual_{part} is not what the seed gives."
        for part, agrees in agreements.items()
        for sample in np.flatnonzero(~agrees)
    ]

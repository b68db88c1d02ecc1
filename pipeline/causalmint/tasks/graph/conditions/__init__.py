"""`causalmint.observe` changes how series are observed, and derives the truth that then holds.

Each condition is defined in `changes`, and `projection` derives the truth from what they leave in
view. All of it is a function of the stored data and a seed, so an audit can compute it again. This
package, and all that it imports, must work in the light install.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.io.documents import parse
from causalmint.schema.conditions import CLEAN, Applied, GapPattern, Observation
from causalmint.schema.stores import COUNTERFACTUAL_ARRAYS, TimeSteps
from causalmint.tasks.graph.conditions.changes import conditions_in
from causalmint.tasks.graph.conditions.measured import observe_tables
from causalmint.tasks.graph.conditions.projection import View, derive_truth
from causalmint.tasks.graph.ragged import holds_tables

ATTRIBUTE = "observation"
UNOBSERVED = "unobserved"
"""Under this key, the encoding of an observed dataset holds the dataset that it was made from."""
FOR_REPLAY = ("warmup", "before", *COUNTERFACTUAL_ARRAYS)
"""These belong to the clean runs, and would show what a condition takes away."""
TRUTH_AXES = ("regime", "lag", "cause", "effect")
AXES = ("task", "sample", "time", "variable", *TRUTH_AXES)


def observe(
    data: xr.Dataset,
    *,
    noise: float = 0.0,
    gaps: float = 0.0,
    gap_pattern: GapPattern = "random",
    levels: int | None = None,
    length: int | None = None,
    hide: int | str | Sequence[str] = 0,
    subsample: int = 1,
    average: int = 1,
    sensor_lag: float = 0.0,
    seed: int = 0,
) -> xr.Dataset:
    """Return a dataset of series as it would be observed under some conditions, with its truth.

    The conditions apply in the order `hide`, `average`, `subsample`, `sensor_lag`, `noise`,
    `levels`, `gaps` and `length`. With one seed, all levels of a condition share their random
    draws, and a selection of tasks gets the values that it has in the whole.

    Example:
        ```python
        harder = causalmint.observe(data, average=3, noise=0.5, hide=2)
        results = causalmint.bench(harder, ["var_granger", "pcmci"])
        ```

    Args:
        data: Realistic series, a dynamical system or a measured one from `causalmint.load`, or a
            selection. In a measured system, a path through hidden variables leaves its pair open.
        noise: Gaussian measurement noise, as a multiple of the standard deviation of each
            variable's changes from one seen step to the next.
        gaps: The share of the values that become NaN.
        gap_pattern: Whether they go missing at `random`, in `runs`, or by `value`, highest first.
        levels: How many evenly spaced values each variable is cut to.
        length: How many steps a task has, over all of its samples.
        hide: How many observed variables are removed, or their names. A path through them becomes
            an edge of `graph`, and their common effects become `confounded`.
        subsample: Only every so many steps, one is seen. `graph` stays the direct edges, and
            `induced_graph` adds the paths through the other steps.
        average: Each value is the mean of so many steps. The truth is as for `subsample`.
        sensor_lag: Each variable is read through a sensor with a delay and a time constant of its
            own, which are this many seen steps on average. An effect can show before its cause.
        seed: It decides the noise, the gaps, the sensors, and which variables are hidden by count.

    Returns:
        A dataset that `score` and `bench` take. Its attribute `observation` says what was applied.

    Raises:
        CausalmintError: If a value is out of range, if a condition cannot apply to this dataset,
            or if the dataset has been observed already.
    """
    settings = {
        "noise": noise,
        "gaps": gaps,
        "gap_pattern": gap_pattern,
        "levels": levels,
        "length": length,
        "hide": [hide] if isinstance(hide, str) else hide,
        "subsample": subsample,
        "average": average,
        "sensor_lag": sensor_lag,
    }
    plain = {keyword: _plain(value) for keyword, value in settings.items()}
    return _observe(data, parse(Observation, plain, "observe"), _plain(seed))


def apply(data: xr.Dataset, observation: Observation, seed: int) -> xr.Dataset:
    """Do what `observe` does, but return a dataset that is already so observed as it is."""
    applied = applied_to(data)
    if applied and applied.conditions == observation:
        return data
    return _observe(data, observation, seed)


def applied_to(data: xr.Dataset) -> Applied | None:
    """Return what `observe` has applied to a dataset, if anything."""
    record = data.attrs.get(ATTRIBUTE)
    return None if record is None else parse(Applied, record, f"The attribute {ATTRIBUTE}")


def condition_of(data: xr.Dataset) -> tuple[str, float]:
    """Return the name and the level of the condition that a dataset is under."""
    applied = applied_to(data)
    observation = applied.conditions if applied else Observation()
    return observation.name, observation.level


def published(data: xr.Dataset) -> list[Observation]:
    """Return the conditions under which a dataset is published, with the clean one first.

    A dataset that has been observed has only its own.
    """
    applied = applied_to(data)
    if applied:
        return [applied.conditions]
    sampling = data.attrs.get("sampling") or {}
    listed = [parse(Observation, each, "conditions") for each in sampling.get("conditions", [])]
    _require_distinct(listed)
    return [Observation(), *listed]


def as_published(data: xr.Dataset, observation: Observation) -> xr.Dataset:
    """Return a dataset under a condition, with the seed that its published rows are made with."""
    if observation.name == CLEAN:
        return data
    return apply(data, observation, data.attrs["sampling"]["seed"])


def find_published(data: xr.Dataset, name: str | None, level: float | None) -> Observation:
    """Return the published condition with this name, and this level if it has several."""
    if name is None and level is not None:
        raise CausalmintError(f"The level {level} needs a condition. Name one.")
    name = CLEAN if name is None else name
    dataset = data.attrs["name"]
    named = [each for each in published(data) if each.name == name]
    if not named:
        names = ", ".join(dict.fromkeys(each.name for each in published(data)))
        raise CausalmintError(
            f'{dataset} is not published under the condition "{name}". It has {names}.\n'
            "For series, causalmint.observe applies any other."
        )
    matching = [each for each in named if level is None or each.level == level]
    if len(matching) != 1:
        levels = ", ".join(f"{each.level:g}" for each in named)
        wrong = "" if level is None else f", and not at {level!r}"
        raise CausalmintError(
            f"{dataset} is published under {name} at the level(s) {levels}{wrong}. Choose one."
        )
    (found,) = matching
    return found


def check_conditions(
    conditions: Sequence[Observation],
    variables: Sequence[str],
    roles: Sequence[str],
    samples: int,
    steps: int,
) -> None:
    """Refuse conditions that a dataset could not be published under, before it is generated.

    Args:
        conditions: Those of `sample.conditions`.
        variables: The names of all variables.
        roles: The role of each.
        samples: How many samples a task has.
        steps: How many steps a sample has.
    """
    _require_distinct(conditions)
    for observation in conditions:
        try:
            _narrowed(View(list(variables), list(roles), samples, steps), observation, seed=0)
        except CausalmintError as error:
            message = f"sample.conditions has {observation.arguments}, which cannot apply. {error}"
            raise CausalmintError(message) from None


def _observe(data: xr.Dataset, observation: Observation, seed: int) -> xr.Dataset:
    _require_series(data)
    if not isinstance(seed, int) or seed < 0:
        raise CausalmintError(f"The seed is {seed!r}, and should be a whole number from 0 on.")
    if observation.name == CLEAN:
        return data.copy()
    applied = applied_to(data)
    if applied:
        raise CausalmintError(
            f"This dataset is already observed with {applied.conditions.arguments}.\n"
            "Give all conditions in one call of observe, on the clean dataset."
        )
    if holds_tables(data):
        observed, hidden = observe_tables(data, observation, seed)
        stride = observation.average * observation.subsample
        seen = View([], [], samples=0, steps=0, hidden=hidden, stride=stride)
        return observed.assign_attrs(_attributes(data, observation, seed, seen))
    if "task" not in data.dims:
        return _observe(data.expand_dims("task"), observation, seed).squeeze("task")

    names = data["variable"].values.tolist()
    whole = View(names, data["role"].values.tolist(), data.sizes["sample"], data.sizes["time"])
    view = _narrowed(whole, observation, seed)
    clean = data.drop_vars(FOR_REPLAY, errors="ignore").sel(cause=names, effect=names)
    clean = clean.transpose(*AXES, ..., missing_dims="ignore")

    observed = clean.drop_dims(TRUTH_AXES, errors="ignore")
    for condition in conditions_in(observation, seed):
        observed = condition.change(observed, view)
    observed = observed.assign(derive_truth(clean, view).data_vars).drop_encoding()
    observed.attrs = _attributes(data, observation, seed, view)
    observed.encoding[UNOBSERVED] = data
    return observed


def _narrowed(view: View, observation: Observation, seed: int) -> View:
    """Return what is left in view, or raise if a condition cannot apply."""
    for condition in conditions_in(observation, seed):
        view = condition.narrow(view)
    return view


def _attributes(
    data: xr.Dataset, observation: Observation, seed: int, view: View
) -> dict[str, Any]:
    """Return the attributes of the observed dataset, with its steps in the time that they take."""
    lags = math.ceil((data.sizes.get("lag", 1) - 1) / view.stride)
    applied = Applied(conditions=observation, seed=seed, hidden=view.hidden, lags=lags)
    attributes = {**data.attrs, ATTRIBUTE: applied.model_dump(mode="json")}
    caveat = f"The series are observed with {observation.arguments}, which can break the above."
    attributes["assumptions"] = [*data.attrs.get("assumptions", []), caveat]
    if data.attrs.get("step_seconds"):
        attributes["step_seconds"] = data.attrs["step_seconds"] * view.stride
    if data.attrs.get("time_steps"):
        attributes["time_steps"] = _time_steps(data.attrs["time_steps"], view)
    return attributes


def _time_steps(stored: TimeSteps, view: View) -> TimeSteps | None:
    """Return the time between seen steps, or None if it is given for other variables than these."""
    seen: TimeSteps = []
    for step in stored:
        if not isinstance(step, list):
            seen.append(step * view.stride)
        elif len(step) == len(view.variables):
            seen.append([step[position] * view.stride for position in view.kept])
        else:
            return None
    return seen


def _require_series(data: object) -> None:
    if not isinstance(data, xr.Dataset) or "kind" not in data.attrs:
        raise CausalmintError("The dataset should be one that causalmint.load returned.")
    if "graph" not in data:
        raise CausalmintError(
            f"{data.attrs.get('name')} has no graph. Conditions apply to realistic series and to "
            "dynamical systems."
        )
    if holds_tables(data):
        return
    has_arrays = {"x", "lagged_graph", "role", "task"} <= data.variables.keys()
    has_axes = {"sample", "time", "variable", "lag", "cause", "effect"} <= set(data.dims)
    if not (has_arrays and has_axes) or not _has_whole_graph(data):
        raise CausalmintError("The dataset lacks an axis, or some of its graph. Give it whole.")
    if not data["x"].size:
        raise CausalmintError("The dataset is empty. Load another split.")


def _has_whole_graph(data: xr.Dataset) -> bool:
    in_graph = set(data["cause"].values) & set(data["effect"].values)
    has_lags = data["lag"].values.tolist() == list(range(data.sizes["lag"]))
    return has_lags and set(data["variable"].values) <= in_graph


def _require_distinct(conditions: Iterable[Observation]) -> None:
    """Refuse conditions that the columns `condition` and `level` could not tell apart."""
    counts = Counter((each.name, each.level) for each in conditions)
    for (name, level), count in counts.items():
        if name == CLEAN:
            raise CausalmintError(
                "One of sample.conditions changes nothing. Remove it: the clean runs are always "
                "published."
            )
        if count > 1:
            raise CausalmintError(
                f'sample.conditions has "{name}" at the level {level:g} {count} times. Keep one: '
                "a published condition is found by its name and level."
            )


def _plain(value: Any) -> Any:
    """Turn numpy's numbers and any collection of names into the types that a document takes."""
    if isinstance(value, np.generic | np.ndarray | xr.DataArray):
        return np.asarray(value).tolist()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(item) for item in value]
    return value

"""Every measure of realism, each beside what real data score against real data."""

from collections.abc import Callable
from functools import partial

from causalmint.assessment import classifiers, distances
from causalmint.assessment.comparison import WINDOW, Comparison, Floats, Side
from causalmint.metadata.assessment import Distance, Fidelity
from causalmint.progress import track


def measure_fidelity(comparison: Comparison) -> Fidelity:
    def on_windows(distance: Callable[[Floats, Floats], float]) -> Callable[[Side, Side], float]:
        return lambda a, b: distance(a.windows, b.windows)

    measures: dict[str, Callable[[Side, Side], float]] = {
        "lstm": partial(classifiers.discriminative, classifiers.lstm),
        "trees": partial(classifiers.discriminative, classifiers.trees),
        "mmd": on_windows(distances.mmd),
        "cross_correlation": on_windows(distances.cross_correlation),
        "marginal": on_windows(distances.marginal),
        "autocorrelation": on_windows(distances.autocorrelation),
    }
    found = {
        name: Distance(
            value=round(measure(comparison.real, comparison.generated), 4),
            floor=round(measure(*comparison.halves()), 4),
        )
        for name, measure in track(measures.items(), "measuring fidelity")
    }
    lstm, trees = found.pop("lstm"), found.pop("trees")
    stronger = Distance(value=max(lstm.value, trees.value), floor=max(lstm.floor, trees.floor))
    return Fidelity.model_validate(
        {
            "window": WINDOW,
            "windows": len(comparison.real.blocks),
            "distances": {"discriminative": stronger, **found},
            "classifiers": {"lstm": lstm, "trees": trees},
        }
    )

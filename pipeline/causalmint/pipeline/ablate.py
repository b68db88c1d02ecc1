"""`causalmint ablate` measures a dataset's fidelity under each variant of its model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from causalmint.devices import choose_device
from causalmint.errors import CausalmintError
from causalmint.generators.interface import Generated
from causalmint.pipeline.hardware import set_up
from causalmint.pipeline.ingest import read_source
from causalmint.pipeline.workspace import Workspace
from causalmint.progress import say
from causalmint.tasks.graph.documents import MEASURES, Fidelity
from causalmint.tasks.graph.fidelity import Comparison, measure_fidelity
from causalmint.tasks.graph.task import MOST_VALUES


@dataclass(frozen=True)
class Ablation:
    """An ablation holds the outcome of each variant, by its title."""

    variants: list[str]
    fidelities: dict[str, Fidelity] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    """Why each of the other variants could not be built."""

    def as_json(self) -> list[dict[str, Any]]:
        """Return a row for each variant, with its fidelity or its error."""
        fidelities = {title: fidelity.model_dump() for title, fidelity in self.fidelities.items()}
        return [
            {"variant": title, "fidelity": fidelities.get(title), "error": self.errors.get(title)}
            for title in self.variants
        ]

    def lines(self) -> list[str]:
        """Return a table of each variant's distances and of their floors, and then the errors."""
        rows = {"Variant": [title for title, _ in MEASURES.values()]}
        for title, fidelity in self.fidelities.items():
            rows[title] = [f"{fidelity.distances[measure].value:.3f}" for measure in MEASURES]
        first = next(iter(self.fidelities.values()))
        rows["floor: real data"] = [f"{first.distances[measure].floor:.3f}" for measure in MEASURES]

        title_width = max(map(len, rows))
        widths = [max(map(len, column)) for column in zip(*rows.values(), strict=True)]
        lines = []
        for title, cells in rows.items():
            lines.append("  ".join([title.ljust(title_width), *map(str.rjust, cells, widths)]))
        return lines + [f"{title}: {error}" for title, error in self.errors.items()]


def ablate(workspace: Workspace, name: str, design: bool) -> Ablation:
    """Fit and sample each variant of a dataset's model, and compare the samples with the source.

    With `design` the variants are other architectures, and otherwise each leaves one part out.
    """
    params = workspace.dataset(name)
    generator = workspace.generator(name)
    if generator.variants is None:
        raise CausalmintError(f"{name} has no generator to ablate.")
    variants = generator.variants(params.model, design)
    device = choose_device(workspace.runtime.device)
    real, _ = read_source(workspace, name)
    set_up(generator, device, real.sizes["variable"])

    ablation = Ablation(list(variants))
    for title, changes in variants.items():
        say(f"{name}: {title}")
        try:
            model = generator.fit(params.model.model_copy(update=changes), real, device)
            series = _first_samples(generator.generate(params.sample, model, real, device))
        except CausalmintError as error:
            if not ablation.fidelities:  # The fault is then likely the dataset's own.
                raise
            first_line, _, _ = str(error).partition("\n")
            ablation.errors[title] = first_line
            continue
        comparison = Comparison.of(real["x"].values, series.values.astype(np.float64))
        if comparison is None:
            raise CausalmintError(
                f"{name} has too few windows to compare.\n"
                "Use a longer source, or raise sample.count or sample.length."
            )
        ablation.fidelities[title] = measure_fidelity(comparison)
    return ablation


def _first_samples(generated: Generated) -> xr.DataArray:
    """Return enough samples of the observed variables to compare, as (sample, time, variable)."""
    observed = generated.coordinates["role"].values == "observed"
    parts: list[xr.DataArray] = []
    for part in generated.parts():
        if sum(earlier.size for earlier in parts) >= MOST_VALUES:
            break
        parts.append(part["x"].isel(task=0, variable=observed))
    return xr.concat(parts, "sample")

"""`causalmint ablate`: a dataset's fidelity under each variant of its model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.generators.devices import choose_device, choose_threads
from causalmint.generators.interface import Generated
from causalmint.pipeline.ingest import read_source
from causalmint.pipeline.workspace import Workspace
from causalmint.progress import say
from causalmint.tasks.graph.documents import MEASURES, Fidelity
from causalmint.tasks.graph.fidelity import Comparison, measure_fidelity
from causalmint.tasks.graph.task import MOST_VALUES


@dataclass(frozen=True)
class Table:
    rows: dict[str, Fidelity | str]
    """By variant, its fidelity, or why it could not be built."""

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {"variant": title, "fidelity": None, "error": None}
            | ({"error": row} if isinstance(row, str) else {"fidelity": row.model_dump()})
            for title, row in self.rows.items()
        ]

    def lines(self) -> list[str]:
        cells = [["Variant", *(title for title, _ in MEASURES.values())]]
        measured = [row for row in self.rows.values() if isinstance(row, Fidelity)]
        for title, row in self.rows.items():
            if isinstance(row, Fidelity):
                cells.append([title, *(f"{row.distances[m].value:.3f}" for m in MEASURES)])
        for row in measured[:1]:
            cells.append(["floor: real data", *(f"{row.distances[m].floor:.3f}" for m in MEASURES)])
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in cells
        ]
        return lines + [
            f"{title}: {row}" for title, row in self.rows.items() if isinstance(row, str)
        ]


def ablate(workspace: Workspace, name: str, design: bool) -> Table:
    params, generator = workspace.dataset(name), workspace.generator(name)
    if not params.variants(design):
        raise CausalmintError(f"{name} has no generator to ablate.")
    device, real = choose_device(workspace.runtime.device), read_source(workspace, name)[0]
    choose_threads(device, real.sizes["variable"])
    rows: dict[str, Fidelity | str] = {}
    for title, changes in params.variants(design).items():
        say(f"{name}: {title}")
        try:
            model = generator.fit(params.model.model_copy(update=changes), real, device)
            series = _observed(generator.generate(params.sample, model, real, device))
        except CausalmintError as error:
            if not rows:  # the fault is then likely the dataset's own
                raise
            rows[title] = str(error).partition("\n")[0]
            continue
        if (
            comparison := Comparison.of(real["x"].values, series.values.astype(np.float64))
        ) is None:
            raise CausalmintError(
                f"{name} has too few windows to compare.\n"
                "Use a longer source, or raise sample.count or sample.length."
            )
        rows[title] = measure_fidelity(comparison)
    return Table(rows)


def _observed(generated: Generated) -> xr.DataArray:
    """The first samples, (sample, time, variable)."""
    observed = generated.coordinates["role"].values == "observed"
    parts: list[xr.DataArray] = []
    for part in generated.parts():
        if sum(kept.size for kept in parts) >= MOST_VALUES:
            break
        parts.append(part["x"][0, :, :, observed])
    return xr.concat(parts, "sample")

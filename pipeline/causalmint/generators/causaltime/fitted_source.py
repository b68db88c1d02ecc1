"""A source is made ready to learn from here, and is divided among the regimes."""

from dataclasses import dataclass

import numpy as np
import torch
import xarray as xr

from causalmint.errors import CausalmintError
from causalmint.generators.causaltime.core.drivers import Drivers
from causalmint.generators.causaltime.core.fitting import Fitter, Refinement
from causalmint.generators.causaltime.core.marginals import Marginals, Transform, fit_marginals
from causalmint.generators.causaltime.core.training import Schedule
from causalmint.generators.causaltime.core.windows import FEWEST_TARGETS, Windows
from causalmint.generators.causaltime.model import network_shape
from causalmint.generators.causaltime.params import ModelParams, RefinementParams
from causalmint.generators.causaltime.source import real_windows
from causalmint.tables.episodes import episode_lengths, subjects_of


@dataclass(frozen=True)
class FittedSource:
    """This is what a model learns from: the source's variables, and after them any drivers."""

    part: xr.Dataset
    params: ModelParams
    min_subjects: int
    marginals: Marginals
    windows: Windows
    subjects: torch.Tensor
    """The subject of each row of `windows`."""
    drivers: int = 0

    @staticmethod
    def of(
        part: xr.Dataset, params: ModelParams, min_subjects: int, drivers: int = 0
    ) -> "FittedSource":
        """Fit the marginals of `part`, whose last variables are so many drivers."""
        x = part["x"].values
        names = part["variable"].values.tolist()[: x.shape[2] - drivers]
        transforms: list[Transform] = [params.transforms.get(n, params.transform) for n in names]
        transforms += ["normal_scores"] * drivers
        marginals = fit_marginals(x, transforms, params.marks, subjects_of(part), min_subjects)
        windows = real_windows(part, marginals, params)
        subjects = torch.tensor(np.repeat(subjects_of(part), episode_lengths(x)))
        return FittedSource(part, params, min_subjects, marginals, windows, subjects, drivers)

    def with_drivers(self, drivers: Drivers) -> "FittedSource":
        """Return this source with the drivers' values as further variables."""
        count = len(drivers.children)
        if not count:
            return self
        part = self.part.drop_dims(["cause", "effect"], errors="ignore").pad(variable=(0, count))
        x = part["x"].values
        is_inside = np.arange(x.shape[1]) < episode_lengths(x)[:, None]
        x[is_inside, -count:] = drivers.values
        return FittedSource.of(part, self.params, self.min_subjects, count)

    def fitter(self, device: str) -> Fitter:
        """Return a fitter for all of the source."""
        params = self.params
        return Fitter(
            self.windows.to(device),
            self.marginals,
            network_shape(params, self.part.sizes["variable"]),
            Schedule(**params.training.model_dump()),
            params.noise,
            self.windows.largest_step(self.subjects, self.min_subjects),
            params.periods,
            refinement_of(params.refinement),
            drivers=self.drivers,
        )

    def regime_windows(self) -> list[Windows]:
        """Return what each regime is fitted to. If mechanisms change, each has a stretch of rows.

        Raises:
            CausalmintError: If a stretch is too short, or could show a single episode.
        """
        count = self.params.regime_count
        if self.params.regimes is None or self.params.regimes.change == "graph":
            return [self.windows] * count
        if self.min_subjects > 1:
            raise CausalmintError(
                "With change: mechanisms, each regime is fitted to a part of the source. This "
                "source has many episodes, and such a part could show a single one.\n"
                "Set model.regimes.change to graph."
            )
        size = len(self.subjects) // count
        firsts = range(0, count * size, size)
        stretches = [self.windows.stretch(slice(first, first + size)) for first in firsts]
        for stretch in stretches:
            self._check_stretch(stretch)
        return stretches

    def _check_stretch(self, stretch: Windows) -> None:
        advice = "Lower model.regimes.count, or set its change to graph."
        try:
            training, _ = stretch.split()
        except CausalmintError:
            raise CausalmintError(
                f"A regime's part of the source is too short.\n{advice}"
            ) from None
        names = self.part["variable"].values.tolist()[: self.part.sizes["variable"] - self.drivers]
        for name, count in zip(names, stretch.targets[training].sum(dim=0), strict=False):
            if count < FEWEST_TARGETS:
                raise CausalmintError(
                    f'In one regime\'s part of the source, "{name}" is measured too seldom.\n'
                    f"{advice}"
                )


def refinement_of(params: RefinementParams) -> Refinement:
    """Return a block `refinement` of params.yaml as a fitter takes it."""
    return Refinement(params.updates, params.learning_rate, params.settling)

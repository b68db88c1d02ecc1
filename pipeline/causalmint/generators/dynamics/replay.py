"""An audit runs each sample again from its seed, to check `warmup` and `redrawn`.

Unlike the certificate's replay, such a run feeds its own values back. Other hardware nearly always
gives the same bits, but chaos can amplify one that it rounds otherwise. So a run that comes out
differently is a fault only if the difference is more than a tiny perturbation of its start can
make. The distance between two runs is their largest difference, in standard deviations.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from causalmint.generators.dynamics.generate import MOST_DRAWS, mechanism
from causalmint.generators.dynamics.params import SampleParams
from causalmint.generators.dynamics.runs import Draw, on_all_cores, run
from causalmint.generators.dynamics.system import System, Values
from causalmint.generators.interface import ROUNDING, Unchecked, Verdict
from causalmint.io.stores import Model
from causalmint.progress import track
from causalmint.schema.layout import STORE

SAME_RUN = 1e-6
"""Two runs that are this near are the same run."""
PLAIN_ROUNDING = 1e-3
"""A warmup this near its repeat is put down to rounding, even if no perturbation moves it."""
PERTURBATION_MARGIN = 100
"""Beyond that, it may be this many times as far off as any perturbation moves it."""
STAYS_TOGETHER = 0.1
"""If every perturbed run stays this near one that survives, rounding cannot make it diverge."""
PERTURBATIONS = (1e-6, -1e-6, 3e-6, -3e-6)
"""A start is moved by these shares, which are some times the spacing of float32."""
LATER_DRAWS = 32
"""This many draws from the stated one on are searched for the stored warmup."""


def check_runs(params: SampleParams, model: Model, store: xr.Dataset) -> Verdict:
    """Check that each sample is the first of its seeded runs that does not diverge."""
    verdict = Verdict()
    for task in track(range(store.sizes["task"]), "repeating the burn-in, tasks"):
        equations = mechanism(model, "cpu", task)
        warmup = store["warmup"][task].values
        hidden = equations.hidden()
        if hidden.size:
            warmup = np.dstack([warmup, hidden[:, : equations.lags]])
        samples = [
            _Sample(params, equations.system, task, number, warmup[number], redrawn)
            for number, redrawn in enumerate(store["redrawn"][task].values.tolist())
        ]
        for found in on_all_cores(_Sample.check, samples):
            verdict.faults += found.faults
            verdict.unchecked += found.unchecked
    return verdict


@dataclass(frozen=True)
class _Sample:
    params: SampleParams
    system: System
    task: int
    number: int
    warmup: Values
    """The stored warmup (step, variable), with the hidden variables."""
    redrawn: int

    def check(self) -> Verdict:
        """Check the warmup, and that each earlier draw diverges. Stop at the first fault."""
        if not 0 <= self.redrawn < MOST_DRAWS:
            return self._fault(f"redrawn is {self.redrawn}, which no run can have")
        verdict = self._check_warmup()
        for attempt in range(self.redrawn):
            if verdict.faults:
                break
            found = self._check_diverges(attempt)
            verdict.faults += found.faults
            verdict.unchecked += found.unchecked
        return verdict

    def _check_warmup(self) -> Verdict:
        stated = self.redrawn
        repeated = self._repeat(self.system, stated)
        error = self._distance(repeated, self.warmup)
        if error <= SAME_RUN:
            return Verdict()
        ends_alike = repeated is not None and self._distance(repeated[-1], self.warmup[-1]) == 0
        if ends_alike and error > PLAIN_ROUNDING:  # Runs that chaos has parted do not meet again.
            return self._fault("warmup ends where its seed leads, but gets there otherwise")
        for attempt in range(stated + LATER_DRAWS):
            if self._distance(self._repeat(self.system, attempt), self.warmup) <= SAME_RUN:
                return self._fault(f"redrawn is {stated}, but it is run {attempt} of its seed")
        perturbed = list(self._perturbed(stated))
        # Where the repeated run diverges, only one that does not when perturbed can excuse it.
        if repeated is None and all(each is None for each in perturbed):
            return self._fault(f"run {stated} of its seed diverges before step 0")
        sensitivity = max(self._distance(each, repeated) for each in perturbed)
        if error <= PLAIN_ROUNDING + PERTURBATION_MARGIN * sensitivity:
            return Verdict(unchecked=[Unchecked(STORE, "warmup", ROUNDING)])
        return self._fault(f"warmup is {error:.2g} standard deviations from where its seed leads")

    def _check_diverges(self, attempt: int) -> Verdict:
        repeated = self._repeat(self.system, attempt, self.params.length)
        if repeated is None:
            return Verdict()
        perturbed = self._perturbed(attempt, self.params.length)
        if all(self._distance(each, repeated) <= STAYS_TOGETHER for each in perturbed):
            return self._fault(f"redrawn is {self.redrawn}, but run {attempt} does not diverge")
        return Verdict(unchecked=[Unchecked(STORE, "redrawn", ROUNDING)])

    def _repeat(self, system: System, attempt: int, length: int = 0) -> Values | None:
        """Return the warmup and `length` steps as `generate` makes them, unless they diverge."""
        draw = Draw.of(self.params, self.task, self.number, attempt)
        (series,), (survived,) = run(system, *draw, length)
        return series[draw.burn_in - len(self.warmup) :] if survived else None

    def _perturbed(self, attempt: int, length: int = 0) -> Iterator[Values | None]:
        """Repeat a run from starts that differ by little more than rounding."""
        starts = self.system.starts
        for share in PERTURBATIONS:
            moved = starts + share * (np.abs(starts) + self.system.scale[:, None])
            yield self._repeat(
                self.system._replace(starts=moved.astype(np.float32)), attempt, length
            )

    def _distance(self, first: Values | None, second: Values | None) -> float:
        if first is None or second is None:
            return np.inf
        return float((np.abs(first.astype(np.float64) - second) / self.system.scale).max())

    def _fault(self, problem: str) -> Verdict:
        return Verdict([f"Task {self.task}, sample {self.number}: {problem}."])

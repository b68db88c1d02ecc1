"""Running each sample again from its seed, to check `warmup` and `redrawn`.

Unlike replay, a run feeds its own values back. Other hardware nearly always gives the same bits,
but chaos can amplify one that it rounds otherwise. So a run that comes out differently is a fault
only if the difference is more than a nudge of its start can make.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import xarray as xr

from causalmint.generators.dynamics.generate import MOST_DRAWS, STAGGER, STRIDE, mechanism
from causalmint.generators.dynamics.params import SampleParams
from causalmint.generators.dynamics.runs import Values, keys_of, on_all_cores, run
from causalmint.generators.dynamics.system import System
from causalmint.generators.interface import ROUNDING, Unchecked, Verdict
from causalmint.io.stores import Model
from causalmint.progress import track
from causalmint.schema.layout import STORE

# A distance is the largest difference between two runs, in spreads of its variable.
SAME_RUN = 1e-6
"""Two runs that are this near are the same run."""
PLAIN_ROUNDING = 1e-3
"""A warmup this near its repeat is put down to rounding, even if no nudge moves it."""
NUDGE_MARGIN = 100
"""Beyond that, it may be this many times as far off as any nudge moves it."""
STAYS_TOGETHER = 0.1
"""If every nudged run stays this near a sound one, rounding cannot have made it diverge."""

NUDGES = (1e-6, -1e-6, 3e-6, -3e-6)
"""The shares by which a start is moved. They are some times the spacing of float32."""
LATER_DRAWS = 32
"""How many draws from the stated one on are searched for the stored warmup."""


def check_runs(params: SampleParams, model: Model, store: xr.Dataset) -> Verdict:
    """Check that each sample is the first of its seeded runs that does not diverge."""
    verdict = Verdict()
    for task in track(range(store.sizes["task"]), "repeating the burn-in, tasks"):
        equations = mechanism(model, "cpu", task)
        warmup, hidden = store["warmup"][task].values, equations.hidden()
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
    """As stored, with the hidden variables."""
    redrawn: int

    def check(self) -> Verdict:
        if not 0 <= self.redrawn < MOST_DRAWS:
            return self._fault(f"redrawn is {self.redrawn}, which no run can have")
        verdict = self._check_start()
        for draw in range(self.redrawn):
            if verdict.faults:
                break
            found = self._check_diverges(draw)
            verdict.faults += found.faults
            verdict.unchecked += found.unchecked
        return verdict

    def _check_start(self) -> Verdict:
        repeated = self._run(self.redrawn, 0)
        error = self._distance(repeated, self.warmup)
        if error <= SAME_RUN:
            return Verdict()
        for draw in range(self.redrawn + LATER_DRAWS):
            if self._distance(self._run(draw, 0), self.warmup) <= SAME_RUN:
                return self._fault(f"redrawn is {self.redrawn}, but it is run {draw} of its seed")
        wander = max(self._distance(each, repeated) for each in self._nudged(self.redrawn, 0))
        # Where the repeated run diverges, only one that does not when nudged can excuse it.
        if repeated is None and all(each is None for each in self._nudged(self.redrawn, 0)):
            return self._fault(f"run {self.redrawn} of its seed diverges before step 0")
        if error <= PLAIN_ROUNDING + NUDGE_MARGIN * wander:
            return Verdict(unchecked=[Unchecked(STORE, "warmup", ROUNDING)])
        return self._fault(f"warmup is {error:.2g} spreads from where its seed leads")

    def _check_diverges(self, draw: int) -> Verdict:
        repeated = self._run(draw, self.params.length)
        if repeated is None:
            return Verdict()
        nudged = self._nudged(draw, self.params.length)
        if all(self._distance(each, repeated) <= STAYS_TOGETHER for each in nudged):
            return self._fault(f"redrawn is {self.redrawn}, but run {draw} does not diverge")
        return Verdict(unchecked=[Unchecked(STORE, "redrawn", ROUNDING)])

    def _run(self, draw: int, length: int, system: System | None = None) -> Values | None:
        """The warmup and `length` steps as `generate` makes them, or None if the run diverges."""
        params = self.params
        keys = keys_of(params.seed, self.task, [self.number], [draw])
        start = params.seed + self.number + draw * STRIDE
        burn_in = params.burn_in + int(keys[0]) % STAGGER
        series, sound = run(system or self.system, keys, [start], burn_in, length)
        return series[0, burn_in - len(self.warmup) :] if sound[0] else None

    def _nudged(self, draw: int, length: int) -> Iterator[Values | None]:
        starts = self.system.starts
        for nudge in NUDGES:
            moved = starts + nudge * (np.abs(starts) + self.system.scale[:, None])
            yield self._run(draw, length, self.system._replace(starts=moved.astype(np.float32)))

    def _distance(self, one: Values | None, other: Values | None) -> float:
        if one is None or other is None:
            return np.inf
        return float((np.abs(one.astype(np.float64) - other) / self.system.scale).max())

    def _fault(self, problem: str) -> Verdict:
        return Verdict([f"Task {self.task}, sample {self.number}: {problem}."])

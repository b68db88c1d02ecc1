"""Real series as windows to learn from, with the clocks that go with them."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from causalmint.errors import CausalmintError

FOLDS = 5  # One block in so many, or one episode, is held out.
WINDOWS_PER_BLOCK = 12
FEWEST_TARGETS = 20
NARROWEST_INTERVAL = 0.01  # It reaches this many usual steps to either side of a value.


@dataclass(frozen=True)
class Windows:
    """These are episodes laid end to end. A window is named by the row that follows it."""

    filled: Tensor
    """The values, (row, variable). A gap holds the episode's last value, or 0 before its first."""
    observed: Tensor
    """Whether each value was observed, (row, variable)."""
    elapsed: Tensor
    """The steps since the episode began, (row,)."""
    clocks: Tensor
    """The clocks' values, (row, clock)."""
    intervals: Tensor
    """The ends of the censoring interval that each value stands for, (2, row, variable)."""
    lags: int

    @staticmethod
    def of(
        z: Tensor, lags: int, clocks: Tensor | None = None, intervals: Tensor | None = None
    ) -> "Windows":
        """Lay out `z` (episode, time, variable), which has NaN in gaps and after an episode's end.

        `clocks` is (episode, time, clock), and `intervals` is (2, episode, time, variable).
        """
        if clocks is None:
            clocks = z[..., :0]
        observed = ~z.isnan()
        time = torch.arange(z.shape[1], device=z.device)
        lengths = ((time + 1) * observed.any(dim=2)).amax(dim=1)
        if lengths.max() <= lags:
            raise CausalmintError(
                "The series is shorter than its window: the longest episode has "
                f"{int(lengths.max())} steps, and model.lags = {lags} needs at least {lags + 1}.\n"
                "Give a longer series, or lower model.lags."
            )
        inside = time < lengths[:, None]
        elapsed = time.expand_as(inside)[inside]
        last_seen = (time[:, None] * observed).cummax(dim=1).values
        filled = z.gather(1, last_seen).nan_to_num(0.0)[inside]
        intervals = filled.expand(2, -1, -1) if intervals is None else intervals[:, inside]
        windows = Windows(filled, observed[inside], elapsed, clocks[inside], intervals, lags)

        margin = NARROWEST_INTERVAL * windows.usual_step()
        low, high = intervals
        widened = torch.stack([low.fmin(filled - margin), high.fmax(filled + margin)])
        return replace(windows, intervals=widened)

    def to(self, device: str) -> "Windows":
        """Return the same windows on `device`."""
        tensors = (self.filled, self.observed, self.elapsed, self.clocks, self.intervals)
        filled, observed, elapsed, clocks, intervals = (tensor.to(device) for tensor in tensors)
        return Windows(filled, observed, elapsed, clocks, intervals, self.lags)

    def first_variables(self, count: int) -> "Windows":
        """Return the windows of the first `count` variables."""
        return replace(
            self,
            filled=self.filled[:, :count],
            observed=self.observed[:, :count],
            intervals=self.intervals[..., :count],
        )

    def stretch(self, rows: slice) -> "Windows":
        """Return some neighbouring rows. No window reaches back before the first of them."""
        elapsed = self.elapsed[rows]
        return Windows(
            self.filled[rows],
            self.observed[rows],
            elapsed.minimum(torch.arange(len(elapsed), device=elapsed.device)),
            self.clocks[rows],
            self.intervals[:, rows],
            self.lags,
        )

    def before(self, rows: Tensor, extra: int = 0) -> Tensor:
        """Return the windows before `rows`, as (row, lags + extra, variable then clock).

        Where one reaches back past the start of its episode, the first step repeats.
        """
        back = torch.arange(self.lags + extra, 0, -1, device=rows.device)
        steps = rows[:, None] - torch.minimum(back, self.elapsed[rows, None])
        return torch.cat([self.filled[steps], self.clocks[steps]], dim=2)

    def rows(self) -> Tensor:
        """Return every row that has a whole window before it in its own episode."""
        return torch.nonzero(self.elapsed >= self.lags).flatten()

    def rows_with_targets(self) -> Tensor:
        """Return the rows in which some value may be predicted."""
        return torch.nonzero(self.targets.any(dim=1)).flatten()

    def starting_rows(self) -> Tensor:
        """Return the rows to start runs from, whose windows are half as full as the fullest."""
        rows = self.rows()
        running_total = self.observed.sum(dim=1).cumsum(0)
        seen_before = torch.cat([running_total.new_zeros(1), running_total])
        counts = seen_before[rows] - seen_before[rows - self.lags]
        return rows[2 * counts >= counts.max()]

    @cached_property
    def targets(self) -> Tensor:
        """This marks the values that may be predicted, (row, variable). No filled one is.

        The value after a gap is several steps' change, and would inflate the noise. It is left
        out too, unless that would leave the variable less than half of its values.
        """
        candidates = self.observed & (self.elapsed >= self.lags)[:, None]
        after_a_value = candidates & self.observed.roll(1, dims=0)
        are_enough = 2 * after_a_value.sum(0) >= candidates.sum(0)
        return torch.where(are_enough, after_a_value, candidates)

    def split(self) -> tuple[Tensor, Tensor]:
        """Return rows for training and for validation, whose windows and targets share no step.

        Whole episodes are held out where there are many, and blocks of time otherwise.
        """
        episode = (self.elapsed == 0).cumsum(0) - 1
        long_enough = episode[self.elapsed == self.lags]
        if len(long_enough) >= 2 * FOLDS:
            held_out = torch.isin(episode, long_enough[FOLDS // 2 :: FOLDS])
        else:
            block = min(WINDOWS_PER_BLOCK * (self.lags + 1), len(episode) // FOLDS)
            position = torch.arange(len(episode), device=episode.device)
            held_out = position // max(block, 1) % FOLDS == FOLDS // 2
        rows = self.rows_with_targets()
        spanned = held_out[rows[:, None] - torch.arange(self.lags + 1, device=rows.device)]
        training = rows[~spanned.any(dim=1)]
        validation = rows[spanned.all(dim=1)]
        if len(training) < FEWEST_TARGETS or len(validation) == 0:
            raise CausalmintError(
                f"The series is too short for its window: with model.lags = {self.lags} it gives "
                f"{len(training)} windows to train on and {len(validation)} to validate on, and "
                f"at least {FEWEST_TARGETS} and 1 are needed.\n"
                "Give a longer series, or lower model.lags."
            )
        return training, validation

    def usual_step(self, values: Tensor | None = None) -> Tensor:
        """Return the root mean square change from one step to the next, (variable,).

        It is that of `filled`, unless the same `values` are given in other units.
        """
        squares = self._changes(self.filled if values is None else values).square().sum(0)
        return (squares / self.targets.sum(0)).sqrt().clamp(min=1e-3)

    def largest_step(self, subjects: Tensor | None = None, min_subjects: int = 1) -> Tensor:
        """Return the largest one-step change that `min_subjects` subjects make, (variable,).

        `subjects` numbers the subject of each row. The result is a mean over `min_subjects` of
        them, so that it is not the change of any one.
        """
        sizes = self._changes(self.filled).abs()
        if subjects is not None:
            numbers, subject = subjects.unique(return_inverse=True)
            by_subject = sizes.new_zeros(len(numbers), sizes.shape[1])
            sizes = by_subject.scatter_reduce(0, subject[:, None].expand_as(sizes), sizes, "amax")
        ranked = sizes.topk(min(2 * min_subjects - 1, len(sizes)), dim=0).values
        return ranked[min_subjects - 1 :].mean(dim=0).maximum(self.usual_step())

    def _changes(self, values: Tensor) -> Tensor:
        """Return each target's change from the step before, and zero elsewhere."""
        return (values - values.roll(1, dims=0)) * self.targets


def at_most(rows: Tensor, count: int) -> Tensor:
    """Return a random `count` of `rows`, or all of them if there are no more."""
    return rows if len(rows) <= count else rows[torch.randperm(len(rows))[:count]]


def draw_rows(rows: Tensor, count: int) -> Tensor:
    """Draw `count` of `rows` with replacement."""
    return rows[torch.randint(len(rows), (count,), device=rows.device)]

"""A method's edges on the table itself are kept, resampled and compared with the twins' here."""

from dataclasses import dataclass

import numpy as np

from causalmint.advising.dependence import dependent_pairs
from causalmint.advising.trials import Trial
from causalmint.evaluation.statistics import Flags, Floats
from causalmint.methods.preparing import filled
from causalmint.progress import track
from causalmint.transfer.answers import Answer, Function, ask, pairs_among
from causalmint.transfer.parts import BLOCKS, block_resample, step_count

RESAMPLES = 20
UNLIKE_RATIO = 1.5
UNLIKE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Finding:
    """This is one method's graph of the table, with its trial on the twins."""

    trial: Trial
    scores: Floats
    """The scores (cause, effect)."""
    kept: Flags
    """The edges (cause, effect)."""
    unlike: str | None
    """How it behaves otherwise on the table than on the twins, if it does."""


def find_edges(whole: Answer, part: Answer, trial: Trial, dependent: Flags) -> Finding:
    """Keep the edges that score above the twins' threshold, among the `dependent` pairs.

    Scores can grow with the length of the data, so the threshold holds only for the `part` that the
    twins are as long as. It says how many pairs pass, and the `whole` table says which.
    """
    count = int(part.above(trial.threshold).sum())
    is_pair = pairs_among(len(dependent))
    descending = np.sort(whole.scores[is_pair])[::-1]
    highest_left_out = descending[count] if count < len(descending) else -np.inf
    kept = whole.above(highest_left_out) & dependent
    return Finding(trial, whole.scores, kept, _unlike_twins(part, trial))


def edge_stability(
    method: Function, threshold: float, x: Floats, part_steps: int, seed: int
) -> Floats:
    """Return the share of resamples of `x` that keep each edge (cause, effect) by the same rule.

    `x` is (sample, time, variable), with its gaps. The method gets `part_steps` of each resample,
    which is the length that the threshold was tuned for.
    """
    rng = np.random.default_rng(seed)
    *_, variables = x.shape
    most_length = part_steps // BLOCKS if part_steps < step_count(x) else part_steps
    times_kept = np.zeros((variables, variables))
    for _ in track(range(RESAMPLES), "resampling the table"):
        resample = block_resample(x, rng, most_length)
        _, length, _ = resample.shape
        answer = ask(method, filled(resample[: part_steps // length]))
        if isinstance(answer, Answer):
            times_kept += answer.above(threshold) & dependent_pairs(resample)
    return times_kept / RESAMPLES


def _unlike_twins(answer: Answer, trial: Trial) -> str | None:
    """Say so if a method finds far more or far fewer edges on the table than on any twin."""
    on_twins = [each for each in trial.answers if isinstance(each, Answer)]
    pairs = int(pairs_among(len(answer.scores)).sum())
    counts = {
        "pass the threshold": [int(each.above(trial.threshold).sum()) for each in on_twins],
        "pass its own test": [each.own_edges or 0 for each in on_twins],
    }
    on_table = (int(answer.above(trial.threshold).sum()), answer.own_edges or 0)
    for (criterion, usual), count in zip(counts.items(), on_table, strict=True):
        if _is_unlike(count, usual, pairs):
            spread = f"{min(usual):,} to {max(usual):,}" if np.ptp(usual) else f"{min(usual):,}"
            return f"{count:,} of {pairs:,} pairs {criterion} on the table, and {spread} on a twin."
    return None


def _is_unlike(count: int, usual: list[int], pairs: int) -> bool:
    """Say whether a count lies outside all `usual` ones, and far from their median.

    Among 20 twins and a table like them, the table has the extreme count one time in ten.
    """
    if min(usual) <= count <= max(usual):
        return False
    fewer, more = sorted([count, float(np.median(usual))])
    return more >= UNLIKE_RATIO * fewer and more - fewer >= UNLIKE_SHARE * pairs

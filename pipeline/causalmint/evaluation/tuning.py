"""An `Experiment` tunes one method on one dataset, and then runs it on the scored tasks.

The truth of a scored task never chooses anything. A setting is chosen on other tasks where there
are any, and otherwise by a criterion that needs no truth. What the scored tasks' truth would have
chosen is measured too, and is only reported.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from causalmint.evaluation.evaluator import Answers, Evaluator, Run, run_method
from causalmint.evaluation.method import Method
from causalmint.evaluation.results import Entry
from causalmint.evaluation.settings import Description, describe, functions_of
from causalmint.evaluation.statistics import DIGITS
from causalmint.schema.scores import Tuning

BASELINE_SETTINGS = 4
"""The size of a baseline's grid. A grid of more than twice this is pointed out."""


class Job(NamedTuple):
    """A job asks for one run of a method."""

    evaluator: Evaluator
    position: int
    """The task's position in that evaluator."""
    point: int
    """The position of the setting in the method's grid."""
    seed: int


Runner = Callable[[Sequence[Job]], Sequence[Run]]
"""A runner does one method's jobs, and returns their runs in the same order."""


@dataclass
class Experiment:
    """An experiment is one method on one dataset. `run_experiments` carries it out."""

    name: str
    description: Description
    evaluator: Evaluator
    is_brief: bool = False
    """Whether to tune no threshold, and try nothing else if the tasks to tune on cannot choose."""
    hindsight: bool = True
    """Whether to measure the gain in hindsight, for which every setting runs on scored tasks."""

    def __post_init__(self) -> None:
        self.runs: dict[Job, Run] = {}
        self.points = range(len(self.description.settings))
        self.tunes_threshold = self.evaluator.has_thresholds and not self.is_brief
        self.tuning = None
        if len(self.points) > 1 or self.tunes_threshold:
            self.tuning = self.evaluator.for_tuning(spare_half=self.description.is_learnt)

    def jobs_for_tuning(self) -> list[Job]:
        """Return the jobs that try every setting on the tasks to tune on, with the first seed."""
        return self._every_setting(self.tuning) if self.tuning else []

    def jobs_for_probing(self) -> list[Job]:
        """Return those that try every setting on some scored tasks, once tuning has been done."""
        is_needed = self.hindsight or self._is_chosen_without_truth
        return self._every_setting(self.evaluator) if len(self.points) > 1 and is_needed else []

    def jobs_for_scoring(self) -> list[Job]:
        """Return the jobs of the chosen setting, once all others have been done."""
        return [job for by_task in self._scored_jobs() for job in by_task]

    def entry(self) -> Entry:
        """Return the runs to score, once all jobs have been done."""
        threshold = None
        if self.tuning and self.tunes_threshold:
            threshold = self.tuning.best_threshold(self._answers(self.tuning, self.chosen))
        runs = [[self._decided(job, threshold) for job in jobs] for jobs in self._scored_jobs()]
        tuning = None
        if len(self.points) > 1 or self.tunes_threshold:
            tuning = Tuning(
                tried=len(self.points),
                chosen=self.description.varying(self.chosen),
                threshold=threshold,
                hindsight_gain=self._hindsight_gain(),
            )
        settings = self.description.settings[self.chosen]
        return Entry(self.name, runs, settings, self._warnings(), tuning=tuning)

    @cached_property
    def merits(self) -> list[float] | None:
        """The merit of each setting, or None if nothing but the scored truth could choose one."""
        if not self._is_chosen_without_truth:
            return self._merits_in_tuning
        judged = [
            self.evaluator.merit_without_truth(self._answers(self.evaluator, point))
            for point in self.points
        ]
        return None if None in judged else [merit for merit in judged if merit is not None]

    @cached_property
    def chosen(self) -> int:
        """The position in the grid of the best setting. One that never answered is passed over."""
        if len(self.points) == 1:
            return 0
        answered = {
            job.point for job, run in self.runs.items() if run.answer and self._chooses(job)
        }
        merits = self.merits or [0.0] * len(self.points)
        return max(self.points, key=lambda point: (point in answered, merits[point]))

    @cached_property
    def _merits_in_tuning(self) -> list[float] | None:
        """The score of each setting on the tasks to tune on, if there are any that give one."""
        tuning = self.tuning
        if not tuning:
            return None
        merits = [tuning.ranking_value(self._answers(tuning, point)) for point in self.points]
        return None if np.isnan(merits).any() else merits

    @property
    def _is_chosen_without_truth(self) -> bool:
        """Whether the criterion that needs no truth must choose, from runs on the scored tasks."""
        return not self.tuning or (self._merits_in_tuning is None and not self.is_brief)

    def _every_setting(self, evaluator: Evaluator) -> list[Job]:
        return [job for point in self.points for job in _probe_jobs(evaluator, point)]

    def _chooses(self, job: Job) -> bool:
        """Say whether a job is among those by which the setting is chosen."""
        return job.evaluator is (self.tuning or self.evaluator)

    def _scored_jobs(self) -> list[list[Job]]:
        """Return the jobs whose runs are scored, by seed and then by task."""
        protocol = self.evaluator.protocol
        seeds = range(protocol.seeds if self.description.is_stochastic else 1)
        positions = range(len(protocol.tasks))
        return [
            [Job(self.evaluator, position, self.chosen, seed) for position in positions]
            for seed in seeds
        ]

    def _answers(self, evaluator: Evaluator, point: int) -> Answers:
        return [self.runs[job].answer for job in _probe_jobs(evaluator, point)]

    def _decided(self, job: Job, threshold: float | None) -> Run:
        run = self.runs[job]
        if not run.answer or not self.tunes_threshold:
            return run
        return replace(run, answer=self.evaluator.decide(job.position, run.answer, threshold))

    def _hindsight_gain(self) -> float | None:
        if len(self.points) == 1 or not self.hindsight:
            return None
        values = [
            self.evaluator.ranking_value(self._answers(self.evaluator, point))
            for point in self.points
        ]
        gain = max(values) - values[self.chosen]
        return None if math.isnan(gain) else round(gain, DIGITS)

    def _warnings(self) -> list[str]:
        warnings = []
        tried = len(self.points)
        if tried > 1 and self.merits is None:
            warnings.append(
                "Nothing but the scored truth could tune it, so it has its first setting."
            )
        if tried > 2 * BASELINE_SETTINGS:
            warnings.append(
                f"It was tuned over {tried} settings, and a baseline over {BASELINE_SETTINGS}."
            )
        failures = [run for job, run in self.runs.items() if run.problem and self._chooses(job)]
        if failures and tried > 1 and not self.is_brief:
            warnings.append(f"{len(failures)} run(s) failed in tuning. {failures[0].problem}")
        return warnings


def run_experiments(experiments: Sequence[Experiment], runner: Runner) -> list[Entry]:
    """Tune and run one method on any number of datasets, and return its entry for each."""
    phases = (Experiment.jobs_for_tuning, Experiment.jobs_for_probing, Experiment.jobs_for_scoring)
    for next_jobs in phases:
        waiting = [
            (experiment, job)
            for experiment in experiments
            for job in next_jobs(experiment)
            if job not in experiment.runs
        ]
        runs = runner([job for _, job in waiting])
        for (experiment, job), run in zip(waiting, runs, strict=True):
            experiment.runs[job] = run
    return [experiment.entry() for experiment in experiments]


def tune_in_process(name: str, method: Method, evaluator: Evaluator) -> Entry:
    """Choose the setting of a quick method, and run it in this process without recording times."""
    functions = functions_of(method)

    def run(job: Job) -> Run:
        given = job.evaluator.method_input(job.position)
        return replace(run_method(functions[job.point], given, job.seed), seconds=None)

    experiment = Experiment(name, describe(functions), evaluator, is_brief=True, hindsight=False)
    (entry,) = run_experiments([experiment], lambda jobs: list(map(run, jobs)))
    return entry


def _probe_jobs(evaluator: Evaluator, point: int) -> list[Job]:
    return [Job(evaluator, position, point, seed=0) for position in evaluator.probe_positions()]

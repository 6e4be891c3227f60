"""Choosing among set-ups, by how well small maps can explain the photos under each."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...common.deadline import Deadline
from ...model.calibration import Calibration
from ...tracing.maps import Atlas
from ..corrections import corrected, kinds_of
from ..first_estimate import first_estimate
from ..loss import LEAST_ERROR
from ..measurements import Measurements
from ..objective import Objective
from ..observations import gather
from ..parameters.kind import REGIONS, VIEWPOINTS, Direction
from ..parameters.lights import LEVEL
from ..parameters.setup import Setup
from ..plan import coarser
from ..problem import Problem
from ..solvers.spike_and_slab import PROOF
from ..tracer import Tracer
from .level import missing_gain

PIXELS = 20_000
"""In all photos together: enough for highlights, and too few for a camera's error to matter."""
MOST_VIEWS = 64
MISTAKE_ODDS = 1 / 20
"""Of any one mistake, before a photo is seen."""


@dataclass(eq=False)
class Trial:
    changes: Direction
    level: Direction
    """The guess at the lights' strength that goes with them. Empty if the scene's will do."""
    objective: Objective
    atlas: Atlas

    @property
    def calibration(self) -> Calibration:
        return _summed(self.changes, self.level)

    @cached_property
    def misfit(self) -> float:
        estimate = first_estimate(self.objective, self.atlas, Deadline())
        return max(float(np.nanmean(estimate.objective.misfits)), LEAST_ERROR)


class Trials:
    def __init__(self, problem: Problem, measurements: Measurements, tracer: Tracer) -> None:
        plan = coarser(problem.plan, problem.job, problem.views, PIXELS, set())
        self.problem, self.tracer = problem.replanned(plan), tracer
        found = gather(self.problem, measurements, tracer.frozen)
        lots = np.random.default_rng(0).permutation(len(problem.views))
        self.observations = found[lots[found.view] < MOST_VIEWS]

    def best(self, deadline: Deadline) -> Trial:
        """The scene's own set-up, with one mistake after another mended."""
        best, setup = self._tried({}), Setup(self.problem.job)
        while True:
            others = (best.changes | other for other in setup.alternatives(best.changes))
            trials = (self._tried(o) for o in others if o != best.changes and not deadline.passed)
            other = min(trials, key=lambda trial: trial.misfit, default=None)
            if other is None or not self._beats(other, best):
                return best
            best = other

    def misfit(self) -> float:
        """Of the problem as it is, but for a guess at the lights' strength."""
        return self._tried({}).misfit

    def proves(self, changes: Direction) -> bool:
        """Whether the photos show this one mistake in the problem's set-up."""
        return self._beats(self._tried(changes), self._tried({}))

    def _beats(self, other: Trial, best: Trial) -> bool:
        # Residuals have Laplace's distribution. Pairs of photos share the model's errors.
        independent = REGIONS * min(len(self.problem.job.shots), VIEWPOINTS) / 2
        return bool(other.misfit * (PROOF / MISTAKE_ODDS) ** (1 / independent) < best.misfit)

    def _tried(self, changes: Direction) -> Trial:
        job, level = self.problem.job, {}
        problem = self.problem.corrected(corrected(job, Calibration(changes)))
        objective = problem.objective(self.observations, self.tracer)
        kinds = (kind for kind in kinds_of(problem.job) if kind.solved)
        blocks = (block for kind in kinds for block in kind.blocks(objective.batches.brightness))
        block = next((block for block in blocks if block.name == LEVEL), None)
        if block and (gain := missing_gain(objective)) != 1:
            level = {key: share * math.log(gain) for key, share in block.directions[0].items()}
            problem = self.problem.corrected(corrected(job, _summed(changes, level)))
            objective = problem.objective(self.observations, self.tracer)
        return Trial(changes, level, objective, problem.atlas)


def _summed(changes: Direction, more: Direction) -> Calibration:
    sums = {key: changes.get(key, 0) + more.get(key, 0) for key in changes | more}
    return Calibration({key: value for key, value in sums.items() if value})

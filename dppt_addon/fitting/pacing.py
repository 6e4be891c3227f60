"""When to stop refining, and how long that will take."""

import time

import drjit as dr

from ..model.settings import Effort
from .blocks import Vector
from .deadline import Deadline
from .objective import Objective
from .refinement import Step
from .unknowns import KINDS

BELOW_NOISE, BELOW_TOLERANCE = 0.1, 0.025
"""The fit has converged if, since the last check, the renders changed by less than this share of
the photos' noise, or each map on average by less than that share of its tolerance."""
FEWEST_STEPS = 12
CHECK_EVERY = 1.25
"""Checks fall at step counts in this ratio."""
CLOSING_STEPS = 6
"""What confidence and the report cost, in steps."""


class Pace:
    def __init__(self, objective: Objective, effort: Effort, deadline: Deadline) -> None:
        self.objective, self.effort, self.deadline = objective, effort, deadline
        self.steps, self.expected_steps, self.converged = 0, effort.steps / 3, False
        self._step_seconds, self._last = 0.0, time.time()
        self._checked_step = 0
        self._checked: Vector = []

    def record(self, step: Step) -> None:
        now = time.time()
        self.steps += 1
        # The first steps compile, so they are soon forgotten.
        share = 1 if self.steps <= 3 else 0.3
        self._step_seconds += (now - self._last - self._step_seconds) * share
        self._last = now
        if self.steps < max(self._checked_step * CHECK_EVERY, FEWEST_STEPS / CHECK_EVERY):
            return
        if self._checked:
            unrest = self._unrest(step) / self.effort.slack
            self.converged = unrest < 1
            self.expected_steps = min(self.steps * max(unrest**1.5, CHECK_EVERY), self.effort.steps)
        self._checked_step, self._checked = self.steps, step.values

    @property
    def finished(self) -> bool:
        closing = self._step_seconds * (1 + CLOSING_STEPS if self.steps > 2 else 1)
        return self.converged or self.steps >= self.effort.steps or closing > self.deadline.left

    @property
    def seconds_left(self) -> float:
        steps = max(self.expected_steps - self.steps, 0) + CLOSING_STEPS
        return max(min(steps * self._step_seconds, self.deadline.left), 0)

    def _unrest(self, step: Step) -> float:
        """The change since the last check, over the change that counts as converged."""
        change = [new - old for new, old in zip(step.values, self._checked, strict=True)]
        squared = dr.sum(step.curvature.quadratic(change))[0] / self.objective.batches.count
        seen = max(step.curvature.seen_count(), 1)
        in_tolerances = max(
            dr.sum(sum(map(dr.abs, change[part])))[0] / KINDS[name].count / KINDS[name].tolerance
            for name, part in self.objective.unknowns.parts.items()
        )
        in_noise = (max(squared, 0) / step.variance) ** 0.5
        return float(min(in_noise / BELOW_NOISE, in_tolerances / seen / BELOW_TOLERANCE))

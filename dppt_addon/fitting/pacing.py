"""When to stop refining, and how long that will take."""

import math
import time

import drjit as dr

from .blocks import Vector
from .refinement import State, is_seen
from .unknowns import Unknowns

SETTLED = 0.015
"""Of each map's tolerance: the mean change between checks at which it has converged."""
FEWEST_STEPS, MOST_STEPS = 12, 400
CHECK_EVERY = 1.25
"""Checks fall at step counts in this ratio."""
CLOSING_STEPS = 5
"""What confidence, the report and writing back cost, in steps, beyond their fixed cost."""


class Pace:
    def __init__(self, unknowns: Unknowns, deadline: float) -> None:
        self.unknowns, self.deadline = unknowns, deadline
        self.steps, self.expected_steps, self.converged = 0, 100.0, False
        self._step_seconds, self._last = 0.0, time.time()
        self._checked: tuple[int, Vector] | None = None

    def record(self, state: State) -> None:
        now = time.time()
        self.steps += 1
        # The first steps compile, so they are soon forgotten.
        share = 1 if self.steps <= 2 else 0.3
        self._step_seconds += (now - self._last - self._step_seconds) * share
        self._last = now
        if self._checked is None or self.steps >= max(self._checked[0] * CHECK_EVERY, FEWEST_STEPS):
            if self._checked is not None:
                unrest = self._change(state, self._checked[1]) / SETTLED
                self.converged = unrest < 1
                self.expected_steps = min(self.steps * unrest**1.5, MOST_STEPS)
            self._checked = self.steps, state.average
        self.expected_steps = max(self.expected_steps, self._checked[0] * CHECK_EVERY)

    @property
    def finished(self) -> bool:
        closing = self._step_seconds * (1 + CLOSING_STEPS if self.steps > 1 else 1)
        return self.converged or self.steps >= MOST_STEPS or time.time() + closing > self.deadline

    @property
    def seconds_left(self) -> float:
        steps = max(self.expected_steps - self.steps, 0) + CLOSING_STEPS
        return max(min(steps * self._step_seconds, self.deadline - time.time()), 0)

    def _change(self, state: State, before: Vector) -> float:
        seen = is_seen(state.curvature)
        changes = [
            dr.sum(dr.select(seen, dr.abs(new - old), 0))[0] / kind.tolerance
            for new, old, kind in zip(state.average, before, self.unknowns.kinds, strict=True)
        ]
        worst = max(
            math.fsum(changes[part]) / len(changes[part]) for part in self.unknowns.parts.values()
        )
        return float(worst / max(dr.count(seen)[0], 1))

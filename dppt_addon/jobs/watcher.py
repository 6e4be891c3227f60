"""Telling and showing how a recovery stands."""

import time
from collections.abc import Callable
from dataclasses import replace

import mitsuba as mi

from ..fitting.confidence import confidence_maps
from ..fitting.objective import Objective
from ..fitting.prior import Prior
from ..fitting.refinement import Step
from ..fitting.snapshots import snapshot
from ..model.result import Progress
from ..model.scene import Layers
from ..tracing.maps import Atlas

SNAPSHOT_SECONDS, SNAPSHOT_SHARE = 1.0, 0.05
"""Snapshots come at most this often, and take at most this share of the time."""


class Watcher:
    def __init__(
        self, tell: Callable[[Progress], None], show: Callable[[Layers], None] | None
    ) -> None:
        self.tell, self.show = tell, show
        self.began, self.fraction = time.time(), 0.0
        self.errors: list[tuple[float, float]] = []
        self.end = 1.0
        """Where the progress bar stands once the whole has been fitted."""
        self.latest: mi.Float | None = None
        """The best maps so far."""
        self._next_snapshot = 0.0

    def advance(self, progress: Progress) -> None:
        self.fraction = max(self.fraction, progress.fraction)
        self.tell(replace(progress, fraction=self.fraction))

    def snapshot(self, objective: Objective, atlas: Atlas, step: Step, sharp: mi.Float) -> None:
        if self.show is None or (now := time.time()) < self._next_snapshot:
            return
        known, prior = step.curvature.over(step.variance), Prior.build(atlas)
        so_far = confidence_maps(objective.unknowns, known, prior, step.values, sharp)
        self.show(snapshot(objective, atlas, objective.maps(step.values), step.gradient, so_far))
        cost = (time.time() - now) * (self._next_snapshot > 0)  # The first one compiles.
        self._next_snapshot = now + max(SNAPSHOT_SECONDS, cost / SNAPSHOT_SHARE)

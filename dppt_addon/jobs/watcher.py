"""Telling and showing how a recovery stands."""

import time
from dataclasses import replace

import mitsuba as mi

from ..fitting.confidence import confidence_maps
from ..fitting.objective import Objective
from ..fitting.prior import Prior
from ..fitting.refinement import Step
from ..fitting.snapshots import snapshot
from ..model.result import Audience, Progress
from ..model.throttle import Throttle
from ..tracing.maps import Atlas


class Watcher:
    def __init__(self, audience: Audience) -> None:
        self.audience, self.began, self.fraction = audience, time.time(), 0.0
        self.end = 1.0
        """Where the progress bar stands once the whole has been fitted."""
        self.warnings: list[str] = []
        self._snapshots, self._keeping = Throttle(1, share=0.05), Throttle(5, share=0.01)

    def advance(self, progress: Progress) -> None:
        self.fraction = max(self.fraction, progress.fraction)
        self.audience.tell(replace(progress, fraction=self.fraction))

    def warn(self, warning: str) -> None:
        self.warnings.append(warning)
        self.audience.warn(warning)

    def step(self, objective: Objective, atlas: Atlas, step: Step, sharp: mi.Float) -> None:
        show, keep = self.audience.show, self.audience.keep
        if show is not None and self._snapshots.due:
            with self._snapshots.timed():
                known, prior = step.curvature.over(step.variance), Prior.build(atlas)
                so_far = confidence_maps(objective.unknowns, known, prior, step.values, sharp)
                show(snapshot(objective, atlas, objective.maps(step.values), step.gradient, so_far))
        if keep is not None and self._keeping.due:
            with self._keeping.timed():
                keep(atlas.unpack(objective.maps(step.values)))

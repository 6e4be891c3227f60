"""Telling and showing how a recovery stands."""

from dataclasses import replace

import mitsuba as mi

from ..common.throttle import Throttle
from ..model.result import Listener, Progress
from ..tracing.maps import Atlas
from .confidence import confidence_maps
from .fit import Fit
from .objective import Objective
from .smoothness import MapPrior
from .snapshots import snapshot
from .solvers.gauss_newton import Step


class Reporter:
    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.warnings: list[str] = []
        self._fraction, self._start, self._share = 0.0, 0.0, 1.0
        self._snapshots, self._keeping = Throttle(1, share=0.05), Throttle(5, share=0.01)

    def begin(self, share: float) -> None:
        """A stage that takes this share of what is left of the progress bar."""
        self._start, self._share = self._fraction, share * (1 - self._fraction)

    def advance(self, progress: Progress) -> None:
        """Its fraction is of the stage."""
        self._fraction = max(self._fraction, self._start + self._share * progress.fraction)
        self.listener.tell(replace(progress, fraction=self._fraction))

    def warn(self, *warnings: str) -> None:
        for warning in (new for new in warnings if new not in self.warnings):
            self.warnings.append(warning)
            self.listener.warn(warning)

    def step(self, objective: Objective, atlas: Atlas, step: Step) -> None:
        """Show and keep the maps so far, if that is due."""
        show, keep = self.listener.show, self.listener.keep
        if show is not None and self._snapshots.due:
            with self._snapshots.timed():
                known, prior = step.hessian.over(step.variance), MapPrior.build(atlas)
                sure = confidence_maps(objective.parameters, known, prior, step.values, mi.Float(1))
                show(snapshot(objective, atlas, objective.maps(step.values), step.gradient, sure))
        if keep is not None and self._keeping.due:
            with self._keeping.timed():
                keep(atlas.unpack(objective.maps(step.values)))

    def finish(self, atlas: Atlas, fit: Fit) -> None:
        if (show := self.listener.show) is not None and fit.last is not None:
            show(snapshot(fit.objective, atlas, fit.maps, fit.last.gradient, fit.confidence))

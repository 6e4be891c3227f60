"""Short fits without the held-out parts of the photos, which choose the model and the prior.

Where the first one predicts those parts well, there is nothing to choose, and it is the only one.
"""

import math
from dataclasses import dataclass

import mitsuba as mi

from ..common.deadline import Deadline
from ..jobs.journal import Journal
from ..tracing.transfer import upload
from .first_estimate import first_estimate
from .held_out import CHANCE, held_out_error, without_held_out
from .kinship import learned
from .objective import Objective
from .observations import Observations
from .problem import Problem
from .smoothness import MapPrior
from .solvers.gauss_newton import State, refine

STEPS = 8
"""After which a clean capture's error is within about a tenth of its last."""
POOR = 0.05
"""The held-out error from which other choices are worth their time."""
STIFFENINGS = (4.0, 16.0)


@dataclass(frozen=True, eq=False)
class Rehearsal:
    problem: Problem
    estimate: mi.Float
    maps: mi.Float
    """After a few steps from there."""
    stiffening: float = 1.0
    """Of the `MapPrior`."""
    error: float = math.nan
    """Of the maps, on the held-out parts. NaN if there was no time."""
    overfit: float = 0.0
    """By how much the variance there exceeds both the fitted parts' and a `POOR` one."""


@dataclass(frozen=True, eq=False)
class Rehearser:
    observations: Observations
    whole: Objective
    """With all of the observations."""
    deadline: Deadline

    def best(self, problem: Problem, start: mi.Float | None, journal: Journal) -> Rehearsal:
        """A `start` must not have seen the held-out observations."""
        if "held_out" in (saved := journal.read("estimate")):
            maps = upload(saved["maps"]), upload(saved["refined"])
            problem = problem.solving("specular") if saved.get("adds_specular") else problem
            stiffening, overfit = float(saved.get("stiffening", 1)), float(saved.get("overfit", 0))
            return Rehearsal(problem, *maps, stiffening, float(saved["held_out"]), overfit)
        best = self._rehearsed(problem, start)
        if best.error > POOR and _may_hide_specular(problem):
            other = self._rehearsed(problem.solving("specular"), None)
            best = other if other.error < (1 - CHANCE) * best.error else best
        least = best.error
        for stiffening in STIFFENINGS if least > POOR else ():
            other = self._rehearsed(best.problem, best.estimate, stiffening)
            if not other.error < (1 + CHANCE) * least:
                break
            best, least = other, min(least, other.error)
        journal.write(
            "estimate",
            maps=best.estimate,
            refined=best.maps,
            held_out=best.error,
            overfit=best.overfit,
            stiffening=best.stiffening,
            adds_specular=best.problem is not problem,
        )
        return best

    def _rehearsed(
        self, problem: Problem, start: mi.Float | None, stiffening: float = 1
    ) -> Rehearsal:
        observations, deadline, atlas = self.observations, self.deadline, problem.atlas
        known = without_held_out(observations, problem)
        objective = problem.objective(known, self.whole.tracer, start)
        if start is None:
            objective = first_estimate(objective, atlas, deadline, whole=self.whole).objective
        start, parameters = objective.start, problem.parameters
        if deadline.passed:
            return Rehearsal(problem, start, start, stiffening)
        prior = MapPrior.build(atlas, stiffening)
        prior = learned(prior.anchored(parameters, start), objective, atlas)
        steps, maps = refine(objective, prior, State.at(parameters.from_maps(start))), start
        for _ in range(STEPS):
            if deadline.passed:
                return Rehearsal(problem, start, maps, stiffening)
            maps = objective.maps((step := next(steps)).values)
        error = held_out_error(objective, maps, observations, problem)
        overfit = max(0, error**2 - max(step.variance, POOR**2))
        return Rehearsal(problem, start, maps, stiffening, error, overfit)


def _may_hide_specular(problem: Problem) -> bool:
    """Whether to try a map of the specular level unasked: not if the scene has one."""
    own = (m for m in problem.job.scene.materials if m.key in problem.atlas.sizes)
    solve = set(problem.job.settings.solve)
    wanted = solve >= {"auto", "albedo", "roughness"} and "specular" not in solve
    return wanted and all(material.specular.is_constant for material in own)

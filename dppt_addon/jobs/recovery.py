"""The main job: read the photos, calibrate, fit the maps, and say how it went."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import mitsuba as mi
import numpy as np

from ..calibration.rounds import Calibrated, calibrate, coarse_plan
from ..fitting.comparisons import compare
from ..fitting.confidence import confidence_maps
from ..fitting.deadline import Deadline
from ..fitting.fit import Fit, fit
from ..fitting.objective import Objective
from ..fitting.observations import Observations
from ..fitting.pacing import Pace
from ..fitting.prior import Prior
from ..fitting.problem import Problem
from ..fitting.refinement import Step
from ..fitting.sharpness import sharpness
from ..fitting.snapshots import snapshot
from ..model.calibration import Calibration
from ..model.errors import InputError
from ..model.job import Job
from ..model.result import Progress, Result
from ..model.scene import Array, Layers
from ..model.settings import MAPS
from ..tracing.maps import Atlas
from .caveats import caveats
from .sculpting import sculpt

SECONDS_PER_TEXEL = 3e-6
"""Kept back from a time limit, for filling the maps, writing them and packing them."""
CALIBRATION_SHARE, SHAPE_SHARE = 0.6, 0.7
"""The most that each may take of a time limit."""
SNAPSHOT_SECONDS, SNAPSHOT_SHARE = 1.0, 0.05
"""Snapshots come at most this often, and take at most this share of the time."""


def recover(
    job: Job,
    deadline: Deadline,
    tell: Callable[[Progress], None],
    show: Callable[[Layers], None] | None = None,
) -> Result:
    """Returns by about the deadline, with the best maps so far. `show` is given snapshots."""
    if "shape" in job.settings.solve:
        return _with_shape(job, deadline, tell, show)
    watcher = _Watcher(tell, show)
    tell(Progress("Reading the photos"))
    problem = Problem.of(job, job.settings.effort)
    deadline.at -= SECONDS_PER_TEXEL * problem.atlas.count
    coarse = [coarse_plan(problem)] if job.settings.calibrates else []
    (observations, *few), thumbnails = problem.observe(tell, *coarse)
    given, calibrated, start = problem.job, None, None
    if coarse:
        small = problem.replanned(coarse[0])
        calibrated = _calibrate(small, few.pop(), deadline, watcher)
        start = calibrated.maps if small.atlas == problem.atlas else None
        problem = problem.solving("metallic") if calibrated.has_metal else problem
        problem = problem.relit(calibrated.calibration.applied(given))

    objective = problem.objective(observations)
    del observations
    objective.match_noise()
    fitted = _fit(problem, objective, start, deadline, watcher) if job.settings.maps else None
    if fitted is None:
        objective.restart(problem.own_maps)
    maps = _layers(problem, fitted) if fitted else {}
    paths = 4 if deadline.passed else 16 * objective.repeats
    result = Result(
        job=given,
        solved=problem.job.settings.maps,
        maps=maps,
        errors=tuple(watcher.errors),
        comparisons=compare(
            problem, thumbnails, fitted.maps if fitted else problem.own_maps, paths
        ),
        converged=fitted.converged if fitted else not deadline.passed,
        misfits=tuple(objective.misfits[: len(job.shots)].tolist()),
        calibration=calibrated.calibration if calibrated else Calibration(),
    )
    return replace(result, warnings=(*problem.plan.warnings, *caveats(result, problem, calibrated)))


def _with_shape(
    job: Job,
    deadline: Deadline,
    tell: Callable[[Progress], None],
    show: Callable[[Layers], None] | None,
) -> Result:
    """Then all else, on that shape."""
    rest = tuple(name for name in job.settings.solve if name != "shape")
    share = SHAPE_SHARE if rest else 0.95

    def told(start: float, part: float) -> Callable[[Progress], None]:
        return lambda progress: tell(replace(progress, fraction=start + part * progress.fraction))

    quietly = partial(recover, tell=lambda progress: None)
    shaped = sculpt(job, deadline.part(share), told(0, share), quietly)
    settings = replace(job.settings, solve=rest)
    result = recover(replace(shaped, settings=settings), deadline, told(share, 1 - share), show)
    pairs = zip(job.scene.meshes, shaped.scene.meshes, strict=True)
    return replace(result, shapes={a.name: b.vertices - a.vertices for a, b in pairs if a is not b})


def _calibrate(
    problem: Problem, observations: Observations, deadline: Deadline, watcher: "_Watcher"
) -> Calibrated:
    def watch(objective: Objective, step: Step | None) -> None:
        watcher.advance(Progress("Calibrating", watcher.fraction + (0.2 - watcher.fraction) / 6))
        if step is not None:
            watcher.snapshot(objective, problem.atlas, step, mi.Float(1))

    watcher.advance(Progress("Calibrating", 0.02))
    share = CALIBRATION_SHARE if problem.job.settings.maps else 1
    return calibrate(problem, observations, deadline.part(share), watch)


def _fit(
    problem: Problem,
    objective: Objective,
    start: mi.Float | None,
    deadline: Deadline,
    watcher: "_Watcher",
) -> Fit:
    def watch(step: Step, pace: Pace) -> None:
        spent, left = time.time() - watcher.began, pace.seconds_left
        watcher.errors.append((spent, step.error))
        watcher.advance(Progress("Refining", spent / (spent + left + 1), left, step.error))
        watcher.snapshot(objective, atlas, step, sharp)
        if pace.finished:
            watcher.advance(Progress("Finishing"))

    watcher.advance(Progress("First estimate" if start is None else "Refining", 0.02))
    atlas, sharp = problem.atlas, sharpness(objective, Prior.build(problem.atlas))
    fitted = fit(objective, atlas, start, sharp, problem.job.settings.effort, deadline, watch)
    if watcher.show is not None and fitted.last is not None:
        watcher.show(
            snapshot(objective, atlas, fitted.maps, fitted.last.gradient, fitted.confidence)
        )
    return fitted


def _layers(problem: Problem, fitted: Fit) -> Layers:
    """Of the materials that the photos show. One tile of a material brings the others with it."""
    atlas, written = problem.atlas, dict.fromkeys((*MAPS, *problem.job.settings.maps))
    names = {material.key: material.name for material in problem.job.scene.materials}
    shown = {names[key] for key, seen in atlas.squares(fitted.seen).items() if seen.any()}
    if not shown:
        raise InputError("No light reaches the materials in any photo. Check lights and cameras.")
    sure: dict[str, Array] = atlas.squares(np.asarray(fitted.confidence))
    return {
        key: {**{name: own[name] for name in written}, "confidence": sure[key]}
        for key, own in atlas.unpack(fitted.maps).items()
        if names[key] in shown
    }


class _Watcher:
    def __init__(
        self, tell: Callable[[Progress], None], show: Callable[[Layers], None] | None
    ) -> None:
        self.tell, self.show = tell, show
        self.began, self.fraction = time.time(), 0.0
        self.errors: list[tuple[float, float]] = []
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

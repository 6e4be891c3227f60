"""The main job: read the photos, calibrate, fit the maps, and say how it went."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import mitsuba as mi
import numpy as np

from ..calibration.schedule import Calibrated, calibrate, coarse_plan
from ..detail.polish import Polisher
from ..detail.spool import Spool
from ..fitting.comparisons import compare
from ..fitting.deadline import Deadline
from ..fitting.fit import Fit, fit
from ..fitting.journal import Journal
from ..fitting.objective import Objective
from ..fitting.observations import Observations
from ..fitting.pacing import Pace
from ..fitting.prior import Prior
from ..fitting.problem import Problem
from ..fitting.refinement import Step
from ..fitting.sharpness import sharpness
from ..fitting.snapshots import snapshot
from ..fitting.survey import coarser
from ..model.calibration import Calibration
from ..model.errors import InputError
from ..model.job import Job
from ..model.result import Audience, Progress, Result
from ..model.scene import Layers
from ..model.settings import MAPS
from ..photos.files import interpolated, resized
from ..tracing.budget import budget
from ..tracing.maps import by_map
from .caveats import caveats
from .sculpting import sculpt
from .watcher import Watcher

SECONDS_PER_TEXEL = 1.5e-6
"""Kept back from a time limit, for filling the maps, writing them and packing them."""
CALIBRATION_SHARE, SHAPE_SHARE = 0.6, 0.7
"""The most that each may take of a time limit."""
WHOLE_SHARE = 0.4
"""Of the time, for fitting the whole, if detail is to be added afterwards."""


def recover(job: Job, deadline: Deadline, journal: Journal, audience: Audience) -> Result:
    """Goes on from the journal, and returns by about the deadline with the best maps so far."""
    if "shape" in job.settings.solve:
        return _with_shape(job, deadline, journal, audience)
    watcher = Watcher(audience)
    watcher.advance(Progress("Reading the photos"))
    problem = Problem.of(job, job.settings.effort)
    deadline.at -= SECONDS_PER_TEXEL * sum(size**2 for size in problem.full.sizes.values())
    coarse = [coarse_plan(problem)] if job.settings.calibrates else []
    finest = coarser(problem.full, job, problem.views, math.inf, set())
    has_detail = any(size > problem.plan.sizes[key] for key, size in finest.sizes.items())
    spool = Spool(problem, finest, journal.folder) if has_detail and job.settings.maps else None
    (observations, *few), thumbnails, remarks = problem.observe(
        watcher.advance, *coarse, keep=spool.add if spool else None
    )
    for warning in (*problem.plan.warnings, *remarks):
        watcher.warn(warning)
    watcher.end = WHOLE_SHARE if spool else 1
    time_given, given, calibrated, start = deadline.part(watcher.end), problem.job, None, None
    if coarse:
        small = problem.replanned(coarse[0])
        calibrated = budget.shrinking(
            partial(_calibrate, small, few.pop(), time_given, watcher, journal)
        )
        start = calibrated.maps if small.atlas == problem.atlas else None
        problem = problem.solving("metallic") if calibrated.has_metal else problem
        problem = problem.relit(calibrated.calibration.applied(given))

    objective, fitted = budget.shrinking(
        partial(_fit, problem, observations, start, time_given, watcher, journal)
    )
    paths = 4 if time_given.passed else 16 * objective.repeats
    comparisons = compare(problem, thumbnails, fitted.maps if fitted else problem.own_maps, paths)
    maps, complete = (
        _layers(problem, objective, fitted, spool, deadline, watcher, journal)
        if fitted
        else ({}, True)
    )
    result = Result(
        job=given,
        solved=problem.job.settings.maps,
        maps=maps,
        errors=fitted.errors if fitted else (),
        comparisons=comparisons,
        converged=complete and (fitted.converged if fitted else not deadline.passed),
        misfits=tuple(objective.misfits[: len(job.shots)].tolist()),
        calibration=calibrated.calibration if calibrated else Calibration(),
    )
    lacking = [] if complete else ["Time ran out before all of the maps had the photos' detail."]
    return replace(
        result, warnings=(*watcher.warnings, *caveats(result, problem, calibrated), *lacking)
    )


def _with_shape(job: Job, deadline: Deadline, journal: Journal, audience: Audience) -> Result:
    """Then all else, on that shape."""
    rest = tuple(name for name in job.settings.solve if name != "shape")
    share = SHAPE_SHARE if rest else 0.95

    def told(start: float, part: float) -> Callable[[Progress], None]:
        return lambda one: audience.tell(replace(one, fraction=start + part * one.fraction))

    quietly = partial(recover, audience=Audience())
    shaped = sculpt(job, deadline.part(share), told(0, share), quietly, journal)
    shaped = replace(shaped, settings=replace(job.settings, solve=rest))
    result = recover(shaped, deadline, journal, replace(audience, tell=told(share, 1 - share)))
    pairs = zip(job.scene.meshes, shaped.scene.meshes, strict=True)
    return replace(result, shapes={a.name: b.vertices - a.vertices for a, b in pairs if a is not b})


def _calibrate(
    problem: Problem,
    observations: Observations,
    deadline: Deadline,
    watcher: Watcher,
    journal: Journal,
) -> Calibrated:
    def watch(objective: Objective, step: Step | None) -> None:
        watcher.advance(Progress("Calibrating", watcher.fraction + (0.2 - watcher.fraction) / 6))
        if step is not None:
            watcher.step(objective, problem.atlas, step, mi.Float(1))

    watcher.advance(Progress("Calibrating", 0.02))
    share = CALIBRATION_SHARE if problem.job.settings.maps else 1
    return calibrate(problem, observations, deadline.part(share), watch, journal)


def _fit(
    problem: Problem,
    observations: Observations,
    start: mi.Float | None,
    deadline: Deadline,
    watcher: Watcher,
    journal: Journal,
) -> tuple[Objective, Fit | None]:
    def watch(step: Step, pace: Pace) -> None:
        spent, left = max(time.time() - watcher.began, pace.errors[-1][0]), pace.seconds_left
        done = watcher.end * spent / (spent + left + 1)
        watcher.advance(Progress("Refining", done, left if watcher.end == 1 else None, step.error))
        watcher.step(objective, atlas, step, sharp)
        if pace.finished and watcher.end == 1:
            watcher.advance(Progress("Finishing"))

    objective, atlas = problem.objective(observations), problem.atlas
    objective.match_noise()
    if not problem.job.settings.maps:
        objective.restart(problem.own_maps)
        return objective, None
    watcher.advance(Progress("First estimate" if start is None else "Refining", 0.02))
    sharp = sharpness(objective, Prior.build(atlas))
    fitted = fit(
        objective, atlas, start, sharp, problem.job.settings.effort, deadline, watch, journal
    )
    if (show := watcher.audience.show) is not None and fitted.last is not None:
        show(snapshot(objective, atlas, fitted.maps, fitted.last.gradient, fitted.confidence))
    return objective, fitted


def _layers(
    problem: Problem,
    objective: Objective,
    fitted: Fit,
    spool: Spool | None,
    deadline: Deadline,
    watcher: Watcher,
    journal: Journal,
) -> tuple[Layers, bool]:
    """At their final size, and whether there was time for all of their detail.

    They are of the materials that the photos show. One tile of a material brings the others.
    """
    atlas, written = problem.atlas, dict.fromkeys((*MAPS, *problem.job.settings.maps))
    names = {material.key: material.name for material in problem.job.scene.materials}
    shown = {names[key] for key, seen in atlas.squares(fitted.seen).items() if seen.any()}
    if not shown:
        raise InputError("No light reaches the materials in any photo. Check lights and cameras.")
    texels, sure, complete = (
        atlas.squares(np.array(fitted.maps)),
        atlas.squares(fitted.confidence),
        True,
    )
    found = {key: (texels[key], sure[key]) for key in atlas.sizes if names[key] in shown}
    if spool is not None:
        began, polisher = time.time(), Polisher(problem, objective, fitted, spool, journal)

        def tell(done: float) -> None:
            left = min((time.time() - began) * (1 / done - 1), max(deadline.left, 0))
            watcher.advance(Progress("Adding detail", WHOLE_SHARE + (1 - WHOLE_SHARE) * done, left))

        found = polisher.maps({key: spool.plan.sizes[key] for key in found}, deadline, tell)
        complete = polisher.complete
    layers = {}
    for key, (own, confidence) in found.items():
        size, maps = problem.full.sizes[key], by_map(own)
        layers[key] = {name: interpolated(maps[name], (size, size)) for name in written}
        layers[key]["confidence"] = (
            resized(confidence, (size, size)) * min(2 * len(own) / size, 1) ** 2
        )
    return layers, complete

"""The main job: from a scene and its photos to maps."""

import math
import time
from collections.abc import Callable

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.errors import InputError
from ..model.job import Job
from ..model.result import Progress, Result
from ..model.scene import Array
from ..model.settings import MAPS
from ..tracing.maps import Atlas
from .blocks import Blocks, Vector
from .comparisons import compare
from .confidence import confidence, information
from .exposure import darkened, missing_gain
from .filling import fill
from .first_estimate import estimate
from .objective import Objective
from .observations import observe
from .pacing import Pace
from .prior import Prior
from .problem import Problem
from .refinement import refine
from .unknowns import Unknowns

SEEN = 0.02
"""A texel with less than this share of the usual curvature is filled in from its neighbours."""
POOR_FIT = 0.25


def fit(job: Job, deadline: float, tell: Callable[[Progress], None]) -> Result:
    """Returns by about `deadline`, in seconds since the epoch, with the best maps so far."""
    began, settings = time.time(), job.settings
    tell(Progress("Reading the photos"))
    problem = Problem.of(job)
    atlas, unknowns = problem.atlas, Unknowns.of(settings.maps, problem.own_maps)
    observations = observe(
        problem.job, problem.stage, problem.views, problem.plan.spans, atlas.sizes
    )
    objective, gain = Objective(problem.stage, unknowns, observations, settings.seed), 1.0
    if {"exposure", "albedo"} <= set(settings.solve) and (gain := missing_gain(objective)) > 1:
        objective = Objective(problem.stage, unknowns, darkened(observations, gain), settings.seed)

    tell(Progress("First estimate", 0.02))
    values, curvature = _first_estimate(objective, atlas, deadline)
    pace, errors, fraction, step = Pace(objective, deadline), [], 0.05, None
    prior = Prior.build(atlas, unknowns.start())
    steps = refine(objective, prior, values)
    while not pace.finished:
        step = next(steps)
        pace.record(step)
        values, spent, left = step.values, time.time() - began, pace.seconds_left
        errors.append((spent, step.error))
        fraction = max(fraction, spent / (spent + left + 1))
        tell(Progress("Refining", fraction, left, step.error))

    tell(Progress("Finishing", fraction))
    if step is not None:
        curvature = information(objective, prior, step, deadline)
    maps, sure = _finished(objective, atlas, values, curvature)
    found = atlas.unpack(maps)
    shown = {name: {**found[name], "confidence": sure[name]} for name in found if sure[name].any()}
    if not shown:
        raise InputError(
            "No light reaches the materials in any photo. Check the lights and cameras."
        )
    hurried = time.time() > deadline
    return Result(
        maps=shown,
        errors=tuple(errors),
        comparisons=compare(problem, maps, gain, 4 if hurried else 16 * objective.repeats),
        converged=pace.converged,
        exposure=math.log2(gain),
        warnings=(*problem.plan.warnings, *_warnings(problem, shown, gain, errors)),
    )


def _first_estimate(objective: Objective, atlas: Atlas, deadline: float) -> tuple[Vector, Blocks]:
    """Also leaves the objective remembering a render of the estimate."""
    unknowns = objective.unknowns
    objective.restart(unknowns.stored)
    own_loss = objective.loss
    first = estimate(objective, deadline)
    trust = (2 * _as_array(confidence(unknowns, first.curvature))).clip(0, 1)
    values = _filled(atlas, first.values, trust)
    if time.time() < deadline:
        objective.restart(objective.maps(values))
        if objective.loss.scatter[0] > own_loss.scatter[0]:  # The scene has good maps already.
            values = unknowns.start()
            objective.restart(unknowns.stored)
    return values, first.curvature


def _finished(
    objective: Objective, atlas: Atlas, values: Vector, information: Blocks
) -> tuple[mi.Float, dict[str, Array]]:
    """The maps with their unseen texels filled, and each material's confidence."""
    unknowns = objective.unknowns
    strength = np.abs(_as_array(information.diagonal)).sum(axis=1, keepdims=True)
    for square in atlas.squares(strength).values():
        if square.any():
            square /= SEEN * np.median(square[square > 0])
    each, sure = _as_array(confidence(unknowns, information)), np.zeros((atlas.count, 3), "f4")
    for name, part in unknowns.parts.items():
        sure[:, MAPS.index(name)] = each[:, part].mean(axis=1)
    return objective.maps(_filled(atlas, values, strength.clip(0, 1))), atlas.squares(sure)


def _filled(atlas: Atlas, values: Vector, trust: Array) -> Vector:
    table, trusted = _as_array(values), atlas.squares(trust)
    for name, square in atlas.squares(table).items():
        square[:] = fill(square, trusted[name])
    return [mi.Float(column) for column in np.ascontiguousarray(table.T)]


def _as_array(vector: Vector) -> Array:
    dr.eval(vector)
    return np.stack(np.broadcast_arrays(*(np.array(part) for part in vector)), axis=1)


def _warnings(
    problem: Problem,
    maps: dict[str, dict[str, Array]],
    gain: float,
    errors: list[tuple[float, float]],
) -> list[str]:
    found = [
        f'No photo shows the material "{name}" in any light, so it is left as it is.'
        for name in problem.atlas.sizes
        if name not in maps
    ]
    for name, own in maps.items():
        seen = own["confidence"][own["confidence"].any(axis=2)]
        found += [
            f'The photos say little about the {key} of "{name}". See its confidence map.'
            for key in problem.job.settings.maps
            if np.percentile(seen[:, MAPS.index(key)], 90) < 0.25
        ]
    if gain > 1:
        found.append(
            f"The photos are brighter than the scene's lights can make any material, so the lights "
            f"were taken as {gain:.2f} times as strong. The albedo's overall level is a guess."
        )
    if not errors:
        found.append("Time ran out before refinement began: these maps are the first estimate.")
    elif errors[-1][1] > POOR_FIT:
        found.append(
            f"The renders still differ from the photos by {errors[-1][1]:.0%}. "
            "Check the cameras, lights and filter angles against the report's pictures."
        )
    return found

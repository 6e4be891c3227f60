"""The main job: from a scene and its photos to maps."""

import math
import time
from collections.abc import Callable

import mitsuba as mi
import numpy as np

from ..model.errors import InputError
from ..model.job import Job
from ..model.result import Layers, Progress, Result
from ..model.scene import Array
from ..model.settings import MAPS
from ..tracing.maps import Atlas
from ..tracing.transfer import download_columns, upload_columns
from .blocks import Blocks, Vector
from .comparisons import compare
from .confidence import confidence, confidence_maps, information
from .deadline import Deadline
from .exposure import missing_gain
from .filling import fill
from .first_estimate import estimate
from .objective import Objective
from .pacing import Pace
from .prior import Prior
from .problem import Problem
from .refinement import refine
from .sharpness import sharpness
from .snapshots import snapshot

SEEN = 0.02
"""A texel with less than this share of the usual curvature is filled in from its neighbours."""
POOR_FIT = 0.25
SECONDS_PER_TEXEL = 3e-6
"""Kept back from a time limit, for filling the maps, writing them and packing them."""
SNAPSHOT_SECONDS, SNAPSHOT_SHARE = 1.0, 0.05
"""Snapshots come at most this often, and take at most this share of the time."""


def fit(
    job: Job,
    deadline: Deadline,
    tell: Callable[[Progress], None],
    show: Callable[[Layers], None] | None = None,
) -> Result:
    """Returns by about the deadline, with the best maps so far. `show` is given snapshots."""
    began, settings = time.time(), job.settings
    tell(Progress("Reading the photos"))
    problem = Problem.of(job, settings.effort)
    atlas, objective, gain = problem.atlas, problem.objective(tell), 1.0
    deadline.at -= SECONDS_PER_TEXEL * atlas.count
    if {"exposure", "albedo"} <= set(settings.solve) and (gain := missing_gain(objective)) > 1:
        objective.darken(gain)

    tell(Progress("First estimate", 0.02))
    prior = Prior.build(atlas, objective.unknowns.start())
    unknowns, sharp = objective.unknowns, sharpness(objective, prior)
    values, known = _first_estimate(objective, prior, atlas, deadline)

    pace, steps = Pace(objective, settings.effort, deadline), refine(objective, prior, values)
    errors, fraction, step, next_snapshot = [], 0.05, None, 0.0
    while not pace.finished:
        step = next(steps)
        pace.record(step)
        spent, left = time.time() - began, pace.seconds_left
        errors.append((spent, step.error))
        fraction = max(fraction, spent / (spent + left + 1))
        tell(Progress("Refining", fraction, left, step.error))
        if show is not None and spent >= next_snapshot:
            so_far = confidence_maps(unknowns, step.curvature.over(step.variance), sharp)
            show(snapshot(objective, atlas, objective.maps(step.values), step.gradient, so_far))
            cost = (time.time() - began - spent) * (pace.steps > 1)  # The first one compiles.
            next_snapshot = spent + max(SNAPSHOT_SECONDS, cost / SNAPSHOT_SHARE)

    tell(Progress("Finishing", fraction))
    if step is not None:
        values, known = step.values, information(objective, prior, step, deadline)
    maps = _without_gaps(objective, atlas, values, known)
    certainty = confidence_maps(unknowns, known, sharp)
    if show is not None and step is not None:
        show(snapshot(objective, atlas, maps, step.gradient, certainty))
    found, sure = atlas.unpack(maps), atlas.squares(certainty)
    shown = {name: {**found[name], "confidence": sure[name]} for name in found if sure[name].any()}
    if not shown:
        raise InputError("No light reaches the materials in any photo. Check lights and cameras.")
    paths = 4 if deadline.passed else 16 * objective.repeats
    return Result(
        maps=shown,
        errors=tuple(errors),
        comparisons=compare(problem, objective.observations.thumbnails, maps, gain, paths),
        converged=pace.converged,
        exposure=math.log2(gain),
        warnings=(*problem.plan.warnings, *_warnings(problem, shown, gain, errors)),
    )


def _first_estimate(
    objective: Objective, prior: Prior, atlas: Atlas, deadline: Deadline
) -> tuple[Vector, Blocks]:
    """Also leaves the objective remembering a render of the estimate."""
    unknowns = objective.unknowns
    objective.restart(unknowns.stored)
    own_loss = objective.loss
    first = estimate(objective, prior, deadline)
    trust = (2 * download_columns(confidence(unknowns, first.curvature))).clip(0, 1)
    values = _filled(atlas, first.values, trust)
    if not deadline.passed:
        objective.restart(objective.maps(values))
        if objective.loss.scatter[0] > own_loss.scatter[0]:  # The scene has good maps already.
            values = unknowns.start()
            objective.restart(unknowns.stored)
    return values, first.curvature


def _without_gaps(objective: Objective, atlas: Atlas, values: Vector, known: Blocks) -> mi.Float:
    strength = np.abs(download_columns(known.diagonal)).sum(axis=1, keepdims=True)
    for square in atlas.squares(strength).values():
        if square.any():
            square /= SEEN * np.median(square[square > 0])
    return objective.maps(_filled(atlas, values, strength.clip(0, 1)))


def _filled(atlas: Atlas, values: Vector, trust: Array) -> Vector:
    table, trusted = download_columns(values), atlas.squares(trust)
    for name, square in atlas.squares(table).items():
        square[:] = fill(square, trusted[name])
    return upload_columns(table)


def _warnings(
    problem: Problem, maps: Layers, gain: float, errors: list[tuple[float, float]]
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

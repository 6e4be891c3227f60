"""From a calibrated problem and its observations to maps."""

from collections.abc import Callable
from dataclasses import dataclass

import mitsuba as mi
import numpy as np

from ..model.scene import Array
from ..model.settings import Effort
from ..tracing.maps import Atlas
from ..tracing.transfer import download_columns
from .blocks import Vector
from .confidence import confidence_maps, information
from .deadline import Deadline
from .filling import filled
from .first_estimate import first_estimate
from .objective import Objective
from .pacing import Pace
from .prior import Prior
from .refinement import Step, refine

SEEN = 0.02
"""A texel with less than this share of the usual curvature is filled in from its neighbours."""


@dataclass(frozen=True, eq=False)
class Fit:
    maps: mi.Float
    confidence: Array
    seen: Array
    """bool, for each texel."""
    last: Step | None
    """None if time ran out before the first step."""
    converged: bool


def fit(
    objective: Objective,
    atlas: Atlas,
    start: mi.Float | None,
    sharp: mi.Float,
    effort: Effort,
    deadline: Deadline,
    watch: Callable[[Step, Pace], None],
) -> Fit:
    """Returns by about the deadline, with the best maps so far."""
    if start is None:
        start = first_estimate(objective, atlas, deadline).maps
    else:
        objective.restart(start)
    unknowns, pace, step = objective.unknowns, Pace(objective, effort, deadline), None
    values, prior = unknowns.from_maps(start), Prior.build(atlas).anchored(unknowns, start)
    steps = refine(objective, prior, values)
    while not pace.finished:
        step = next(steps)
        pace.record(step)
        watch(step, pace)
        values = step.values
    known = information(objective, prior, values, step, deadline)
    strength = download_columns([sum(map(abs, known.diagonal))])
    values = _without_gaps(atlas, values, strength)
    maps = objective.maps(values)
    return Fit(
        maps,
        confidence_maps(unknowns, known, prior, values, sharp),
        strength > 0,
        step,
        pace.converged,
    )


def _without_gaps(atlas: Atlas, values: Vector, strength: Array) -> Vector:
    trust = strength.copy()
    for square in atlas.squares(trust).values():
        if square.any():
            square /= SEEN * np.median(square[square > 0])
    return filled(atlas, values, trust.clip(0, 1))

"""From a calibrated problem and its observations to maps."""

from collections.abc import Callable
from dataclasses import dataclass

import mitsuba as mi
import numpy as np

from ..model.scene import Array
from ..model.settings import Effort
from ..tracing.maps import Atlas
from ..tracing.transfer import download_columns, upload
from .blocks import Vector
from .confidence import confidence_maps, information
from .deadline import Deadline
from .filling import filled
from .first_estimate import first_estimate
from .journal import Journal
from .objective import Objective
from .pacing import Pace
from .prior import Prior
from .refinement import State, Step, refine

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
    errors: tuple[tuple[float, float], ...]


def fit(
    objective: Objective,
    atlas: Atlas,
    start: mi.Float | None,
    sharp: mi.Float,
    effort: Effort,
    deadline: Deadline,
    watch: Callable[[Step, Pace], None],
    journal: Journal,
) -> Fit:
    """Returns by about the deadline, with the best maps so far."""
    unknowns, saved = objective.unknowns, journal.read("refinement")
    if start is None and (estimate := journal.read("estimate")):
        start = upload(estimate["maps"])
    elif start is None:
        journal.write("estimate", maps=(start := first_estimate(objective, atlas, deadline).maps))
    state, prior = State.at(unknowns.from_maps(start)), Prior.build(atlas).anchored(unknowns, start)
    pace, step = Pace(objective, effort, deadline, saved), None
    if saved:
        state = State(**{name: list(map(upload, saved[name])) for name in vars(state)})
        objective.reseed(pace.steps)
    objective.restart(objective.maps(state.ahead))
    steps = refine(objective, prior, state, pace.steps)
    while not pace.finished:
        step = next(steps)
        state = step.state
        pace.record(step)
        (journal.write if pace.finished else journal.note)(
            "refinement", **vars(state), **pace.state
        )
        watch(step, pace)
    values = state.average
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
        tuple(pace.errors),
    )


def _without_gaps(atlas: Atlas, values: Vector, strength: Array) -> Vector:
    trust = strength.copy()
    for square in atlas.squares(trust).values():
        if square.any():
            square /= SEEN * np.median(square[square > 0])
    return filled(atlas, values, trust.clip(0, 1))

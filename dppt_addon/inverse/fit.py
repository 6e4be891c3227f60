"""From a calibrated problem and its observations to maps."""

from collections.abc import Callable
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from ..common.deadline import Deadline
from ..common.errors import InputError
from ..jobs.journal import Journal
from ..model.scene import Array, Layers
from ..model.settings import MAPS, Effort
from ..photos.resampling import interpolated, resized
from ..tracing.maps import Atlas, by_map
from ..tracing.transfer import download_columns, upload
from .confidence import confidence_maps, information, misfits
from .filling import filled
from .kinship import learned
from .metal import without_drift
from .objective import Objective
from .problem import Problem
from .rehearsal import Rehearsal
from .sharpness import sharpness
from .smoothness import MapPrior
from .solvers.convergence import Convergence
from .solvers.gauss_newton import State, Step, refine

SEEN = 0.02
"""A texel with less than this share of the usual Hessian is filled in from its neighbours."""


@dataclass(frozen=True, eq=False)
class Fit:
    objective: Objective
    maps: mi.Float
    confidence: Array
    seen: Array
    """For each texel, from 0 if the photos say nothing about it to 1 if they say enough."""
    last: Step | None
    """None if time ran out before the first step."""
    converged: bool
    errors: tuple[tuple[float, float], ...]
    rehearsal: Rehearsal


def fit(
    objective: Objective,
    atlas: Atlas,
    rehearsal: Rehearsal,
    effort: Effort,
    deadline: Deadline,
    watch: Callable[[Step, Convergence], None],
    journal: Journal,
) -> Fit:
    """Returns by about the deadline, with the best maps so far.

    The prior is anchored to the rehearsal's estimate, and the steps go on from its maps.
    """
    estimate, stiffening = rehearsal.estimate, rehearsal.stiffening
    parameters, saved = objective.parameters, journal.read("refinement")
    if not parameters.maps:
        return Fit(objective, objective.start, np.zeros(0), np.zeros(0), None, True, (), rehearsal)
    state = State.at(parameters.from_maps(rehearsal.maps))
    if saved:
        state = State(**{name: list(map(upload, saved[name])) for name in vars(state)})
        objective.tracer.reseed(len(saved["errors"]))
    objective = objective.changed(start=objective.maps(state.ahead))
    prior = learned(
        MapPrior.build(atlas, stiffening).anchored(parameters, estimate), objective, atlas
    )
    convergence, step = Convergence(objective, effort, deadline, saved, rehearsal.overfit), None
    sharp = sharpness(objective, prior)
    steps = refine(objective, prior, state, convergence.steps)
    while not convergence.finished:
        step = next(steps)
        state = step.state
        convergence.record(step)
        (journal.write if convergence.finished else journal.note)(
            "refinement", **vars(state), **convergence.state
        )
        watch(step, convergence)
    values = state.average if step is None else without_drift(objective, estimate, step)
    known = information(objective, prior, objective.maps(values), step, deadline.part(0.3))
    dr.eval(known)
    seen = _seen(atlas, np.abs(download_columns(known.diagonal)).sum(axis=1, keepdims=True))
    misfit = misfits(objective, prior, objective.maps(values)) + dr.opaque(
        mi.Float, rehearsal.overfit
    )
    values = filled(atlas, values, seen)
    maps = objective.maps(values)
    return Fit(
        objective,
        maps,
        confidence_maps(parameters, known, prior, values, sharp, misfit),
        seen,
        step,
        convergence.converged,
        tuple(convergence.errors),
        rehearsal,
    )


def shown_texels(problem: Problem, fitted: Fit) -> dict[str, tuple[Array, Array]]:
    """The texels and confidence of the materials that the photos show. One tile brings the rest."""
    atlas, names = problem.atlas, {m.key: m.name for m in problem.job.scene.materials}
    shown = {names[key] for key, seen in atlas.squares(fitted.seen).items() if seen.any()}
    if not shown:
        raise InputError("No light reaches the materials in any photo. Check lights and cameras.")
    texels, sure = atlas.squares(np.array(fitted.maps)), atlas.squares(fitted.confidence)
    return {key: (texels[key], sure[key]) for key in atlas.sizes if names[key] in shown}


def final_layers(problem: Problem, texels: dict[str, tuple[Array, Array]]) -> Layers:
    """The maps that are written, at their final size."""
    layers, written = {}, dict.fromkeys((*MAPS, *problem.job.settings.maps))
    for key, (own, confidence) in texels.items():
        size, maps = problem.full.sizes[key], by_map(own)
        layers[key] = {name: interpolated(maps[name], (size, size)) for name in written}
        coarseness = min(2 * len(own) / size, 1) ** 2
        layers[key]["confidence"] = resized(confidence, (size, size)) * coarseness
    return layers


def _seen(atlas: Atlas, strength: Array) -> Array:
    trust = strength.copy()
    for square in atlas.squares(trust).values():
        if square.any():
            square /= SEEN * np.median(square[square > 0])
    return trust.clip(0, 1)

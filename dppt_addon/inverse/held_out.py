"""Parts of the photos that the maps are first fitted without, to see how well they are predicted.

Free texels can match any photos that they were fitted to, so only this error says that they are
right. The fit then goes on with everything.
"""

import math
from dataclasses import replace

import mitsuba as mi
import numpy as np

from ..model.scene import Array
from .objective import Objective
from .observations import Observations
from .problem import Problem

SQUARES, SHARE = 16, 0.1
"""Along a photo's longer side, and the share of them that is held out."""
CHANCE = 0.04
"""The share by which two held-out errors differ by chance. Of two such fits, the plainer wins."""


def without_held_out(observations: Observations, problem: Problem) -> Observations:
    return replace(observations, used=observations.used & ~_held_out(observations, problem))


def held_out_error(
    objective: Objective, maps: mi.Float, observations: Observations, problem: Problem
) -> float:
    """The relative residual on the parts of the `observations` that the objective lacks, or NaN."""
    held = replace(observations, used=observations.used & _held_out(observations, problem))
    if not held.used.any():
        return math.nan
    batches = problem.batches(held[held.used.any(axis=(1, 2))], objective.batches.brightness)
    return math.sqrt(max(objective.changed(batches=batches, start=maps).variance(True), 0))


def _held_out(observations: Observations, problem: Problem) -> Array:
    """The same parts at any span, and however the shots are grouped."""
    sides = np.array([max(view.size) for view in problem.views])[observations.view, None]
    x, y = (observations.corner * SQUARES // sides).astype(int).T[..., None]
    lots = np.random.default_rng(0).random((len(problem.job.shots), SQUARES, SQUARES))
    return np.asarray(lots[observations.shot, y, x, None] < SHARE)

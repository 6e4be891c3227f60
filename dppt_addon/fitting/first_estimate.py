"""A fast first estimate: descents from several starts, among which each neighbourhood votes.

Beside a highlight, a glossy and a matte surface can be equally bright, and descent does not get
from one to the other. Nor does it get from black plastic to metal.
"""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from ..tracing.maps import CHANNELS, Atlas
from ..tracing.transfer import download_columns
from .blocks import Vector
from .confidence import confidence
from .deadline import Deadline
from .descent import Descent, Estimate
from .filling import filled
from .objective import Objective
from .prior import Prior
from .unknowns import METAL_ALBEDO, Unknowns

MATTE, GLOSSY = 0.65, 0.22
METAL = {"albedo": METAL_ALBEDO, "roughness": 0.3}
CLEAR_VOTE = 1.5
BLACKEST_PLASTIC, TOO_BLACK_COST = 0.01, 10.0
"""Not even black paint has an albedo below this, but metal under crossed filters does."""


@dataclass(frozen=True, eq=False)
class FirstEstimate:
    maps: mi.Float
    metal_share: float
    """Of the seen texels, those that are clearly metal, if that was tried."""


def first_estimate(
    objective: Objective, atlas: Atlas, deadline: Deadline, try_metal: bool = False
) -> FirstEstimate:
    """Leaves the objective remembering a render of it.

    Metal is tried if it is asked for, and kept only if the stage reads a metallic map.
    """
    stored, keeps_metal = objective.unknowns.stored, "metallic" in objective.stage.materials.solved
    unknowns = objective.unknowns.without("metallic")
    objective.restart(stored)
    if not unknowns.maps:
        return FirstEstimate(stored, 0)
    own_loss, descent, prior = objective.loss, Descent(objective, deadline), Prior.build(atlas)
    best, share = _plastic(descent, unknowns, prior, False if keeps_metal else None), 0.0
    texel = unknowns.channels(stored)
    if keeps_metal or try_metal:
        metal = descent.run(unknowns, _with(unknowns, unknowns.start(), **METAL), metal=True)
        is_metal, share = _metal_votes(unknowns, atlas, prior, best, metal)
    if keeps_metal:
        best = dr.select(is_metal, metal, best)
        texel[CHANNELS["metallic"]] = [dr.select(is_metal, 1.0, 0.0)]
    trust = (2 * download_columns(confidence(unknowns, best.curvature))).clip(0, 1)
    maps = unknowns.packed(unknowns.to_texel(filled(atlas, best.values, trust), texel))
    objective.restart(maps)
    if objective.loss.scatter[0] > own_loss.scatter[0]:  # The scene has good maps already.
        objective.restart(maps := stored)
    return FirstEstimate(maps, share)


def _plastic(descent: Descent, unknowns: Unknowns, prior: Prior, metal: bool | None) -> Estimate:
    matte = descent.run(unknowns, _with(unknowns, unknowns.start(), roughness=MATTE), metal)
    if "roughness" not in unknowns.maps or descent.deadline.passed:
        return matte
    glossy = descent.run(unknowns, _with(unknowns, matte.values, roughness=GLOSSY), metal)
    (votes,) = prior.smoothed([dr.asinh(matte.cost - glossy.cost)], passes=6)
    chosen: Estimate = dr.select(votes > 0, glossy, matte)
    return chosen


def _metal_votes(
    unknowns: Unknowns, atlas: Atlas, prior: Prior, plastic: Estimate, metal: Estimate
) -> tuple[mi.Bool, float]:
    """Where no photo has a highlight, metal is just black, and goes with its surroundings."""
    votes = dr.asinh(plastic.cost - metal.cost)
    seen = plastic.curvature.seen()
    votes, count = dr.select(seen, votes, 0), max(plastic.curvature.seen_count(), 1)
    (wide,) = prior.smoothed([votes], passes=3)
    clear = download_columns([wide > CLEAR_VOTE]).sum() / count
    if "albedo" in unknowns.maps:
        brightest = dr.max(mi.Color3f(plastic.values[unknowns.parts["albedo"]]))
        too_black = dr.maximum(1 - brightest / BLACKEST_PLASTIC, 0) * TOO_BLACK_COST
        votes = dr.select(seen, dr.asinh(plastic.cost + too_black - metal.cost), 0)
    (near,) = prior.smoothed([votes], passes=1)
    trust = np.square(download_columns([near]) / CLEAR_VOTE).clip(0, 1)
    (spread,) = filled(atlas, [near], trust)
    return spread > 0, float(clear)


def _with(unknowns: Unknowns, values: Vector, **constants: float) -> Vector:
    values = list(values)
    for name in set(constants) & set(unknowns.maps):
        everywhere = dr.opaque(mi.Float, constants[name], len(unknowns.texels))
        values[unknowns.parts[name]] = [everywhere] * len(values[unknowns.parts[name]])
    return values

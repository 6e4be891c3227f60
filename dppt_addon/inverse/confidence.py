"""How well the photos alone pin each texel down."""

import math

import drjit as dr
import mitsuba as mi
import numpy as np

from ..common.deadline import Deadline
from ..model.scene import Array
from ..model.settings import MAPS
from ..optics.stokes import Stokes
from ..tracing.device_scene import DeviceScene
from ..tracing.integrator import Samples
from ..tracing.maps import blank
from ..tracing.sampling import Sampling, finite
from ..tracing.table import columns, packet
from ..tracing.transfer import download_columns
from .batches import DARK, Batch
from .loss import Loss
from .objective import Objective
from .parameters.maps import MapParameters
from .smoothness import MapPrior
from .solvers.blocks import Blocks, Vector
from .solvers.gauss_newton import Step

PROBES, MOST_PASSES = 32, 32
"""Pixels that each texel's information is to be a mean over, and the most passes for that."""
RESOLVED = 1 / 3
"""The sharpness of a pixel that covers about four texels."""
MISFIT, USUAL_ALBEDO = 0.05, 0.4
"""A relative residual of this much comes with about one tolerance of error, at that albedo."""


def information(
    objective: Objective,
    prior: MapPrior,
    maps: mi.Float,
    step: Step | None = None,
    deadline: Deadline | None = None,
) -> Blocks:
    """The Hessian of the photos' negative log-likelihood. Without a last step, a rough one."""
    if step is None or deadline is None:
        return _pooled(objective.hessian(maps), prior).over(objective.loss.scatter[0] ** 2)
    pixels = sum(dr.width(batch.pixels) for batch in objective.batches.each)
    seen = step.hessian.seen_count()
    wanted = min(math.ceil(PROBES * seen / pixels), MOST_PASSES)
    total, passes = objective.hessian(maps, denoised=True), 1
    while passes < wanted and not deadline.passed:
        total, passes = total + objective.hessian(maps, denoised=True), passes + 1
        dr.eval(total)
        dr.sync_thread()
    return _pooled(total, prior).over(passes * step.variance)


def misfits(objective: Objective, prior: MapPrior, maps: mi.Float) -> mi.Float:
    """Around each texel, the mean squared relative residual without the renderer's noise."""
    texels, tracer = objective.parameters.texels, objective.tracer
    sums, fixed = blank(len(texels)), (objective.device_scene, objective.loss)
    for batch, remembered in zip(objective.batches.each, objective.remembered, strict=True):
        lights = remembered, objective.render(maps, batch)
        tracer.frozen(_add_misfits, *fixed, batch, *lights, tracer.sampling(1), sums)
    total, count = prior.smoothed(columns(sums, 2, texels), passes=3)
    return dr.select(count > 0, dr.maximum(total / count, 0), 0)


def _add_misfits(
    scene: DeviceScene,
    loss: Loss,
    batch: Batch,
    one: Stokes,
    other: Stokes,
    sampling: Sampling,
    sums: mi.Float,
) -> None:
    total, count = mi.Float(0), mi.Float(0)
    for reading in batch.readings:
        first, second = (dr.clip(loss.residual(reading, one, x), -0.5, 0.5) for x in (one, other))
        weight = dr.gather(mi.Float, loss.shots, reading.shot)
        total += weight * dr.sum(first * second)
        count += weight * dr.sum(dr.select(reading.used, 1.0, 0.0))
    footprint = Samples.of(scene, batch.pixels, sampling).footprint(scene)
    footprint.add(sums, packet([finite(total), count]))


def _pooled(blocks: Blocks, prior: MapPrior) -> Blocks:
    """Averaged with the neighbours' against noise, but not lifted by them where it is weak."""
    pooled = Blocks.from_entries(prior.smoothed(blocks.entries, passes=2), len(blocks.rows))
    share = mi.Float(dr.abs(sum(blocks.diagonal) / sum(pooled.diagonal)))
    return pooled.times(dr.select(blocks.seen(), dr.minimum(2 * share, 1), 0))


def confidence(parameters: MapParameters, information: Blocks) -> Vector:
    """For each unknown: 1 if it is known exactly, 1/2 at its tolerance, and 0 if not at all.

    The uncertainty of each unknown allows for all the others at its texel, so a normal that albedo
    could stand in for counts as unknown.
    """
    kinds = parameters.kinds
    vague = [mi.Float(kind.spread**-2) for kind in kinds]
    factors = information.plus_diagonal(vague).factored(vague)
    found = []
    for k, kind in enumerate(kinds):
        variance = factors.solve([mi.Float(j == k) for j in range(len(kinds))])[k]
        gain = dr.maximum(dr.rcp(variance) - vague[k], 0) * kind.tolerance**2
        found.append(dr.select(dr.isfinite(gain), gain / (1 + gain), 0))
    return found


def confidence_maps(
    parameters: MapParameters,
    information: Blocks,
    prior: MapPrior,
    values: Vector,
    sharpness: mi.Float,
    misfit: mi.Float | float = 0,
) -> Array:
    """A column for each of the three maps. One that is not solved gets 0.

    Besides noise, it counts what pixels blur: part of a map's finest detail is taken to be wrong.
    And it counts the squared `misfit`, which no number of photos averages out.
    """
    around, sure_of = prior.smoothed(values, passes=1), []
    details = prior.smoothed(
        [dr.square(a - b) for a, b in zip(values, around, strict=True)], passes=1
    )
    scales: Vector = [mi.Float(1)] * len(values)
    if part := parameters.parts.get("albedo"):  # Its error grows with it, as the residual's unit.
        scales[part] = [
            (value + DARK * USUAL_ALBEDO) / (1 + DARK) / USUAL_ALBEDO for value in around[part]
        ]
    for sure, detail, scale, kind in zip(
        confidence(parameters, information), details, scales, parameters.kinds, strict=True
    ):
        wrong = detail * (1 - sharpness) / kind.tolerance**2 + misfit * dr.square(scale / MISFIT)
        sure_of.append(sure / (1 + sure * wrong) * dr.minimum(sharpness / RESOLVED, 1))
    each = download_columns(sure_of)
    found = np.zeros((len(each), len(MAPS)), np.float32)
    for name in set(MAPS) & set(parameters.maps):
        found[:, MAPS.index(name)] = each[:, parameters.parts[name]].mean(axis=1)
    return found

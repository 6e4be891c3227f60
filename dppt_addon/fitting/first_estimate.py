"""A fast first estimate: each texel on its own, by Levenberg-Marquardt on direct light.

Each path is charged wholly to its nearest texel, which blurs edges. All other light is taken
from one render of the starting maps, and only follows the texel's albedo. DPPT mends both.
"""

from dataclasses import dataclass, replace

import drjit as dr
import mitsuba as mi

from ..optics.stokes import Stokes, add, scale
from ..tracing.paths import scatter_beams, trace
from ..tracing.pixels import Samples
from ..tracing.sampling import Sampling
from ..tracing.stage import Stage
from ..tracing.table import PACKET
from .blocks import Blocks, Vector, columns, packet, padded, triangle
from .deadline import Deadline
from .objective import Objective
from .observations import Batch
from .prior import Prior
from .unknowns import Unknowns

FEWEST_ROUNDS, MOST_ROUNDS = 3, 8
MATTE, GLOSSY = 0.65, 0.22
PATHS = 2
MISFIT = 0.1
"""The relative residual that these approximations leave."""
_NUDGE = 1e-3


@dataclass
class Estimate:
    values: Vector
    cost: mi.Float
    gradient: Vector
    curvature: Blocks
    damping: mi.Float


def estimate(objective: Objective, prior: Prior, deadline: Deadline) -> Estimate:
    """The objective must remember a render of the starting maps.

    Beside a highlight, a glossy and a matte surface can be equally bright, and descent does not
    get from one to the other. So both are tried, and each neighbourhood votes.
    """
    unknowns = objective.unknowns
    samplings = [objective.sampling(PATHS) for _ in objective.remembered]
    if "roughness" not in unknowns.maps:
        return _descend(objective, samplings, unknowns.start(), deadline)

    def with_roughness(values: Vector, roughness: float) -> Vector:
        values = list(values)
        values[unknowns.parts["roughness"]] = [dr.opaque(mi.Float, roughness, len(unknowns.texels))]
        return values

    matte = _descend(objective, samplings, with_roughness(unknowns.start(), MATTE), deadline)
    if deadline.passed:
        return matte
    glossy = _descend(objective, samplings, with_roughness(matte.values, GLOSSY), deadline)
    (votes,) = prior.smoothed([dr.asinh(matte.cost - glossy.cost)], passes=6)
    chosen: Estimate = dr.select(votes > 0, glossy, matte)
    return chosen


def _descend(
    objective: Objective, samplings: list[Sampling], trial: Vector, deadline: Deadline
) -> Estimate:
    """The same paths serve every round, so that their costs can be compared."""
    unknowns, size, best = objective.unknowns, len(trial), None
    stage, dark = replace(objective.stage, depth=2), objective.loss.dark
    work = list(zip(objective.observations.batches, objective.remembered, samplings, strict=True))
    for number in range(1, MOST_ROUNDS + 1):
        sums = dr.zeros(mi.Float, len(unknowns.texels) * padded(1 + size + triangle(size)))
        for batch, light, sampling in work:
            objective.frozen(
                _accumulate, stage, unknowns, trial, batch, light, dark, sampling, sums
            )
        best, trial = _advance(unknowns, best, trial, sums)
        dr.eval(best, trial)
        dr.sync_thread()
        if number >= FEWEST_ROUNDS and deadline.passed:
            break
    assert best is not None
    return best


def _accumulate(
    stage: Stage,
    unknowns: Unknowns,
    trial: Vector,
    batch: Batch,
    start_light: Stokes,
    dark: mi.Float,
    sampling: Sampling,
    sums: mi.Float,
) -> None:
    """Add each path's cost, gradient and curvature to its texel."""
    samples = Samples.of(stage, batch.pixels, sampling)
    path = trace(stage, unknowns.stored, samples.view, samples.sight, samples.random)
    vertex = path.vertices.read(mi.UInt32(0))
    point = stage.geometry.point(vertex.hit, path.length > 0)
    footprint = stage.materials.footprint(point, path.length > 0)
    texel = footprint.nearest()
    start = columns(unknowns.stored, PACKET, texel)

    def direct(channels: Vector) -> tuple[Stokes, mi.Color3f]:
        surface = stage.materials.surface(point, path.outgoing, channels, mi.Bool(True))
        light = scatter_beams(surface, path.outgoing, vertex.beams, stage.components)
        light = replace(path.first, emitted=None).carry(light)
        return samples.sight.to_image(light), surface.albedo + 0.05

    start_direct, start_albedo = direct(start)
    total = [dr.gather(mi.Color3f, part, samples.pixel) for part in start_light]
    rest = add(total, scale(start_direct, -1))

    def model(values: Vector) -> Stokes:
        light, albedo = direct(unknowns.to_texel(values, start))
        return add(light, scale(rest, albedo / start_albedo))

    values = [dr.gather(mi.Float, value, texel) for value in trial]
    here = model(values)
    nudged = [model([v + _NUDGE * (v is moved) for v in values]) for moved in values]
    found = [mi.Float(0)] * (1 + len(values) + triangle(len(values)))
    for whole in batch.readings:
        reading = dr.gather(type(whole), whole, samples.pixel)
        predicted = reading.of(here)
        unit = dr.rcp((dr.maximum(reading.value, 0) + dark) * MISFIT)
        unit = dr.select(reading.used & ~(reading.clipped & (predicted > reading.value)), unit, 0)
        residual = (predicted - reading.value) * unit
        slopes = [(reading.of(light) - predicted) * unit / _NUDGE for light in nudged]
        weight = dr.rcp(1 + residual * residual)
        terms = [
            dr.log(1 + residual * residual) / 2,
            *(slope * residual * weight for slope in slopes),
            *Blocks.outer(slopes).times(weight).entries,
        ]
        found = [before + dr.sum(term) for before, term in zip(found, terms, strict=True)]
    dr.scatter_add(sums, packet(found), texel, footprint.valid & dr.isfinite(sum(found)))


def _advance(
    unknowns: Unknowns, best: Estimate | None, trial: Vector, sums: mi.Float
) -> tuple[Estimate, Vector]:
    """Keep the trial where it is better, and make the next one."""
    kinds, size = unknowns.kinds, len(trial)
    cost, *rest = (x / PATHS for x in columns(sums, 1 + size + triangle(size), unknowns.texels))
    pull = [kind.spread**-2 for kind in kinds]
    offsets = [value - start for value, start in zip(trial, unknowns.start(), strict=True)]
    tried = Estimate(
        values=trial,
        cost=cost + sum(p * x * x for p, x in zip(pull, offsets, strict=True)) / 2,
        gradient=[g + p * x for g, p, x in zip(rest, pull, offsets, strict=False)],
        curvature=Blocks.from_entries(rest[size:], size),
        damping=mi.Float(0.1) if best is None else best.damping / 4,
    )
    if best is not None:
        tried = dr.select(tried.cost < best.cost, tried, replace(best, damping=best.damping * 8))
    damping = [
        p + (p + d) * tried.damping for p, d in zip(pull, tried.curvature.diagonal, strict=True)
    ]
    step = tried.curvature.plus_diagonal(damping).factored(pull).solve(tried.gradient)
    moved = [
        value - dr.clip(change, -2 * kind.stride, 2 * kind.stride)
        for value, change, kind in zip(tried.values, step, kinds, strict=True)
    ]
    return tried, unknowns.clipped(moved)

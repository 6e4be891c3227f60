"""Each texel on its own, by Levenberg-Marquardt on direct light.

Each path is charged wholly to its nearest texel, which blurs edges. All other light is taken
from one render of the starting maps, and only follows the texel's albedo. DPPT mends both.
"""

from dataclasses import dataclass, replace

import drjit as dr
import mitsuba as mi

from ..optics.stokes import Stokes, add, scale
from ..tracing.direct import DirectLight
from ..tracing.pixels import Samples
from ..tracing.sampling import Sampling
from ..tracing.stage import Stage
from .batches import Batch
from .blocks import Blocks, Vector, columns, packet, padded, triangle
from .deadline import Deadline
from .objective import Objective
from .unknowns import Unknowns

FEWEST_ROUNDS, MOST_ROUNDS = 3, 8
PATHS = 2
MISFIT = 0.1
"""The relative residual that these approximations leave."""
NUDGE = 1e-3


@dataclass
class Estimate:
    values: Vector
    cost: mi.Float
    gradient: Vector
    curvature: Blocks
    damping: mi.Float


class Descent:
    """The same paths serve every round and every start, so that their costs can be compared."""

    def __init__(self, objective: Objective, deadline: Deadline) -> None:
        """The objective must remember a render of its stored maps."""
        self.objective, self.deadline = objective, deadline
        self.samplings = [objective.sampling(PATHS) for _ in objective.remembered]

    def run(self, unknowns: Unknowns, trial: Vector, metal: bool | None = None) -> Estimate:
        """`metal` overrules the stored maps."""
        objective, size, best = self.objective, len(trial), None
        work = list(zip(objective.batches.each, objective.remembered, self.samplings, strict=True))
        fixed = replace(objective.stage, depth=2), unknowns, objective.loss.dark, metal
        for number in range(1, MOST_ROUNDS + 1):
            sums = dr.zeros(mi.Float, len(unknowns.texels) * padded(1 + size + triangle(size)))
            for batch, light, sampling in work:
                objective.frozen(_accumulate, *fixed, trial, batch, light, sampling, sums)
            best, trial = _advance(unknowns, best, trial, sums)
            dr.eval(best, trial)
            dr.sync_thread()
            if number >= FEWEST_ROUNDS and self.deadline.passed:
                break
        assert best is not None
        return best


def _accumulate(
    stage: Stage,
    unknowns: Unknowns,
    dark: mi.Float,
    metal: bool | None,
    trial: Vector,
    batch: Batch,
    start_light: Stokes,
    sampling: Sampling,
    sums: mi.Float,
) -> None:
    """Add each path's cost, gradient and curvature to its texel."""
    samples = Samples.of(stage, batch.pixels, sampling)
    direct = DirectLight(stage, unknowns.stored, samples)
    footprint, texel = direct.footprint, direct.footprint.nearest()
    start = columns(unknowns.stored, unknowns.width, texel)
    start_surface = direct.surface(start)
    total = [dr.gather(mi.Color3f, part, samples.pixel) for part in start_light]
    rest = add(total, scale(direct.light(start_surface), -1))

    def model(values: Vector) -> Stokes:
        surface = direct.surface(unknowns.to_texel(values, start))
        if metal is not None:
            surface.metallic = mi.Float(1) if metal else None
        share = (surface.albedo + 0.05) / (start_surface.albedo + 0.05)
        return add(direct.light(surface), scale(rest, share))

    values = [dr.gather(mi.Float, value, texel) for value in trial]
    here = model(values)
    nudged = [model([v + NUDGE * (v is moved) for v in values]) for moved in values]
    found = [mi.Float(0)] * (1 + len(values) + triangle(len(values)))
    for whole in batch.readings:
        reading = whole.at(samples.pixel)
        predicted = reading.of(here)
        unit = dr.rcp((reading.level(reading.value, total) + dark) * MISFIT)
        unit = dr.select(reading.used & ~(reading.clipped & (predicted > reading.value)), unit, 0)
        residual = (predicted - reading.value) * unit
        slopes = [(reading.of(light) - predicted) * unit / NUDGE for light in nudged]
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

"""Each texel on its own, by Levenberg-Marquardt on direct light.

Each pixel is charged wholly to the texel under its centre, which blurs edges. All other light is
taken from one render of the starting maps, and only follows the texel's albedo. DPPT mends both.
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
from .loss import Loss
from .objective import Objective
from .unknowns import Unknowns

FEWEST_ROUNDS, MOST_ROUNDS = 3, 8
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

    def __init__(self, objective: Objective, deadline: Deadline, paths: int = 0) -> None:
        """`paths` is for the render of the other light, if not as many as for a residual."""
        self.objective, self.deadline = objective, deadline
        self.work = []
        for whole in objective.batches.each:
            batch = replace(whole, pixels=whole.pixels.centres())
            light = objective.render(objective.unknowns.stored, batch, paths)
            self.work.append((batch, light, objective.sampling(1)))

    def run(self, unknowns: Unknowns, trial: Vector, metal: bool | None = None) -> Estimate:
        """`metal` overrules the stored maps."""
        best = None
        for number in range(1, MOST_ROUNDS + 1):
            best, trial = _advance(
                unknowns, best, self.measure(unknowns, trial, metal), bool(metal)
            )
            dr.eval(best, trial)
            dr.sync_thread()
            if number >= FEWEST_ROUNDS and self.deadline.passed:
                break
        assert best is not None
        return best

    def measure(
        self,
        unknowns: Unknowns,
        trial: Vector,
        metal: bool | None = None,
        interpolating: bool = False,
    ) -> Estimate:
        """If `interpolating`, a pixel sees the four texels around it. Nothing is then blurred, but
        a texel's cost is no longer its own."""
        objective, size = self.objective, len(trial)
        maps = objective.frozen(Unknowns.to_maps, unknowns, trial)
        fixed = objective.stage, unknowns, objective.loss, metal, interpolating, maps
        sums = dr.zeros(mi.Float, len(unknowns.texels) * padded(1 + size + triangle(size)))
        for batch, light, sampling in self.work:
            objective.frozen(_accumulate, *fixed, batch, light, sampling, sums)
        cost, *rest = columns(sums, 1 + size + triangle(size), unknowns.texels)
        return Estimate(
            trial, cost, rest[:size], Blocks.from_entries(rest[size:], size), mi.Float(0.1)
        )


def _accumulate(
    stage: Stage,
    unknowns: Unknowns,
    loss: Loss,
    metal: bool | None,
    interpolating: bool,
    trial: mi.Float,
    batch: Batch,
    start_light: Stokes,
    sampling: Sampling,
    sums: mi.Float,
) -> None:
    """Add each pixel's cost, gradient and curvature to its texel."""
    direct = DirectLight(stage, unknowns.stored, Samples.of(stage, batch.pixels, sampling))
    footprint, texel = direct.footprint, direct.footprint.nearest()
    start, tried = (
        list(footprint.read(maps, unknowns.width))
        if interpolating
        else columns(maps, unknowns.width, texel)
        for maps in (unknowns.stored, trial)
    )
    start_surface = direct.surface(start)
    rest = add(start_light, scale(direct.light(start_surface), -1))

    def model(values: Vector) -> Stokes:
        surface = direct.surface(unknowns.to_texel(values, start))
        if metal is not None:
            surface.metallic = mi.Float(1) if metal else None
        share = (surface.albedo + 0.05) / (start_surface.albedo + 0.05)
        return add(direct.light(surface), scale(rest, share))

    values = unknowns.from_texel(tried)
    here = model(values)
    nudged = [model([v + NUDGE * (v is moved) for v in values]) for moved in values]
    found = [mi.Float(0)] * (1 + len(values) + triangle(len(values)))
    for reading in (replace(whole, subsampling=None) for whole in batch.readings):
        predicted = reading.of(here)
        unit = dr.rcp((reading.level(reading.value, start_light) + loss.dark) * MISFIT)
        unit = dr.select(reading.used & ~(reading.clipped & (predicted > reading.value)), unit, 0)
        residual = (predicted - reading.value) * unit
        slopes = [(reading.of(light) - predicted) * unit / NUDGE for light in nudged]
        share = dr.gather(mi.Float, loss.shots, reading.shot)
        weight = share / (1 + residual * residual)
        terms = [
            share * dr.log(1 + residual * residual) / 2,
            *(slope * residual * weight for slope in slopes),
            *Blocks.outer(slopes).times(weight).entries,
        ]
        found = [before + dr.sum(term) for before, term in zip(found, terms, strict=True)]
    dr.scatter_add(sums, packet(found), texel, footprint.valid & dr.isfinite(sum(found)))


def _advance(
    unknowns: Unknowns, best: Estimate | None, found: Estimate, metal: bool
) -> tuple[Estimate, Vector]:
    """Keep the trial where it is better, and make the next one."""
    kinds, trial = unknowns.kinds, found.values
    anchor, pull = unknowns.expectation(float(metal))
    offsets = [value - start for value, start in zip(trial, anchor, strict=True)]
    tried = Estimate(
        values=trial,
        cost=found.cost + sum(p * x * x for p, x in zip(pull, offsets, strict=True)) / 2,
        gradient=[g + p * x for g, p, x in zip(found.gradient, pull, offsets, strict=True)],
        curvature=found.curvature,
        damping=found.damping if best is None else best.damping / 4,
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

"""Each texel on its own, by Levenberg-Marquardt on direct light.

Each pixel is charged wholly to the texel under its centre, which blurs edges. All other light is
taken from one render of the starting maps, and only follows the texel's albedo. DPPT mends both.
"""

from dataclasses import dataclass, replace
from functools import cache, partial

import drjit as dr
import mitsuba as mi
import numpy as np

from ...common.deadline import Deadline
from ...optics.stokes import Stokes, add, scale
from ...tracing.budget import budget
from ...tracing.device_scene import DeviceScene
from ...tracing.direct import DirectLight, Visibility, visibility
from ...tracing.forward import jacobian
from ...tracing.table import columns, packet, padded
from ...tracing.transfer import upload
from ..batches import Batch
from ..loss import OUTLIER, Loss
from ..objective import Objective
from ..parameters.maps import MapParameters
from .blocks import Blocks, Vector, triangle

FEWEST_ROUNDS, MOST_ROUNDS = 3, 8
MISFIT = 0.1
"""The relative residual that these approximations leave."""
KEPT = 2
"""Pixels whose visibility is kept from round to round, for each lane of the budget."""


@dataclass
class Estimate:
    values: Vector
    cost: mi.Float
    gradient: Vector
    hessian: Blocks
    damping: mi.Float


class TexelSolver:
    """The same paths serve every round and every start, so that their costs can be compared."""

    def __init__(
        self, objective: Objective, loss: Loss, deadline: Deadline, paths: int = 0
    ) -> None:
        """`paths` is for the render of the other light, if not as many as for a residual."""
        self.objective, self.deadline = objective, deadline
        self.loss = replace(loss, scatter=dr.opaque(mi.Float, MISFIT / OUTLIER))
        self.work, room = [], KEPT * budget().lanes
        for whole in objective.batches.each:
            batch = replace(whole, pixels=whole.pixels.centres())
            light = objective.render(objective.parameters.stored, batch, paths)
            fixed = objective.device_scene, objective.parameters.stored, batch.pixels
            trace = partial(
                objective.tracer.frozen, visibility, *fixed, objective.tracer.sampling(1)
            )
            room -= dr.width(batch.pixels)
            self.work.append((batch, light, cache(trace) if room > 0 else trace))

    def run(self, parameters: MapParameters, trial: Vector, metal: bool | None = None) -> Estimate:
        """`metal` overrules the stored maps."""
        best = None
        for number in range(1, MOST_ROUNDS + 1):
            best, trial = _advance(
                parameters, best, self.measure(parameters, trial, metal), bool(metal)
            )
            dr.eval(best, trial)
            dr.sync_thread()
            if number >= FEWEST_ROUNDS and self.deadline.passed:
                break
        assert best is not None
        return best

    def measure(
        self,
        parameters: MapParameters,
        trial: Vector,
        metal: bool | None = None,
        interpolating: bool = False,
        unclipped: bool = False,
    ) -> Estimate:
        """If `interpolating`, a pixel sees the four texels around it. Nothing is then blurred, but
        a texel's cost is no longer its own. If `unclipped`, clipped values are left out."""
        objective, size = self.objective, len(trial)
        maps = objective.tracer.frozen(MapParameters.to_maps, parameters, trial)
        fixed = objective.device_scene, parameters, self.loss, metal, interpolating, maps
        sums = dr.zeros(mi.Float, len(parameters.texels) * padded(1 + size + triangle(size)))
        for batch, light, trace in self.work:
            if unclipped:
                readings = [replace(r, used=r.used & ~r.clipped) for r in batch.readings]
                batch = replace(batch, readings=readings)
            objective.tracer.frozen(_accumulate, *fixed, batch, light, trace(), sums)
        cost, *rest = columns(sums, 1 + size + triangle(size), parameters.texels)
        hessian, damping = Blocks.from_entries(rest[size:], size), np.full(dr.width(cost), 0.1)
        return Estimate(trial, cost, rest[:size], hessian, upload(damping))


def _accumulate(
    scene: DeviceScene,
    parameters: MapParameters,
    loss: Loss,
    metal: bool | None,
    interpolating: bool,
    trial: mi.Float,
    batch: Batch,
    start_light: Stokes,
    seen: Visibility,
    sums: mi.Float,
) -> None:
    """Add each pixel's cost, gradient and Hessian to its texel."""
    direct = DirectLight(scene, parameters.stored, seen)
    footprint, texel = direct.footprint, direct.footprint.nearest()
    start, tried = (
        list(footprint.read(maps, parameters.width))
        if interpolating
        else columns(maps, parameters.width, texel)
        for maps in (parameters.stored, trial)
    )
    start_bsdf = direct.bsdf(start)
    rest = add(start_light, scale(direct.light(start_bsdf), -1))

    def model(values: Vector) -> Stokes:
        bsdf = direct.bsdf(parameters.to_texel(values, start))
        if metal is not None:
            bsdf.metallic = mi.Float(1) if metal else None
        share = (bsdf.albedo + 0.05) / (start_bsdf.albedo + 0.05)
        return add(direct.light(bsdf), scale(rest, share))

    values = parameters.from_texel(tried)
    here, derivatives = jacobian(model, values)
    found = [mi.Float(0)] * (1 + len(values) + triangle(len(values)))
    for reading in (replace(whole, subsampling=None) for whole in batch.readings):
        unit = loss.unit(reading, here, brightness=start_light)
        residual = (reading.of(here) - reading.value) * unit
        slopes = [reading.of(derivative) * unit for derivative in derivatives]
        weight = loss.trust(reading, residual) / MISFIT**2
        terms = [
            loss.cost(reading, residual) / MISFIT**2,
            *(slope * residual * weight for slope in slopes),
            *Blocks.outer(slopes).times(weight).entries,
        ]
        found = [before + dr.sum(term) for before, term in zip(found, terms, strict=True)]
    dr.scatter_add(sums, packet(found), texel, footprint.valid & dr.isfinite(sum(found)))


def _advance(
    parameters: MapParameters, best: Estimate | None, found: Estimate, metal: bool
) -> tuple[Estimate, Vector]:
    """Keep the trial where it is better, and make the next one."""
    kinds, trial = parameters.kinds, found.values
    anchor, pull = parameters.expectation(float(metal))
    offsets = [value - start for value, start in zip(trial, anchor, strict=True)]
    tried = Estimate(
        values=trial,
        cost=found.cost + sum(p * x * x for p, x in zip(pull, offsets, strict=True)) / 2,
        gradient=[g + p * x for g, p, x in zip(found.gradient, pull, offsets, strict=True)],
        hessian=found.hessian,
        damping=found.damping if best is None else best.damping / 4,
    )
    if best is not None:
        tried = dr.select(tried.cost < best.cost, tried, replace(best, damping=best.damping * 8))
    damping = [
        p + (p + d) * tried.damping for p, d in zip(pull, tried.hessian.diagonal, strict=True)
    ]
    step = tried.hessian.plus_diagonal(damping).factored(pull).solve(tried.gradient)
    moved = [
        value - dr.clip(change, -2 * kind.step_limit, 2 * kind.step_limit)
        for value, change, kind in zip(tried.values, step, kinds, strict=True)
    ]
    return tried, parameters.clipped(moved)

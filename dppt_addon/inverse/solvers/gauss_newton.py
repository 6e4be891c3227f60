"""Refinement by DPPT: noisy Gauss-Newton steps with momentum, and their running average.

Each step solves the texels' Hessian blocks, coupled by the prior, against the full gradient.
The blocks overstate the curvature of fine detail, which momentum makes up for. Steps shrink
over time and the result is a mean of the later ones, so that noise averages out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import drjit as dr
import mitsuba as mi

from ...tracing.transfer import download_columns, upload_columns
from ..loss import LEAST_ERROR
from ..objective import Objective
from ..parameters.maps import MapParameters
from ..smoothness import MapPrior
from .blocks import Blocks, Vector

MOMENTUM = 0.7
FIRST_RATE, HALF_LIFE = 1.0, 25
"""The share of a Gauss-Newton step that is taken, and the step at which that has halved."""
JITTER = 0.25
"""The most, in step limits, that the gradient's usual noise may move an unknown in a full step."""
SWEEPS = 6
"""Of Jacobi's method, for the coupling between texels."""
HESSIAN_MEMORY = 0.7
VARIANCE_STEPS = 5
"""The photos' noise is a mean over about the last one in this many of the steps so far."""


@dataclass
class State:
    values: Vector
    ahead: Vector
    """Where momentum leads, and where the next gradient is taken."""
    average: Vector
    gradient: Vector
    noise: Vector
    """The gradient's variance, judged by how it changes from step to step."""

    @classmethod
    def at(cls, start: Vector) -> "State":
        """Its arrays are all distinct, as later ones are, so that all steps share their kernels."""
        table = download_columns(start)
        return cls(*map(upload_columns, (table, table, table, 0 * table, 0 * table)))


@dataclass(frozen=True)
class Step:
    state: State
    hessian: Blocks
    error: float
    """The relative residual, without the renderer's noise."""
    variance: float
    """What the photos' noise is taken to be."""

    @property
    def values(self) -> Vector:
        """The best so far."""
        return self.state.average

    @property
    def gradient(self) -> Vector:
        return self.state.gradient


def refine(objective: Objective, prior: MapPrior, state: State, taken: int = 0) -> Iterator[Step]:
    """Steps without end, after those `taken`. The objective must start at the state."""
    parameters, maps = objective.parameters, objective.maps(state.ahead)
    hessian, found = objective.hessian(maps), objective.evaluate(maps)
    variance, state = max(found.variance, 0), replace(state, gradient=_twin(found.gradient))
    for number in count(taken + 1):
        if number % 3 == 1 or (number < 7 and not objective.rough):
            hessian = objective.tracer.frozen(_blend, hessian, objective.hessian(maps))
        # The unknowns soak up their share of the photos' noise, which hides it from the residual.
        soaked = hessian.seen_count() * len(state.values) / objective.batches.count
        noise = variance / max(1 - soaked, 0.25) + LEAST_ERROR**2
        schedule = mi.Vector2f(number, noise)
        dr.make_opaque(schedule)
        state = objective.tracer.frozen(
            _step, parameters, prior, state, found.gradient, hessian, schedule
        )
        yield Step(state, hessian, variance**0.5, noise)
        maps = objective.maps(state.ahead)
        found = objective.evaluate(maps)
        share = min(VARIANCE_STEPS / (number - taken), 1 / 2)
        variance = max(variance + (found.variance - variance) * share, variance / 4)


def _twin(vector: Vector) -> Vector:
    return upload_columns(download_columns(vector))


def _blend(old: Blocks, new: Blocks) -> Blocks:
    return old.times(HESSIAN_MEMORY) + new.times(1 - HESSIAN_MEMORY)


def _step(
    parameters: MapParameters,
    prior: MapPrior,
    state: State,
    gradient: Vector,
    hessian: Blocks,
    schedule: mi.Vector2f,
) -> State:
    number, variance = schedule
    swings = [dr.square(new - old) / 2 for new, old in zip(gradient, state.gradient, strict=True)]
    noise = _mix(state.noise, swings, dr.minimum(3 / (number + 1), 1))
    # Cutting a noisy step short would bias it, as the noise is skewed. This shrinks it instead.
    calming = [
        dr.sqrt(n) / (JITTER * k.step_limit) for n, k in zip(noise, parameters.kinds, strict=True)
    ]
    metric = hessian.plus_diagonal(calming).times(
        (1 + number / HALF_LIFE) / (FIRST_RATE * variance)
    )
    slope, seen = [part / variance for part in gradient], hessian.seen()
    change = _newton(parameters, prior, state.ahead, slope, metric, seen)

    overreach = mi.Float(1)
    for part, kind in zip(change, parameters.kinds, strict=True):
        overreach = dr.maximum(overreach, dr.abs(part) / kind.step_limit)
    moved = parameters.clipped(
        [v + d / overreach for v, d in zip(state.ahead, change, strict=True)]
    )
    ahead = parameters.clipped(_mix(moved, state.values, dr.select(overreach > 1, 0, -MOMENTUM)))
    return State(moved, ahead, _mix(state.average, moved, 4 / (number + 3)), gradient, noise)


def _newton(
    parameters: MapParameters,
    prior: MapPrior,
    values: Vector,
    slope: Vector,
    metric: Blocks,
    seen: mi.Bool,
) -> Vector:
    """The change that minimizes the photos' quadratic model plus the prior's."""
    quadratic = prior.quadratic(parameters, values, seen)
    forces, stiffness = [], []
    terms = zip(parameters.kinds, values, quadratic.tension(values), strict=True)
    for k, (kind, value, tension) in enumerate(terms):
        force = tension + (prior.anchor[k] - value) * prior.firmness[k] - slope[k]
        # An unknown at its limit must stay put, or the others would count on its moving.
        blocked = dr.select(force > 0, value >= kind.high, value <= kind.low) | ~seen
        forces.append(dr.select(blocked, 0, force))
        stiffness.append(prior.firmness[k] + dr.select(blocked, 1e12, 0))
    factors = (metric + quadratic.block).plus_diagonal(stiffness).factored(stiffness)
    change = factors.solve(forces)
    for _ in range(SWEEPS):
        dr.eval(change, factors, forces, quadratic)
        change = factors.solve([a + b for a, b in zip(forces, quadratic.pull(change), strict=True)])
    return change


def _mix(old: Vector, new: Vector, share: mi.Float) -> Vector:
    return [dr.lerp(a, b, share) for a, b in zip(old, new, strict=True)]

"""Refinement by DPPT: noisy Gauss-Newton steps with momentum, and their running average.

Each step solves the texels' curvature blocks, coupled by the prior, against the full gradient.
The blocks overstate the curvature of fine detail, which momentum makes up for. Steps shrink
over time and the result is a mean of the later ones, so that noise averages out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import drjit as dr
import mitsuba as mi

from .blocks import Blocks, Vector
from .objective import Objective
from .prior import Prior
from .unknowns import Unknowns

MOMENTUM = 0.8
FIRST_RATE, HALF_LIFE = 0.7, 20
"""The share of a Gauss-Newton step that is taken, and the step at which that has halved."""
JITTER = 0.25
"""The most, in strides, that the gradient's usual noise may move an unknown in a full step."""
SWEEPS = 6
"""Of Jacobi's method, for the coupling between texels."""
LEAST_ERROR = 0.005
"""No photo is trusted beyond this relative error."""
CURVATURE_MEMORY = 0.7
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
        return cls(start, dr.copy(start), dr.copy(start), [], [0 * value for value in start])


@dataclass(frozen=True)
class Step:
    state: State
    curvature: Blocks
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


def refine(objective: Objective, prior: Prior, state: State, taken: int = 0) -> Iterator[Step]:
    """Steps without end, after those `taken`. The objective must remember a render of the state."""
    unknowns, maps = objective.unknowns, objective.maps(state.ahead)
    curvature, found = objective.curvature(maps), objective.evaluate(maps)
    variance, state = max(found.variance, 0), replace(state, gradient=dr.copy(found.gradient))
    for number in count(taken + 1):
        if number < 10 or number % 2:
            curvature = objective.frozen(_blend, curvature, objective.curvature(maps))
        # The unknowns soak up their share of the photos' noise, which hides it from the residual.
        soaked = curvature.seen_count() * len(state.values) / objective.batches.count
        noise = variance / max(1 - soaked, 0.25) + LEAST_ERROR**2
        schedule = mi.Vector2f(number, noise)
        dr.make_opaque(schedule)
        state = objective.frozen(_step, unknowns, prior, state, found.gradient, curvature, schedule)
        yield Step(state, curvature, variance**0.5, noise)
        maps = objective.maps(state.ahead)
        found = objective.evaluate(maps)
        share = min(VARIANCE_STEPS / (number - taken), 1 / 2)
        variance = max(variance + (found.variance - variance) * share, variance / 4)


def _blend(old: Blocks, new: Blocks) -> Blocks:
    return old.times(CURVATURE_MEMORY) + new.times(1 - CURVATURE_MEMORY)


def _step(
    unknowns: Unknowns,
    prior: Prior,
    state: State,
    gradient: Vector,
    curvature: Blocks,
    schedule: mi.Vector2f,
) -> State:
    number, variance = schedule
    swings = [dr.square(new - old) / 2 for new, old in zip(gradient, state.gradient, strict=True)]
    noise = _mix(state.noise, swings, dr.minimum(3 / (number + 1), 1))
    # Cutting a noisy step short would bias it, as the noise is skewed. This shrinks it instead.
    calming = [dr.sqrt(n) / (JITTER * k.stride) for n, k in zip(noise, unknowns.kinds, strict=True)]
    metric = curvature.plus_diagonal(calming).times(
        (1 + number / HALF_LIFE) / (FIRST_RATE * variance)
    )
    slope, seen = [part / variance for part in gradient], curvature.seen()
    change = _newton(unknowns, prior, state.ahead, slope, metric, seen)

    overreach = mi.Float(1)
    for part, kind in zip(change, unknowns.kinds, strict=True):
        overreach = dr.maximum(overreach, dr.abs(part) / kind.stride)
    moved = unknowns.clipped([v + d / overreach for v, d in zip(state.ahead, change, strict=True)])
    ahead = unknowns.clipped(_mix(moved, state.values, dr.select(overreach > 1, 0, -MOMENTUM)))
    return State(moved, ahead, _mix(state.average, moved, 4 / (number + 3)), gradient, noise)


def _newton(
    unknowns: Unknowns, prior: Prior, values: Vector, slope: Vector, metric: Blocks, seen: mi.Bool
) -> Vector:
    """The change that minimizes the photos' quadratic model plus the prior's."""
    springs = prior.springs(unknowns, values, seen)
    forces, stiffness = [], []
    terms = zip(unknowns.kinds, values, springs.tension(values), strict=True)
    for k, (kind, value, tension) in enumerate(terms):
        force = tension + (prior.anchor[k] - value) * prior.firmness[k] - slope[k]
        # An unknown at its limit must stay put, or the others would count on its moving.
        blocked = dr.select(force > 0, value >= kind.high, value <= kind.low) | ~seen
        forces.append(dr.select(blocked, 0, force))
        stiffness.append(prior.firmness[k] + dr.select(blocked, 1e12, 0))
    factors = (metric + springs.block).plus_diagonal(stiffness).factored(stiffness)
    change = factors.solve(forces)
    for _ in range(SWEEPS):
        dr.eval(change, factors, forces, springs)
        change = factors.solve([a + b for a, b in zip(forces, springs.pull(change), strict=True)])
    return change


def _mix(old: Vector, new: Vector, share: mi.Float) -> Vector:
    return [dr.lerp(a, b, share) for a, b in zip(old, new, strict=True)]

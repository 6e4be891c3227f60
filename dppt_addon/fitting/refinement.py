"""Refinement by DPPT: noisy Gauss-Newton steps with momentum, and their running average.

Each step solves the texels' curvature blocks, coupled by the prior, against the full gradient.
The blocks overstate the curvature of fine detail, which momentum makes up for. Steps shrink
over time and the result is a mean of the later ones, so that noise averages out.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from .blocks import Blocks, Vector
from .objective import Objective
from .prior import Prior
from .unknowns import Unknowns

MOMENTUM = 0.8
FIRST_RATE = 0.7
HALF_LIFE = 20
"""The step at which the rate has fallen to half."""
SWEEPS = 6
"""Of Jacobi's method, for the coupling between texels."""
LEAST_ERROR = 0.005
"""No photo is trusted beyond this relative error."""
CURVATURE_MEMORY = 0.7
AVERAGING = 4
JITTER = 0.15


@dataclass
class State:
    values: Vector
    ahead: Vector
    """Where momentum leads, and where the next gradient is taken."""
    average: Vector
    curvature: Blocks
    gradient: Vector
    """The last one."""
    noise: Vector
    """Its variance, judged by how it changes from step to step."""


@dataclass(frozen=True)
class Step:
    state: State
    error: float
    """The relative residual, without the renderer's noise."""


def refine(objective: Objective, prior: Prior, start: Vector) -> Iterator[Step]:
    """Steps without end. The objective must remember a render of `start`."""
    unknowns = objective.unknowns
    maps = objective.maps(start)
    curvature = (objective.curvature(maps) + objective.curvature(maps)) * 0.5
    state, number, variance = None, 0, None
    while True:
        number += 1
        evaluation = objective.evaluate(maps)
        if state is None:
            copies = (dr.copy(start) for _ in range(3))
            state = State(*copies, curvature, dr.copy(evaluation.gradient), [0 * x for x in start])
        elif number < 10 or number % 2:
            state.curvature = objective.frozen(_blend, state.curvature, objective.curvature(maps))
        measured = max(evaluation.variance, 0)
        variance = measured if variance is None else (variance + measured) / 2
        schedule = mi.Vector4f(
            FIRST_RATE / (1 + number / HALF_LIFE),
            variance + LEAST_ERROR**2,
            min(AVERAGING / (number + AVERAGING - 1), 1),
            min(3 / (number + 1), 1),
        )
        dr.make_opaque(schedule)
        state = objective.frozen(_step, unknowns, prior, state, evaluation.gradient, schedule)
        maps = objective.maps(state.ahead)
        yield Step(state, variance**0.5)


def _blend(old: Blocks, new: Blocks) -> Blocks:
    return old * CURVATURE_MEMORY + new * (1 - CURVATURE_MEMORY)


def is_seen(curvature: Blocks) -> mi.Bool:
    return sum(curvature.diagonal) > 0


def _step(
    unknowns: Unknowns, prior: Prior, state: State, gradient: Vector, schedule: mi.Vector4f
) -> State:
    rate, variance, newest_share, noise_share = schedule
    kinds, values, seen = unknowns.kinds, state.ahead, is_seen(state.curvature)
    springs = prior.springs(unknowns, values, seen)

    def neighbours_pull(field: Vector) -> Vector:
        return [
            sum(
                row[k] * dr.gather(mi.Float, part, neighbour)
                for row, neighbour in zip(springs, prior.neighbours, strict=True)
            )
            for k, part in enumerate(field)
        ]

    forces, stiffness = [], []
    for k, (value, kind, pull) in enumerate(
        zip(values, kinds, neighbours_pull(values), strict=True)
    ):
        held, anchored = sum(row[k] for row in springs), kind.spread**-2
        force = pull - held * value + anchored * (prior.anchor[k] - value) - gradient[k] / variance
        blocked = dr.select(force > 0, value >= kind.high, value <= kind.low) | ~seen
        forces.append(dr.select(blocked, 0, force))
        # An unknown at its limit must stay put, or the others would count on its moving.
        stiffness.append(held + anchored + dr.select(blocked, 1e6 / variance, 0))
    noise = [
        dr.lerp(old, dr.square(new - last) / 2, noise_share)
        for old, new, last in zip(state.noise, gradient, state.gradient, strict=True)
    ]
    calming = [dr.sqrt(p) / (JITTER * kind.stride) for p, kind in zip(noise, kinds, strict=True)]
    factors = (
        (state.curvature.plus_diagonal(calming) * dr.rcp(rate * variance))
        .plus_diagonal(stiffness)
        .factored(stiffness)
    )
    change = factors.solve(forces)
    dr.eval(change, factors, forces, springs)
    for _ in range(SWEEPS):
        change = factors.solve(
            [a + b for a, b in zip(forces, neighbours_pull(change), strict=True)]
        )
        dr.eval(change)

    overreach = mi.Float(1)
    for part, kind in zip(change, kinds, strict=True):
        overreach = dr.maximum(overreach, dr.abs(part) / kind.stride)
    moved = unknowns.clipped([v + part / overreach for v, part in zip(values, change, strict=True)])
    momentum = dr.select(overreach > 1, 0, MOMENTUM)
    return State(
        values=moved,
        ahead=unknowns.clipped(
            [v + (v - old) * momentum for v, old in zip(moved, state.values, strict=True)]
        ),
        average=[
            dr.lerp(mean, v, newest_share) for mean, v in zip(state.average, moved, strict=True)
        ],
        curvature=state.curvature,
        gradient=gradient,
        noise=noise,
    )

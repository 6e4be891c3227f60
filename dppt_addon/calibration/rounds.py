"""Calibration in rounds: fit small maps, then correct the job by what they cannot explain."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

import drjit as dr
import mitsuba as mi
import numpy as np

from ..fitting.deadline import Deadline
from ..fitting.first_estimate import first_estimate
from ..fitting.objective import Objective
from ..fitting.observations import Observations
from ..fitting.prior import Prior
from ..fitting.problem import Problem
from ..fitting.refinement import Step, refine
from ..fitting.survey import Plan, coarser
from ..model.calibration import Calibration, Key
from ..model.scene import Array, World
from ..tracing.maps import CHANNELS
from . import patches
from .equations import LEAST_ERROR, Sampler, equations
from .guess import missing_gain
from .panorama import Panorama
from .suspects import brighter, reach, suspects
from .verdict import Verdict, judge

PIXELS, PIXELS_PER_VIEW = 300_000, 6_000
"""The photos are averaged down to about the larger of these."""
MOST_ESTIMATES, MOST_ROUNDS, STEPS = 5, 12, 5
FAR, SETTLED = 0.15, 0.004
"""In strides: a change that calls for a new first estimate, and one that ends the rounds."""
WORLD_STEPS, WORLD_TURNS, WORLD_GAIN = 40, 4, 0.8
WHITEST = 0.98
ENOUGH_METAL = 0.005
_STRIDES = {"gain": 0.9, "exposure": 0.9, "leak": 0.3}
_ANGLE_STRIDE = 0.35


@dataclass(frozen=True, eq=False)
class Calibrated:
    calibration: Calibration
    maps: mi.Float
    has_metal: bool
    """Whether the photos show metal that nobody asked about."""
    guess: float
    """The gain that the lights were given for being impossible."""
    verdict: Verdict | None
    """None if the lights' strength was not to be found."""


def coarse_plan(problem: Problem) -> Plan:
    pixels = max(PIXELS, PIXELS_PER_VIEW * len(problem.views))
    under_patches = patches.materials_under(problem.job.scene)
    plan = coarser(problem.plan, problem.job, problem.views, pixels, under_patches)
    # Other materials may be mere stand-ins, so they bear witness only on request.
    asked = {"light", "polarizer"} & set(problem.job.settings.solve)
    return replace(plan, all_shown=plan.all_shown and not asked)


def calibrate(
    problem: Problem,
    observations: Observations,
    deadline: Deadline,
    watch: Callable[[Objective, Step | None], None],
) -> Calibrated:
    """`watch` is called after each round."""
    rounds, has_metal = _Rounds(problem, observations), False
    looks_for_metal = "auto" in problem.job.settings.solve and _may_hide_metal(problem)
    for _ in range(MOST_ESTIMATES):
        first = first_estimate(rounds.objective, problem.atlas, deadline, looks_for_metal)
        if looks_for_metal and first.metal_share > ENOUGH_METAL:
            rounds.solve_metal()
            first, has_metal = first_estimate(rounds.objective, problem.atlas, deadline), True
        maps, change = rounds.correct(first.maps, refined=False)
        looks_for_metal &= not has_metal
        watch(rounds.objective, None)
        if change < FAR or deadline.passed:
            break
    for _ in range(MOST_ROUNDS):
        if deadline.passed:
            break
        step, maps = rounds.refined(maps)
        watch(rounds.objective, step)
        maps, change = rounds.correct(maps, refined=True)
        if change < SETTLED:
            break
    calibration = rounds.calibration
    if "light" in problem.job.settings.solve and _has_world(problem):
        world, maps = _solve_world(rounds, maps, deadline)
        calibration = replace(calibration, world=world)
    asked = any(one.name == "power" for one in rounds.suspects) or rounds.guess != 1
    return Calibrated(calibration, maps, has_metal, rounds.guess, rounds.verdict if asked else None)


def _has_world(problem: Problem) -> bool:
    """And no emissive material, which shares its gain."""
    scene = problem.job.scene
    return bool(scene.world.radiance.any()) and not any(
        m.emission.pixels.any() for m in scene.materials
    )


def _solve_world(
    rounds: "_Rounds", maps: mi.Float, deadline: Deadline
) -> tuple[World | None, mi.Float]:
    """None, with the maps as they were, unless an image explains the photos clearly better."""
    objective, panorama, found = rounds.objective, Panorama(rounds.problem.job.scene), maps
    before, turns = objective.variance(maps), WORLD_TURNS if objective.unknowns.maps else 1
    for _ in range(turns):
        panorama.improve(objective, found, WORLD_STEPS // turns, deadline)
        _, found = rounds.refined(found)
    better = objective.variance(found) < WORLD_GAIN * before and before > LEAST_ERROR**2
    return (panorama.world, found) if better else (None, maps)


def _may_hide_metal(problem: Problem) -> bool:
    """Unless the scene says where it is."""
    own = (m for m in problem.job.scene.materials if m.key in problem.atlas.sizes)
    maps = problem.job.settings.maps
    return (
        "albedo" in maps
        and "metallic" not in maps
        and not any(m.metallic.pixels.any() for m in own)
    )


class _Rounds:
    def __init__(self, problem: Problem, observations: Observations) -> None:
        self.job, self.problem, self.observations = problem.job, problem, observations
        self.objective = problem.objective(observations)
        # A little metal could explain any highlight, so for now a texel is all metal or none.
        self.objective.unknowns = self.objective.unknowns.without("metallic")
        may_guess = bool({"auto", "light", "exposure"} & set(self.job.settings.solve))
        self.guess = missing_gain(self.objective) if may_guess else 1
        self.suspects = suspects(self.job, self.objective.batches.brightness, self.guess != 1)
        level, directions = brighter(self.job), (d for s in self.suspects for d in s.directions)
        self.keys = list(dict.fromkeys(key for own in (level, *directions) for key in own))
        self.level = np.array([level.get(key, 0) for key in self.keys])
        self.changes = self.centre = self.level * math.log(self.guess)
        self.refinements, self.information, self.pull = 0, np.zeros(1), np.zeros(1)
        self.verdict = Verdict(self.changes, [], math.inf)
        self.sampler = Sampler(problem, self.objective, observations)
        self._apply()
        self.objective.match_noise()

    @property
    def calibration(self) -> Calibration:
        return Calibration(
            {k: x for k, x in zip(self.keys, self.changes.tolist(), strict=True) if x}
        )

    def solve_metal(self) -> None:
        self.problem = self.problem.solving("metallic")
        self._apply()

    def refined(self, maps: mi.Float) -> tuple[Step | None, mi.Float]:
        objective, own = self.objective, self.objective.unknowns
        objective.restart(maps)
        if not own.maps:
            return None, maps
        objective.unknowns = replace(own, stored=maps)  # They hold the votes for metal.
        prior = Prior.build(self.problem.atlas).anchored(own, maps)
        *_, step = islice(refine(objective, prior, own.from_maps(maps)), STEPS)
        maps, objective.unknowns = objective.maps(step.values), own
        return step, maps

    def correct(self, maps: mi.Float, refined: bool) -> tuple[mi.Float, float]:
        """One step. Returns the maps that go with it, and its length in strides."""
        found = equations(self.problem, self.objective, maps, self.sampler, self.keys)
        information, gradient = found.information, found.gradient
        if self.job.scene.patches and "albedo" in self.objective.unknowns.maps:
            missing = patches.missing_light(self.objective, maps, self.job.scene.patches)
            rows = np.array([self._mean_gain(channel) for channel in range(3)]) / patches.DEVIATION
            information = information + rows.T @ rows
            gradient = gradient - rows.T @ missing / patches.DEVIATION
        pull = information @ (self.changes - self.centre) - gradient
        if refined:  # Later rounds count for more, and noise averages out.
            self.refinements += 1
            share = min(3 / (self.refinements + 1), 1)
            information = self.information + share * (information - self.information)
            pull = self.pull + share * (pull - self.pull)
        self.information, self.pull = information, pull
        asked = [one for one in self.suspects if refined or not one.subtle]
        self.verdict = judge(asked, self.keys, information, pull)
        row = np.mean([self._mean_gain(channel) for channel in range(3)], axis=0)
        least = row @ (self.changes - self.centre) + self._least_gain(maps)
        if row @ self.verdict.changes < least:
            held = information + np.outer(row, row) / patches.DEVIATION**2
            bound = judge(asked, self.keys, held, pull + row * least / patches.DEVIATION**2)
            self.verdict = replace(bound, power_deviation=math.inf)
        step = self.centre + self.verdict.changes - self.changes
        length = float(np.max(np.abs(step) / [self._stride(key) for key in self.keys]))
        step = step / max(length, 1)
        if length > FAR:  # The maps of the rounds so far are no guide to where this leads.
            self.refinements = 0
        self.changes = self.changes + step if length > 1 else self.centre + self.verdict.changes
        self._apply()
        return self._darkened(maps, [self._mean_gain(c) @ step for c in range(3)]), length

    def _least_gain(self, maps: mi.Float) -> float:
        """The logarithm of how far the light can fall before a tenth of the albedo is white."""
        unknowns = self.objective.unknowns
        if "albedo" not in unknowns.maps:
            return -math.inf
        albedo = dr.max(mi.Color3f(unknowns.channels(maps)[CHANNELS["albedo"]]))
        return min(math.log(max(np.percentile(np.array(albedo), 90), 1e-3) / WHITEST), 0) - 1e-6

    def _mean_gain(self, channel: int) -> Array:
        own = self.level * [key.quantity == "exposure" or key.axis == channel for key in self.keys]
        lamps = own * [key.owner != "" for key in self.keys]
        return np.asarray(lamps / lamps.sum() if lamps.any() else own / own.sum())

    def _stride(self, key: Key) -> float:
        if key.quantity == "offset":
            return reach(self.job) / 5
        if key.quantity == "stray":
            return 3 * self.objective.batches.brightness
        return _STRIDES.get(key.quantity, _ANGLE_STRIDE)

    def _darkened(self, maps: mi.Float, logarithms: list[float]) -> mi.Float:
        unknowns = self.objective.unknowns
        if "albedo" not in unknowns.maps:
            return maps
        texel, at = unknowns.channels(maps), CHANNELS["albedo"]
        factors = (dr.opaque(mi.Float, math.exp(-x)) for x in logarithms)
        texel[at] = [dr.minimum(a * f, 1) for a, f in zip(texel[at], factors, strict=True)]
        return unknowns.packed(texel)

    def _apply(self) -> None:
        job = self.calibration.applied(self.job)
        self.problem = self.problem.relit(job, stray=Key("stray") in self.keys)
        self.objective.relight(self.problem.stage, self.problem.batches(self.observations))

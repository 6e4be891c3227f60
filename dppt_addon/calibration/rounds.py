"""One round of calibration: fit small maps, then correct the job by what they cannot explain."""

import math
from dataclasses import replace
from itertools import islice
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np

from ..fitting.journal import Entry
from ..fitting.observations import Observations
from ..fitting.prior import Prior
from ..fitting.problem import Problem
from ..fitting.refinement import State, Step, refine
from ..model.calibration import Calibration, Key
from ..model.scene import Array
from ..tracing.maps import CHANNELS
from . import patches
from .equations import Sampler, equations
from .guess import missing_gain
from .suspects import brighter, reach, suspects
from .verdict import Verdict, judge

STEPS = 5
FAR = 0.15
"""In strides: a change after which the maps have to be found anew."""
WHITEST = 0.98
_STRIDES = {"gain": 0.9, "exposure": 0.9, "leak": 0.3}
_ANGLE_STRIDE = 0.35
_SAVED = ("guess", "has_metal", "changes", "refinements", "information", "pull")


class Rounds:
    def __init__(self, problem: Problem, observations: Observations, saved: Entry) -> None:
        """`saved` is the `state` of earlier rounds, or empty."""
        self.job, self.problem, self.observations = problem.job, problem, observations
        self.objective = problem.objective(observations)
        # A little metal could explain any highlight, so for now a texel is all metal or none.
        self.objective.unknowns = self.objective.unknowns.without("metallic")
        may_guess = bool({"auto", "light", "exposure"} & set(self.job.settings.solve))
        self.guess = float(saved.get("guess") or (missing_gain(self.objective) if may_guess else 1))
        self.suspects = suspects(self.job, self.objective.batches.brightness, self.guess != 1)
        level, directions = brighter(self.job), (d for s in self.suspects for d in s.directions)
        self.keys = list(dict.fromkeys(key for own in (level, *directions) for key in own))
        self.level = np.array([level.get(key, 0) for key in self.keys])
        self.changes = self.centre = self.level * math.log(self.guess)
        self.refinements, self.information, self.pull = 0, np.zeros(1), np.zeros(1)
        self.verdict, self.has_metal = Verdict(self.changes, [], math.inf), False
        self.sampler = Sampler(problem, self.objective, observations)
        if saved:
            self._restore(saved)
        self._apply()
        self.objective.match_noise()

    @property
    def state(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in _SAVED}
        return own | {
            "convicted": self.verdict.convicted,
            "deviation": self.verdict.power_deviation,
        }

    def _restore(self, saved: Entry) -> None:
        if saved["has_metal"]:
            self.solve_metal()
        self.changes, self.information, self.pull = (
            saved[name] for name in ("changes", "information", "pull")
        )
        self.refinements = int(saved["refinements"])
        self.verdict = Verdict(self.changes, saved["convicted"].tolist(), float(saved["deviation"]))
        self.objective.reseed(int(saved["number"]))

    @property
    def calibration(self) -> Calibration:
        return Calibration(
            {k: x for k, x in zip(self.keys, self.changes.tolist(), strict=True) if x}
        )

    def solve_metal(self) -> None:
        self.problem, self.has_metal = self.problem.solving("metallic"), True
        self._apply()

    def refined(self, maps: mi.Float) -> tuple[Step | None, mi.Float]:
        objective, own = self.objective, self.objective.unknowns
        objective.restart(maps)
        if not own.maps:
            return None, maps
        objective.unknowns = replace(own, stored=maps)  # They hold the votes for metal.
        prior = Prior.build(self.problem.atlas).anchored(own, maps)
        *_, step = islice(refine(objective, prior, State.at(own.from_maps(maps))), STEPS)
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

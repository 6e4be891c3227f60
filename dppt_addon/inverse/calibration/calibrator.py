"""The steps of bundle adjustment that change a model's corrections."""

import math
from dataclasses import replace

import drjit as dr
import mitsuba as mi
import numpy as np

from ...common.deadline import Deadline
from ...model.scene import Array
from ...tracing.budget import budget
from ...tracing.maps import CHANNELS
from ...tracing.views import View
from ..measurements import Measurements
from ..parameters.kind import Block
from ..parameters.lights import LEVEL, UNMEASURED
from ..problem import Problem
from ..solvers.spike_and_slab import PROOF
from ..tracer import Tracer
from .adjustment import Adjustment, adjust
from .level import BRIGHT_SPREAD, gain_range
from .linearization import Linearization
from .model import Model
from .pacing import Pacing
from .parts import parts, shots_of
from .pyramid import Pyramid
from .state import CalibrationState
from .uncertainty import Doubts, Maps
from .windows import SIDE, TiePoints, sample_windows

WINDOWS, FEWEST_WINDOWS = 750, 4096
"""For each view and step, which puts their noise well below the errors of any model. Photos
with too few pixels for that many still get the second number."""
HINT = 1.5
"""The standard deviations at which a correction that is likely to be needed is tried."""
DULLING = 12
"""Misalignment dulls highlights, and so the lights, by about this times the coherent error."""


class Calibrator(Model):
    def __init__(
        self,
        problem: Problem,
        measurements: Measurements,
        pyramid: Pyramid,
        tracer: Tracer,
        state: CalibrationState,
        deadline: Deadline,
    ) -> None:
        self.pyramid, self._deadline = pyramid, deadline
        self._ties = TiePoints.of(problem, pyramid, tracer.frozen)
        self.scatter = self._coherent = 1.0
        """The scatter of the last adjustment's residuals, and its coherent part."""
        self._pacing = Pacing()
        self._resolved: set[str] = set()
        """The blocks whose values are larger than their doubts."""
        super().__init__(problem, measurements, tracer, state)

    def align(self, scale: float | None = None) -> float:
        """A step of the cameras and the mesh alone.

        With a `scale` it needs no maps, its windows are that many times as large as the plan's
        pixels, and it returns the step's `largest` change.
        """
        if scale is None:
            self._pacing = Pacing()
        maps: Maps = "crude" if self.state.maps is None else "improving"
        return self._adjust([b for b, kind in self.blocks.items() if kind.geometric], maps, scale)

    def adjust(self, maps: Maps) -> float:
        """A step of all kinds. Returns its `change`."""
        before, change = self._brightening(), self._adjust(list(self.blocks), maps)
        if self.state.maps is not None and "albedo" in self.given.settings.maps:
            parameters, at = self.problem.parameters, CHANNELS["albedo"]
            factors = (
                dr.opaque(mi.Float, x) for x in np.exp(before - self._brightening()).tolist()
            )
            texel = parameters.channels(self.state.maps)
            texel[at] = [dr.minimum(a * f, 1) for a, f in zip(texel[at], factors, strict=True)]
            self.state.maps = parameters.packed(texel)
        return change

    def _adjust(self, blocks: list[Block], maps: Maps, scale: float | None = None) -> float:
        """Each block is solved with the first part of the views that says anything about it."""
        done: set[str] = set()
        change, is_stale = 0.0, False
        for shots, near in parts(self.given, self.state.origin.left_out, blocks):
            if done and self._deadline.passed and maps != "settled":
                break
            if is_stale:
                self.apply()
            is_stale = not done  # Later parts share photos only with the first.
            views = [view for view in self.problem.views if not shots.isdisjoint(view.shots)]
            if (at := self.linearized(views, scale)) is None:
                continue
            for geometric in (True, False):
                own = [b for b in near if self.blocks[b].geometric == geometric]
                own = [block for block in own if block.name not in done and self._is_due(block)]
                if step := self._step(at, own, maps):
                    change = max(change, step.largest if scale else step.change)
                    self.scatter, self._coherent = step.scatter, step.coherent
                    for block in (b for b in own if b.name in step.values and not b.nuisance):
                        self.state.values[block.name] = step.values[block.name]
                        done.add(block.name)
                        is_stale |= not shots_of(block)
                        size = np.linalg.norm(step.values[block.name])
                        if size > np.linalg.norm(step.deviations[block.name]):
                            self._resolved.add(block.name)
            for block in (block for block in near if block.after):
                if not np.any(self.state.values.get(block.after, 0)):
                    self.state.values.pop(block.name, None)
        self.apply()
        return change

    def _is_due(self, block: Block) -> bool:
        """Once its coarser block has been resolved, and as long as that is corrected."""
        begun = block.after in self._resolved or self._value(block).any()
        return not block.after or bool(begun and np.any(self.state.values.get(block.after, 0)))

    def linearized(self, views: list[View], scale: float | None) -> Linearization | None:
        """With a `scale`, for the cameras alone, whatever the maps lack."""
        problem, tracer = self.problem, self.tracer
        scene = problem.device_scene.corrected(problem.job.scene, views)
        wanted = WINDOWS * max(len(views), 16) // (4 if scale and scale >= 1 else 1)
        # Windows that overlap would only read the same pixels again.
        wanted = min(
            wanted, max(int(problem.plan.pixels / (SIDE * (scale or 1)) ** 2), FEWEST_WINDOWS)
        )
        count = min(2 ** round(math.log2(wanted)), budget().lanes // (4 * tracer.paths))
        windows = sample_windows(
            problem,
            views,
            scene,
            self.pyramid,
            self._ties,
            scale or 1,
            count,
            self._random,
            tracer.frozen,
            snapped=not scale,
        )
        if not windows.layers:
            return None
        at = Linearization(problem, views, scene, windows, self.maps, self._parameters, tracer)
        if scale:
            at.match_colors()
        return at

    def _step(self, at: Linearization, blocks: list[Block], maps: Maps) -> Adjustment | None:
        """For blocks that are all geometric, or none of them."""
        if all(block.nuisance for block in blocks):
            return None
        kinds = list(dict.fromkeys(self.blocks[block] for block in blocks))
        coherent = 1 if maps == "crude" else self._coherent
        doubts = Doubts.of(at, self.brightness, self._ties.backdrops, coherent, kinds[0].geometric)
        columns = [column for kind in kinds for column in kind.jacobian(at)]
        constraints = [
            one for kind in kinds for one in kind.constraints(at, lambda: self.objective)
        ]
        values = {self._prior(block, maps): self._value(block) for block in blocks}
        step = adjust(at, doubts, columns, constraints, values, maps, self.state.lack, self._pacing)
        if step and maps != "settled" and not doubts.geometric:
            self.state.lack, self.state.coherent = step.lack, step.coherent
        if step and LEVEL in step.values:
            (least,) = (block.bounds[0] for block in values if block.name == LEVEL)
            deviation = float(step.deviations[LEVEL][0]) if step.values[LEVEL] > least else math.inf
            self.state.origin = replace(self.state.origin, level_deviation=deviation)
        return step

    def _prior(self, block: Block, maps: Maps) -> Block:
        """The block, with what the calibration so far adds to its prior.

        A large error hides itself: the maps take it up, and the rest passes for the model's. So
        until they have settled, a hint is enough to change the lights' level or what is asked for.
        """
        likely = block.name == LEVEL or (self.blocks[block].asked and not block.family)
        if likely and maps != "settled":
            block = replace(block, hint=HINT)
        if maps != "settled" and not block.family and self._value(block).any():
            block = replace(block, exact_odds=block.exact_odds / PROOF)  # Or it would come and go.
        if block.on_top_of in self.state.values:
            least, most = np.subtract(block.bounds, self.state.values[block.on_top_of])
            block = replace(block, bounds=(least, most))
        if block.name == LEVEL:  # An albedo is between black and white, and no guess is exact.
            least, most = self._value(block) + gain_range(self.problem.parameters, self.maps)
            block = replace(block, bounds=(least, most))
            if maps == "settled" and not self.given.scene.patches:
                dulling = DULLING * self.state.coherent
                # Lights that only a white albedo keeps from dimming further are the model's error.
                is_whitened = self._value(block)[0] - 1e-3 < least < 0
                doubt = UNMEASURED if is_whitened else max(block.tolerance, dulling)
                block = replace(block, tolerance=doubt)
            if self.state.guessed:
                block = replace(block, exact_odds=0, spread=BRIGHT_SPREAD)
        return block

    def _brightening(self) -> Array:
        calibration = self.calibration
        return np.asarray(sum(kind.brightening(calibration) for kind in self.kinds))

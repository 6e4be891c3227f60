"""A job with its corrections so far, and the maps that go with them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import mitsuba as mi
import numpy as np

from ...common.deadline import Deadline
from ...model.calibration import Calibration
from ...model.scene import Array, World
from ...tracing.maps import Atlas
from ..corrections import corrected, kinds_of
from ..first_estimate import first_estimate
from ..held_out import CHANCE, held_out_error, without_held_out
from ..loss import LEAST_ERROR
from ..measurements import Measurements
from ..metal import without_drift
from ..objective import Objective
from ..observations import Observations, gather, lots
from ..parameters.kind import Block, Direction, Kind
from ..parameters.maps import MapParameters
from ..parameters.world import is_ambient
from ..problem import Problem
from ..smoothness import MapPrior
from ..solvers.gauss_newton import State, Step, refine
from ..tracer import Tracer
from .parts import shots_of
from .state import CalibrationState

PIXELS, PIXELS_PER_VIEW = 300_000, 6_000
"""The maps are fitted to about the larger of these."""
FEWEST_STEPS, MOST_STEPS, STEPPED_PIXELS = 5, 12, 1_500_000
"""Of the maps, between two adjustments: about as many pixels as an adjustment has paths."""
FALSE_METAL = 0.2
"""Glints pass for metal on a share of the texels of up to this times the residuals' scatter."""


class Model:
    def __init__(
        self, problem: Problem, measurements: Measurements, tracer: Tracer, state: CalibrationState
    ) -> None:
        """`problem` is the job as it was given, at the plan that calibration uses."""
        self.given, self.measurements = problem.job, measurements
        self.tracer, self.state = tracer, state
        self.last: tuple[Objective, Atlas, Step] | None = None
        """The maps' last step, for showing."""
        self._random = np.random.default_rng([problem.job.settings.seed, state.rounds])
        self.problem = self._plain = problem
        self._observations = self._gathered()
        self._gathered_for = _imaging(problem)
        batches = problem.batches(self._observations)
        self.brightness = batches.brightness
        tracer.match_noise(problem.device_scene, problem.own_maps, batches)
        self._list_blocks()
        self.apply()
        if state.has_metal:
            self.problem = self.problem.solving("metallic")

    @property
    def calibration(self) -> Calibration:
        changes = dict(self.state.origin.changes)
        for block in self.blocks:
            for direction, value in zip(block.directions, self._value(block), strict=True):
                for key, share in direction.items() if value else ():
                    changes[key] = changes.get(key, 0) + share * float(value)
        return replace(self.state.origin, changes=changes)

    @property
    def maps(self) -> mi.Float:
        return self.problem.own_maps if self.state.maps is None else self.state.maps

    @cached_property
    def objective(self) -> Objective:
        """For the corrections so far. The pixels are gathered anew if those have changed them."""
        if (cameras := _imaging(self.problem)) != self._gathered_for:
            self._observations = self._gathered()
            self._gathered_for = cameras
        return self.problem.objective(self._observations, self.tracer, self.maps, self._parameters)

    @property
    def _parameters(self) -> MapParameters:
        """A little metal could explain any highlight, so at first a texel is all metal or none."""
        parameters = self.problem.parameters
        return parameters if self.state.blends_metal else parameters.without("metallic")

    def blend_metal(self, deadline: Deadline) -> bool:
        """Give each texel its own share of metal, if that predicts the held-out photos better.

        Until now a texel has been all metal or none, or paint with one share all over.
        """
        has_map = "metallic" in self.problem.job.settings.maps
        if not (has_map or any(key.quantity == "metallic" for key in self.calibration.changes)):
            return False
        start = self.state.maps
        if has_map:  # More steps alone would predict them better, so both get as many.
            self.refine_maps()
        problem, before, error = self.problem, replace(self.state), self.held_out_error()
        self.state.blends_metal = True
        if has_map:
            self.state.maps = start
            self.apply()
        else:
            self.state.maps = None
            self._estimate_with_metal(deadline)
        self.refine_maps()
        if not self.held_out_error() < error - max(CHANCE * error, LEAST_ERROR):
            self.problem = problem
            self.restore(before)
        return self.state.blends_metal

    def apply(self) -> None:
        """Bring the problem in line with the state."""
        self.problem = self.problem.corrected(corrected(self.given, self.calibration))
        vars(self).pop("objective", None)

    def estimate_maps(self, deadline: Deadline) -> None:
        """Anew, from the scene's own. Whether there is metal is decided anew too."""
        self.problem, atlas = self._plain, self.problem.atlas
        self.state.maps, self.state.has_metal, self.state.blends_metal = None, False, False
        self.apply()
        may_be_metal = _may_hide_metal(self.problem)
        estimate = first_estimate(self.objective, atlas, deadline, may_be_metal)
        if may_be_metal and estimate.metal_share > FALSE_METAL * estimate.objective.loss.scatter[0]:
            self._estimate_with_metal(deadline)
        else:
            self.objective, self.state.maps = estimate.objective, estimate.objective.start

    def _estimate_with_metal(self, deadline: Deadline) -> None:
        self.problem, self.state.has_metal = self.problem.solving("metallic"), True
        self.apply()
        self.objective = first_estimate(self.objective, self.problem.atlas, deadline).objective
        self.state.maps = self.objective.start

    def refine_maps(self) -> None:
        """Roughly, as the adjustment eliminates what each tie point's texels still lack.

        But not under a blur, through which no later step would find the noise again.
        """
        responses = [shot.response for shot in self.problem.job.shots]
        is_sharp = not np.median([one.blur + one.aperture for one in responses])
        own, maps, atlas = self.objective.parameters, self.maps, self.problem.atlas
        if own.maps:
            prior = MapPrior.build(atlas).anchored(own, maps)
            # The stored maps supply what is not solved, so they must hold the votes for metal.
            objective = self.objective.changed(parameters=replace(own, stored=maps), rough=is_sharp)
            steps = round(
                np.clip(STEPPED_PIXELS / len(self._observations), FEWEST_STEPS, MOST_STEPS)
            )
            *_, step = islice(refine(objective, prior, State.at(own.from_maps(maps))), steps)
            self.last, objective = (objective, atlas, step), objective.changed(rough=False)
            self.state.maps = objective.maps(without_drift(objective, maps, step))
            self.objective = objective.changed(parameters=own, start=self.state.maps)

    def held_out_error(self) -> float:
        objective = self.objective  # Which may gather the sample anew.
        return held_out_error(objective, self.maps, self._sample, self.problem)

    @property
    def has_moved(self) -> bool:
        """Whether a camera or the mesh has been corrected."""
        return any(self._value(b).any() for b, kind in self.blocks.items() if kind.geometric)

    def leave_out(self, shots: Sequence[int]) -> None:
        """And forget the corrections that were theirs alone."""
        self.state.origin = replace(self.state.origin, left_out=tuple(shots))
        for block in self.blocks:
            if (own := shots_of(block)) and set(own) <= set(shots):
                self.state.values.pop(block.name, None)
        self.apply()

    def take_world(self, world: World) -> None:
        """In place of all ambient light so far. Its strength can then be corrected too."""
        state = self.state
        state.origin = replace(state.origin, world=world)
        self._list_blocks()
        for name in ("stray", "window", "ambience"):
            state.values.pop(name, None)
        changes, now = state.origin.changes, self.calibration.changes
        undone = {key: changes.get(key, 0) - x for key, x in now.items() if is_ambient(key)}
        state.origin = replace(state.origin, changes=changes | undone)
        self.apply()

    def take_for_granted(self, changes: Direction) -> None:
        """As if the scene had had them. They take the place of the blocks that have their keys."""
        for block in self.blocks:
            if not changes.keys().isdisjoint(block.directions[0]):
                self.state.values.pop(block.name, None)
        self.state.origin = replace(self.state.origin, changes=self.state.origin.changes | changes)
        self._list_blocks()
        self.apply()

    def restore(self, state: CalibrationState) -> None:
        vars(self.state).update(vars(state))
        self._list_blocks()
        self.apply()

    def _list_blocks(self) -> None:
        kinds = kinds_of(corrected(self.given, self.state.origin))
        self.kinds: list[Kind] = [kind for kind in kinds if kind.solved]
        self.blocks: dict[Block, Kind] = {
            b: kind for kind in self.kinds for b in kind.blocks(self.brightness)
        }

    def forget_light(self) -> None:
        """Drop the corrections that are not geometric, as they were for another set-up."""
        for block in (block for block, kind in self.blocks.items() if not kind.geometric):
            self.state.values.pop(block.name, None)
        self.state.rounds = 0
        self.apply()

    def _gathered(self) -> Observations:
        """A sample, if there are too many. A view that has come apart counts for each photo."""
        found = gather(self.problem, self.measurements, self.tracer.frozen)
        share = most_pixels(self._plain) / len(found)
        self._sample = found[lots(found, int(self._random.integers(2**16))) < share]
        return without_held_out(self._sample, self.problem)

    def _value(self, block: Block) -> Array:
        return self.state.values.get(block.name, np.zeros(len(block.directions)))


def most_pixels(problem: Problem) -> int:
    return max(PIXELS, PIXELS_PER_VIEW * len(problem.views))


def _imaging(problem: Problem) -> list[object]:
    """What the observations depend on: the meshes, and how the shots are grouped and taken."""
    cameras = ((shot.camera, shot.response) for shot in problem.job.shots)
    taken = [(c.pose.tobytes(), c.span, c.shift, c.lens, response) for c, response in cameras]
    return [problem.job.scene.meshes, [view.shots for view in problem.views], *taken]


def _may_hide_metal(problem: Problem) -> bool:
    """Whether to look for metal unasked: not if the scene says where it is."""
    own = (m for m in problem.job.scene.materials if m.key in problem.atlas.sizes)
    solve = set(problem.job.settings.solve)
    return (
        solve >= {"auto", "albedo"}
        and "metallic" not in solve
        and not any(m.metallic.pixels.any() for m in own)
    )

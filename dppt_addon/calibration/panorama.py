"""The world's image, from the light that surfaces reflect of it.

The photos are linear in it. Each step multiplies a pixel by about the ratio of the photos to the
render where that pixel lights them, as in Richardson-Lucy deconvolution, with momentum.
"""

import math
from dataclasses import replace

import drjit as dr
import mitsuba as mi
import numpy as np

from ..fitting.batches import Batch
from ..fitting.deadline import Deadline
from ..fitting.objective import Objective
from ..model.scene import Array, Scene, World
from ..optics.stokes import Stokes, add, darkness, scale
from ..photos.files import interpolated
from ..tracing.derivatives import Gradients
from ..tracing.emitters import Sky
from ..tracing.pixels import backpropagate

HEIGHT = 32
MOMENTUM, MOST_GAIN, SMOOTHING = 0.6, 1.5, 0.1
PATHS = 200_000
"""For each step, at least."""
DAMPING = 0.05
"""Of the mean pixel's influence. What lights less than that stays much as it was."""


class Panorama:
    def __init__(self, scene: Scene) -> None:
        """The scene's own image keeps its detail, and is multiplied by a coarse one."""
        radiance = scene.world.radiance * scene.ambience.gain + scene.ambience.stray
        if radiance.size == 3:
            radiance = np.tile(radiance, (HEIGHT, 2 * HEIGHT, 1))
        self._scene, self._base = scene, radiance.clip(1e-3 * radiance.mean()).astype(np.float32)
        self.logarithm, self._velocity = np.zeros((2, HEIGHT, 2 * HEIGHT, 3))

    @property
    def world(self) -> World:
        factor = np.exp(interpolated(self.logarithm, self._base.shape))
        return World(self._base * factor, self._scene.world.rotation)

    def improve(self, objective: Objective, maps: mi.Float, steps: int, deadline: Deadline) -> None:
        """Leaves the objective lit by it."""
        objective.stage = replace(objective.stage, sky=None)
        others = [objective.render(maps, batch) for batch in objective.batches.each]
        paths = math.ceil(PATHS / sum(dr.width(batch.pixels) for batch in objective.batches.each))
        for number in range(steps):
            image = self._light(objective)
            if deadline.passed:
                return
            excess, share = (dr.zeros(mi.Float, image.size // 3 * 4) for _ in range(2))
            for batch, other in zip(objective.batches.each, others, strict=True):
                rows = objective.frozen(
                    _rows, objective.loss.dark, batch, objective.render(maps, batch), other
                )
                fixed = objective.stage, maps, batch.pixels, objective.sampling(paths)
                for row, sums in zip(rows, (excess, share), strict=True):
                    objective.frozen(backpropagate, *fixed, row, Gradients(sky=sums))
            too_much, influence = (
                interpolated(
                    np.array(sums).reshape(*image.shape[:2], 4)[..., :3] * image,
                    self._velocity.shape,
                )
                for sums in (excess, share)
            )
            too_much, influence = (_blurred(_blurred(sums)) for sums in (too_much, influence))
            ratio = 1 - too_much / (influence.clip(0) + DAMPING * influence.mean() + 1e-30)
            self._velocity = MOMENTUM * self._velocity + np.log(
                ratio.clip(1 / MOST_GAIN, MOST_GAIN)
            )
            self.logarithm = self.logarithm + self._velocity * min(2 * (1 - number / steps), 1)
            self.logarithm += SMOOTHING * (_blurred(self.logarithm) - self.logarithm)
        self._light(objective)

    def _light(self, objective: Objective) -> Array:
        world = self.world
        objective.stage = replace(objective.stage, sky=Sky.build(Scene(world=world)))
        return world.radiance


def _rows(dark: mi.Float, batch: Batch, light: Stokes, other: Stokes) -> list[Stokes]:
    """The adjoints of the weighted residual, and of the world's part of the render."""
    rows = [darkness(len(light)), darkness(len(light))]
    for reading in batch.readings:
        residual, own = reading.of(light) - reading.value, reading.of(add(light, scale(other, -1)))
        counts = reading.used & ~(reading.clipped & (residual > 0))
        weight = dr.select(counts, (reading.level(reading.value, light) + dark) ** -2, 0)
        rows = [
            add(row, reading.row(weight * x)) for row, x in zip(rows, (residual, own), strict=True)
        ]
    return rows


def _blurred(image: Array) -> Array:
    framed = np.pad(image, ((1, 1), (0, 0), (0, 0)), mode="edge")
    image = (framed[:-2] + 2 * image + framed[2:]) / 4
    return np.asarray((np.roll(image, 1, axis=1) + 2 * image + np.roll(image, -1, axis=1)) / 4)

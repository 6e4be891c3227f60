"""The world's image, from the light that surfaces reflect of it.

The photos are linear in it. Each step multiplies a pixel by about the ratio of the photos to the
render where that pixel lights them, as in Richardson-Lucy deconvolution, with momentum.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import drjit as dr
import mitsuba as mi
import numpy as np

from ...common.deadline import Deadline
from ...model.calibration import Calibration, Key
from ...model.job import Job
from ...model.scene import Ambience, Array, Color, Scene, World
from ...optics.stokes import Stokes, add, darkness, scale
from ...photos.resampling import interpolated
from ...tracing.derivatives import Gradients
from ...tracing.environment import Environment
from ...tracing.integrator import backpropagate
from ..batches import Batch
from ..loss import Loss
from ..objective import Objective
from .kind import Kind

HEIGHT = 32
"""Rough surfaces resolve no more."""
STEPS, TURNS = 12, 4
"""Between two turns of the maps, and the number of those."""
MOMENTUM, STEP_LIMIT = 0.6, 1.5
SMOOTHING = 0.1
"""The prior: each step moves a pixel's logarithm this far toward its neighbours'."""
PATHS = 200_000
"""For each step, at least: a hundred for each pixel of the image."""
FLOOR = 0.01
"""Of the mean radiance. No pixel starts darker, as multiplying would never lift it."""
DAMPING = 0.05
"""Of the mean pixel's influence. What lights less than that stays much as it was."""


class WorldImage(Kind):
    word = "light"

    def is_wanted(self, calibration: Calibration) -> bool:
        """On request, for a world that gives light and has no solved image yet."""
        shines = bool(self.job.scene.world.radiance.any()) and not calibration.of("off", "")
        return is_free(self.job.scene) and self.asked and shines and calibration.world is None

    def applied(self, job: Job, calibration: Calibration) -> Job:
        if calibration.world is None:
            return job
        return replace(job, scene=replace(job.scene, world=calibration.world, ambience=Ambience()))

    def sentences(self, corrected: Job, calibration: Calibration) -> Iterator[str]:
        if calibration.world is not None:
            yield "The world was given an image, for the light of the room."


def is_free(scene: Scene) -> bool:
    """Whether its world can be replaced. An emissive material shares the world's gain."""
    return not any(material.emission.pixels.any() for material in scene.materials)


def is_ambient(key: Key) -> bool:
    """Whether it corrects light that a world's image takes in."""
    return key.quantity in ("stray", "window") or key[:2] == ("gain", "")


class Panorama:
    def __init__(self, scene: Scene, of_one_color: bool) -> None:
        """The scene's own image keeps its detail, and is multiplied by a coarse one.

        Room light that the scene lacked is too faint for a colour in each direction.
        """
        radiance = scene.world.radiance * scene.ambience.gain + scene.ambience.stray
        self._of_one_color = of_one_color
        if of_one_color:
            radiance = (
                radiance.mean(axis=2, keepdims=True) * radiance.mean(axis=(0, 1)) / radiance.mean()
            )
        if radiance.size == 3:
            radiance = np.tile(radiance, (HEIGHT, 2 * HEIGHT, 1))
        self._scene, self._base = (
            scene,
            radiance.clip(FLOOR * radiance.mean()).astype(np.float32),
        )
        self._logarithm, self._velocity = np.zeros((2, HEIGHT, 2 * HEIGHT, 3))

    @property
    def world(self) -> World:
        factor = np.exp(interpolated(self._logarithm, self._base.shape))
        return World(self._base * factor, self._scene.world.rotation)

    def brighten(self, gain: Color) -> None:
        self._base = self._base * np.array(gain, np.float32)

    def improve(self, objective: Objective, deadline: Deadline, steps: int = STEPS) -> None:
        tracer, maps, batches = objective.tracer, objective.start, objective.batches.each
        scene, loss = replace(objective.device_scene, sky=None), objective.loss
        others = [tracer.render(scene, maps, batch.pixels) for batch in batches]
        paths = math.ceil(PATHS / sum(dr.width(batch.pixels) for batch in batches))
        for number in range(steps):
            if deadline.passed:
                return
            world = self.world
            scene = replace(scene, sky=Environment.build(Scene(world=world)))
            image = world.radiance
            excess, share = (dr.zeros(mi.Float, image.size // 3 * 4) for _ in range(2))
            for batch, other in zip(batches, others, strict=True):
                light = tracer.render(scene, maps, batch.pixels)
                rows = tracer.frozen(_adjoints, loss, batch, light, other)
                fixed = scene, maps, batch.pixels, tracer.sampling(paths)
                for row, sums in zip(rows, (excess, share), strict=True):
                    tracer.frozen(backpropagate, *fixed, row, Gradients(sky=sums))
            too_much, influence = (self._coarse(sums, image) for sums in (excess, share))
            ratio = 1 - too_much / (influence.clip(0) + DAMPING * influence.mean() + 1e-30)
            step = np.log(ratio.clip(1 / STEP_LIMIT, STEP_LIMIT))
            self._velocity = MOMENTUM * self._velocity + step
            self._logarithm = self._logarithm + self._velocity * min(2 * (1 - number / steps), 1)
            self._logarithm += SMOOTHING * (_blurred(self._logarithm) - self._logarithm)

    def _coarse(self, gradient: mi.Float, image: Array) -> Array:
        """From a gradient by the image's pixels, to one by the coarse logarithms."""
        fine = np.array(gradient).reshape(*image.shape[:2], 4)[..., :3] * image
        if self._of_one_color:
            fine = _blurred(_blurred(fine.mean(axis=2, keepdims=True))).repeat(3, axis=2)
        return _blurred(_blurred(interpolated(fine, self._logarithm.shape)))


def _adjoints(loss: Loss, batch: Batch, light: Stokes, other: Stokes) -> list[Stokes]:
    """Of the weighted residual, and of the world's part of the render."""
    rows = [darkness(len(light)), darkness(len(light))]
    for reading in batch.readings:
        residual, own = reading.of(light) - reading.value, reading.of(add(light, scale(other, -1)))
        weight = loss.weight(reading, light)
        rows = [
            add(row, reading.row(weight * x)) for row, x in zip(rows, (residual, own), strict=True)
        ]
    return rows


def _blurred(image: Array) -> Array:
    framed = np.pad(image, ((1, 1), (0, 0), (0, 0)), mode="edge")
    image = (framed[:-2] + 2 * image + framed[2:]) / 4
    return np.asarray((np.roll(image, 1, axis=1) + 2 * image + np.roll(image, -1, axis=1)) / 4)

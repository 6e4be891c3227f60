"""Corrections to a job's lights, exposures and filters."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from .job import Job
from .scene import Ambience, Color, Filter, Lamp, World
from .shots import Shot

Quantity = Literal["gain", "stray", "offset", "polarizer", "sheet", "exposure", "analyzer", "leak"]
AMBIENCE = ""
"""The owner of the gain of all light that is no lamp's."""


class Key(NamedTuple):
    quantity: Quantity
    owner: str | int = ""
    """The name of a lamp or a sheet, or the index of a shot."""
    axis: int = 0
    """The colour channel, or the axis of an offset."""


@dataclass(frozen=True)
class Calibration:
    changes: dict[Key, float] = field(default_factory=dict)
    """Gains and exposures are natural logarithms. Offsets are along a lamp's own axes."""
    world: World | None = None
    """In place of the scene's, with all corrections to the ambience included."""

    def of(self, quantity: Quantity, owner: str | int = "", axis: int = 0) -> float:
        return self.changes.get(Key(quantity, owner, axis), 0.0)

    def vector(self, quantity: Quantity, owner: str = "") -> Color:
        x, y, z = (self.of(quantity, owner, axis) for axis in range(3))
        return x, y, z

    def scaled(self, color: Color, owner: str) -> Color:
        red, green, blue = np.multiply(color, np.exp(self.vector("gain", owner))).tolist()
        return red, green, blue

    def applied(self, job: Job) -> Job:
        scene, ambience = job.scene, job.scene.ambience
        red, green, blue = np.add(ambience.stray, self.vector("stray")).clip(0).tolist()
        sheets = (
            replace(s, filter=_turned(s.filter, self.of("sheet", s.name))) for s in scene.sheets
        )
        scene = replace(
            scene,
            ambience=Ambience(self.scaled(ambience.gain, AMBIENCE), (red, green, blue)),
            sheets=tuple(sheets),
        )
        if self.world is not None:
            scene = replace(scene, world=self.world, ambience=Ambience())
        shots = (self.shot(shot, index) for index, shot in enumerate(job.shots))
        return replace(job, scene=scene, shots=tuple(shots))

    def shot(self, shot: Shot, index: int) -> Shot:
        analyzer = _turned(shot.camera.filter, self.of("analyzer", index))
        analyzer = replace(analyzer, leak=max(analyzer.leak + self.of("leak"), 0))
        return replace(
            shot,
            camera=replace(shot.camera, filter=analyzer),
            lamps=tuple(map(self.lamp, shot.lamps)),
            exposure=(shot.exposure or 0) + self.of("exposure", index) / math.log(2),
        )

    def lamp(self, lamp: Lamp) -> Lamp:
        pose = lamp.pose.copy()
        pose[:3, 3] += pose[:3, :3] @ self.vector("offset", lamp.name)
        polarizer = _turned(lamp.filter, self.of("polarizer", lamp.name))
        return replace(lamp, pose=pose, power=self.scaled(lamp.power, lamp.name), filter=polarizer)


def _turned(optic: Filter, angle: float) -> Filter:
    return replace(optic, angle=optic.angle + angle)

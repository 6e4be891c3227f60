"""Forward mode, for people: how an image changes with one parameter."""

from dataclasses import replace

import numpy as np

from ..common.errors import InputError, suggestion
from ..model.job import Job
from ..model.scene import Array, Camera, Lamp, Sheet
from ..model.settings import PARAMETERS
from ..tracing.images import Frame, Renderer
from ..tracing.maps import CHANNELS
from ..tracing.transfer import upload
from .problem import Problem


class ImageDerivative:
    """By one of `PARAMETERS` in all of the job's materials, or by a filter's degrees."""

    def __init__(self, job: Job, parameter: str) -> None:
        carriers: list[Camera | Sheet | Lamp] = [
            *job.scene.cameras,
            *job.scene.sheets,
            *(a for s in job.shots for a in s.lamps),
        ]
        names = [*PARAMETERS, *(one.name for one in carriers)]
        if parameter not in names:
            hint = suggestion(parameter, names)
            raise InputError(f'"{parameter}" is no map, camera, light or filter sheet. {hint}')
        self.parameter, name = parameter, parameter.partition("-")[0]
        solve = (name,) if parameter in PARAMETERS else ("polarizer",)
        job = replace(job, settings=replace(job.settings, solve=solve))
        self.problem = problem = Problem.of(job, job.settings.effort, keep_sizes=True)
        scene, self._change = problem.device_scene, None
        if parameter in PARAMETERS:
            change = np.zeros((problem.atlas.count, scene.materials.width), np.float32)
            change[:, CHANNELS[name]] = {"normal-x": (0.5, 0, 0), "normal-y": (0, 0.5, 0)}.get(
                parameter, 1
            )
            self._change = upload(change)
        else:
            scene = scene.turning({parameter}, job.scene, problem.views)
        self._renderer = Renderer(scene, problem.own_maps, job.settings.seed)

    def stokes(self, frame: Frame, paths: int) -> Array:
        """The derivative of the Stokes image. Turning the analyzer is like turning that back."""
        if self._change is not None or self._renderer.device_scene.turns:
            unit = 1 if self._change is not None else np.float32(np.radians(1))
            return np.asarray(self._renderer.rate(frame, paths, self._change) * unit)
        total, straight, diagonal, *rest = self._renderer.stokes(frame, paths)
        unit = np.float32(2 * np.radians(1) * (frame.view.camera.name == self.parameter))
        return np.stack([0 * total, diagonal * unit, -straight * unit, *(0 * s for s in rest)])

"""The angle of a camera's analyzer at which a region of its view is darkest."""

import math
from dataclasses import replace

import numpy as np

from ..common.color import LUMINANCE
from ..common.errors import InputError
from ..model.job import Job
from ..model.scene import Array, Camera
from ..sensor.analyzer import filter_rows, image_slopes
from .device_scene import DeviceScene
from .images import Frame, Renderer
from .views import group

SIDE, PATHS = 96, 64
FEWEST_PASSES, MOST_PASSES, SURE = 4, 64, math.radians(0.1)
"""Passes are added until the angle's standard error is this small."""
LEAST_EFFECT = 0.005
_ANGLES = np.linspace(0, np.pi, 16, endpoint=False)


def least_glare(job: Job, region: tuple[float, float, float, float]) -> tuple[float, float]:
    """For the first shot: the angle, and the share of the region's mean brightness that it removes.

    `region` is the left, bottom, right and top, as shares of the frame.
    """
    shot = replace(job.shots[0], camera=_cropped(job.shots[0].camera, region))
    (view,) = group([shot], [shot.camera.resolution])
    scene = DeviceScene.build(job.scene, [view], job.settings.depth, job.settings.replay_plan)
    renderer, optic = (
        Renderer(scene, None, job.settings.seed),
        replace(shot.camera.filter, kind="LINEAR"),
    )
    slopes = image_slopes(shot.camera, view.size)
    rows = np.stack([filter_rows(replace(optic, angle=a), *slopes)[:3] for a in _ANGLES])
    curves: list[Array] = []
    angles: list[float] = []
    while len(curves) < FEWEST_PASSES or (len(curves) < MOST_PASSES and _error(angles) > SURE):
        stokes = renderer.stokes(Frame(0, view), PATHS)[:3] @ LUMINANCE
        # Brightness is a short Fourier series in the angle, so a few angles give all others.
        curves.append(np.fft.irfft(np.fft.rfft(np.tensordot(rows, stokes, 3)), 3600))
        angles.append(math.pi * int(curves[-1].argmin()) / 3600)
    curve = np.mean(curves, axis=0)
    if not np.ptp(curve) > LEAST_EFFECT * curve.mean():
        raise InputError("The light in that region is not polarized, so no angle dims it.")
    return float(np.pi * curve.argmin() / len(curve)), float(1 - curve.min() / curve.mean())


def _error(angles: list[float]) -> float:
    turns = np.exp(2j * np.array(angles))
    return float(np.angle(turns / turns.mean()).std() / 2 / math.sqrt(len(angles) - 1))


def _cropped(camera: Camera, region: tuple[float, float, float, float]) -> Camera:
    left, right, bottom, top = camera.frame(*(camera.image_size or camera.resolution))
    x0, x1 = np.interp(region[::2], (0, 1), (left, right)).tolist()
    y0, y1 = np.interp(region[1::2], (0, 1), (bottom, top)).tolist()
    span = x1 - x0
    return replace(
        camera,
        span=span,
        fit="HORIZONTAL",
        shift=((x0 + x1) / 2 / span, (y0 + y1) / 2 / span),
        pixel_aspect=(y1 - y0) / span,
        resolution=(SIDE, SIDE),
    )

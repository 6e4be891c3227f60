"""From a Stokes image to the photo that an analyzer makes of it. No ray needs tracing again."""

import numpy as np

from .lens import undistorted
from .scene import Array, Camera, Filter
from .shots import STOKES, Shot


def ray_slopes(camera: Camera, size: tuple[int, int], x: Array, y: Array) -> tuple[Array, Array]:
    """Of the rays through positions on an image of this size, in pixels from its top left."""
    if camera.orthographic:
        return 0 * x, 0 * y
    left, right, bottom, top = camera.frame(*size)
    x, y = left + (right - left) / size[0] * x, top + (bottom - top) / size[1] * y
    return (x, y) if camera.lens is None else undistorted(x, y, camera.lens.numbers, np.tan)


def image_slopes(camera: Camera, size: tuple[int, int], span: int = 1) -> tuple[Array, Array]:
    """For a whole image, with each square of `span` pixels as one."""
    across, down = ((np.arange(n // span, dtype=np.float32) + 0.5) * span for n in size)
    return ray_slopes(camera, size, *np.meshgrid(across, down))


def filter_rows(optic: Filter, x: Array, y: Array, turn: Array | float = 0.0) -> Array:
    """The first row of the filter's Mueller matrix, along a new first axis, for rays' slopes.

    Away from the image's centre, rays cross the filter at a tilt, which turns its axis.
    """
    # The axis that the ray sees, in the basis that has the axis of a filter at 0° first.
    angle = np.asarray(optic.angle + turn, np.float32)
    cos, sin = np.cos(angle), np.sin(angle)
    first, second = cos * (1 + x * x) + sin * x * y, sin * np.sqrt(1 + x * x + y * y)
    linear = optic.linear / (first * first + second * second)
    mean, circular = (np.full_like(x, value) for value in (optic.mean, optic.circular))
    return np.stack(
        (mean, linear * (first * first - second * second), linear * 2 * first * second, circular)
    )


def shot_rows(shot: Shot, x: Array, y: Array, turn: Array | float = 0.0) -> Array:
    """What a shot measures. `turn` is the angle of a mosaic's cells."""
    if shot.sensor in STOKES:
        return np.multiply.outer(np.eye(4, dtype=np.float32)[STOKES.index(shot.sensor)], 1 + 0 * x)
    return filter_rows(shot.camera.filter, x, y, turn)


def analyzed(rows: Array, stokes: Array) -> Array:
    """`rows` is (4, height, width), and `stokes` (3 or 4, height, width, colours)."""
    return np.asarray((rows[: len(stokes), ..., None] * stokes).sum(axis=0))

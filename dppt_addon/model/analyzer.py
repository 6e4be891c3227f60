"""From a Stokes image to the photo that an analyzer makes of it. No ray needs tracing again."""

import numpy as np

from .scene import Array, Camera


def analyzer_rows(camera: Camera, size: tuple[int, int], span: int = 1) -> Array:
    """The first row of the filter's Mueller matrix, as (4, height, width, 1).

    For an image of this width and height, with each square of `span` pixels as one. Away from
    the image's centre, rays cross the filter at a tilt, which turns its axis.
    """
    left, right, bottom, top = camera.frame(*size)
    across, down = (np.arange(n // span, dtype=np.float32) * span / n + span / n / 2 for n in size)
    x, y = np.meshgrid(left + (right - left) * across, top + (bottom - top) * down)
    if camera.orthographic:
        x, y = 0 * x, 0 * y
    # The axis that the ray sees, in the basis that has the axis of a filter at 0° first.
    optic = camera.filter
    cos, sin = np.float32(np.cos(optic.angle)), np.float32(np.sin(optic.angle))
    first, second = cos * (1 + x * x) + sin * x * y, sin * np.sqrt(1 + x * x + y * y)
    linear = optic.linear / (first * first + second * second)
    mean, circular = (np.full_like(x, value) for value in (optic.mean, optic.circular))
    rows = (mean, linear * (first * first - second * second), linear * 2 * first * second, circular)
    return np.expand_dims(np.stack(rows), -1)


def analyzed(rows: Array, stokes: Array) -> Array:
    """`stokes` is (3 or 4, height, width, colours)."""
    return np.asarray((rows[: len(stokes)] * stokes).sum(axis=0))

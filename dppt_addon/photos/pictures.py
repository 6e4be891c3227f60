"""8-bit pictures for people to look at."""

import numpy as np

from ..model.color import to_srgb
from ..model.scene import Array


def as_bytes(values: Array) -> Array:
    """From 0 to 1, as they are."""
    return np.asarray(np.clip(values, 0, 1) * 255 + 0.5, np.uint8)


def displayed(linear: Array) -> Array:
    return as_bytes(to_srgb(linear))


def degree_of_polarization(stokes: Array) -> Array:
    """From 0 to 1, of a Stokes image's mean colour."""
    total, *polarized = stokes.mean(axis=-1)
    return np.asarray(np.linalg.norm(polarized, axis=0) / total.clip(1e-12))


def angle_picture(stokes: Array) -> Array:
    """Red at 0°, green at 60° and blue at 120°, fading to black where light is unpolarized."""
    _, straight, diagonal, *_ = stokes.mean(axis=-1)
    hue = np.arctan2(diagonal, straight)[..., None] - np.radians([0, 120, 240])
    strength = np.sqrt(degree_of_polarization(stokes[:3]) * 10).clip(0, 1)[..., None]
    return as_bytes((0.5 + 0.5 * np.cos(hue)) * strength)

"""8-bit pictures for people to look at. Blender's process uses them too."""

import numpy as np

from ..common.color import to_srgb
from ..model.scene import Array

SIGNED = (
    (0.0, 0.35, 0.7),
    (0.45, 0.72, 0.92),
    (0.92, 0.92, 0.9),
    (0.98, 0.7, 0.35),
    (0.8, 0.3, 0.0),
)
"""Blue to orange, which all common kinds of colour blindness tell apart."""
RISING = (
    (0.0, 0.12, 0.3),
    (0.25, 0.3, 0.42),
    (0.5, 0.48, 0.47),
    (0.74, 0.68, 0.43),
    (1.0, 0.9, 0.25),
)
"""Dark blue to yellow, brighter all the way."""


def as_bytes(values: Array) -> Array:
    """From 0 to 1, as they are."""
    return np.asarray(np.clip(values, 0, 1) * 255 + 0.5, np.uint8)


def displayed(linear: Array) -> Array:
    return as_bytes(to_srgb(linear))


def on_scale(values: Array, scale: tuple[tuple[float, float, float], ...]) -> Array:
    """Values from 0 to 1 as colours."""
    steps, stops = np.linspace(0, 1, 256), np.linspace(0, 1, len(scale))
    table = np.stack([np.interp(steps, stops, channel) for channel in zip(*scale, strict=True)], 1)
    return np.asarray(as_bytes(table)[as_bytes(np.nan_to_num(values))])


def hues(angle: Array) -> Array:
    """From 0 to 1: red at 0°, green at 60° and blue at 120°."""
    return np.asarray(
        0.5 + 0.5 * np.cos(2 * angle[..., None] - np.radians([0, 120, 240], dtype="f4"))
    )


def degree_of_polarization(stokes: Array) -> Array:
    """From 0 to 1, of a Stokes image's mean colour."""
    total, *polarized = stokes.mean(axis=-1)
    return np.asarray(np.linalg.norm(polarized, axis=0) / total.clip(1e-12))


def angle_picture(stokes: Array) -> Array:
    """The angle of polarization as `hues`, fading to black where light is unpolarized."""
    _, straight, diagonal, *_ = stokes.mean(axis=-1)
    strength = np.sqrt(degree_of_polarization(stokes[:3]) * 10).clip(0, 1)[..., None]
    return as_bytes(hues(np.arctan2(diagonal, straight) / 2) * strength)

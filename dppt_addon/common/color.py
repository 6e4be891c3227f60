"""Linear Rec. 709, and the sRGB transfer curve."""

import numpy as np

from ..model.scene import Array

LUMINANCE = np.array([0.2126, 0.7152, 0.0722], np.float32)


def from_srgb(encoded: Array) -> Array:
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def to_srgb(linear: Array) -> Array:
    linear = np.clip(linear, 0, 1)
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)

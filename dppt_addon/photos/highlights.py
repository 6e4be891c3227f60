"""Telling crossed photos from parallel ones, which have the highlights."""

import math
from pathlib import Path

import numpy as np

from ..model.scene import Camera
from ..model.shots import Shot
from .measurements import read_photo, reduced

SIDE = 256


def glare(path: Path) -> float:
    """The logarithm of how far a photo's whitest parts stand out from all that is lit.

    It does not depend on the exposure, or on how large the object is in the frame.
    """
    photo = read_photo(Shot(path, Camera("", np.eye(4), 1, (1, 1))))
    (small,) = reduced(photo, max(min(photo.used.shape[:2]) // SIDE, 1))
    colors = small.values[small.used[..., 0]].clip(0)
    lit = colors[colors.mean(axis=1) > colors.mean() / 2]
    if not len(lit):
        return 0.0
    whitest = np.sort(lit.min(axis=1))[-len(lit) // 50 :]
    return math.log(whitest.mean() / np.median(lit.mean(axis=1)) + 1e-3)

"""Sony's polarization sensors, which have a polarizer over each pixel.

Where it can, the fit takes each pixel as the one measurement that it is, so nothing is
interpolated and an edge cannot turn into polarization.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from ..common.errors import InputError
from ..model.scene import Array
from ..model.settings import ORIENTATIONS
from ..model.shots import MOSAICS, Photo, Shot
from .encoding import NEARLY_WHITE, clipping_level
from .files import read_image
from .resampling import upright

_DEGREES = np.tile([[90, 45], [135, 0]], (2, 2))
_COLORS = np.kron([[0, 1], [1, 2]], np.ones((2, 2), int))
"""Red, green, green and blue, each over one cell of four polarizers."""
_EIGHTHS = np.arange(4, dtype=np.float32) * np.float32(np.pi / 4)


def pattern(shot: Shot, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """For an image of this height and width: each pixel's angle, and the colours that it sees."""
    orientation = list(ORIENTATIONS).index(shot.mosaic) + 1
    height, width = shape[1::-1] if orientation > 4 else shape[:2]
    where = np.ix_(np.arange(height) % 4, np.arange(width) % 4)
    sense = -1 if orientation in (2, 4, 5, 7) else 1
    angles = np.radians((sense * _DEGREES + 90 * (orientation > 4)) % 180, dtype=np.float32)
    colors = np.eye(3, dtype=bool)[_COLORS] | (shot.sensor == "mosaic")
    return upright(angles[where], orientation), upright(colors[where], orientation)


def full_scale(shots: Sequence[Shot]) -> int:
    """`Shot.white`. Twelve bits can lie at either end of 16, and clipping gives away 10 or 14."""
    photos = (shot.photo for shot in shots if shot.sensor in MOSAICS and shot.photo.is_file())
    files = (read_image(path)[0] for path in photos)
    return max((_white(stored) for stored in files if stored.dtype == np.uint16), default=0)


def _white(stored: Array) -> int:
    if (level := clipping_level(stored)) in (2**10 - 1, 2**14 - 1):
        return int(level)
    if not (stored & 15).any():
        return 4095 * 16
    hot = max(stored.size // 10_000, 4)
    return 4095 if np.count_nonzero(stored > 4095) <= hot else 2**16 - 1


def decoded_mosaic(stored: Array, shot: Shot) -> tuple[Array, Array]:
    """Linear values, and which of them are clipped."""
    if (stored != stored[..., :1]).any():
        raise InputError(
            f'"{shot.photo}" is in colour, so it is no mosaic. Use the sensor\'s own image.'
        )
    stored = stored[..., :1]
    if stored.dtype.kind == "f":
        return stored.astype(np.float32), stored >= clipping_level(stored)
    top = shot.white or _white(stored) if stored.dtype == np.uint16 else np.iinfo(stored.dtype).max
    return stored / np.float32(top), stored >= NEARLY_WHITE * top


def whole_cells(shots: Sequence[Shot], span: int) -> int:
    """The nearest number of pixels a side that can count as one."""
    cell = max(MOSAICS.get(shot.sensor, 1) for shot in shots)
    return 1 if span <= cell / 2 else cell * max(round(span / cell), 1)


def demosaiced(photo: Photo) -> tuple[list[Photo], int]:
    """Four photos, at 0°, 45°, 90° and 135°, and how many pixels a side have become one.

    The polarizers of a cell sit side by side, so an edge between them looks like polarization.
    It does so only along a line, which a median over the neighbouring cells removes.
    """
    cell = 2 if photo.grey else 4
    height, width = (side // cell for side in photo.used.shape[:2])
    sums = np.zeros((4, height, width, 3), np.float32)
    used, clipped = np.ones((height, width, 1), bool), np.zeros((height, width, 3), bool)
    measured = [photo.used[y::cell, x::cell].any(axis=(0, 1)) for y, x in np.ndindex(cell, cell)]
    for (y, x), colors in zip(np.ndindex(cell, cell), measured, strict=True):
        at = slice(y, height * cell, cell), slice(x, width * cell, cell)
        eighth = round(float(np.asarray(photo.turn)[y, x]) / (np.pi / 4))
        sums[eighth] += photo.values[at] * colors
        used &= photo.used[at].any(axis=2, keepdims=True)
        clipped |= photo.clipped[at] & colors
    means = sums * np.float32(4 / np.sum(measured, axis=0).clip(1)).astype(np.float32)
    straight, diagonal = (_median((means[k] - means[k + 2]) / 2) for k in (0, 1))
    # What is clipped at one angle spoils the mean, and so all four.
    shared = replace(photo, used=used & ~clipped, clipped=np.zeros_like(clipped))
    mean, parts = means.mean(axis=0), (straight, diagonal, -straight, -diagonal)
    return [
        replace(shared, values=mean + part, turn=float(turn))
        for part, turn in zip(parts, _EIGHTHS, strict=True)
    ], cell


def _median(image: Array) -> Array:
    """Over three by three."""
    height, width, _ = image.shape
    framed = np.pad(image, ((1, 1), (1, 1), (0, 0)), mode="reflect")
    around = [framed[y : y + height, x : x + width] for y, x in product(range(3), repeat=2)]
    return np.asarray(np.median(around, axis=0))

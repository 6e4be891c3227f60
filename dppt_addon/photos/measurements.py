"""From a shot's files to linear measurements."""

import math

import numpy as np

from ..model.color import from_srgb
from ..model.errors import InputError
from ..model.scene import Array
from ..model.shots import Photo, Shot
from .files import image_size, read_image

NEARLY_WHITE = 0.99
"""Of an integer file's range. Compression and sharpening leave clipped pixels a little short."""
LEAST_PLATEAU = 16
"""A float file is clipped if this many values sit exactly on its maximum."""


def shot_size(shot: Shot) -> tuple[int, int]:
    """The photo's width and height or, if it has not been taken, the scene's render size."""
    return image_size(shot.photo) if shot.photo.is_file() else shot.camera.resolution


def read_photo(shot: Shot) -> Photo:
    """In units of the scene's radiance. Integer files are sRGB, and float files linear."""
    stored, alpha = read_image(shot.photo)
    if stored.dtype.kind == "f":
        values = stored.astype(np.float32)
        finite = np.isfinite(values).all(axis=2)
        values[~finite] = 0
        peak = values.max()
        clipped = values == peak
        clipped &= peak > 0 and LEAST_PLATEAU <= clipped.sum() < clipped.size / 2
    else:
        top = np.iinfo(stored.dtype).max
        if top > 2**16:
            raise InputError(f'"{shot.photo}" holds 32-bit integers. Save it as 16-bit or float.')
        values = from_srgb(np.arange(top + 1, dtype=np.float32) / top).take(stored, mode="clip")
        finite, clipped = np.ones(stored.shape[:2], bool), stored >= math.ceil(NEARLY_WHITE * top)
    used = finite & _mask(shot, alpha, finite.shape)
    shape = (*used.shape, 3)
    values *= np.float32(2**-shot.exposure)
    return Photo(np.broadcast_to(values, shape), used, np.broadcast_to(clipped, shape))


def reduced(photo: Photo, span: int) -> Photo:
    """With each square of `span` pixels as one. Rows and columns left over are dropped."""
    if span == 1:
        return photo
    height, width = (side // span for side in photo.used.shape)

    def over_squares(image: Array, operation: np.ufunc) -> Array:
        whole = image[: height * span, : width * span]
        rows = operation.reduce(whole.reshape(height, span, *whole.shape[1:]), axis=1)
        return np.asarray(operation.reduce(rows.reshape(height, width, span, *rows.shape[2:]), 2))

    return Photo(
        over_squares(photo.values, np.add) / span**2,
        over_squares(photo.used, np.logical_and),
        over_squares(photo.clipped, np.logical_or),
    )


def _mask(shot: Shot, alpha: Array | None, shape: tuple[int, ...]) -> Array:
    if shot.mask is None:
        used = np.ones(shape, bool) if alpha is None else _is_white(alpha)
    else:
        colors, mask_alpha = read_image(shot.mask)
        used = _is_white(colors).all(axis=2)
        if mask_alpha is not None:
            used &= _is_white(mask_alpha)
        if abs(used.shape[0] / shape[0] * shape[1] / used.shape[1] - 1) > 0.02:
            raise InputError(
                f'The mask "{shot.mask}" has another shape than "{shot.photo.name}". '
                f"Make it {shape[1]} x {shape[0]} pixels."
            )
        rows, columns = (
            ((np.arange(new) + 0.5) * old / new).astype(int)
            for new, old in zip(shape, used.shape, strict=True)
        )
        used = used[rows][:, columns]
    if not used.any():
        source = f'The mask "{shot.mask}"' if shot.mask else f'The alpha of "{shot.photo}"'
        raise InputError(f"{source} leaves nothing of the photo. White marks what is used.")
    return used


def _is_white(stored: Array) -> Array:
    return np.asarray(
        stored > (0.5 if stored.dtype.kind == "f" else np.iinfo(stored.dtype).max / 2)
    )

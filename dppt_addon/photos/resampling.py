"""Turning and resizing arrays of pixels."""

import numpy as np
import OpenImageIO as oiio

from ..model.scene import Array


def upright(pixels: Array, orientation: int) -> Array:
    """As an EXIF orientation says that they are to be shown."""
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return pixels[::down, ::across]


def resized(pixels: Array, shape: tuple[int, ...]) -> Array:
    """To a height and width, by the nearest pixel."""
    for axis, (new, old) in enumerate(zip(shape[:2], pixels.shape, strict=False)):
        if new != old:
            pixels = pixels.take(((np.arange(new) + 0.5) * old / new).astype(int), axis)
    return pixels


def interpolated(pixels: Array, shape: tuple[int, ...]) -> Array:
    """To a height and width, smoothly."""
    if pixels.shape[:2] == shape[:2]:
        return pixels
    source = oiio.ImageBuf(np.ascontiguousarray(pixels, np.float32))
    region = oiio.ROI(0, shape[1], 0, shape[0], 0, 1, 0, pixels.shape[2])
    return np.asarray(oiio.ImageBufAlgo.resize(source, "triangle", roi=region).get_pixels())


def as_stored(pixels: Array, orientation: int) -> Array:
    """The inverse of `upright`."""
    return upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))

"""Which of a photo's pixels are used."""

from pathlib import Path

import numpy as np

from ..common.errors import InputError
from ..model.scene import Array
from ..model.shots import Shot
from .files import read_header, read_image
from .header import Header
from .metadata import same_shape
from .resampling import as_stored, resized, upright


def used_pixels(shot: Shot, alpha: Array | None, header: Header, orientation: int) -> Array:
    """(height, width, 1), for the photo of this header once `orientation` has been applied."""
    shape = header.size[:: 1 if orientation > 4 else -1]
    if shot.mask is None:
        used = np.ones(shape, bool) if alpha is None else upright(_shares(alpha) > 0.5, orientation)
    else:
        used = _turned(shot.mask, shape, header.orientation, orientation)
        if not same_shape(used.shape, shape):
            raise InputError(
                f'The mask "{shot.mask}" has another shape than "{shot.photo.name}". '
                f"Make it {shape[1]} x {shape[0]} pixels."
            )
    if not used.any():
        source = f'The mask "{shot.mask}"' if shot.mask else f'The alpha of "{shot.photo}"'
        raise InputError(f"{source} leaves nothing of the photo. White marks what is used.")
    return resized(used, shape)[..., None]


def _turned(mask: Path, shape: tuple[int, ...], tagged: int, applied: int) -> Array:
    """A mask without a tag is for the photo as that is used, unless only the other way up fits."""
    own, used = read_header(mask).orientation, _marked(mask)
    if own == 1 and same_shape(used.shape, shape):
        return used
    if own == 1 and applied != 1:
        return upright(used, applied)
    return upright(as_stored(upright(used, own), tagged), applied)


def _marked(mask: Path) -> Array:
    """What is white and opaque or, in a cut-out of the photo, just opaque."""
    colors, alpha = read_image(mask)
    colors, opaque = _shares(colors), True if alpha is None else _shares(alpha) > 0.5
    white, shown = (colors > 0.5).all(axis=2) & opaque, colors[::4, ::4]
    if not np.all(opaque):
        shown = colors[opaque][::7]
        two_tone = (np.abs(shown.mean(axis=1) - 0.5) > 0.48).mean() > 0.9 if len(shown) else True
        return np.asarray(white if two_tone and white.any() else opaque)
    if (np.ptp(shown, axis=2) > 0.1).mean() > 0.01:
        raise InputError(
            f'The mask "{mask}" is in colour. Make it black and white, or give it alpha.'
        )
    return np.asarray(white)


def _shares(stored: Array) -> Array:
    """Some tools write a mask as zeros and ones."""
    top = 1 if stored.dtype.kind == "f" or stored.max() <= 1 else np.iinfo(stored.dtype).max
    return np.asarray(stored / np.float32(top))

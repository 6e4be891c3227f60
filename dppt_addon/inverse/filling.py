"""Values for the texels that no photo decides, and for the margins around UV islands."""

import numpy as np

from ..model.scene import Array
from ..tracing.maps import Atlas
from ..tracing.transfer import download_columns, upload_columns
from .solvers.blocks import Vector


def fill(values: Array, trust: Array) -> Array:
    """Blend a square image with a smooth spread of its trusted texels, as far as it is not trusted.

    `trust` runs from 0 to 1 and broadcasts against `values`. This is push-pull interpolation
    (Gortler et al. 1996), so a gap takes its values from its nearest rim.
    """
    size = len(values)
    if size == 1 or not trust.any():
        return values
    weights = _halved(np.broadcast_to(trust, values.shape))
    means = np.where(
        weights > 0, _halved(values * trust) / weights.clip(1e-30), _halved(values) / 4
    )
    spread = _doubled(fill(means, weights.clip(max=1)))[:size, :size]
    return np.asarray(spread + (values - spread) * trust, values.dtype)


def _halved(image: Array) -> Array:
    """Sums of two by two."""
    odd = len(image) % 2
    image = np.pad(image, ((0, odd), (0, odd), (0, 0)), mode="edge")
    return np.asarray(image[::2, ::2] + image[::2, 1::2] + image[1::2, ::2] + image[1::2, 1::2])


def _doubled(image: Array) -> Array:
    """Bilinear."""
    for _ in range(2):
        framed = np.concatenate([image[:1], image, image[-1:]])
        pairs = np.stack([3 * image + framed[:-2], 3 * image + framed[2:]], axis=1) / 4
        image = pairs.reshape(-1, *image.shape[1:]).swapaxes(0, 1)
    return image


def filled(atlas: Atlas, values: Vector, trust: Array) -> Vector:
    """`fill` for each material. `trust` has a row for each texel. NaN is never trusted."""
    table = download_columns(values)
    finite = np.isfinite(table).all(axis=1, keepdims=True)
    table, trusted = np.where(finite, table, 0), atlas.squares(np.where(finite, trust, 0))
    for name, square in atlas.squares(table).items():
        square[:] = fill(square, trusted[name])
    return upload_columns(table)

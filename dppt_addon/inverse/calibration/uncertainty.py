"""How far the photos can be trusted, given that no model is exact.

Noise averages out over many pixels, but a model's errors do not. Taken for noise, they pass any
test of significance, and end up in the flash, a leak or stray light.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...model.scene import Array
from ..batches import DARK
from ..loss import OUTLIER, relative_unit
from ..parameters.kind import REGIONS, VIEWPOINTS, Block
from ..solvers.levenberg_marquardt import MISFIT
from ..solvers.schur import Photo
from .linearization import Linearization
from .windows import Windows

Maps = Literal["crude", "improving", "settled"]
"""How far the maps have come. Crude ones leave residuals that are all error and no noise. What
settled ones leave, the model lacks."""

GRAZING_ERROR, GRAZING_GAIN = 0.1, 30
"""Real materials, and models of them, agree head-on and differ most at the outline: by up to
that share, and by about this many times their coherent error elsewhere."""
METAL_ERROR = 0.1
"""Metal is all highlight, which a small error in a normal changes by about this share."""
GLOSS_ERROR = 0.3
"""A highlight is not fixed to the surface, so this share of it may be misplaced."""
OUTLINE_ERROR = 0.3
"""The maps know little of the surface just inside an outline."""
CLUTTER = 10
"""What lies behind an outline has edges of its own, unless it is this much darker."""
LEAST_COHERENCE = 0.02
"""No smaller correlation of the residuals can be told from none."""
MISSING_EFFECT = 0.0004
"""A model that has all of a capture's effects leaves smaller systematic errors than this. Larger
ones show that it lacks one, such as a coat, which acts on all parts of all photos alike."""

UNSEEN = 0.01
"""The share of the coherent errors' variance that is taken to be systematic in some other way."""


@dataclass(frozen=True, eq=False)
class Doubts:
    geometric: bool
    """Whether this is for parameters that move things. Outlines speak only of those."""
    unit: Array
    """For each sample and colour, what makes its residual relative."""
    extra: Array
    """For each sample and colour, its relative error besides its photo's usual one."""

    @classmethod
    def of(
        cls,
        at: Linearization,
        brightness: float,
        backdrops: Mapping[int, float],
        coherent: float,
        geometric: bool,
    ) -> "Doubts":
        """`backdrops` are those of the `TiePoints`, and `coherent` is the last step's error."""
        windows, unit = at.windows, relative_unit(at.level, DARK * brightness).astype(np.float32)
        other_material = (at.covered - at.recovered) * (at.recovered > 0)
        # For now a texel is all metal or none, which is wrong wherever the two meet.
        border = 4 * at.metallic * (at.covered - at.metallic).clip(0)
        extra = windows.unknown + other_material + METAL_ERROR * at.metallic + border
        extra += min(GRAZING_GAIN * coherent, GRAZING_ERROR) * np.square(1 - at.facing)
        if geometric:
            extra += GLOSS_ERROR * (at.gloss * unit).max(axis=1).clip(max=1)
        # A clipped pixel may hide any amount of light.
        excess = ((at.render - windows.value) * unit).clip(0)
        hidden = (windows.unknown[:, None] > 0) * OUTLIER * np.square(excess)
        rim = OUTLINE_ERROR * np.abs(at.light)
        for layer, rows in windows.layers:
            rim[rows] += CLUTTER * backdrops[layer.shot] / at.job.shots[layer.shot].gain
        outline = at.on_outline[:, None] * (rim * unit if geometric else 1e3)
        return cls(geometric, unit, extra[:, None] + hidden + outline)


def scatter(residual: Array, extra: Array) -> float:
    """The standard deviation of the values that have little `extra` error, by their mean size."""
    weights = 1 / (1 + np.square(3 * extra / MISFIT))
    return float(np.average(np.abs(residual).clip(max=1), weights=weights) * np.sqrt(np.pi / 2))


def redundancy(
    windows: Windows,
    photos: Sequence[Photo],
    residuals: Sequence[Array],
    weights: Sequence[Array],
    lack: float,
    blocks: Sequence[Block],
    mix: Array,
    maps: Maps,
    wariness: Sequence[bool],
) -> Array:
    """For each block, how many of the weighted values count as one independent value.

    `mix` takes the blocks' values to the photos' keys, and `lack` is from `lack_of`.
    For a block that one is wary of, a photo has no more independent errors than regions, and
    what the model lacks counts against a photo's own blocks too.
    """
    regions = [windows.region[windows.window[rows]] for _, rows in windows.layers]
    starts = np.cumsum([0, *(len(block.directions) for block in blocks)])
    noise = np.add.reduceat(_inflation(regions, photos, residuals, weights, mix), starts[:-1])

    touches = np.array([mix[photo.keys].any(axis=0) for photo in photos])
    values = np.logical_or.reduceat(touches, starts[:-1], axis=1).T * [r.size for r in residuals]
    coherent = max(coherence(windows, residuals, weights), LEAST_COHERENCE)
    share = 1 if maps == "crude" else coherent
    # A small photo has few regions to err in, and each unknown can take up one's error.
    present = np.median([len(np.unique(own)) for own in regions])
    errors = []
    for block, own, wary in zip(blocks, values, wariness, strict=True):
        lacked = lack if maps == "settled" or block.hides_errors else 1
        alike, doubt = own.sum() / VIEWPOINTS, lacked
        if block.family or block.per_photo:
            alike, doubt = own.max(), lacked if wary else 1
        if block.family:  # Photos from one place, or under one lamp, share some of their errors.
            alike *= np.sqrt(own.sum() / own.max())
            doubt = max(doubt, np.sqrt(lacked))
        spare = present - len(block.directions) if wary else np.inf
        # What is lacking counts alike against all blocks, or some would bend to replace others.
        local, lacking = (1 / np.clip(spare, 1, count) for count in (block.regions, REGIONS))
        errors.append(share * alike * (local + lacking * (doubt - 1)))
    return np.asarray((noise / np.diff(starts)).clip(1) + errors)


def _inflation(
    regions: Sequence[Array],
    photos: Sequence[Photo],
    residuals: Sequence[Array],
    weights: Sequence[Array],
    mix: Array,
) -> Array:
    """For each unknown, how much noisier its gradient is than the weights imply.

    This is the cluster-robust variance: residuals are largest at edges and highlights, as the
    Jacobians are, and they are alike in neighbouring windows and in the three colours.
    """
    actual, implied = np.zeros((2, len(mix)))
    for region, photo, residual, weight in zip(regions, photos, residuals, weights, strict=True):
        terms = np.einsum("nck,nc->kn", photo.shared, residual * weight)
        actual[photo.keys] += [np.square(np.bincount(region, one)).sum() for one in terms]
        implied[photo.keys] += np.einsum("nck,nc->k", np.square(photo.shared), weight)
    return np.asarray((actual @ np.square(mix)) / (implied @ np.square(mix)).clip(1e-30))


def lack_of(
    at: Linearization, residuals: Sequence[Array], weights: Sequence[Array], usual: float
) -> float:
    """How many times more evidence is needed for what the model lacks. `usual` is the scatter.

    A missing effect correlates the residuals of different photos, at a like slant, brightness and
    gloss. Noise, and the errors of a mesh or a camera, do not.
    """
    brightness = at.light.sum(axis=1)
    slant, shade = (
        np.searchsorted(np.quantile(own, np.arange(1, count) / count), own)
        for own, count in ((at.facing, 6), (brightness, 3))
    )
    gloss = np.searchsorted((0.02, 0.1, 0.3), at.gloss.sum(axis=1) / brightness.clip(1e-30))
    groups = np.ravel_multi_index((slant, shade, gloss), shape := (6, 3, 4))
    sums = np.zeros((len(residuals), np.prod(shape), 4))
    for own, (_, rows), residual, weight in zip(
        sums, at.windows.layers, residuals, weights, strict=True
    ):
        values = np.column_stack([residual * np.sqrt(weight), np.ones(len(residual))])
        own += np.transpose([np.bincount(groups[rows], one, len(own)) for one in values.T])
    *products, pairs = (np.square(sums.sum(axis=0)) - np.square(sums).sum(axis=0)).T
    shares = sums[..., -1].sum(axis=0) / len(groups)
    correlation = float(np.mean(products, axis=0) / pairs.clip(1) @ shares)
    unseen = UNSEEN * coherence(at.windows, residuals, weights)
    return 1 + (max(correlation, 0) + unseen) * (usual / MISSING_EFFECT) ** 2


def coherence(windows: Windows, residuals: Sequence[Array], weights: Sequence[Array]) -> float:
    """The correlation of residuals in the same region of a photo. Noise has none."""
    products, pairs, squares, count = 0.0, 0.0, 0.0, 0
    for (_, rows), residual, weight in zip(windows.layers, residuals, weights, strict=True):
        region, values = windows.region[windows.window[rows]], residual * np.sqrt(weight)
        sums, sizes = (np.bincount(region, one) for one in (values.mean(axis=1), None))
        products += np.square(sums).sum() - np.square(values.mean(axis=1)).sum()
        pairs += (sizes * (sizes - 1)).sum()
        squares, count = squares + np.square(values).sum(), count + values.size
    return float(max(products / max(pairs, 1) / (squares / count + 1e-30), 0))

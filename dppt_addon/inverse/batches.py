"""Observations on the device, in the scene's units and in batches of one shape."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import drjit as dr
import mitsuba as mi
import numpy as np

from ..common.color import LUMINANCE
from ..common.errors import InputError
from ..model.scene import Array
from ..model.shots import Shot
from ..optics.stokes import Stokes, measure
from ..sensor.analyzer import shot_rows
from ..sensor.chroma import Subsampling
from ..tracing.allotment import AdaptiveRenderer
from ..tracing.budget import budget
from ..tracing.transfer import upload, upload_columns
from ..tracing.views import Pixels
from .observations import Observations

PATHS = 8
"""The most that a pixel of a batch gets in one launch."""
DARK = 0.5
"""Of the mean brightness. Below it, errors count as absolute rather than relative."""
FIREFLY = 200
"""No path counts as more than this many times its pixel's brightness in the photos.

A point light in a mirror makes paths so rare and bright that no number of steps averages them.
"""


@dataclass
class Reading:
    """One photo's value for each pixel of a batch."""

    shot: mi.UInt32
    analyzer: list[mi.Float]
    value: mi.Color3f
    clipped: mi.Array3b
    used: mi.Array3b
    grey: mi.Bool | None
    subsampling: Subsampling | None

    def of(self, light: Stokes) -> mi.Color3f:
        """What this photo would hold if the pixels had this light."""
        color = measure(self.analyzer, light)
        if self.subsampling is not None:
            color = self.subsampling(color)
        if self.grey is None:
            return color
        return dr.select(self.grey, dr.dot(color, mi.Color3f(LUMINANCE.tolist())), color)

    def row(self, factor: mi.Color3f) -> Stokes:
        """The transpose of `of`, but for the blur, which a residual has had already."""
        if self.grey is not None:
            factor = dr.select(self.grey, mi.Color3f(LUMINANCE.tolist()) * dr.sum(factor), factor)
        return [factor * entry for entry in self.analyzer]

    def discounted(self, color: mi.Color3f) -> mi.Color3f:
        return color if self.subsampling is None else self.subsampling.discounted(color)

    def level(self, value: mi.Color3f, light: Stokes) -> mi.Color3f:
        """How bright a value is. One of S1 to S3 is as noisy as S0 is bright."""
        return dr.maximum(dr.select(self.analyzer[0] == 0, light[0], value), 0)


@dataclass
class Batch:
    pixels: Pixels
    readings: list[Reading]


@dataclass(frozen=True, eq=False)
class Batches:
    each: list[Batch]
    brightness: float
    """The mean value."""
    count: int
    """Of values, each colour channel being one."""
    shots: Sequence[Shot]

    @classmethod
    def of(
        cls,
        observations: Observations,
        shots: Sequence[Shot],
        components: int,
        brightness: float = 0,
    ) -> "Batches":
        total, brightness = len(observations), brightness or _brightness(observations, shots)
        size, each = _even(total, budget().lanes // PATHS), []
        features = bool(observations.grey.any()), bool(observations.halved.any())
        for start in range(0, total, size):
            part = observations[start : start + size]
            if (own := len(part)) < size:
                part = part[np.arange(size).clip(max=own - 1)]
                part.used[own:] = False
            each.append(_batch(part, shots, components, brightness, *features))
        return cls(each, brightness, int(observations.used.sum()), shots)

    @cached_property
    def renderers(self) -> list[AdaptiveRenderer]:
        """They learn which pixels are noisy, whatever the maps."""
        return [AdaptiveRenderer(batch.pixels, DARK * self.brightness) for batch in self.each]


def _even(total: int, most: int) -> int:
    """The size of equal batches, rounded up so that like totals share their recordings."""
    size = math.ceil(total / math.ceil(total / most))
    step = 1 << max(size.bit_length() - 5, 1)
    return -(-size // step) * step


def analyzers(observations: Observations, shots: Sequence[Shot], slot: int) -> Array:
    """The rows of one column of photos, as (4, pixels)."""
    index, rows = observations.shot[:, slot], np.empty((4, len(observations)), np.float32)
    order = np.argsort(index, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(index[order])) + 1):
        x, y = observations.slope[own].T
        rows[:, own] = shot_rows(shots[index[own[0]]], x, y, observations.turn[own, slot])
    return rows


def _radiance(observations: Observations, shots: Sequence[Shot]) -> Array:
    gains = np.array([shot.gain for shot in shots], np.float32)
    return np.asarray(observations.value / gains[observations.shot, None])


def _brightness(observations: Observations, shots: Sequence[Shot]) -> float:
    some = observations[:: len(observations) // 200_000 | 1]
    signed = np.array([shot.signed for shot in shots])
    if signed.all():
        raise InputError("The shots are all S1, S2 or S3. Add their S0 images.")
    values = _radiance(some, shots)[some.used & ~signed[some.shot, None]]
    brightness = float(values.clip(0, np.percentile(values, 99)).mean()) if values.size else 0
    if brightness <= 0:
        raise InputError(
            "The photos are black wherever they show the materials. Check the cameras."
        )
    return brightness


def _batch(
    part: Observations,
    shots: Sequence[Shot],
    components: int,
    brightness: float,
    any_grey: bool,
    any_halved: bool,
) -> Batch:
    pixels, values = Pixels.of(part.view, part.corner, part.span), _radiance(part, shots)
    pixels.ceiling = upload(FIREFLY * (values.max(axis=(1, 2)).clip(0) + brightness / 4))
    readings = [
        Reading(
            shot=upload(part.shot[:, slot]),
            analyzer=upload_columns(analyzers(part, shots, slot)[:components].T),
            value=mi.Color3f(upload_columns(values[:, slot])),
            clipped=mi.Array3b(upload_columns(part.clipped[:, slot])),
            used=mi.Array3b(upload_columns(part.used[:, slot])),
            grey=upload(part.grey[:, slot]) if any_grey else None,
            subsampling=Subsampling.of(part, slot, brightness) if any_halved else None,
        )
        for slot in range(part.shot.shape[1])
    ]
    return Batch(pixels, readings)

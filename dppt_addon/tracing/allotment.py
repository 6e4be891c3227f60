"""Adaptive sampling, for pixels that are rendered again and again.

Most of a render's noise is in a few pixels: in creases, on edges and in highlights. Each gets
paths in proportion to its deviation (Neyman's allocation), which earlier renders have measured,
so no render is biased. Successive renders also fill each other's gaps within a pixel.
"""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.scene import Array
from ..optics.stokes import Stokes
from .device_scene import DeviceScene
from .freezer import Freezer
from .integrator import GOLDEN, Samples, radiance
from .sampling import Random, Sampling
from .table import columns, packet, padded
from .transfer import upload
from .views import Pixels

EVEN_SHARE = 0.3
"""Of the paths, those that all pixels share alike, as a rare bright path may not have shown yet."""
NEIGHBOURS = 5
"""Pixels in a row over which a variance is averaged, for the same reason."""
_PLASTIC = 0.7548776662466927
"""Its powers are the steps of Roberts' sequence, which covers a square evenly."""


@dataclass
class Allotment:
    pixel: mi.UInt32
    """For each path."""
    first: mi.UInt32
    count: mi.UInt32
    """For each pixel, its first path and how many it has."""

    @classmethod
    def of(cls, deviations: Array, paths: int) -> "Allotment":
        """With `paths` for each pixel on average, and at least one."""
        even, wanted = max(EVEN_SHARE * paths, 1), deviations.astype(float) + 1e-12
        ends = np.cumsum(even + (paths - even) * wanted / wanted.mean())
        counts = np.diff((ends + 0.5).astype(int), prepend=0)
        pixel = np.repeat(np.arange(len(counts), dtype=np.uint32), counts)
        return cls(upload(pixel), upload(np.cumsum(counts) - counts), upload(counts))


class AdaptiveRenderer:
    def __init__(self, pixels: Pixels, dark: float) -> None:
        """Noise is relative to a pixel's brightness plus `dark`."""
        self._pixels, self._dark = pixels, dr.opaque(mi.Float, dark)
        self._squares, self._degrees = (upload(np.zeros(dr.width(pixels))) for _ in range(2))
        self._renders, self._allotted = 0, dict[int, Allotment]()

    def render(
        self, frozen: Freezer, scene: DeviceScene, maps: mi.Float, sampling: Sampling
    ) -> Stokes:
        """With `sampling.count` paths for each pixel on average."""
        if self._renders.bit_count() == 1:
            self._allotted.clear()
        if sampling.count not in self._allotted:
            self._allotted[sampling.count] = Allotment.of(self._deviations(), sampling.count)
        if not self._renders:
            self._pattern = dr.opaque(mi.UInt32, sampling.seed[0] ^ 1)
        self._renders += 1
        shift = mi.Point2f([self._renders * _PLASTIC**k % 1 for k in (1, 2)])
        dr.make_opaque(shift)
        where = self._pixels, self._allotted[sampling.count], self._pattern, shift
        light, self._squares, self._degrees = frozen(
            _render, scene, maps, sampling, *where, self._dark, self._squares, self._degrees
        )
        return light

    def _deviations(self) -> Array:
        squares, degrees = (
            np.convolve(np.array(sums), np.ones(NEIGHBOURS))[NEIGHBOURS // 2 :][: len(sums)]
            for sums in (self._squares, self._degrees)
        )
        return np.asarray(np.sqrt(squares / degrees.clip(1)))


def _render(
    scene: DeviceScene,
    maps: mi.Float,
    sampling: Sampling,
    pixels: Pixels,
    allotment: Allotment,
    pattern: mi.UInt32,
    shift: mi.Point2f,
    dark: mi.Float,
    squares: mi.Float,
    degrees: mi.Float,
) -> tuple[Stokes, mi.Float, mi.Float]:
    """Also adds to the squared relative deviations, and to their degrees of freedom."""
    pixel, lane = allotment.pixel, dr.arange(mi.UInt32, dr.width(allotment.pixel))
    first, count = (dr.gather(mi.UInt32, x, pixel) for x in (allotment.first, allotment.count))
    rank, start = mi.Float(lane - first), Random.seeded(pattern, ~pixel).two() + shift
    place = mi.Point2f((rank + start.x) / mi.Float(count), rank * GOLDEN + start.y)
    samples = Samples.at(
        scene, pixels, pixel, place, Random.seeded(sampling.seed, pixel, lane - first)
    )
    light = samples.recorded(radiance(scene, maps, samples.camera_ray, samples.random))
    terms = [*(x for component in light for x in component), dr.square(dr.sum(light[0]) / 3)]
    sums = dr.zeros(mi.Float, dr.width(pixels) * padded(len(terms)))
    dr.scatter_add(sums, packet(terms), pixel)
    sampling.sign_off(pixel)
    own, paths = dr.arange(mi.UInt32, dr.width(pixels)), mi.Float(allotment.count)
    *means, square = (total / paths for total in columns(sums, len(terms), own))
    light = [mi.Color3f(means[k : k + 3]) for k in range(0, len(means), 3)]
    level = dr.sum(light[0]) / 3
    deviation = dr.maximum(square - dr.square(level), 0) / dr.square(level + dark)
    return light, squares + deviation * paths, degrees + paths - 1

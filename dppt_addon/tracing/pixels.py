"""Pixels' Stokes vectors and their derivatives: the two kernels that all else is built on.

A pixel is the mean over its square. Its Stokes vector is written in the image's basis and has
passed no analyzer, so one trace serves every analyzer.
"""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from ..optics.stokes import Stokes, scale
from .maps import Footprint
from .paths import first_hit, trace
from .replay import Sensitivity, finite, fold, replay
from .sampling import Random, Sampling
from .stage import Stage
from .views import Pixels, Sight

LANES = 2**20 if dr.backend_v(mi.Float) == dr.JitBackend.LLVM else 2**23
"""Paths in one launch: few enough to stay near a CPU's cache, or enough to fill a GPU."""
_GOLDEN = 0.6180339887498949


@dataclass
class Samples:
    """One lane for each path. A pixel's paths are neighbours, and spread evenly over it."""

    pixel: mi.UInt32
    sight: Sight
    random: Random
    ceiling: mi.Float | None

    @classmethod
    def of(cls, stage: Stage, pixels: Pixels, sampling: Sampling) -> "Samples":
        lane = dr.arange(mi.UInt32, dr.width(pixels) * sampling.count)
        pixel = lane // sampling.opaque_count
        rank = mi.Float(lane - pixel * sampling.opaque_count)
        lattice = mi.Point2f(rank / mi.Float(sampling.opaque_count), rank * _GOLDEN)
        shifted = lattice + Random.seeded(sampling.seed, ~pixel).two()
        view, corner, span, ceiling = (
            None if field is None else dr.gather(type(field), field, pixel)
            for field in (pixels.view, pixels.corner, pixels.span, pixels.ceiling)
        )
        sight = stage.cameras.sight(view, corner + (shifted - dr.floor(shifted)) * span)
        return cls(pixel, sight, Random.seeded(sampling.seed, lane), ceiling)

    def footprint(self, stage: Stage) -> Footprint:
        """The texels that the camera rays land on."""
        hit, distance = first_hit(stage, self.sight)
        lands = dr.isfinite(distance)
        return stage.materials.footprint(stage.geometry.point(hit, lands), lands)

    def recorded(self, light: Stokes) -> tuple[Stokes, mi.Bool]:
        """What the paths add to their pixels, and whether that is below the ceiling."""
        light = [finite(component) for component in self.sight.to_image(light)]
        if self.ceiling is None:
            return light, mi.Bool(True)
        below = dr.max(light[0]) <= self.ceiling
        return scale(light, dr.select(below, 1, self.ceiling / dr.max(light[0]))), below


def render(stage: Stage, maps: mi.Float | None, pixels: Pixels, sampling: Sampling) -> Stokes:
    samples = Samples.of(stage, pixels, sampling)
    path = trace(stage, maps, samples.sight, samples.random)
    light, _ = samples.recorded(fold(path, stage.components)[0])
    dr.eval(light)
    return pixel_means(light, sampling)


def backpropagate(
    stage: Stage,
    maps: mi.Float,
    pixels: Pixels,
    sampling: Sampling,
    adjoint: Stokes,
    gradient: mi.Float,
) -> tuple[Stokes, Sensitivity]:
    """Add the derivative of the sum of `adjoint` times the pixels to `gradient`.

    The adjoint must not come from the same random numbers, or their noise would correlate and
    bias the gradient. Returns the pixels as these paths see them, and each path's first term.
    """
    samples = Samples.of(stage, pixels, sampling)
    path = trace(stage, maps, samples.sight, samples.random)
    light, suffixes = fold(path, stage.components)
    light, responds = samples.recorded(light)
    row = [dr.gather(mi.Color3f, component, samples.pixel, responds) for component in adjoint]
    row = scale(samples.sight.to_image.inverse()(row), dr.rcp(mi.Float(sampling.opaque_count)))
    first = replay(stage, maps, path, suffixes, row, gradient)
    dr.eval(light, first, gradient)
    return pixel_means(light, sampling), first


def pixel_means(light: Stokes, sampling: Sampling) -> Stokes:
    share = dr.rcp(mi.Float(sampling.opaque_count))
    return [
        mi.Color3f([dr.block_sum(channel, sampling.count) * share for channel in component])
        for component in light
    ]

"""One vertex's share of a gradient: that of prefix (E + B suffix), with only E and B attached."""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from ..optics.stokes import Stokes, add, measure
from .geometry import Point
from .maps import Footprint
from .records import Vertex, scatter_beams
from .sampling import finite
from .shape_derivative import add_by_corners
from .stage import Stage
from .views import Sight


@dataclass
class Gradients:
    """The buffers to add to. What is None is not differentiated, and not compiled."""

    maps: mi.Float | None = None
    angle: mi.Float | None = None
    """One number, for the filter that `Stage.turning` names."""
    sky: mi.Float | None = None
    """Four floats for each pixel of the world's image. Its direct view is left out."""
    corners: mi.Float | None = None
    """See `shape_derivative`."""
    by_texel: bool = False
    """Find the `Sensitivity` even with no buffer for the maps."""


@dataclass
class Sensitivity:
    """The derivative by the interpolated texel at one vertex."""

    footprint: Footprint
    texel: mi.ArrayXf
    derivative: mi.ArrayXf

    def or_else(self, other: "Sensitivity") -> "Sensitivity":
        chosen: Sensitivity = dr.select(self.footprint.valid, self, other)
        return chosen


class Derivatives:
    def __init__(
        self, stage: Stage, maps: mi.Float | None, sight: Sight, gradients: Gradients
    ) -> None:
        self.stage, self.maps, self.sight, self.gradients = stage, maps, sight, gradients

    def nothing(self) -> Sensitivity:
        zeros = dr.zeros(mi.ArrayXf, (self.stage.materials.width, 1))
        return Sensitivity(dr.zeros(Footprint), zeros, mi.ArrayXf(zeros))

    def add(self, vertex: Vertex, prefix: Stokes, suffix: Stokes) -> Sensitivity:
        """`suffix` is the light that leaves the next vertex."""
        stage, gradients = self.stage, self.gradients
        if gradients.angle is not None:
            add_by_angle(prefix, rate_by_angle(vertex, suffix), gradients.angle)
        if gradients.sky is not None:
            self._add_by_sky(vertex, prefix, gradients.sky)
        if gradients.corners is not None:
            add_by_corners(stage, self.maps, self.sight, vertex, prefix, suffix, gradients.corners)
        if gradients.maps is None and not gradients.by_texel:
            return self.nothing()
        point = stage.geometry.point(vertex.hit)
        footprint = stage.materials.footprint(point)
        texel = footprint.read(self.maps, stage.materials.width)
        attached = mi.ArrayXf(texel)
        dr.enable_grad(attached)
        dr.backward(dr.sum(measure(prefix, shaded(stage, vertex, point, attached, suffix))))
        derivative = finite(dr.grad(attached))
        if gradients.maps is not None:
            footprint.add(gradients.maps, derivative)
        return Sensitivity(footprint, texel, derivative)

    def _add_by_sky(self, vertex: Vertex, prefix: Stokes, gradient: mi.Float) -> None:
        stage, sky, beam = self.stage, self.stage.sky, vertex.beams[-1]
        assert sky is not None
        surface = stage.materials.surface_at(
            stage.geometry.point(vertex.hit), vertex.outgoing, self.maps
        )
        sampled = measure(prefix, scatter_beams(surface, vertex.outgoing, [beam], stage.components))
        sky.add(gradient, beam.direction, finite(sampled / sky.pixel(beam.direction)))
        escaped = vertex.advanced(prefix)[0] * vertex.onward.sky_weight * sky.gain
        sky.add(gradient, vertex.incoming, finite(escaped))


def shaded(stage: Stage, vertex: Vertex, point: Point, texel: mi.ArrayXf, suffix: Stokes) -> Stokes:
    """`vertex.leaving(suffix)`, if its material has the values of `texel`."""
    surface = stage.materials.surface(point, vertex.outgoing, texel, mi.Bool(True))
    direct = scatter_beams(surface, vertex.outgoing, vertex.beams, stage.components)
    factor = surface.scatter(vertex.outgoing, vertex.incoming, vertex.weight)
    return add(direct, factor(vertex.onward.carry(suffix)))


def rate_by_angle(vertex: Vertex, suffix: Stokes) -> Stokes:
    """The derivative of `vertex.leaving(suffix)`, for a fixed suffix."""
    assert vertex.rates is not None
    return add(vertex.rates.direct, vertex.factor(vertex.rates.carry(suffix)))


def add_by_angle(prefix: Stokes, rate: Stokes, gradient: mi.Float) -> None:
    dr.scatter_add(gradient, finite(dr.sum(measure(prefix, rate))), 0)

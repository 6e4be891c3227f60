"""The light that comes straight from the lights, by way of the first surface alone."""

import mitsuba as mi

from ..optics.material import Surface
from ..optics.stokes import Stokes
from .paths import begin, trace
from .pixels import Samples
from .records import scatter_beams
from .stage import Stage


class DirectLight:
    """Traced once, then shaded for any number of materials."""

    def __init__(self, stage: Stage, maps: mi.Float, samples: Samples) -> None:
        self._stage, self._sight = stage, samples.sight
        self._first, head = begin(stage, samples.sight, samples.random)
        stretch = trace(stage, maps, head, most=1)
        self._vertex = stretch.vertices.read(mi.UInt32(0), stretch.length > 0)
        self._point = stage.geometry.point(head.hit, head.alive)
        self.footprint = stage.materials.footprint(self._point, head.alive)

    def surface(self, texel: list[mi.Float]) -> Surface:
        outgoing, recovered = -self._sight.ray.d, self.footprint.valid
        return self._stage.materials.surface(self._point, outgoing, texel, recovered)

    def light(self, surface: Surface) -> Stokes:
        """In the image's basis."""
        outgoing, components = -self._sight.ray.d, self._stage.components
        light = scatter_beams(surface, outgoing, self._vertex.beams, components)
        return self._sight.to_image(self._first.filtered(light))

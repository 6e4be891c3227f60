"""The light that comes straight from the lights, by way of the first surface alone."""

from dataclasses import replace

import mitsuba as mi

from ..optics.material import Surface
from ..optics.stokes import Stokes
from .paths import scatter_beams, trace
from .pixels import Samples
from .stage import Stage


class DirectLight:
    """Traced once, then shaded for any number of materials."""

    def __init__(self, stage: Stage, maps: mi.Float, samples: Samples) -> None:
        self._stage, self._sight = replace(stage, depth=2), samples.sight
        self._path = trace(self._stage, maps, samples.sight, samples.random)
        self._vertex, lands = self._path.vertices.read(mi.UInt32(0)), self._path.length > 0
        self._point = stage.geometry.point(self._vertex.hit, lands)
        self.footprint = stage.materials.footprint(self._point, lands)

    def surface(self, texel: list[mi.Float]) -> Surface:
        outgoing, recovered = self._path.outgoing, self.footprint.valid
        return self._stage.materials.surface(self._point, outgoing, texel, recovered)

    def light(self, surface: Surface) -> Stokes:
        """In the image's basis."""
        path, components = self._path, self._stage.components
        light = scatter_beams(surface, path.outgoing, self._vertex.beams, components)
        return self._sight.to_image(replace(path.first, emitted=None).carry(light))

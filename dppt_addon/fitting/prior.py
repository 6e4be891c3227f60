"""What is expected of maps before any photo: they vary little, except at edges.

It decides only what the photos leave open, since their weight grows as their residual falls.
"""

from dataclasses import dataclass, field, replace

import drjit as dr
import mitsuba as mi
import numpy as np

from ..tracing.maps import CHANNELS, Atlas
from ..tracing.transfer import upload
from .blocks import Vector
from .unknowns import KINDS, Unknowns

STIFFNESS = 0.5
"""Of one link, as each texel has two of its own."""
SHARED_EDGES = 3.0
"""How much an edge in the albedo frees roughness and specular to jump too."""


@dataclass
class Springs:
    """The quadratic that touches the prior at one set of values."""

    neighbours: list[mi.UInt32]
    stiffness: list[Vector]
    """For each neighbour and unknown."""

    def pull(self, values: Vector) -> Vector:
        """The neighbours' values, summed with their stiffness."""
        links = list(zip(self.stiffness, self.neighbours, strict=True))
        return [
            sum(row[k] * dr.gather(mi.Float, part, neighbour) for row, neighbour in links)
            for k, part in enumerate(values)
        ]

    @property
    def total(self) -> Vector:
        return [sum(links) for links in zip(*self.stiffness, strict=True)]


@dataclass
class Prior:
    neighbours: list[mi.UInt32]
    """Above, below, left and right. A texel at the border is its own neighbour."""
    anchor: Vector = field(default_factory=list)
    firmness: Vector = field(default_factory=list)
    """See `Unknowns.expectation`."""

    @classmethod
    def build(cls, atlas: Atlas) -> "Prior":
        squares = atlas.squares(np.arange(atlas.count, dtype=np.uint32)).values()
        framed = [np.pad(square[..., 0], 1, mode="edge") for square in squares]
        inner, shifts = slice(1, -1), (slice(0, -2), slice(2, None))
        windows = [*((shift, inner) for shift in shifts), *((inner, shift) for shift in shifts)]
        lists = [np.concatenate([square[at].ravel() for square in framed]) for at in windows]
        return cls([upload(indices) for indices in lists])

    def anchored(self, unknowns: Unknowns, start: mi.Float) -> "Prior":
        """To the scene's own maps, and to the metal that the starting maps have besides."""
        voted, own = (
            unknowns.channels(m)[CHANNELS["metallic"].start] for m in (start, unknowns.stored)
        )
        anchor, firmness = unknowns.expectation(dr.select(voted > own + 0.5, 1.0, 0.0))
        if part := unknowns.parts.get("metallic"):
            anchor[part] = [voted]
        dr.eval(anchor, firmness)
        return replace(self, anchor=anchor, firmness=firmness)

    def smoothed(self, fields: Vector, passes: int) -> Vector:
        """Each pass averages a texel with its four neighbours."""
        for _ in range(passes):
            dr.eval(fields)
            fields = [
                (one + sum(dr.gather(mi.Float, one, other) for other in self.neighbours)) / 5
                for one in fields
            ]
        return fields

    def springs(self, unknowns: Unknowns, values: Vector, seen: mi.Bool) -> Springs:
        """Charbonnier's penalty: quadratic in small differences, and linear in large ones."""
        found = []
        for neighbour in self.neighbours:
            jumps = {
                name: sum(dr.square(dr.gather(mi.Float, v, neighbour) - v) for v in values[part])
                / (KINDS[name].count * KINDS[name].grain ** 2)
                for name, part in unknowns.parts.items()
            }
            for name in set(jumps) & {"roughness", "specular"}:
                jumps[name] += SHARED_EDGES * jumps.get("albedo", 0)
            linked = seen & dr.gather(mi.Bool, seen, neighbour) & (neighbour != unknowns.texels)
            row: Vector = []
            for name, jump in jumps.items():
                stiffness = STIFFNESS * dr.rsqrt(1 + jump) / KINDS[name].grain ** 2
                row += [dr.select(linked, stiffness, 0)] * KINDS[name].count
            found.append(row)
        return Springs(self.neighbours, found)

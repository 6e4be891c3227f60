"""What is expected of maps before any photo: they vary little, except at edges that they share.

It decides only what the photos leave open, since their weight grows as their residual falls.
"""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from ..tracing.maps import Atlas
from .blocks import Vector
from .unknowns import KINDS, Unknowns


@dataclass
class Prior:
    neighbours: list[mi.UInt32]
    """Above, below, left and right. A texel at the border is its own neighbour."""
    anchor: Vector

    @classmethod
    def build(cls, atlas: Atlas, anchor: Vector) -> "Prior":
        squares = atlas.squares(np.arange(atlas.count, dtype=np.uint32)).values()
        framed = [np.pad(square[..., 0], 1, mode="edge") for square in squares]
        inner, shifts = slice(1, -1), (slice(0, -2), slice(2, None))
        windows = [*((shift, inner) for shift in shifts), *((inner, shift) for shift in shifts)]
        lists = [np.concatenate([square[at].ravel() for square in framed]) for at in windows]
        return cls([mi.UInt32(indices) for indices in lists], anchor)

    def springs(self, unknowns: Unknowns, values: Vector, seen: mi.Bool) -> list[Vector]:
        """For each neighbour and unknown, the stiffness that matches the prior at `values`."""
        found = []
        for neighbour in self.neighbours:
            jumps = {
                name: sum(dr.square(dr.gather(mi.Float, v, neighbour) - v) for v in values[part])
                / (KINDS[name].count * KINDS[name].grain ** 2)
                for name, part in unknowns.parts.items()
            }
            linked = seen & dr.gather(mi.Bool, seen, neighbour) & (neighbour != unknowns.texels)
            row: Vector = []
            for name, jump in jumps.items():
                if name == "roughness" and "albedo" in jumps:
                    jump = jump + jumps["albedo"] * SHARED
                stiffness = STRENGTH * dr.rsqrt(1 + jump) / KINDS[name].grain ** 2
                row += [dr.select(linked, stiffness, 0)] * KINDS[name].count
            found.append(row)
        return found


STRENGTH = 0.5
SHARED = 1.0

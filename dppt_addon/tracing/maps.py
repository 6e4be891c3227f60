"""The maps being recovered: all of them in one buffer, each texel's values side by side.

A lookup is then four packet reads, and its derivative four packet additions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.scene import Array
from .table import PACKET, read_packet
from .textures import cell, repeat

CHANNELS = {
    "albedo": slice(0, 3),
    "roughness": slice(3, 4),
    "normal": slice(4, 7),
    "metallic": slice(7, 8),
    "specular": slice(8, 9),
}


def texel_width(solved: Sequence[str]) -> int:
    """Floats: one packet, unless a map lies in the second."""
    return PACKET * (1 + ("specular" in solved))


@dataclass(frozen=True)
class Atlas:
    """Where each material's square of texels lies in the buffer, top row first."""

    sizes: dict[str, int]
    window: tuple[float, float, float] | None = None
    """If a square covers only part of its map: the u and v of its corner, and its magnification."""

    @cached_property
    def starts(self) -> dict[str, int]:
        offsets = np.cumsum([0, *(size**2 for size in self.sizes.values())])
        return {name: int(start) for name, start in zip(self.sizes, offsets, strict=False)}

    @property
    def count(self) -> int:
        return sum(size**2 for size in self.sizes.values())

    def squares(self, values: Array) -> dict[str, Array]:
        """Views, of shape (size, size, channels), into an array with a row for each texel."""
        rows = values.reshape(self.count, -1)
        return {
            name: rows[self.starts[name] :][: size**2].reshape(size, size, -1)
            for name, size in self.sizes.items()
        }

    def unpack(self, buffer: mi.Float) -> dict[str, dict[str, Array]]:
        """By material, then by map."""
        return {
            material: by_map(square) for material, square in self.squares(np.array(buffer)).items()
        }


def by_map(texels: Array) -> dict[str, Array]:
    return {name: texels[..., at] for name, at in CHANNELS.items() if at.start < texels.shape[2]}


@dataclass
class Footprint:
    """The four texels under a point, and their bilinear weights."""

    texels: mi.Vector4u
    weights: mi.Vector4f
    valid: mi.Bool
    """Whether the point's material is being recovered."""

    @classmethod
    def under(
        cls, uv: mi.Vector2f, start: mi.UInt32, size: mi.UInt32, valid: mi.Bool
    ) -> "Footprint":
        extent = mi.Vector2f(mi.Float(size))
        corner, (x, y) = cell(uv, extent)
        (left, top), (right, bottom) = (
            dr.minimum(mi.Vector2u(repeat(corner + k, extent)), size - 1) for k in (0, 1)
        )  # Even for NaN.
        rows, columns = mi.Vector4u(top, top, bottom, bottom), mi.Vector4u(left, right, left, right)
        weights = mi.Vector4f((1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y)
        return cls(start + rows * size + columns, weights, valid)

    def read(self, buffer: mi.Float, width: int = PACKET) -> mi.ArrayXf:
        return sum(
            read_packet(buffer, texel, self.valid, width) * weight
            for texel, weight in zip(self.texels, self.weights, strict=True)
        )

    def nearest(self) -> mi.UInt32:
        heaviest = dr.select(self.weights == dr.max(self.weights), self.texels, 0)
        return dr.select(self.valid, dr.max(heaviest), 0)

    def add(self, buffer: mi.Float, values: mi.ArrayXf) -> None:
        """The transpose of `read`, for a buffer with `len(values)` floats to a texel."""
        for texel, weight in zip(self.texels, self.weights, strict=True):
            dr.scatter_add(buffer, values * weight, texel, self.valid)


def blank(texels: int, width: int = PACKET) -> mi.Float:
    return dr.zeros(mi.Float, texels * width)

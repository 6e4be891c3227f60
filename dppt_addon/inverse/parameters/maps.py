"""The numbers that are solved for at each texel, and how the stored maps follow from them.

A normal has two: the x and y of the unit vector. The other maps are their own unknowns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import drjit as dr
import mitsuba as mi
import numpy as np

from ...model.scene import Array
from ...tracing.maps import CHANNELS, blank
from ...tracing.table import columns
from ...tracing.transfer import upload
from ..solvers.blocks import Vector


@dataclass(frozen=True)
class MapKind:
    """A kind of map: its channels, bounds, step limit and prior."""

    count: int
    low: float
    high: float
    step_limit: float
    """The most that one step may change."""
    spread: float
    """How far it may be from the scene's own value, before any photo is seen."""
    grain: float
    """The usual difference between neighbouring texels, away from edges."""
    tolerance: float
    """The uncertainty at which the confidence is one half."""
    detail: float
    """How far a texel may be from a coarser map."""


KINDS = {
    "albedo": MapKind(
        3, 0.0, 1.0, step_limit=0.2, spread=1.0, grain=0.03, tolerance=0.03, detail=0.3
    ),
    "roughness": MapKind(
        1, 0.05, 1.0, step_limit=0.08, spread=0.5, grain=0.02, tolerance=0.08, detail=0.15
    ),
    "normal": MapKind(
        2, -0.85, 0.85, step_limit=0.08, spread=0.2, grain=0.05, tolerance=0.06, detail=0.2
    ),
    "metallic": MapKind(
        1, 0.0, 1.0, step_limit=0.1, spread=0.15, grain=0.02, tolerance=0.15, detail=0.15
    ),
    "specular": MapKind(
        1, 0.02, 1.0, step_limit=0.08, spread=0.3, grain=0.02, tolerance=0.08, detail=0.15
    ),
}
GLOSS = ("roughness", "metallic", "specular")
"""The maps that only highlights show."""
METAL_ALBEDO, METAL_SPREAD = 0.75, 0.15
"""Away from its highlight, a dark and rough metal looks like a bright and smooth one."""
BARE_METAL = 0.9
"""Below this, a metallic surface is paint, foil or dirt, and may have any colour."""
DARKEST_PAINT = 0.15
"""Of what is partly metallic. A darker surface would only imitate a dielectric's gloss."""
_LEAST_Z = 0.2


@dataclass
class MapParameters:
    maps: tuple[str, ...]
    stored: mi.Float
    """The scene's own maps, which supply all that is not solved."""
    texels: mi.UInt32
    """0, 1, 2, and so on."""
    width: int

    @classmethod
    def of(cls, maps: tuple[str, ...], stored: mi.Float, count: int) -> "MapParameters":
        return cls(maps, stored, upload(np.arange(count)), len(stored) // count)

    def without(self, name: str) -> "MapParameters":
        return replace(self, maps=tuple(own for own in self.maps if own != name))

    def blank(self) -> mi.Float:
        return blank(len(self.texels), self.width)

    def channels(self, maps: mi.Float) -> Vector:
        return columns(maps, self.width, self.texels)

    def table(self, maps: mi.Float) -> Array:
        """On the host, with a row for each texel."""
        return np.array(maps).reshape(-1, self.width)

    @property
    def kinds(self) -> list[MapKind]:
        """Each unknown's kind of map."""
        return [KINDS[name] for name in self.maps for _ in range(KINDS[name].count)]

    @property
    def parts(self) -> dict[str, slice]:
        """Which of the unknowns belong to each map."""
        parts, start = {}, 0
        for name in self.maps:
            parts[name] = slice(start, start := start + KINDS[name].count)
        return parts

    def start(self) -> Vector:
        return self.from_maps(self.stored)

    def expectation(
        self, metal: mi.Float | float, color: Sequence[mi.Float | float] = (METAL_ALBEDO,) * 3
    ) -> tuple[Vector, Vector]:
        """Before any photo: the likeliest values, and one over their variance.

        `metal` is 1 where the first estimate has voted for it, and 0 elsewhere. `color` is the
        metal's.
        """
        anchor, firmness = self.start(), [mi.Float(kind.spread**-2) for kind in self.kinds]
        if part := self.parts.get("albedo"):
            anchor[part] = [dr.lerp(*pair, metal) for pair in zip(anchor[part], color, strict=True)]
            firmness[part] = [dr.lerp(own, METAL_SPREAD**-2, metal) for own in firmness[part]]
        return anchor, firmness

    def from_maps(self, maps: mi.Float) -> Vector:
        dr.eval(values := self.clipped(self.from_texel(self.channels(maps))))
        return values

    def clipped(self, values: Vector) -> Vector:
        return [dr.clip(x, kind.low, kind.high) for x, kind in zip(values, self.kinds, strict=True)]

    def from_texel(self, texel: Vector) -> Vector:
        values: Vector = []
        for name in self.maps:
            own = texel[CHANNELS[name]]
            values += list(_direction(own))[:2] if name == "normal" else own
        return values

    def to_texel(self, values: Vector, texel: Vector) -> Vector:
        """`texel`, with its solved channels replaced."""
        texel = list(texel)
        for name, part in self.parts.items():
            own = values[part]
            if name == "normal":
                x, y = own
                z = dr.sqrt(dr.maximum(1 - x * x - y * y, _LEAST_Z**2))
                own = list(dr.normalize(mi.Vector3f(x, y, z)) / 2 + 0.5)
            elif name == "metallic":
                own = [dr.select(_may_be_metal(texel, own[0]), own[0], 0)]
            texel[CHANNELS[name]] = own
        return texel

    def to_maps(self, values: Vector) -> mi.Float:
        return self.packed(self.to_texel(values, self.channels(self.stored)))

    def packed(self, texel: Vector) -> mi.Float:
        maps = dr.empty(mi.Float, dr.width(self.stored))
        dr.scatter(maps, mi.ArrayXf(texel), self.texels)
        return maps

    def chain(self, derivative: Vector, texel: Vector) -> Vector:
        """From a derivative by a texel's channels to that by its unknowns."""
        found: Vector = []
        for name in self.maps:
            own = derivative[CHANNELS[name]]
            if name == "normal":
                x, y, z = _direction(texel[CHANNELS[name]])
                fall = own[2] / dr.maximum(z, _LEAST_Z)
                own = [(own[0] - fall * x) / 2, (own[1] - fall * y) / 2]
            elif name == "metallic":
                own = [dr.select(_may_be_metal(texel, *texel[CHANNELS[name]]), own[0], 0)]
            found += own
        return found

    def chain_maps(self, gradient: mi.Float, maps: mi.Float) -> Vector:
        """From a gradient by the stored maps to that by every texel's unknowns."""
        return self.chain(self.channels(gradient), self.channels(maps))

    def by_channel(self, gradient: Array) -> Array:
        """From a column for each unknown to one for each of `GRADIENT_CHANNELS`."""
        found = {name: gradient[:, part] for name, part in self.parts.items()}
        blank = np.zeros((len(gradient), 2), gradient.dtype)
        sums = [found.get(name, blank).sum(axis=1) for name in ("albedo", "roughness")]
        return np.column_stack([*sums, found.get("normal", blank)])


def _may_be_metal(texel: Vector, metallic: mi.Float) -> mi.Bool:
    return (dr.max(mi.Color3f(texel[CHANNELS["albedo"]])) > DARKEST_PAINT) | (metallic > BARE_METAL)


def _direction(stored: Vector) -> mi.Vector3f:
    vector = 2 * mi.Vector3f(*stored) - 1
    return vector * dr.rsqrt(dr.maximum(dr.squared_norm(vector), 1e-12))

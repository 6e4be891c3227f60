"""Random numbers, and what the light sampling techniques have in common."""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from ..common.errors import LaunchCutShort
from ..optics.stokes import Stokes

_KOROBOV = 17797
UNCHECKED = {dr.JitBackend.Metal}
"""Where Dr.Jit does not notice that a launch has been ended."""


@dataclass
class Sampling:
    """How many paths each pixel gets, and from which random stream."""

    count: int
    opaque_count: mi.UInt32
    """The count, hidden from the compiler so that all counts share a kernel."""
    seed: mi.UInt32
    unfinished: mi.Int32 | None = None
    """1 from when a launch's first path is done until its last is."""

    @classmethod
    def of(cls, count: int, seed: int) -> "Sampling":
        unfinished = dr.opaque(mi.Int32, 0) if dr.backend_v(mi.Float) in UNCHECKED else None
        numbers = (dr.opaque(mi.UInt32, number) for number in (count, seed % 2**32))
        return cls(count, next(numbers), next(numbers), unfinished)

    def sign_off(self, pixel: mi.UInt32) -> None:
        """The last thing that each lane does."""
        if self.unfinished is not None:
            lane, last = (
                dr.arange(mi.UInt32, dr.width(pixel)),
                mi.UInt32(dr.opaque_width(pixel)) - 1,
            )
            change = mi.Int32(lane == 0) - mi.Int32(lane == last)
            dr.scatter_add(self.unfinished, change, mi.UInt32(0), change != 0)

    def check(self) -> None:
        if self.unfinished is not None and self.unfinished[0]:
            raise LaunchCutShort("The system has cut the GPU's work short. Set Device to CPU.")


@dataclass
class Random:
    """PCG32, as plain numbers so that a checkpoint can hold it.

    Lanes that share a stream and differ in rank are the points of a randomly shifted lattice
    (Hickernell et al. 2000). Each is random, and together they cover every dimension evenly.
    """

    state: mi.UInt64
    increment: mi.UInt64
    offset: mi.UInt32
    """The lattice point's next coordinate, in 32 bits."""

    @classmethod
    def seeded(cls, seed: mi.UInt32, stream: mi.UInt32, rank: mi.UInt32 = 0) -> "Random":
        state, sequence = mi.sample_tea_32(seed, stream)
        state, sequence = mi.UInt64(state), mi.UInt64(sequence)
        return cls((state << 32) | sequence, (sequence << 1) | 1, _radical_inverse(mi.UInt32(rank)))

    def one(self) -> mi.Float:
        generator = mi.PCG32()
        generator.state, generator.inc = self.state, self.increment
        bits = generator.next_uint32() + self.offset
        self.state, self.offset = generator.state, self.offset * _KOROBOV
        return mi.Float(bits >> 8) * 2**-24

    def two(self) -> mi.Point2f:
        return mi.Point2f(self.one(), self.one())


@dataclass
class EmitterSample:
    """A point on a light, before its shadow ray."""

    direction: mi.Vector3f
    distance: mi.Float
    light: Stokes
    """Radiance over the density of this choice."""
    pdf: mi.Float | None
    """Over solid angle, for MIS. None if sampling the BSDF can never find this light."""
    source: mi.UInt32
    """The lamp's row, or the triangle."""


def _radical_inverse(bits: mi.UInt32) -> mi.UInt32:
    for shift in (1, 2, 4, 8, 16):
        low = (2**32 - 1) // (2**shift + 1)
        bits = ((bits & low) << shift) | ((bits >> shift) & low)
    return bits


def power_heuristic(pdf: mi.Float, other: mi.Float) -> mi.Float:
    return dr.select(pdf > 0, dr.rcp(1 + dr.square(other / pdf)), 0)


def finite(value: mi.ArrayXf) -> mi.ArrayXf:
    """One NaN would spread through every map."""
    return dr.select(dr.isfinite(value), value, 0)

"""What a smooth boundary between two media does to polarized light."""

from dataclasses import dataclass
from typing import TypeAlias

import drjit as dr
import mitsuba as mi
import numpy as np

from .stokes import Stokes

Value: TypeAlias = mi.Float | mi.Color3f


@dataclass
class Fresnel:
    """The Mueller matrix of a boundary, with the s axis at 0 degrees on both sides.

    | mean      split                     |
    | split     mean                      |
    |                   direct   -retarded |
    |                   retarded  direct   |
    """

    mean: Value
    split: Value
    direct: Value
    retarded: Value

    def __call__(self, light: Stokes) -> Stokes:
        total, straight, diagonal, *rest = light
        linear = [
            total * self.mean + straight * self.split,
            total * self.split + straight * self.mean,
        ]
        if not rest:
            return [*linear, diagonal * self.direct]
        (circular,) = rest
        return [
            *linear,
            diagonal * self.direct - circular * self.retarded,
            diagonal * self.retarded + circular * self.direct,
        ]

    def __add__(self, other: "Fresnel") -> "Fresnel":
        return Fresnel(
            self.mean + other.mean,
            self.split + other.split,
            self.direct + other.direct,
            self.retarded + other.retarded,
        )

    def __mul__(self, factor: Value) -> "Fresnel":
        return Fresnel(
            self.mean * factor, self.split * factor, self.direct * factor, self.retarded * factor
        )

    def transposed(self) -> "Fresnel":
        return Fresnel(self.mean, self.split, self.direct, -self.retarded)

    def transmitted(self) -> "Fresnel":
        """What a clear boundary with this reflection lets through."""
        mean = 1 - self.mean
        return Fresnel(mean, -self.split, dr.safe_sqrt(mean**2 - self.split**2), mi.Float(0))


def dielectric(cosine: mi.Float, ior: mi.Float) -> Fresnel:
    """Reflection where the relative index is `ior`, total internal reflection included."""
    square = ior * ior - 1 + cosine * cosine
    return _reflection(cosine, dr.safe_sqrt(square), dr.safe_sqrt(-square))


def conductor(cosine: mi.Float, color: mi.Color3f) -> Fresnel:
    """Reflection off the metal that has `color` at normal incidence."""
    n, k = metal_index(color)
    square = n * n - k * k - 1 + cosine * cosine
    modulus = dr.sqrt(square * square + 4 * dr.square(n * k))
    real = dr.sqrt((modulus + square) / 2)
    return _reflection(mi.Color3f(cosine), real, n * k / real)


def metal_index(color: mi.Color3f) -> tuple[mi.Color3f, mi.Color3f]:
    """The complex index n + ik, by Gulbrandsen's mapping (2014) with the colour as edge tint."""
    r = dr.clip(color, 1e-3, 0.999)
    n = r * (1 - r) / (1 + r) + dr.square(1 + dr.sqrt(r))
    return n, dr.sqrt((r * dr.square(n + 1) - dr.square(n - 1)) / (1 - r))


def _reflection(cosine: Value, real: Value, imaginary: Value) -> Fresnel:
    """Fresnel's equations, from the two parts of sqrt(index² - sin²)."""
    sine2, modulus = 1 - cosine * cosine, real * real + imaginary * imaginary
    even, odd = modulus + cosine * cosine, 2 * real * cosine
    s = (even - odd) / dr.maximum(even + odd, 1e-20)
    along, across = modulus * cosine * cosine, sine2 * sine2
    unit = s / dr.maximum(along + across + odd * sine2, 1e-20)
    return Fresnel(
        mean=unit * (along + across),
        split=unit * odd * sine2,
        direct=unit * (across - along),
        retarded=unit * 2 * imaginary * sine2 * cosine,
    )


def refraction(cosine: mi.Float, ior: mi.Float) -> tuple[mi.Float, mi.Float]:
    """The share of unpolarized light that crosses into or out of a denser medium.

    Also its degree of polarization over sin², which stays smooth at normal incidence.
    """
    sine2 = 1 - cosine * cosine
    inner = dr.sqrt(ior * ior - sine2)
    s = 4 * cosine * inner / dr.square(cosine + inner)
    bend = dr.square((inner - cosine) / ior)
    p = s / (1 - bend * sine2)
    return (s + p) / 2, bend / (2 - bend * sine2)


def _fit_mean_reflectance() -> list[float]:
    amplitude = np.linspace(0, 0.6, 61)[:, None]
    ior, cosine = (1 + amplitude) / (1 - amplitude), (np.arange(500) + 0.5) / 500
    inner = np.sqrt(ior**2 - 1 + cosine**2)
    both = sum(((a - inner) / (a + inner)) ** 2 for a in (cosine, ior**2 * cosine))
    mean = np.mean(both * cosine, axis=1)
    return [float(c) for c in np.linalg.lstsq(amplitude ** np.arange(1, 6), mean, rcond=None)[0]]


_MEAN_REFLECTANCE = _fit_mean_reflectance()


def mean_reflectance(ior: mi.Float) -> mi.Float:
    """The cosine-weighted mean of a dielectric's reflectance, for indices from 1 to 4."""
    amplitude, total = (ior - 1) / (ior + 1), 0.0
    for coefficient in reversed(_MEAN_REFLECTANCE):
        total = (total + coefficient) * amplitude
    return total


def with_specular_level(ior: mi.Float, level: mi.Float) -> mi.Float:
    """The index whose reflectance at normal incidence is 2 x `level` times that of `ior`."""
    amplitude = dr.minimum(dr.abs(ior - 1) / (ior + 1) * dr.safe_sqrt(2 * level), 0.6)
    return (1 + amplitude) / (1 - amplitude)

"""Lens distortion, in the terms of OpenCV and COLMAP."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

_ROUNDS = 6


@dataclass(frozen=True)
class Lens:
    """A point at radius r moves outward by (1 + k1 r² + ... + k4 r⁸) / (1 + d1 r² + ... + d3 r⁶).

    Points are on the plane at unit distance, with y down. For a fisheye, r is the angle instead.
    """

    radial: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0)
    divisor: tuple[float, ...] = (0.0, 0.0, 0.0)
    tangential: tuple[float, ...] = (0.0, 0.0)
    fisheye: bool = False

    @property
    def numbers(self) -> tuple[float, ...]:
        return (*self.radial, *self.divisor, *self.tangential, float(self.fisheye))


def undistorted(x: Any, y: Any, numbers: Sequence[Any], tan: Callable[[Any], Any]) -> Any:
    """Where the light that lands on (x, y) crossed the plane at unit distance, with y up.

    Plain arithmetic on a lens's `numbers`, so that it serves NumPy's arrays and Dr.Jit's.
    """
    *coefficients, p1, p2, fisheye = numbers
    u, v = x, y
    for _ in range(_ROUNDS):  # Newton's method along the radius.
        square = u * u + v * v
        above, rising = _series(square, coefficients[:4])
        below, falling = _series(square, coefficients[4:])
        gain = above / below
        slope = gain + 2 * (rising - gain * falling) / below
        off_x = u * gain - 2 * p1 * u * v + p2 * (square + 2 * u * u) - x
        off_y = v * gain + 2 * p2 * u * v - p1 * (square + 2 * v * v) - y
        outward = (off_x * u + off_y * v) / (square + 1e-12) * (1 / slope - 1 / gain)
        u, v = u - off_x / gain - outward * u, v - off_y / gain - outward * v
    angle = (u * u + v * v + 1e-12) ** 0.5 * fisheye + 1e-4
    stretch = tan(angle) / angle
    return u * stretch, v * stretch


def _series(square: Any, coefficients: Sequence[Any]) -> tuple[Any, Any]:
    """1 + the sum of each coefficient times its power of `square`, and `square` times its slope."""
    value, slope, power = 1, 0, 1
    for order, coefficient in enumerate(coefficients, 1):
        power = power * square
        value, slope = value + coefficient * power, slope + order * coefficient * power
    return value, slope

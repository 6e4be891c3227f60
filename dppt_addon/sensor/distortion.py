"""Lens distortion, in the terms of OpenCV and COLMAP."""

from collections.abc import Callable, Sequence
from typing import Any

_ROUNDS = 6


def distorted(x: Any, y: Any, numbers: Sequence[Any], atan: Callable[[Any], Any]) -> Any:
    """Where the light lands that crossed the plane at unit distance at (x, y), with y up.

    Plain arithmetic on a lens's `numbers`, so that it serves NumPy's arrays and Dr.Jit's.
    """
    return _bent(*_stretched(x, y, numbers[-1], atan), numbers)[:2]


def undistorted(x: Any, y: Any, numbers: Sequence[Any], tan: Callable[[Any], Any]) -> Any:
    """The inverse, by Newton's method along the radius."""
    u, v = x, y
    for _ in range(_ROUNDS):
        bent_x, bent_y, gain, slope = _bent(u, v, numbers)
        off_x, off_y = bent_x - x, bent_y - y
        outward = (off_x * u + off_y * v) / (u * u + v * v + 1e-12) * (1 / slope - 1 / gain)
        u, v = u - off_x / gain - outward * u, v - off_y / gain - outward * v
    return _stretched(u, v, numbers[-1], tan)


def _bent(u: Any, v: Any, numbers: Sequence[Any]) -> tuple[Any, Any, Any, Any]:
    """Also the magnification around the centre, and along the radius."""
    *coefficients, p1, p2, _ = numbers
    square = u * u + v * v
    above, rising = _series(square, coefficients[:4])
    below, falling = _series(square, coefficients[4:])
    gain = above / below
    x = u * gain - 2 * p1 * u * v + p2 * (square + 2 * u * u)
    y = v * gain + 2 * p2 * u * v - p1 * (square + 2 * v * v)
    return x, y, gain, gain + 2 * (rising - gain * falling) / below


def _stretched(u: Any, v: Any, fisheye: Any, function: Callable[[Any], Any]) -> tuple[Any, Any]:
    radius = (u * u + v * v + 1e-12) ** 0.5 * fisheye + 1e-4
    return u * function(radius) / radius, v * function(radius) / radius


def _series(square: Any, coefficients: Sequence[Any]) -> tuple[Any, Any]:
    """1 + the sum of each coefficient times its power of `square`, and `square` times its slope."""
    value, slope, power = 1, 0, 1
    for order, coefficient in enumerate(coefficients, 1):
        power = power * square
        value, slope = value + coefficient * power, slope + order * coefficient * power
    return value, slope

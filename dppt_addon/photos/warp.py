"""A DNG's lens correction, WarpRectilinear, which its JPEG and any developed copy have had."""

import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..model.scene import Array, Camera, Lens
from ..sensor.distortion import distorted
from .tags import OPCODES, exif_of

_WARP_RECTILINEAR, _ROWS = 1, 128


@dataclass(frozen=True)
class Warp:
    """From the corrected image to the stored one, with the farthest corner at a radius of 1."""

    scale: float
    lens: Lens
    centre: tuple[float, float]
    """As shares of the width and height."""

    @classmethod
    def of(cls, path: Path) -> "Warp | None":
        """Of the middle plane, which is green."""
        data, at = exif_of(path).get(OPCODES, b""), 4
        with suppress(struct.error, ZeroDivisionError, TypeError):  # The list has ended.
            while (opcode := struct.unpack_from(">4I", data, at))[0] != _WARP_RECTILINEAR:
                at += 16 + opcode[3]
            (planes,) = struct.unpack_from(">I", data, at + 16)
            scale, *rest = struct.unpack_from(">6d", data, at + 20 + 48 * (planes // 2))
            k1, k2, k3, p1, p2 = (number / scale for number in rest)
            x, y = struct.unpack_from(">2d", data, at + 20 + 48 * planes)
            return cls(scale, Lens((k1, k2, k3, 0), tangential=(p1, p2)), (x, y))
        return None

    def is_in(self, camera: Camera) -> bool:
        """Whether the camera was reconstructed from uncorrected photos, and has this distortion."""
        _, x, _, y = camera.frame(*camera.image_size or camera.resolution)
        own = np.hypot(*distorted(x, y, (camera.lens or Lens()).numbers, np.arctan)) / np.hypot(
            x, y
        )
        return bool(abs(own - 1 - sum(self.lens.radial)) < abs(own - 1))

    def corrected(self, pixels: Array, clipped: Array) -> tuple[Array, Array]:
        """What lies outside the stored image is black and clipped, which says nothing."""
        height, width, _ = pixels.shape
        x0, y0 = np.multiply(self.centre, (width - 1, height - 1)).tolist()
        reach = np.hypot(max(x0, width - 1 - x0), max(y0, height - 1 - y0))
        values, unknown = np.empty(pixels.shape, np.float32), np.empty_like(clipped)
        for top in range(0, height, _ROWS):
            y, x = np.mgrid[top : min(top + _ROWS, height), :width]
            u, v = distorted((x - x0) / reach, (y0 - y) / reach, self.lens.numbers, np.arctan)
            x, y = x0 + self.scale * reach * u, y0 - self.scale * reach * v
            outside = ((x < -0.5) | (x > width - 0.5) | (y < -0.5) | (y > height - 0.5))[..., None]
            i, j = y.astype(int).clip(0, height - 2), x.astype(int).clip(0, width - 2)
            down, across = (y - i).clip(0, 1)[..., None], (x - j).clip(0, 1)[..., None]
            rows = [pixels[k, j] * (1 - across) + pixels[k, j + 1] * across for k in (i, i + 1)]
            values[top : top + _ROWS] = (rows[0] * (1 - down) + rows[1] * down) * ~outside
            unknown[top : top + _ROWS] = outside | clipped[i, j] | clipped[i + 1, j + 1]
        return values, unknown

"""From a file's stored numbers to linear Rec. 709, by its transfer curve and primaries."""

import math
import tempfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from ..common.color import from_srgb
from ..common.errors import InputError
from ..model.scene import Array
from ..model.shots import Shot
from .files import Header

NEARLY_WHITE = 0.99
"""Of an integer file's range. Compression and sharpening leave clipped pixels a little short."""
LEAST_PLATEAU = 16
"""A float file is clipped if this many values sit exactly on its maximum."""
_REC_709 = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, 0.3127, 0.3290)
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
_RAMP = np.linspace(0, 1, 2**14 + 1, dtype=np.float32)
Curve = Callable[[Array], Array]


def decoded(stored: Array, header: Header, shot: Shot) -> tuple[Array, Array]:
    """The values, and which of them are clipped."""
    curve, matrix = _encoding(stored, header, shot)
    if stored.dtype.kind == "f":
        values, clipped = curve(stored.astype(np.float32)), plateau(stored)
    else:
        top = np.iinfo(stored.dtype).max
        if top > 2**16:
            raise InputError(f'"{shot.photo}" holds 32-bit integers. Save it as 16-bit or float.')
        table = curve(np.arange(top + 1, dtype=np.float32) / top).astype(np.float32)
        values, clipped = table.take(stored, mode="clip"), stored >= math.ceil(NEARLY_WHITE * top)
    if stored.shape[2] == 1 or np.allclose(matrix, np.eye(3), atol=2e-3):
        return values, clipped
    return values @ matrix.T.astype(np.float32), clipped.any(axis=2, keepdims=True)


def plateau(values: Array) -> Array:
    peak = np.max(values, where=np.isfinite(values), initial=0)
    found = values == peak
    return np.asarray(found & (peak > 0 and LEAST_PLATEAU <= found.sum() < found.size / 2))


def _encoding(stored: Array, header: Header, shot: Shot) -> tuple[Curve, Array]:
    if shot.curve != "auto":
        return from_srgb if shot.curve == "srgb" else np.asarray, np.eye(3)
    if header.profile and (found := _profile(header.profile)):
        return found
    if (
        header.profile
        and stored.shape[2] == 3
        and b"sRGB" not in header.profile.replace(b"\0", b"")
    ):
        raise InputError(
            f'"{shot.photo}" has a colour profile that is no curve and matrix. Save it as sRGB, '
            "Adobe RGB, Display P3 or ProPhoto, or set the transfer curve yourself."
        )
    matrix = np.linalg.solve(_to_xyz(_REC_709), _to_xyz(header.primaries or _REC_709))
    if stored.dtype.kind == "f":
        return np.asarray, matrix
    return (lambda encoded: encoded**header.gamma) if header.gamma else from_srgb, matrix


@lru_cache
def _profile(profile: bytes) -> tuple[Curve, Array] | None:
    """OpenColorIO reads an ICC profile, and is asked about a grey ramp and the primaries."""
    probes = np.vstack([np.eye(3, dtype=np.float32), np.outer(_RAMP, np.ones(3, np.float32))])
    with tempfile.TemporaryDirectory(prefix="dppt-") as folder:
        path = Path(folder, "profile.icc")
        path.write_bytes(profile)
        image = oiio.ImageBufAlgo.ociofiletransform(
            oiio.ImageBuf(probes[None]), str(path), unpremult=False, inverse=True
        )
    if image.geterror():
        return None
    xyz = image.get_pixels()[0]
    ramp, matrix = xyz[3:, 1], np.linalg.solve(_to_xyz(_REC_709), xyz[:3].T)
    if np.allclose(ramp, _RAMP, atol=1e-3):
        return np.asarray, matrix
    return lambda encoded: np.interp(encoded, _RAMP, ramp).astype(np.float32), matrix


def _to_xyz(primaries: tuple[float, ...]) -> Array:
    """With the white adapted to D65."""
    x, y = np.reshape((*primaries, *_REC_709[6:]), (5, 2)).T
    columns = np.stack([x, y, 1 - x - y])
    white, d65 = (columns[:, 3:] / y[3:]).T
    adaptation = np.linalg.solve(
        _BRADFORD, _BRADFORD * (_BRADFORD @ d65 / (_BRADFORD @ white))[:, None]
    )
    return np.asarray(adaptation @ (columns[:, :3] * np.linalg.solve(columns[:, :3], white)))

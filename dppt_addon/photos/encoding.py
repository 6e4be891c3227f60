"""From a file's stored numbers to linear Rec. 709, by its transfer curve and primaries."""

import io
import math
import tempfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import OpenImageIO as oiio
from PIL import Image, ImageCms

from ..common.color import from_srgb
from ..common.errors import InputError
from ..model.scene import Array
from ..model.shots import Shot
from .header import Header

NEARLY_WHITE = 0.99
"""Of an integer file's range. Compression and sharpening leave clipped pixels a little short."""
LEAST_PLATEAU = 16
"""A file is clipped if this many of its highest values are the same."""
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
        values, clipped = curve(stored.astype(np.float32)), stored >= clipping_level(stored)
    else:
        top = np.iinfo(stored.dtype).max
        if top > 2**16:
            raise InputError(f'"{shot.photo}" holds 32-bit integers. Save it as 16-bit or float.')
        table = curve(np.arange(top + 1, dtype=np.float32) / top).astype(np.float32)
        values, clipped = table.take(stored, mode="clip"), stored >= math.ceil(NEARLY_WHITE * top)
    if stored.shape[2] == 1 or np.allclose(matrix, np.eye(3), atol=2e-3):
        return values, clipped
    return values @ matrix.T.astype(np.float32), clipped.any(axis=2, keepdims=True)


def clipping_level(values: Array) -> float:
    """Of a plateau that has only a few hot pixels above it. Infinite if there is none."""
    some = values.flat[:: values.size // 100_000 | 1]
    highest = values[values >= np.quantile(np.where(np.isfinite(some), some, 0), 0.99)]
    levels, counts = np.unique(highest[np.isfinite(highest)], return_counts=True)
    above = counts.sum() - np.cumsum(counts)
    plateaus = (counts >= LEAST_PLATEAU) & (counts > 4 * above) & (counts < 0.6 * values.size)
    return float(min(levels[plateaus & (levels > 0)], default=math.inf))


def _encoding(stored: Array, header: Header, shot: Shot) -> tuple[Curve, Array]:
    if shot.curve != "auto":
        return from_srgb if shot.curve == "srgb" else np.asarray, np.eye(3)
    way_out = (
        "Save it as sRGB, Adobe RGB, Display P3 or ProPhoto, or set the transfer curve yourself."
    )
    if header.space not in ("", "data", "unknown"):
        if found := _named(header.space):
            return found
        raise InputError(f'"{shot.photo}" is in the colour space {header.space}. {way_out}')
    if header.profile and (found := _profile(header.profile)):
        return found
    if (
        header.profile
        and stored.shape[2] == 3
        and b"sRGB" not in header.profile.replace(b"\0", b"")
    ):
        raise InputError(
            f'"{shot.photo}" has a colour profile that is no curve and matrix. {way_out}'
        )
    matrix = np.linalg.solve(_to_xyz(_REC_709), _to_xyz(header.primaries or _REC_709))
    if stored.dtype.kind == "f":
        return np.asarray, matrix
    return (lambda encoded: encoded**header.gamma) if header.gamma else from_srgb, matrix


@lru_cache
def _named(space: str) -> tuple[Curve, Array] | None:
    """OpenColorIO's own configuration has each curve and each gamut, though not each pair."""
    curve, _, gamut = space.removesuffix("_scene").removesuffix("_display").partition("_")
    names = "srgb_texture" if curve == "srgb" else f"{curve}_rec709", f"lin_{gamut}"
    ramp, primaries = (
        oiio.ImageBufAlgo.colorconvert(
            _probes(), name, "lin_rec709", False, "", "", "ocio://default"
        )
        for name in names
    )
    if ramp.geterror() + primaries.geterror():
        return None
    return _curve(ramp.get_pixels()[0, 3:, 1]), primaries.get_pixels()[0, :3].T


@lru_cache
def _profile(profile: bytes) -> tuple[Curve, Array] | None:
    """OpenColorIO reads an ICC profile, and is asked about a grey ramp and the primaries."""
    if profile[16:20] == b"GRAY":
        return _grey_profile(profile)
    with tempfile.TemporaryDirectory(prefix="dppt-") as folder:
        path = Path(folder, "profile.icc")
        path.write_bytes(profile)
        image = oiio.ImageBufAlgo.ociofiletransform(
            _probes(), str(path), unpremult=False, inverse=True
        )
    if image.geterror():
        return None
    xyz = image.get_pixels()[0]
    return _curve(xyz[3:, 1]), np.linalg.solve(_to_xyz(_REC_709), xyz[:3].T)


def _grey_profile(profile: bytes) -> tuple[Curve, Array] | None:
    """Little CMS gives 8 bits of CIE lightness, so the curve is read off where they step."""
    greys = Image.fromarray(np.arange(2**16, dtype=np.uint16)[None])
    try:
        lab = ImageCms.profileToProfile(
            greys,
            io.BytesIO(profile),
            ImageCms.createProfile("LAB"),
            outputMode="LAB",
            flags=ImageCms.Flags.NOOPTIMIZE,
        )
    except ImageCms.PyCMSError:
        return None
    codes = np.array(lab)[0, :, 0]
    steps = np.flatnonzero(np.diff(codes))
    lightness = (codes[steps] / 2 + codes[steps + 1] / 2) / 2.55
    luminance = np.where(lightness > 8, ((lightness + 16) / 116) ** 3, lightness / 903.3)
    return _curve(np.interp(_RAMP, [0, *(steps + 0.5) / 65535, 1], [0, *luminance, 1])), np.eye(3)


def _probes() -> oiio.ImageBuf:
    """The three primaries, then a grey ramp."""
    return oiio.ImageBuf(
        np.vstack([np.eye(3), np.outer(_RAMP, np.ones(3))]).astype(np.float32)[None]
    )


def _curve(ramp: Array) -> Curve:
    if np.allclose(ramp, _RAMP, atol=1e-3):
        return np.asarray
    return lambda encoded: np.interp(encoded, _RAMP, ramp).astype(np.float32)


def _to_xyz(primaries: tuple[float, ...]) -> Array:
    """With the white adapted to D65."""
    x, y = np.reshape((*primaries, *_REC_709[6:]), (5, 2)).T
    columns = np.stack([x, y, 1 - x - y])
    white, d65 = (columns[:, 3:] / y[3:]).T
    adaptation = np.linalg.solve(
        _BRADFORD, _BRADFORD * (_BRADFORD @ d65 / (_BRADFORD @ white))[:, None]
    )
    return np.asarray(adaptation @ (columns[:, :3] * np.linalg.solve(columns[:, :3], white)))

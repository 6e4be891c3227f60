"""Reading and writing image files, through OpenImageIO."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from ..common.atomic import replacing
from ..common.errors import InputError
from ..model.scene import Array

MOST_PIXELS, LONGEST_SIDE = 2**28, 2**15

oiio.attribute("imageinput:strict", 1)


@dataclass(frozen=True, eq=False)
class Header:
    """What a file says about itself. An unknown number is 0."""

    size: tuple[int, int]
    """Width and height, as stored."""
    orientation: int = 1
    """EXIF's."""
    seconds: float = 0.0
    f_number: float = 0.0
    iso: float = 0.0
    flash: bool = False
    balance: tuple[float, ...] = ()
    """A RAW file's white balance as shot, with green at 1."""
    profile: bytes = b""
    gamma: float = 0.0
    primaries: tuple[float, ...] = ()
    """The x and y of red, green, blue and white."""
    halved: tuple[bool, bool] = (False, False)
    """Whether the chroma has half the resolution, across and down."""


def read_header(path: Path) -> Header:
    with _opened(path) as file:
        spec = file.spec()
    profile, space = spec.getattribute("ICCProfile"), spec.get_string_attribute("oiio:ColorSpace")
    subsampling = spec.get_string_attribute("jpeg:subsampling")
    return Header(
        size=(spec.width, spec.height),
        orientation=spec.get_int_attribute("Orientation", 1),
        seconds=spec.get_float_attribute("ExposureTime"),
        f_number=spec.get_float_attribute("FNumber"),
        iso=spec.get_int_attribute("Exif:PhotographicSensitivity")
        or spec.get_int_attribute("Exif:ISOSpeedRatings"),
        flash=bool(spec.get_int_attribute("Exif:Flash") & 1),
        profile=b"" if profile is None else np.asarray(profile, np.uint8).tobytes(),
        gamma=spec.get_float_attribute("oiio:Gamma", float(space.startswith("lin"))),
        primaries=tuple(spec.getattribute("chromaticities") or ()),
        halved=(subsampling in ("4:2:2", "4:2:0"), subsampling == "4:2:0"),
    )


def read_image(path: Path) -> tuple[Array, Array | None]:
    """The colours, (height, width, 1 or 3), and the alpha if any, all as they are stored."""
    with _opened(path) as file:
        spec = file.spec()
        pixels = file.read_image(0, 0, 0, 4, oiio.FLOAT if spec.channelformats else oiio.UNKNOWN)
        if pixels is None or file.has_error:
            reason = file.geterror().strip().rpartition("\n")[2]
            raise InputError(f'"{path}" is damaged or cut short ({reason}). Copy it again.')
        pixels = np.atleast_3d(pixels)
        alpha = spec.alpha_channel if 0 < spec.alpha_channel < 4 else None
        return pixels[..., : 3 if spec.nchannels >= 3 else 1], alpha and pixels[..., alpha]


def write_image(path: Path, pixels: Array) -> None:
    """In the format of the suffix. An older file is replaced only by a complete one."""
    pixels = np.ascontiguousarray(np.atleast_3d(pixels))
    height, width, channels = pixels.shape
    kind = {"float16": "half", "float32": "float"}.get(pixels.dtype.name, pixels.dtype.name)
    spec = oiio.ImageSpec(width, height, channels, kind)
    with replacing(path) as partial:
        file = oiio.ImageOutput.create(str(partial))
        written = file.open(str(partial), spec) and file.write_image(pixels) and file.close()
        if not (written and _is_whole(partial)):
            raise OSError(f'Cannot write "{path}"')


def _is_whole(path: Path) -> bool:
    """On a full disk, OpenImageIO can cut a file short and report success."""
    with suppress(InputError), _opened(path) as file:
        return file.read_scanline(file.spec().height - 1, 0) is not None and not file.has_error
    return False


def upright(pixels: Array, orientation: int) -> Array:
    """As an EXIF orientation says that they are to be shown."""
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return pixels[::down, ::across]


def resized(pixels: Array, shape: tuple[int, ...]) -> Array:
    """To a height and width, by the nearest pixel."""
    for axis, (new, old) in enumerate(zip(shape[:2], pixels.shape, strict=False)):
        if new != old:
            pixels = pixels.take(((np.arange(new) + 0.5) * old / new).astype(int), axis)
    return pixels


def interpolated(pixels: Array, shape: tuple[int, ...]) -> Array:
    """To a height and width, smoothly."""
    if pixels.shape[:2] == shape[:2]:
        return pixels
    source = oiio.ImageBuf(np.ascontiguousarray(pixels, np.float32))
    region = oiio.ROI(0, shape[1], 0, shape[0], 0, 1, 0, pixels.shape[2])
    return np.asarray(oiio.ImageBufAlgo.resize(source, "triangle", roi=region).get_pixels())


@contextmanager
def _opened(path: Path) -> Iterator[oiio.ImageInput]:
    hints = oiio.ImageSpec()
    hints.attribute("oiio:UnassociatedAlpha", 1)
    file = oiio.ImageInput.open(str(path), hints)
    if file is None:
        oiio.geterror()
        raise InputError(
            f'"{path}" is not an image that can be read. Use camera RAW, EXR, PNG, JPEG or TIFF.'
        )
    try:
        check_size((file.spec().width, file.spec().height), f'"{path}"')
        yield file
    finally:
        file.close()


def check_size(size: tuple[int, int], what: str) -> None:
    if math.prod(size) > MOST_PIXELS or max(size) > LONGEST_SIDE:
        raise InputError(
            f"{what} has {size[0]} x {size[1]} pixels. The limit is {MOST_PIXELS // 10**6} "
            f"megapixels, and {LONGEST_SIDE} a side. Scale it down."
        )

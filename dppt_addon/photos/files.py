"""Reading and writing image files, through OpenImageIO."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

from ..model.errors import InputError
from ..model.scene import Array

oiio.attribute("imageinput:strict", 1)


def image_size(path: Path) -> tuple[int, int]:
    """Width and height, as the image is meant to be shown."""
    with _opened(path) as file:
        spec = file.spec()
        turned = spec.get_int_attribute("Orientation", 1) > 4
        return (spec.height, spec.width) if turned else (spec.width, spec.height)


def read_image(path: Path) -> tuple[Array, Array | None]:
    """The colours, (height, width, 1 or 3), and the alpha if any: upright, in the stored type."""
    with _opened(path) as file:
        spec = file.spec()
        pixels = file.read_image(oiio.UNKNOWN if not spec.channelformats else oiio.FLOAT)
        if pixels is None or file.has_error:
            raise InputError(
                f'"{path}" is damaged or cut short ({file.geterror()}). Copy it again.'
            )
        pixels = _upright(np.atleast_3d(pixels), spec.get_int_attribute("Orientation", 1))
        alpha = spec.alpha_channel if spec.alpha_channel > 0 else None
        return pixels[..., : 3 if spec.nchannels >= 3 else 1], alpha and pixels[..., alpha]


def write_image(path: Path, pixels: Array) -> None:
    """In the format of the suffix. An older file is replaced only by a complete one."""
    pixels = np.ascontiguousarray(np.atleast_3d(pixels))
    height, width, channels = pixels.shape
    kind = {"float16": "half", "float32": "float"}.get(pixels.dtype.name, pixels.dtype.name)
    spec = oiio.ImageSpec(width, height, channels, kind)
    partial = path.with_name(f"{path.stem}.partial{path.suffix}")
    file = oiio.ImageOutput.create(str(partial))
    if not (file.open(str(partial), spec) and file.write_image(pixels) and file.close()):
        raise OSError(f'Cannot write "{path}": {file.geterror()}')
    partial.replace(path)


@contextmanager
def _opened(path: Path) -> Iterator[oiio.ImageInput]:
    hints = oiio.ImageSpec()
    hints.attribute("oiio:UnassociatedAlpha", 1)
    file = oiio.ImageInput.open(str(path), hints)
    if file is None:
        oiio.geterror()
        raise InputError(f'"{path}" is not an image that can be read. Use EXR, PNG, JPEG or TIFF.')
    try:
        yield file
    finally:
        file.close()


def _upright(pixels: Array, orientation: int) -> Array:
    """Undo an EXIF orientation."""
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return pixels[::down, ::across]

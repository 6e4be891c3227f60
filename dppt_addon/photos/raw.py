"""Camera RAW files, through LibRaw: linear, and never brightened."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import rawpy

from ..common.errors import InputError
from ..model.scene import Array
from ..model.shots import Shot
from .header import Header, exposure_fields, utf8_name
from .resampling import resized
from .tags import exif_of
from .warp import Warp

SATURATED = 0.97
"""Of the sensor's range. It stops being linear a little below the top."""
_TOP = 2**16 - 1
_ORIENTATIONS = {3: 3, 5: 8, 6: 6}
"""From LibRaw's numbers to EXIF's."""


def read_raw_header(path: Path) -> Header:
    with _opened(path) as raw:
        rows, columns = _crop(raw.sizes)
        red, green, blue, _ = raw.camera_whitebalance
        return Header(
            size=(columns.stop - columns.start, rows.stop - rows.start),
            orientation=_ORIENTATIONS.get(raw.sizes.flip, 1),
            seconds=raw.other.shutter_speed,
            f_number=raw.other.aperture,
            iso=raw.other.iso_speed,
            flash=exposure_fields(exif_of(path)).get("flash", False),
            balance=(red / green, 1.0, blue / green) if min(red, green, blue) > 0 else (),
        )


def opens(path: Path) -> bool:
    with suppress(InputError), _opened(path):
        return True
    return False


def read_raw(shot: Shot) -> tuple[Array, Array]:
    """Rec. 709 values, with 1 where green saturates, and which of them are clipped."""
    with _opened(shot.photo) as raw:
        red, green, blue = shot.balance or raw.daylight_whitebalance[:3]
        saturated, crop = _saturated(raw), _crop(raw.sizes)
        stored = raw.postprocess(
            demosaic_algorithm=rawpy.DemosaicAlgorithm.LINEAR,
            user_wb=[red, green, blue, green],
            highlight_mode=rawpy.HighlightMode.Ignore,
            adjust_maximum_thr=0,
            no_auto_bright=True,
            gamma=(1, 1),
            output_bps=16,
            user_flip=0,
        )
    clipped = resized(saturated, stored.shape)[..., None] | (stored == _TOP)
    if (warp := Warp.of(shot.photo)) and not warp.is_in(shot.camera):
        stored, clipped = warp.corrected(stored, clipped)
    # To keep the highlights, LibRaw has divided by the largest of the three factors.
    return stored[crop] * np.float32(max(red, green, blue) / green / _TOP), clipped[crop]


def _saturated(raw: rawpy.RawPy) -> Array:
    """With their neighbours, which demosaicing mixes them into."""
    counts = np.atleast_3d(raw.raw_image_visible).max(axis=2)
    black, peak = max(raw.black_level_per_channel), int(counts.max())
    white = min(raw.white_level, *raw.camera_white_level_per_channel or [_TOP])
    if peak > (black + white) / 2 and np.count_nonzero(counts == peak) >= 16:
        white = min(white, peak)  # At some speeds, sensors fill up below the stated level.
    found = np.pad(counts >= black + SATURATED * (white - black), 1)
    found = found[:-2] | found[1:-1] | found[2:]
    return np.asarray(found[:, :-2] | found[:, 1:-1] | found[:, 2:])


def _crop(sizes: rawpy.ImageSizes) -> tuple[slice, slice]:
    """The part that the camera's own JPEG shows, which photogrammetry may have been given."""
    top, left = sizes.crop_top_margin - sizes.top_margin, sizes.crop_left_margin - sizes.left_margin
    bottom, right = top + sizes.crop_height, left + sizes.crop_width
    if 0 <= top < bottom <= sizes.height and 0 <= left < right <= sizes.width:
        return slice(top, bottom), slice(left, right)
    return slice(0, sizes.height), slice(0, sizes.width)


@contextmanager
def _opened(path: Path) -> Iterator[rawpy.RawPy]:
    try:
        with utf8_name(path) as name, rawpy.RawPy() as raw:
            raw.open_file(name)
            yield raw
    except rawpy.LibRawError as error:
        raise InputError(
            f'"{path}" is damaged, or from a camera that LibRaw does not know. '
            "Copy it again, or convert it to DNG."
        ) from error

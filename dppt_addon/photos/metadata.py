"""What the files say about how they were taken, and which way up they go."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..capture.matching import RAW_SUFFIXES
from ..common.errors import InputError
from ..model.shots import Shot
from .files import Header, check_size, read_header
from .raw import read_raw_header


def is_raw(path: Path) -> bool:
    return path.suffix.casefold() in RAW_SUFFIXES


def header_of(path: Path) -> Header:
    return read_raw_header(path) if is_raw(path) else read_header(path)


def with_metadata(shots: Sequence[Shot]) -> tuple[Shot, ...]:
    """With their empty exposures filled in, relative to the median, and one white balance.

    A camera's automatic balance differs from photo to photo, though the light does not.
    """
    headers = [header_of(s.photo) if s.photo.is_file() else Header((0, 0)) for s in shots]
    # A flash is over before the shutter closes, however soon that is.
    shutter = 0 if any(header.flash for header in headers) else 1
    factors = np.array([(header.seconds, header.iso, header.f_number) for header in headers], float)
    stops = np.zeros(len(shots))
    for values, power in zip(factors.T, (shutter, 1, -2), strict=True):
        if (known := np.isfinite(values) & (values > 0)).any():
            logarithms = np.log2(values[known])
            stops[known] += power * (logarithms - np.median(logarithms))
    balances = [header.balance for header in headers if header.balance]
    balance = tuple(np.median(balances, axis=0).tolist()) if balances else ()
    return tuple(
        replace(shot, exposure=own if shot.exposure is None else shot.exposure, balance=balance)
        for shot, own in zip(shots, stops.tolist(), strict=True)
    )


def orientation_for(shot: Shot, header: Header) -> int:
    """COLMAP takes photos as they are stored, so its cameras ignore a file's orientation."""
    if shot.camera.image_size is None:
        return header.orientation
    if same_shape(header.size, shot.camera.image_size):
        return 1
    if header.orientation > 4 and same_shape(header.size[::-1], shot.camera.image_size):
        return header.orientation
    sizes = [" x ".join(map(str, size)) for size in (header.size, shot.camera.image_size)]
    raise InputError(
        f'"{shot.photo}" is {sizes[0]} pixels, but the camera "{shot.camera.name}" was '
        f"reconstructed from {sizes[1]}. Use the photo as it was, uncropped and unturned."
    )


def shot_size(shot: Shot) -> tuple[int, int]:
    """The photo's width and height or, if it has not been taken, the camera's."""
    if not shot.photo.is_file():
        check_size(size := shot.camera.image_size or shot.camera.resolution, "The render")
        return size
    header = header_of(shot.photo)
    return header.size[::-1] if orientation_for(shot, header) > 4 else header.size


def same_shape(size: Sequence[int], other: Sequence[int]) -> bool:
    return abs(size[0] * other[1] / (size[1] * other[0]) - 1) <= 0.02

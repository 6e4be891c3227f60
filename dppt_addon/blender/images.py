"""Blender's images as arrays."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np

from ..common.color import from_srgb
from ..model.scene import Array
from .tiles import FIRST_TILE


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Array
    """Linear RGBA, top row first. UDIM tiles lie side by side."""
    tiles: tuple[int, int] = (1, 1)
    """Across and up."""


class Images:
    """Each is read once."""

    def __init__(self, warnings: list[str]) -> None:
        self._warnings = warnings
        self._read: dict[bpy.types.Image, Picture | None] = {}

    def picture(self, image: bpy.types.Image) -> Picture | None:
        """None if only Cycles can tell what the image means."""
        if image not in self._read:
            self._read[image] = _stitched(image) if image.source == "TILED" else _decoded(image)
        return self._read[image]

    def pixels(self, image: bpy.types.Image) -> Array | None:
        picture = self.picture(image)
        return None if picture is None else picture.pixels

    def is_missing(self, image: bpy.types.Image | None) -> bool:
        if image is not None and min(image.size) == 0:
            self._warnings.append(f'The image "{image.name}" is missing ({image.filepath}).')
        return image is None or min(image.size) == 0


def _decoded(image: bpy.types.Image) -> Picture | None:
    space = image.colorspace_settings
    plain = image.is_float or space.is_data or space.name == "Linear Rec.709"
    if image.source not in ("FILE", "GENERATED") or not (plain or space.name == "sRGB"):
        return None
    width, height = image.size
    pixels = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(pixels.ravel())
    if image.channels != 4:
        return None
    if not plain:
        pixels[..., :3] = from_srgb(pixels[..., :3])
    pixels[~np.isfinite(pixels)] = 0
    return Picture(pixels[::-1])


def _stitched(image: bpy.types.Image) -> Picture | None:
    tiles = {tile.number - FIRST_TILE: _tile(image, tile.number) for tile in image.tiles}
    found = [tile.pixels for tile in tiles.values() if tile is not None]
    if image.is_dirty or len(found) < len(tiles) or len({tile.shape for tile in found}) > 1:
        return None
    across, up = max(place % 10 for place in tiles) + 1, max(tiles) // 10 + 1
    grid = np.zeros((up, len(found[0]), across, *found[0].shape[1:]), np.float32)
    for place, pixels in zip(tiles, found, strict=True):
        grid[up - 1 - place // 10, :, place % 10] = pixels
    return Picture(grid.reshape(up * len(found[0]), -1, 4), (across, up))


def _tile(image: bpy.types.Image, number: int) -> Picture | None:
    """Blender hands out the pixels of only the first, so each is loaded as an image of its own."""
    stored = bpy.path.abspath(image.filepath, library=image.library)
    path = Path(stored.replace("<UDIM>", str(number)))
    with tempfile.TemporaryDirectory(prefix="dppt-") as folder:
        for packed in (one for one in image.packed_files if one.tile_number == number):
            path = Path(folder, f"tile{path.suffix}")
            path.write_bytes(packed.packed_file.data)
        if not path.is_file():
            return None
        alone = bpy.data.images.load(str(path))
        try:
            alone.colorspace_settings.name = image.colorspace_settings.name
            return _decoded(alone)
        finally:
            bpy.data.images.remove(alone)

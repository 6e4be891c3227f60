"""The images of recovered maps. One that the artist has worked on is never removed."""

import tempfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import bpy

from ..jobs.summary import tile_file
from .paths import stored_path

_MARK, _CHECKSUM = "dppt_role", "dppt_checksum"


def is_ours(image: bpy.types.Image) -> bool:
    return _MARK in image


def load_map(
    texture: bpy.types.Node, path: Path, material: str, name: str, tiles: Sequence[int]
) -> None:
    old, image = texture.image, bpy.data.images.load(str(tile_file(path, min(tiles, default=0))))
    if tiles:
        image.source = "TILED"
        for number in set(tiles) - {tile.number for tile in image.tiles}:
            image.tiles.new(number)
        for tile in [tile for tile in image.tiles if tile.number not in tiles]:
            image.tiles.remove(tile)
    color = "sRGB" if path.suffix == ".png" else "Linear Rec.709"
    image.colorspace_settings.name = color if name == "albedo" else "Non-Color"
    image.filepath_raw = stored_path(path)
    image[_MARK] = name
    texture.image = image
    release(old)
    image.name = f"{material} {name}"


def pack(image: bpy.types.Image) -> None:
    image.pack()
    image[_CHECKSUM] = _checksum(image)


def release(image: bpy.types.Image | None) -> None:
    """Remove an image of ours that nothing uses, unless it holds what no file of ours does."""
    if image is None or image.users:
        return
    if is_ours(image):
        repacked = image.packed_files and image.get(_CHECKSUM) != _checksum(image)
        if not (image.is_dirty or repacked):
            bpy.data.images.remove(image)
            return
        if image.is_dirty:
            image.pack()
        _keep_color(image)
        del image[_MARK]
        image.name = f"{image.name} (kept)"
    image.use_fake_user = True


def before_saving(*_: object) -> None:
    for image in filter(is_ours, bpy.data.images):
        _keep_color(image)


def _keep_color(image: bpy.types.Image) -> None:
    """Blender packs a painted PNG of 16 bits as a linear EXR, which it would then read as sRGB."""
    packed_as_exr = image.has_data and image.packed_files and image.file_format == "OPEN_EXR"
    if not packed_as_exr or image.colorspace_settings.name != "sRGB" or image.is_dirty:
        return
    if image.source == "TILED":  # Tiles cannot be packed from memory.
        image.colorspace_settings.name = "Linear Rec.709"
        return
    with tempfile.TemporaryDirectory(prefix="dppt-") as folder:
        image.file_format = "PNG"
        image.save(filepath=str(path := Path(folder, "painting.png")), save_copy=True)
        image.pack(data=path.read_bytes(), data_len=path.stat().st_size)


def _checksum(image: bpy.types.Image) -> str:
    return " ".join(str(zlib.crc32(one.packed_file.data)) for one in image.packed_files)

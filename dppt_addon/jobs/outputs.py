"""Maps and images, written into the output folder."""

from pathlib import Path
from typing import Any

import numpy as np

from ..common.color import to_srgb
from ..common.names import file_stems
from ..model.scene import Array, Layers, Scene, World
from ..photos.files import write_image
from ..photos.pictures import angle_picture, as_bytes, degree_of_polarization
from .summary import tile_file

STOKES_ENDINGS = ("_s0.exr", "_s1.exr", "_s2.exr", "_s3.exr", "_degree.png", "_angle.png")


def write_maps(maps: Layers, scene: Scene, out: Path, ending: str) -> dict[str, dict[str, str]]:
    """Returns the files' names, by material and map. Those of tiles hold <UDIM>."""
    materials = {material.key: material for material in scene.materials if material.key in maps}
    names = list(dict.fromkeys(materials[key].name for key in maps))
    stems, files = dict(zip(names, file_stems(names), strict=True)), {}
    for key, own in maps.items():
        material = materials[key]
        ends = ending.replace(".", ".<UDIM>.") if material.tile else ending
        files[material.name] = {name: f"{stems[material.name]}_{name}{ends}" for name in own}
        for name, pixels in own.items():
            if ending == ".png":
                encoded = to_srgb(pixels) if name == "albedo" else pixels.clip(0, 1)
                pixels = (encoded * 65535 + 0.5).astype(np.uint16)
            elif ending == ".exr" and name != "confidence":  # That needs its digits just below 1.
                pixels = pixels.astype(np.float16)
            write_image(tile_file(out / files[material.name][name], material.tile), pixels)
    return files


def write_stokes(stokes: Array, out: Path, stem: str) -> None:
    components = [*stokes, np.zeros_like(stokes[0])][:4]
    pictures = as_bytes(degree_of_polarization(stokes)), angle_picture(stokes)
    for ending, pixels in zip(STOKES_ENDINGS, (*components, *pictures), strict=True):
        write_image(out / (stem + ending), pixels)


def write_shapes(shapes: dict[str, Array], out: Path) -> dict[str, str]:
    """Returns the files' names, by mesh."""
    names = {
        name: f"{stem}_shape.npy"
        for name, stem in zip(shapes, file_stems(list(shapes)), strict=True)
    }
    for name, displacement in shapes.items():
        np.save(out / names[name], displacement)
    return names


def write_world(world: World | None, out: Path) -> dict[str, Any] | None:
    if world is None:
        return None
    write_image(out / "world.exr", world.radiance)
    return {"file": "world.exr", "rotation": world.rotation.tolist()}

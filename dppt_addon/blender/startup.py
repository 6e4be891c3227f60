"""The objects of Blender's startup file, which a scan is often imported beside."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import bpy
import numpy as np

from ..capture.shot_list import Row
from ..model.scene import Scene
from ..model.settings import Settings

_LAMP_PLACE = (4.07625, 1.00545, 5.90386)


def is_startup_lamp(obj: bpy.types.Object) -> bool:
    in_place = np.allclose(obj.location, _LAMP_PLACE, atol=1e-4)
    return obj.type == "LIGHT" and obj.parent is None and in_place


def lamp_problems(scene: bpy.types.Scene, rows: Sequence[Row]) -> Iterator[str]:
    """Beside other lights, the photos will show whether it was on."""
    lamps = [obj for obj in scene.objects if obj.type == "LIGHT" and not obj.hide_render]
    if lamps and all(map(is_startup_lamp, lamps)) and rows and not any(r.light for r in rows):
        yield (
            f'The only light is the startup file\'s "{lamps[0].name}", which has never been moved. '
            "Add the light that the photos were taken with, or delete this one."
        )


def without_cube(exported: Scene, scene: bpy.types.Scene, settings: Settings) -> Scene:
    """Unless it is the only mesh, or its material is asked for."""
    cube = scene.objects.get("Cube")
    if cube is None or not is_startup_cube(cube):
        return exported
    others = tuple(mesh for mesh in exported.meshes if mesh.name != "Cube")
    if len(others) in (0, len(exported.meshes)) or cube.active_material.name in settings.materials:
        return exported
    warning = (
        'The startup file\'s "Cube" is left out. Delete it or, if it was photographed, rename it.'
    )
    return replace(exported, meshes=others, warnings=(*exported.warnings, warning))


def is_startup_cube(obj: bpy.types.Object) -> bool:
    if obj.type != "MESH" or obj.modifiers or len(obj.data.vertices) != 8:
        return False
    corners = [obj.matrix_world @ vertex.co for vertex in obj.data.vertices]
    material = obj.active_material
    return bool(material and material.name == "Material" and np.allclose(np.abs(corners), 1))

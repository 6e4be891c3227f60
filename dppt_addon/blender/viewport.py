"""The triangles of some materials as the viewport shows them, for drawing over."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import bpy
import numpy as np
from mathutils import Matrix

from ..model.scene import Array
from .meshes import read_mesh


@dataclass(eq=False)
class Patch:
    """One material's part of one mesh. The arrays have a row for each corner, in object space."""

    material: str
    positions: Array
    normals: Array
    uvs: Array
    places: list[tuple[str, Matrix]] = field(default_factory=list)
    """Each object that shows it, and where it is relative to that object."""


def read_patches(context: bpy.types.Context, uv_maps: Mapping[str, str]) -> list[Patch]:
    """For the materials that `uv_maps` names."""
    found: dict[object, list[Patch]] = {}
    for instance in context.evaluated_depsgraph_get().object_instances:
        obj = instance.object
        names = [slot.material.name if slot.material else "" for slot in obj.material_slots]
        if obj.type != "MESH" or not any(name in uv_maps for name in names):
            continue
        key = obj.data.as_pointer(), *names
        if key not in found:
            found[key] = _patches(obj, names, uv_maps)
        owner = instance.parent if instance.is_instance else obj
        for patch in found[key]:
            offset = owner.matrix_world.inverted_safe() @ instance.matrix_world
            patch.places.append((owner.name, offset))
    return [patch for patches in found.values() for patch in patches]


def _patches(obj: bpy.types.Object, names: list[str], uv_maps: Mapping[str, str]) -> list[Patch]:
    data, found = obj.to_mesh(), []
    if len(data.polygons):
        mesh = read_mesh(data, [uv_maps.get(name, "") for name in names], with_tangents=False)
        for name in set(names) & set(uv_maps):
            own = np.array([other == name for other in names])[mesh.materials]
            chosen = slice(None) if own.all() else own
            corners = (
                mesh.vertices.take(mesh.triangles[chosen], 0),
                mesh.normals[chosen],
                mesh.uvs[chosen],
            )
            found.append(Patch(name, *(part.reshape(-1, part.shape[-1]) for part in corners)))  # type: ignore[arg-type]
    obj.to_mesh_clear()
    return [patch for patch in found if len(patch.positions)]

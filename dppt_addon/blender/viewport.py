"""The triangles of some materials as the viewport shows them, for drawing over."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import bpy
import numpy as np
from mathutils import Matrix

from ..common.names import tile_key
from ..model.scene import Array, Mesh
from .meshes import read_mesh
from .tiles import tiles_of


@dataclass(eq=False)
class Piece:
    """One material's part of one mesh. The arrays have a row for each corner, in object space."""

    material: str
    """Its `Material.key`."""
    positions: Array
    normals: Array
    uvs: Array
    places: list[tuple[str, Matrix]] = field(default_factory=list)
    """Each object that shows it, and where it is relative to that object."""


def read_pieces(
    context: bpy.types.Context, uv_maps: Mapping[str, str], tiled: set[str]
) -> list[Piece]:
    """For the materials that `uv_maps` names. Those that are `tiled` have one for each tile."""
    found: dict[object, list[Piece]] = {}
    for instance in context.evaluated_depsgraph_get().object_instances:
        obj = instance.object
        names = [slot.material.name if slot.material else "" for slot in obj.material_slots]
        if obj.type != "MESH" or not any(name in uv_maps for name in names):
            continue
        key = obj.data.as_pointer(), *names
        if key not in found:
            found[key] = _pieces(obj, names, uv_maps, tiled)
        owner = instance.parent if instance.is_instance else obj
        for piece in found[key]:
            offset = owner.matrix_world.inverted_safe() @ instance.matrix_world
            piece.places.append((owner.name, offset))
    return [piece for pieces in found.values() for piece in pieces]


def _pieces(
    obj: bpy.types.Object, names: list[str], uv_maps: Mapping[str, str], tiled: set[str]
) -> list[Piece]:
    data, found = obj.to_mesh(), []
    if len(data.polygons):
        mesh = read_mesh(data, [uv_maps.get(name, "") for name in names], with_tangents=False)
        for name in set(names) & set(uv_maps):
            own = np.array([other == name for other in names])[mesh.materials]
            tiles = tiles_of(mesh.uvs) if name in tiled else np.zeros(1, int)
            for tile in np.unique(tiles).tolist():
                found.append(_piece(tile_key(name, tile), mesh, own & (tiles == tile)))
    obj.to_mesh_clear()
    return [piece for piece in found if len(piece.positions)]


def _piece(key: str, mesh: Mesh, own: Array) -> Piece:
    chosen = slice(None) if own.all() else own
    positions = mesh.vertices.take(mesh.triangles[chosen], 0).reshape(-1, 3)
    return Piece(
        key, positions, mesh.normals[chosen].reshape(-1, 3), mesh.uvs[chosen].reshape(-1, 2)
    )

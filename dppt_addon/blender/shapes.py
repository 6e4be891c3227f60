"""A solved shape as a shape key, which leaves the artist's vertices where they were."""

import zlib
from collections import Counter

import bpy
import numpy as np

from ..common.errors import InputError, refuse
from ..model.job import Job
from ..model.scene import Array

KEY, BASIS = "DPPT Shape", "DPPT Basis"
_CHECKSUM = "dppt_checksum"


def check_shapes(scene: bpy.types.Scene, job: Job) -> None:
    """A shape key moves the mesh's own vertices, so those must be the ones that render."""
    wanted = np.array(
        [
            m.name in job.settings.materials or not job.settings.materials
            for m in job.scene.materials
        ]
    )
    counts, problems = Counter(mesh.name for mesh in job.scene.meshes), []
    for mesh in (mesh for mesh in job.scene.meshes if wanted[mesh.materials].any()):
        obj = scene.objects.get(mesh.name)
        if obj is None or obj.type != "MESH" or counts[mesh.name] > 1 or obj.data.users > 1:
            way_out = "is an instance, a curve or shares its mesh. Make it a mesh of its own"
        elif not obj.data.is_editable or obj.data.override_library:
            way_out = "is linked from a library. Make it local"
        elif any(modifier.show_render for modifier in obj.modifiers):
            way_out = "has modifiers. Apply them"
        elif obj.data.shape_keys and not obj.data.shape_keys.use_relative:
            way_out = "has absolute shape keys. Apply them"
        else:
            continue
        problems.append(f'"{mesh.name}" {way_out} to solve its shape, or choose other materials.')
    refuse(problems)


def add_shape(scene: bpy.types.Scene, name: str, displacement: Array) -> None:
    """`displacement` is in world space, from the shape that the object has now."""
    obj = scene.objects.get(name)
    if obj is None or obj.type != "MESH" or len(obj.data.vertices) != len(displacement):
        raise InputError(f'The mesh "{name}" has changed. Its shape is in the output folder.')
    if obj.data.shape_keys is None:
        obj.shape_key_add(name=BASIS)
    key = _key(obj)
    if key is None:
        key = obj.shape_key_add(name=KEY, from_mix=False)
        key.value = 0
    untouched = not key.value or not _is_sculpted(key)
    basis, own = (_points(block) for block in (key.relative_key, key))
    local = displacement @ np.linalg.inv(np.array(obj.matrix_world)[:3, :3]).T
    moved = basis + (own - basis) * (0 if key.mute else key.value) + local
    key.data.foreach_set("co", moved.astype(np.float32).ravel())
    key.value, key.mute = 1, False
    key.id_data[_CHECKSUM] = _checksum(key) if untouched else ""
    obj.data.update()


def with_shapes(scene: bpy.types.Scene) -> list[bpy.types.Object]:
    return [
        obj for obj in scene.objects if obj.type == "MESH" and obj.data.is_editable and _key(obj)
    ]


def show_shapes(scene: bpy.types.Scene, shown: bool) -> None:
    for obj in with_shapes(scene):
        obj.data.shape_keys.key_blocks[KEY].mute = not shown


def remove_shapes(scene: bpy.types.Scene) -> None:
    for obj in with_shapes(scene):
        if _is_sculpted(key := obj.data.shape_keys.key_blocks[KEY]):
            key.name, key.mute = f"{KEY} (kept)", True
            continue
        obj.shape_key_remove(key)
        if obj.data.shape_keys.key_blocks.keys() == [BASIS]:
            obj.shape_key_clear()


def _key(obj: bpy.types.Object) -> bpy.types.ShapeKey | None:
    return obj.data.shape_keys.key_blocks.get(KEY) if obj.data.shape_keys else None


def _is_sculpted(key: bpy.types.ShapeKey) -> bool:
    return bool(key.id_data.get(_CHECKSUM) != _checksum(key))


def _checksum(key: bpy.types.ShapeKey) -> str:
    return str(zlib.crc32(_points(key).tobytes()))


def _points(block: bpy.types.ShapeKey) -> Array:
    points = np.empty((len(block.data), 3), np.float32)
    block.data.foreach_get("co", points.ravel())
    return points

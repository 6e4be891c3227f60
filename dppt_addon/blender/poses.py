"""Where objects stand."""

import bpy
import numpy as np

from ..model.scene import Array


def without_scale(matrix: Array) -> Array:
    pose = np.array(matrix, float)
    pose[:3, :3] /= np.linalg.norm(pose[:3, :3], axis=0).clip(1e-12)
    return pose


def world_matrix(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> Array:
    """Also of an object that is hidden everywhere, whose own matrix Blender never updates."""
    evaluated = obj.evaluated_get(depsgraph)
    if evaluated.is_evaluated or obj.visible_get():
        return np.array(evaluated.matrix_world, float)
    local = np.array(obj.matrix_basis, float)
    if obj.parent is None:
        return local
    return np.asarray(
        world_matrix(obj.parent, depsgraph) @ np.array(obj.matrix_parent_inverse) @ local
    )

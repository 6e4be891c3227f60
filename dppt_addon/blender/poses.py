"""Where objects stand."""

import bpy
import numpy as np

from ..model.scene import Array


def without_scale(matrix: Array) -> Array:
    pose = np.array(matrix, float)
    pose[:3, :3] /= np.linalg.norm(pose[:3, :3], axis=0).clip(1e-12)
    return pose


def world_matrix(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> Array:
    """Also of an object that is hidden everywhere, whose own matrix Blender never updates.

    Blender multiplies by the parents' in single precision, which is too coarse far from the origin.
    """
    evaluated = obj.evaluated_get(depsgraph)
    exact = np.array(evaluated.matrix_basis, float)
    if obj.parent is not None:
        exact = world_matrix(obj.parent, depsgraph) @ np.array(obj.matrix_parent_inverse) @ exact
    if evaluated.is_evaluated or obj.visible_get():
        return _refined(np.array(evaluated.matrix_world, float), exact)
    return exact


def instance_matrix(
    instance: bpy.types.DepsgraphObjectInstance, depsgraph: bpy.types.Depsgraph
) -> Array:
    matrix = np.array(instance.matrix_world, float)
    if instance.is_instance:
        return matrix
    return _refined(matrix, world_matrix(instance.object.original, depsgraph))


def _refined(matrix: Array, exact: Array) -> Array:
    """With the `exact` place, unless a constraint or a bone has put it elsewhere."""
    if np.abs(matrix - exact)[:3, 3].max() < 1e-6 * np.abs(exact[:3, 3]).max():
        matrix[:3, 3] = exact[:3, 3]
    return matrix

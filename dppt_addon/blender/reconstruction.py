"""A COLMAP model's cameras, as objects."""

from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix, Vector

from ..capture.colmap import read_colmap
from ..model.scene import Array, Camera, Lens

SENSOR_WIDTH = 36.0
_PROBES, _MOST_MESHES = 100, 8


def import_colmap(context: bpy.types.Context, path: Path) -> str:
    """Cameras that exist under the photos' names are updated. Returns what was done."""
    model, scene = read_colmap(path), context.scene
    owner = _reconstructed_mesh(context, model.points)
    place = np.array(owner.matrix_world) if owner else np.eye(4)
    poses = [place @ camera.pose for camera in model.cameras]
    extent = float(np.ptp([pose[:3, 3] for pose in poses], axis=0).max()) or 1.0
    collection = bpy.data.collections.new("COLMAP")
    for camera, pose in zip(model.cameras, poses, strict=True):
        obj = scene.objects.get(camera.name)
        if obj is None or obj.type != "CAMERA":
            obj = bpy.data.objects.new(camera.name, bpy.data.cameras.new(camera.name))
            obj.data.display_size = extent / 20
            obj.data.clip_start, obj.data.clip_end = extent / 1000, extent * 1000
            collection.objects.link(obj)
        location, rotation, _ = Matrix(pose).decompose()
        obj.matrix_world = Matrix.LocRotScale(location, rotation, None)
        _set_optics(obj.data, camera)
        scene.camera = scene.camera or obj
    if collection.objects:
        scene.collection.children.link(collection)
    else:
        bpy.data.collections.remove(collection)
    context.view_layer.update()
    where = f'the space of "{owner.name}"' if owner else "world space"
    return f"Imported {len(poses)} cameras into {where}."


def _set_optics(data: bpy.types.Camera, camera: Camera) -> None:
    data.type, data.sensor_fit, data.sensor_width = "PERSP", "HORIZONTAL", SENSOR_WIDTH
    data.lens = SENSOR_WIDTH / camera.span
    data.shift_x, data.shift_y = camera.shift
    own, lens = data.dppt, camera.lens or Lens()
    own.image_size, own.pixel_aspect = camera.image_size, camera.pixel_aspect
    own.radial, own.divisor, own.tangential = lens.radial, lens.divisor, lens.tangential
    own.fisheye = lens.fisheye


def _reconstructed_mesh(context: bpy.types.Context, points: Array) -> bpy.types.Object | None:
    """The mesh whose own coordinates the points fit, as importers turn it and artists move it."""
    meshes = [o for o in context.scene.objects if o.type == "MESH" and o.visible_get()]
    meshes = sorted(meshes, key=lambda obj: -len(obj.data.polygons))[:_MOST_MESHES]
    probes = [Vector(point) for point in points[:: len(points) // _PROBES + 1]]

    def gap(obj: bpy.types.Object, matrix: Matrix) -> float:
        """In the model's units."""
        hits = (obj.closest_point_on_mesh(matrix @ point) for point in probes)
        back = matrix.inverted_safe()
        gaps = [
            (back @ hit[1] - p).length if hit[0] else np.inf
            for hit, p in zip(hits, probes, strict=True)
        ]
        return float(np.quantile(gaps, 0.25, method="lower"))

    meshes = [obj for obj in meshes if obj.data.polygons and probes]
    in_world = min((gap(obj, obj.matrix_world.inverted_safe()) for obj in meshes), default=0)
    own = {obj: gap(obj, Matrix.Identity(4)) for obj in meshes}
    return min(own, key=own.__getitem__) if own and min(own.values()) < 0.8 * in_world else None

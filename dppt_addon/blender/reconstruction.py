"""A COLMAP model's cameras, as objects."""

from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix

from ..capture.colmap import read_colmap
from ..common.names import object_name
from ..model.scene import Camera, Lens
from .registration import register

SENSOR_WIDTH = 36.0


def import_colmap(context: bpy.types.Context, path: Path) -> str:
    """Cameras that exist under the photos' names are updated. Returns what was done."""
    model, scene = read_colmap(path), context.scene
    owner, place = register(context, model.points)
    parent = np.array(owner.matrix_world, float) if owner else np.eye(4)
    # A camera's location is its offset from the mesh, which is exact however far out that is.
    offsets = np.eye(4)
    offsets[:3, :3] = parent[:3, :3]
    poses = [offsets @ place @ camera.pose for camera in model.cameras]
    extent = float(np.ptp([pose[:3, 3] for pose in poses], axis=0).max()) or 1.0
    collection = bpy.data.collections.new("COLMAP")
    existing = {obj.name: obj for obj in scene.objects if obj.type == "CAMERA"}
    for camera, pose in zip(model.cameras, poses, strict=True):
        obj = existing.get(camera.name) or existing.get(name := object_name(camera.name))
        if obj is None:
            obj = bpy.data.objects.new(name, bpy.data.cameras.new(name))
            obj.data.display_size = extent / 20
            obj.data.clip_start, obj.data.clip_end = extent / 1000, extent * 1000
            collection.objects.link(obj)
        location, rotation, _ = Matrix(pose).decompose()
        obj.parent, obj.matrix_parent_inverse = owner, Matrix(offsets).inverted_safe()
        obj.matrix_basis = Matrix.LocRotScale(location, rotation, None)
        _set_optics(obj.data, camera)
        scene.camera = scene.camera or obj
    if collection.objects:
        scene.collection.children.link(collection)
    else:
        bpy.data.collections.remove(collection)
    context.view_layer.update()
    if not len(model.points):
        return f"Imported {len(poses)} cameras. Check them: the model has no points to go by."
    if owner is None:
        return (
            f"Imported {len(poses)} cameras into world space, as the model's points lie on no mesh."
        )
    return f'Imported {len(poses)} cameras. They are parented to "{owner.name}".'


def _set_optics(data: bpy.types.Camera, camera: Camera) -> None:
    data.type, data.sensor_fit, data.sensor_width = "PERSP", "HORIZONTAL", SENSOR_WIDTH
    data.lens = SENSOR_WIDTH / camera.span
    data.shift_x, data.shift_y = camera.shift
    own, lens = data.dppt, camera.lens or Lens()
    own.image_size, own.pixel_aspect = camera.image_size, camera.pixel_aspect
    own.radial, own.divisor, own.tangential = lens.radial, lens.divisor, lens.tangential
    own.fisheye = lens.fisheye

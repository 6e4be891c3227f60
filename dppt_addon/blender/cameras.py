"""Cameras."""

import bpy

from ..model.scene import Array, Camera, Lens
from .poses import without_scale
from .properties import filter_of


def sensor_size(data: bpy.types.Camera) -> float:
    """Along the side that is fitted."""
    return float(data.sensor_height if data.sensor_fit == "VERTICAL" else data.sensor_width)


def export_camera(
    obj: bpy.types.Object, matrix: Array, render: bpy.types.RenderSettings, warnings: list[str]
) -> Camera:
    data = obj.data
    if data.type not in ("PERSP", "ORTHO"):
        warnings.append(f'The camera "{obj.name}" is panoramic, and is used as a perspective one.')
    if data.dof.use_dof:
        warnings.append(f'The depth of field of the camera "{obj.name}" is ignored.')
    width, height = (
        max(side * render.resolution_percentage // 100, 1)
        for side in (render.resolution_x, render.resolution_y)
    )
    own = obj.original.data.dppt
    lens = Lens(tuple(own.radial), tuple(own.divisor), tuple(own.tangential), own.fisheye)
    reconstructed = all(own.image_size)
    return Camera(
        name=obj.name,
        pose=without_scale(matrix),
        span=data.ortho_scale if data.type == "ORTHO" else sensor_size(data) / data.lens,
        resolution=(width, height),
        fit=data.sensor_fit,
        shift=(data.shift_x, data.shift_y),
        pixel_aspect=own.pixel_aspect
        if reconstructed
        else render.pixel_aspect_y / render.pixel_aspect_x,
        orthographic=data.type == "ORTHO",
        clip=(data.clip_start, data.clip_end),
        filter=filter_of(obj),
        lens=None if lens == Lens() or data.type == "ORTHO" else lens,
        image_size=(own.image_size[0], own.image_size[1]) if reconstructed else None,
    )

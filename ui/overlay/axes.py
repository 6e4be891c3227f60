"""Each filter as a ring in its plane, with an arrow along its axis or around it."""

import bpy
import numpy as np

from ...dppt_addon.blender.poses import without_scale
from ...dppt_addon.model.scene import Array
from . import drawing

COLOR = (0.34, 0.71, 0.91, 0.9)


def _arrow(tail: complex, tip: complex) -> list[complex]:
    barb = (tail - tip) / abs(tail - tip) * 0.3
    return [tail, tip, tip, tip + barb * np.exp(0.45j), tip, tip + barb * np.exp(-0.45j)]


def _arc(radius: float, turn: float) -> list[complex]:
    return list((radius * np.exp(1j * np.linspace(0, turn, 33))).repeat(2)[1:-1])


def _swirl(turn: float) -> list[complex]:
    arc = _arc(0.6, turn)
    return arc + _arrow(arc[-4], arc[-1])


_AXIS = _arrow(0, 1) + _arrow(0, -1)
_SHAPES = {
    kind: np.array(_arc(1, 2 * np.pi) + marks)
    for kind, marks in {
        "LINEAR": _AXIS,
        "RETARDER": [*_AXIS, -0.5j, 0.5j],
        "CIRCULAR_LEFT": _swirl(5),
        "CIRCULAR_RIGHT": _swirl(-5),
    }.items()
}
"""Pairs of points in the filter's plane, as complex numbers."""


def draw(context: bpy.types.Context) -> None:
    looking_through = context.region_data.view_perspective == "CAMERA" and context.scene.camera
    carriers = (
        o for o in context.visible_objects if o.dppt.filter != "NONE" and o != looking_through
    )
    if outlines := [_outline(obj) for obj in carriers]:
        drawing.lines(np.concatenate(outlines), COLOR)


def _outline(obj: bpy.types.Object) -> Array:
    pose = without_scale(np.array(obj.matrix_world))
    if obj.type == "MESH":
        radius = 0.45 * min(obj.dimensions[:2])
    else:
        radius = 0.25 * getattr(obj.data, "display_size", 0.6) * obj.matrix_world.median_scale
    flat = _SHAPES[obj.dppt.filter] * radius * np.exp(1j * obj.dppt.angle)
    return np.asarray(np.stack([flat.real, flat.imag], axis=1) @ pose[:3, :2].T + pose[:3, 3])

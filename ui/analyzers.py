"""The filter of a camera, a light or a sheet: in the sidebar and in the Properties editor."""

import math

import bpy

from ..dppt_addon.common.errors import InputError
from ..operators import session
from ..operators.filters import CHOICES, chosen_filter
from .widgets import Sidebar, form, paragraph, status

_ROWS = (
    ("NONE", "cross", "parallel"),
    ("0", "45", "90", "135"),
    ("CIRCULAR_LEFT", "CIRCULAR_RIGHT", "RETARDER"),
)
_TITLES = {"CAMERA": "Analyzer", "LIGHT": "Polarizer", "MESH": "Filter Sheet"}


class DPPT_PT_analyzer(Sidebar, bpy.types.Panel):
    bl_label = "Analyzer"
    bl_order = 2
    bl_options = {"DEFAULT_CLOSED"}

    def draw(self, context: bpy.types.Context) -> None:
        layout, camera, active = self.layout, context.scene.camera, context.object
        layout.prop(context.scene, "camera", text="")
        if camera is not None:
            _draw_filter(context, layout, camera)
            _draw_preview(context, layout)
        layout.prop(context.window_manager.dppt, "axes")
        if active is None or active == camera:
            return
        if active.type in ("CAMERA", "LIGHT") or active.dppt.filter != "NONE":
            header, body = layout.panel("dppt_active_filter")
            header.label(text=active.name, translate=False)
            if body is not None:
                _draw_filter(context, body, active)


class DataPanel:
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_context = "data"
    bl_options = {"DEFAULT_CLOSED"}
    kind: str

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return context.object is not None and context.object.type == cls.kind

    def draw(self: bpy.types.Panel, context: bpy.types.Context) -> None:
        _draw_filter(context, self.layout, context.object)
        if context.object == context.scene.camera:
            _draw_preview(context, self.layout)


class DPPT_PT_camera(DataPanel, bpy.types.Panel):
    kind, bl_label = "CAMERA", _TITLES["CAMERA"]


class DPPT_PT_lens(DataPanel, bpy.types.Panel):
    kind, bl_label = "CAMERA", "Lens Distortion"

    def draw(self, context: bpy.types.Context) -> None:
        column = form(self.layout)
        for name in ("fisheye", "radial", "divisor", "tangential", "image_size", "pixel_aspect"):
            column.prop(context.object.data.dppt, name)


class DPPT_PT_light(DataPanel, bpy.types.Panel):
    kind, bl_label = "LIGHT", _TITLES["LIGHT"]


class DPPT_PT_sheet(DataPanel, bpy.types.Panel):
    kind, bl_label = "MESH", _TITLES["MESH"]


def _draw_filter(
    context: bpy.types.Context, layout: bpy.types.UILayout, obj: bpy.types.Object
) -> None:
    stored, buttons = obj.dppt, layout.column(align=True)
    for choices in _ROWS:
        row = buttons.row(align=True)
        for choice in choices:
            button = row.operator(
                "dppt.set_filter", text=CHOICES[choice][0], depress=_is_set(context, obj, choice)
            )
            button.name, button.choice = obj.name, choice
    if stored.filter == "NONE":
        return
    column = form(layout)
    if stored.filter in ("LINEAR", "RETARDER"):
        column.prop(stored, "angle")
    if stored.filter == "RETARDER":
        column.prop(stored, "retardance")
    header, body = layout.panel(f"dppt_real_{obj.type}", default_closed=True)
    header.label(text="Imperfections")
    if body is not None:
        body.prop(stored, "transmittance")
        if stored.filter != "RETARDER":
            body.prop(stored, "extinction_ratio")


def _is_set(context: bpy.types.Context, obj: bpy.types.Object, choice: str) -> bool:
    try:
        wanted = chosen_filter(context.scene, obj, choice)
    except InputError:
        return False
    return wanted.kind == obj.dppt.filter and abs(math.sin(wanted.angle - obj.dppt.angle)) < 1e-3


def _draw_preview(context: bpy.types.Context, layout: bpy.types.UILayout) -> None:
    display = context.window_manager.dppt
    layout.operator("dppt.remove_glare", icon="LIGHT_SUN")
    status(context, layout, "glare")
    if session.current.glare and not session.running("glare"):
        paragraph(context, layout, session.current.glare)
    layout.label(text="Preview")
    layout.row().prop(display, "view", expand=True)
    if display.view == "DERIVATIVE":
        form(layout).prop(display, "parameter")
    if display.view != "NONE":
        status(context, layout, "view")
        if not session.running("view"):
            layout.operator("dppt.refresh_preview", icon="FILE_REFRESH").which = "view"


CLASSES = (DPPT_PT_analyzer, DPPT_PT_camera, DPPT_PT_lens, DPPT_PT_light, DPPT_PT_sheet)

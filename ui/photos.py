"""The list of shots, and the fields of the highlighted one."""

from pathlib import PurePath

import bpy

from ..operators import session
from ..operators.shots import active_shot
from .widgets import form, paragraph, status


class DPPT_UL_shots(bpy.types.UIList):
    def draw_item(
        self,
        context: bpy.types.Context,
        layout: bpy.types.UILayout,
        data: bpy.types.PropertyGroup,
        shot: bpy.types.PropertyGroup,
        icon: int,
        active_data: bpy.types.PropertyGroup,
        active_property: str,
    ) -> None:
        row = layout.row(align=True)
        row.prop(
            shot,
            "select",
            text="",
            emboss=False,
            icon=f"RESTRICT_SELECT_{'OFF' if shot.select else 'ON'}",
        )
        name = row.row()
        name.active = shot.use
        name.label(text=PurePath(shot.photo).stem, translate=False)
        row.prop(
            shot, "use", text="", emboss=False, icon=f"CHECKBOX_{'HLT' if shot.use else 'DEHLT'}"
        )


class DPPT_MT_shots(bpy.types.Menu):
    bl_label = "Shots"

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.operator_enum("dppt.select_shots", "which")
        self.layout.separator()
        self.layout.operator("dppt.load_shots", text="Replace with Shot List...", icon="FILE_TEXT")
        self.layout.operator("dppt.save_shots", text="Save Shot List...", icon="EXPORT")
        self.layout.operator("dppt.find_photos", text="Find Missing Files...", icon="VIEWZOOM")
        self.layout.operator(
            "dppt.import_colmap", text="Import COLMAP Cameras...", icon="CAMERA_DATA"
        )
        self.layout.operator("dppt.load_example", icon="SCENE_DATA")


def draw_photos(context: bpy.types.Context, layout: bpy.types.UILayout) -> None:
    settings = context.scene.dppt
    status(context, layout, "photos")
    if not settings.shots:
        paragraph(context, layout, "Choose photos, a folder of them, or a CSV shot list.")
        big = layout.column()
        big.scale_y = 1.4
        big.operator("dppt.add_photos", text="Add Photos...", icon="FILE_IMAGE")
        layout.operator("dppt.import_colmap", text="Import COLMAP Cameras...", icon="CAMERA_DATA")
        layout.operator("dppt.load_example", icon="SCENE_DATA")
        return
    if session.current.matching:
        box = layout.box()
        for index, line in enumerate(session.current.matching):
            paragraph(context, box, line, "ERROR" if index else "CHECKMARK")
        box.operator("dppt.dismiss_matching")
    row = layout.row()
    row.template_list("DPPT_UL_shots", "", settings, "shots", settings, "active_shot", rows=4)
    tools = row.column(align=True)
    tools.operator("dppt.add_photos", text="", icon="ADD")
    tools.operator("dppt.remove_shots", text="", icon="REMOVE")
    tools.separator()
    tools.menu("DPPT_MT_shots", text="", icon="DOWNARROW_HLT")
    tools.separator()
    tools.operator("dppt.look_through", text="", icon="VIEW_CAMERA")
    if shot := active_shot(context.scene):
        _draw_fields(layout, shot, sum(other.select for other in settings.shots))


def _draw_fields(layout: bpy.types.UILayout, shot: bpy.types.PropertyGroup, selected: int) -> None:
    def fields(parent: bpy.types.UILayout, **placeholders: str) -> None:
        column = form(parent).column(align=True)
        for name, placeholder in placeholders.items():
            row = column.row(align=True)
            row.prop(shot, name, placeholder=placeholder)
            if selected and name != "photo":
                row.operator("dppt.copy_to_selected", text="", icon="DUPLICATE").column = name

    fields(layout, camera="By name", analyzer="The camera's", light="The scene's")
    header, body = layout.panel("dppt_shot", default_closed=True)
    header.label(text="More")
    if body is not None:
        fields(
            body,
            light_polarizer="The light's",
            frame="Current",
            exposure="Metadata",
            pose="The camera's",
            mask="None",
            photo="",
        )
        column = form(body)
        for name in ("curve", *["mosaic"] * shot.analyzer.startswith("mosaic")):
            column.prop(shot.id_data.dppt, name)


CLASSES = (DPPT_UL_shots, DPPT_MT_shots)

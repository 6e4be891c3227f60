"""The panel that chooses what is drawn on the surfaces."""

import bpy

from ..operators import session
from ..operators.previews import has_photos
from .widgets import Sidebar, form, paragraph, status


class DPPT_PT_preview(Sidebar, bpy.types.Panel):
    bl_label = "Gradient Preview"
    bl_order = 1

    def draw(self, context: bpy.types.Context) -> None:
        layout, display = self.layout, context.window_manager.dppt
        photos, fitting = has_photos(context.scene), session.running("main") is not None
        grid = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for mode in (
            "NONE",
            "GRADIENT",
            "CONFIDENCE",
            "RESIDUAL",
            *["MAPS"] * (fitting or bool(session.current.live)),
        ):
            cell = grid.row(align=True)
            cell.enabled = photos or mode in ("NONE", "GRADIENT")
            cell.prop_enum(display, "surface", mode)
        if display.surface in ("NONE", "MAPS"):
            return
        column = form(layout)
        if display.surface != "RESIDUAL":
            column.prop(display, "channel")
        if photos:
            column.row().prop(display, "shots", expand=True)
        else:
            paragraph(
                context,
                layout,
                "With no photos, this is what the camera is sensitive to through its analyzer.",
            )
        status(context, layout, "surface")
        if not session.running("surface") and not (fitting and display.shots == "ALL"):
            layout.operator("dppt.refresh_preview", icon="FILE_REFRESH").which = "surface"


CLASSES = (DPPT_PT_preview,)

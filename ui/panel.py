"""The sidebar's panel, in the order of the work."""

import textwrap

import bpy

from ..dppt_addon.blender.properties import materials_in
from ..operators import session


class DPPT_PT_optimize(bpy.types.Panel):
    bl_label = "Optimize from polarized photos"
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "DPPT"

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings, current = self.layout, context.scene.dppt, session.current
        layout.operator("dppt.load_shots", icon="FILEBROWSER")
        layout.label(text=f"{len(settings.shots)} photos")
        for material in materials_in(context.scene):
            layout.prop(material.dppt, "recover", text=material.name, translate=False)
        layout.row().prop(settings, "solve")
        for name in ("size", "seconds", "device", "out"):
            layout.prop(settings, name)
        if current.run is None:
            layout.operator("dppt.optimize", icon="PLAY")
        else:
            layout.progress(
                text=current.run.progress.describe(), factor=current.run.progress.fraction
            )
            layout.operator("dppt.cancel", icon="X")
        for message in current.summary.warnings if current.summary else current.failure:
            for line in textwrap.wrap(message, 40):
                layout.label(text=line)


CLASSES = (DPPT_PT_optimize,)

"""The filter of a camera, light or mesh."""

import bpy


class DPPT_PT_filter(bpy.types.Panel):
    bl_label = "Polarizing Filter"
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_context = "data"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return context.object is not None and context.object.type in ("CAMERA", "LIGHT", "MESH")

    def draw(self, context: bpy.types.Context) -> None:
        for name in ("filter", "angle", "transmittance", "extinction_ratio", "retardance"):
            self.layout.prop(context.object.dppt, name)


CLASSES = (DPPT_PT_filter,)

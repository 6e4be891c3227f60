"""Entries in the 3D Viewport's Add menu."""

import bpy


class DPPT_MT_add(bpy.types.Menu):
    bl_label = "Polarization"

    def draw(self, context: bpy.types.Context) -> None:
        self.layout.operator_enum("dppt.add_sheet", "kind")
        self.layout.separator()
        self.layout.operator("dppt.add_flash", icon="LIGHT_SPOT")
        self.layout.operator("dppt.add_patch", icon="COLOR")


def draw_add_entry(menu: bpy.types.Menu, context: bpy.types.Context) -> None:
    menu.layout.menu("DPPT_MT_add", icon="MOD_WAVE")


CLASSES = (DPPT_MT_add,)

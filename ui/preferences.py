"""What `doctor` finds, in the add-on's preferences."""

import bpy

from . import readiness
from .widgets import paragraph, status


class DPPT_preferences(bpy.types.AddonPreferences):
    bl_idname = __name__.removesuffix(".ui.preferences")

    def draw(self, context: bpy.types.Context) -> None:
        layout, problems = self.layout, readiness.devices() or {}
        usable = [device for device, problem in problems.items() if not problem]
        for device, problem in problems.items():
            text = problem or ("Will be used." if device == usable[0] else "Can be used.")
            paragraph(context, layout, f"{device.upper()}: {text}", "X" if problem else "CHECKMARK")
        status(context, layout, "doctor")
        layout.operator("dppt.check_devices", icon="FILE_REFRESH")


CLASSES = (DPPT_preferences,)

"""What is drawn in the 3D Viewport. It only reads the scene."""

import bpy
import gpu

from . import axes, cards, drawing, surfaces


def draw_in_scene() -> None:
    context = bpy.context
    if context.space_data.overlay.show_overlays:
        gpu.state.blend_set("ALPHA")
        surfaces.draw(context)
        if context.window_manager.dppt.axes:
            axes.draw(context)
        gpu.state.blend_set("NONE")


def draw_on_top() -> None:
    if bpy.context.space_data.overlay.show_overlays:
        gpu.state.blend_set("ALPHA")
        cards.draw(bpy.context)
        gpu.state.blend_set("NONE")


release = drawing.release

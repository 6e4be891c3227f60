"""The scene as a render sees it.

A script's own dependency graph is the viewport's: other subdivision levels, other modifiers and
other hidden objects. Only a render engine is handed the render's, so this module is one.
"""

from collections.abc import Callable
from typing import TypeVar

import bpy

from .scratch import Scratch

Found = TypeVar("Found")


def visit_render_graph(
    context: bpy.types.Context,
    temporary: Scratch,
    visit: Callable[[bpy.types.Depsgraph, Callable[[int], None]], Found],
) -> Found:
    """`visit` also gets a function that takes the graph, and not the artist's scene, to a frame."""
    found: list[Found] = []
    failures: list[Exception] = []

    class DPPT_export(bpy.types.RenderEngine):
        bl_idname = "DPPT_EXPORT"
        bl_label = "DPPT export"

        def render(self, depsgraph: bpy.types.Depsgraph) -> None:
            try:
                found.append(visit(depsgraph, lambda frame: self.frame_set(frame, 0)))
            except Exception as error:  # Blender would only print it.
                failures.append(error)

    for obj in getattr(context, "objects_in_mode", None) or ():
        obj.update_from_editmode()
    context.view_layer.update()
    # The copy shares the objects. Its own settings keep the compositor from writing files.
    scene = temporary(context.scene.copy())
    scene.camera = scene.camera or next(obj for obj in scene.objects if obj.type == "CAMERA")
    for layer in scene.view_layers:
        layer.use = layer.name == context.view_layer.name
    render = scene.render
    render.use_compositing = render.use_sequencer = render.use_freestyle = False
    render.use_multiview = render.use_border = render.use_single_layer = False
    render.resolution_percentage = 1
    render.resolution_x, render.resolution_y = (
        max(side, 100) for side in (render.resolution_x, render.resolution_y)
    )
    bpy.utils.register_class(DPPT_export)
    try:
        render.engine = DPPT_export.bl_idname
        temporary.render(scene)
    finally:
        render.engine = context.scene.render.engine
        bpy.utils.unregister_class(DPPT_export)
    if failures:
        raise failures[0]
    return found[0]

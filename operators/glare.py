"""Turning the analyzer against glare."""

import bpy

from ..dppt_addon.blender.pipeline import glare_run, take_glare
from ..dppt_addon.blender.properties import settings_of
from ..dppt_addon.blender.shots import rows_of
from ..dppt_addon.jobs.console import follow
from . import session
from .base import Action


class DPPT_OT_remove_glare(Action, bpy.types.Operator):
    """Turn the camera's analyzer to where the render region (Ctrl B) or the frame is darkest"""

    bl_idname = "dppt.remove_glare"
    bl_label = "Remove Glare"

    def act(self, context: bpy.types.Context) -> None:
        scene, identity = context.scene, context.scene.session_uid
        run = glare_run(context, rows_of(scene), settings_of(scene))

        def take(answer: dict[str, object]) -> None:
            session.current.glare = take_glare(session.scene_of(identity), answer)
            if not bpy.app.background:
                session.push_undo("Remove Glare")

        if bpy.app.background:
            take(follow(run))
        else:
            session.watch("glare", run, on_answer=take)


CLASSES = (DPPT_OT_remove_glare,)

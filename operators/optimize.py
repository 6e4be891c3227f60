"""Starting and cancelling a run."""

import tempfile
import time
from pathlib import Path

import bpy

from ..dppt_addon.blender.pipeline import make_job, take_result
from ..dppt_addon.blender.properties import absolute, rows_of, settings_of
from ..dppt_addon.jobs.console import follow
from ..dppt_addon.jobs.folder import job_folder
from ..dppt_addon.jobs.run import Order, Run, prepare_output
from ..dppt_addon.model.errors import InputError, WorkerError
from . import session


class DPPT_OT_optimize(bpy.types.Operator):
    """Recover albedo, roughness and normal maps from the photos, and put them on the materials"""

    bl_idname = "dppt.optimize"
    bl_label = "Optimize"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return session.current.run is None

    def execute(self, context: bpy.types.Context) -> set[str]:
        scene, began = context.scene, time.time()
        try:
            job, out = make_job(context, rows_of(scene), settings_of(scene)), _output(scene)
            prepare_output(out)
            run = Run(Order("solve", str(out), str(job_folder(out)), began), job)
            if bpy.app.background:
                follow(run)
                take_result(scene, out)
            else:
                session.watch(run, scene)
        except (InputError, WorkerError, OSError) as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


class DPPT_OT_cancel(bpy.types.Operator):
    """Stop the run, and leave the materials as they are"""

    bl_idname = "dppt.cancel"
    bl_label = "Cancel"

    def execute(self, context: bpy.types.Context) -> set[str]:
        if session.current.run is None:
            return {"CANCELLED"}
        session.forget()
        return {"FINISHED"}


def _output(scene: bpy.types.Scene) -> Path:
    """A file that was never saved has no folder beside it."""
    folder = scene.dppt.out or "//dppt"
    if folder.startswith("//") and not bpy.data.is_saved:
        return Path(tempfile.mkdtemp(prefix="dppt-"))
    return absolute(folder)


CLASSES = (DPPT_OT_optimize, DPPT_OT_cancel)

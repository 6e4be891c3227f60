"""Starting, stopping and cancelling a run."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import bpy

from ..dppt_addon.blender import example
from ..dppt_addon.blender.paths import absolute
from ..dppt_addon.blender.pipeline import make_job, take_result, taking_result
from ..dppt_addon.blender.properties import settings_of
from ..dppt_addon.blender.shots import rows_of
from ..dppt_addon.jobs.console import follow
from ..dppt_addon.jobs.folder import job_folder
from ..dppt_addon.jobs.run import Order, Run, prepare_output
from ..dppt_addon.model.scene import Layers
from . import session
from .base import Action
from .previews import read_surfaces
from .session import current


class Idle:
    @classmethod
    def poll(cls: bpy.types.Operator, context: bpy.types.Context) -> bool:
        cls.poll_message_set("A run is under way")
        return session.running("main") is None


class DPPT_OT_optimize(Action, Idle, bpy.types.Operator):
    """Recover albedo, roughness and normal maps from the photos, and put them on the materials"""

    bl_idname = "dppt.optimize"
    bl_label = "Optimize"
    bl_options: set[str] = set()  # The undo step comes with the maps.

    def act(self, context: bpy.types.Context) -> None:
        scene, began, watched = context.scene, time.time(), not bpy.app.background
        job, folder = (
            make_job(context, rows_of(scene), settings_of(scene)),
            scene.dppt.out or "//dppt",
        )
        lasting = bpy.data.is_saved or not folder.startswith("//")
        out = absolute(folder) if lasting else Path(tempfile.mkdtemp(prefix="dppt-"))
        prepare_output(out)
        run = Run(Order("solve", str(out), str(job_folder(out)), began, watched=watched), job)
        if not watched:
            follow(run)
            current.summary = take_result(scene, out, lasting)
            return
        read_surfaces(context, job)
        current.summary, current.errors, current.live = None, run.errors, {}
        identity = scene.session_uid
        session.watch("main", run, _show, lambda _: _take(identity, out, lasting))
        if context.window_manager.dppt.surface == "NONE":
            context.window_manager.dppt.surface = "MAPS"


def _show(layers: Layers) -> None:
    if bpy.context.window_manager.dppt.shots == "ALL":
        current.surface, current.reference = layers, current.reference if current.live else layers
    current.live = layers


def _take(scene_identity: int, out: Path, lasting: bool) -> Iterator[None]:
    for current.summary in taking_result(session.scene_of(scene_identity), out, lasting):
        yield
    session.push_undo("Optimize from Polarized Photos")


class DPPT_OT_stop(bpy.types.Operator):
    """Finish now, and put the best maps so far on the materials"""

    bl_idname = "dppt.stop"
    bl_label = "Stop and Keep"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        run = session.running("main")
        return run is not None and run.order.task == "solve" and not run.stopping

    def execute(self, context: bpy.types.Context) -> set[str]:
        current.watches["main"].run.stop()
        return {"FINISHED"}


class DPPT_OT_cancel(bpy.types.Operator):
    """Stop the run, and leave the materials as they are"""

    bl_idname = "dppt.cancel"
    bl_label = "Cancel"

    def execute(self, context: bpy.types.Context) -> set[str]:
        if session.running("main") is None or current.watches["main"].closing:
            return {"CANCELLED"}
        session.cancel("main")
        current.errors, current.live, current.surface = [], {}, {}
        context.window_manager.dppt.surface = "NONE"
        session.redraw()
        return {"FINISHED"}


class DPPT_OT_load_example(Action, Idle, bpy.types.Operator):
    """Add a scene with a ball, cameras, a flash and simulated photos, ready to optimize"""

    bl_idname = "dppt.load_example"
    bl_label = "Load Example"

    def act(self, context: bpy.types.Context) -> None:
        scene = bpy.data.scenes.new("DPPT Example")
        if context.window is not None:
            context.window.scene = scene
        photos = Path(bpy.utils.user_resource("DATAFILES", path="dppt-example"))
        with context.temp_override(scene=scene, view_layer=scene.view_layers[0]):
            run = example.photography(bpy.context, photos)
        if bpy.app.background:
            follow(run)
        else:
            current.summary, current.errors, current.live = None, [], {}
            session.watch("main", run)


class DPPT_OT_check_devices(bpy.types.Operator):
    """Find out which of the GPU and the CPU can be used"""

    bl_idname = "dppt.check_devices"
    bl_label = "Check Again"

    def execute(self, context: bpy.types.Context) -> set[str]:
        check_devices()
        return {"FINISHED"}


def check_devices() -> None:
    def keep(answer: dict[str, dict[str, str]]) -> None:
        current.devices = answer["devices"]

    current.devices = None
    session.watch("doctor", Run(Order("doctor")), on_answer=keep)


CLASSES = (
    DPPT_OT_optimize,
    DPPT_OT_stop,
    DPPT_OT_cancel,
    DPPT_OT_load_example,
    DPPT_OT_check_devices,
)

"""The run that this Blender is waiting for. Only the main thread comes here."""

from dataclasses import dataclass, field
from pathlib import Path

import bpy

from ..dppt_addon.blender.pipeline import take_result
from ..dppt_addon.jobs.run import Cancelled, Run
from ..dppt_addon.jobs.summary import Summary
from ..dppt_addon.model.errors import InputError, WorkerError

POLL_SECONDS = 0.2


@dataclass
class Session:
    run: Run | None = None
    scene: str = ""
    summary: Summary | None = None
    failure: list[str] = field(default_factory=list)


current = Session()


def watch(run: Run, scene: bpy.types.Scene) -> None:
    """Start a run, and put its maps on the materials when it ends."""
    forget()
    current.run, current.scene = run, scene.name
    run.start()
    bpy.app.timers.register(_poll)


@bpy.app.handlers.persistent  # type: ignore[untyped-decorator]
def forget(*_: object) -> None:
    """Cancel any run, and drop what is known of the last."""
    if current.run is not None:
        current.run.cancel()
    if bpy.app.timers.is_registered(_poll):
        bpy.app.timers.unregister(_poll)
    vars(current).update(vars(Session()))


def _poll() -> float | None:
    run = current.run
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            area.tag_redraw()
    if run is None:
        return None
    if run.is_alive():
        return POLL_SECONDS
    current.run = None
    try:
        run.outcome()
        scene = bpy.data.scenes.get(current.scene, bpy.context.scene)
        current.summary = take_result(scene, Path(run.order.out))
        bpy.ops.ed.undo_push(message="Optimize from Polarized Photos")
    except Cancelled:
        pass
    except (InputError, WorkerError, OSError) as error:
        current.failure = str(error).splitlines()
    return None

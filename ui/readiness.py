"""The checklist as last computed. A panel only asks for a new one, so that it draws at once."""

import bpy

from ..dppt_addon.blender.checklist import Obstacle, obstacles
from ..operators import session
from ..operators.optimize import check_devices

DELAY_SECONDS = 0.25

_found: list[Obstacle] = []


def latest() -> list[Obstacle]:
    if not bpy.app.timers.is_registered(_refresh):
        bpy.app.timers.register(_refresh, first_interval=DELAY_SECONDS, persistent=True)
    return _found


def devices() -> dict[str, str] | None:
    """Each device's problem. None until the first check, which this starts, has ended."""
    current = session.current
    if (
        current.devices is None
        and not session.running("doctor")
        and "doctor" not in current.failures
    ):
        check_devices()
    return current.devices


def stop() -> None:
    if bpy.app.timers.is_registered(_refresh):
        bpy.app.timers.unregister(_refresh)


def _refresh() -> None:
    found = [*obstacles(bpy.context), *_device_obstacles(bpy.context.scene.dppt.device)]
    if found != _found:
        _found[:] = found
        session.redraw(only_panels=True)


def _device_obstacles(wanted: str) -> list[Obstacle]:
    problems = devices() or {}
    allowed = [
        name for name in problems if wanted == "auto" or (name == "cpu") == (wanted == "cpu")
    ]
    if not allowed or not all(problems[name] for name in allowed):
        return []
    message = problems["cuda"] + " Or set Device to Auto." if wanted == "gpu" else problems["cpu"]
    return [Obstacle(message, "Check Again", "dppt.check_devices")]

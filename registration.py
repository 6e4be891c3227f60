"""Everything that the add-on adds to Blender, and takes away again."""

import atexit
from collections.abc import Callable
from contextlib import ExitStack

import bpy

from . import operators, ui
from .dppt_addon import cli
from .dppt_addon.blender import map_images, paths, properties
from .operators import session

_HANDLERS: tuple[tuple[str, Callable[..., None]], ...] = (
    ("load_pre", session.forget),
    ("save_pre", properties.stamp),
    ("save_pre", map_images.before_saving),
    ("save_pre", paths.before_saving),
    ("save_post", paths.after_saving),
    ("save_post_fail", paths.after_saving),
)
_undo = ExitStack()


def register() -> None:
    if not bpy.app.binary_path:  # The bpy module hangs at exit if anything is still registered.
        atexit.register(unregister)
        _undo.callback(atexit.unregister, unregister)
        atexit.register(_forget_drivers)
    for kind in (*properties.CLASSES, *operators.CLASSES, *ui.CLASSES):
        bpy.utils.register_class(kind)
        _undo.callback(bpy.utils.unregister_class, kind)
    for owner, group in (properties.OWNERS | operators.OWNERS).items():
        owner.dppt = bpy.props.PointerProperty(type=group)
        _undo.callback(delattr, owner, "dppt")
    for event, handler in _HANDLERS:
        handlers = getattr(bpy.app.handlers, event)
        handlers.append(bpy.app.handlers.persistent(handler))
        _undo.callback(handlers.remove, handler)
    ui.attach(_undo)
    _undo.callback(session.forget)
    command = bpy.utils.register_cli_command("dppt", cli.main)
    _undo.callback(bpy.utils.unregister_cli_command, command)


def _forget_drivers() -> None:
    """Their names hold on to the bpy module, which then hangs at exit as well."""
    bpy.app.driver_namespace.clear()


def unregister() -> None:
    _undo.close()

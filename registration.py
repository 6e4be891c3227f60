"""Everything that the add-on adds to Blender, and takes away again."""

from contextlib import ExitStack

import bpy

from . import operators, ui
from .dppt_addon import cli
from .dppt_addon.blender import properties
from .operators import session

_undo = ExitStack()


def register() -> None:
    for kind in (*properties.CLASSES, *operators.CLASSES, *ui.CLASSES):
        bpy.utils.register_class(kind)
        _undo.callback(bpy.utils.unregister_class, kind)
    for owner, group in properties.OWNERS.items():
        owner.dppt = bpy.props.PointerProperty(type=group)
        _undo.callback(delattr, owner, "dppt")
    bpy.app.handlers.load_pre.append(session.forget)
    _undo.callback(bpy.app.handlers.load_pre.remove, session.forget)
    _undo.callback(session.forget)
    _undo.callback(
        bpy.utils.unregister_cli_command, bpy.utils.register_cli_command("dppt", cli.main)
    )


def unregister() -> None:
    _undo.close()

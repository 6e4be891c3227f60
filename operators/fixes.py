"""The checklist's buttons for meshes."""

import bpy

from ..dppt_addon.blender.meshes import smart_unwrap
from ..dppt_addon.blender.scratch import scratch
from ..dppt_addon.common.errors import InputError
from .base import Action, named_object


class DPPT_OT_unwrap(Action, bpy.types.Operator):
    """Give this mesh a UV map, by Smart UV Project"""

    bl_idname = "dppt.unwrap"
    bl_label = "Unwrap"

    name: bpy.props.StringProperty()

    def act(self, context: bpy.types.Context) -> None:
        obj = named_object(context, self.name)
        if obj.mode != "OBJECT" or not obj.data.is_editable:
            raise InputError(
                f'To unwrap "{obj.name}" from here, it must be local and in Object Mode.'
            )
        with scratch() as temporary:
            uvs = smart_unwrap(temporary.stand_in(temporary(obj.data.copy())), "UVMap")
            obj.data.uv_layers.new(name="UVMap").uv.foreach_set("vector", uvs.ravel())


class DPPT_OT_add_material(Action, bpy.types.Operator):
    """Give this mesh a material for the maps to go on"""

    bl_idname = "dppt.add_material"
    bl_label = "Add a Material"

    name: bpy.props.StringProperty()

    def act(self, context: bpy.types.Context) -> None:
        obj = named_object(context, self.name)
        obj.active_material = material = bpy.data.materials.new(obj.name)
        if bpy.app.version < (5, 0):
            material.use_nodes = True


CLASSES = (DPPT_OT_unwrap, DPPT_OT_add_material)

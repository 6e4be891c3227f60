"""Loading shots."""

import bpy
from bpy_extras.io_utils import ImportHelper

from ..dppt_addon.blender.properties import absolute, store_rows
from ..dppt_addon.model.errors import InputError
from ..dppt_addon.model.shot_list import read_shot_list


class DPPT_OT_load_shots(bpy.types.Operator, ImportHelper):
    """Replace the scene's shots with those of a CSV shot list"""

    bl_idname = "dppt.load_shots"
    bl_label = "Load Shot List"
    bl_options = {"UNDO"}

    filename_ext = ".csv"
    filter_glob: bpy.props.StringProperty(default="*.csv", options={"HIDDEN"})

    def execute(self, context: bpy.types.Context) -> set[str]:
        try:
            store_rows(context.scene, read_shot_list(absolute(self.filepath)))
        except InputError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


CLASSES = (DPPT_OT_load_shots,)

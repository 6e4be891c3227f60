"""Recover a scene's materials from a script, with the extension installed.

blender -b scene.blend --python-exit-code 1 --python recover.py -- shots.csv out
"""

import sys
from pathlib import Path

import bpy

shots, out = (Path(argument).absolute() for argument in sys.argv[sys.argv.index("--") + 1 :])

settings = bpy.context.scene.dppt
settings.out = str(out)
settings.quality = "draft"

bpy.ops.dppt.load_shots(filepath=str(shots))
bpy.ops.dppt.optimize()  # Without a window, this returns when the maps are in place.
bpy.ops.wm.save_as_mainfile(filepath=str(out / "result.blend"))

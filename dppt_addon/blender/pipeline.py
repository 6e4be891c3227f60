"""Blender's two ends of a run, shared by the operators and the commands."""

from collections.abc import Sequence
from pathlib import Path

import bpy

from ..jobs.summary import Summary
from ..model.checks import check
from ..model.errors import InputError
from ..model.job import Job
from ..model.rig import set_up
from ..model.settings import Settings
from ..model.shot_list import Row
from .export import export_scene
from .write_back import write_back


def make_job(
    context: bpy.types.Context, rows: Sequence[Row], settings: Settings, needs_photos: bool = True
) -> Job:
    """Without `needs_photos` and without rows, the one shot is the active camera's."""
    if needs_photos and not rows:
        raise InputError("There are no shots. Load a shot list in the panel, or give --shots.")
    scene = export_scene(context)
    camera = scene.cameras[0].name
    shots = set_up(rows or [Row("The view", Path(f"{camera}.exr"), camera)], scene)
    job = Job(scene, shots, settings)
    check(job, needs_photos)
    return job


def take_result(scene: bpy.types.Scene, out: Path) -> Summary:
    summary = Summary.read(out)
    write_back(scene, summary.recovered(out))
    return summary


def open_file(path: Path) -> None:
    """Without running any of its scripts."""
    if not path.is_file():
        raise InputError(f'The scene "{path}" is missing. Give the path of a .blend file.')
    try:
        bpy.ops.wm.open_mainfile(filepath=str(path), load_ui=False, use_scripts=False)
    except RuntimeError as error:
        raise InputError(f'Blender cannot open "{path}". {str(error).strip()}') from error


def save_copy(path: Path) -> None:
    bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, relative_remap=True)

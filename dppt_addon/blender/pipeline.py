"""Blender's two ends of a run, shared by the operators and the commands."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ..jobs.run import Order, Run
from ..jobs.summary import Summary
from ..model.checks import check
from ..model.errors import InputError
from ..model.job import Job
from ..model.rig import frame_of, set_up
from ..model.scene import Scene
from ..model.settings import Settings
from ..model.shot_list import Row
from .corrections import correct
from .export import export_scene
from .paths import stored_path
from .shapes import add_shape, check_shapes
from .write_back import pack_map, write_back


def make_job(
    context: bpy.types.Context, rows: Sequence[Row], settings: Settings, needs_photos: bool = True
) -> Job:
    """Without `needs_photos`, and with no row in use, the one shot is the active camera's view."""
    if needs_photos and not any(row.used for row in rows):
        raise InputError("There are no shots. Add photos in the panel, or give --shots.")
    frames = {frame for row in rows if row.used and (frame := frame_of(row)) is not None}
    scene = export_scene(context, sorted(frames))
    shots = set_up(rows, scene) or set_up(_own_view(rows, scene), scene)
    shots = tuple(replace(shot, curve=settings.curve, mosaic=settings.mosaic) for shot in shots)
    job = Job(scene, shots, settings)
    check(job, needs_photos)
    if needs_photos and "shape" in settings.solve:
        check_shapes(context.scene, job)
    return job


def view_job(context: bpy.types.Context, rows: Sequence[Row], settings: Settings) -> Job:
    """Of the active camera's own view."""
    return make_job(context, [replace(row, used=False) for row in rows], settings, False)


def glare_run(
    context: bpy.types.Context,
    rows: Sequence[Row],
    settings: Settings,
    region: Sequence[float] | None = None,
) -> Run:
    """By default in the render region, or else the whole frame."""
    render = context.scene.render
    border = render.border_min_x, render.border_min_y, render.border_max_x, render.border_max_y
    left, bottom, right, top = region = region or (border if render.use_border else (0, 0, 1, 1))
    if not (0 <= left < right <= 1 and 0 <= bottom < top <= 1):
        raise InputError("The region is empty or outside the frame. Mark the glare again.")
    return Run(Order("glare", details={"region": region}), view_job(context, rows, settings))


def take_glare(scene: bpy.types.Scene, answer: Mapping[str, Any]) -> str:
    """Returns what was done."""
    if answer["camera"] not in scene.objects:
        raise InputError(f'The camera "{answer["camera"]}" is gone.')
    camera = scene.objects[answer["camera"]]
    camera.dppt.filter, camera.dppt.angle = "LINEAR", answer["angle"]
    camera.update_tag()
    degrees = math.degrees(answer["angle"])
    return f"At {degrees:.1f}°, the region is {answer['removed']:.0%} darker than on average."


def _own_view(rows: Sequence[Row], scene: Scene) -> list[Row]:
    """Through the camera's own filter, and lit like the first of its rows."""
    camera = scene.cameras[0].name
    lit_like = next((row for row in rows if row.camera == camera), Row("", Path()))
    view = Row(
        "The view", Path(f"{camera}.exr"), camera, "", lit_like.light, lit_like.light_polarizer
    )
    return [view, *rows]


def taking_result(scene: bpy.types.Scene, out: Path, keeps_files: bool = True) -> Iterator[Summary]:
    """Write back, in steps that are short enough to take between a window's redraws.

    Maps are packed whatever the settings say, unless the folder `keeps_files`.
    """
    summary = Summary.read(out)
    write_back(scene, summary.recovered(out), summary.uv_maps, summary.tiles)
    correct(scene, summary, out)
    for name, file in summary.shapes.items():
        add_shape(scene, name, np.load(out / file))
    scene.dppt.report = stored_path(out / "report.html")
    yield summary
    if summary.storage == "packed" or not keeps_files:
        for material, name in product(summary.materials, summary.solved):
            pack_map(material, name)
            yield summary


def take_result(scene: bpy.types.Scene, out: Path, keeps_files: bool = True) -> Summary:
    *_, summary = taking_result(scene, out, keeps_files)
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

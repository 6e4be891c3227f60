"""The commands that start from a .blend file."""

import json
import math
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np

from ..blender.pipeline import glare_run, make_job, open_file, save_copy, take_glare, take_result
from ..blender.properties import settings_of
from ..blender.reconstruction import import_colmap
from ..blender.shots import Search, rows_of, store_rows
from ..jobs.console import follow
from ..jobs.folder import job_folder, load_job, save_job, solved_mark, with_own_photos
from ..jobs.run import Order, Run, prepare_output
from ..model.errors import InputError, suggestion
from ..model.job import Job
from ..model.shot_list import Row

_FREE_ON_RESUME = ("seconds", "device")


def optimize(arguments: Namespace) -> None:
    out, folder = arguments.out, job_folder(arguments.out)
    result = _result_file(arguments)
    if arguments.resume and (folder / "job.json").exists():
        _resume(arguments)
    else:
        follow(Run(Order("solve", str(out), str(folder), arguments.began), _job(arguments)))
    for finding in take_result(bpy.context.scene, out).findings:
        print(finding)
    save_copy(result)
    print(f"Scene: {result}\nReport: {out / 'report.html'}")


def render(arguments: Namespace) -> None:
    order = Order("render", str(arguments.out), details={"stokes": arguments.stokes})
    follow(Run(order, _job(arguments, needs_photos=False)))
    print(f"Renders: {arguments.out}")


def gradient(arguments: Namespace) -> None:
    follow(Run(Order("gradient", str(arguments.out)), _job(arguments)))
    print(f"Gradients: {arguments.out}")


def derivative(arguments: Namespace) -> None:
    order = Order("derivative", str(arguments.out), details={"parameter": arguments.by})
    follow(Run(order, _job(arguments, needs_photos=False)))
    print(f"Derivatives: {arguments.out}")


def glare(arguments: Namespace) -> None:
    result, (rows, _) = _result_file(arguments), _open(arguments)
    scene = bpy.context.scene
    run = glare_run(bpy.context, rows, settings_of(scene, **arguments.settings), arguments.region)
    prepare_output(arguments.out)
    answer = follow(run)
    print(take_glare(scene, answer))
    save_copy(result)
    report = {
        "filters": {answer["camera"]: math.degrees(answer["angle"])},
        "removed": answer["removed"],
    }
    (arguments.out / "glare.json").write_text(json.dumps(report), encoding="utf-8")
    print(f"Scene: {result}")


def export(arguments: Namespace) -> None:
    job, folder = _job(arguments), job_folder(arguments.out)
    save_job(with_own_photos(job, folder), folder)
    for warning in job.scene.warnings:
        print(f"Warning: {warning}")
    print(f"Job: {arguments.out}")


def _result_file(arguments: Namespace) -> Path:
    result: Path = arguments.out / "result.blend"
    if result.resolve() == arguments.scene.resolve():
        raise InputError(f'The result would replace the input "{result}". Choose another --out.')
    return result


def _job(arguments: Namespace, needs_photos: bool = True) -> Job:
    rows, unmatched = _open(arguments)
    settings = settings_of(bpy.context.scene, **arguments.settings)
    job = make_job(bpy.context, rows, settings, needs_photos)
    prepare_output(arguments.out)
    return replace(job, scene=replace(job.scene, warnings=(*unmatched, *job.scene.warnings)))


def _open(arguments: Namespace) -> tuple[list[Row], list[str]]:
    """With the cameras, patches and shots that the options add. Also what was not matched."""
    open_file(arguments.scene)
    scene = bpy.context.scene
    if arguments.colmap:
        print(import_colmap(bpy.context, arguments.colmap))
    for text in getattr(arguments, "patches", None) or ():
        _mark_patch(scene, text)
    if not arguments.shots:
        return rows_of(scene), []
    rows, account = Search.of(scene, [arguments.shots]).wait()
    store_rows(scene, rows)
    for line in account[:1]:
        print(line)
    return rows, account[1:]


def _mark_patch(scene: bpy.types.Scene, text: str) -> None:
    name, _, numbers = text.rpartition("=")
    try:
        albedo = np.broadcast_to(np.array(numbers.split(","), float), 3)
    except ValueError:
        albedo = np.zeros(3)
    if not name or not ((albedo > 0) & (albedo <= 1)).all():
        raise InputError(f'Give "--patch {text}" as an object and its linear albedo: Card=0.18.')
    if name not in scene.objects:
        hint = suggestion(name, scene.objects.keys())
        raise InputError(f'The scene has no object "{name}" to be a patch. {hint}')
    scene.objects[name].dppt.patch, scene.objects[name].dppt.patch_albedo = True, albedo


def _resume(arguments: Namespace) -> None:
    """Solve the folder's job, unless that has been done."""
    _open(arguments)
    folder = job_folder(arguments.out)
    saved = load_job(folder).settings
    for name, value in arguments.settings.items():
        own = getattr(saved, name)
        same = set(value) == set(own) if isinstance(value, tuple) else value == own
        if not same and name not in _FREE_ON_RESUME:
            raise InputError(
                f'The job in "{arguments.out}" differs in its {name}. Leave out --resume.'
            )
    if not solved_mark(folder).exists():
        overrides = tuple(one for one in arguments.settings.items() if one[0] in _FREE_ON_RESUME)
        follow(Run(Order("solve", str(arguments.out), str(folder), arguments.began, overrides)))

"""The commands that start from a .blend file."""

from argparse import Namespace

import bpy

from ..blender.pipeline import make_job, open_file, save_copy, take_result
from ..blender.properties import settings_of
from ..blender.shots import read_shots, rows_of, store_rows
from ..jobs.console import follow
from ..jobs.folder import job_folder, load_job, save_job, solved_mark, with_own_photos
from ..jobs.run import Order, Run, prepare_output
from ..model.errors import InputError
from ..model.job import Job

_FREE_ON_RESUME = ("seconds", "device")


def optimize(arguments: Namespace) -> None:
    out, folder = arguments.out, job_folder(arguments.out)
    result = out / "result.blend"
    if result.resolve() == arguments.scene.resolve():
        raise InputError(f'The result would replace the input "{result}". Choose another --out.')
    if arguments.resume and (folder / "job.json").exists():
        _resume(arguments)
    else:
        follow(Run(Order("solve", str(out), str(folder), arguments.began), _job(arguments)))
    take_result(bpy.context.scene, out)
    save_copy(result)
    print(f"Scene: {result}\nReport: {out / 'report.html'}")


def render(arguments: Namespace) -> None:
    task = "render with Stokes images" if arguments.stokes else "render"
    follow(Run(Order(task, str(arguments.out)), _job(arguments, needs_photos=False)))
    print(f"Renders: {arguments.out}")


def gradient(arguments: Namespace) -> None:
    follow(Run(Order("gradient", str(arguments.out)), _job(arguments)))
    print(f"Gradients: {arguments.out}")


def export(arguments: Namespace) -> None:
    job, folder = _job(arguments), job_folder(arguments.out)
    save_job(with_own_photos(job, folder), folder)
    for warning in job.scene.warnings:
        print(f"Warning: {warning}")
    print(f"Job: {arguments.out}")


def _job(arguments: Namespace, needs_photos: bool = True) -> Job:
    open_file(arguments.scene)
    scene = bpy.context.scene
    rows = read_shots(scene, arguments.shots) if arguments.shots else rows_of(scene)
    job = make_job(bpy.context, rows, settings_of(scene, **arguments.settings), needs_photos)
    if arguments.shots:
        store_rows(scene, rows)
    prepare_output(arguments.out)
    return job


def _resume(arguments: Namespace) -> None:
    """Solve the folder's job, unless that has been done."""
    open_file(arguments.scene)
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

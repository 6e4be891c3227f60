"""What the worker can be asked to do. Each task writes its files, and returns a summary."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..fitting.fit import fit
from ..fitting.gradient import map_gradients
from ..fitting.problem import Problem
from ..model.checks import check
from ..model.errors import refuse
from ..model.job import Job
from ..model.names import file_stems
from ..model.result import Progress
from ..model.scene import Array
from ..photos.files import image_size, write_image
from ..photos.pictures import angle_picture, as_bytes, degree_of_polarization
from ..tracing.images import Frame, Imager
from ..tracing.stage import Stage
from ..tracing.views import group
from .folder import job_folder, solved_mark
from .report import write_report
from .summary import Summary

CLOSING_SECONDS = 2.5
"""Kept back from a time limit, for the report and for writing back."""


@dataclass(frozen=True)
class Context:
    out: Path
    device: str
    began: float
    tell: Callable[[Progress], None]


def solve(job: Job, context: Context) -> dict[str, Any]:
    check(job, needs_photos=True)
    limit = job.settings.seconds or math.inf
    result = fit(job, context.began + max(limit - CLOSING_SECONDS, limit / 2), context.tell)
    summary = Summary(
        materials=_write_maps(result.maps, context.out, ""),
        device=context.device,
        seconds=round(time.time() - context.began, 2),
        warnings=[*job.scene.warnings, *result.warnings],
        solved=list(job.settings.maps),
        converged=result.converged,
        error=result.errors[-1][1] if result.errors else None,
        exposure=result.exposure,
    )
    write_report(context.out / "report.html", job, result, summary)
    summary.write(context.out)
    solved_mark(job_folder(context.out)).touch()
    return {"warnings": summary.warnings}


def gradient(job: Job, context: Context) -> dict[str, Any]:
    problem = Problem.of(job, keep_sizes=True)
    _write_maps(map_gradients(problem, context.tell), context.out, "_gradient")
    return {"warnings": [*job.scene.warnings, *problem.plan.warnings]}


def render(job: Job, context: Context, with_stokes: bool = False) -> dict[str, Any]:
    shots = job.shots
    stems = file_stems([shot.photo.stem for shot in shots])
    photos = {shot.photo.resolve() for shot in shots if shot.photo.is_file()}
    clashes = photos & {(context.out / f"{stem}.exr").resolve() for stem in stems}
    refuse(
        [f'A render would replace the photo "{path}". Choose another --out.' for path in clashes][
            :1
        ]
    )
    sizes = [image_size(s.photo) if s.photo.is_file() else s.camera.resolution for s in shots]
    views = group(shots, sizes)
    imager = Imager(
        Stage.build(job.scene, views, job.settings.depth), None, shots, job.settings.seed
    )
    for index, view in enumerate(views):
        context.tell(Progress("Rendering", index / len(views)))
        frame = Frame(index, view)
        traced = imager.stokes(frame, job.settings.spp)
        for shot in view.shots:
            stokes = traced * np.float32(2 ** shots[shot].exposure)
            write_image(context.out / f"{stems[shot]}.exr", imager.photo(frame, shot, stokes))
            if with_stokes:
                _write_stokes(stokes, context.out, stems[shot])
    return {"warnings": job.scene.warnings}


def _write_stokes(stokes: Array, out: Path, stem: str) -> None:
    for index in range(4):
        component = stokes[index] if index < len(stokes) else np.zeros_like(stokes[0])
        write_image(out / f"{stem}_s{index}.exr", component)
    write_image(out / f"{stem}_degree.png", as_bytes(degree_of_polarization(stokes)))
    write_image(out / f"{stem}_angle.png", angle_picture(stokes))


def _write_maps(
    maps: dict[str, dict[str, Array]], out: Path, suffix: str
) -> dict[str, dict[str, str]]:
    """Returns the files' names, by material and map."""
    files: dict[str, dict[str, str]] = {}
    for (material, own), stem in zip(maps.items(), file_stems(list(maps)), strict=True):
        files[material] = {name: f"{stem}_{name}{suffix}.exr" for name in own}
        for name, pixels in own.items():
            write_image(out / files[material][name], pixels)
    return files


TASKS: dict[str, Callable[[Job, Context], dict[str, Any]]] = {
    "solve": solve,
    "gradient": gradient,
    "render": render,
    "render with Stokes images": lambda job, context: render(job, context, with_stokes=True),
}

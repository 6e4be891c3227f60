"""What the worker can be asked to do. Each task writes its files, and returns warnings."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..fitting.deadline import Deadline
from ..fitting.fit import fit
from ..fitting.gradient import map_gradients, view_gradients
from ..fitting.problem import Problem
from ..fitting.snapshots import glance
from ..model.analyzer import analyzed
from ..model.checks import check
from ..model.color import to_srgb
from ..model.errors import InputError
from ..model.job import Job
from ..model.names import file_stems
from ..model.result import SNAPSHOT_SIDE, Layers, Progress
from ..model.scene import Array
from ..model.settings import GLANCE
from ..photos.files import write_image
from ..photos.measurements import shot_size
from ..photos.pictures import angle_picture, as_bytes, degree_of_polarization
from ..tracing.images import Frame, Imager
from ..tracing.stage import Stage
from ..tracing.views import group
from .folder import job_folder, solved_mark
from .report import write_report
from .summary import Summary

CLOSING_SECONDS = 2.5
"""Kept back from a time limit, for the report and for writing back."""
PREVIEW_PATHS = 64


@dataclass(frozen=True)
class Context:
    out: Path
    device: str
    began: float
    deadline: Deadline
    """The parent can bring it forward, to stop a fit and keep its maps."""
    tell: Callable[[Progress], None]
    show: Callable[[Layers], None] | None
    """Hands images to the parent, if that has a window to show them in."""


def solve(job: Job, context: Context) -> list[str]:
    check(job, needs_photos=True)
    settings, deadline = job.settings, context.deadline
    limit = settings.seconds or math.inf
    deadline.at = min(deadline.at, context.began + max(limit - CLOSING_SECONDS, limit / 2))
    result = fit(job, deadline, context.tell, context.show)
    solved_mark(job_folder(context.out)).unlink(missing_ok=True)
    files = _write_maps(result.maps, context.out, ".exr")
    if settings.storage == "png":
        files = _write_maps(result.maps, context.out, ".png")
    summary = Summary(
        device=context.device,
        seconds=round(time.time() - context.began, 2),
        warnings=[*job.scene.warnings, *result.warnings],
        materials=files,
        uv_maps={m.name: m.uv_map for m in job.scene.materials if m.name in files},
        solved=list(settings.maps),
        storage=settings.storage,
        converged=result.converged,
        error=result.errors[-1][1] if result.errors else None,
        exposure=result.exposure,
    )
    write_report(context.out / "report.html", job, result, summary)
    summary.write(context.out)
    solved_mark(job_folder(context.out)).touch()
    return summary.warnings


def gradient(job: Job, context: Context) -> list[str]:
    problem = Problem.of(job, job.settings.effort, keep_sizes=True)
    _write_maps(map_gradients(problem, context.tell), context.out, "_gradient.exr")
    return list(job.scene.warnings)


def render(job: Job, context: Context, with_stokes: bool = False) -> list[str]:
    shots, stems = job.shots, file_stems([shot.photo.stem for shot in job.shots])
    photos = {shot.photo.resolve() for shot in shots if shot.photo.is_file()}
    for path in photos & {(context.out / f"{stem}.exr").resolve() for stem in stems}:
        raise InputError(f'A render would replace the photo "{path}". Choose another --out.')
    views = group(shots, [shot_size(shot) for shot in shots])
    imager = Imager(Stage.build(job.scene, views, job.settings.depth), None, job.settings.seed)
    for index, view in enumerate(views):
        context.tell(Progress("Rendering", index / len(views)))
        frame = Frame(index, view)
        traced = imager.stokes(frame, job.settings.spp)
        for shot, stem in ((shots[number], stems[number]) for number in view.shots):
            stokes = traced * np.float32(2**shot.exposure)
            write_image(context.out / f"{stem}.exr", analyzed(frame.analyzer(shot), stokes))
            if with_stokes:
                _write_stokes(stokes, context.out, stem)
    return list(job.scene.warnings)


def preview_view(job: Job, context: Context) -> list[str]:
    """The first shot's Stokes image, shown again each time that its paths have doubled."""
    assert context.show is not None
    (view,) = group(job.shots[:1], [shot_size(job.shots[0])])
    imager = Imager(Stage.build(job.scene, [view], job.settings.depth), None, job.settings.seed)
    frame, paths = Frame.within(0, view, SNAPSHOT_SIDE), 4
    stokes = imager.stokes(frame, paths)
    while paths < PREVIEW_PATHS:
        context.show({view.camera.name: {"stokes": stokes}})
        context.tell(Progress("Tracing the view", paths / PREVIEW_PATHS))
        stokes, paths = (stokes + imager.stokes(frame, paths)) / 2, 2 * paths
    context.show({view.camera.name: {"stokes": stokes}})
    return list(job.scene.warnings)


def preview_gradients(job: Job, context: Context, of_view: bool = False) -> list[str]:
    assert context.show is not None
    settings = replace(job.settings, size=min(job.settings.size, GLANCE.side))
    context.show(
        (view_gradients if of_view else glance)(replace(job, settings=settings), context.tell)
    )
    return list(job.scene.warnings)


def _write_stokes(stokes: Array, out: Path, stem: str) -> None:
    for index in range(4):
        component = stokes[index] if index < len(stokes) else np.zeros_like(stokes[0])
        write_image(out / f"{stem}_s{index}.exr", component)
    write_image(out / f"{stem}_degree.png", as_bytes(degree_of_polarization(stokes)))
    write_image(out / f"{stem}_angle.png", angle_picture(stokes))


def _write_maps(maps: Layers, out: Path, ending: str) -> dict[str, dict[str, str]]:
    """Returns the files' names, by material and map."""
    files: dict[str, dict[str, str]] = {}
    for (material, own), stem in zip(maps.items(), file_stems(list(maps)), strict=True):
        files[material] = {name: f"{stem}_{name}{ending}" for name in own}
        for name, pixels in own.items():
            if ending == ".png":
                encoded = to_srgb(pixels) if name == "albedo" else pixels.clip(0, 1)
                pixels = (encoded * 65535 + 0.5).astype(np.uint16)
            elif ending == ".exr":
                pixels = pixels.astype(np.float16)
            write_image(out / files[material][name], pixels)
    return files


TASKS: dict[str, Callable[[Job, Context], list[str]]] = {
    "solve": solve,
    "gradient": gradient,
    "render": render,
    "render with Stokes images": partial(render, with_stokes=True),
    "preview the view": preview_view,
    "preview the error's gradient": preview_gradients,
    "preview the view's gradient": partial(preview_gradients, of_view=True),
}

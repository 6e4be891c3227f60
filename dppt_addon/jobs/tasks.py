"""What the worker can be asked to do. Each task writes its files, and returns its answer."""

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..fitting.deadline import Deadline
from ..fitting.gradient import PATHS, filter_gradients, map_gradients, view_gradients
from ..fitting.problem import Problem
from ..fitting.rates import Rate
from ..fitting.snapshots import glance
from ..model.analyzer import analyzed
from ..model.checks import check
from ..model.color import LUMINANCE
from ..model.errors import InputError
from ..model.job import Job
from ..model.names import file_stems
from ..model.result import SNAPSHOT_SIDE, Progress
from ..model.scene import Array, Layers
from ..model.settings import GLANCE
from ..model.shots import MOSAICS, Shot
from ..photos.files import write_image
from ..photos.metadata import shot_size, with_metadata
from ..photos.mosaics import pattern
from ..tracing.glare import least_glare
from ..tracing.images import Frame, Imager
from ..tracing.stage import Stage
from ..tracing.views import group
from .findings import findings
from .folder import job_folder, solved_mark
from .outputs import write_maps, write_shapes, write_stokes, write_world
from .recovery import recover
from .report import write_report
from .summary import Summary

CLOSING_SECONDS = 2.5
"""Kept back from a time limit, for the report and for writing back."""
PREVIEW_PATHS = 64
Answer = dict[str, Any]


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
    details: dict[str, Any]


def solve(job: Job, context: Context) -> Answer:
    check(job, needs_photos=True)
    settings, deadline = job.settings, context.deadline
    limit = settings.seconds or math.inf
    deadline.at = min(deadline.at, context.began + max(limit - CLOSING_SECONDS, limit / 2))
    result = recover(job, deadline, context.tell, context.show, context.out)
    solved_mark(job_folder(context.out)).unlink(missing_ok=True)
    files = write_maps(result.maps, job.scene, context.out, ".exr")
    if settings.storage == "png":
        files = write_maps(result.maps, job.scene, context.out, ".png")
    summary = Summary(
        device=context.device,
        seconds=round(time.time() - context.began, 2),
        warnings=[*job.scene.warnings, *result.warnings],
        materials=files,
        uv_maps={m.name: m.uv_map for m in job.scene.materials if m.name in files},
        solved=list(result.solved),
        storage=settings.storage,
        converged=result.converged,
        error=result.errors[-1][1] if result.errors else None,
        tiles={
            name: sorted({m.tile for m in job.scene.materials if m.name == name})
            for name in {m.name for m in job.scene.materials if m.tile and m.name in files}
        },
        shapes=write_shapes(result.shapes, context.out),
        world=write_world(result.calibration.world, context.out),
        **findings(result),
    )
    write_report(context.out / "report.html", result, summary)
    summary.write(context.out)
    solved_mark(job_folder(context.out)).touch()
    return {"warnings": summary.warnings}


def gradient(job: Job, context: Context) -> Answer:
    problem = Problem.of(job, job.settings.effort, keep_sizes=True)
    if job.settings.maps:
        write_maps(map_gradients(problem, context.tell), job.scene, context.out, "_gradient.exr")
    if "polarizer" in job.settings.solve:
        text = json.dumps(filter_gradients(problem, context.tell), indent=2, ensure_ascii=False)
        (context.out / "filters_gradient.json").write_text(text + "\n", encoding="utf-8")
    return {"warnings": job.scene.warnings}


def render(job: Job, context: Context) -> Answer:
    shots, stems = with_metadata(job.shots), file_stems([shot.photo.stem for shot in job.shots])
    photos = {shot.photo.resolve() for shot in shots if shot.photo.is_file()}
    for path in photos & {(context.out / f"{stem}.exr").resolve() for stem in stems}:
        raise InputError(f'A render would replace the photo "{path}". Choose another --out.')
    views = group(shots, [shot_size(shot) for shot in shots])
    imager = Imager(
        Stage.build(job.scene, views, job.settings.depth, job.settings.replay_plan),
        None,
        job.settings.seed,
    )
    for index, view in enumerate(views):
        context.tell(Progress("Rendering", index / len(views)))
        frame = Frame(index, view)
        traced = imager.stokes(frame, job.settings.spp)
        for shot, stem in ((shots[number], stems[number]) for number in view.shots):
            stokes = traced * np.float32(shot.gain)
            write_image(context.out / f"{stem}.exr", _as_recorded(frame, shot, stokes))
            if context.details.get("stokes"):
                write_stokes(stokes, context.out, stem)
    return {"warnings": job.scene.warnings}


def derivative(job: Job, context: Context) -> Answer:
    rate = Rate(job, context.details["parameter"])
    shots, views = rate.problem.job.shots, rate.problem.views
    stems = file_stems([shot.photo.stem for shot in shots])
    for frame in map(Frame, range(len(views)), views):
        context.tell(Progress("Differentiating", frame.index / len(views)))
        stokes = rate.stokes(frame, job.settings.spp or PATHS)
        for shot, stem in ((shots[number], stems[number]) for number in frame.view.shots):
            write_image(
                context.out / f"{stem}_derivative.exr",
                _as_recorded(frame, shot, stokes * shot.gain),
            )
    return {"warnings": job.scene.warnings}


def glare(job: Job, context: Context) -> Answer:
    context.tell(Progress("Looking for the least glare"))
    angle, removed = least_glare(job, context.details["region"])
    camera = job.shots[0].camera.name
    return {"warnings": job.scene.warnings, "camera": camera, "angle": angle, "removed": removed}


def preview_derivative(job: Job, context: Context) -> Answer:
    rate = Rate(replace(job, shots=job.shots[:1]), context.details["parameter"])
    frame = Frame.within(0, rate.problem.views[0], SNAPSHOT_SIDE)
    return _sharpen(job, context, "derivative", partial(rate.stokes, frame))


def preview_view(job: Job, context: Context) -> Answer:
    (view,) = group(job.shots[:1], [shot_size(job.shots[0])])
    stage = Stage.build(job.scene, [view], job.settings.depth, job.settings.replay_plan)
    imager, frame = Imager(stage, None, job.settings.seed), Frame.within(0, view, SNAPSHOT_SIDE)
    return _sharpen(job, context, "stokes", partial(imager.stokes, frame))


def _sharpen(job: Job, context: Context, name: str, traced: Callable[[int], Array]) -> Answer:
    """Show an image of the first shot, and again each time that its paths have doubled."""
    assert context.show is not None
    image, paths, camera = traced(4), 4, job.shots[0].camera.name
    while paths < PREVIEW_PATHS:
        context.show({camera: {name: image}})
        context.tell(Progress("Tracing the view", paths / PREVIEW_PATHS))
        image, paths = (image + traced(paths)) / 2, 2 * paths
    context.show({camera: {name: image}})
    return {"warnings": job.scene.warnings}


def preview_gradients(job: Job, context: Context, of_view: bool = False) -> Answer:
    assert context.show is not None
    settings = replace(job.settings, size=min(job.settings.size, GLANCE.side))
    context.show(
        (view_gradients if of_view else glance)(replace(job, settings=settings), context.tell)
    )
    return {"warnings": job.scene.warnings}


def _as_recorded(frame: Frame, shot: Shot, stokes: Array) -> Array:
    if shot.sensor not in MOSAICS:
        return analyzed(frame.analyzer(shot), stokes)
    turn, colors = pattern(shot, frame.shape)
    shares = colors if shot.sensor == "mosaic-color" else LUMINANCE
    return np.asarray((analyzed(frame.analyzer(shot, turn), stokes) * shares).sum(axis=2))


TASKS: dict[str, Callable[[Job, Context], Answer]] = {
    "solve": solve,
    "gradient": gradient,
    "render": render,
    "derivative": derivative,
    "glare": glare,
    "preview the derivative": preview_derivative,
    "preview the view": preview_view,
    "preview the error's gradient": preview_gradients,
    "preview the view's gradient": partial(preview_gradients, of_view=True),
}

"""What the worker can be asked to do. Each task writes its files, and returns its answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..fitting.deadline import Deadline
from ..fitting.gradient import PATHS, filter_gradients, map_gradients, view_gradients
from ..fitting.journal import Journal
from ..fitting.problem import Problem
from ..fitting.rates import Rate
from ..fitting.snapshots import glance
from ..model.analyzer import analyzed
from ..model.atomic import write_json
from ..model.checks import missing_files, scene_problems
from ..model.color import LUMINANCE
from ..model.errors import InputError, refuse
from ..model.job import Job
from ..model.names import file_stems
from ..model.result import SNAPSHOT_SIDE, Audience, Progress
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
from .attempts import progress_folder
from .folder import job_folder
from .outputs import write_maps, write_stokes
from .publishing import publish
from .recovery import recover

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
    audience: Audience
    details: dict[str, Any]


def solve(job: Job, context: Context) -> Answer:
    refuse(scene_problems(job, needs_photos=True), missing_files(job.shots))
    limit, deadline = job.settings.seconds or math.inf, context.deadline
    deadline.at = min(deadline.at, context.began + max(limit - CLOSING_SECONDS, limit / 2))
    folder = progress_folder(job_folder(context.out))

    def keep(maps: Layers) -> None:
        solved = job.settings.maps
        write_maps(
            {k: {n: own[n] for n in solved} for k, own in maps.items()}, job.scene, folder, ".exr"
        )

    result = recover(job, deadline, Journal(folder), replace(context.audience, keep=keep))
    summary = publish(result, context.device, context.began, context.out, folder)
    return {"warnings": summary.warnings}


def gradient(job: Job, context: Context) -> Answer:
    problem = Problem.of(job, job.settings.effort, keep_sizes=True)
    if job.settings.maps:
        write_maps(
            map_gradients(problem, context.audience.tell), job.scene, context.out, "_gradient.exr"
        )
    if "polarizer" in job.settings.solve:
        write_json(
            context.out / "filters_gradient.json", filter_gradients(problem, context.audience.tell)
        )
    return {}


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
        context.audience.tell(Progress("Rendering", index / len(views)))
        frame = Frame(index, view)
        traced = imager.stokes(frame, job.settings.spp)
        for shot, stem in ((shots[number], stems[number]) for number in view.shots):
            stokes = traced * np.float32(shot.gain)
            write_image(context.out / f"{stem}.exr", _as_recorded(frame, shot, stokes))
            if context.details.get("stokes"):
                write_stokes(stokes, context.out, stem)
    return {}


def derivative(job: Job, context: Context) -> Answer:
    rate = Rate(job, context.details["parameter"])
    shots, views = rate.problem.job.shots, rate.problem.views
    stems = file_stems([shot.photo.stem for shot in shots])
    for frame in map(Frame, range(len(views)), views):
        context.audience.tell(Progress("Differentiating", frame.index / len(views)))
        stokes = rate.stokes(frame, job.settings.spp or PATHS)
        for shot, stem in ((shots[number], stems[number]) for number in frame.view.shots):
            write_image(
                context.out / f"{stem}_derivative.exr",
                _as_recorded(frame, shot, stokes * shot.gain),
            )
    return {}


def glare(job: Job, context: Context) -> Answer:
    context.audience.tell(Progress("Looking for the least glare"))
    angle, removed = least_glare(job, context.details["region"])
    camera = job.shots[0].camera.name
    return {"camera": camera, "angle": angle, "removed": removed}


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
    assert context.audience.show is not None
    image, paths, camera = traced(4), 4, job.shots[0].camera.name
    while paths < PREVIEW_PATHS:
        context.audience.show({camera: {name: image}})
        context.audience.tell(Progress("Tracing the view", paths / PREVIEW_PATHS))
        image, paths = (image + traced(paths)) / 2, 2 * paths
    context.audience.show({camera: {name: image}})
    return {}


def preview_gradients(job: Job, context: Context, of_view: bool = False) -> Answer:
    assert context.audience.show is not None
    settings = replace(job.settings, size=min(job.settings.size, GLANCE.side))
    context.audience.show(
        (view_gradients if of_view else glance)(
            replace(job, settings=settings), context.audience.tell
        )
    )
    return {}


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

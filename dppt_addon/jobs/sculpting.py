"""Solving the shape, in turns with ever finer materials if those are unknown too."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..fitting.deadline import Deadline
from ..fitting.journal import Journal
from ..fitting.problem import Problem
from ..model.job import Job
from ..model.result import Progress, Result
from ..model.settings import GLANCE
from ..shape.fit import fit_shape

SIZES = (1, 16, 64)
"""Of the maps before each turn. Finer ones would paint on what a wrong shape lacks."""


def sculpt(
    job: Job,
    deadline: Deadline,
    tell: Callable[[Progress], None],
    recover: Callable[[Job, Deadline, Journal], Result],
    journal: Journal,
) -> Job:
    """The job with the meshes of its materials moved. `recover` finds all but the shape."""
    settings, keys = job.settings, Problem.of(job, GLANCE).atlas.sizes
    own = np.array([material.key in keys for material in job.scene.materials])
    chosen = [k for k, mesh in enumerate(job.scene.meshes) if own[mesh.materials].any()]
    maps = tuple(name for name in settings.maps if name != "normal")
    sizes = SIZES if maps else (0,)
    for turn, size in enumerate(sizes):
        time_given, looks = deadline.part(1 / (len(sizes) - turn)), job
        part = journal.part(f"shape-{turn}")
        if maps and part.read("vertices").get("done", 0) < 1:
            more = {"auto", "exposure", "light", "polarizer"} & set(settings.solve) if turn else ()
            quick = replace(settings, solve=(*maps, *more), size=size, quality="draft")
            found = recover(replace(job, settings=quick), time_given.part(1 / 3), part)
            looks = found.calibration.applied(found.job).with_maps(found.maps)

        def progress(done: float, error: float, turn: int = turn) -> None:
            tell(Progress("Shaping", (turn + done) / len(sizes), error=error))

        steps = max(settings.effort.steps, 90) // len(sizes)
        meshes = fit_shape(
            replace(looks, settings=settings), chosen, steps, time_given, progress, part
        )
        job = replace(job, scene=replace(job.scene, meshes=meshes))
    return job

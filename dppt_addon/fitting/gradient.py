"""Derivatives by the texels, for people rather than for the optimizer."""

from collections.abc import Callable

import numpy as np

from ..model.analyzer import analyzed
from ..model.job import Job
from ..model.result import SNAPSHOT_SIDE, Progress
from ..model.scene import Layers
from ..model.settings import GLANCE
from ..photos.measurements import read_photo
from ..tracing.images import Frame, Imager
from ..tracing.maps import blank
from ..tracing.transfer import download_columns
from .problem import Problem
from .unknowns import Unknowns

PATHS = 64
"""For each pixel, unless the settings say otherwise."""


def map_gradients(problem: Problem, tell: Callable[[Progress], None]) -> Layers:
    """Of half the summed squared error, by each stored value. Masked pixels do not count."""
    shots, settings = problem.job.shots, problem.job.settings
    imager = Imager(problem.stage, problem.own_maps, settings.seed)
    gradient, paths = (
        blank(problem.atlas.count, problem.stage.materials.width),
        settings.spp or PATHS,
    )
    for index, view in enumerate(problem.views):
        tell(Progress("Differentiating", index / len(problem.views)))
        frame = Frame(index, view)
        stokes = imager.stokes(frame, paths)
        adjoint = np.zeros_like(stokes)
        for shot in (shots[number] for number in view.shots):
            photo = read_photo(shot)
            rows = frame.analyzer(shot, photo.turn) * shot.gain
            residual = (analyzed(rows, stokes) - photo.values) * photo.used
            adjoint += rows[: len(stokes), ..., None] * residual
        imager.backpropagate(frame, adjoint, paths, gradient)
    return {
        material: {name: maps[name] for name in settings.maps}
        for material, maps in problem.atlas.unpack(gradient).items()
    }


def view_gradients(job: Job, tell: Callable[[Progress], None]) -> Layers:
    """Of the first shot's summed image, as "stokes gradients": one for each Stokes component.

    An analyzer's gradient is a weighted sum of them, so trying another needs no new trace.
    """
    problem = Problem.of(job, GLANCE)
    unknowns, view = (
        Unknowns.of(job.settings.maps, problem.own_maps, problem.atlas.count),
        problem.views[0],
    )
    imager, frame = Imager(problem.stage, problem.own_maps, 0), Frame.within(0, view, SNAPSHOT_SIDE)
    components, found = problem.stage.components, []
    for index in range(components):
        tell(Progress("Differentiating", index / components))
        adjoint, gradient = (
            np.zeros((components, *frame.shape, 3)),
            blank(problem.atlas.count, problem.stage.materials.width),
        )
        adjoint[index] = 1
        imager.backpropagate(frame, adjoint, 8, gradient)
        chained = download_columns(unknowns.chain_maps(gradient, problem.own_maps))
        found.append(problem.atlas.squares(unknowns.by_channel(chained)))
    return {name: {"stokes gradients": np.stack([one[name] for one in found])} for name in found[0]}

"""The derivative of half the summed squared difference between renders and photos."""

from collections.abc import Callable

import numpy as np

from ..model.result import Progress
from ..model.scene import Array
from ..photos.measurements import read_photo
from ..tracing.images import Frame, Imager
from ..tracing.maps import blank
from .problem import Problem

PATHS = 64
"""For each pixel, unless the settings say otherwise."""


def map_gradients(
    problem: Problem, tell: Callable[[Progress], None]
) -> dict[str, dict[str, Array]]:
    """By material and map, with respect to each stored value. Masked pixels do not count."""
    shots, settings = problem.job.shots, problem.job.settings
    imager = Imager(problem.stage, problem.own_maps, shots, settings.seed)
    gradient, paths = blank(problem.atlas.count), settings.spp or PATHS
    for index, view in enumerate(problem.views):
        tell(Progress("Differentiating", index / len(problem.views)))
        frame = Frame(index, view)
        stokes = imager.stokes(frame, paths)
        adjoint = np.zeros_like(stokes)
        for shot in view.shots:
            photo = read_photo(shots[shot])
            residual = (imager.photo(frame, shot, stokes) - photo.values) * photo.used[..., None]
            adjoint += imager.analyzer(frame, shot) * residual * 4 ** shots[shot].exposure
        imager.backpropagate(frame, adjoint, paths, gradient)
    return {
        material: {name: maps[name] for name in settings.maps}
        for material, maps in problem.atlas.unpack(gradient).items()
    }

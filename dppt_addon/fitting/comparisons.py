"""Small renders of the result, to set beside the photos."""

import mitsuba as mi
import numpy as np

from ..model.analyzer import analyzed
from ..model.result import Comparison
from ..photos.measurements import read_photo, reduced
from ..tracing.images import Frame, Imager
from .problem import Problem

MOST_VIEWS, MOST_SHOTS = 6, 4
"""The views are spread evenly over the list. The shots are those of each view."""
LONGEST_SIDE = 320


def compare(problem: Problem, maps: mi.Float, gain: float, paths: int) -> tuple[Comparison, ...]:
    shots, found = problem.job.shots, []
    imager = Imager(problem.stage, maps, problem.job.settings.seed)
    for index in np.unique(np.linspace(0, len(problem.views) - 1, MOST_VIEWS).round().astype(int)):
        view = problem.views[index]
        frame = Frame.within(int(index), view, LONGEST_SIDE)
        stokes = imager.stokes(frame, paths) * gain
        for shot in view.shots[:MOST_SHOTS]:
            photo = reduced(read_photo(shots[shot]), frame.span)
            found.append(
                Comparison(
                    shot, photo.values, analyzed(frame.analyzer(shots[shot]), stokes), photo.used
                )
            )
    return tuple(found)

"""Small renders of the result, to set beside the photos."""

import mitsuba as mi

from ..model.analyzer import analyzed
from ..model.result import Comparison
from ..tracing.images import Frame, Imager
from .observations import Thumbnails
from .problem import Problem


def compare(
    problem: Problem, thumbnails: list[Thumbnails], maps: mi.Float, gain: float, paths: int
) -> tuple[Comparison, ...]:
    imager, found = Imager(problem.stage, maps, problem.job.settings.seed), []
    for own in thumbnails:
        frame = Frame(own.view, problem.views[own.view], own.span)
        stokes = imager.stokes(frame, paths) * gain
        for shot, photo in zip(frame.view.shots, own.photos, strict=False):
            render = analyzed(frame.analyzer(problem.job.shots[shot]), stokes)
            found.append(Comparison(shot, photo.values, render, photo.used))
    return tuple(found)

"""Small renders of the result, to set beside the photos."""

import mitsuba as mi

from ..model.analyzer import analyzed
from ..model.result import Comparison
from ..tracing.images import Frame, Imager
from .observations import Thumbnails
from .problem import Problem


def compare(
    problem: Problem, thumbnails: list[Thumbnails], maps: mi.Float, paths: int
) -> tuple[Comparison, ...]:
    imager, found = Imager(problem.stage, maps, problem.job.settings.seed), []
    for own in thumbnails:
        frame = Frame(own.view, problem.views[own.view], own.span)
        stokes = imager.stokes(frame, paths)
        for index, photo in own.layers:
            shot = problem.job.shots[index]
            render = analyzed(frame.analyzer(shot, photo.turn), stokes) * shot.gain
            found.append(Comparison(index, photo.values, render, photo.used))
    return tuple(found)

"""What the photos could not settle, in words."""

from collections.abc import Iterator

import numpy as np

from ..calibration.schedule import Calibrated
from ..fitting.loss import shot_weights
from ..fitting.problem import Problem
from ..model.result import Result
from ..model.settings import MAPS

POOR_FIT = 0.25
UNSURE_POWER, UNKNOWN_POWER = 0.1, 0.5
LOW_WEIGHT = 0.25
MOST_NAMED = 10


def caveats(result: Result, problem: Problem, calibrated: Calibrated | None) -> Iterator[str]:
    yield from _maps(result, problem)
    if calibrated is not None:
        yield from _scale(result, calibrated)
    weights = shot_weights(np.array(result.misfits))
    odd = [index for index in np.argsort(weights) if weights[index] < LOW_WEIGHT]
    for index in odd[:MOST_NAMED]:
        yield (
            f'"{result.job.shots[index].photo.name}" and the scene disagree by '
            f"{result.misfits[index]:.0%}, far more than the other photos, so it was weighed down. "
            "Check its camera, light and analyzer."
        )
    if len(odd) > MOST_NAMED:
        yield f"So were {len(odd) - MOST_NAMED} more photos. report.json has each one's misfit."
    if result.solved and not result.errors:
        yield "Time ran out before refinement began: these maps are the first estimate."
    elif result.errors and result.errors[-1][1] > POOR_FIT:
        yield (
            f"The renders still differ from the photos by {result.errors[-1][1]:.0%}. "
            "Check the cameras, lights and filter angles against the report's pictures."
        )


def _maps(result: Result, problem: Problem) -> Iterator[str]:
    for name in problem.atlas.sizes if result.solved else ():
        if name not in result.maps:
            yield f'No photo shows the material "{name}" in any light, so it is left as it is.'
    for name, own in result.maps.items():
        seen = own["confidence"][own["confidence"].any(axis=2)]
        for index, key in enumerate(MAPS):
            if key in result.solved and len(seen) and np.percentile(seen[:, index], 90) < 0.25:
                yield f'The photos say little about the {key} of "{name}". See its confidence map.'


def _scale(result: Result, calibrated: Calibrated) -> Iterator[str]:
    deviation = calibrated.power_deviation
    if deviation < UNSURE_POWER or "albedo" not in result.solved:
        return
    basis = "rests on the lights as the scene has them"
    if calibrated.power_changed and deviation < UNKNOWN_POWER:
        basis = f"may be off by {deviation:.0%}"
    elif calibrated.power_changed:
        basis = "is a guess, as no material could look like the photos under the scene's lights"
    yield (
        f"The highlights do not fix the lights' strength, so the albedo's overall level {basis}. "
        "Add photos with highlights, or a grey card."
    )

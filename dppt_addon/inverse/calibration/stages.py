"""The course of a calibration. Each stage is a generator that yields after each of its rounds."""

import math
from collections.abc import Iterator
from dataclasses import replace

import mitsuba as mi
import numpy as np

from ...common.deadline import Deadline
from ...jobs.journal import Journal
from ...model.calibration import Calibration
from ...model.result import Progress
from ..held_out import CHANCE
from ..loss import LEAST_ERROR, shot_weights
from ..measurements import Measurements, averaged
from ..parameters.cameras import Cameras
from ..parameters.diffuse import KEY as DIFFUSE
from ..parameters.setup import Setup
from ..parameters.translucency import lengthened, radii_agree
from ..parameters.window import has_window
from ..parameters.world import TURNS, Panorama, WorldImage
from ..plan import Plan, coarser
from ..problem import Problem
from ..reporter import Reporter
from ..tracer import Tracer
from .calibrator import Calibrator
from .migration import from_format_1
from .model import most_pixels
from .patches import materials_under
from .pyramid import Pyramid, finest_spans
from .state import CalibrationState
from .trials import Trials
from .uncertainty import Maps
from .windows import SIDE

PIXELS_PER_TEXEL = 4
"""Where the maps are small enough for this, a sample of fine pixels says more than coarse ones."""
FAR = 0.05
"""A change of the renders after which the maps must be found anew."""
MOST_ROUNDS = 12
"""Of a stage. It is reached where the model is too far from the photos for a step to settle."""
HOPELESS = 0.1
"""A photo whose weight stays below this, with its camera free, is left out."""
SET_UP = "set_up"
"""The name of the stage before all others, in which `Trials` chooses the set-up."""
WORLD_GAIN = 0.8
"""An image of thousands of unknowns must leave at most this share of the squared residual."""


def align_coarse_to_fine(calibrator: Calibrator, deadline: Deadline) -> Iterator[None]:
    """From windows a third as wide as the object, which find a photo that is half as far off."""
    plan, views = calibrator.problem.plan, calibrator.problem.views
    coarsest = round(math.log2(max(math.sqrt(plan.pixels / len(views)) / (3 * SIDE), 1)))
    yield from _align(calibrator, [2.0**level for level in range(coarsest, -1, -1)])


def estimate(calibrator: Calibrator, deadline: Deadline) -> Iterator[None]:
    while calibrator.state.rounds < MOST_ROUNDS // 2:
        calibrator.estimate_maps(deadline)
        change = calibrator.adjust("crude")
        yield
        if change < FAR:
            return


def align_on_maps(calibrator: Calibrator, deadline: Deadline) -> Iterator[None]:
    """A turn of a camera about the object shows so little that it takes many steps.

    These are cheap, and taken whole, as later ones will average out their noise.
    """
    if calibrator.has_moved:
        calibrator.refine_maps()
        while calibrator.state.rounds < MOST_ROUNDS // 2:
            calibrator.align()
            yield


def refine(
    calibrator: Calibrator,
    deadline: Deadline,
    change: float = 0,
    maps: Maps = "improving",
    anew: bool = True,
) -> Iterator[None]:
    """`change` is that of the step before. The maps are estimated `anew` after one that is large,
    also beside what they leave unexplained."""
    slack = max(calibrator.given.settings.effort.slack, 1) ** 0.5
    if calibrator.has_moved:  # The alignment's last step was taken whole, with all of its noise.
        change = change or min(calibrator.scatter, FAR)
    while calibrator.state.rounds < MOST_ROUNDS:
        if anew and change > max(FAR, calibrator.scatter):
            calibrator.estimate_maps(deadline)
        calibrator.refine_maps()
        last, change = change, calibrator.adjust(maps)
        yield
        if last + change < calibrator.scatter * slack / 4:  # One step may be short by chance.
            return


def measure_radii(calibrator: Calibrator, deadline: Deadline) -> Iterator[None]:
    """Subsurface radii change the renders too little to keep `refine` going until they arrive.

    Sharper normals make up for one that is too long, so a radius that no scene has stated is kept
    only if it predicts held-out photos better than one too short to see.
    """
    if not calibrator.problem.device_scene.materials.media or calibrator.state.maps is None:
        return
    state, tried = calibrator.state, lengthened(calibrator.calibration)
    saved, error = replace(state, values=dict(state.values)), calibrator.held_out_error()
    calibrator.take_for_granted(tried)
    for _ in range(MOST_ROUNDS):
        before = calibrator.calibration
        calibrator.refine_maps()
        calibrator.adjust("improving")
        if deadline.passed or radii_agree(before, calibrator.calibration):
            break
    if tried and calibrator.held_out_error() > (1 - CHANCE) * error:
        calibrator.restore(saved)
    else:
        yield from judge(calibrator, deadline)


def turn_all_filters(calibrator: Calibrator, deadline: Deadline) -> Iterator[None]:
    """Filters that are all a right angle off pass for diffuse light that is not polarized."""
    problem, state = calibrator.problem, calibrator.state
    turns, given = Setup(problem.job).all_turned(), calibrator.given.scene.diffuse_polarization
    if not turns or problem.job.scene.diffuse_polarization > given / 2:
        return
    if Trials(problem, calibrator.measurements, calibrator.tracer).proves(
        turns | {DIFFUSE: given - problem.job.scene.diffuse_polarization}
    ):
        changes = state.origin.changes
        changes = changes | {key: (changes.get(key, 0) + x) % math.pi for key, x in turns.items()}
        state.origin = replace(state.origin, changes={k: x for k, x in changes.items() if x})
        calibrator.forget_light()
        yield from estimate(calibrator, deadline)
        yield from refine(calibrator, deadline)


def judge(calibrator: Calibrator, deadline: Deadline) -> Iterator[None]:
    """Where the hints have led, each correction must be proven."""
    if any(value.any() for value in calibrator.state.values.values()):
        change = calibrator.adjust("settled")
        yield
        yield from refine(calibrator, deadline, change, "settled") if change > FAR else ()


def leave_out(calibrator: Calibrator, deadline: Deadline) -> Iterator[None]:
    if Cameras(calibrator.given).solved:
        weights = shot_weights(calibrator.objective.misfits, calibrator.given.shots)
        calibrator.leave_out(np.flatnonzero(weights < HOPELESS).tolist())
        yield


def align_finer(calibrator: Calibrator, deadline: Deadline) -> Iterator[None]:
    """Where the photos were averaged down for the other stages."""
    spans = calibrator.problem.plan.spans
    ratio = min(own[0].span / spans[shot] for shot, own in calibrator.pyramid.layers.items())
    yield from _align(calibrator, [0.5**n for n in range(1, 1 - round(math.log2(ratio)))])


def blend_metal(calibrator: Calibrator, deadline: Deadline) -> Iterator[None]:
    """Where metal is worn or painted, its highlights have made the lights too strong until now."""
    if calibrator.state.maps is not None and calibrator.blend_metal(deadline):
        yield from refine(calibrator, deadline, change=FAR, anew=False)
        calibrator.adjust("settled")
        yield


def find_window(calibrator: Calibrator, deadline: Deadline) -> Iterator[None]:
    """Its broad lobes lack its reflection in the gloss, which is the best proof of it."""
    if has_window(calibrator.calibration):
        yield from _solve_world(calibrator, deadline)


def solve_world(calibrator: Calibrator, deadline: Deadline) -> Iterator[None]:
    if WorldImage(calibrator.given).is_wanted(calibrator.calibration):
        yield from _solve_world(calibrator, deadline)
        yield from judge(calibrator, deadline)


def _solve_world(calibrator: Calibrator, deadline: Deadline) -> Iterator[None]:
    """In turns with the maps. The image is kept only if it explains the photos clearly better."""
    state = calibrator.state
    saved, before = replace(state, values=dict(state.values)), calibrator.objective.variance()
    if before < (2 * LEAST_ERROR) ** 2 or deadline.passed:
        return
    panorama = Panorama(calibrator.problem.job.scene, not calibrator.given.scene.glows)
    calibrator.take_world(panorama.world)
    for _ in range(TURNS):
        panorama.improve(calibrator.objective, deadline)
        calibrator.take_world(panorama.world)
        calibrator.refine_maps()
        if deadline.passed:
            break
        calibrator.adjust("improving")  # The maps take up most of a change in its strength.
        panorama.brighten(calibrator.problem.job.scene.ambience.gain)
        calibrator.take_world(panorama.world)
    if calibrator.objective.variance() > WORLD_GAIN * before:
        calibrator.restore(saved)
        return
    yield from refine(calibrator, deadline)


STAGES = {
    align_coarse_to_fine: 8,
    estimate: 18,
    align_on_maps: 6,
    refine: 36,
    turn_all_filters: 1,
    find_window: 3,
    judge: 12,
    measure_radii: 1,
    leave_out: 1,
    align_finer: 2,
    blend_metal: 2,
    solve_world: 1,
}
"""In order, each with the percentage of the time that it tends to take. The set-up has the rest."""


def calibrate(
    problem: Problem,
    measurements: Measurements,
    tracer: Tracer,
    deadline: Deadline,
    journal: Journal,
    reporter: Reporter,
) -> tuple[Calibration, Problem, mi.Float | None]:
    """Go on from the journal, until the calibration is finished or the time is up.

    Also returns the smaller problem that it worked on, and that problem's maps if it has any.
    """
    small, entry = problem.replanned(_coarse_plan(problem)), journal.read("calibration")
    state = CalibrationState.of(entry) if entry else from_format_1(journal, problem.job)
    state, names = state or CalibrationState(), ["", SET_UP, *(stage.__name__ for stage in STAGES)]
    if state.stage == names[-1]:
        return state.origin, small.solving("metallic") if state.has_metal else small, state.maps
    pyramid = _read(problem, small.plan, measurements, journal, reporter)
    reporter.advance(Progress("Calibrating"))
    tracer.reseed(names.index(state.stage) * MOST_ROUNDS + state.rounds)
    if not state.stage:
        journal.forget("estimate", "refinement", "window-*")  # They are of another calibration.
        trial = Trials(small, measurements, tracer).best(deadline)
        state.origin, state.guessed = trial.calibration, bool(trial.level)
        state.stage = "" if deadline.passed else SET_UP
        journal.write("calibration", **state.entry())
        if deadline.passed:
            pyramid.remove()
            return replace(state.origin, finished=False), small, None
    calibrator = Calibrator(small, measurements, pyramid, tracer, state, deadline)

    def rounds() -> Iterator[None]:
        for stage in list(STAGES)[names.index(state.stage) - 1 :]:
            for _ in stage(calibrator, deadline):
                state.rounds += 1
                yield
            state.stage, state.rounds = stage.__name__, 0

    if not deadline.passed:
        journal.forget("estimate", "refinement", "window-*")  # They are of another calibration.
        for _ in rounds():
            journal.note("calibration", **state.entry())
            now, *later = list(STAGES.values())[names.index(state.stage) - 1 :]
            left = now * 0.75**state.rounds + sum(later)
            error = calibrator.last[2].error if calibrator.last else None
            reporter.advance(Progress("Calibrating", 1 - left / 100, error=error))
            if calibrator.last is not None:
                reporter.step(*calibrator.last)
            if deadline.passed:
                if state.maps is not None:  # A hint that there was no time to follow must not stay.
                    next(judge(calibrator, deadline), None)
                break
    pyramid.remove()
    if finished := state.stage == names[-1]:
        state.origin, state.values = calibrator.calibration, {}
    journal.write("calibration", **state.entry())
    return replace(calibrator.calibration, finished=finished), calibrator.problem, state.maps


def _coarse_plan(problem: Problem) -> Plan:
    pixels, under_patches = most_pixels(problem), materials_under(problem.job.scene)
    for more in (4, 1):
        plan = coarser(problem.plan, problem.job, problem.views, more * pixels, under_patches)
        if PIXELS_PER_TEXEL * sum(size**2 for size in plan.sizes.values()) <= pixels:
            break
    # Other materials may be mere stand-ins, so they bear witness only on request.
    asked = {"light", "polarizer"} & set(problem.job.settings.solve)
    return replace(plan, all_shown=plan.all_shown and not asked)


def _read(
    problem: Problem, coarse: Plan, measurements: Measurements, journal: Journal, reporter: Reporter
) -> Pyramid:
    """The photos, into a pyramid on disk, and into memory at the coarse plan's spans."""
    shots, pyramid = problem.job.shots, Pyramid(journal.folder)
    wanted = problem.full.spans if Cameras(problem.job).solved else coarse.spans
    spans = finest_spans(shots, wanted, coarse.spans)
    for index, layers in enumerate(measurements.read(range(len(shots)), spans)):
        reporter.advance(Progress("Reading the photos", index / len(shots) / 20))
        pyramid.add(index, shots[index], spans[index], layers)
        span = coarse.spans[index]
        measurements.keep(index, span, averaged(layers, span // spans[index]))
    reporter.warn(*measurements.warnings)
    return pyramid


def _align(calibrator: Calibrator, scales: list[float]) -> Iterator[None]:
    for scale in scales if Cameras(calibrator.given).solved else ():
        for _ in range(MOST_ROUNDS // 3):
            change = calibrator.align(scale)
            yield
            if change < calibrator.scatter:
                break

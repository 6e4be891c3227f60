"""The main job, as a list of stages. Each finds visibility anew, from the cameras and mesh then."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import mitsuba as mi
import numpy as np

from ..common.deadline import Deadline
from ..jobs.journal import Journal
from ..model.calibration import Calibration
from ..model.job import Job
from ..model.result import Listener, Progress, Result
from ..model.scene import Array, Layers
from ..model.settings import CALIBRATED, GLANCE, Settings
from ..photos.metadata import with_metadata
from ..tracing.budget import budget
from .calibration.level import check_level
from .calibration.stages import calibrate
from .calibration.trials import Trials
from .caveats import caveats
from .comparisons import Thumbnails
from .corrections import corrected
from .detail.solver import DetailSolver
from .detail.spool import Spool
from .fit import Fit, final_layers, fit, shown_texels
from .measurements import Measurements
from .observations import Layer, Observations, gather
from .parameters.relief import Relief
from .parameters.vertices import fit_shape
from .placeholders import changed_inputs
from .plan import Plan, coarser
from .problem import Problem
from .rehearsal import Rehearsal, Rehearser
from .reporter import Reporter
from .solvers.convergence import Convergence
from .solvers.gauss_newton import Step
from .tracer import Tracer
from .unseen import keep_unseen

SECONDS_PER_TEXEL = 1.5e-6
"""Kept back from a time limit, for filling the maps, writing them and packing them."""
LEAST_FOR_MAPS = 5
"""Seconds of a time limit that calibration does not share in."""
SHAPE_SIZES = (1, 16, 64)
"""Of the maps before each turn of the shape. Finer ones would paint on what a wrong shape lacks."""


@dataclass(frozen=True)
class Stage:
    run: Callable[["Solver", Deadline], None]
    weight: float
    """Its share of a time limit, against those of the stages that follow."""
    seconds: float
    """Roughly what it takes on two cores, for 24 small photos."""


def recover(job: Job, deadline: Deadline, journal: Journal, listener: Listener) -> Result:
    """Goes on from the journal, and returns by about the deadline with the best maps so far."""
    job = replace(job, shots=with_metadata(job.shots))
    solver = Solver(job, Measurements(job.shots), journal, Reporter(listener))
    solver.run(deadline)
    return solver.result()


def schedule(settings: Settings) -> Iterator[Stage]:
    if "shape" in settings.solve:
        maps = {*settings.maps} - {"normal"}
        for turn, size in enumerate(SHAPE_SIZES if maps else (0,)):
            if maps:
                yield Stage(partial(Solver.fit_rough_maps, turn=turn, size=size), 2, 15)
            yield Stage(partial(Solver.move_vertices, turn=turn), 4 if maps else 20, 20)
        yield Stage(Solver.keep_better_mesh, 0.5, 5)
    if settings.calibrates:
        yield Stage(Solver.calibrate, 4.5, 70)
    seconds = 3 + bool(settings.maps) * settings.effort.steps / 5
    yield Stage(Solver.fit_maps, 3 if settings.maps else 0.1, seconds)


class Solver:
    """What the stages hand on to each other."""

    def __init__(
        self, job: Job, measurements: Measurements, journal: Journal, reporter: Reporter
    ) -> None:
        self.given, self.measurements = job, measurements
        self.journal, self.reporter, self.tracer = journal, reporter, Tracer(job.settings.seed)
        self.job = self.looks = job
        """With the shape so far. `looks` also has the rough maps and lights that go with it."""
        self.calibration = Calibration()
        self.start: mi.Float | None = None
        """Maps to refine, if a stage has left some of the right size."""
        self.held_out = math.nan
        self.layers: Layers = {}
        self.complete = True
        """False if there was no time for some of the maps' detail."""

    @cached_property
    def problem(self) -> Problem:
        """Set up once the shape stands."""
        self.reporter.advance(Progress("Reading the photos"))
        problem = Problem.of(Relief(self.job).prepared(), self.job.settings.effort, to_fit=True)
        self.job = problem.job
        self.reporter.warn(*problem.plan.warnings)
        return problem

    def run(self, deadline: Deadline) -> None:
        stages = list(schedule(self.job.settings))
        size = math.sqrt(max(len(self.job.shots) / 24, 1))
        self.reporter.expect(size * sum(stage.seconds for stage in stages), deadline)
        for number, stage in enumerate(stages):
            rest = stages[number:]
            self.reporter.begin(stage.seconds / sum(later.seconds for later in rest))
            share = stage.weight / sum(later.weight for later in rest)
            stage.run(self, self._spare(deadline, stage).part(share))

    def _spare(self, deadline: Deadline, stage: Stage) -> Deadline:
        """Less the time that must be left after the stage, however short the limit is."""
        if stage.run not in (Solver.calibrate, Solver.fit_maps):
            return deadline
        texels = sum(size**2 for size in self.problem.full.sizes.values())
        kept = min(SECONDS_PER_TEXEL * texels, deadline.left / 2)
        if stage.run is Solver.calibrate and self.job.settings.maps:
            kept += LEAST_FOR_MAPS
        return Deadline(time.time() + deadline.left - kept, deadline)

    def fit_rough_maps(self, deadline: Deadline, turn: int, size: int) -> None:
        """For a turn of the shape. The first shape is too far off to calibrate anything by."""
        settings, journal = self.job.settings, self.journal.part(f"shape-{turn}")
        if journal.read("vertices").get("done", 0) < 1:
            words = {*settings.maps, *(CALIBRATED if turn else ())} - {"normal", "camera"}
            solve = tuple(word for word in settings.solve if word in words)
            job = replace(
                self.job, settings=replace(settings, solve=solve, size=size, quality="draft")
            )
            rough = Solver(job, self.measurements, journal, Reporter(Listener()))
            rough.run(deadline)
            looks = rough.problem.job.with_maps(rough.layers)
            scene = replace(looks.scene, meshes=self.job.scene.meshes)
            self.looks = replace(looks, scene=scene, settings=settings)

    def move_vertices(self, deadline: Deadline, turn: int) -> None:
        """A turn of the shape, for the meshes that have the materials."""
        scene, settings = self.job.scene, self.job.settings
        keys = Problem.of(self.job, GLANCE).atlas.sizes
        own = np.array([material.key in keys for material in scene.materials])
        chosen = [k for k, mesh in enumerate(scene.meshes) if own[mesh.materials].any()]
        turns = len(SHAPE_SIZES) if {*settings.maps} - {"normal"} else 1
        meshes = fit_shape(
            self.looks,
            self.measurements,
            chosen,
            max(settings.effort.steps, 90) // turns,
            deadline,
            lambda done, error: self.reporter.advance(Progress("Shaping", done, error=error)),
            self.journal.part(f"shape-{turn}"),
        )
        self.job = self.looks = replace(self.job, scene=replace(scene, meshes=meshes))

    def keep_better_mesh(self, deadline: Deadline) -> None:
        """Descent on rough maps finds a shape that is far off, but spoils a scan.

        Calibration's relief then refines whichever explains the photos better.
        """

        def misfit(job: Job) -> float:
            problem = Problem.of(job, job.settings.effort, to_fit=True)
            return Trials(problem, self.measurements, Tracer(job.settings.seed)).misfit()

        if Relief(self.job).solved and misfit(self.given) < misfit(self.job):
            self.job = self.given

    def calibrate(self, deadline: Deadline) -> None:
        problem = self.problem
        arguments = problem, self.measurements, self.tracer, deadline, self.journal, self.reporter
        self.calibration, small, maps = budget().shrinking(partial(calibrate, *arguments))
        self.start = maps if small.atlas == problem.atlas else None
        self.problem = problem.corrected(corrected(self.job, self.calibration))
        if small.job.settings.maps != problem.job.settings.maps:
            self.problem = self.problem.solving("metallic")
        self.measurements.forget_averages(self.problem.job.shots)

    def fit_maps(self, deadline: Deadline) -> None:
        """As a whole and then, if they are too large for that, window by window."""
        problem = self.problem
        finest = coarser(problem.full, problem.job, problem.views, math.inf, set())
        has_detail = any(size > problem.plan.sizes[key] for key, size in finest.sizes.items())
        spool = None
        if has_detail and problem.job.settings.maps:
            spool = Spool(problem, finest, self.journal.folder)
        observations, thumbnails = self._gather(finest if spool else problem.plan, spool)
        whole = deadline.part(0.3 if spool else 1)
        self.reporter.begin(0.3 if spool else 1)
        self.fit = budget().shrinking(partial(self._fit, observations, whole, final=not spool))
        paths = 4 if whole.passed else 16 * self.tracer.repeats
        problem = self.problem
        self.comparisons = thumbnails.compared(problem, self.fit.maps, paths)
        if not problem.job.settings.maps:
            return
        texels = shown_texels(problem, self.fit)
        if spool is not None:
            self.reporter.begin(1)
            began, solver = time.time(), DetailSolver(problem, self.fit, spool, self.journal)

            def tell(done: float) -> None:
                left = min((time.time() - began) * (1 / done - 1), max(deadline.left, 0))
                self.reporter.advance(Progress("Adding detail", done, left))

            texels = solver.maps({key: finest.sizes[key] for key in texels}, deadline, tell)
            self.complete = solver.complete
        self.layers = keep_unseen(final_layers(problem, texels), self.given, problem, self.fit.seen)

    def result(self) -> Result:
        shaped = (self.problem.job if "shape" in self.job.settings.solve else self.job).scene.meshes
        pairs = zip(self.given.scene.meshes, (mesh.parent or mesh for mesh in shaped), strict=True)
        used = corrected(self.job, self.calibration).scene.materials
        materials = zip(self.given.scene.materials, used, strict=True)
        inputs = {a.name: changed_inputs(a, b) for a, b in materials if a.key in self.layers}
        result = Result(
            inputs={name: own for name, own in inputs.items() if own},
            job=self.job,
            solved=self.problem.job.settings.maps,
            maps=self._tiling() if self.job.settings.tile else self.layers,
            history=tuple(self.reporter.history),
            errors=self.fit.errors,
            held_out=self.held_out,
            comparisons=self.comparisons,
            converged=self.complete and self.calibration.finished and self.fit.converged,
            misfits=tuple(self.fit.objective.misfits.tolist()),
            calibration=self.calibration,
            shapes={a.name: b.vertices - a.vertices for a, b in pairs if a is not b},
        )
        doubts = caveats(result, self.problem, self.complete)
        return replace(result, warnings=(*self.reporter.warnings, *doubts))

    def _tiling(self) -> Layers:
        from .tiling import tiling  # With OpenCV, which takes a while to load.

        return {key: tiling(maps) for key, maps in self.layers.items()}

    def _gather(self, finest: Plan, spool: Spool | None) -> tuple[Observations, Thumbnails]:
        problem, thumbnails = self.problem, Thumbnails(self.problem)

        def each_view(view: int, layers: list[Layer], useful: Array) -> None:
            self.reporter.advance(Progress("Reading the photos"))
            thumbnails.add(view, finest.spans[layers[0][0]], layers)
            if spool is not None:
                spool.add(view, layers, useful)

        left_out, frozen = self.calibration.left_out, self.tracer.frozen
        observations = gather(problem, self.measurements, frozen, finest.spans, left_out, each_view)
        self.reporter.warn(*self.measurements.warnings)
        return observations, thumbnails

    def _fit(self, observations: Observations, deadline: Deadline, final: bool) -> Fit:
        problem, reporter = self.problem, self.reporter

        def watch(step: Step, convergence: Convergence) -> None:
            spent, left = convergence.errors[-1][0], convergence.seconds_left
            done = spent / (spent + left + 1)
            reporter.advance(Progress("Refining", done, left if final else None, step.error))
            reporter.step(convergence.objective, problem.atlas, step)
            if convergence.finished and final:
                reporter.advance(Progress("Finishing"))

        objective = problem.objective(observations, self.tracer)
        self.tracer.match_noise(problem.device_scene, problem.own_maps, objective.batches)
        if problem.job.settings.maps and not self.calibration.changes:
            check_level(objective)
        reporter.advance(Progress("First estimate" if self.start is None else "Refining"))
        chosen = Rehearsal(problem, problem.own_maps, problem.own_maps)
        if problem.job.settings.maps:
            rehearser = Rehearser(observations, objective, deadline.part(0.4))
            chosen = rehearser.best(problem, self.start, self.journal)
        if chosen.problem is not problem:
            objective = chosen.problem.objective(observations, self.tracer)
        effort = problem.job.settings.effort
        fitted = fit(objective, problem.atlas, chosen, effort, deadline, watch, self.journal)
        self.problem, self.held_out = chosen.problem, chosen.error
        reporter.finish(problem.atlas, fitted)
        return fitted

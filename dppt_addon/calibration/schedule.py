"""The course of a calibration: first estimates, then refined rounds, then the world's image."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace

import mitsuba as mi

from ..fitting.deadline import Deadline
from ..fitting.first_estimate import first_estimate
from ..fitting.journal import Journal
from ..fitting.objective import Objective
from ..fitting.observations import Observations
from ..fitting.problem import Problem
from ..fitting.refinement import Step
from ..fitting.survey import Plan, coarser
from ..model.calibration import Calibration, Key
from ..model.scene import World
from ..tracing.transfer import upload
from . import patches
from .equations import LEAST_ERROR
from .panorama import Panorama
from .rounds import FAR, Rounds

PIXELS, PIXELS_PER_VIEW = 300_000, 6_000
"""The photos are averaged down to about the larger of these."""
MOST_ESTIMATES, MOST_ROUNDS = 5, 12
SETTLED = 0.004
"""In strides: a change that ends the rounds."""
WORLD_STEPS, WORLD_TURNS, WORLD_GAIN = 40, 4, 0.8
ENOUGH_METAL = 0.005


@dataclass(frozen=True, eq=False)
class Calibrated:
    calibration: Calibration
    maps: mi.Float
    has_metal: bool
    """Whether the photos show metal that nobody asked about."""
    power_changed: bool
    power_deviation: float
    """How well the photos fix the lights' strength, as a share of it. 0 if nobody asked."""

    def save(self, journal: Journal) -> None:
        world, changes = self.calibration.world, json.dumps([*self.calibration.changes.items()])
        own = {name: value for name, value in vars(self).items() if name != "calibration"}
        journal.write("calibrated", changes=changes, **own, **vars(world) if world else {})

    @classmethod
    def load(cls, journal: Journal) -> "Calibrated | None":
        if not (saved := journal.read("calibrated")):
            return None
        changes = {Key(*key): value for key, value in json.loads(saved["changes"].item())}
        world = World(saved["radiance"], saved["rotation"]) if "radiance" in saved else None
        facts = (saved[name].item() for name in ("has_metal", "power_changed", "power_deviation"))
        return cls(Calibration(changes, world), upload(saved["maps"]), *facts)


def coarse_plan(problem: Problem) -> Plan:
    pixels = max(PIXELS, PIXELS_PER_VIEW * len(problem.views))
    under_patches = patches.materials_under(problem.job.scene)
    plan = coarser(problem.plan, problem.job, problem.views, pixels, under_patches)
    # Other materials may be mere stand-ins, so they bear witness only on request.
    asked = {"light", "polarizer"} & set(problem.job.settings.solve)
    return replace(plan, all_shown=plan.all_shown and not asked)


def calibrate(
    problem: Problem,
    observations: Observations,
    deadline: Deadline,
    watch: Callable[[Objective, Step | None], None],
    journal: Journal,
) -> Calibrated:
    """`watch` is called after each round."""
    if done := Calibrated.load(journal):
        return done
    saved = journal.read("round")
    rounds, number = Rounds(problem, observations, saved), int(saved.get("number", 0))
    maps = upload(saved["maps"]) if saved else problem.own_maps
    while number < MOST_ESTIMATES + MOST_ROUNDS and not (number and deadline.passed):
        if number < MOST_ESTIMATES:
            step, (maps, change) = None, rounds.correct(_estimate(rounds, deadline), refined=False)
            number = MOST_ESTIMATES if change < FAR else number + 1
        else:
            step, maps = rounds.refined(maps)
            maps, change = rounds.correct(maps, refined=True)
            number = MOST_ESTIMATES + MOST_ROUNDS if change < SETTLED else number + 1
        journal.note("round", number=number, maps=maps, **rounds.state)
        watch(rounds.objective, step)
    calibration = rounds.calibration
    if "light" in problem.job.settings.solve and _has_world(problem):
        journal.write("round", number=MOST_ESTIMATES + MOST_ROUNDS, maps=maps, **rounds.state)
        world, maps = _solve_world(rounds, maps, deadline, journal)
        calibration = replace(calibration, world=world)
    asked = any(one.name == "power" for one in rounds.suspects) or rounds.guess != 1
    changed = rounds.guess != 1 or "power" in rounds.verdict.convicted
    deviation = rounds.verdict.power_deviation if asked else 0
    done = Calibrated(calibration, maps, rounds.has_metal, changed, deviation)
    done.save(journal)
    return done


def _estimate(rounds: Rounds, deadline: Deadline) -> mi.Float:
    looks_for_metal, atlas = _may_hide_metal(rounds.problem), rounds.problem.atlas
    first = first_estimate(rounds.objective, atlas, deadline, looks_for_metal)
    if looks_for_metal and first.metal_share > ENOUGH_METAL:
        rounds.solve_metal()
        first = first_estimate(rounds.objective, atlas, deadline)
    return first.maps


def _may_hide_metal(problem: Problem) -> bool:
    """Unless the scene says where it is."""
    own = (m for m in problem.job.scene.materials if m.key in problem.atlas.sizes)
    solve = set(problem.job.settings.solve)
    return (
        solve >= {"auto", "albedo"}
        and "metallic" not in solve
        and not any(m.metallic.pixels.any() for m in own)
    )


def _has_world(problem: Problem) -> bool:
    """And no emissive material, which shares its gain."""
    scene = problem.job.scene
    return bool(scene.world.radiance.any()) and not any(
        m.emission.pixels.any() for m in scene.materials
    )


def _solve_world(
    rounds: Rounds, maps: mi.Float, deadline: Deadline, journal: Journal
) -> tuple[World | None, mi.Float]:
    """None, with the maps as they were, unless an image explains the photos clearly better."""
    objective, panorama, found = rounds.objective, Panorama(rounds.problem.job.scene), maps
    before, turns = objective.variance(maps), WORLD_TURNS if objective.unknowns.maps else 1
    if saved := journal.read("world"):
        panorama.logarithm, found = saved["logarithm"], upload(saved["maps"])
    for turn in range(saved.get("turn", 0), turns):
        journal.note("world", turn=turn, logarithm=panorama.logarithm, maps=found)
        panorama.improve(objective, found, WORLD_STEPS // turns, deadline)
        _, found = rounds.refined(found)
    better = objective.variance(found) < WORLD_GAIN * before and before > LEAST_ERROR**2
    return (panorama.world, found) if better else (None, maps)

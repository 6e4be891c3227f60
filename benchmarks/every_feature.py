"""What each feature's kernels give for one small job that has them all.

The random numbers are the same on any device, so two devices must agree almost to the digit.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import flaws
import numpy as np
import sets
from models import linear, pose, sheet, square

from dppt.dppt_addon.common.deadline import Deadline
from dppt.dppt_addon.engines.projection import Layout, Scan
from dppt.dppt_addon.inverse.calibration.calibrator import Calibrator
from dppt.dppt_addon.inverse.calibration.pyramid import Pyramid
from dppt.dppt_addon.inverse.calibration.state import CalibrationState
from dppt.dppt_addon.inverse.measurements import Measurements
from dppt.dppt_addon.inverse.parameters.world import Panorama
from dppt.dppt_addon.inverse.problem import Problem
from dppt.dppt_addon.inverse.smoothness import MapPrior
from dppt.dppt_addon.inverse.solvers.gauss_newton import State, refine
from dppt.dppt_addon.inverse.solvers.levenberg_marquardt import TexelSolver
from dppt.dppt_addon.inverse.tracer import Tracer
from dppt.dppt_addon.model.job import Job
from dppt.dppt_addon.model.scene import Array, Lens, Response, Texture
from dppt.dppt_addon.model.settings import ALL_MAPS, Settings
from dppt.dppt_addon.tracing.deformable import DeformableMesh
from dppt.dppt_addon.tracing.images import Frame
from dppt.dppt_addon.tracing.shape_integrator import ShapeIntegrator
from dppt.dppt_addon.tracing.transfer import download_columns

SIDE = 32


def job(folder: Path) -> Job:
    """JPEGs of a ball of coated wax on a turntable, under a window and behind a filter sheet."""
    scene, shots = sets.bust(16, 4)
    inputs = {"coat": 0.7, "diffuse_roughness": 0.3, "subsurface": 0.6, "subsurface_scale": 0.2}
    finish = {name: Texture.constant(x) for name, x in (inputs | {"metallic": 0.2}).items()}
    wax = replace(scene.materials[0], multiscatter=True, **finish)  # type: ignore[arg-type]
    meshes = replace(scene.meshes[0], body=1), square(pose((0, 0, -4.5), (0, 0, -9)), 3)
    sheets = (sheet(linear(20), pose((0, 2, 1)), 0.4),)
    scene = replace(scene, meshes=meshes, materials=(wax,), sheets=sheets)
    shots = [
        replace(
            one,
            camera=replace(one.camera, lens=Lens((-0.1, 0, 0, 0))),
            lamps=tuple(replace(lamp, half_size=(0.1, 0.1)) for lamp in one.lamps),
            motions=(pose((0, 0, 0), (0, 0, -1), (k // 2, 2, 0)),),
            response=Response(blur=0.5, aperture=0.05, focus=3.2),
        )
        for k, one in enumerate(shots)
    ]
    true = flaws.window(flaws.Shoot(scene, shots, SIDE), np.random.default_rng(0))
    stated = flaws.spoiled(true, ["tone", "jpeg"], folder)
    solve = (*(name for name in ALL_MAPS if name != "specular"), "auto", "coat", "subsurface")
    return Job(stated.scene, tuple(stated.shots), Settings(solve=solve, size=16, depth=4))


def numbers(job: Job, folder: Path) -> Iterator[tuple[str, Array]]:
    problem = Problem.of(job, job.settings.effort, to_fit=True)
    measurements, pyramid = Measurements(problem.job.shots), Pyramid(folder)
    for k, layers in enumerate(measurements.read(range(len(job.shots)), problem.plan.spans)):
        pyramid.add(k, problem.job.shots[k], problem.plan.spans[k], layers)
    model = Calibrator(problem, measurements, pyramid, Tracer(0), CalibrationState(), Deadline())
    objective = model.objective
    start = objective.parameters.start()
    found = TexelSolver(objective, objective.loss, Deadline()).measure(objective.parameters, start)
    yield "First estimate", download_columns([*found.gradient, *found.hessian.diagonal])
    prior = MapPrior.build(problem.atlas).anchored(objective.parameters, model.maps)
    step = next(refine(objective, prior, State.at(start)))
    yield "The maps' gradient", download_columns(step.gradient)
    yield "Their Hessian", download_columns(step.hessian.entries)
    yield "Their step", download_columns(step.values) - download_columns(start)

    at = model.linearized(problem.views, None)
    assert at is not None
    yield "Tie points' renders", at.render
    for kind in model.kinds:
        if columns := [column.values for column in kind.jacobian(at)]:
            yield f"Jacobian of {type(kind).__name__}", np.array(columns)

    panorama = Panorama(job.scene, False)
    panorama.improve(objective, Deadline(), steps=1)
    yield (
        "The world's image",
        np.log(panorama.world.radiance / Panorama(job.scene, False).world.radiance),
    )
    integrator = ShapeIntegrator(problem.job, problem.views, DeformableMesh(job.scene.meshes, [0]))
    ones = np.ones((problem.device_scene.components, SIDE, SIDE, 3), np.float32)
    gradient = integrator.gradient(Frame(0, problem.views[0]), ones, ones[0, ..., 0], 8)
    yield "The shape's gradient", gradient.T @ integrator.positions
    layout = Layout(job.scene.meshes[:1], Scan(job.scene), False)
    yield "Textures for engines", np.dstack([*layout.maps(16).values(), layout.shape(16)[0]])

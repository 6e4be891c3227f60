"""Small maps of how a fit stands, for the viewport."""

import math
from collections.abc import Callable

import drjit as dr
import mitsuba as mi

from ..model.job import Job
from ..model.result import SNAPSHOT_SIDE, Progress
from ..model.scene import Array, Layers
from ..model.settings import GLANCE
from ..optics.stokes import Stokes
from ..tracing.device_scene import DeviceScene
from ..tracing.integrator import Samples
from ..tracing.maps import Atlas, blank
from ..tracing.sampling import Sampling
from ..tracing.table import columns, packet
from ..tracing.transfer import download_columns
from .batches import Batch
from .confidence import confidence_maps
from .loss import Loss
from .measurements import Measurements
from .objective import Objective
from .observations import gather
from .problem import Problem
from .sharpness import sharpness
from .smoothness import MapPrior
from .solvers.blocks import Vector
from .tracer import Tracer

USUAL_NOISE = 0.02
"""Of photos. Before a fit, the residual says nothing about theirs."""


def snapshot(
    objective: Objective, atlas: Atlas, maps: mi.Float, gradient: Vector, confidence: Array
) -> Layers:
    """The maps, their gradient and confidence, and the relative residual (NaN if unseen)."""
    parameters = objective.parameters
    sums = blank(atlas.count)
    for batch, light in zip(objective.batches.each, objective.remembered, strict=True):
        sampling = objective.tracer.sampling(1)
        objective.tracer.frozen(
            _project, objective.device_scene, objective.loss, batch, light, sampling, sums
        )
    total, count = columns(sums, 2, parameters.texels)
    tables = {
        "gradient": parameters.by_channel(download_columns(gradient)),
        "confidence": confidence,
        "residual": download_columns([dr.select(count > 0, total / count, dr.nan)]),
    }
    layers = atlas.unpack(maps)
    for name, table in tables.items():
        for material, square in atlas.squares(table).items():
            layers[material][name] = square
    return {material: _small(own) for material, own in layers.items()}


def glance(job: Job, tell: Callable[[Progress], None]) -> Layers:
    """A snapshot of the scene's own materials against the photos."""
    tell(Progress("Reading the photos"))
    problem = Problem.of(job, GLANCE)
    tracer = Tracer(job.settings.seed, paths=2)
    observations = gather(problem, Measurements(problem.job.shots), tracer.frozen)
    objective, maps = problem.objective(observations, tracer), problem.own_maps
    tell(Progress("Differentiating", 0.5))
    information = objective.hessian(maps).times(USUAL_NOISE**-2)
    parameters, prior = objective.parameters, MapPrior.build(problem.atlas)
    sure = confidence_maps(
        parameters, information, prior, parameters.start(), sharpness(objective, prior)
    )
    return snapshot(objective, problem.atlas, maps, objective.evaluate(maps).gradient, sure)


def _small(layers: dict[str, Array]) -> dict[str, Array]:
    stride = math.ceil(len(layers["albedo"]) / SNAPSHOT_SIDE)
    return {name: square[::stride, ::stride] for name, square in layers.items()}


def _project(
    scene: DeviceScene, loss: Loss, batch: Batch, light: Stokes, sampling: Sampling, sums: mi.Float
) -> None:
    """Add each pixel's residuals, and their count, to the texels that it shows."""
    total, count = mi.Float(0), mi.Float(0)
    for reading in batch.readings:
        total += dr.sum(dr.abs(loss.residual(reading, light, light)))
        count += dr.sum(dr.select(reading.used, 1.0, 0.0))
    Samples.of(scene, batch.pixels, sampling).footprint(scene).add(sums, packet([total, count]))

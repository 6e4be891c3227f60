"""The colour that a surface's metal has on the whole.

Away from its highlight, a dark and rough metal looks like a bright and smooth one: the tail of
GGX goes as the albedo times the roughness to the fourth. The integral over a highlight goes as the
albedo alone, however blurred or misplaced the highlight is.
"""

from dataclasses import replace
from functools import partial

import drjit as dr
import mitsuba as mi

from ..optics.stokes import Stokes
from ..tracing.device_scene import DeviceScene
from ..tracing.integrator import Samples
from ..tracing.maps import CHANNELS
from ..tracing.sampling import Sampling
from .batches import Batch
from .confidence import confidence
from .objective import Objective
from .parameters.maps import BARE_METAL, METAL_ALBEDO, MapParameters
from .solvers.blocks import Vector
from .solvers.gauss_newton import Step
from .solvers.levenberg_marquardt import MISFIT


def without_drift(objective: Objective, start: mi.Float, step: Step) -> Vector:
    """A refinement's values, with the metal as bright as at the `start` where that is unsure.

    Sharp highlights that are a little misplaced are outliers, so the steps drift along the tail.
    """
    parameters, values = objective.parameters, step.values
    if "metallic" not in objective.device_scene.materials.solved or not _has_tail(parameters):
        return values
    sure = confidence(parameters, step.hessian.over(MISFIT**2))[0]
    texel, before = (parameters.channels(maps) for maps in (objective.maps(values), start))
    was_metal = before[CHANNELS["metallic"].start] > BARE_METAL
    factor = dr.select(was_metal, _brightness(before) / _brightness(values), 1)
    return _along_the_tail(parameters, values, texel, factor ** (1 - sure))


def with_metal_level(
    objective: Objective, parameters: MapParameters, values: Vector, texel: Vector, sure: mi.Float
) -> Vector:
    """The values, with the metal's albedo from its highlights as far as it is not `sure`.

    `texel` has the channels that are not among the `parameters`.
    """
    if not _has_tail(parameters):
        return values
    brightness, along_the_tail = (
        _brightness(values),
        partial(_along_the_tail, parameters, values, texel),
    )
    even = parameters.packed(parameters.to_texel(along_the_tail(METAL_ALBEDO / brightness), texel))
    tracer, sums = objective.tracer, mi.Vector2f(0)
    for batch in objective.batches.each:
        centres = replace(batch, pixels=batch.pixels.centres())
        light, fixed = objective.render(even, batch), (objective.device_scene, even, centres)
        sums += tracer.frozen(_on_metal, *fixed, light, tracer.sampling(1))
    photo, render = (float(part[0]) for part in sums)
    level = dr.opaque(
        mi.Float, METAL_ALBEDO * photo / render if min(photo, render) > 0 else METAL_ALBEDO
    )
    return along_the_tail((level / brightness) ** (1 - sure))


def _has_tail(parameters: MapParameters) -> bool:
    return {"albedo", "roughness"} <= set(parameters.maps)


def _brightness(values: Vector) -> mi.Float:
    """Of unknowns or of a texel's channels, which both begin with the albedo."""
    return dr.maximum(dr.sum(mi.Color3f(values[:3])) / 3, 1e-3)


def _along_the_tail(
    parameters: MapParameters, values: Vector, texel: Vector, factor: mi.Float
) -> Vector:
    moved = list(values)
    factor = dr.select(texel[CHANNELS["metallic"].start] > BARE_METAL, factor, 1)
    for name, power in (("albedo", 1), ("roughness", -1 / 4)):
        moved[parameters.parts[name]] = [v * factor**power for v in moved[parameters.parts[name]]]
    return parameters.clipped(moved)


def _on_metal(
    scene: DeviceScene, maps: mi.Float, batch: Batch, light: Stokes, sampling: Sampling
) -> mi.Vector2f:
    """The sums of the photos and of the render, which clips where they do."""
    footprint = Samples.of(scene, batch.pixels, sampling).footprint(scene)
    is_metal = footprint.read(maps, scene.materials.width)[CHANNELS["metallic"].start] > BARE_METAL
    sums = mi.Vector2f(0)
    for reading in batch.readings:
        render, counts = reading.of(light), reading.used & is_metal & (reading.analyzer[0] > 0)
        render = dr.select(reading.clipped, dr.minimum(render, reading.value), render)
        sums += mi.Vector2f([dr.sum(dr.select(counts, one, 0)) for one in (reading.value, render)])
    return mi.Vector2f([dr.sum(part) for part in sums])

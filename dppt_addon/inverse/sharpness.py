"""How far the photos tell a texel from its neighbours.

A texel's Hessian counts every pixel that touches it. Where a pixel covers many texels, that
pins down only their mean.
"""

import drjit as dr
import mitsuba as mi

from ..tracing.device_scene import DeviceScene
from ..tracing.integrator import Samples
from ..tracing.maps import blank
from ..tracing.sampling import Sampling
from ..tracing.table import columns, packet
from ..tracing.views import Pixels
from .objective import Objective
from .smoothness import MapPrior

AT_A_POINT = 4 / 9
"""The mean overlap of a bilinear footprint with itself."""


def sharpness(objective: Objective, prior: MapPrior) -> mi.Float:
    """1 for a texel whose pixels are mere points, and less as they cover more.

    Also 1 for a texel that is seen only in a mirror or by bounced light.
    """
    texels = objective.parameters.texels
    sums = blank(len(texels))
    for batch in objective.batches.each:
        samplings = objective.tracer.sampling(1), objective.tracer.sampling(1)
        objective.tracer.frozen(
            _add_overlaps, objective.device_scene, batch.pixels, *samplings, sums
        )
    overlap, count = prior.smoothed(columns(sums, 2, texels), passes=3)
    return dr.select(count > 0, dr.minimum(overlap / count / AT_A_POINT, 1), 1)


def _add_overlaps(
    scene: DeviceScene, pixels: Pixels, one: Sampling, other: Sampling, sums: mi.Float
) -> None:
    first, second = (Samples.of(scene, pixels, s).footprint(scene) for s in (one, other))
    overlap = sum(
        weight * dr.sum(dr.select(second.texels == texel, second.weights, 0))
        for texel, weight in zip(first.texels, first.weights, strict=True)
    )
    first.add(sums, packet([dr.select(second.valid, overlap, 0), mi.Float(1)]))

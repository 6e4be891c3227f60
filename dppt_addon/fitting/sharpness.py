"""How far the photos tell a texel from its neighbours.

A texel's curvature counts every pixel that touches it. Where a pixel covers many texels, that
pins down only their mean.
"""

import drjit as dr
import mitsuba as mi

from ..tracing.maps import blank
from ..tracing.pixels import Samples
from ..tracing.sampling import Sampling
from ..tracing.stage import Stage
from ..tracing.views import Pixels
from .blocks import columns, packet
from .objective import Objective
from .prior import Prior

AT_A_POINT = 4 / 9
"""The mean overlap of a bilinear footprint with itself."""


def sharpness(objective: Objective, prior: Prior) -> mi.Float:
    """1 for a texel whose pixels are mere points, and less as they cover more.

    Also 1 for a texel that is seen only in a mirror or by bounced light.
    """
    texels = objective.unknowns.texels
    sums = blank(len(texels))
    for batch in objective.batches.each:
        samplings = objective.sampling(1), objective.sampling(1)
        objective.frozen(_add_overlaps, objective.stage, batch.pixels, *samplings, sums)
    overlap, count = prior.smoothed(columns(sums, 2, texels), passes=3)
    return dr.select(count > 0, dr.minimum(overlap / count / AT_A_POINT, 1), 1)


def _add_overlaps(
    stage: Stage, pixels: Pixels, one: Sampling, other: Sampling, sums: mi.Float
) -> None:
    first, second = (Samples.of(stage, pixels, s).footprint(stage) for s in (one, other))
    overlap = sum(
        weight * dr.sum(dr.select(second.texels == texel, second.weights, 0))
        for texel, weight in zip(first.texels, first.weights, strict=True)
    )
    first.add(sums, packet([dr.select(second.valid, overlap, 0), mi.Float(1)]))

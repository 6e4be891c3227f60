"""How well the photos alone pin each texel down."""

import drjit as dr
import mitsuba as mi

from .blocks import Blocks, Vector
from .unknowns import Unknowns


def confidence(unknowns: Unknowns, information: Blocks) -> Vector:
    """For each unknown: 1 if it is known exactly, 1/2 at its tolerance, and 0 if not at all.

    `information` is the curvature over the residuals' variance. The uncertainty of each unknown
    allows for all the others, so a normal that albedo could stand in for counts as unknown.
    """
    kinds = unknowns.kinds
    vague = [mi.Float(kind.spread**-2) for kind in kinds]
    factors = information.plus_diagonal(vague).factored(vague)
    found = []
    for k, kind in enumerate(kinds):
        variance = factors.solve([mi.Float(j == k) for j in range(len(kinds))])[k]
        gain = dr.maximum(dr.rcp(variance) - vague[k], 0) * kind.tolerance**2
        found.append(dr.select(dr.isfinite(gain), gain / (1 + gain), 0))
    return found

"""A first gain for lights under which no material could look as the photos do."""

import drjit as dr
import mitsuba as mi
import numpy as np

from ..fitting.batches import Reading
from ..fitting.objective import Objective
from ..model.scene import Array
from ..optics.stokes import Stokes

BRIGHT_ALBEDO = 0.8
"""What the brightest parts are then taken to have."""
DARKEST, WHITEST = 0.02, 1.05
_RUN = 16
"""Pixels that are summed, against noise and small highlights."""


def missing_gain(objective: Objective) -> float:
    """1, unless a tenth of what the photos show is whiter than white, or nine tenths too black."""
    unknowns = objective.unknowns
    values, known = unknowns.start(), "albedo" not in unknowns.maps
    if not known:
        values[unknowns.parts["albedo"]] = [dr.ones(mi.Float, len(unknowns.texels))] * 3
    white, ratios = objective.maps(values), []
    for batch in objective.batches.each:
        light = objective.render(white, batch)
        ratios.append([_ratios(reading, light) for reading in batch.readings])
    found: Array = np.concatenate(ratios, axis=1)
    found = found[:, np.isfinite(found).any(axis=0)]
    if not found.size:
        return 1
    # Highlights are in only some of a view's photos, and metal is black in the others.
    least, most = (np.percentile(end(found, axis=0), 90) for end in (np.nanmin, np.nanmax))
    if known:
        return float(least) if least > 4 or 0 < most < 1 / 4 else 1
    return float(least / BRIGHT_ALBEDO if least > WHITEST else most if 0 < most < DARKEST else 1)


def _ratios(reading: Reading, light: Stokes) -> Array:
    """Of photo to render, in the channel where that is most. NaN where there is little light."""
    counts = reading.used & (reading.analyzer[0] > 0)
    photo, render = (
        np.array([dr.block_sum(channel, _RUN) for channel in dr.select(counts, color, 0)])
        for color in (reading.value, reading.of(light))
    )
    lit = render > render.mean() / 4
    return np.asarray(np.fmax.reduce(np.where(lit, photo / render.clip(1e-30), np.nan)))

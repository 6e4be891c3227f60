"""A guard against lights that are too weak for the photos, which would wash the albedo out."""

import drjit as dr
import mitsuba as mi
import numpy as np

from .objective import Objective

BRIGHT_ALBEDO = 0.8
"""What the brightest parts are taken to have, when the lights cannot tell."""
_RUN = 16
"""Pixels that are summed, against noise and small highlights."""


def missing_gain(objective: Objective) -> float:
    """1, unless a tenth of what the photos show is brighter than white could be."""
    unknowns = objective.unknowns
    values = unknowns.start()
    values[unknowns.parts["albedo"]] = [dr.ones(mi.Float, len(unknowns.texels))] * 3
    white, ratios = objective.maps(values), []
    for batch in objective.observations.batches:
        light = objective.render(white, batch)
        photo, render = (
            np.array([dr.block_sum(channel, _RUN) for channel in sum(colors, mi.Color3f(0))])
            for colors in (
                [dr.select(reading.used, reading.value, 0) for reading in batch.readings],
                [dr.select(reading.used, reading.of(light), 0) for reading in batch.readings],
            )
        )
        lit = render.min(axis=0) > render.mean() / 4
        ratios.append((photo[:, lit] / render[:, lit]).max(axis=0))
    found = np.concatenate(ratios)
    brightest = float(np.percentile(found, 90)) if len(found) else 0
    return brightest / BRIGHT_ALBEDO if brightest > 1.05 else 1

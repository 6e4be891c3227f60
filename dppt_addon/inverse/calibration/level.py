"""What the albedo's range, from black paint to white, says about the lights' strength."""

import math
from dataclasses import replace

import drjit as dr
import mitsuba as mi
import numpy as np

from ...common.errors import InputError
from ...model.scene import Array
from ...optics.stokes import Stokes
from ...tracing.maps import CHANNELS
from ...tracing.transfer import download_columns, upload, upload_columns
from ..batches import Reading
from ..objective import Objective
from ..parameters.maps import MapParameters

BRIGHT_ALBEDO, BRIGHT_SPREAD = 0.8, 0.4
"""What an object's brightest parts are taken to have, and how far off its logarithm may be."""
DARKEST, WHITEST = 0.02, 1.05
"""Of real paints, with room for the noise."""
HOPELESS = 20
"""Times beyond those, which no error of the model explains."""
_RUN = 16
"""Pixels that are summed, against noise and small highlights."""


def missing_gain(objective: Objective) -> float:
    """1, unless a tenth of what the photos show is whiter than white, or nine tenths too black."""
    parameters = objective.parameters
    values, known = parameters.start(), "albedo" not in parameters.maps
    if not known:
        values[parameters.parts["albedo"]] = upload_columns(np.ones((len(parameters.texels), 3)))
    white, ratios = objective.maps(values), []
    for batch in objective.batches.each:
        uncapped = replace(batch.pixels, ceiling=upload(np.full(dr.width(batch.pixels), np.inf)))
        light = objective.changed(rough=True).render(white, replace(batch, pixels=uncapped))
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


def check_level(objective: Objective) -> None:
    """Refuse lights under which no material would be anything like the photos."""
    if not DARKEST / HOPELESS < (gain := missing_gain(objective)) < HOPELESS:
        how = f"{gain:.3g} times too weak" if gain > 1 else f"{1 / gain:.0f} times too strong"
        raise InputError(
            f"The scene's lights are about {how} for the photos. Correct their power or the "
            'exposures, or solve "auto" without "specular".'
        )


def gain_range(parameters: MapParameters, maps: mi.Float) -> Array:
    """The logarithms of the gains at which a tenth of the albedo is white, or the rest black."""
    if "albedo" not in parameters.maps:
        return np.array([-math.inf, math.inf])
    albedo = parameters.table(maps)[:, CHANNELS["albedo"]].max(axis=1)
    bright = max(np.percentile(albedo, 90), DARKEST)
    return np.array([min(math.log(bright * WHITEST), 0) - 1e-6, math.log(bright / DARKEST) + 1e-6])


def _ratios(reading: Reading, light: Stokes) -> Array:
    """Of photo to render, in the channel where that is most. NaN where there is little light."""
    counts = download_columns(reading.used) & (download_columns(reading.analyzer[:1]) > 0)
    photo, render = (
        np.add.reduceat(download_columns(color) * counts, np.arange(0, len(counts), _RUN)).T
        for color in (reading.value, reading.of(light))
    )
    lit = render > render.mean() / 4
    return np.asarray(np.fmax.reduce(np.where(lit, photo / render.clip(1e-30), np.nan)))

"""How much each measurement counts.

Residuals are relative to the pixel's brightness. Outliers fade as in a Student's t distribution,
a clipped pixel drops out once the render is at least as bright, and so does much of a whole photo
that fits far worse than the others.
"""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.scene import Array
from ..optics.stokes import Stokes
from ..tracing.transfer import upload
from .batches import Batches, Reading

DARK = 0.5
"""Of the mean brightness. Below it, errors count as absolute rather than relative."""
OUTLIER = 10.0
"""A residual of this many times the usual scatter has half of the weight."""
ODD_SHOT, LEAST_MISFIT = 2.0, 0.015
"""A photo is weighed down if its misfit is this many times the median's, or the least."""


@dataclass
class Loss:
    dark: mi.Float
    scatter: mi.Float
    """The usual relative residual, the remembered render's noise included."""
    shots: mi.Float
    """Each one's weight."""

    @classmethod
    def of(cls, batches: Batches) -> "Loss":
        dark = dr.opaque(mi.Float, DARK * batches.brightness)
        return cls(dark, dr.opaque(mi.Float, 1), upload(np.ones(batches.shots + 1)))

    def unit(self, reading: Reading, remembered: Stokes) -> mi.Color3f:
        """What makes a residual relative. 0 for a value that says nothing."""
        expected = reading.of(remembered)
        counts = reading.used & ~(reading.clipped & (expected > reading.value))
        return dr.select(counts, dr.rcp(reading.level(expected, remembered) + self.dark), 0)

    def residual(self, reading: Reading, remembered: Stokes, light: Stokes) -> mi.Color3f:
        return (reading.of(light) - reading.value) * self.unit(reading, remembered)

    def trust(self, reading: Reading, remembered: Stokes) -> mi.Color3f:
        """Near 1 for a usual residual, and near 0 for an outlier."""
        excess = self.residual(reading, remembered, remembered) / (OUTLIER * self.scatter)
        return dr.gather(mi.Float, self.shots, reading.shot) / (1 + excess * excess)

    def weight(self, reading: Reading, remembered: Stokes) -> mi.Color3f:
        return dr.square(self.unit(reading, remembered)) * self.trust(reading, remembered)


def shot_weights(misfits: Array) -> Array:
    """From each shot's mean relative residual, which is NaN if it shows nothing."""
    # The upper median, as crossed photos may all fit better than parallel ones.
    usual = max(np.nanquantile(misfits, 0.5, method="higher"), LEAST_MISFIT)
    return np.asarray(np.fmax(misfits / (ODD_SHOT * usual), 1) ** -4)

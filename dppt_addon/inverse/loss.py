"""The one loss: how much each measured value counts, for every kind of parameter.

Residuals are relative to the pixel's brightness. Outliers fade as in a Student's t distribution,
a clipped pixel drops out once the render is at least as bright, and so does much of a whole photo
that fits far worse than the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.scene import Array
from ..model.shots import Shot
from ..optics.stokes import Stokes
from ..tracing.transfer import upload
from .batches import DARK, Reading

OUTLIER = 10.0
"""A residual of this many times the usual scatter has half of the weight."""
LEAST_ERROR = 0.005
"""No photo is trusted beyond this relative error, as no sensor is more linear."""
ODD_SHOT = 2.0
"""A photo is weighed down if its misfit is this many times the median's."""


def relative_unit(level: Any, dark: Any) -> Any:
    """What makes a residual relative, for NumPy's arrays and Dr.Jit's."""
    return 1 / (level + dark)


def inlier_share(residual: Any, scatter: Any) -> Any:
    """Near 1 for a usual relative residual and near 0 for an outlier, in NumPy or Dr.Jit."""
    excess = residual / (OUTLIER * scatter)
    return 1 / (1 + excess * excess)


def shot_weights(misfits: Array, shots: Sequence[Shot]) -> Array:
    """From each shot's mean relative residual, which is NaN if it shows nothing.

    S1 to S3 are near 0 wherever light is unpolarized, so they are no measure for the others.
    """
    plain = np.array([not shot.signed for shot in shots]) & np.isfinite(misfits)
    # The upper median, as crossed photos may all fit better than parallel ones.
    usual = np.quantile(misfits[plain], 0.5, method="higher") if plain.any() else np.inf
    usual = max(usual, 3 * LEAST_ERROR)
    return np.asarray(np.fmax(misfits / (ODD_SHOT * usual), 1) ** -4)


@dataclass
class Loss:
    """On the device. `expected` is a render whose noise is independent of the residual's."""

    dark: mi.Float
    scatter: mi.Float
    """The usual relative residual, the expected render's noise included."""
    shots: mi.Float
    """Each shot's weight."""

    @classmethod
    def of(cls, brightness: float, shots: int) -> "Loss":
        """Before any residual is known: no value is an outlier, and all shots count alike."""
        dark = dr.opaque(mi.Float, DARK * brightness)
        return cls(dark, dr.opaque(mi.Float, 1), upload(np.ones(shots)))

    def unit(
        self, reading: Reading, expected: Stokes, brightness: Stokes | None = None
    ) -> mi.Color3f:
        """What makes a residual relative. 0 for a value that says nothing.

        The brightness is the render's, as the photo's noise would bias the fit toward dark. Where
        the costs of trials are compared it must stay put: it is then the photo's or, for a signed
        image, that of the render given as `brightness`.
        """
        predicted = reading.of(expected)
        counts = reading.used & ~(reading.clipped & (predicted > reading.value))
        pair = (predicted, expected) if brightness is None else (reading.value, brightness)
        level = reading.level(*pair)
        return dr.select(counts, relative_unit(level, self.dark), 0)

    def residual(self, reading: Reading, expected: Stokes, light: Stokes) -> mi.Color3f:
        return (reading.of(light) - reading.value) * self.unit(reading, expected)

    def trust(self, reading: Reading, residual: mi.Color3f) -> mi.Color3f:
        """The weight of a relative residual in iteratively reweighted least squares."""
        return dr.gather(mi.Float, self.shots, reading.shot) * inlier_share(residual, self.scatter)

    def cost(self, reading: Reading, residual: mi.Color3f) -> mi.Color3f:
        """The function of a relative residual whose derivative is that times its `trust`."""
        own = -dr.log(inlier_share(residual, self.scatter)) * dr.square(OUTLIER * self.scatter) / 2
        return dr.gather(mi.Float, self.shots, reading.shot) * own

    def weight(self, reading: Reading, expected: Stokes) -> mi.Color3f:
        """Of the squared difference between a render and the photo."""
        trust = self.trust(reading, self.residual(reading, expected, expected))
        return dr.square(self.unit(reading, expected)) * trust

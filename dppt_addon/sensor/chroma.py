"""What a JPEG does to colour: it keeps one chroma for every two pixels, across or also down.

Renders are blurred the same way before they are compared, so that the maps need not be. The grid
falls differently in each view, and together they give colour edges back.
"""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from ..inverse.observations import Observations
from ..tracing.transfer import upload

_LUMA = (0.299, 0.587, 0.114)
CHROMA_TRUST = 0.25
"""The noise of luma over that of chroma, allowing for how alike neighbours err in it."""
_GAMMA, _FLOOR = 2.4, 0.01
"""Close to sRGB's curve, for a floor of this share of the mean brightness."""


@dataclass
class Subsampling:
    pairs: list[mi.UInt32]
    """Across, then down: the pixel that shares this one's chroma, or itself."""
    beyond: list[mi.UInt32]
    """Likewise its neighbour on the other side, which the decoder blends in."""
    floor: mi.Float

    @classmethod
    def of(cls, part: Observations, slot: int, brightness: float) -> "Subsampling":
        x, y = part.corner.T.astype(np.int64)
        place = (part.view.astype(np.int64) << 40) + (y << 20) + x

        own, pairs, beyond = np.arange(len(place)), list[mi.UInt32](), list[mi.UInt32]()
        for axis, step in enumerate((1, 1 << 20)):
            found = (np.searchsorted(place, place + step) if axis else own + 1).clip(max=own[-1])
            (has,) = np.nonzero((place[found] == place + step) & part.halved[:, slot, axis])
            for links, parity in ((pairs, 0), (beyond, 1)):
                first, other = has[(x, y)[axis][has] & 1 == parity], own.copy()
                other[first], other[found[first]] = found[first], first
                links.append(upload(other))
        return cls(pairs, beyond, dr.opaque(mi.Float, _FLOOR * brightness))

    def discounted(self, color: mi.Color3f) -> mi.Color3f:
        """With less of what leaves the luma alone, as a JPEG rounds chroma far more coarsely."""
        axis = dr.normalize(mi.Color3f(_LUMA))
        return dr.lerp(axis * dr.dot(axis, color), color, CHROMA_TRUST)

    def __call__(self, color: mi.Color3f) -> mi.Color3f:
        above = dr.maximum(color, 0) + self.floor
        encoded = above ** (1 / _GAMMA)
        luma = dr.dot(encoded, mi.Color3f(_LUMA))
        chroma = encoded - luma
        for pair, beyond in zip(self.pairs, self.beyond, strict=True):
            for other, share in ((pair, 1 / 2), (beyond, 1 / 4)):
                dr.eval(chroma)
                chroma = dr.lerp(chroma, dr.gather(mi.Color3f, chroma, other), share)
        return color + dr.maximum(chroma + luma, 1e-6) ** _GAMMA - above

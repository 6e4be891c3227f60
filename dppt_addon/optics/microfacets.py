"""The GGX distribution of facet normals, in world space."""

import drjit as dr
import mitsuba as mi


def density(normal: mi.Vector3f, facet: mi.Vector3f, alpha: mi.Float) -> mi.Float:
    # The cross product keeps the sine's digits on mirror-like surfaces, where 1 - cos² has none.
    spread = dr.squared_norm(dr.cross(normal, facet)) + dr.square(alpha * dr.dot(normal, facet))
    return dr.inv_pi * dr.square(alpha / dr.maximum(spread, 1e-12))


def visibility(cosine: mi.Float, alpha: mi.Float) -> mi.Float:
    """Smith's masking term for one direction, over twice its cosine."""
    return dr.rcp(cosine + dr.sqrt(dr.lerp(cosine * cosine, 1, alpha * alpha)))


def sample_visible(
    frame: mi.Frame3f, outgoing: mi.Vector3f, alpha: mi.Float, square: mi.Point2f
) -> mi.Vector3f:
    """A facet, in proportion to its area as seen from `outgoing` (Dupuy and Benyoub 2023)."""
    stretch = mi.Vector3f(alpha, alpha, 1)
    view = dr.normalize(frame.to_local(outgoing) * stretch)
    height = (1 - square.y) * (1 + view.z) - view.z
    sine, cosine = dr.sincos(dr.two_pi * square.x)
    radius = dr.safe_sqrt(1 - height * height)
    on_cap = mi.Vector3f(radius * cosine, radius * sine, height)
    return frame.to_world(dr.normalize((on_cap + view) * stretch))

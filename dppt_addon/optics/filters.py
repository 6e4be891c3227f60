"""The Mueller matrices of filters, for rays at any tilt."""

from math import cos, prod, sin, sqrt
from types import SimpleNamespace

import drjit as dr
import mitsuba as mi
import numpy as np

from ..model.scene import Array, Filter
from .stokes import Rotation


def describe(optic: Filter, pose: Array) -> dict[str, Array | float]:
    """The numbers that `mueller` needs, for a filter in the XY plane of `pose`."""
    return {
        "blocked_axis": pose[:3, :3] @ np.array([-sin(optic.angle), cos(optic.angle), 0]),
        "sheet_normal": pose[:3, 2],
        "mean": optic.mean,
        "coherent": sqrt(prod(optic.states)),
        "linear": optic.linear,
        "circular": optic.circular,
        "retardance": optic.retardance * (optic.kind == "RETARDER"),
    }


def makes_circular(optic: Filter) -> bool:
    return optic.kind not in ("NONE", "LINEAR")


def mueller(optic: SimpleNamespace, forward: mi.Vector3f) -> mi.Matrix4f:
    """The matrix of a `describe`d filter, in the implicit basis of `forward`.

    A tilted ray loses the part of its field along the blocked axis (Korger et al. 2013), and is
    retarded by the cosine of its tilt, both as in Mitsuba.
    """
    sine, cosine = dr.sincos(optic.retardance * dr.abs(dr.dot(optic.sheet_normal, forward)))
    kept, mixed = optic.coherent * cosine, optic.coherent * sine
    straight = dr.select(optic.linear == 0, optic.coherent, optic.mean)
    circular = dr.select(optic.circular == 0, kept, optic.mean)
    aligned = mi.Matrix4f(
        [optic.mean, optic.linear, 0, optic.circular],
        [optic.linear, straight, 0, 0],
        [0, 0, kept, mixed],
        [optic.circular, 0, -mixed, circular],
    )
    turn = Rotation.toward(dr.cross(optic.blocked_axis, forward), forward)
    rotation = mi.Matrix4f(
        [1, 0, 0, 0], [0, turn.cos, turn.sin, 0], [0, -turn.sin, turn.cos, 0], [0, 0, 0, 1]
    )
    return rotation.T @ aligned @ rotation

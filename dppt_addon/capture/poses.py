"""Moving a shot's camera by a rigid motion in its own space."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..common.errors import InputError
from ..model.scene import Array
from ..model.shots import Shot


def rigid(numbers: Sequence[float]) -> Array:
    """The matrix of a rotation vector, in radians, and a translation (Rodrigues' formula)."""
    angle, cross = np.linalg.norm(numbers[:3]), np.cross(np.eye(3), numbers[:3])
    matrix = np.eye(4)
    matrix[:3, :3] += np.sinc(angle / np.pi) * cross
    matrix[:3, :3] += np.sinc(angle / (2 * np.pi)) ** 2 / 2 * cross @ cross
    matrix[:3, 3] = numbers[3:]
    return matrix


def read_pose(cell: str) -> Array:
    """The matrix of a shot list's `pose`: a rotation vector in degrees, then a translation."""
    try:
        numbers = np.array(
            cell.replace("\N{MINUS SIGN}", "-").replace(",", ".").split() or ["0"] * 6, float
        )
    except ValueError:
        numbers = np.zeros(0)
    if len(numbers) != 6 or not np.isfinite(numbers).all():
        raise InputError(
            f'has the pose "{cell}". Give six numbers with spaces between them: degrees about the '
            "camera's X, Y and Z, then moves along them."
        )
    return rigid([*np.radians(numbers[:3]), *numbers[3:]])


def moved_shot(shot: Shot, motion: Array) -> Shot:
    """Its flash goes along: the light that it names, if that is on a camera, and its camera's."""
    pose = shot.camera.pose @ motion
    carried = pose @ np.linalg.inv(shot.camera.pose)
    lamps = (
        replace(lamp, pose=carried @ lamp.pose)
        if lamp.camera == shot.camera.name or (lamp.camera and not number)
        else lamp
        for number, lamp in enumerate(shot.lamps)
    )
    return replace(shot, camera=replace(shot.camera, pose=pose), lamps=tuple(lamps))

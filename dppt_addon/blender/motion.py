"""What moves between the frames that shots name: cameras, lights, and rigid bodies."""

from collections.abc import Sequence
from dataclasses import dataclass

import bpy
import numpy as np

from ..common.errors import InputError
from ..model.scene import Array

MOST_BODIES = 8
"""Each costs a ray of its own."""
Identity = tuple[str, str, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Placement:
    matrix: Array
    bounds: Array


def identity(instance: bpy.types.DepsgraphObjectInstance) -> Identity:
    owner = instance.parent.name if instance.is_instance else ""
    return instance.object.name, owner, tuple(instance.persistent_id)


def placements(depsgraph: bpy.types.Depsgraph) -> dict[Identity, Placement]:
    return {
        identity(one): Placement(np.array(one.matrix_world, float), np.array(one.object.bound_box))
        for one in depsgraph.object_instances
        if one.show_self and one.object.type == "MESH"
    }


def find_bodies(
    exported: dict[Identity, Placement], frames: Sequence[dict[Identity, Placement]]
) -> tuple[dict[Identity, int], list[Array]]:
    """Each mesh's body, and for each body but the one that stands still, its motion by frame."""
    for name, _, _ in {key for own in frames for key in own.keys() ^ exported.keys()}:
        raise InputError(
            f'The mesh "{name}" is in only some of the shots\' frames. Show it in all.'
        )
    motions, bodies = [np.tile(np.eye(4), (len(frames), 1, 1))], {}
    for key, start in exported.items():
        own = np.array([frame[key].matrix @ np.linalg.pinv(start.matrix) for frame in frames])
        if all(np.array_equal(frame[key].matrix, start.matrix) for frame in frames):
            own = motions[0]
        rigid = np.allclose(own[:, :3, :3] @ own[:, :3, :3].swapaxes(1, 2), np.eye(3), atol=1e-3)
        slack = 1e-4 * np.ptp(start.bounds)
        if not rigid or not all(np.allclose(f[key].bounds, start.bounds, 0, slack) for f in frames):
            raise InputError(
                f'The mesh "{key[0]}" changes its shape or size between the shots\' frames. '
                "It may only move and turn."
            )
        same = (n for n, other in enumerate(motions) if np.allclose(own, other, atol=1e-4))
        bodies[key] = next(same, len(motions))
        motions += [own] * (bodies[key] == len(motions))
        if len(motions) > 1 + MOST_BODIES:
            raise InputError(
                f"More than {MOST_BODIES} groups of meshes move apart between the shots' frames. "
                "Parent those on the turntable to one object."
            )
    return bodies, motions[1:]

"""Grey cards and colour charts: surfaces of known albedo, which fix the light's strength."""

from typing import TYPE_CHECKING

import drjit as dr
import numpy as np

from ...common.errors import InputError
from ...model.scene import Array, Scene
from ...tracing.integrator import Samples
from ...tracing.maps import CHANNELS
from ...tracing.paths import first_hit
from ...tracing.transfer import download_columns

if TYPE_CHECKING:
    from ..objective import Objective


def materials_under(scene: Scene) -> set[str]:
    """The materials whose triangles' bounds touch a patch."""
    found = set()
    for patch in scene.patches:
        for mesh in scene.meshes:
            offsets = mesh.vertices[mesh.triangles] - patch.centre
            near = (
                (offsets.min(axis=1) < patch.radius) & (offsets.max(axis=1) > -patch.radius)
            ).all(1)
            found |= {scene.materials[index].key for index in np.unique(mesh.materials[near])}
    return found


def missing_light(objective: "Objective", scene: Scene) -> Array:
    """The logarithm of the gain, for each colour, that would give the patches their albedo."""
    device_scene, maps, found = objective.device_scene, objective.start, []
    for batch in objective.batches.each:
        samples = Samples.of(device_scene, batch.pixels, objective.tracer.sampling(1))
        hit, distance = first_hit(device_scene, samples.camera_ray)
        point = device_scene.geometry.point(hit, dr.isfinite(distance), at_rest=True)
        footprint = device_scene.materials.footprint(point, dr.isfinite(distance))
        albedo = list(footprint.read(maps, device_scene.materials.width))[CHANNELS["albedo"]]
        found.append(download_columns([*point.position, *albedo, footprint.valid]))
    table = np.concatenate(found)
    seen, known = np.zeros(3), np.zeros(3)
    for patch in scene.patches:
        inside = (np.linalg.norm(table[:, :3] - patch.centre, axis=1) < patch.radius) & (
            table[:, 6] > 0
        )
        if not inside.any():
            raise InputError(
                f'No photo shows a surface inside the patch "{patch.name}". '
                "Move it onto the grey card, or make it larger."
            )
        seen, known = seen + np.median(table[inside, 3:6], axis=0), known + patch.albedo
    return np.asarray(np.log(seen.clip(1e-4) / known.clip(1e-4)))

"""What would stop a job, found before the long work starts."""

import os
from collections.abc import Iterator, Sequence

import numpy as np

from ..capture.shot_list import Row
from ..common.errors import suggestion
from ..model.job import Job
from ..model.scene import Scene
from ..model.settings import SOLVABLE
from ..model.shots import Shot

NO_LIGHT = "Nothing lights the scene. Add the lights that the photos were taken with."


def missing_files(shots: Sequence[Shot | Row]) -> Iterator[str]:
    for shot in shots:
        for role, path in zip(("photo", "mask"), shot.files, strict=False):
            if not os.path.isfile(path):
                yield f'The {role} "{path}" is missing. Correct its path in the shots.'


def scene_problems(job: Job, needs_photos: bool) -> Iterator[str]:
    if not job.scene.meshes:
        yield "The scene has no mesh that renders. Add one, or enable it in renders."
    for mesh in job.scene.meshes:
        if not (np.isfinite(mesh.vertices).all() and np.isfinite(mesh.uvs).all()):
            yield f'The mesh "{mesh.name}" has vertices or UVs that are NaN. Repair or delete them.'
    if not needs_photos:
        return
    if not job.settings.solve:
        yield f"There is nothing to solve. Choose any of: {', '.join(SOLVABLE)}."
    if not _has_light(job):
        yield NO_LIGHT
    for name in job.settings.materials:
        known = any(material.name == name for material in job.scene.materials)
        if (job.settings.maps or not known) and (problem := obstacle(job.scene, name)):
            yield problem


def obstacle(scene: Scene, name: str) -> str | None:
    """Why the material of this name cannot be recovered, if it cannot."""
    indices = [index for index, material in enumerate(scene.materials) if material.name == name]
    if not indices:
        hint = suggestion(
            name, (material.name for material in scene.materials if material.editable)
        )
        return f'No rendered mesh has the material "{name}". {hint}'
    users = [mesh for mesh in scene.meshes if any((mesh.materials == i).any() for i in indices)]
    if not name:
        return f'The mesh "{users[0].name}" has no material to put maps on. Give it one.'
    if not scene.materials[indices[0]].editable:
        return f'The material "{name}" is linked from a library. Make it local to put maps on it.'
    for mesh in users:
        if not mesh.has_uvs:
            return (
                f'The mesh "{mesh.name}" has no UV map, so its material "{name}" cannot take maps. '
                "Unwrap it: in Edit Mode, UV > Smart UV Project."
            )
    return None


def _has_light(job: Job) -> bool:
    lamps = [lamp for shot in job.shots for lamp in shot.lamps] if job.shots else job.scene.lamps
    return any(any(lamp.power) for lamp in lamps) or job.scene.glows

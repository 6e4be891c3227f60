"""What would stop a job, found before the long work starts."""

from .errors import refuse, suggestion
from .job import Job
from .scene import Scene
from .settings import SOLVABLE


def check(job: Job, needs_photos: bool) -> None:
    problems = []
    if needs_photos and not job.settings.solve:
        problems.append(f"There is nothing to solve. Choose any of: {', '.join(SOLVABLE)}.")
    if not job.scene.meshes:
        problems.append("The scene has no mesh that renders. Add one, or enable it in renders.")
    for shot in job.shots if needs_photos else ():
        for role, path in (("photo", shot.photo), ("mask", shot.mask)):
            if path is not None and not path.is_file():
                problems.append(f'The {role} "{path}" is missing. Correct its path in the shots.')
    if needs_photos and not _has_light(job):
        problems.append("Nothing lights the scene. Add the lights that the photos were taken with.")
    for name in job.settings.materials if needs_photos else ():
        known = any(material.name == name for material in job.scene.materials)
        if (job.settings.maps or not known) and (problem := obstacle(job.scene, name)):
            problems.append(problem)
    refuse(problems)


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
    return any(any(lamp.power) for shot in job.shots for lamp in shot.lamps) or job.scene.glows

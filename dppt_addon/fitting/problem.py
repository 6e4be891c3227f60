"""A job, set up on the device."""

from dataclasses import dataclass, replace

import mitsuba as mi

from ..model.job import Job
from ..model.scene import Material
from ..photos.files import image_size
from ..tracing.maps import Atlas
from ..tracing.materials import as_maps
from ..tracing.stage import Stage
from ..tracing.views import View, group
from .survey import Plan, plan


@dataclass(frozen=True, eq=False)
class Problem:
    job: Job
    views: list[View]
    stage: Stage
    plan: Plan
    atlas: Atlas
    own_maps: mi.Float
    """The scene's own values in the atlas."""

    @classmethod
    def of(cls, job: Job, keep_sizes: bool = False) -> "Problem":
        """With `keep_sizes`, a material that has images gets maps of their size by default."""
        views = group(job.shots, [image_size(shot.photo) for shot in job.shots])
        stage = Stage.build(job.scene, views, job.settings.depth)
        chosen = plan(job, stage, views)
        sizes, materials = dict(chosen.sizes), []
        for material in job.scene.materials:
            if material.name in sizes and not material.principled:
                material = Material(material.name)  # What writing back will add.
            if material.name in sizes and keep_sizes and not job.settings.size:
                side = max(max(getattr(material, n).pixels.shape[:2]) for n in job.settings.maps)
                sizes[material.name] = side if side > 1 else sizes[material.name]
            materials.append(material)
        job, atlas = (
            replace(job, scene=replace(job.scene, materials=tuple(materials))),
            Atlas(sizes),
        )
        stage = stage.recovering(job.scene, atlas, job.settings.maps)
        return cls(job, views, stage, chosen, atlas, as_maps(materials, atlas))
